//! The state directory. docs/files.md describes what is in it.

pub mod document;
mod handoff;
pub mod hold;
pub mod journal;
pub mod locks;
mod names;
pub mod outbox;
pub mod output;
mod readable;
pub mod records;
mod reserve;
pub mod signals;
pub mod tick;
pub mod trace;
pub mod worktree;

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use loopwarden_core::base::name::LoopName;

#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
}

impl Store {
    /// Nothing is created until something is written.
    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn loops_dir(&self) -> PathBuf {
        self.dir.join("loops")
    }

    /// Where `run --worktree` puts the loop's worktree.
    pub fn worktree_dir(&self, name: &LoopName) -> PathBuf {
        self.dir.join("worktrees").join(name.as_str())
    }

    /// Git fails if two worktrees of one repository are added at the same moment. The lock lasts until it is dropped.
    pub fn lock_worktrees(&self) -> io::Result<File> {
        let file = self.create(&self.dir.join("worktrees/.lock"), private().write(true).create(true))?;
        file.lock()?;
        Ok(file)
    }

    pub fn usage_file(&self, client: &str, account: u64) -> PathBuf {
        self.dir.join(format!("accounts/{client}-{account:016x}.state"))
    }

    pub fn state_file(&self, name: &LoopName) -> PathBuf {
        self.loop_file(name, "state")
    }

    fn loop_file(&self, name: &LoopName, extension: &str) -> PathBuf {
        self.dir.join(format!("loops/{name}.{extension}"))
    }

    /// Every loop that has a state file.
    pub fn loops(&self) -> Vec<LoopName> {
        let mut names: Vec<LoopName> =
            file_names(&self.loops_dir()).filter_map(|name| name.strip_suffix(".state")?.parse().ok()).collect();
        names.sort();
        names
    }

    pub fn has_several_loops(&self) -> bool {
        file_names(&self.loops_dir()).filter(|name| name.ends_with(".state")).nth(1).is_some()
    }

    /// Deletes what we keep for a loop, except its part of the journal.
    pub fn forget(&self, name: &LoopName) -> io::Result<()> {
        fs::remove_file(self.state_file(name))?;
        self.set_hang_marker(name, None);
        self.remove_logs(name);
        self.forget_records(name);
        let beside_state = [self.loop_file(name, "damaged"), self.loop_file(name, "lock")];
        for file in [beside_state, self.traces(name), self.handoffs(name)].as_flattened() {
            let _ = fs::remove_file(file);
        }
        Ok(())
    }

    /// Opens a file that matters enough to draw on the reserve, making its directory if need be.
    fn create(&self, path: &Path, options: &OpenOptions) -> io::Result<File> {
        self.with_room(|| open_in_new_dir(path, options))
    }
}

/// A FIFO in a file's place must not block us.
fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(libc::O_NONBLOCK);
    options
}

fn make_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

fn open_in_new_dir(path: &Path, options: &OpenOptions) -> io::Result<File> {
    match options.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            make_dir(path.parent().ok_or(error)?)?;
            options.open(path)
        }
        result => result,
    }
}

/// Appends all of `text`, or none of it, to a file of this `size`.
fn append_whole(mut file: &File, size: u64, text: &str) -> io::Result<()> {
    let written = file.write_all(text.as_bytes());
    if written.is_err() {
        let _ = file.set_len(size);
    }
    written
}

fn file_names(dir: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}
