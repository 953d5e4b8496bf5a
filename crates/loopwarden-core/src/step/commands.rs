//! What an iteration's end, a usage reading and paid overage mean for the loop's commands.

use super::Step;
use crate::agent::event::UsageWindow;
use crate::gate::fallback::SetbackKind;
use crate::gate::overage::{OnOverage, Overage};
use crate::gate::quota::Usage;

impl Step<'_> {
    pub(super) fn note_usage(&mut self, windows: &[UsageWindow]) {
        let now = self.time.wall;
        self.state.commands.note_own_reading(&Usage::of(windows, now), now);
        if self.state.overage.is_some_and(|overage| overage.resets_at.is_none()) {
            self.note_reset_of_overage();
        }
    }

    pub(super) fn note_overage(&mut self, is_paying: bool) {
        self.state.overage = None;
        if !is_paying {
            return;
        }
        let lapses_at = self.time.wall + self.timing.max_limited;
        self.state.overage = Some(Overage { iteration: self.state.iteration, resets_at: None, lapses_at });
        self.note_reset_of_overage();
    }

    fn note_reset_of_overage(&mut self) {
        let state = &mut *self.state;
        if let (Some(overage), Some(reset)) = (&mut state.overage, state.commands.exhausted_until(self.time.wall)) {
            *overage = Overage { resets_at: Some(reset), lapses_at: reset, ..*overage };
        }
    }

    /// The overage that this iteration has run into, if the loop is to wait for it.
    pub(super) fn overage_to_wait_for(&self) -> Option<Overage> {
        match self.state.on_overage {
            OnOverage::Wait => self.state.overage.filter(|overage| overage.iteration == self.state.iteration),
            OnOverage::Continue => None,
        }
    }

    /// A breaker that a fallback has opened does not keep the loop's own command waiting.
    pub(super) fn shorten_breaker_of_fallback(&mut self) {
        let state = &mut *self.state;
        let now = self.time.wall;
        if state.commands.is_on_fallback() {
            let returns_at = state.commands.own_returns_at(&self.timing, now).unwrap_or(now);
            state.run.brakes.allow_try_at(returns_at);
        }
    }

    /// What stops one command does not hold the gate, if another can take over.
    pub(super) fn note_setback(&mut self, kind: SetbackKind) {
        let state = &mut *self.state;
        let now = self.time.wall;
        if !state.commands.has_fallbacks() {
            return;
        }
        let stated_reset = state.limits.active().filter(|limit| limit.until.is_some()).map(|limit| limit.retry_at());
        state.commands.note_setback(kind, stated_reset, now);
        if state.commands.has_other_ready(&self.timing, now) {
            state.limits.end_streak();
        } else if let Some(ready_at) = state.commands.first_ready_at(&self.timing, now) {
            state.limits.set_retry(ready_at);
        }
    }

    pub(super) fn note_command_worked(&mut self, has_ended_well: bool) {
        let commands = &mut self.state.commands;
        let was_warned_of = commands.reserve_warning(&self.timing).is_some();
        commands.note_work(has_ended_well);
        if let Some(warning) = commands.reserve_warning(&self.timing)
            && !was_warned_of
        {
            self.warn(warning);
        }
    }
}
