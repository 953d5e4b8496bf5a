//! After an iteration: what becomes of its claim and of its task.

use super::iteration::Iteration;
use super::job::JobKind;
use super::{Job, JobEnd, JobValue, LoopView, Next, Phase, RunError, Runner, Settle};
use crate::base::outcome::Outcome;
use crate::select::{Attempt, ClosedTask, Kind, Remaining, Settlement};
use crate::step::Fact;

impl Runner {
    pub(super) fn after_conclusion(&mut self, view: LoopView) {
        self.turns += 1;
        let run = &view.state.run;
        // After an error the state may still show the iteration before this one.
        self.last = if self.error.is_none() { run.last } else { None };
        let Some(outcome) = self.last else { return self.settle_iteration(view) };
        self.totals.add(outcome, run.tally.cost);
        let must_report_cost = view.policy.timing.max_cost.is_some() && !view.state.commands.is_on_fallback();
        if must_report_cost && run.has_last_exited_well() && run.tally.cost.is_none() {
            self.error = Some(RunError::Unpriced);
        }
        let is_undoing = self.act_on_breakage(view);
        if !is_undoing {
            self.settle_iteration(view);
        }
    }

    pub(super) fn settle_iteration(&mut self, view: LoopView) {
        let (Some(claim), Some(outcome)) = (&self.iteration.claim, self.last) else {
            if self.iteration.claim.is_none() {
                // It ran without a task, so none was open.
                self.note_remaining(&Remaining::Nothing, view);
            }
            return self.settle(Settlement::Released, None, Next::Rest, view);
        };
        let state = view.state;
        let key = &claim.pick.key;
        let is_blameless = state.run.was_last_blameless();
        let attempt = Attempt {
            task: (key.kind == Kind::Task).then(|| key.id.clone()),
            counts: !is_blameless,
            is_broken: state.review.doubts_ticks(),
            has_committed: self.iteration.changes.has_committed,
            reason: format!("{outcome}: {}", state.run.last_reason()),
            max_attempts: self.plan.max_attempts,
        };
        let settlement =
            if is_blameless && outcome != Outcome::Productive { Settlement::Released } else { outcome.into() };
        // A command of the user's would outlast the grace.
        let attempt = if self.signal.is_some() && self.plan.has_tasks_command { None } else { Some(attempt) };
        self.settle(settlement, attempt, Next::Rest, view);
    }

    /// For an iteration that will not start after all.
    pub(super) fn release_claim(&mut self, view: LoopView) {
        if let Some(current) = self.iteration.current {
            self.cancel_jobs(|kind| kind == current);
        }
        self.wait.forget_survey();
        self.settle(Settlement::Released, None, Next::Wait, view);
    }

    pub(super) fn release_cancelled_claim(&mut self) {
        self.start_settling(Settle { claim: None, settlement: Settlement::Released, attempt: None }, Next::Wait);
    }

    fn settle(&mut self, settlement: Settlement, attempt: Option<Attempt>, then: Next, view: LoopView) {
        match self.iteration.claim.clone() {
            Some(claim) => self.start_settling(Settle { claim: Some(claim), settlement, attempt }, then),
            None => self.after_settling(then, view),
        }
    }

    fn start_settling(&mut self, settle: Settle, then: Next) {
        self.phase = Phase::Settling { then };
        self.cancel_jobs(|kind| kind == JobKind::KeepLease);
        self.start_job(Job::Settle(Box::new(settle)));
    }

    pub(super) fn note_settlement(&mut self, end: JobEnd, view: LoopView) {
        let Some(claim) = &self.iteration.claim else { return };
        let JobEnd::Passed(JobValue::Settled { closed, deleted, parked, remaining }) = end else {
            let what = format!("cannot settle the claim on {}", claim.pick.key.id);
            return self.warn_of_failure(&what, &end);
        };
        self.totals.closed_tasks += closed.len();
        let only_backlog_changed = self.has_only_changed_backlog(&closed);
        let has_built = !only_backlog_changed && self.last == Some(Outcome::Productive);
        let built_for = has_built.then(|| claim.pick.key.id.clone());
        self.facts.push(Fact::TasksReviewed { closed, only_backlog_changed, built_for });
        // Some agents delete each task that they finish, and so the last one too.
        let has_emptied_backlog = remaining == Remaining::Nothing && deleted.len() > 1;
        if has_emptied_backlog || (self.plan.until_done && !deleted.is_empty()) {
            self.facts.push(Fact::TasksDeleted(deleted));
        }
        self.facts.push(Fact::Parked(parked));
        self.note_remaining(&remaining, view);
    }

    fn has_only_changed_backlog(&self, closed: &[ClosedTask]) -> bool {
        let files = &self.iteration.changes.files;
        let holds_a_closed_task = |path: &str| closed.iter().any(|task| task.place.as_deref() == Some(path));
        !files.is_empty() && files.iter().all(|file| holds_a_closed_task(&file.path))
    }

    /// For `--until-done`.
    pub(super) fn note_remaining(&mut self, remaining: &Remaining, view: LoopView) {
        if !self.plan.until_done {
            return;
        }
        // What passes now is the agent's own check, or none.
        if let (Remaining::Nothing, Some(why)) = (remaining, view.state.review.describe_verify_edit()) {
            self.stuck = Some(why);
            return;
        }
        match (remaining, view.state.review.why_not_done()) {
            (Remaining::Work, _) => self.repairs = 0,
            (Remaining::Stuck(why), _) => self.stuck = Some(why.clone()),
            (Remaining::Nothing, None) if let Some(why) = &self.plan.tasks_left_out => self.stuck = Some(why.clone()),
            (Remaining::Nothing, None) => self.done = Some(self.describe_done()),
            (Remaining::Nothing, Some(why)) => {
                let most = self.plan.max_attempts;
                // With no backlog, making the check pass is the whole job, and only the brakes bound it.
                if self.plan.has_work && most > 0 && self.repairs >= most {
                    self.stuck = Some(format!("no task is open, but after {most} more iterations {why}"));
                }
            }
        }
    }

    fn describe_done(&self) -> String {
        match (self.plan.has_work, &self.plan.verify) {
            (true, Some(_)) => "no task is open, and verify passes",
            (true, None) => "no task is open",
            (false, _) => "verify passes",
        }
        .into()
    }

    pub(super) fn after_settling(&mut self, then: Next, view: LoopView) {
        self.iteration = Iteration::default();
        match then {
            Next::Wait => self.go_on(then, view),
            Next::Rest if self.plan.has_after_command && !self.must_end_at_once() => {
                self.phase = Phase::After;
                self.start_job(Job::After);
            }
            Next::Rest => self.check_done(then, view),
        }
    }
}
