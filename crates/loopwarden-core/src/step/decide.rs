//! What follows once all the facts of a step are in: the verdict, the actions and the pages.

use super::{Action, Before, Effect, Event, Fact, Step};
use crate::alert::Trouble;
use crate::base::role::Role;
use crate::gate::disk::Tier;
use crate::gate::{Findings, Tripwire};
use crate::state::Condition;
use crate::status::{conditions, holds, trouble};
use crate::watchdog::ladder::{LadderEffect, LadderInputs};

impl Step<'_> {
    pub(super) fn decide(&mut self, facts: &[Fact], before: Before) {
        self.let_things_lapse();
        if before.halted && !holds::may_wait_at_gate(self.state, self.time.wall) {
            self.allow_time_to_wake();
            self.state.ladder.note_halt_cleared(&self.timing, self.time.clock);
        }
        self.judge_silence();
        match self.role {
            Role::Runner => self.steer_iteration(),
            Role::Watcher => self.climb_ladder(facts.contains(&Fact::SecondLook)),
            Role::Bystander => {}
        }
        if before.hung != self.state.liveness.is_hung() {
            let hang = self.state.liveness.hang(self.time.clock);
            self.effects.push(Effect::Marker(hang.map(|hang| hang.to_string())));
        }
        // Only now, since acting may have tripped a breaker or blamed the iteration for the memory.
        let findings = holds::findings(self.state, self.time.wall);
        self.record_conditions(&findings);

        self.resolve_closed_incidents();
        if facts.contains(&Fact::Forgotten) {
            self.update_incidents(Vec::new(), true);
        } else if self.state.paused.is_none() {
            // No step may follow a deliberate end, so a resolution cannot wait for one.
            let is_last_step = self.state.liveness.is_stopped() && self.timing.expect_every.is_none();
            let troubles = trouble::troubles(self.state, &findings, self.role, self.time.wall);
            self.update_incidents(troubles, is_last_step);
        }
    }

    fn let_things_lapse(&mut self) {
        let state = &mut *self.state;
        let now = self.time.wall;
        state.run.brakes.settle(now);
        state.client.forget_what_has_passed(now);
        state.quiet.settle(state.client.announced_silence(), self.time);
        state.review.forget_old_suspicions(now);
        state.limits.settle(&self.timing, now);
        if self.role != Role::Bystander {
            state.liveness.notice_turn_end(self.time.clock);
        }
    }

    fn judge_silence(&mut self) {
        let state = &mut *self.state;
        let is_excused = state.paused.is_some()
            || state.liveness.is_stopped()
            || state.liveness.question().is_some()
            || state.limits.active().is_some()
            || state.quiet.until().is_some();
        let expects_life = match self.role {
            Role::Runner => state.run.is_live(),
            Role::Watcher => true,
            Role::Bystander => false,
        };
        if is_excused {
            state.liveness.forget_hang();
        } else if expects_life {
            state.liveness.judge_silence(self.role, state.quiet.ended(), &self.timing, self.time.clock);
        }
    }

    fn climb_ladder(&mut self, is_second_look: bool) {
        let state = &mut *self.state;
        let is_waiting = holds::is_held(state, self.time.wall, Tripwire::is_planned_wait);
        let inputs = LadderInputs {
            policy: &self.policy.ladder,
            timing: &self.timing,
            time: self.time,
            liveness: &state.liveness,
            limit: state.limits.active(),
            is_napping: state.quiet.until().is_some(),
            is_paused: state.paused.is_some() || is_waiting,
            is_disk_halted: state.disk.tier() == Tier::Halt,
            is_second_look,
        };
        for effect in state.ladder.climb(&inputs) {
            self.apply_ladder(effect);
        }
    }

    fn apply_ladder(&mut self, effect: LadderEffect) {
        match effect {
            LadderEffect::LookAgain => self.effects.push(Effect::LookAgain),
            LadderEffect::Nudge { reason, interrupt } => self.act(Effect::Nudge { interrupt }, Action::Nudge, reason),
            LadderEffect::Wake { reason } => {
                self.allow_time_to_wake();
                self.act(Effect::Nudge { interrupt: false }, Action::Nudge, reason);
            }
            LadderEffect::CannotNudge => self.warn("not nudged: there is no agent's prompt to type at".into()),
            LadderEffect::ResetHandled => self.state.limits.note_nudge(),
            LadderEffect::Restart { reason, planned } => {
                self.state.liveness.cancel_stop();
                self.state.liveness.expect_redraw(self.time.clock + self.timing.tick.times(2));
                let repeats = std::mem::take(&mut self.state.liveness.repeats);
                self.restart_silence();
                // The same calls again do not show that a restart has helped.
                if !planned {
                    self.state.liveness.repeats = repeats;
                }
                self.act(Effect::Restart { reason: reason.clone(), planned }, Action::Restart, reason);
            }
        }
    }

    fn record_conditions(&mut self, findings: &Findings) {
        let now = self.time.wall;
        let rows = conditions::rows(self.state, findings, now);
        if rows.iter().map(|row| &row.condition).eq(&self.state.recorded) {
            return;
        }
        let conditions: Vec<Condition> = rows.iter().map(|row| row.condition).collect();
        let headline = conditions[0];
        let from = self.state.recorded.first().copied();
        if from != Some(headline) {
            self.state.since = conditions::began(self.state, headline, now);
        }
        self.state.recorded.clone_from(&conditions);
        let until = conditions::until(self.state, findings, headline);
        self.record(Event::State { state: headline, from, conditions, reason: rows[0].reason(self.state), until });
    }

    fn update_incidents(&mut self, troubles: Vec<Trouble>, resolve_at_once: bool) {
        let pages = self.state.incidents.update(troubles, resolve_at_once, self.time);
        self.effects.extend(pages.into_iter().map(Effect::Page));
    }
}
