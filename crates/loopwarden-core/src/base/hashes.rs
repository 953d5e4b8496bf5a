//! The hashes of what has been seen lately.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::list::keep_last;

/// What repeats with a longer period than this counts as new.
const MOST: usize = 512;

/// Stored as one hex string, which `gate` and the hooks parse much faster than 512 numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hashes(Vec<u32>);

impl Hashes {
    const HEX_DIGITS: usize = 8;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, hash: u32) -> bool {
        self.0.contains(&hash)
    }

    /// Puts each at the end, once, and drops the oldest that no longer fit.
    pub fn make_newest(&mut self, newest: &[u32]) {
        self.0.retain(|hash| !newest.contains(hash));
        for (at, hash) in newest.iter().enumerate() {
            if !newest[..at].contains(hash) {
                self.0.push(*hash);
            }
        }
        keep_last(&mut self.0, MOST);
    }

    fn to_hex(&self) -> String {
        let mut hex = String::with_capacity(self.0.len() * Self::HEX_DIGITS);
        for hash in &self.0 {
            for place in (0..Self::HEX_DIGITS).rev() {
                let digit = (hash >> (4 * place)) & 0xf;
                hex.push(char::from(b"0123456789abcdef"[digit as usize]));
            }
        }
        hex
    }

    fn from_hex(hex: &str) -> Option<Self> {
        let mut hashes = Vec::with_capacity(hex.len() / Self::HEX_DIGITS);
        for start in (0..hex.len()).step_by(Self::HEX_DIGITS) {
            let digits = hex.get(start..start + Self::HEX_DIGITS)?;
            hashes.push(u32::from_str_radix(digits, 16).ok()?);
        }
        Some(Self(hashes))
    }
}

impl Serialize for Hashes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_hex())
    }
}

impl<'de> Deserialize<'de> for Hashes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = String::deserialize(deserializer)?;
        Self::from_hex(&hex).ok_or_else(|| de::Error::custom("not a list of hashes"))
    }
}
