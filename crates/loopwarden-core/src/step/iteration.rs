//! The start, the steering and the end of an iteration under `run`.

use super::{Action, Effect, Event, Step};
use crate::agent::event::Failure;
use crate::agent::state::ClientState;
use crate::base::outcome::Outcome;
use crate::base::text::excerpt;
use crate::base::time::Wall;
use crate::gate::disk::Tier;
use crate::gate::fallback::SetbackKind;
use crate::gate::overage;
use crate::iteration::{Circumstances, ClientTotals, Exit, Judgement, SteeringEffect, SteeringInputs};
use crate::review::{VerifyResult, WorkEvidence};
use crate::status::holds;

impl Step<'_> {
    pub(super) fn start_iteration(&mut self, attended: bool) {
        self.restart_silence();
        self.forget_client();
        let state = &mut *self.state;
        state.last_run = Some(self.time.clock);
        state.liveness.forget_screen();
        state.limits.forget();
        state.tripwires.iteration_starts();
        state.review.set_stuck(None);
        state.aftermath.note_iteration_start();
        state.run.start(state.iteration, attended, self.time.clock);
        let start = Event::Start { iteration: state.iteration, pick: state.run.pick().map(str::to_owned) };
        self.record(start);
    }

    fn forget_client(&mut self) {
        self.state.client = ClientState::default();
        self.state.liveness.set_waiting_for_background(false);
    }

    pub(super) fn steer_iteration(&mut self) {
        let state = &mut *self.state;
        let policy = &self.policy.run;
        let clock = self.time.clock;
        let is_hung = state.liveness.is_hung();
        let has_plans = state.client.has_plans();
        let has_finished = state.run.has_finished_but_stays(is_hung, has_plans, state.quiet.ended(), policy, clock);
        if has_finished {
            state.liveness.forget_hang();
        }
        let inputs = SteeringInputs {
            policy,
            tick: self.timing.tick,
            clock,
            freeze_reason: holds::freeze_reason(state, self.time.wall),
            hang: state.liveness.hang(clock),
            has_finished,
            is_restart_wanted: state.ladder.is_restart_wanted(),
            lack_of_memory: if state.run.is_live() { state.memory.blame_iteration() } else { None },
        };
        for effect in state.run.steer(inputs) {
            self.apply_steering(effect);
        }
        if self.overage_to_wait_for().is_some() {
            self.interrupt_iteration(overage::WAITS);
        }
    }

    pub(super) fn interrupt_iteration(&mut self, why: &str) {
        if let Some(effect) = self.state.run.interrupt(excerpt(why, 300)) {
            self.apply_steering(effect);
        }
    }

    fn apply_steering(&mut self, effect: SteeringEffect) {
        match effect {
            SteeringEffect::Freeze { reason } => self.act(Effect::Freeze, Action::Freeze, reason),
            SteeringEffect::Thaw { after } => {
                self.act(Effect::Thaw, Action::Thaw, format!("the disk has recovered after {after}"));
            }
            SteeringEffect::DiagnoseAgain => {
                if let Some(path) = self.state.disk.full_path() {
                    self.effects.push(Effect::ExplainAgain(path.into()));
                }
            }
            SteeringEffect::RestartTaken => self.state.ladder.set_restart_wanted(false),
            SteeringEffect::Stop(stop) => {
                let reason = stop.describe().to_owned();
                self.act(Effect::Cut(stop), Action::End, reason);
            }
        }
    }

    pub(super) fn end_iteration(&mut self, exit: &Exit, work: &WorkEvidence) {
        let overage = self.overage_to_wait_for();
        let state = &mut *self.state;
        let assessment = state.review.assess(state.iteration, work, self.time.wall);
        let circumstances = Circumstances {
            screen: state.liveness.screen(),
            limit: state.limits.active(),
            is_disk_halted: state.disk.tier() == Tier::Halt,
            assessment: &assessment,
            has_only_touched_files: work.has_only_touched_files,
            overage,
            fallback: state.commands.current_fallback(),
            has_other_command: state.commands.has_other_ready(&self.timing, self.time.wall),
        };
        let judgement = state.run.judge(exit, &circumstances);

        self.note_limit_and_setback(&judgement, exit.jitter);
        let state = &mut *self.state;
        state.run.note_account(&judgement);

        let notes = state.run.take_notes();
        if matches!(judgement.outcome, Outcome::Failed | Outcome::Hung | Outcome::Limited) {
            state.inbox.put_back(notes);
        }
        state.tripwires.iteration_ends(matches!(judgement.outcome, Outcome::Limited | Outcome::Interrupted));
        if judgement.outcome.is_good() {
            state.aftermath.unasked = None;
        }
        let limited_until = state.limits.active().and_then(|limit| limit.until);
        self.forget_client();
        self.conclude(judgement, exit, limited_until, assessment.verify);
        self.shorten_breaker_of_fallback();
        for concern in &assessment.news {
            self.announce(concern);
        }
        self.restart_silence();
    }

    fn note_limit_and_setback(&mut self, judgement: &Judgement, jitter: u16) {
        let now = self.time.wall;
        let limits = &mut self.state.limits;
        if let Some(Failure::Limit { evidence, until, .. }) = &judgement.failure {
            let is_over = limits.active().is_none() && until.is_some_and(|reset| reset <= now);
            if is_over {
                return;
            }
            limits.wait_out(evidence, *until, jitter, now);
        } else {
            limits.end_streak();
        }
        match judgement.setback {
            Some(kind) => self.note_setback(kind),
            None if judgement.outcome == Outcome::Interrupted => {}
            None => self.note_command_worked(judgement.failure.is_none() && judgement.outcome.is_good()),
        }
    }

    pub(super) fn skip_iteration(&mut self, why: &str) {
        self.state.run.tally = ClientTotals::default();
        self.state.disk.forget_iteration();
        self.conclude(Judgement::without_exit(Outcome::Skipped, excerpt(why, 300)), &Exit::default(), None, None);
    }

    /// For an iteration whose supervisor died. It may have changed anything.
    pub(super) fn close_abandoned_iteration(&mut self) {
        self.state.disk.forget_iteration();
        let Some(iteration) = self.state.run.running_iteration() else { return };
        let work = WorkEvidence { needs_verify: true, ..WorkEvidence::default() };
        self.state.review.assess(iteration, &work, self.time.wall);
        if self.state.limits.active().is_some() {
            self.note_setback(SetbackKind::Limit);
        }
        let judgement = Judgement::without_exit(Outcome::Interrupted, "its supervisor was killed".into());
        self.conclude(judgement, &Exit::default(), None, None);
    }

    fn conclude(
        &mut self,
        judgement: Judgement,
        exit: &Exit,
        limited_until: Option<Wall>,
        verify: Option<VerifyResult>,
    ) {
        if let Some(why) = &judgement.cut_off {
            self.state.review.note_cut_off(why.clone());
        }
        let record = self.state.run.conclude(judgement, self.policy.brakes(), self.time);
        if let Some(task) = &record.pick {
            self.state.review.note_worked_on(task);
        }
        let disk_used = self.state.disk.note_iteration_end(self.time.clock);
        let command = record.iteration.and(self.state.commands.current_line());
        self.record(Event::Iteration {
            iteration: record.iteration.unwrap_or(self.state.iteration),
            outcome: record.outcome,
            reason: record.reason,
            duration: record.duration.as_secs_f64(),
            exit_code: exit.exit_code,
            signal: exit.signal,
            pick: record.pick,
            cost_usd: record.cost,
            tokens: record.tokens,
            until: limited_until.map(Wall::whole),
            verify,
            broken_since: self.state.review.first_breaking_iteration(),
            disk_used,
            command,
        });
    }
}
