//! Looking at the machine. A probe reports what it saw, within a deadline, and judges nothing.

pub mod artifact;
pub mod diagnosis;
pub mod disk;
pub mod drift;
pub mod mounts;
pub mod processes;
pub mod tmux;
pub mod worktree;
pub mod zones;

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

/// A number that changes whenever the file does. A missing file has one too, so that its appearance is a change.
pub fn stamp(path: &Path) -> io::Result<u64> {
    match fs::metadata(path) {
        Ok(file) => Ok(stamp_of(&file)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(error),
    }
}

fn stamp_of(file: &fs::Metadata) -> u64 {
    let parts = [file.mtime() as u64, file.mtime_nsec() as u64, file.len(), file.ino()];
    xxh3_64(parts.map(u64::to_le_bytes).as_flattened())
}
