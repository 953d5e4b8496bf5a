//! What `git status` says of one repository.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, parse_mode};
use super::git::Repository;
use super::objects::words;
use crate::probe::git::{fields, line_of, path_of};

/// Git does not go into submodules, where it would run their filters. Each gets a status of its own.
const STATUS: &[&str] = &[
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=dirty",
    "--no-renames",
    "--",
];

/// All paths are within the project.
#[derive(Default)]
pub struct Status {
    /// `None` before the first commit.
    pub head: Option<String>,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
    pub changed: BTreeMap<PathBuf, ChangedFile>,
    pub untracked: Vec<PathBuf>,
    pub untracked_repositories: Vec<PathBuf>,
    /// A directory stands for all that is in it.
    pub ignored: BTreeSet<PathBuf>,
}

pub struct ChangedFile {
    pub head: Option<Entry>,
    pub index: Option<Entry>,
    /// `None` if the work tree lacks it.
    pub work_mode: Option<u32>,
    pub is_unmerged: bool,
}

impl Status {
    pub fn of(repository: &Repository) -> io::Result<Self> {
        let mut git = repository.git(STATUS);
        git.arg(Path::new(".").join(&repository.scope));
        let output = repository.finish(git, &[])?.success()?;
        let mut status = Self::default();
        for line in fields(&output) {
            status.take(line, repository);
        }
        Ok(status)
    }

    fn take(&mut self, line: &[u8], repository: &Repository) {
        let in_project = |path: &[u8]| repository.in_project(path_of(path));
        if let Some(head) = line.strip_prefix(b"# branch.oid ") {
            self.head = (head != b"(initial)").then(|| line_of(head));
        } else if let Some(branch) = line.strip_prefix(b"# branch.head ") {
            self.branch = (branch != b"(detached)").then(|| line_of(branch));
        } else if let Some(path) = line.strip_prefix(b"? ") {
            match path.strip_suffix(b"/") {
                Some(dir) => self.untracked_repositories.extend(in_project(dir)),
                None => self.untracked.extend(in_project(path)),
            }
        } else if let Some(path) = line.strip_prefix(b"! ") {
            self.ignored.extend(in_project(path));
        } else if let Some((path, file)) = parse_changed(line)
            && let Some(path) = in_project(path)
        {
            self.changed.insert(path, file);
        }
    }
}

fn parse_changed(line: &[u8]) -> Option<(&[u8], ChangedFile)> {
    if let [b"1", _, _, head_mode, index_mode, work_mode, head_id, index_id, path] = words(line, 9)[..] {
        let head = Entry::parse(head_mode, head_id);
        let index = Entry::parse(index_mode, index_id);
        return Some((path, ChangedFile { head, index, work_mode: parse_mode(work_mode), is_unmerged: false }));
    }
    if let [b"u", _, _, _, our_mode, _, work_mode, _, our_id, _, path] = words(line, 11)[..] {
        let head = Entry::parse(our_mode, our_id);
        let index = head.clone();
        return Some((path, ChangedFile { head, index, work_mode: parse_mode(work_mode), is_unmerged: true }));
    }
    None
}
