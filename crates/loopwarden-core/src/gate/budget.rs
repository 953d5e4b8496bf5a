//! The `max_cost` tripwire: what a loop may spend in 24 hours.

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::alert::Cause;
use crate::base::time::{Span, Wall};

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::fault(Hold::Budget, check, "older spending leaving the 24 hours, or a higher max_cost").refusing_tools();

const WINDOW: Span = Span::hours(24);
/// Costs this close together are stored as one, at the later time, which bounds the state.
const BUCKET_MILLIS: i64 = 10 * 60 * 1000;

/// Recent costs, oldest first. They are in millionths of a dollar, so that ten times 0.1 is 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spending(Vec<(Wall, u64)>);

fn micros(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

impl Spending {
    pub fn add(&mut self, dollars: f64, now: Wall) {
        self.0.retain(|(at, _)| now.since(*at) < WINDOW);
        let same_bucket = self.0.pop_if(|(at, _)| at.0 / BUCKET_MILLIS == now.0 / BUCKET_MILLIS);
        let earlier = same_bucket.map_or(0, |(_, amount)| amount);
        self.0.push((now, earlier.saturating_add(micros(dollars))));
    }

    /// A cost from the future, after the clock was set back, must still age out.
    pub fn clamp_to(&mut self, now: Wall) {
        for (at, _) in &mut self.0 {
            *at = now.min(*at);
        }
    }

    fn recent(&self, now: Wall) -> impl DoubleEndedIterator<Item = &(Wall, u64)> {
        self.0.iter().filter(move |(at, _)| now.since(*at) < WINDOW)
    }

    pub fn dollars(&self, now: Wall) -> f64 {
        self.recent(now).fold(0.0, |sum, (_, amount)| sum + *amount as f64) / 1e6
    }

    /// When there is room under `max_cost` again, if there is none now.
    fn exceeds_until(&self, max_cost: f64, now: Wall) -> Option<Wall> {
        let mut since_then = 0_u64;
        for (at, amount) in self.recent(now).rev() {
            since_then = since_then.saturating_add(*amount);
            if since_then >= micros(max_cost) {
                return Some(*at + WINDOW);
            }
        }
        None
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let spending = &inputs.brakes.spent;
    let Some(max_cost) = inputs.timing.max_cost else { return Vec::new() };
    let Some(room_at) = spending.exceeds_until(max_cost, inputs.now) else { return Vec::new() };
    let spent = spending.dollars(inputs.now);
    let left = room_at.since(inputs.now);
    let evidence =
        format!("${spent:.2} spent in 24 hours, and max_cost is ${max_cost:.2}; there is room again in {left}");
    vec![Finding::new(Level::Hold, evidence).paged_as(Cause::Budget)]
}
