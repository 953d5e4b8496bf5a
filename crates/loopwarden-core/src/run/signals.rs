//! What may come in any phase: a signal, an error, Ctrl-Z, or a halt.

use super::job::{JobKind, OnSignal};
use super::tree::TreeControl;
use super::{LoopView, Phase, RunEffect, RunError, Runner};
use crate::base::time::Span;
use crate::status::holds;
use crate::step::Fact;

const SIGINT: i32 = 2;
/// Even with no `kill_grace`, a healthy ledger must have time to take a claim back.
const SHORTEST_HURRY: Span = Span::secs(1);

impl Runner {
    pub(super) fn heed_signal(&mut self, signal: i32) {
        let is_second_interrupt = signal == SIGINT && self.signal.is_some();
        self.signal.get_or_insert(signal);
        if is_second_interrupt {
            self.control_tree(TreeControl::kill);
        } else {
            self.control_tree(|tree, now| tree.forward(signal, now));
        }
        self.wind_up();
        self.step();
    }

    pub(super) fn give_up(&mut self, error: RunError) {
        if self.error.is_none() {
            self.error = Some(error);
            self.control_tree(TreeControl::stop);
            self.wind_up();
        }
    }

    fn wind_up(&mut self) {
        self.cancel_jobs(|kind| kind.on_signal() == OnSignal::Cancel);
        self.hurry_jobs();
        self.hurry_output();
    }

    pub(super) fn hurry_jobs(&mut self) {
        self.jobs.hurry(self.plan.kill_grace.max(SHORTEST_HURRY), self.now);
    }

    /// Nobody reads the disk while we are stopped, so what we have started must stop too.
    pub(super) fn suspend(&mut self, view: LoopView) {
        self.suspended_at = Some(self.now);
        self.freeze_jobs(view);
        if self.phase == Phase::Running {
            self.control_tree(|tree, _| tree.freeze());
            self.report([Fact::Suspended(true)]);
        }
        self.effects.push(RunEffect::SuspendSelf);
    }

    pub(super) fn continue_after_suspend(&mut self) {
        if let Some(suspended_at) = self.suspended_at.take() {
            self.jobs.postpone(self.now - suspended_at);
        }
        self.report([Fact::Suspended(false)]);
    }

    /// A job that starts during a halt is not what filled the disk, and is left to run.
    pub(super) fn follow_halt(&mut self, view: LoopView) {
        let is_freezing = holds::freeze_reason(view.state, view.state.now()).is_some();
        if is_freezing && !self.was_freezing {
            self.freeze_jobs(view);
        }
        if !is_freezing {
            let thawed = self.jobs.thaw(self.now);
            self.effects.extend(thawed.into_iter().map(RunEffect::ThawJob));
        }
        self.was_freezing = is_freezing;
        if is_freezing {
            self.end_grace();
        }
        if !view.state.run.is_frozen() {
            self.control_tree(|tree, _| tree.thaw());
        }
    }

    /// A tree that is ending anyway gets no time to fill the disk.
    fn end_grace(&mut self) {
        if self.phase == Phase::Running && self.iteration.tree.is_in_grace() {
            self.control_tree(TreeControl::kill);
            self.facts.push(Fact::Warning("the disk halted while the iteration was ending, so it was killed".into()));
        }
    }

    /// On a full disk the check would fail, and blame the iteration.
    pub(super) fn freeze_verify_in_halt(&mut self, view: LoopView) {
        if self.was_freezing && self.jobs.has(JobKind::Verify) {
            self.freeze_jobs(view);
        }
    }

    fn freeze_jobs(&mut self, view: LoopView) {
        let frozen = self.jobs.freeze(view.policy.run.max_frozen, self.now);
        self.effects.extend(frozen.into_iter().map(RunEffect::FreezeJob));
    }
}
