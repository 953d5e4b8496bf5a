//! Judging the work: the user's check before the first iteration and after each that changed something, and what
//! follows from a break.

use super::job::JobKind;
use super::{Job, JobEnd, JobValue, LoopView, Next, Phase, RunError, Runner};
use crate::review::{OnBroken, VerifyRun, WorkEvidence};
use crate::step::Fact;

/// How far the check has got with one iteration.
#[derive(Default)]
pub(super) enum Verifying {
    #[default]
    NotStarted,
    FirstRun,
    /// It passed before, and has failed once. One flaky test is to blame nobody.
    FailedOnce,
    SecondRun,
    /// `None` if it gave no verdict.
    Over(Option<VerifyRun>),
}

impl Runner {
    pub(super) fn begin_baseline(&mut self) {
        self.phase = Phase::Baseline;
        self.facts.push(Fact::NoWork("verify is running, as a baseline".into()));
        self.start_job(Job::Verify { iteration: None });
        self.step();
    }

    pub(super) fn await_baseline(&mut self, view: LoopView) {
        // An ending would cancel it half way.
        if self.jobs.has(JobKind::Undo) {
            return;
        }
        if let Some(ending) = self.ending_that_applies(view) {
            return self.finish(ending, view);
        }
        if !self.jobs.has(JobKind::Verify) {
            self.wait.forget_survey();
            self.go_on(Next::Wait, view);
        }
    }

    pub(super) fn note_verify(&mut self, end: JobEnd, view: LoopView) {
        if self.phase == Phase::Baseline {
            return self.note_baseline(end, view);
        }
        let is_first_run = matches!(self.iteration.verifying, Verifying::FirstRun);
        let run = self.verdict_of(end);
        let has_failed = run.as_ref().is_some_and(|run| run.failure.is_some());
        if is_first_run && has_failed && view.state.review.is_verify_passing() {
            self.iteration.verifying = Verifying::FailedOnce;
            return;
        }
        if !is_first_run && run.is_some() && !has_failed {
            self.warn_of_flakiness(view.state.iteration);
        }
        // Without a verdict, the next iteration would build on work that nobody has checked.
        self.has_baseline = run.is_some();
        self.iteration.verifying = Verifying::Over(run);
    }

    fn note_baseline(&mut self, end: JobEnd, view: LoopView) {
        let command = self.plan.verify.clone().unwrap_or_default();
        // If it has passed before, it is an iteration that has taken its program away.
        if let JobEnd::Passed(JobValue::Verified { not_started: Some(why), .. }) = &end
            && !view.state.review.has_verify_ever_passed(&command)
        {
            return self.give_up(RunError::CannotVerify { command, why: why.clone() });
        }
        if let JobEnd::NotStarted(why) = end {
            return self.give_up(RunError::CannotVerify { command, why });
        }
        let Some(run) = self.verdict_of(end) else { return };
        let is_second_run = matches!(std::mem::take(&mut self.iteration.verifying), Verifying::SecondRun);
        let review = &view.state.review;
        let unchecked = review.unchecked_iteration(&command);
        self.has_baseline = true;
        match (&run.failure, unchecked) {
            (Some(_), Some(_)) if !is_second_run && !self.must_end_at_once() => {
                self.has_baseline = false;
                self.iteration.verifying = Verifying::SecondRun;
                return self.start_job(Job::Verify { iteration: None });
            }
            (Some(failure), Some(iteration)) => {
                let why = format!("{} since iteration {iteration}", failure.describe());
                self.say(why.clone());
                if !review.has_undone(iteration) {
                    self.apply_on_broken(iteration, &why);
                }
            }
            (Some(failure), None) => self.say(format!("verify fails before the first iteration ({})", failure.how)),
            (None, Some(iteration)) if is_second_run => self.warn_of_flakiness(iteration),
            (None, _) => {}
        }
        self.facts.push(Fact::Baseline(Some(run)));
    }

    fn warn_of_flakiness(&mut self, iteration: u64) {
        let warning = format!("verify failed after iteration {iteration}, and passed when run again; it is flaky");
        self.facts.push(Fact::Warning(warning));
    }

    fn verdict_of(&mut self, end: JobEnd) -> Option<VerifyRun> {
        let JobEnd::Passed(JobValue::Verified { failure, .. }) = end else {
            self.warn_of_failure("verify gave no verdict", &end);
            return None;
        };
        Some(VerifyRun { command: self.plan.verify.clone()?, failure })
    }

    /// Runs the check as often as it takes. Returns whether that is over, and then puts its verdict into `work`.
    pub(super) fn advance_verify(&mut self, work: &mut WorkEvidence, view: LoopView) -> bool {
        if let Verifying::Over(run) = &self.iteration.verifying {
            work.verify = run.clone();
            return true;
        }
        // The next `run` begins with a baseline, and so catches up.
        let must_end = self.must_end_at_once() || view.state.out_of_time(&view.policy.run).is_some();
        if self.plan.verify.is_none() || !work.needs_verify || must_end {
            self.cancel_jobs(|kind| kind == JobKind::Verify);
            return true;
        }
        self.iteration.verifying = match self.iteration.verifying {
            Verifying::NotStarted => Verifying::FirstRun,
            Verifying::FailedOnce => Verifying::SecondRun,
            _ => return false,
        };
        self.start_job(Job::Verify { iteration: Some(view.state.iteration) });
        false
    }

    /// Returns whether an undo has been started.
    pub(super) fn act_on_breakage(&mut self, view: LoopView) -> bool {
        let Some(why) = view.state.review.broken_by_last() else { return false };
        self.apply_on_broken(view.state.iteration, why);
        let is_undoing = self.jobs.has(JobKind::Undo);
        if is_undoing {
            self.phase = Phase::Undoing;
        }
        is_undoing
    }

    fn apply_on_broken(&mut self, iteration: u64, why: &str) {
        match self.plan.on_broken {
            OnBroken::Undo if !self.must_end_at_once() => {
                self.undoing = iteration;
                self.start_job(Job::Undo { iteration });
            }
            OnBroken::Stop => self.broke = Some(format!("on_broken is `stop`, and {why}")),
            OnBroken::Undo | OnBroken::Repair => {}
        }
    }

    pub(super) fn note_undo(&mut self, end: JobEnd) {
        let iteration = self.undoing;
        if let Some(why) = end.failure() {
            let warning = format!("cannot undo iteration {iteration}, so it is left to repair: {why}");
            return self.facts.push(Fact::Warning(warning));
        }
        let fact = match end {
            JobEnd::Passed(JobValue::PartlyUndone(what_stays)) => Fact::PartlyUndone { iteration, what_stays },
            _ => Fact::Undone { iteration },
        };
        // Then the work is in a state that the check has never passed. The operator may have changed it between runs.
        let is_new_state = self.phase == Phase::Baseline || matches!(fact, Fact::PartlyUndone { .. });
        if is_new_state && self.plan.verify.is_some() {
            self.has_baseline = false;
        }
        self.facts.push(fact);
    }
}
