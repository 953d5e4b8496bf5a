//! What the ledger knows of a task beyond its file: how often it has been tried, and whether a tick on it counts.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Backlog, Task};
use crate::base::list::keep_newest;
use crate::base::text::{count, excerpt};
use crate::base::time::{Span, Wall};

const MOST_RECORDS: usize = 1000;
/// Like all else in the ledger, this fails open: a task that has been left alone for this long gets a fresh start.
const KEEP: Span = Span::hours(24 * 30);
const MOST_LISTED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts(BTreeMap<String, TaskRecord>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct TaskRecord {
    attempts: u32,
    last_reason: String,
    at: Wall,
    is_parked: bool,
    /// It was closed while the work was broken.
    is_reopened: bool,
    /// Of the task as it was after the last attempt. Those two marks hold only for as long as it stays so.
    digest: u64,
}

/// One iteration, as it bears on the backlog.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    /// The id of the task that it was for, if it was not for a lane.
    pub task: Option<String>,
    /// It was not lost to a limit, a halt or an outage.
    pub counts: bool,
    /// The work is broken, so a tick closes nothing.
    pub is_broken: bool,
    pub has_committed: bool,
    /// Its outcome and reason.
    pub reason: String,
    /// Zero is never.
    pub max_attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClosedTask {
    pub id: String,
    pub title: String,
    /// The file that it is in.
    pub place: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParkedTask {
    pub id: String,
    pub title: String,
    pub attempts: u32,
    pub last_reason: String,
}

fn name(id: &str, title: &str) -> String {
    if title.is_empty() || title == id { format!("`{id}`") } else { format!("`{id}` ({title})") }
}

impl ClosedTask {
    pub fn name(&self) -> String {
        name(&self.id, &self.title)
    }
}

impl fmt::Display for ParkedTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attempts = count(self.attempts, "attempt");
        write!(f, "the task {} is parked after {attempts}; the last: {}", name(&self.id, &self.title), self.last_reason)
    }
}

impl Attempts {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn record_of(&self, task: &Task) -> Option<&TaskRecord> {
        self.0.get(&task.id).filter(|record| record.digest == task.digest())
    }

    pub(super) fn is_reopened(&self, task: &Task) -> bool {
        self.record_of(task).is_some_and(|record| record.is_reopened)
    }

    pub(super) fn is_open(&self, task: &Task) -> bool {
        task.state.is_open() || self.is_reopened(task)
    }

    pub(super) fn is_parked(&self, task: &Task) -> bool {
        self.record_of(task).is_some_and(|record| record.is_parked)
    }

    /// Why it is not to be picked, if it is parked.
    pub(super) fn obstacle(&self, task: &Task) -> Option<String> {
        let record = self.record_of(task).filter(|record| record.is_parked)?;
        let attempts = count(record.attempts, "attempt");
        Some(format!(
            "parked after {attempts}, until it is edited or `loopwarden resume`; the last: {}",
            record.last_reason
        ))
    }

    /// The ids of the tasks that are open, to compare with after an iteration.
    pub fn open_ids(&self, backlog: &Backlog) -> Vec<String> {
        backlog.each().filter(|task| self.is_open(task)).map(|task| task.id).collect()
    }

    /// `backlog` is as the iteration has left it. Returns the tasks that it has closed for good.
    pub fn note(&mut self, attempt: &Attempt, open_before: &[String], backlog: &Backlog, now: Wall) -> Vec<ClosedTask> {
        let mut closed = Vec::new();
        for task in open_before.iter().filter_map(|id| backlog.task(id)) {
            let task = &task;
            let is_own = attempt.task.as_ref() == Some(&task.id);
            let is_ticked = task.state.satisfies();
            // A tick that did not count needs an iteration of its own to confirm it.
            let needs_confirming = self.is_reopened(task) && !(is_own && attempt.counts);
            if is_ticked && !attempt.is_broken && !needs_confirming {
                self.0.remove(&task.id);
                closed.push(ClosedTask {
                    id: task.id.clone(),
                    title: excerpt(&task.title, 120),
                    place: task.place.clone(),
                });
            } else if is_own {
                self.note_own(task, attempt, now);
            } else if is_ticked && !needs_confirming {
                self.touch(task, now).is_reopened = true;
            }
        }
        self.tidy(now);
        closed
    }

    /// If it is ticked, it needs an iteration to confirm that.
    pub(super) fn reopen(&mut self, task: &Task, now: Wall) {
        if task.state.satisfies() && !self.is_reopened(task) {
            self.touch(task, now).is_reopened = true;
        }
    }

    fn note_own(&mut self, task: &Task, attempt: &Attempt, now: Wall) {
        let record = self.touch(task, now);
        record.is_reopened = task.state.satisfies();
        if attempt.counts {
            record.attempts = record.attempts.saturating_add(1);
            record.last_reason = excerpt(&attempt.reason, 200);
            record.is_parked = attempt.max_attempts > 0 && record.attempts >= attempt.max_attempts;
        }
    }

    /// A parked task that has been edited starts afresh.
    fn touch(&mut self, task: &Task, now: Wall) -> &mut TaskRecord {
        let record = self.0.entry(task.id.clone()).or_default();
        if record.is_parked {
            *record = TaskRecord::default();
        }
        record.digest = task.digest();
        record.at = now;
        record
    }

    pub(super) fn tidy(&mut self, now: Wall) {
        self.0.retain(|_, record| now.since(record.at) < KEEP);
        keep_newest(&mut self.0, MOST_RECORDS, |record| record.at);
    }

    /// Returns the ids of the tasks that were parked.
    pub fn free_parked(&mut self) -> Vec<String> {
        let mut freed = Vec::new();
        for (id, record) in self.0.iter_mut().filter(|(_, record)| record.is_parked) {
            record.is_parked = false;
            record.attempts = 0;
            freed.push(id.clone());
        }
        freed
    }

    /// The latest first.
    pub fn parked(&self, backlog: &Backlog) -> Vec<ParkedTask> {
        let mut parked: Vec<(Task, &TaskRecord)> = Vec::new();
        for (id, record) in &self.0 {
            let task = backlog.task(id).filter(|task| self.is_open(task) && self.is_parked(task));
            parked.extend(task.map(|task| (task, record)));
        }
        parked.sort_by_key(|(_, record)| std::cmp::Reverse(record.at));
        let describe = |(task, record): (Task, &TaskRecord)| ParkedTask {
            id: task.id.clone(),
            title: excerpt(&task.title, 120),
            attempts: record.attempts,
            last_reason: record.last_reason.clone(),
        };
        parked.into_iter().take(MOST_LISTED).map(describe).collect()
    }
}
