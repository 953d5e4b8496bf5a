//! Telling an iteration's own changes from those that a pull, a merge or a change of branch brought.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;

use loopwarden_core::base::text::excerpt;
use loopwarden_core::base::time::Wall;

use super::entry::Versions;
use super::git::Repository;
use super::look::RepositoryLook;
use super::objects::CommitHeader;
use super::paths::PathRules;
use super::reflog::{Origin, commits_made};
use super::stored::{Commit, OtherCommits, PathChange, RepositoryChange};
use crate::store::records::RecordStore;

const MOST_TRACED: usize = 5000;
const MOST_LISTED: usize = 200;
const LONGEST_SUBJECT: usize = 200;
/// Of the reflog, so much is read as could have led to the new commits.
const ENTRIES_PER_COMMIT: usize = 4;
const FURTHER_ENTRIES: usize = 100;

/// One repository, before and after an iteration.
pub struct CommitTracer<'a> {
    pub repository: &'a Repository,
    pub before: &'a RepositoryLook,
    pub after: &'a RepositoryLook,
    pub began: Wall,
    pub rules: &'a PathRules,
    pub records: &'a RecordStore,
}

impl CommitTracer<'_> {
    /// Adds the iteration's commits to `change`, and takes out the paths that only other commits changed. Returns
    /// whether the old HEAD is seen to lead to the new.
    pub fn keep_own_changes(&self, change: &mut RepositoryChange) -> bool {
        self.trace(change).unwrap_or_else(|_| {
            change.other_commits = OtherCommits::Unknown;
            false
        })
    }

    fn trace(&self, change: &mut RepositoryChange) -> io::Result<bool> {
        let old_head = self.before.committed.head.as_deref();
        let new_head = self.after.committed.head.as_deref();
        if old_head == new_head {
            return Ok(true);
        }
        let new = match new_head {
            Some(new_head) => self.repository.commits_beyond(new_head, old_head, MOST_TRACED)?,
            None => Vec::new(),
        };
        let is_old_head_reached = new.iter().flat_map(|commit| &commit.parents).any(|id| Some(id.as_str()) == old_head);
        let keeps_history = is_old_head_reached || old_head.is_none();

        let unseen = self.on_no_earlier_branch(&new)?;
        let Some(made) = self.made_here(&unseen)? else {
            change.commits = listed(&unseen);
            change.other_commits = OtherCommits::Unknown;
            return Ok(is_old_head_reached);
        };
        let mut own: Vec<&CommitHeader> = unseen.into_iter().filter(|commit| made.contains_key(&commit.id)).collect();
        let has_switched = self.before.branch != self.after.branch && !keeps_history;
        let mut start = old_head;
        if own.len() < new.len() || has_switched {
            self.drop_copies_of_earlier_commits(&mut own, &made)?;
            let (base, is_all_on_top) = base_of(new_head, &own);
            // What it dropped or rewrote beneath its own commits could not be put back.
            let keeps_base = if has_switched { self.builds_on_branch(base)? } else { keeps_history };
            let is_apart = is_all_on_top && keeps_base && self.start_from(base, change)?;
            change.other_commits = if is_apart { OtherCommits::Apart } else { OtherCommits::Mixed };
            start = base;
        }
        change.commits = listed(&own);
        change.outside = self.committed_outside(start, new_head)?;
        Ok(is_old_head_reached)
    }

    fn on_no_earlier_branch<'c>(&self, new: &'c [CommitHeader]) -> io::Result<Vec<&'c CommitHeader>> {
        let old_head = self.before.committed.head.as_ref();
        let tips = self.before.branches.values();
        let has_other_branches = tips.clone().any(|tip| Some(tip) != old_head);
        let Some(new_head) = new.first().filter(|_| has_other_branches) else { return Ok(new.iter().collect()) };
        let known = tips.chain(old_head).map(String::as_str);
        let unseen = self.repository.commits_beyond(&new_head.id, known, MOST_TRACED)?;
        let unseen: BTreeSet<String> = unseen.into_iter().map(|commit| commit.id).collect();
        Ok(new.iter().filter(|commit| unseen.contains(&commit.id)).collect())
    }

    /// `None` if git cannot tell.
    fn made_here(&self, unseen: &[&CommitHeader]) -> io::Result<Option<HashMap<String, Origin>>> {
        let Some(new_head) = self.after.committed.head.as_deref().filter(|_| !unseen.is_empty()) else {
            return Ok(Some(HashMap::new()));
        };
        let most = unseen.len() * ENTRIES_PER_COMMIT + FURTHER_ENTRIES;
        commits_made(self.repository, self.before.committed.head.as_deref(), new_head, self.began, most)
    }

    /// A rebase also copies the commits that were there before, and those hold somebody else's work.
    fn drop_copies_of_earlier_commits(
        &self,
        own: &mut Vec<&CommitHeader>,
        made: &HashMap<String, Origin>,
    ) -> io::Result<()> {
        let fresh = made.iter().filter(|(_, origin)| **origin == Origin::Fresh).map(|(id, _)| id.as_str());
        let authorships: BTreeSet<String> =
            self.repository.commits_named(fresh)?.into_iter().map(|commit| commit.authorship).collect();
        own.retain(|commit| made[&commit.id] != Origin::Rewritten || authorships.contains(&commit.authorship));
        Ok(())
    }

    /// Whether `base` holds all that the branch which it changed to held before.
    fn builds_on_branch(&self, base: Option<&str>) -> io::Result<bool> {
        let Some(tip) = self.after.branch.as_ref().and_then(|branch| self.before.branches.get(branch)) else {
            return Ok(true);
        };
        Ok(self.repository.commits_beyond(tip, base, 1)?.is_empty())
    }

    /// Makes `change` begin at `base`. It cannot, if that differs from the old HEAD in a file that was uncommitted.
    fn start_from(&self, base: Option<&str>, change: &mut RepositoryChange) -> io::Result<bool> {
        let tree = self.repository.project_tree(base)?;
        let differences = self.repository.tree_changes(&self.before.committed.tree, &tree)?;
        let by_path = differences.into_iter().map(|brought| (self.repository.dir.join(&brought.path), brought));
        let brought: Vec<_> = by_path.filter(|(path, _)| self.rules.counts(path)).collect();
        if brought.iter().any(|(path, _)| self.before.uncommitted.contains_key(path)) {
            return Ok(false);
        }
        let (of_brought, mut paths): (Vec<PathChange>, Vec<PathChange>) = {
            let names: BTreeSet<_> = brought.iter().map(|(path, _)| path).collect();
            std::mem::take(&mut change.paths).into_iter().partition(|path| names.contains(&path.path))
        };
        let mut afters: BTreeMap<_, _> = of_brought.into_iter().map(|path| (path.path, path.after)).collect();
        for (path, difference) in brought {
            let before = Versions::committed(difference.new);
            let after = afters.remove(&path).unwrap_or_else(|| Versions::committed(difference.old));
            if before != after {
                let mut own = PathChange::new(path, before, after);
                own.note_whether_kept(self.records);
                paths.push(own);
            }
        }
        paths.sort_by(|one, other| one.path.cmp(&other.path));
        change.paths = paths;
        Ok(true)
    }

    fn committed_outside(&self, start: Option<&str>, end: Option<&str>) -> io::Result<Vec<String>> {
        if self.repository.scope.as_os_str().is_empty() {
            return Ok(Vec::new());
        }
        let empty = self.repository.format.empty_tree();
        let changes = self.repository.tree_changes(start.unwrap_or(&empty), end.unwrap_or(&empty))?;
        let outside = changes.into_iter().filter(|change| self.repository.in_project(&change.path).is_none());
        Ok(outside.take(MOST_LISTED).map(|change| change.path.to_string_lossy().into()).collect())
    }
}

/// The commit on which the unbroken line of its own commits stands, and whether that line holds all but its merges.
fn base_of<'a>(head: Option<&'a str>, own: &[&'a CommitHeader]) -> (Option<&'a str>, bool) {
    let plain = own.iter().filter(|commit| commit.parents.len() <= 1);
    let mut waiting: HashMap<&str, &CommitHeader> = plain.map(|commit| (commit.id.as_str(), *commit)).collect();
    let mut base = head;
    while let Some(commit) = base.and_then(|id| waiting.remove(id)) {
        base = commit.parents.first().map(String::as_str);
    }
    (base, waiting.is_empty())
}

/// The newest of them, the oldest first.
fn listed(commits: &[&CommitHeader]) -> Vec<Commit> {
    let newest = commits.iter().take(MOST_LISTED).rev();
    newest.map(|commit| Commit { id: commit.id.clone(), subject: excerpt(&commit.subject, LONGEST_SUBJECT) }).collect()
}
