//! The drift and gridlock tripwires.

use serde::{Deserialize, Serialize};

use super::gate::Hold;
use super::step::Cx;
use super::text::{count, excerpt};
use super::{Event, State};

/// One reading of the project's dashboards, tasks and timers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    /// The config has no tripwires, which clears only what the same project reported before.
    pub without_tripwires: bool,
    pub project: String,
    pub drifts: Vec<Drift>,
    pub gridlock: Option<Gridlock>,
    /// Why the tasks could not be read. What was known of gridlock then stands.
    pub unreadable: Option<String>,
    pub quiet_timers: Vec<String>,
    /// What has just been rewritten.
    pub repairs: Vec<String>,
}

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
    let (whole, _) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    // `1,5` is one and a half to some, so a comma is dropped only where it can be grouping thousands.
    let grouped = whole.split([',', '_']).skip(1).all(|group| group.len() == 3);
    text.trim().replace([',', '_'], "").parse().ok().filter(|number: &f64| grouped && number.is_finite())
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

/// Every unblocked task needs an operator's decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gridlock {
    evidence: String,
    /// With a lane open there is still work to do, so it only warns.
    lane_open: bool,
}

const MOST_NAMED: usize = 20;

impl Gridlock {
    pub(super) fn new(decisions: &[String], lane_open: bool) -> Self {
        let more = decisions
            .len()
            .checked_sub(MOST_NAMED + 1)
            .map(|more| format!(", and {} more", more + 1))
            .unwrap_or_default();
        let named = decisions[..decisions.len().min(MOST_NAMED)].join(", ");
        let evidence = format!(
            "gridlock: every unblocked task needs an operator; {} waiting: {named}{more}",
            count(decisions.len(), "decision")
        );
        Self { evidence, lane_open }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tripwires {
    survey: Survey,
    /// The agent may be the one who keeps the dashboard, so `run` gives it one iteration to mend a drift.
    chance: Chance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Chance {
    #[default]
    Unused,
    Running,
    /// The iteration is over, and the next reading tells whether it helped.
    Tried,
    Spent,
}

impl Tripwires {
    pub(super) fn project(&self) -> &str {
        &self.survey.project
    }

    pub(super) fn read(&mut self, survey: &Survey, cx: &mut Cx) {
        if survey.without_tripwires {
            if survey.project == self.survey.project {
                *self = Self::default();
            }
            return;
        }
        let gridlock = if survey.unreadable.is_some() { self.survey.gridlock.take() } else { survey.gridlock.clone() };
        self.survey = Survey { gridlock, repairs: Vec::new(), ..survey.clone() };
        if self.drifts(true).next().is_none() {
            self.chance = Chance::Unused;
        } else if self.chance == Chance::Tried {
            self.chance = Chance::Spent;
        }
        for repair in &survey.repairs {
            cx.record(Event::Warning { message: excerpt(repair, 300) });
        }
    }

    pub fn drifts(&self, halting: bool) -> impl Iterator<Item = &str> {
        self.survey.drifts.iter().filter(move |drift| drift.halts == halting).map(|drift| drift.evidence.as_str())
    }

    pub(super) fn iteration_starts(&mut self) {
        if self.drifts(true).next().is_some() {
            self.chance = Chance::Running;
        }
    }

    /// An iteration that was cut short was no chance.
    pub(super) fn iteration_ends(&mut self, fair: bool) {
        if self.chance == Chance::Running {
            self.chance = if fair { Chance::Tried } else { Chance::Unused };
        }
    }

    /// Drift is read again before the next iteration, and the agent gets another chance at it.
    pub(super) fn another_chance(&mut self) {
        self.chance = Chance::Unused;
    }

    pub(super) fn gridlock(&self, halting: bool) -> Option<&str> {
        self.survey
            .gridlock
            .as_ref()
            .filter(|gridlock| gridlock.lane_open != halting)
            .map(|gridlock| gridlock.evidence.as_str())
    }

    pub(super) fn quiet_timers(&self) -> &[String] {
        &self.survey.quiet_timers
    }

    pub(super) fn unreadable(&self) -> Option<&str> {
        self.survey.unreadable.as_deref()
    }
}

impl State {
    fn drift_is_excused(&self) -> bool {
        let finished = self.supervisor.is_none() && self.life.stopped.is_some() && self.run.last.is_some();
        (self.runner().is_some() || finished) && self.tripwires.chance != Chance::Spent
    }

    pub(super) fn tripped(&self) -> impl Iterator<Item = (Hold, String)> {
        let drifts =
            self.tripwires.drifts(true).filter(|_| !self.drift_is_excused()).map(|why| (Hold::Drift, why.to_owned()));
        drifts.chain(self.tripwires.gridlock(true).map(|why| (Hold::Gridlock, why.to_owned())))
    }

    pub(super) fn tripwire_warnings(&self) -> impl Iterator<Item = String> {
        let wires = &self.tripwires;
        let drifts = wires.drifts(false).chain(wires.drifts(true).filter(|_| self.drift_is_excused()));
        let timers = wires.quiet_timers().iter().map(String::as_str);
        drifts.chain(wires.gridlock(false)).chain(wires.unreadable()).chain(timers).map(str::to_owned)
    }
}
