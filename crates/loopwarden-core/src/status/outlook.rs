//! What lies ahead of a loop: the timers that are running, and what would change its verdict.

use serde::Serialize;

use super::{conditions, holds};
use crate::alert::Cause;
use crate::base::role::Role;
use crate::base::time::{Span, Wall};
use crate::gate::{Findings, Tripwire};
use crate::state::{Condition, State};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timer {
    /// What happens when it runs out.
    pub what: String,
    pub seconds: u64,
}

/// `None` unless silence is being counted toward a hang.
pub(super) fn time_until_hung(state: &State, findings: &Findings, headline: Condition) -> Option<Span> {
    let is_observed = state.supervisor_role() == Some(Role::Watcher) || state.run.is_command_running();
    let is_waiting = holds::planned_wait(state, findings).is_some();
    if !is_observed || is_waiting || !matches!(headline, Condition::Idle | Condition::Working) {
        return None;
    }
    Some(silence_left(state))
}

pub(super) fn silence_left(state: &State) -> Span {
    state.liveness.hang_deadline(state.quiet.ended(), &state.timing).since(state.clock.reading)
}

/// Soonest first.
pub(super) fn timers(state: &State, findings: &Findings, headline: Condition, now: Wall) -> Vec<Timer> {
    let mut timers = Vec::new();
    if headline == Condition::Paused {
        return timers;
    }
    let mut add = |what: &str, left: Span| {
        if left > Span::ZERO {
            timers.push(Timer { what: what.into(), seconds: left.0.div_ceil(1000) });
        }
    };
    let clock = state.clock.reading;
    let timing = &state.timing;
    if let Some(left) = time_until_hung(state, findings, headline) {
        add("hung, if there is no progress", left);
    }
    if let Some(until) = state.quiet.until() {
        add("the nap ends", until.since(now));
        add("it has overslept, at the earliest", until.since(now) + timing.wake_grace());
    }
    if let Some(reopens_at) = findings.lapse_at(|_| true) {
        add("the gate opens for the next try", reopens_at.since(now));
    }
    if let Some(question) = state.liveness.question() {
        add("the dialog pages", (question.since + timing.prompt_after).since(clock));
    }
    if let Some(unknown) = conditions::unknown(state) {
        add("the failed probe pages", timing.unknown_after - unknown.duration);
    }
    if let Some(due) = conditions::next_run_due(state) {
        add("its next run is due", due.since(clock));
    }
    for (cause, left) in state.incidents.reminders(clock) {
        add(&format!("a reminder of {cause}"), left);
    }
    timers.sort_by_key(|timer| timer.seconds);
    timers
}

pub(super) fn would_change(state: &State, findings: &Findings, headline: Condition) -> String {
    let change = match headline {
        Condition::Halted => return findings.remedies(|tripwire| tripwire.is_fault).join("; and "),
        Condition::Idle if holds::planned_wait(state, findings).is_some() => {
            return findings.remedies(Tripwire::is_planned_wait).join("; and ");
        }
        Condition::Paused => "`loopwarden resume`",
        Condition::Stopped => "real progress, or a new `loopwarden run`",
        Condition::Unknown => "a probe that succeeds, by a watcher that ticks",
        Condition::Dead => "starting it again, or `loopwarden stop` if it is meant to be gone",
        Condition::NeedsHuman => "a person's answer, login or payment",
        Condition::Limited => "the limit's reset, real progress, or `loopwarden resume`",
        Condition::Quiet => "the end of the nap, or `loopwarden quiet --end`",
        Condition::Hung => "real progress, a declared nap, or `loopwarden stop`",
        Condition::Overdue => "its next run",
        Condition::Idle | Condition::Working if time_until_hung(state, findings, headline).is_some() => {
            return format!("{} without progress, a dialog, a limit or a tripwire", state.timing.hang_after);
        }
        Condition::Idle | Condition::Working if state.supervisor.is_none() => {
            "a tripwire; no hang is seen without `run` or `watch`"
        }
        Condition::Idle | Condition::Working => "its next iteration, or a tripwire",
    };
    change.into()
}

/// Of the causes that are being paged.
pub(super) fn gravest_cause(state: &State) -> Option<Cause> {
    let paged = state.incidents.reminders(state.clock.reading).map(|(cause, _)| cause);
    paged.max_by_key(|cause| cause.severity())
}
