//! What keeps a loop from running away: a budget, and a breaker for iterations that achieve nothing.

use serde::{Deserialize, Serialize};

use super::breaker::Breaker;
use super::outcome::Outcome;
use super::step::Cx;
use super::time::{Span, Wall};

const BUDGET_WINDOW: Span = Span::hours(24);
/// Costs this close together are stored as one, at the later time, which bounds the state.
const BUCKET: i64 = 10 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Brakes {
    /// In millionths of a dollar, so that ten times 0.1 is 1.
    spent: Vec<(Wall, u64)>,
    pub(super) failures: u32,
    /// Since the last productive iteration.
    noops: u32,
    pub(super) breaker: Breaker,
}

fn micros(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

impl Brakes {
    pub(super) fn spend(&mut self, dollars: f64, now: Wall) {
        self.spent.retain(|(at, _)| now.since(*at) < BUDGET_WINDOW);
        let earlier = self.spent.pop_if(|(at, _)| at.0 / BUCKET == now.0 / BUCKET).map_or(0, |(_, amount)| amount);
        self.spent.push((now, earlier.saturating_add(micros(dollars))));
    }

    /// A cost from the future, after the clock was set back, must still age out.
    pub(super) fn settle(&mut self, now: Wall) {
        self.spent.iter_mut().for_each(|(at, _)| *at = now.min(*at));
    }

    fn recent(&self, now: Wall) -> impl DoubleEndedIterator<Item = &(Wall, u64)> {
        self.spent.iter().filter(move |(at, _)| now.since(*at) < BUDGET_WINDOW)
    }

    /// Dollars in the last 24 hours.
    pub fn spent(&self, now: Wall) -> f64 {
        self.recent(now).fold(0.0, |sum, (_, amount)| sum + *amount as f64) / 1e6
    }

    pub(super) fn over_budget(&self, max_cost: Option<f64>, now: Wall) -> Option<String> {
        let (max_cost, mut newer) = (max_cost?, 0_u64);
        let (decisive, _) = self.recent(now).rev().find(|(_, amount)| {
            newer = newer.saturating_add(*amount);
            newer >= micros(max_cost)
        })?;
        let (spent, left) = (self.spent(now), (*decisive + BUDGET_WINDOW).since(now));
        Some(format!("${spent:.2} spent in 24 hours, and max_cost is ${max_cost:.2}; there is room again in {left}"))
    }

    pub(super) fn reset(&mut self) {
        *self = Self { spent: std::mem::take(&mut self.spent), ..Self::default() };
    }

    pub(super) fn count(&mut self, outcome: Outcome, reason: &str, cx: &Cx) {
        let policy = &cx.policy.run;
        let (streak, most, what) = match outcome {
            Outcome::Productive | Outcome::Completed => return self.reset(),
            Outcome::Limited | Outcome::Interrupted | Outcome::Skipped => return,
            Outcome::Failed | Outcome::Hung => (&mut self.failures, policy.max_failures, "failed"),
            Outcome::Noop | Outcome::Blocked => {
                self.failures = 0;
                (&mut self.noops, policy.max_noops, "changed nothing")
            }
        };
        *streak = streak.saturating_add(1);
        if most > 0 && *streak >= most {
            self.breaker.trip(
                format!("{streak} iterations in a row {what} (the last: {reason})"),
                cx.policy.ladder.breaker_retry,
                cx.now,
            );
        } else {
            self.breaker.close();
        }
    }
}
