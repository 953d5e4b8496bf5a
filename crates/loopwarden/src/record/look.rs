//! The state of the work at one moment: each repository's HEAD, and the files that differ from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::committed::{Committed, number_at};
use super::entry::{Entry, GITLINK, ObjectFormat, Versions};
use super::git::Repository;
use super::leftovers::Leftovers;
use super::paths::PathRules;
use super::status::{ChangedFile, Status};
use super::work_file::Hasher;
use crate::probe::output::copies::{Evidence, OutputFilter, Verdict};
use crate::probe::paths::is_log;
use crate::sys::command::Commands;

const MOST_REPOSITORIES: usize = 200;

#[derive(Clone)]
pub struct Look {
    /// By their directories within the project.
    pub repositories: BTreeMap<PathBuf, RepositoryLook>,
}

/// All paths are within the project.
#[derive(Clone)]
pub struct RepositoryLook {
    pub format: ObjectFormat,
    pub committed: Committed,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
    /// The commit of each branch, by its name.
    pub branches: BTreeMap<String, String>,
    pub uncommitted: BTreeMap<PathBuf, Versions>,
    /// Of the files that were read.
    pub permissions: BTreeMap<PathBuf, u32>,
    /// The files that hold our output. Each has the content that it had before.
    pub outputs: BTreeSet<PathBuf>,
    unmerged: BTreeSet<PathBuf>,
    /// What exists and was not read: ignored files and directories, untracked logs, and other repositories.
    unread: BTreeSet<PathBuf>,
}

pub struct WorkReader {
    pub rules: PathRules,
    pub hasher: Hasher,
    filter: OutputFilter<Entry>,
    /// From the last look.
    committed: BTreeMap<PathBuf, Committed>,
}

impl Look {
    pub fn fingerprint(&self, leftovers: &Leftovers) -> u64 {
        self.repositories.iter().map(|(dir, look)| look.fingerprint(dir, leftovers)).fold(0, u64::wrapping_add)
    }

    pub fn uncommitted(&self) -> impl Iterator<Item = (&PathBuf, &Versions)> {
        self.repositories.values().flat_map(|look| &look.uncommitted)
    }
}

impl RepositoryLook {
    pub fn fingerprint(&self, dir: &Path, leftovers: &Leftovers) -> u64 {
        let mut sum = xxh3_64_with_seed(dir.as_os_str().as_bytes(), self.committed.fingerprint);
        for (path, versions) in &self.uncommitted {
            let committed = Versions::committed(versions.head.clone());
            let work = leftovers.without_verify(path, &versions.work);
            if *work != committed.work {
                sum = sum.wrapping_add(number_at(path, work.as_ref()));
            }
            // Rotated, so that the same content counts differently in each place.
            if versions.index != committed.index {
                sum = sum.wrapping_add(number_at(path, versions.index.as_ref()).rotate_left(1));
            }
        }
        self.unmerged.iter().map(|path| number_at(path, None).rotate_left(2)).fold(sum, u64::wrapping_add)
    }

    pub fn was_unread(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.unread.contains(path))
    }

    pub fn has_uncommitted(&self) -> bool {
        !self.uncommitted.is_empty() || !self.unmerged.is_empty()
    }
}

impl WorkReader {
    pub fn new(rules: PathRules) -> Self {
        Self { rules, hasher: Hasher::default(), filter: OutputFilter::new(), committed: BTreeMap::new() }
    }

    /// `None` where git does not know the project.
    pub fn look(&mut self, commands: &Commands) -> io::Result<Option<Look>> {
        self.hasher.start_look();
        self.filter.start_look();
        if !self.rules.can_use_git() {
            return Ok(None);
        }
        let own = Repository::open(&self.rules.project, Path::new(""), commands)?;
        if own.ignores_project()? {
            return Ok(None);
        }
        let mut waiting = BTreeSet::new();
        let mut repositories = BTreeMap::from([(PathBuf::new(), self.look_at(&own, &mut waiting)?)]);
        while let Some(dir) = waiting.pop_first()
            && repositories.len() < MOST_REPOSITORIES
        {
            let nested = Repository::open(&self.rules.project, &dir, commands);
            match nested.and_then(|nested| self.look_at(&nested, &mut waiting)) {
                Ok(look) => {
                    repositories.insert(dir, look);
                }
                // It is damaged, or is a submodule that is not checked out.
                Err(error) if error.kind() == ErrorKind::Other => {}
                Err(error) => return Err(error),
            }
        }
        self.committed = repositories.iter().map(|(dir, look)| (dir.clone(), look.committed.clone())).collect();
        Ok(Some(Look { repositories }))
    }

    /// Adds the repositories within it to `waiting`.
    fn look_at(&mut self, repository: &Repository, waiting: &mut BTreeSet<PathBuf>) -> io::Result<RepositoryLook> {
        let status = Status::of(repository)?;
        let committed = Committed::at(status.head, self.committed.get(&repository.dir), repository, &self.rules)?;
        let mut nested = committed.submodules.clone();
        nested.extend(status.untracked_repositories);
        let mut look = RepositoryLook {
            format: repository.format,
            committed,
            branch: status.branch,
            branches: repository.branches()?,
            uncommitted: BTreeMap::new(),
            permissions: BTreeMap::new(),
            outputs: BTreeSet::new(),
            unmerged: BTreeSet::new(),
            unread: status.ignored,
        };
        for (path, file) in status.changed {
            if file.work_mode == Some(GITLINK) {
                nested.insert(path.clone());
            }
            if self.rules.counts(&path) {
                self.add_changed(&mut look, path, file);
            }
        }
        for path in status.untracked {
            if is_log(&path) {
                look.unread.insert(path);
            } else if self.rules.counts(&path) {
                let work = self.read(&mut look, &path, Evidence::HolderOrContent);
                look.uncommitted.entry(path).or_default().work = work;
            }
        }
        look.uncommitted.retain(|_, versions| *versions != Versions::committed(versions.head.clone()));
        nested.retain(|dir| self.rules.counts(dir) && is_real_dir(&self.rules.project.join(dir)));
        look.unread.extend(nested.iter().cloned());
        waiting.append(&mut nested);
        Ok(look)
    }

    fn add_changed(&mut self, look: &mut RepositoryLook, path: PathBuf, file: ChangedFile) {
        let mut work = None;
        if let Some(mode) = file.work_mode {
            // Git's mode, since it may be set to disregard the executable bit.
            work = self.read(look, &path, Evidence::Holder).map(|entry| Entry { mode, ..entry });
        }
        if look.outputs.contains(&path) {
            work = work.or_else(|| file.head.clone());
        }
        if file.is_unmerged {
            look.unmerged.insert(path.clone());
        }
        look.uncommitted.insert(path, Versions { head: file.head, index: file.index, work });
    }

    fn read(&mut self, look: &mut RepositoryLook, path: &Path, evidence: Evidence) -> Option<Entry> {
        let file = self.rules.project.join(path);
        let about = fs::symlink_metadata(&file).ok()?;
        if self.rules.is_our_output(&about) {
            look.outputs.insert(path.into());
            return None;
        }
        let entry = self.hasher.entry(&file, &about, look.format)?;
        if about.is_file() {
            look.permissions.insert(path.into(), about.mode() & 0o777);
        }
        if self.rules.is_protected(path) {
            return Some(entry);
        }
        let verdict = self.filter.judge(&file, &about, entry, evidence);
        if matches!(verdict, Verdict::Output(_)) {
            look.outputs.insert(path.into());
        }
        verdict.value()
    }
}

/// Whether it is a directory that no symlink leads to.
pub fn is_real_dir(dir: &Path) -> bool {
    dir.is_dir() && dir.canonicalize().is_ok_and(|real| real == dir)
}
