//! Following one loop through the journal: what each task has taken, and which iteration broke the work.

use std::collections::HashMap;

use loopwarden_core::alert::Cause;
use loopwarden_core::step::TaskStatus;

use crate::view::report::achieved::{Achieved, Effort, PastIteration, Task};
use crate::view::report::history::add_costs;

#[derive(Default)]
pub struct Progress {
    /// The last iteration that has started.
    pub latest: Option<u64>,
    pub broken_by: Option<u64>,
    /// With the iterations from before the period, since a task may have begun then.
    effort_by_pick: HashMap<String, Effort>,
}

impl Progress {
    pub fn add_iteration(&mut self, past: &PastIteration, broken_since: Option<u64>) {
        self.broken_by = broken_since;
        if let Some(pick) = &past.pick {
            let effort = self.effort_by_pick.entry(pick.clone()).or_default();
            effort.iterations += 1;
            effort.duration += past.duration;
            effort.cost_usd = add_costs(effort.cost_usd, past.cost_usd);
        }
    }

    pub fn task(&self, id: String, title: String, iteration: u64) -> Task {
        let effort = self.effort_by_pick.get(&id).copied().unwrap_or_default();
        Task { id, title, iteration, can_be_shown: true, effort }
    }

    /// The iteration to look at for an incident that begins now.
    pub fn explaining(&self, cause: Cause) -> Option<u64> {
        match cause {
            Cause::Broken => self.broken_by.or(self.latest),
            Cause::Done | Cause::Overdue | Cause::Budget | Cause::Stuck => None,
            _ if cause.is_shared() => None,
            _ => self.latest,
        }
    }
}

impl Achieved {
    /// A task is listed once, under the last thing that became of it.
    pub(super) fn add_task(&mut self, task: Task, status: TaskStatus) {
        self.tasks_closed.retain(|other| other.id != task.id);
        self.tasks_parked.retain(|other| other.id != task.id);
        match status {
            TaskStatus::Closed => self.tasks_closed.push(task),
            TaskStatus::Parked => self.tasks_parked.push(task),
        }
    }
}
