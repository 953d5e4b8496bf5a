//! What a tripwire is given, and what it answers. The gate, the status, pages, hooks and freezing read only this.

use super::Hold;
use super::brakes::Brakes;
use super::breaker::Breaker;
use super::disk::Disk;
use super::fallback::Commands;
use super::hours::OffHours;
use super::limit::Limits;
use super::memory::Memory;
use super::overage::{OnOverage, Overage};
use super::survey::Tripwires;
use super::unreadable::Unreadable;
use crate::alert::Cause;
use crate::base::list::join_clauses;
use crate::base::time::Wall;
use crate::base::timing::Timing;

type Check = fn(&GateInputs) -> Vec<Finding>;

/// One row of the table.
pub(crate) struct Tripwire {
    /// `None` for one that only ever warns.
    pub hold: Option<Hold>,
    pub check: Check,
    /// Its hold means that something is wrong, so the loop is `halted`.
    pub is_fault: bool,
    /// While it holds, hooks refuse the agent's tool calls.
    pub refuses_tools: bool,
    /// While it holds, `run` freezes its command.
    pub freezes: bool,
    /// What would lift its hold, for `status`.
    pub clears_with: &'static str,
}

impl Tripwire {
    pub(super) const fn warning(check: Check) -> Self {
        Self { hold: None, check, is_fault: false, refuses_tools: false, freezes: false, clears_with: "" }
    }

    /// It closes the gate, though nothing is wrong.
    pub(super) const fn wait(hold: Hold, check: Check, clears_with: &'static str) -> Self {
        Self { hold: Some(hold), clears_with, ..Self::warning(check) }
    }

    pub(super) const fn fault(hold: Hold, check: Check, clears_with: &'static str) -> Self {
        Self { is_fault: true, ..Self::wait(hold, check, clears_with) }
    }

    pub(super) const fn refusing_tools(self) -> Self {
        Self { refuses_tools: true, ..self }
    }

    pub(super) const fn freezing(self) -> Self {
        Self { freezes: true, ..self }
    }

    /// The operator has asked for this wait, and it ends by itself.
    pub fn is_planned_wait(&self) -> bool {
        matches!(self.hold, Some(Hold::Hours | Hold::Quota))
    }
}

/// The parts of a loop's state that tripwires read.
pub(crate) struct GateInputs<'a> {
    pub now: Wall,
    pub timing: &'a Timing,
    pub disk: &'a Disk,
    pub surveyed: &'a Tripwires,
    pub unreadable: &'a Unreadable,
    pub brakes: &'a Brakes,
    /// The breaker for restarts. The one for iterations is in `brakes`.
    pub restart_breaker: &'a Breaker,
    pub limits: &'a Limits,
    pub memory: &'a Memory,
    pub off_hours: Option<&'a OffHours>,
    pub commands: &'a Commands,
    pub overage: Option<Overage>,
    pub on_overage: OnOverage,
    /// The iteration that starts next.
    pub upcoming_iteration: u64,
    /// The operator's reason, which may be empty.
    pub pause: Option<&'a str>,
    pub is_command_frozen: bool,
    /// `run` starts this loop's iterations, and so can ask its agent to mend something.
    pub is_under_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Level {
    /// It closes the gate.
    Hold,
    /// It would close the gate, but the agent gets a chance to mend it. It is shown as a warning, and opens no
    /// incident, but one that is open stays so.
    Excused,
    Warning,
}

pub(crate) struct Finding {
    pub level: Level,
    pub evidence: String,
    /// What it is paged as, if it is.
    pub cause: Option<Cause>,
    /// When it lapses by itself.
    pub until: Option<Wall>,
}

impl Finding {
    pub fn new(level: Level, evidence: impl Into<String>) -> Self {
        Self { level, evidence: evidence.into(), cause: None, until: None }
    }

    pub fn paged_as(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn until(self, until: Wall) -> Self {
        Self { until: Some(until), ..self }
    }
}

/// What the tripwires say at one moment.
#[derive(Default)]
pub(crate) struct Findings(Vec<(&'static Tripwire, Finding)>);

impl Findings {
    pub(super) fn add(&mut self, tripwire: &'static Tripwire, findings: Vec<Finding>) {
        self.0.extend(findings.into_iter().map(|finding| (tripwire, finding)));
    }

    pub fn all(&self) -> impl Iterator<Item = &Finding> {
        self.0.iter().map(|(_, finding)| finding)
    }

    /// The findings that close the gate, of the tripwires that are `wanted`.
    fn holds(&self, wanted: impl Fn(&Tripwire) -> bool) -> impl Iterator<Item = &(&'static Tripwire, Finding)> {
        self.0.iter().filter(move |(tripwire, finding)| finding.level == Level::Hold && wanted(tripwire))
    }

    /// The evidence of the holds of the tripwires that are `wanted`.
    pub fn reasons(&self, wanted: impl Fn(&Tripwire) -> bool) -> Vec<String> {
        self.holds(wanted).map(|(_, finding)| finding.evidence.clone()).collect()
    }

    /// Likewise as one sentence, if any holds.
    pub fn reason(&self, wanted: impl Fn(&Tripwire) -> bool) -> Option<String> {
        join_clauses(self.holds(wanted).map(|(_, finding)| finding.evidence.clone()))
    }

    /// When the last of those holds that lapse by themselves does so.
    pub fn lapse_at(&self, wanted: impl Fn(&Tripwire) -> bool) -> Option<Wall> {
        self.holds(wanted).filter_map(|(_, finding)| finding.until).max()
    }

    pub fn halted_by(&self) -> Vec<Hold> {
        let mut holds: Vec<Hold> = self.holds(|_| true).filter_map(|(tripwire, _)| tripwire.hold).collect();
        holds.dedup();
        holds
    }

    pub fn has_hold(&self, wanted: impl Fn(&Tripwire) -> bool) -> bool {
        self.holds(wanted).next().is_some()
    }

    /// What would lift each hold of the tripwires that are `wanted`.
    pub fn remedies(&self, wanted: impl Fn(&Tripwire) -> bool) -> Vec<&'static str> {
        let mut remedies: Vec<&str> = self.holds(wanted).map(|(tripwire, _)| tripwire.clears_with).collect();
        remedies.dedup();
        remedies
    }

    pub fn warnings(&self) -> Vec<String> {
        let warnings = self.all().filter(|finding| finding.level != Level::Hold);
        warnings.map(|finding| finding.evidence.clone()).collect()
    }
}
