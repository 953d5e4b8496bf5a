//! The work: its tasks, and what is in the work tree of each `run` loop.

use std::collections::{BTreeMap, BTreeSet};

use loopwarden_core::select::{Backlog, Task, TaskState, Worktree};

/// No agent finishes it before the morning.
pub const HARD_TASK: &str = "task0";
const FIRST_TASKS: usize = 4;

#[derive(Clone, Default)]
pub struct Checkout {
    /// It stands for all the files.
    pub content: u64,
    /// Verify would fail.
    pub is_broken: bool,
    pub ticked: BTreeSet<String>,
    pub deleted: BTreeSet<String>,
    /// The tasks that were ticked while it was broken, if it has been so ever since.
    pub false_ticks: BTreeSet<String>,
}

pub struct Project {
    /// Then the loops have a verify too. Without, they share one checkout, and have a `progress` command.
    pub has_worktrees: bool,
    checkouts: [Checkout; 2],
    task_ids: Vec<String>,
    /// The tasks that a loop has reported closed, and whose work is good.
    pub closed: BTreeSet<String>,
    /// The place of the loop that has ticked each task, once it has told the ledger so.
    pub ticked_by: BTreeMap<String, usize>,
    /// A claim ends with its lease or its process. If the ledger has not heard of its tick, the other loop may take it.
    pub disputed: BTreeSet<String>,
    pub has_lost_tasks: bool,
}

impl Project {
    pub fn new(has_worktrees: bool) -> Self {
        let mut project = Self {
            has_worktrees,
            checkouts: Default::default(),
            task_ids: Vec::new(),
            closed: BTreeSet::new(),
            ticked_by: BTreeMap::new(),
            disputed: BTreeSet::new(),
            has_lost_tasks: false,
        };
        for _ in 0..FIRST_TASKS {
            project.add_task();
        }
        project
    }

    pub fn add_task(&mut self) {
        self.task_ids.push(format!("task{}", self.task_ids.len()));
    }

    pub fn checkout(&self, place: usize) -> &Checkout {
        &self.checkouts[if self.has_worktrees { place } else { 0 }]
    }

    pub fn checkout_mut(&mut self, place: usize) -> &mut Checkout {
        &mut self.checkouts[if self.has_worktrees { place } else { 0 }]
    }

    pub fn backlog(&self, place: usize) -> Backlog {
        let Checkout { ticked, deleted, .. } = self.checkout(place);
        let task = |id: &String| {
            let state = if ticked.contains(id) { TaskState::Done } else { TaskState::Todo };
            Task { id: id.clone(), state, ..Task::default() }
        };
        let mut backlog = Backlog::new(self.task_ids.iter().filter(|id| !deleted.contains(*id)).map(task).collect());
        backlog.worktree = self.has_worktrees.then(|| Worktree { id: place.to_string(), ..Worktree::default() });
        backlog
    }

    pub fn note_work_on(&mut self, id: &str, place: usize) {
        if self.has_worktrees && self.checkout(1 - place).ticked.contains(id) {
            self.disputed.insert(id.into());
        }
    }

    pub fn tick(&mut self, id: &str, place: usize) {
        self.note_work_on(id, place);
        let checkout = self.checkout_mut(place);
        checkout.ticked.insert(id.into());
        if checkout.is_broken {
            checkout.false_ticks.insert(id.into());
        }
    }

    pub fn delete_last_task(&mut self, place: usize) {
        let id = self.task_ids.last().unwrap().clone();
        if !self.checkout(place).ticked.contains(&id) {
            self.checkout_mut(place).deleted.insert(id);
            self.has_lost_tasks = true;
        }
    }

    /// The operator merges what is closed.
    pub fn merge_into(&mut self, place: usize) {
        let closed = self.closed.clone();
        self.checkout_mut(place).ticked.extend(closed);
    }

    pub fn restore(&mut self, place: usize, earlier: &Checkout) {
        self.ticked_by.retain(|id, ticker| *ticker != place || earlier.ticked.contains(id));
        self.checkout_mut(place).clone_from(earlier);
    }

    /// Whether an agent in this place would do work that has been done.
    pub fn is_done(&self, id: &str, place: usize) -> bool {
        let is_ticked_elsewhere = self.has_worktrees && self.ticked_by.get(id).is_some_and(|ticker| *ticker != place);
        (self.closed.contains(id) || is_ticked_elsewhere) && !self.disputed.contains(id)
    }
}
