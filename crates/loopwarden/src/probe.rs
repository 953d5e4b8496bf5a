//! Looking at the machine. A probe reports what it saw, within a deadline, and judges nothing.

pub mod artifact;
pub mod branch;
pub mod diagnosis;
pub mod disk;
pub mod drift;
pub mod git;
pub mod index_lock;
pub mod memory;
pub mod mounts;
pub mod output;
pub mod paths;
pub mod processes;
pub mod repository;
pub mod session;
pub mod tmux;
pub mod worktree;
pub mod zones;

use std::fs::Metadata;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use loopwarden_core::base::source::Source;
use loopwarden_core::base::time::Wall;
use loopwarden_core::step::Fact;
use rustix::fs::{AtFlags, CWD, statat};
use rustix::io::Errno;
use xxhash_rust::xxh3::xxh3_64;

use crate::sys;

/// A number that changes whenever the file does. A missing file has one too, so that its appearance is a change.
pub fn stamp(path: &Path) -> io::Result<u64> {
    stamp_at(CWD, path)
}

pub fn past_heartbeat(path: &Path) -> Option<Fact> {
    if disk::unreachable(path).is_some() {
        return None;
    }
    let file = path.metadata().ok()?;
    let ago = sys::wall().since(Wall::from(file.modified().ok()?));
    Some(Fact::PastStamp { source: Source::Heartbeat, value: stamp_of(&file), ago })
}

pub fn stamp_at(dir: impl AsFd, path: &Path) -> io::Result<u64> {
    match statat(dir, path, AtFlags::empty()) {
        #[allow(clippy::unnecessary_cast, reason = "the types differ by system")]
        Ok(file) => {
            Ok(hash([file.st_mtime as u64, file.st_mtime_nsec as u64, file.st_size as u64, file.st_ino as u64]))
        }
        Err(Errno::NOENT) => Ok(0),
        Err(error) => Err(error.into()),
    }
}

fn stamp_of(file: &Metadata) -> u64 {
    hash([file.mtime() as u64, file.mtime_nsec() as u64, file.len(), file.ino()])
}

fn hash(parts: [u64; 4]) -> u64 {
    xxh3_64(parts.map(u64::to_le_bytes).as_flattened())
}
