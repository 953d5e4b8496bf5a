//! Ids for tasks that have none.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64;

use super::split_words;

const LONGEST_ID: usize = 48;
/// The hex digits that end an id whose words are too many or none.
const HASH_DIGITS: usize = 6;

/// From the words, and not the line, so that an item keeps its claim when others are added above it.
pub fn id_of(title: &str) -> String {
    let id = split_words(&title.to_lowercase()).join("-");
    if (1..=LONGEST_ID).contains(&id.chars().count()) {
        return id;
    }
    let mut hash = format!("{:016x}", xxh3_64(title.as_bytes()));
    hash.truncate(HASH_DIGITS);
    if id.is_empty() {
        return hash;
    }
    let start: String = id.chars().take(LONGEST_ID - HASH_DIGITS - 1).collect();
    format!("{start}-{hash}")
}

/// The ids in use, as hashes, since a file may have half a million.
pub struct Ids {
    used: HashSet<u64>,
    uses_of_repeated: HashMap<u64, u32>,
}

impl Ids {
    pub fn with_capacity(tasks: usize) -> Self {
        Self { used: HashSet::with_capacity(tasks), uses_of_repeated: HashMap::new() }
    }

    /// Numbers an id from its second use on.
    pub fn distinct(&mut self, id: String) -> String {
        let hash = xxh3_64(id.as_bytes());
        if self.used.insert(hash) {
            return id;
        }
        let uses = self.uses_of_repeated.entry(hash).or_insert(1);
        *uses += 1;
        format!("{id}~{uses}")
    }
}
