//! The drift tripwire: a number on a dashboard that is not the true one.

use serde::{Deserialize, Serialize};

use super::survey::Tripwires;
use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::alert::Cause;

/// Drift is for the agent to work on, so it refuses no tools.
pub(super) const TRIPWIRE: Tripwire = Tripwire::fault(Hold::Drift, check, "the shown number matching the truth");

/// A shown number that is not the true one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub evidence: String,
    pub halts: bool,
}

/// What comparing a shown number with the truth calls for.
#[derive(Clone, Debug, PartialEq)]
pub enum Comparison {
    Agrees,
    /// It should say `truth`.
    Differs {
        evidence: String,
        truth: f64,
    },
    NotFound(String),
}

/// A number as a dashboard writes it: `12`, `1,234`, `0.5`.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim();
    let whole_part = text.split('.').next()?;
    // `1,5` is one and a half to some, so a comma is dropped only where it can be grouping thousands.
    let groups_thousands = whole_part.split([',', '_']).skip(1).all(|group| group.len() == 3);
    let number: f64 = text.replace([',', '_'], "").parse().ok()?;
    (groups_thousands && number.is_finite()).then_some(number)
}

/// Each side is its number, or why there is none.
pub fn compare(name: &str, place: &str, truth: Result<f64, String>, shown: Result<f64, String>) -> Comparison {
    match (truth, shown) {
        (Err(why), _) => Comparison::NotFound(format!("drift in \"{name}\": the true number cannot be found: {why}")),
        (Ok(truth), Err(why)) => Comparison::NotFound(format!(
            "drift in \"{name}\": the truth is {truth}, but the shown number cannot be found: {why}"
        )),
        (Ok(truth), Ok(shown)) if truth == shown => Comparison::Agrees,
        (Ok(truth), Ok(shown)) => Comparison::Differs {
            evidence: format!("drift in \"{name}\": {place} shows {shown}, but the truth is {truth}"),
            truth,
        },
    }
}

/// The agent may be the one who keeps the dashboard, so `run` gives it one iteration to mend a drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Chance {
    #[default]
    Unused,
    Running,
    /// The iteration is over, and the next reading tells whether it helped.
    Tried,
    Spent,
}

impl Tripwires {
    /// The evidence of the drifts that halt, or of those that only warn.
    pub fn drifts(&self, halting: bool) -> impl Iterator<Item = &str> {
        self.survey.drifts.iter().filter(move |drift| drift.halts == halting).map(|drift| drift.evidence.as_str())
    }

    fn has_halting_drift(&self) -> bool {
        self.drifts(true).next().is_some()
    }

    pub(super) fn judge_chance(&mut self) {
        if !self.has_halting_drift() {
            self.chance = Chance::Unused;
        } else if self.chance == Chance::Tried {
            self.chance = Chance::Spent;
        }
    }

    pub(crate) fn iteration_starts(&mut self) {
        if self.has_halting_drift() {
            self.chance = Chance::Running;
        }
    }

    /// An iteration that was cut short was no chance.
    pub(crate) fn iteration_ends(&mut self, was_cut_short: bool) {
        if self.chance == Chance::Running {
            self.chance = if was_cut_short { Chance::Unused } else { Chance::Tried };
        }
    }

    /// Drift is read again before the next iteration, and the agent gets another chance at it.
    pub(crate) fn give_another_chance(&mut self) {
        self.chance = Chance::Unused;
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let surveyed = inputs.surveyed;
    let has_chance = inputs.is_under_run && surveyed.chance != Chance::Spent;
    let level = if has_chance { Level::Excused } else { Level::Hold };
    let warning = surveyed.drifts(false).map(|drift| Finding::new(Level::Warning, drift).paged_as(Cause::DriftWarning));
    let halting = surveyed.drifts(true).map(|drift| Finding::new(level, drift).paged_as(Cause::Drift));
    warning.chain(halting).collect()
}
