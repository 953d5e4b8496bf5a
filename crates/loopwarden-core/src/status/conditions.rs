//! The state table: what holds for a loop, and why.

use super::holds;
use crate::agent::screen::Kind;
use crate::alert::Cause;
use crate::base::role::Role;
use crate::base::time::{Awake, Span, Wall};
use crate::base::timing::Timing;
use crate::gate::{Findings, Hold, Tripwire};
use crate::state::{Condition, Lost, State};
use crate::watchdog::liveness::Presence;

/// A condition that applies, with its evidence.
pub(crate) struct Row {
    pub condition: Condition,
    reason: Reason,
}

/// Nearly every step finds a loop at work or idle, and records nothing. So those reasons are only written when read.
enum Reason {
    Written(String),
    Fixed(&'static str),
    /// These words, and then the last progress.
    Progress(&'static str),
}

impl Row {
    pub fn reason(&self, state: &State) -> String {
        match self.reason {
            Reason::Written(ref text) => text.clone(),
            Reason::Fixed(text) => text.into(),
            Reason::Progress(start) => match state.liveness.last_progress() {
                Some((source, at)) => format!("{start}{source} {} ago", state.clock.reading.since(at)),
                None if state.liveness.lacks_heartbeat() => format!("{start}its heartbeat file does not exist yet"),
                None => format!("{start}no progress seen yet"),
            },
        }
    }
}

/// Nothing is known of the agent.
pub(super) struct Unknown {
    pub reason: String,
    pub duration: Span,
}

impl Unknown {
    /// Whether it has gone on for long enough to need a person.
    pub fn has_lasted(&self, timing: &Timing) -> bool {
        self.duration >= timing.unknown_after
    }
}

/// Every row that applies, the headline first. Never empty.
pub(crate) fn rows(state: &State, findings: &Findings, now: Wall) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut add = |condition, reason: Option<String>| {
        if let Some(reason) = reason {
            rows.push(Row { condition, reason: Reason::Written(reason) });
        }
    };
    add(Condition::Paused, findings.reason(|tripwire| tripwire.hold == Some(Hold::Paused)));
    add(Condition::Halted, findings.reason(|tripwire| tripwire.is_fault));
    if let Some(reason) = state.liveness.stop_reason() {
        add(Condition::Stopped, Some(describe_stop(reason).into()));
        add(Condition::NeedsHuman, unmended_account(state));
        // Its timer would find the gate closed.
        add(Condition::Idle, holds::planned_wait(state, findings));
    } else {
        add(Condition::Unknown, unknown(state).map(|unknown| unknown.reason));
        add(Condition::Dead, death(state));
        add(Condition::NeedsHuman, question(state));
        add(Condition::Limited, state.limits.active().map(|limit| limit.evidence.clone()));
        add(Condition::Quiet, state.quiet.describe(now));
        add(Condition::Hung, state.liveness.hang(state.clock.reading).map(|hang| hang.to_string()));
    }
    if rows.is_empty() {
        let (condition, reason) = activity(state, findings);
        rows.push(Row { condition, reason });
    }
    if let Some(reason) = overdue(state, findings) {
        rows.push(Row { condition: Condition::Overdue, reason: Reason::Written(reason) });
    }
    rows
}

/// The operator need not give a reason.
pub(crate) fn describe_stop(reason: &str) -> &str {
    if reason.is_empty() { "stopped on purpose" } else { reason }
}

/// For a headline that has just been found. A supervisor that is lost may have been so since its last step.
pub(crate) fn began(state: &State, headline: Condition, now: Wall) -> Wall {
    match &state.supervisor {
        Some(supervisor) if supervisor.lost().is_some() && matches!(headline, Condition::Dead | Condition::Unknown) => {
            now - supervisor.absence(state.clock.reading)
        }
        _ => now,
    }
}

/// When the headline ends by itself, if that is known.
pub(crate) fn until(state: &State, findings: &Findings, headline: Condition) -> Option<Wall> {
    let until = match headline {
        Condition::Limited => state.limits.active()?.until,
        Condition::Quiet => state.quiet.until(),
        Condition::Halted => findings.lapse_at(|tripwire| tripwire.is_fault),
        Condition::Idle => findings.lapse_at(Tripwire::is_planned_wait),
        _ => None,
    };
    until.map(Wall::whole)
}

pub(super) fn unknown(state: &State) -> Option<Unknown> {
    let clock = state.clock.reading;
    let supervisor = state.supervisor.as_ref()?;
    let absence = supervisor.absence(clock);
    let (reason, duration) = match (supervisor.lost(), state.liveness.presence()) {
        // Its command has died with it.
        (Some(Lost::Gone), _) if supervisor.role == Role::Runner => return None,
        (Some(Lost::Gone), _) => (format!("its watcher has stopped; the last tick was {absence} ago"), absence),
        (Some(Lost::Overdue), _) => (format!("its watcher is overdue; the last tick was {absence} ago"), absence),
        (None, Presence::Unreadable { why, since }) => (why.clone(), clock.since(*since)),
        (None, Presence::Present | Presence::Gone(_)) => return None,
    };
    Some(Unknown { reason, duration })
}

pub(super) fn death(state: &State) -> Option<String> {
    let death = cause_of_death(state)?;
    Some(match state.run.processes.describe_orphans() {
        Some(orphans) => format!("{death}; {orphans}"),
        None => death,
    })
}

fn cause_of_death(state: &State) -> Option<String> {
    let supervisor = state.supervisor.as_ref()?;
    if supervisor.role == Role::Runner && supervisor.is_gone() {
        return Some("`loopwarden run` is gone, and did not finish".into());
    }
    match state.liveness.presence() {
        Presence::Gone(why) if !state.ladder.is_restarting_as_planned() => Some(why.clone()),
        _ => None,
    }
}

/// A `run --once` that ends on a failed login leaves it for the next.
fn unmended_account(state: &State) -> Option<String> {
    let trouble = state.run.account_trouble()?;
    state.incidents.is_open(Cause::NeedsHuman).then(|| trouble.to_owned())
}

fn question(state: &State) -> Option<String> {
    let on_screen = state.liveness.question().map(|question| question.text.as_str());
    let question = on_screen.or(state.run.account_trouble()).map(str::to_owned);
    state.run.processes.describe_surviving_orphans().or(question)
}

/// By `expect_every`, and by the loop's hours.
pub(super) fn next_run_due(state: &State) -> Option<Awake> {
    let delay = state.off_hours.as_ref().map_or(Span::ZERO, |off_hours| off_hours.delay);
    Some(state.last_run? + state.timing.expect_every? + delay)
}

pub(super) fn overdue(state: &State, findings: &Findings) -> Option<String> {
    let every = state.timing.expect_every?;
    let clock = state.clock.reading;
    // Timers are never exact.
    let tolerance = state.timing.wake_grace().min(every.divided_by(2));
    if clock <= next_run_due(state)? + tolerance || state.run.is_running() || state.paused.is_some() {
        return None;
    }
    // A `run` that waits as it was asked to has not ceased.
    if state.runner().is_some() && holds::planned_wait(state, findings).is_some() {
        return None;
    }
    Some(format!("no run for {}; one is expected every {every}", clock.since(state.last_run?)))
}

/// For a loop that no other row applies to.
fn activity(state: &State, findings: &Findings) -> (Condition, Reason) {
    use Condition::{Idle, Working};
    use Reason::{Fixed, Progress, Written};

    if let Some(reason) = holds::planned_wait(state, findings) {
        return (Idle, Written(reason));
    }
    let screen = state.screen();
    // Where there is no screen to tell, the client's own word does.
    let kind = if screen.kind == Kind::Unknown && state.client.is_at_prompt() { Kind::Idle } else { screen.kind };
    match (state.supervisor_role(), kind) {
        (None, Kind::Idle) => (Idle, Progress("not watched; at its prompt; ")),
        (None, _) if state.liveness.last_progress().is_some() => (Working, Progress("not watched; ")),
        (None, _) => (Idle, Fixed("not watched: neither `run` nor `watch` holds it")),
        (Some(Role::Runner), _) if let Some(command) = state.disk.reclaim_command() => {
            (Idle, Written(format!("freeing disk space with `{command}`")))
        }
        (Some(Role::Runner), _) if !state.run.is_running() => match state.run.why_no_work() {
            Some(why) => (Idle, Written(why.into())),
            None => (Idle, Fixed("between iterations")),
        },
        _ if state.run.is_being_judged() => (Working, Fixed("the command has ended, and its work is being checked")),
        _ if state.ladder.is_restarting() => (Working, Fixed("restarting")),
        (_, Kind::Error) => (Idle, Written(format!("after an error: {}", screen.evidence))),
        (_, Kind::Idle | Kind::Limit) => (Idle, Progress("at its prompt; ")),
        (_, Kind::Busy | Kind::Dialog | Kind::Auth | Kind::FullContext | Kind::Unknown) => (Working, Progress("")),
    }
}
