//! The record of one iteration, as it is stored.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::entry::Versions;
use crate::store::records::{OLDEST_RECORD_DAYS, RecordStore};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Record {
    v: u32,
    pub iteration: u64,
    #[serde(with = "stored_path")]
    pub project: PathBuf,
    pub last_words: Option<String>,
    pub coverage: Coverage,
    pub repositories: Vec<RepositoryChange>,
    /// Stands for the work as the iteration left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<u64>,
}

/// How much of the work a record knows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    Complete,
    /// Only the names of the protected files that changed.
    OutsideGit,
    /// Nothing, since another loop was at work in the project.
    Shared,
    /// Nothing, since git failed.
    Unreadable,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RepositoryChange {
    /// Within the project. It is empty for the project's own repository.
    #[serde(with = "stored_path")]
    pub dir: PathBuf,
    pub head_before: Option<String>,
    pub head_after: Option<String>,
    /// Those that the iteration made, the oldest first.
    pub commits: Vec<Commit>,
    #[serde(default)]
    pub other_commits: OtherCommits,
    pub paths: Vec<PathChange>,
    /// What its commits changed outside the project's directory, by paths within the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
}

/// Whether a pull, a merge or a change of branch brought commits that the iteration did not make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherCommits {
    #[default]
    None,
    /// Its own changes lie on top of them, and `paths` has only its own.
    Apart,
    /// `paths` has their changes too.
    Mixed,
    /// Git cannot tell who made the commits.
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

/// A path that changed in HEAD, in the index or in the work tree.
#[derive(Serialize, Deserialize)]
pub struct PathChange {
    /// Within the project.
    #[serde(with = "stored_path")]
    pub path: PathBuf,
    pub before: Versions,
    pub after: Versions,
    /// Whether the work tree's content from before and after can be read, from git or from our copies.
    pub is_kept: bool,
    /// `None` for a file that is binary, large or not kept.
    pub lines: Option<LineCounts>,
    /// From before, if the file was uncommitted. Git knows only the executable bit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineCounts {
    pub added: u64,
    pub removed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}

impl PathChange {
    pub fn new(path: PathBuf, before: Versions, after: Versions) -> Self {
        Self { path, before, after, is_kept: false, lines: None, permissions: None }
    }

    pub fn note_whether_kept(&mut self, records: &RecordStore) {
        let is_kept = self.copied_ids().all(|id| records.has_blob(id));
        self.is_kept = is_kept;
    }

    /// What became of it in the work tree. `None` if it was only staged or committed.
    pub fn kind(&self) -> Option<ChangeKind> {
        match (&self.before.work, &self.after.work) {
            (before, after) if before == after => None,
            (None, _) => Some(ChangeKind::Added),
            (_, None) => Some(ChangeKind::Deleted),
            _ => Some(ChangeKind::Modified),
        }
    }

    /// The ids of the work tree's contents that git does not have.
    pub fn copied_ids(&self) -> impl Iterator<Item = &str> {
        let entries = [&self.before, &self.after].into_iter().filter_map(Versions::uncommitted);
        entries.filter(|_| self.kind().is_some()).map(|entry| entry.id.as_str())
    }
}

impl Record {
    pub fn new(iteration: u64, project: PathBuf, last_words: Option<String>, coverage: Coverage) -> Self {
        Self { v: VERSION, iteration, project, last_words, coverage, repositories: Vec::new(), fingerprint: None }
    }

    pub fn load(records: &RecordStore, iteration: u64) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u32,
        }
        let bytes = match records.read_record(iteration) {
            Err(_) if records.is_under_way(iteration) => {
                bail!(
                    "there is no record of iteration {iteration}: it is still running, or `run` was killed before it ended"
                )
            }
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(
                "there is no record of iteration {iteration}; none is written on a full disk or by the first \
                 release, and each is kept for at most {OLDEST_RECORD_DAYS} days"
            ),
            read => read.with_context(|| format!("cannot read the record of iteration {iteration}"))?,
        };
        let damaged = || format!("the record of iteration {iteration} is damaged");
        let Versioned { v } = serde_json::from_slice(&bytes).with_context(damaged)?;
        ensure!(v <= VERSION, "the record of iteration {iteration} was written by a later release of loopwarden");
        serde_json::from_slice(&bytes).with_context(damaged)
    }

    /// Returns the number of bytes that it wrote.
    pub fn save(&self, records: &RecordStore) -> io::Result<u64> {
        records.mark_ended(self.iteration);
        let bytes = serde_json::to_vec(self)?;
        if !records.has_room_for(bytes.len() as u64) {
            return Err(ErrorKind::StorageFull.into());
        }
        let blobs: BTreeSet<&str> = self.paths().flat_map(PathChange::copied_ids).collect();
        records.write_record(self.iteration, &bytes, &blobs)?;
        Ok(bytes.len() as u64)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathChange> {
        self.repositories.iter().flat_map(|repository| &repository.paths)
    }

    /// An error that says why `what` cannot be done, unless the record is complete.
    pub fn ensure_complete(&self, what: &str) -> Result<()> {
        let iteration = self.iteration;
        match self.coverage {
            Coverage::Complete => Ok(()),
            Coverage::OutsideGit => bail!("{what} needs git, and git did not track {}", self.project.display()),
            Coverage::Shared => {
                bail!("the changes of iteration {iteration} were not recorded: another loop worked in the project")
            }
            Coverage::Unreadable => {
                bail!("the changes of iteration {iteration} were not recorded: git could not read the project")
            }
        }
    }
}

/// A path in JSON. It is percent-encoded, since it need not be UTF-8.
pub mod stored_path {
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
    use serde::{Deserialize, Deserializer, Serializer};

    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&percent_encode(path.as_os_str().as_bytes(), ESCAPED))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(OsString::from_vec(percent_decode_str(&text).collect()).into())
    }
}
