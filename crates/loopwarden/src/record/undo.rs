//! Taking an iteration back. All of it is worked out before anything is changed.

mod commit;
mod files;
mod merge;
mod tracked;
mod work_tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context as _, Result};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::some_of;

use self::tracked::{Edits, Place};
use self::work_tree::FileEdit;
use super::git::Repository;
use super::look::is_real_dir;
use super::stored::{OtherCommits, Record, RepositoryChange};
use crate::probe::git::path_of;
use crate::store::records::RecordStore;
use crate::sys::command::Commands;

/// The files by which git remembers that it is in the middle of something.
const UNFINISHED: [(&str, &str); 6] = [
    ("MERGE_HEAD", "a merge"),
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("index.lock", "a command that holds index.lock"),
];

pub enum Undo {
    Done(TakenBack),
    /// Nothing has changed.
    Refused(Refusal),
}

/// All paths but `copies` are within the project.
#[derive(Debug, Default)]
pub struct TakenBack {
    /// The id of the new commit, by the directory of its repository.
    pub commits: BTreeMap<PathBuf, String>,
    /// What has changed in a commit, the index or the work tree.
    pub files: BTreeSet<PathBuf>,
    /// What stays as it is, since its content was not kept.
    pub left: BTreeSet<PathBuf>,
    /// What its commits changed outside the project's directory, by paths within the repository. It stays too.
    pub outside: Vec<String>,
    /// It brought in commits that it did not make, and those stay.
    pub keeps_other_commits: bool,
    /// Where the files are that were overwritten or deleted.
    pub copies: Option<PathBuf>,
}

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Conflicts(BTreeSet<PathBuf>),
    Unfinished { repository: PathBuf, what: &'static str },
    Running(LoopName),
    MixedWithOtherCommits,
    UnknownCommits,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conflicts(paths) => {
                let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(f, "later changes conflict in {}", some_of(&names))
            }
            Self::Unfinished { repository, what } => {
                write!(f, "git is in the middle of {what} in {}; finish or abort that first", repository.display())
            }
            Self::MixedWithOtherCommits => f.write_str(
                "it pulled, merged or changed branch, and its own changes cannot be told from those of the commits \
                 that it did not make; use `git revert`",
            ),
            Self::UnknownCommits => {
                f.write_str("the reflog of HEAD does not show which commits it made; use `git revert`")
            }
            Self::Running(name) => {
                write!(f, "an iteration of {name} is running; run `loopwarden pause --loop {name}` and let it end")
            }
        }
    }
}

/// The error of an undo that may have changed something.
#[derive(Debug)]
pub struct StoppedPartWay {
    copies: Option<PathBuf>,
}

impl fmt::Display for StoppedPartWay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the undo stopped part of the way, as on a full disk, and `loopwarden undo` can finish it")?;
        match &self.copies {
            Some(dir) => write!(f, "; the files as they were are in {}", dir.display()),
            None => Ok(()),
        }
    }
}

/// The paths that cannot be taken back, within the project.
#[derive(Default)]
struct Obstacles {
    conflicts: BTreeSet<PathBuf>,
    not_kept: BTreeSet<PathBuf>,
}

struct Plan {
    repository: Repository,
    head: Option<String>,
    committed: Edits,
    staged: Edits,
    files: Vec<FileEdit>,
}

pub fn take_back(record: &Record, name: &LoopName, records: &RecordStore, commands: &Commands) -> Result<Undo> {
    record.ensure_complete("`undo`")?;
    let _lock = records.lock_for_undo().context("cannot take the lock for `undo`")?;
    if records.is_undone(record.iteration) {
        return Ok(Undo::Done(TakenBack::default()));
    }
    let mut done = TakenBack::default();
    let mut obstacles = Obstacles::default();
    let mut plans: Vec<Plan> = Vec::new();
    // A submodule comes first, since the repository around it must name its new commit.
    for change in record.repositories.iter().rev() {
        match change.other_commits {
            OtherCommits::None => {}
            OtherCommits::Apart => done.keeps_other_commits = true,
            OtherCommits::Mixed => return Ok(Undo::Refused(Refusal::MixedWithOtherCommits)),
            OtherCommits::Unknown => return Ok(Undo::Refused(Refusal::UnknownCommits)),
        }
        done.outside.extend(change.outside.iter().cloned());
        let dir: PathBuf = record.project.join(&change.dir).components().collect();
        let is_nested = dir != record.project;
        if is_nested && !(is_real_dir(&dir) && dir.join(".git").exists()) {
            obstacles.not_kept.insert(change.dir.clone());
            continue;
        }
        let unreadable = || format!("cannot read {}", dir.display());
        let repository = Repository::open(&record.project, &change.dir, commands).with_context(unreadable)?;
        if let Some(what) = unfinished_operation(&repository).with_context(unreadable)? {
            return Ok(Undo::Refused(Refusal::Unfinished { repository: repository.top, what }));
        }
        let plan = Plan::new(repository, change, &record.project, &plans, records, &mut obstacles);
        plans.push(plan.with_context(unreadable)?);
    }
    if !obstacles.conflicts.is_empty() {
        return Ok(Undo::Refused(Refusal::Conflicts(obstacles.conflicts)));
    }

    done.left = obstacles.not_kept;
    done.copies =
        save_copies(&plans, record, records).context("cannot copy the files first, so nothing has changed")?;
    let message = format!("Undo iteration {} of {name}", record.iteration);
    for plan in &plans {
        let applied = plan.apply(&record.project, &message, records, &mut done);
        applied.with_context(|| StoppedPartWay { copies: done.copies.clone() })?;
    }
    if !done.files.is_empty() {
        records.mark_undone(record.iteration);
    }
    Ok(Undo::Done(done))
}

fn unfinished_operation(repository: &Repository) -> io::Result<Option<&'static str>> {
    let git_dir = repository.output(&["rev-parse", "--absolute-git-dir"])?;
    let git_dir = path_of(git_dir.strip_suffix(b"\n").unwrap_or(&git_dir));
    if let Some((_, what)) = UNFINISHED.iter().find(|(file, _)| git_dir.join(file).exists()) {
        return Ok(Some(what));
    }
    let has_unmerged = !repository.output(&["ls-files", "--unmerged"])?.is_empty();
    Ok(has_unmerged.then_some("a merge"))
}

fn save_copies(plans: &[Plan], record: &Record, records: &RecordStore) -> io::Result<Option<PathBuf>> {
    let edits: Vec<&FileEdit> = plans.iter().flat_map(|plan| &plan.files).filter(|edit| edit.exists).collect();
    if edits.is_empty() {
        return Ok(None);
    }
    let dir = records.new_overwritten_dir(record.iteration)?;
    let copied = edits.iter().try_for_each(|edit| files::copy(&record.project.join(&edit.path), &dir.join(&edit.path)));
    if copied.is_err() {
        let _ = fs::remove_dir_all(&dir);
    }
    copied.map(|()| Some(dir))
}

impl Plan {
    fn new(
        repository: Repository,
        change: &RepositoryChange,
        project: &Path,
        nested: &[Self],
        records: &RecordStore,
        obstacles: &mut Obstacles,
    ) -> io::Result<Self> {
        let committing = nested.iter().filter(|plan| !plan.committed.is_empty());
        let committing: BTreeSet<&Path> = committing.map(|plan| plan.repository.dir.as_path()).collect();
        let head = repository.resolve("HEAD")?;
        let committed = tracked::plan(Place::Commit(head.as_deref()), &repository, change, &committing, obstacles)?;
        let staged = tracked::plan(Place::Index, &repository, change, &committing, obstacles)?;
        let files = work_tree::plan(project, &repository, change, records, obstacles)?;
        Ok(Self { repository, head, committed, staged, files })
    }

    fn apply(&self, project: &Path, message: &str, records: &RecordStore, done: &mut TakenBack) -> Result<()> {
        let repository = &self.repository;
        if !self.committed.is_empty() {
            let entries = commit::index_info(repository, &self.committed, &done.commits)?;
            let commit = commit::add(repository, self.head.as_deref(), &entries, message, &records.scratch_index());
            done.commits.insert(repository.dir.clone(), commit.context("cannot commit")?);
        }
        if !self.staged.is_empty() {
            let entries = commit::index_info(repository, &self.staged, &done.commits)?;
            repository.output_for(&commit::UPDATE_INDEX, &entries).context("cannot update the index")?;
        }
        // Deleting comes first, since a file may take the place of a directory.
        for edit in self.files.iter().filter(|edit| edit.content.is_none()) {
            files::delete(project, &edit.path).with_context(|| format!("cannot delete {:?}", edit.path))?;
        }
        for edit in &self.files {
            if let Some(content) = &edit.content {
                let written = files::write(project, &edit.path, content, edit.permissions);
                written.with_context(|| format!("cannot write {:?}", edit.path))?;
            }
        }
        if !self.staged.is_empty() {
            // The new entries lack file times, so some of git's commands would take them for changed.
            let _ = repository.output(&["update-index", "-q", "--ignore-submodules", "--refresh"]);
        }
        let paths = self.committed.keys().chain(self.staged.keys()).chain(self.files.iter().map(|edit| &edit.path));
        done.files.extend(paths.cloned());
        Ok(())
    }
}
