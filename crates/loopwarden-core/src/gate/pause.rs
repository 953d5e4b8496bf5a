//! The operator's `pause`.

use super::{Finding, GateInputs, Hold, Level, Tripwire};

pub(super) const TRIPWIRE: Tripwire = Tripwire::wait(Hold::Paused, check, "`loopwarden resume`").refusing_tools();

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let evidence = match inputs.pause {
        None => return Vec::new(),
        Some("") => "paused until `loopwarden resume`".to_owned(),
        Some(reason) => format!("paused until `loopwarden resume`: {reason}"),
    };
    vec![Finding::new(Level::Hold, evidence)]
}
