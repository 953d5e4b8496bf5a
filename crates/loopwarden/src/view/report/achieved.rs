//! What one loop has achieved.

use std::collections::BTreeMap;

use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::time::Wall;
use loopwarden_core::review::{VerifyResult, VerifyStatus};
use serde::{Serialize, Serializer};

use crate::record::stored::LineCounts;
use crate::view::words;

#[derive(Default, Serialize)]
pub struct Achieved {
    /// For a loop in a linked worktree, this is the place in the main checkout.
    pub project: Option<String>,
    /// The one that is checked out now, unless only others have its newest commit.
    pub branch: Option<String>,
    /// One that has its first commit, if `branch` lacks that.
    #[serde(skip)]
    pub earlier_branch: Option<String>,
    /// Its newest commit is on no branch.
    #[serde(skip)]
    pub is_head_detached: bool,
    pub verify: Option<VerifyStatus>,
    /// `None` unless the last `run` has ended.
    pub ending: Option<Ending>,
    pub running_iteration: Option<u64>,
    pub tasks_closed: Vec<Task>,
    pub tasks_parked: Vec<Task>,
    /// Oldest first, without those that were skipped. `log --json` has those that went well.
    #[serde(rename = "failed_iterations", serialize_with = "only_failures")]
    pub iterations: Vec<PastIteration>,
    #[serde(flatten)]
    pub changes: Changes,
    /// Of its tasks, by their ids, as far as they are known.
    #[serde(skip)]
    pub titles: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Ending {
    pub at: Wall,
    pub ending: String,
    pub reason: String,
    pub exit_code: Option<i32>,
}

#[derive(Serialize)]
pub struct Task {
    pub id: String,
    pub title: String,
    /// The one that closed or parked it.
    pub iteration: u64,
    /// Whether that number still means that iteration.
    #[serde(skip)]
    pub can_be_shown: bool,
    #[serde(flatten)]
    pub effort: Effort,
}

/// The iterations that were given one task.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Effort {
    pub iterations: u64,
    /// In seconds.
    pub duration: f64,
    pub cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub struct PastIteration {
    pub iteration: u64,
    /// Its end.
    pub at: Wall,
    pub outcome: Outcome,
    pub reason: String,
    pub verify: Option<VerifyResult>,
    pub pick: Option<String>,
    /// In seconds.
    pub duration: f64,
    pub cost_usd: Option<f64>,
    /// Numbers start again when a loop is forgotten, and then this one means another iteration.
    #[serde(skip)]
    pub can_be_shown: bool,
}

/// What the records of the iterations say. Those that were undone count for nothing.
#[derive(Default, Serialize)]
pub struct Changes {
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The most changed first.
    pub files: Vec<File>,
    pub lines: LineCounts,
    pub undone_iterations: Vec<u64>,
    /// How many commits are on no branch any more.
    pub dropped_commits: usize,
    /// How many iterations may have changed something that is not counted here.
    pub uncounted_iterations: usize,
    #[serde(skip)]
    pub is_outside_git: bool,
    /// An iteration's own changes could not be told from those of commits that it brought in.
    #[serde(skip)]
    pub has_files_of_others: bool,
}

#[derive(Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
    /// Within the project. It is empty for the project's own.
    pub repository: String,
    pub iteration: u64,
}

#[derive(Serialize)]
pub struct File {
    pub path: String,
    /// Summed over the iterations. `None` for a file that is binary or large.
    pub lines: Option<LineCounts>,
    /// The last that changed it.
    pub iteration: u64,
}

impl Changes {
    /// Of those in the project's own repository, oldest first.
    pub fn own_commit_ids(&self) -> Vec<&str> {
        self.commits.iter().filter(|commit| commit.repository.is_empty()).map(|commit| commit.id.as_str()).collect()
    }
}

impl PastIteration {
    pub fn is_failure(&self) -> bool {
        self.outcome.is_failure() || self.verify == Some(VerifyResult::Broke)
    }
}

impl Achieved {
    pub fn name_of_pick(&self, id: &str) -> String {
        words::task(id, self.titles.get(id).map(String::as_str))
    }

    /// Newest first.
    pub fn failures(&self) -> impl Iterator<Item = &PastIteration> {
        self.iterations.iter().rev().filter(|past| past.is_failure())
    }
}

fn only_failures<S: Serializer>(iterations: &[PastIteration], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(iterations.iter().filter(|past| past.is_failure()))
}
