//! A directory for one input, so that a parser reads and writes nowhere else.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, fs, process};

pub struct Scratch {
    pub dir: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("loopwarden-fuzz-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let dir = env::temp_dir().canonicalize().unwrap().join(name);
        fs::create_dir_all(&dir).unwrap();
        Self { dir }
    }

    /// A path that cannot be written is left out.
    pub fn write(&self, path: &str, content: &[u8]) {
        let path = self.dir.join(path);
        if let Some(dir) = path.parent() {
            let _ = fs::create_dir_all(dir).and_then(|()| fs::write(&path, content));
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.dir);
    }
}

/// `bytes` without a path that leads out of its directory: no `..`, and a slash only after a letter or a digit.
pub fn confined(bytes: &[u8]) -> Vec<u8> {
    let mut kept: Vec<u8> = Vec::new();
    for &byte in bytes {
        let is_way_out = match byte {
            b'/' => !kept.last().is_some_and(u8::is_ascii_alphanumeric),
            b'.' => kept.last() == Some(&b'.'),
            _ => false,
        };
        kept.push(if is_way_out { b'_' } else { byte });
    }
    kept
}
