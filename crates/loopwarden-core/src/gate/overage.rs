//! Paid overage: work past the plan's limit, which the client bills by use.

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::alert::Cause;
use crate::base::time::Wall;

/// `run` ends the iteration on a limit instead, so this holds only the loops that it does not start.
pub(super) const TRIPWIRE: Tripwire =
    Tripwire::wait(Hold::Limit, check, "the limit's reset, or `loopwarden resume`").refusing_tools();

pub(crate) const WAITS: &str = "the plan's limit is reached and paid overage has begun, and on_overage is \"wait\"";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnOverage {
    #[default]
    Continue,
    Wait,
}

impl OnOverage {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overage {
    /// When the client last said so.
    pub(crate) iteration: u64,
    /// The plan's reset, if the client has given it.
    pub(crate) resets_at: Option<Wall>,
    pub(crate) lapses_at: Wall,
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let Some(overage) = inputs.overage.filter(|overage| inputs.now < overage.lapses_at) else { return Vec::new() };
    let finding = match inputs.on_overage {
        OnOverage::Wait if inputs.is_under_run => Finding::new(Level::Warning, WAITS),
        OnOverage::Wait => Finding::new(Level::Hold, WAITS).until(overage.lapses_at),
        OnOverage::Continue => Finding::new(
            Level::Warning,
            "the plan's limit is reached, and the client goes on as paid overage; on_overage = \"wait\" would wait \
             for the reset",
        ),
    };
    vec![finding.paged_as(Cause::Overage)]
}
