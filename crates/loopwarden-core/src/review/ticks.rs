//! Whether the last iteration's ticks in the backlog count.
//!
//! `run` may be ended before verify has spoken, or before the ledger has heard of it. The next `run` makes up for that.

use super::Review;
use crate::select::ClosedTask;

impl Review {
    /// The work is broken, or was so until the last iteration was undone.
    pub(crate) fn doubts_ticks(&self) -> bool {
        self.last.broke.is_some() || self.breakage().is_some()
    }

    pub(crate) fn note_worked_on(&mut self, task: &str) {
        if self.verify.is_some() {
            self.last.unconfirmed_tasks = vec![task.into()];
        }
    }

    /// The ledger has looked at the ticks, and has let these stand.
    pub(super) fn note_ticks_reviewed(&mut self, closed: &[ClosedTask]) {
        let is_unchecked = self.verify.as_ref().is_some_and(|verify| verify.unchecked().is_some());
        self.last.unconfirmed_tasks = closed.iter().filter(|_| is_unchecked).map(|task| task.id.clone()).collect();
    }

    pub(crate) fn tasks_to_reopen(&self) -> &[String] {
        if self.doubts_ticks() { &self.last.unconfirmed_tasks } else { &[] }
    }
}
