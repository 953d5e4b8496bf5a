//! A `run` that cannot even begin, as when its timer finds the command or the prompt file gone.

use std::io::{self, IsTerminal};

use anyhow::Error;
use loopwarden_core::base::role::Role;
use loopwarden_core::iteration::Exit;
use loopwarden_core::run::{Ending, RunError};
use loopwarden_core::step::Fact;

use crate::drive::Driver;
use crate::notify::deliverer::Deliverers;
use crate::store::hold::LoopHold;
use crate::sys;

pub enum StartFault {
    Command(Error),
    Other(Error),
}

impl From<Error> for StartFault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// Records and pages the fault, unless it is a person's first try or a person can see it. Returns its error.
pub fn note_failed_start(mut driver: Driver, fault: StartFault, is_of_timer: bool) -> Error {
    let is_of_command = matches!(fault, StartFault::Command(_));
    let (StartFault::Command(error) | StartFault::Other(error)) = fault;
    let state = driver.context.state_of(&driver.name);
    if state.run.last.is_none() || io::stderr().is_terminal() {
        return error;
    }
    let mut hold = LoopHold::new(&driver.context.store, &driver.name);
    if hold.keep().is_err() {
        return error;
    }

    let why = format!("{error:#}");
    let mut facts = vec![Fact::Supervising(driver.supervisor_info(Some(sys::this_process())))];
    if is_of_command {
        facts.extend([Fact::Iteration, Fact::Started { attended: false }, Fact::Ended(Exit::error(&why))]);
    }
    let iterations = if is_of_command { 1 } else { 0 };
    facts.extend(Ending::Error(RunError::CannotStart(why)).facts(iterations, None, is_of_timer));
    let _ = driver.step(Role::Runner, facts);
    Deliverers::drain(driver.context);
    error
}
