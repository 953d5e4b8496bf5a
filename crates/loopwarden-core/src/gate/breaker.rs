//! A circuit breaker that closes again by itself.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::base::text::count;
use crate::base::time::{Span, Wall};

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::fault(Hold::Breaker, check, "a try that succeeds, or `loopwarden resume`");

const LONGEST_OPEN: Span = Span::hours(6);

/// Once tripped it blocks for a while, then lets one try through. If that fails, it blocks for twice as long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breaker(Option<Tripped>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tripped {
    /// The cause, and the reason of the last failure, which may quote the agent.
    why: String,
    #[serde(default)]
    cause: Option<TripCause>,
    at: Wall,
    wait: Span,
}

/// What there were too many of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TripCause {
    Failures(u32),
    Noops(u32),
    Restarts(u32),
}

impl fmt::Display for TripCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failures(streak) => write!(f, "{streak} iterations in a row failed"),
            Self::Noops(streak) => write!(f, "{streak} iterations in a row changed nothing"),
            Self::Restarts(restarts) => write!(f, "{} did not keep it working", count(*restarts, "restart")),
        }
    }
}

impl Breaker {
    pub(crate) fn trip(&mut self, cause: TripCause, last_reason: &str, first_wait: Span, now: Wall) {
        let wait = match &self.0 {
            Some(last) => last.wait.times(2).min(LONGEST_OPEN).max(first_wait),
            None => first_wait,
        };
        let why = match cause {
            TripCause::Failures(_) | TripCause::Noops(_) => format!("{cause} (the last: {last_reason})"),
            TripCause::Restarts(_) => format!("{cause} ({last_reason})"),
        };
        self.0 = Some(Tripped { why, cause: Some(cause), at: now, wait });
    }

    /// Unless it would let one through sooner.
    pub(crate) fn allow_try_at(&mut self, time: Wall) {
        if let Some(tripped) = &mut self.0 {
            tripped.wait = tripped.wait.min(time.since(tripped.at));
        }
    }

    pub(crate) fn close(&mut self) {
        self.0 = None;
    }

    /// Also while a try is being let through.
    pub(crate) fn is_tripped(&self) -> bool {
        self.0.is_some()
    }

    /// When the next try is allowed, if that is still to come. A clock set back must not lengthen the wait.
    pub(crate) fn blocks_until(&self, now: Wall) -> Option<Wall> {
        let tripped = self.0.as_ref()?;
        let until = tripped.at + tripped.wait;
        (tripped.at..until).contains(&now).then_some(until)
    }

    pub(crate) fn reason(&self, now: Wall) -> Option<String> {
        let why = &self.0.as_ref()?.why;
        Some(match self.blocks_until(now) {
            Some(until) => {
                format!("breaker open: {why}; one more try in {}, or on `loopwarden resume`", until.since(now))
            }
            None => format!("breaker half open: {why}; one try is let through"),
        })
    }

    pub(crate) fn reason_without_excerpt(&self, now: Wall) -> Option<String> {
        let cause = self.0.as_ref()?.cause?;
        let position = if self.blocks_until(now).is_some() { "open" } else { "half open" };
        Some(format!("breaker {position}: {cause}"))
    }

    fn hold(&self, now: Wall) -> Option<Finding> {
        let until = self.blocks_until(now)?;
        Some(Finding::new(Level::Hold, self.reason(now)?).until(until))
    }
}

/// These findings have no cause, since the incident outlasts the hold: it stays open through the next try.
fn check(inputs: &GateInputs) -> Vec<Finding> {
    let breakers = [inputs.restart_breaker, inputs.brakes.breaker()];
    breakers.into_iter().filter_map(|breaker| breaker.hold(inputs.now)).collect()
}
