//! A timer that has stopped doing its lane. The lane opens again, so this only warns.

use super::{Finding, GateInputs, Level, Tripwire};
use crate::alert::Cause;

pub(super) const TRIPWIRE: Tripwire = Tripwire::warning(check);

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let quiet_timers = inputs.surveyed.survey.quiet_timers.iter();
    quiet_timers.map(|evidence| Finding::new(Level::Warning, evidence).paged_as(Cause::TimerQuiet)).collect()
}
