//! The end of a loop: which endings are paged, and which incidents they close.

use super::{Effect, EndingNature, Event, RunEnd, Step};
use crate::alert::Cause;
use crate::base::outcome::Outcome;
use crate::base::text::excerpt;
use crate::state::UnaskedEnding;

impl Step<'_> {
    /// The operator knows of the incidents that are open now, but not of what a last iteration may still do.
    pub(super) fn stop(&mut self, reason: String) {
        self.close_incidents(|_| true);
        let state = &mut *self.state;
        state.aftermath.unasked = None;
        if state.runner().is_some() {
            state.run.stop = Some(reason);
        } else {
            state.liveness.stop(reason, self.time.clock);
            state.client.set_finishing_last_turn(state.client.is_in_turn());
        }
    }

    pub(super) fn note_run_end(&mut self, end: &RunEnd) {
        let RunEnd { ending, reason, exit_code, iterations, nature, .. } = end.clone();
        self.record(Event::End { ending, reason: reason.clone(), exit_code, iterations });
        self.state.review.set_stuck((nature == EndingNature::Stuck).then(|| reason.clone()));
        if nature == EndingNature::Broken {
            self.state.review.note_ending_on_break();
        }
        self.state.aftermath.unasked = self.unasked_ending(end);
        self.close_incidents_for(end);
        // A timer may start a loop that is done over and over.
        let is_news = self.state.run.note_ending(ending);
        if let Some(summary) = &end.summary
            && is_news
        {
            self.give_notice(Cause::Done, format!("{reason}: {summary}"));
        }
    }

    fn unasked_ending(&self, end: &RunEnd) -> Option<UnaskedEnding> {
        let run = &self.state.run;
        let will_run_again = end.is_of_timer && self.timing.expect_every.is_some();
        let cause = match end.nature {
            EndingNature::Unexpected => Cause::Ended,
            EndingNature::OutOfTime => Cause::Budget,
            EndingNature::Failing if run.last == Some(Outcome::Hung) && !will_run_again => Cause::Hung,
            // The breaker counts a timer's failures across its runs.
            EndingNature::Failing if !end.is_of_timer => Cause::Ended,
            _ => return None,
        };
        let last_failure = (end.nature == EndingNature::Failing).then(|| run.last_reason().to_owned());
        Some(UnaskedEnding { cause, reason: end.reason.clone(), last_failure, is_of_timer: end.is_of_timer })
    }

    fn close_incidents_for(&mut self, end: &RunEnd) {
        match end.nature {
            EndingNature::Signalled => self.close_incidents(|_| true),
            EndingNature::Stopped => self.close_incidents(|cause| !cause.is_of_the_work()),
            // What is still open then is the page for this ending, or belongs to the next run as well.
            EndingNature::Counted | EndingNature::Failing => {}
            _ if end.is_of_timer => {}
            EndingNature::Explained
            | EndingNature::Broken
            | EndingNature::Stuck
            | EndingNature::OutOfTime
            | EndingNature::Unexpected => {
                let says_why = |cause| matches!(cause, Cause::Budget | Cause::Ended);
                self.close_incidents(|cause| !cause.is_of_the_work() && !says_why(cause));
            }
        }
    }

    /// They are resolved once the loop has stopped.
    fn close_incidents(&mut self, which: impl Fn(Cause) -> bool) {
        let state = &mut *self.state;
        // The breaker's page has also told of any break.
        let told_with_breaker = state.incidents.is_open(Cause::Breaker).then_some(Cause::Broken);
        let told = state.incidents.unresolved().chain(told_with_breaker);
        state.aftermath.closed.extend(told.filter(|cause| which(*cause) && !cause.is_of_a_process()));
    }

    pub(super) fn finish_run(&mut self, why: &str) {
        // A trace of the first release has no other word on how `run` ended.
        if !self.state.run.has_ending() && self.state.run.last == Some(Outcome::Hung) {
            let ending =
                UnaskedEnding { cause: Cause::Hung, reason: why.into(), last_failure: None, is_of_timer: true };
            self.state.aftermath.unasked = Some(ending);
        }
        self.state.liveness.stop(excerpt(why, 200), self.time.clock);
        let supervisor = self.state.supervisor.take();
        self.state.last_project = supervisor.map(|supervisor| supervisor.post.project);
    }

    /// A loop that has started again is paged anew for what is still wrong.
    pub(super) fn resolve_closed_incidents(&mut self) {
        let state = &mut *self.state;
        if !state.liveness.is_stopped() {
            if state.run.stop.is_none() {
                state.aftermath.closed.clear();
            }
            return;
        }
        for cause in &state.aftermath.closed {
            self.effects.extend(state.incidents.close(*cause, self.time.wall).map(Effect::Page));
        }
        if state.aftermath.closed.contains(&Cause::Hung) {
            state.run.forget_last_hang();
        }
    }
}
