//! Tasks that were finished in one worktree of a repository, and that the others may not have heard of.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Backlog, Holder, Task};
use crate::base::list::keep_newest;
use crate::base::time::{Span, Wall};

const MOST_TASKS: usize = 1000;
/// Like all else in the ledger, this fails open.
const KEEP: Span = Span::hours(24 * 30);

/// The worktree in which a backlog was read.
#[derive(Clone, Debug, Default)]
pub struct Worktree {
    /// Its path, and its host where claims are shared.
    pub id: String,
    pub branch: Option<String>,
    pub head: Option<String>,
    /// Its latest commits, if all worktrees read one backlog. A copy of its own says by itself what work it has.
    pub commits: Option<HashSet<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FinishedTasks {
    tasks: BTreeMap<String, Finished>,
    /// The `run` that works in each worktree, for as long as it lives.
    loops: BTreeMap<String, Holder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Finished {
    /// Of its title, since the next plan may use its id again.
    digest: u64,
    by: String,
    branch: Option<String>,
    /// `None` if the work was not committed.
    commit: Option<String>,
    /// The worktrees that have been seen to hold the work.
    worktrees: BTreeSet<String>,
    at: Wall,
}

fn digest_of(task: &Task) -> u64 {
    xxh3_64(task.title.as_bytes())
}

impl Finished {
    fn is_in(&self, here: &Worktree, task: &Task) -> bool {
        let has_commit =
            |commits: &HashSet<String>| self.commit.as_ref().is_some_and(|commit| commits.contains(commit));
        // A task that is open again where it was once done has been reopened.
        self.worktrees.contains(&here.id) || here.commits.as_ref().map_or(task.state.satisfies(), has_commit)
    }

    fn describe(&self) -> String {
        match &self.branch {
            Some(branch) => format!("{} has finished it on the branch {branch}", self.by),
            None => format!("{} has finished it in another worktree", self.by),
        }
    }
}

impl FinishedTasks {
    pub(super) fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.loops.is_empty()
    }

    /// `backlog` is as `holder` has left it.
    pub fn note(&mut self, id: &str, backlog: &Backlog, holder: &Holder, has_committed: bool, now: Wall) {
        let Some(here) = &backlog.worktree else { return };
        let Some(task) = backlog.task(id) else { return };
        let is_known = self.of(&task).is_some();
        if !task.state.satisfies() || is_known {
            return;
        }
        let finished = Finished {
            digest: digest_of(&task),
            by: holder.name.clone(),
            branch: here.branch.clone(),
            commit: if has_committed { here.head.clone() } else { None },
            worktrees: [here.id.clone()].into(),
            at: now,
        };
        self.tasks.insert(task.id, finished);
    }

    /// Notes the work that has reached `holder`'s worktree, and the tasks that have been reopened there.
    pub(super) fn observe(&mut self, backlog: &Backlog, holder: &Holder) {
        let Some(here) = &backlog.worktree else { return };
        if holder.process.is_some() {
            self.loops.insert(here.id.clone(), holder.clone());
        }
        self.tasks.retain(|id, finished| {
            let task = backlog.task(id).filter(|task| digest_of(task) == finished.digest);
            let Some(task) = task.filter(|task| finished.is_in(here, task)) else { return true };
            finished.worktrees.insert(here.id.clone());
            !task.state.is_open()
        });
    }

    pub(super) fn tidy(&mut self, is_dead: impl Fn(&Holder) -> bool, now: Wall) {
        self.loops.retain(|_, holder| !is_dead(holder));
        self.tasks.retain(|_, finished| now.since(finished.at) < KEEP);
        keep_newest(&mut self.tasks, MOST_TASKS, |finished| finished.at);
    }

    /// Forgets the work that no worktree holds any more, and returns the ids of its tasks.
    pub fn forget_lost(&mut self, is_gone: impl Fn(&str) -> bool) -> Vec<String> {
        let lost = self.tasks.extract_if(.., |_, finished| finished.worktrees.iter().all(|id| is_gone(id)));
        lost.map(|(id, _)| id).collect()
    }

    fn of(&self, task: &Task) -> Option<&Finished> {
        self.tasks.get(&task.id).filter(|finished| finished.digest == digest_of(task))
    }

    /// Who has finished the task, if that work is not in the backlog's worktree.
    pub(super) fn elsewhere(&self, task: &Task, backlog: &Backlog) -> Option<String> {
        let here = backlog.worktree.as_ref()?;
        self.of(task).filter(|finished| !finished.is_in(here, task)).map(Finished::describe)
    }

    pub(super) fn is_work_of_another(&self, task: &Task, holder: &Holder) -> bool {
        self.of(task).is_some_and(|finished| finished.by != holder.name)
    }

    /// The tasks of this backlog that have been finished in any worktree.
    pub(super) fn tasks_of(&self, backlog: &Backlog) -> Vec<Task> {
        if backlog.worktree.is_none() {
            return Vec::new();
        }
        let tasks = self.tasks.keys().filter_map(|id| backlog.task(id));
        tasks.filter(|task| self.of(task).is_some()).collect()
    }

    /// Whether a living loop in another worktree has the work of all these tasks.
    pub(super) fn has_other_loop_with(&self, tasks: &[Task], backlog: &Backlog) -> bool {
        let is_other = |id: &&String| backlog.worktree.as_ref().is_some_and(|here| here.id != **id);
        let has = |id: &String, task: &Task| self.of(task).is_none_or(|finished| finished.worktrees.contains(id));
        self.loops.keys().filter(is_other).any(|id| tasks.iter().all(|task| has(id, task)))
    }
}
