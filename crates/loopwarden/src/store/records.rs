//! Where the records of one loop lie: a directory for each iteration, and the file contents that they share.

mod prune;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use loopwarden_core::base::name::LoopName;

pub use self::prune::OLDEST_RECORD_DAYS;
use super::locks::lock;
use super::{Store, file_names, make_dir, open_in_new_dir, private};
use crate::sys;
use crate::sys::file::read_file;

/// A record is a convenience, and must not be what fills a disk.
const LEAST_FREE_BYTES: u64 = 256 << 20;
const LEAST_FREE_INODES: u64 = 10_000;
/// As much as all of a loop's records may take.
const LARGEST_FILE: usize = 256 << 20;

const RECORD: &str = "record.json";
/// The names of the blobs that a record needs, so that pruning need not parse it.
const BLOB_LIST: &str = "blobs.txt";
const UNDER_WAY: &str = "under-way";
const UNDONE: &str = "undone";
const BASELINE_LOG: &str = "baseline.log";
const LEFTOVERS: &str = "written-by-verify.json";
const UNDO_LOCK: &str = "undo.lock";
const SCRATCH_INDEX: &str = "undo.index";
const PRUNED: &str = "pruned";
const UNFINISHED: &str = "unfinished";

#[derive(Clone, Debug)]
pub struct RecordStore {
    dir: PathBuf,
}

impl Store {
    pub fn records(&self, name: &LoopName) -> RecordStore {
        RecordStore { dir: self.dir.join(format!("records/{name}")) }
    }

    /// Its directory may not exist yet.
    pub fn verify_log_path(&self, name: &LoopName, iteration: u64) -> PathBuf {
        self.records(name).iteration_dir(iteration).join("verify.log")
    }

    /// Its directory may not exist yet.
    pub fn baseline_log_path(&self, name: &LoopName) -> PathBuf {
        self.records(name).dir.join(BASELINE_LOG)
    }

    pub fn forget_records(&self, name: &LoopName) {
        let records = self.records(name);
        for dir in records.bounded_dirs() {
            let _ = fs::remove_dir_all(dir);
        }
        let _ = fs::remove_dir_all(records.blobs_dir());
        for file in [BASELINE_LOG, LEFTOVERS, UNDO_LOCK, SCRATCH_INDEX, PRUNED, UNFINISHED] {
            let _ = fs::remove_file(records.dir.join(file));
        }
        let _ = fs::remove_dir(&records.dir);
    }
}

impl RecordStore {
    fn iteration_dir(&self, iteration: u64) -> PathBuf {
        self.dir.join(format!("iteration-{iteration:06}"))
    }

    fn blobs_dir(&self) -> PathBuf {
        self.dir.join("blobs")
    }

    /// The records, and the copies that `undo` has made.
    fn bounded_dirs(&self) -> Vec<PathBuf> {
        let is_ours = |name: &String| {
            let number = name.strip_prefix("iteration-").or_else(|| name.strip_prefix("overwritten-"));
            number.is_some_and(|number| number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
        };
        file_names(&self.dir).filter(is_ours).map(|name| self.dir.join(name)).collect()
    }

    /// Nobody sees half a file. Only the `run` that holds the loop writes this way.
    fn write_whole(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let unfinished = self.dir.join(UNFINISHED);
        make_dir(path.parent().unwrap_or(&self.dir))?;
        let mut file = private().write(true).create(true).truncate(true).open(&unfinished)?;
        let written = file.write_all(bytes).and_then(|()| fs::rename(&unfinished, path));
        if written.is_err() {
            let _ = fs::remove_file(&unfinished);
        }
        written
    }

    /// Whether the volume would still be far from full with this much more on it.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        let Some(volume) = self.dir.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok()) else { return false };
        let free = volume.f_bavail.saturating_mul(volume.f_frsize);
        let total = volume.f_blocks.saturating_mul(volume.f_frsize);
        let has_inodes = volume.f_favail >= LEAST_FREE_INODES.min(volume.f_files / 10);
        has_inodes && free.saturating_sub(bytes) >= LEAST_FREE_BYTES.min(total / 10)
    }

    pub fn has_blob(&self, id: &str) -> bool {
        self.blobs_dir().join(id).exists()
    }

    pub fn read_blob(&self, id: &str) -> Option<Vec<u8>> {
        read_file(&self.blobs_dir().join(id), LARGEST_FILE).ok()
    }

    pub fn write_blob(&self, id: &str, bytes: &[u8]) -> io::Result<()> {
        self.write_whole(&self.blobs_dir().join(id), bytes)
    }

    pub fn read_record(&self, iteration: u64) -> io::Result<Vec<u8>> {
        read_file(&self.iteration_dir(iteration).join(RECORD), LARGEST_FILE)
    }

    pub fn write_record(&self, iteration: u64, record: &[u8], blobs: &BTreeSet<&str>) -> io::Result<()> {
        let dir = self.iteration_dir(iteration);
        // Numbers start again when a loop's state is lost.
        let _ = fs::remove_dir_all(&dir);
        if !blobs.is_empty() {
            let list: String = blobs.iter().flat_map(|id| [*id, "\n"]).collect();
            self.write_whole(&dir.join(BLOB_LIST), list.as_bytes())?;
        }
        self.write_whole(&dir.join(RECORD), record)
    }

    /// The mark stays if `run` is killed. A record of that number is from before the loop's state was lost.
    pub fn mark_under_way(&self, iteration: u64) {
        let dir = self.iteration_dir(iteration);
        let _ = fs::remove_dir_all(&dir);
        if self.has_room_for(0) {
            let _ = open_in_new_dir(&dir.join(UNDER_WAY), private().write(true).create(true));
        }
    }

    pub fn mark_ended(&self, iteration: u64) {
        let _ = fs::remove_file(self.iteration_dir(iteration).join(UNDER_WAY));
    }

    pub fn is_under_way(&self, iteration: u64) -> bool {
        self.iteration_dir(iteration).join(UNDER_WAY).exists()
    }

    pub fn read_leftovers(&self) -> io::Result<Vec<u8>> {
        read_file(&self.dir.join(LEFTOVERS), LARGEST_FILE)
    }

    pub fn write_leftovers(&self, bytes: &[u8]) -> io::Result<()> {
        self.write_whole(&self.dir.join(LEFTOVERS), bytes)
    }

    pub fn is_undone(&self, iteration: u64) -> bool {
        self.iteration_dir(iteration).join(UNDONE).exists()
    }

    pub fn mark_undone(&self, iteration: u64) {
        let _ = private().write(true).create(true).open(self.iteration_dir(iteration).join(UNDONE));
    }

    /// Keeps any other `undo` of this loop waiting until the file is dropped.
    pub fn lock_for_undo(&self) -> io::Result<File> {
        let file = open_in_new_dir(&self.dir.join(UNDO_LOCK), private().write(true).create(true))?;
        lock(&file)?;
        file.set_modified(SystemTime::now())?;
        Ok(file)
    }

    pub fn last_undo(&self) -> Option<SystemTime> {
        fs::metadata(self.dir.join(UNDO_LOCK)).ok()?.modified().ok()
    }

    /// For whoever holds the lock for `undo`.
    pub fn scratch_index(&self) -> PathBuf {
        self.dir.join(SCRATCH_INDEX)
    }

    /// Where the last `undo` of that iteration has put the files that it overwrote.
    pub fn overwritten_dir(&self, iteration: u64) -> Option<PathBuf> {
        let prefix = overwritten_prefix(iteration);
        let newest = file_names(&self.dir).filter(|name| name.starts_with(&prefix)).max()?;
        Some(self.dir.join(newest))
    }

    /// Makes a new directory for the files that an `undo` is about to overwrite.
    pub fn new_overwritten_dir(&self, iteration: u64) -> io::Result<PathBuf> {
        let seconds = sys::wall().seconds();
        let prefix = overwritten_prefix(iteration);
        let mut candidates = (0..1000).map(|n| self.dir.join(format!("{prefix}{}", seconds + n)));
        let dir = candidates.find(|dir| !dir.exists()).ok_or(ErrorKind::AlreadyExists)?;
        make_dir(&dir)?;
        Ok(dir)
    }
}

fn overwritten_prefix(iteration: u64) -> String {
    format!("overwritten-{iteration:06}-")
}
