//! A set of tasks: which are ready, and what holds up the rest.

use std::sync::OnceLock;

use serde::Deserialize;

use super::{Key, Kind, Task, TaskList, TaskState, Worktree};
use crate::base::text::{excerpt, some_of};
use crate::base::time::Wall;

const LONGEST_WAITING_FOR: usize = 120;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// The best task that can be worked on is picked.
    #[default]
    Ranked,
    /// No step is passed over.
    Strict,
}

impl Order {
    /// Lanes have no order of their own.
    pub(super) fn is_strict_for(self, key: &Key) -> bool {
        self == Self::Strict && key.kind == Kind::Task
    }
}

#[derive(Debug, Default)]
pub struct Backlog {
    pub order: Order,
    /// How its format marks a task done, as a sentence for the agent.
    pub how_to_finish: Option<String>,
    /// Where it was read, if its repository has several worktrees.
    pub worktree: Option<Worktree>,
    pub(super) list: TaskList,
    /// The tasks' indices, in the order of their ids.
    by_id: Vec<u32>,
    /// Each required task with an open task that requires it, sorted.
    pub(super) dependents: Vec<(u32, u32)>,
    pub(super) has_numbered_priorities: bool,
    unpacked: OnceLock<Vec<Task>>,
}

pub(super) fn is_url(requirement: &str) -> bool {
    requirement.contains("://")
}

fn has_numbered_priority(task: &Task) -> bool {
    task.priority.as_ref().is_some_and(|(_, written)| written.parse::<f64>().is_ok())
}

fn is_set_aside(task: &Task) -> bool {
    matches!(task.state, TaskState::Someday | TaskState::Blocked)
}

impl From<TaskList> for Backlog {
    /// Of two tasks with one id, the first is the one that others require.
    fn from(list: TaskList) -> Self {
        let mut by_id: Vec<u32> = (0..list.len() as u32).collect();
        by_id.sort_by_key(|index| list.id(*index as usize));
        let has_numbered_priorities = list.iter().any(|task| has_numbered_priority(&task));
        let mut backlog = Self { list, by_id, has_numbered_priorities, ..Self::default() };
        backlog.dependents = backlog.find_dependents();
        backlog
    }
}

impl Backlog {
    pub fn new(tasks: Vec<Task>) -> Self {
        TaskList::from_iter(tasks).into()
    }

    /// It keeps every task unpacked from then on, which [`each`](Self::each) does not.
    pub fn tasks(&self) -> &[Task] {
        self.unpacked.get_or_init(|| self.each().collect())
    }

    pub fn each(&self) -> impl Iterator<Item = Task> {
        self.list.iter()
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn count(&self, which: impl Fn(TaskState) -> bool) -> usize {
        (0..self.len()).filter(|index| which(self.list.state(*index))).count()
    }

    pub fn broken_ids(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter(|index| self.list.state(*index) == TaskState::Broken).map(|index| self.list.id(index))
    }

    pub(super) fn index_of(&self, id: &str) -> Option<usize> {
        let first = self.by_id.partition_point(|index| self.list.id(*index as usize) < id);
        let index = *self.by_id.get(first)? as usize;
        (self.list.id(index) == id).then_some(index)
    }

    pub fn task(&self, id: &str) -> Option<Task> {
        self.index_of(id).map(|index| self.list.get(index))
    }

    /// The task that a requirement means.
    pub(super) fn find(&self, id: &str) -> Option<usize> {
        let bare_id = || id.trim_start_matches('#').trim_start_matches("tasks/").trim_end_matches(".md");
        self.index_of(id).or_else(|| self.index_of(bare_id()))
    }

    /// The requirement and its state, unless it is met.
    fn unmet(&self, id: &str) -> Option<String> {
        match self.find(id).map(|index| self.list.state(index)) {
            Some(state) if state.satisfies() => None,
            Some(state) => Some(format!("{id} ({state})")),
            None => Some(format!("{id} (missing)")),
        }
    }

    pub(super) fn unmet_requirements(&self, task: &Task) -> Vec<String> {
        task.requires.iter().filter(|id| !is_url(id)).filter_map(|id| self.unmet(id)).collect()
    }

    /// The requirements and the time that a task waits for, if any are still to come.
    pub(super) fn still_to_come(&self, task: &Task, now: Wall) -> Option<String> {
        let unmet = self.unmet_requirements(task);
        if !unmet.is_empty() {
            return Some(format!("requires {}", some_of(&unmet)));
        }
        let wait = task.wait.filter(|wait| *wait > now)?;
        Some(format!("waits for another {}", wait.since(now)))
    }

    /// Why an open task cannot be worked on, if it cannot.
    pub(super) fn obstacle(&self, task: &Task, now: Wall) -> Option<String> {
        self.still_to_come(task, now).or_else(|| own_obstacle(task))
    }

    pub fn is_ready(&self, task: &Task, now: Wall) -> bool {
        task.state.is_open() && self.obstacle(task, now).is_none()
    }

    /// Whether nothing holds it up but a person.
    pub fn awaits_decision(&self, task: &Task, now: Wall) -> bool {
        task.state.is_open() && task.decision && !is_set_aside(task) && self.still_to_come(task, now).is_none()
    }

    pub fn ready(&self, now: Wall) -> impl Iterator<Item = &Task> {
        self.tasks().iter().filter(move |task| self.is_ready(task, now))
    }

    pub fn decisions(&self, now: Wall) -> impl Iterator<Item = &Task> {
        self.tasks().iter().filter(move |task| self.awaits_decision(task, now))
    }
}

/// What holds a task up, other than its requirements and its time.
pub(super) fn own_obstacle(task: &Task) -> Option<String> {
    if task.is_group {
        return Some("its subtasks are the work".into());
    }
    if let Some(why) = &task.held {
        return Some(why.clone());
    }
    if is_set_aside(task) {
        return Some(format!("its state is {}", task.state));
    }
    let awaited = task.waiting_for.as_deref().map(|what| excerpt(what, LONGEST_WAITING_FOR));
    match awaited {
        Some(what) if task.decision => Some(format!("needs an operator's decision: {what}")),
        None if task.decision => Some("needs an operator's decision".into()),
        Some(what) => Some(format!("waiting for {what}")),
        None if task.state == TaskState::Waiting => Some("waiting".into()),
        None => None,
    }
}
