//! Putting a loop's state to the tripwires.

use crate::agent::screen::Kind;
use crate::base::name::LoopName;
use crate::base::time::Wall;
use crate::gate::{self, Findings, Gate, GateInputs, Hold, Tripwire, Verdict};
use crate::state::State;

pub(crate) fn findings(state: &State, now: Wall) -> Findings {
    ask(state, now, |_| true)
}

fn ask(state: &State, now: Wall, wanted: impl Fn(&Tripwire) -> bool) -> Findings {
    let has_runner = state.runner().is_some();
    // A timer may start `run --once` again.
    let is_between_runs = state.has_ended() && state.run.last.is_some();
    let inputs = GateInputs {
        now,
        timing: &state.timing,
        disk: &state.disk,
        surveyed: &state.tripwires,
        unreadable: &state.unreadable,
        brakes: &state.run.brakes,
        restart_breaker: state.ladder.breaker(),
        limits: &state.limits,
        memory: &state.memory,
        off_hours: state.off_hours.as_ref(),
        commands: &state.commands,
        overage: state.overage,
        on_overage: state.on_overage,
        upcoming_iteration: state.run.upcoming_iteration(state.iteration),
        pause: state.paused.as_deref(),
        is_command_frozen: has_runner && state.run.is_frozen(),
        is_under_run: has_runner || is_between_runs,
    };
    gate::check(&inputs, wanted)
}

/// Whether an agent that stands still may be waiting at the gate. An iteration that runs is past a planned wait.
pub(crate) fn may_wait_at_gate(state: &State, now: Wall) -> bool {
    is_held(state, now, |tripwire| tripwire.is_fault || tripwire.is_planned_wait() && !state.run.is_running())
}

pub(crate) fn is_held(state: &State, now: Wall, wanted: impl Fn(&Tripwire) -> bool) -> bool {
    ask(state, now, wanted).has_hold(|_| true)
}

pub(super) fn first_reason(state: &State, hold: Hold, now: Wall) -> Option<String> {
    ask(state, now, |tripwire| tripwire.hold == Some(hold)).reasons(|_| true).into_iter().next()
}

/// Why tool calls are refused, if they are.
pub(crate) fn refusal(state: &State, now: Wall) -> Option<String> {
    ask(state, now, |tripwire| tripwire.refuses_tools).reason(|_| true)
}

/// Why `run` must freeze what it has started, if it must.
pub(crate) fn freeze_reason(state: &State, now: Wall) -> Option<String> {
    ask(state, now, |tripwire| tripwire.freezes).reason(|_| true)
}

/// Why the loop waits as it was asked to, unless it is at work all the same.
pub(super) fn planned_wait(state: &State, findings: &Findings) -> Option<String> {
    let is_at_work = state.run.is_running() || state.supervisor.is_some() && state.screen().kind == Kind::Busy;
    if is_at_work { None } else { findings.reason(Tripwire::is_planned_wait) }
}

pub(super) fn warnings(state: &State, findings: &Findings) -> Vec<String> {
    let mut warnings = findings.warnings();
    warnings.extend(state.run.after.warning());
    warnings.extend(state.quiet.warnings(state.timing.max_quiet));
    warnings
}

pub(super) fn gate(state: &State, findings: &Findings, name: &LoopName, saved: bool) -> Gate {
    let halted_by = findings.halted_by();
    Gate {
        name: name.clone(),
        verdict: if halted_by.is_empty() { Verdict::Running } else { Verdict::Halted },
        iteration: state.iteration,
        halted_by,
        reasons: findings.reasons(|_| true),
        warnings: warnings(state, findings),
        saved,
        disk: state.disk.report(),
    }
}
