//! The journal, summed up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use loopwarden_core::alert::{Cause, Severity};
use loopwarden_core::base::cost::add_cost;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::count;
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::base::units::Bytes;
use loopwarden_core::state::Condition;
use serde::Serialize;

use super::achieved::Achieved;
use crate::view::{minute, words};

/// Loops that meet the same trouble within this are one entry.
const GROUPED_WITHIN: Span = Span::mins(1);
const MOST_HALT_TIMES: usize = 7;

#[derive(Default, Serialize)]
pub struct History {
    pub loops: BTreeMap<String, LoopHistory>,
    /// Oldest first.
    pub incidents: Vec<Incident>,
    /// By mount point.
    pub volumes: BTreeMap<String, Curve>,
    /// What came of each task and lane.
    pub picks: BTreeMap<String, Tally>,
    /// Where the journal begins, if it has dropped a part of the time that was asked for.
    pub cut_at: Option<Wall>,
}

#[derive(Clone, Default, Serialize)]
pub struct Tally {
    pub outcomes: BTreeMap<Outcome, u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Default, Serialize)]
pub struct LoopHistory {
    #[serde(flatten)]
    pub tally: Tally,
    /// Each state with its start. It lasts until the next.
    pub states: Vec<(Wall, Condition)>,
    #[serde(flatten)]
    pub achieved: Achieved,
}

#[derive(Serialize)]
pub struct Incident {
    pub id: String,
    #[serde(rename = "loop")]
    pub name: String,
    pub cause: Cause,
    pub severity: Severity,
    /// A notice has no end.
    #[serde(rename = "notice")]
    pub is_notice: bool,
    pub since: Wall,
    pub resolved: Option<Wall>,
    pub evidence: String,
    pub actions: Vec<String>,
    pub findings: Vec<String>,
    /// The one that explains it best, if any does.
    pub iteration: Option<u64>,
}

#[derive(Default, Serialize)]
pub struct Curve {
    pub halt_below: u64,
    pub warn_below: u64,
    /// Bytes, oldest first.
    pub free: Vec<(Wall, u64)>,
    pub halts: Vec<Wall>,
}

/// `None` only if neither is known.
pub fn add_costs(sum: Option<f64>, cost: Option<f64>) -> Option<f64> {
    let Some(cost) = cost else { return sum };
    Some(add_cost(sum.unwrap_or(0.0), cost))
}

impl History {
    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        for LoopHistory { tally, .. } in self.loops.values() {
            for (outcome, count) in &tally.outcomes {
                *total.outcomes.entry(*outcome).or_default() += count;
            }
            total.cost_usd = add_costs(total.cost_usd, tally.cost_usd);
        }
        total
    }

    /// `None` also if loops have different tasks by this id.
    pub fn title_of(&self, id: &str) -> Option<&str> {
        let mut titles = self.loops.values().filter_map(|history| history.achieved.titles.get(id));
        let first = titles.next()?;
        if titles.all(|title| title == first) { Some(first) } else { None }
    }

    /// Newest first. No group is empty.
    pub fn incident_groups(&self) -> Vec<Vec<&Incident>> {
        let mut groups: Vec<Vec<&Incident>> = Vec::new();
        for incident in &self.incidents {
            let mut recent =
                groups.iter_mut().rev().take_while(|group| incident.since.since(group[0].since) <= GROUPED_WITHIN);
            match recent.find(|group| incident.shares_cause_with(group[0])) {
                Some(group) => group.push(incident),
                None => groups.push(vec![incident]),
            }
        }
        groups.reverse();
        groups
    }
}

impl Incident {
    fn shares_cause_with(&self, other: &Self) -> bool {
        self.cause.is_shared() && self.cause == other.cause && self.name != other.name
    }
}

impl Tally {
    pub fn add_iteration(&mut self, outcome: Outcome, cost: Option<f64>) {
        *self.outcomes.entry(outcome).or_default() += 1;
        self.cost_usd = add_costs(self.cost_usd, cost);
    }

    pub fn iterations(&self) -> u64 {
        self.outcomes.values().sum()
    }

    /// Such as `12 productive, 1 hung`.
    pub fn describe(&self) -> String {
        self.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect::<Vec<_>>().join(", ")
    }

    pub fn cost(&self) -> Option<String> {
        self.cost_usd.map(words::dollars)
    }

    pub fn describe_with_cost(&self) -> String {
        match self.cost() {
            Some(cost) => format!("{}; {cost}", self.describe()),
            None => self.describe(),
        }
    }
}

impl LoopHistory {
    /// Each state with its start and its end.
    pub fn spans(&self, end: Wall) -> impl Iterator<Item = (Wall, Wall, Condition)> {
        let ends = self.states.iter().skip(1).map(|(start, _)| *start).chain([end]);
        self.states.iter().zip(ends).map(|(&(start, state), end)| (start, end, state))
    }

    /// Longest first.
    fn time_by_state(&self, end: Wall) -> Vec<(Condition, Span)> {
        let mut sums = BTreeMap::<Condition, Span>::new();
        for (start, end, state) in self.spans(end) {
            let sum = sums.entry(state).or_default();
            *sum = *sum + end.since(start);
        }
        let mut sums: Vec<_> = sums.into_iter().collect();
        sums.sort_by_key(|(_, time)| Reverse(*time));
        sums
    }

    /// Such as `working 6h, quiet 2h`.
    pub fn describe_time(&self, end: Wall) -> String {
        let describe = |(state, time)| format!("{} {time}", words::state(state));
        let lasting =
            self.time_by_state(end).into_iter().filter(|(state, time)| *time > Span::ZERO || state.is_trouble());
        lasting.map(describe).collect::<Vec<_>>().join(", ")
    }
}

impl Curve {
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if let Some((_, free)) = self.free.last() {
            parts.push(format!("last {} free", Bytes(*free)));
        }
        if let Some((at, free)) = self.free.iter().min_by_key(|(_, free)| *free) {
            parts.push(format!("lowest {} at {}", Bytes(*free), minute(*at)));
        }
        parts.push(format!("halts below {}, warns below {}", Bytes(self.halt_below), Bytes(self.warn_below)));
        if !self.halts.is_empty() {
            let times: Vec<String> = self.halts.iter().take(MOST_HALT_TIMES).map(|at| minute(*at)).collect();
            parts.push(format!("{}, at {}", count(self.halts.len(), "halt"), times.join(", ")));
        }
        parts.join("; ")
    }
}
