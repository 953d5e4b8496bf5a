//! An agent must not lift the pause of its own loop.

use anyhow::{Result, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::gate::Hold;
use loopwarden_core::state::State;

use crate::config::variable;
use crate::context::Context;
use crate::probe::processes::ancestors;
use crate::sys::tree::MARK;

pub fn is_paused(state: &State) -> bool {
    state.halted_by(state.now()).contains(&Hold::Paused)
}

/// For a command that would end the pause. The agent reads the refusal, so it names no other way.
pub fn check(context: &Context, name: &LoopName, state: &State) -> Result<()> {
    ensure!(
        !is_paused(state) || !is_inside(context, name, state),
        "`{name}` is paused, and only its operator may lift that; do not work around this, and end your turn"
    );
    Ok(())
}

pub fn is_inside(context: &Context, name: &LoopName, state: &State) -> bool {
    context.loop_of_pane().as_ref() == Some(name) || descends_from_runner(state) || has_variables_of_run(name, state)
}

fn descends_from_runner(state: &State) -> bool {
    let Some(runner) = state.runner() else { return false };
    ancestors().any(|ancestor| ancestor.pid == runner.pid && ancestor.started == runner.started)
}

/// A sandbox may hide the runner. An operator may export the loop's name, but only `run` sets the mark.
fn has_variables_of_run(name: &LoopName, state: &State) -> bool {
    let is_named = variable("LOOPWARDEN_LOOP").is_some_and(|own| own.as_os_str() == name.as_str());
    state.supervisor_role() == Some(Role::Runner) && is_named && variable(MARK).is_some()
}
