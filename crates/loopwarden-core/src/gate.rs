//! May the loop run? Each tripwire is a file here, and a row of `TRIPWIRES`.

pub mod brakes;
pub mod breaker;
mod budget;
pub mod disk;
pub mod drift;
pub mod fallback;
mod finding;
pub mod gridlock;
pub mod hours;
pub mod limit;
pub mod memory;
pub mod overage;
mod pause;
pub mod quota;
mod reading;
pub mod survey;
mod timers;
pub mod unreadable;

use serde::Serialize;

use self::disk::DiskReport;
pub(crate) use self::finding::{Finding, Findings, GateInputs, Level, Tripwire};
pub(crate) use self::reading::ReadingContext;
use crate::base::name::LoopName;

/// In the order in which their findings are shown.
const TRIPWIRES: &[Tripwire] = &[
    disk::TRIPWIRE,
    memory::TRIPWIRE,
    unreadable::TRIPWIRE,
    drift::TRIPWIRE,
    gridlock::TRIPWIRE,
    timers::TRIPWIRE,
    budget::TRIPWIRE,
    breaker::TRIPWIRE,
    pause::TRIPWIRE,
    limit::TRIPWIRE,
    overage::TRIPWIRE,
    hours::TRIPWIRE,
    quota::TRIPWIRE,
    fallback::TRIPWIRE,
];

/// The name under which a tripwire closes the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Disk,
    Drift,
    Gridlock,
    Budget,
    Breaker,
    Paused,
    Limit,
    Unreadable,
    Memory,
    Hours,
    Quota,
}

impl Hold {
    /// The others close the gate too, but nothing is wrong.
    pub fn is_tripwire(self) -> bool {
        TRIPWIRES.iter().any(|tripwire| tripwire.hold == Some(self) && tripwire.is_fault)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Running,
    Halted,
}

/// The gate's answer, as `gate --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    #[serde(rename = "loop")]
    pub name: LoopName,
    pub verdict: Verdict,
    pub iteration: u64,
    pub halted_by: Vec<Hold>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub saved: bool,
    pub disk: Option<DiskReport>,
}

/// Asks the tripwires that are `wanted`.
pub(crate) fn check(inputs: &GateInputs, wanted: impl Fn(&Tripwire) -> bool) -> Findings {
    let mut findings = Findings::default();
    for tripwire in TRIPWIRES.iter().filter(|tripwire| wanted(tripwire)) {
        findings.add(tripwire, (tripwire.check)(inputs));
    }
    findings
}
