//! What the review of the work puts into the journal, and pages.

use super::{Action, Event, Step, TaskStatus};
use crate::alert::Cause;
use crate::base::text::excerpt;
use crate::review::{Concern, VerifyRun};
use crate::select::{ClosedTask, ParkedTask};

impl Step<'_> {
    pub(super) fn announce(&mut self, concern: &Concern) {
        if concern.kind.is_suspicion() {
            self.give_notice(Cause::SuspectWork, concern.to_string());
        } else {
            self.state.incidents.fire_again(Cause::LostWork);
        }
    }

    pub(super) fn note_reviewed_tasks(
        &mut self,
        closed: &[ClosedTask],
        only_backlog_changed: bool,
        built_for: Option<&str>,
    ) {
        let iteration = self.state.iteration;
        for ClosedTask { id, title, .. } in closed {
            self.record(Event::Task { iteration, id: id.clone(), title: title.clone(), status: TaskStatus::Closed });
        }
        if let Some(task) = built_for {
            self.state.review.note_built_for(task);
        }
        if let Some(concern) = self.state.review.note_closed(iteration, closed, only_backlog_changed, self.time.wall) {
            self.announce(&concern);
        }
    }

    pub(super) fn note_deleted_tasks(&mut self, ids: &[String]) {
        if let Some(concern) = self.state.review.note_deleted(self.state.iteration, ids, self.time.wall) {
            self.announce(&concern);
        }
    }

    pub(super) fn note_baseline(&mut self, run: Option<&VerifyRun>) {
        let is_edited_out = self.state.review.note_baseline(run);
        if is_edited_out {
            self.state.incidents.fire_again(Cause::Broken);
        }
    }

    pub(super) fn note_partly_undone(&mut self, iteration: u64, what_stays: &str) {
        self.note_undone(iteration);
        self.state.review.note_partly_undone(iteration);
        self.warn(format!("iteration {iteration} is taken back, but {}", excerpt(what_stays, 300)));
    }

    pub(super) fn note_parked(&mut self, parked: &[ParkedTask]) {
        let iteration = self.state.iteration;
        for ParkedTask { id, title, .. } in self.state.review.note_parked(parked) {
            self.record(Event::Task { iteration, id, title, status: TaskStatus::Parked });
            self.state.incidents.fire_again(Cause::Parked);
        }
    }

    pub(super) fn note_undone(&mut self, iteration: u64) {
        self.state.review.note_undone(iteration);
        // The operator has seen the failure that the loop ended on.
        if self.state.has_ended() && iteration == self.state.iteration {
            self.state.aftermath.unasked.take_if(|ending| ending.last_failure.is_some());
        }
        let reason = format!("the changes of iteration {iteration} were taken back");
        self.record_action(Action::Undo, reason);
    }
}
