//! Running the user's `reclaim` commands, between iterations.

use super::job::JobKind;
use super::{Job, JobEnd, LoopView, Phase, Runner};
use crate::gate::Hold;
use crate::step::Fact;

impl Runner {
    /// Returns whether a command has been started. None is while anything but the disk keeps the loop waiting, since
    /// its operator may be at work in the project then.
    pub(super) fn reclaim_if_due(&mut self, view: LoopView) -> bool {
        let state = view.state;
        let Some(place) = state.disk.reclaim_due(state.iteration, state.now()) else { return false };
        if state.halted_by(state.now()).iter().any(|hold| *hold != Hold::Disk) {
            return false;
        }
        self.phase = Phase::Reclaiming;
        self.cancel_jobs(|kind| kind == JobKind::Survey);
        // The step reads the disk, and so must come before the command.
        self.report([Fact::ReclaimStarts(place)]);
        self.start_job(Job::Reclaim(place));
        true
    }

    /// A command that cleans up would break a job that the halt has frozen, so that halt needs a person.
    pub(super) fn tell_whether_reclaim_is_blocked(&mut self) {
        let is_blocked = !self.plan.reclaim.is_empty() && self.jobs.has_frozen();
        if std::mem::replace(&mut self.was_reclaim_blocked, is_blocked) != is_blocked {
            self.facts.push(Fact::ReclaimBlocked(is_blocked));
        }
    }

    pub(super) fn note_reclaim_end(&mut self, end: &JobEnd) {
        self.facts.push(Fact::ReclaimEnded(end.failure()));
        self.wait.forget_survey();
    }
}
