//! Ballast: space and inodes set aside for the day that the disk is full.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::{Store, open_in_new_dir, private};

/// Each is enough for a new loop's state, or for a copy-on-write file system to rewrite one many times.
const SIZE: usize = 64 << 10;
const FILES: usize = 6;

impl Store {
    fn ballast(&self) -> impl Iterator<Item = PathBuf> {
        (0..FILES).map(|n| self.dir.join(format!("reserve/ballast-{n}")))
    }

    /// Runs `write`, giving up ballast for as long as it fails for lack of room.
    pub(super) fn with_room<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            match write() {
                Err(error) if is_full(&error) && self.ballast().any(|file| fs::remove_file(file).is_ok()) => {}
                result => return result,
            }
        }
    }

    /// Puts back what ballast there is room for.
    pub fn refill(&self) {
        // Zeroes would take no space where the file system compresses.
        let noise = || (0..SIZE as u64 / 8).flat_map(|n| xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes()).to_le_bytes());
        for path in self.ballast() {
            if let Ok(mut file) = open_in_new_dir(&path, private().write(true).create_new(true))
                && file.write_all(&noise().collect::<Vec<u8>>()).is_err()
            {
                return;
            }
        }
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
