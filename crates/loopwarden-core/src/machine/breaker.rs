//! A circuit breaker that closes again by itself.

use serde::{Deserialize, Serialize};

use super::time::{Span, Wall};

const LONGEST_OPEN: Span = Span::hours(6);

/// Once tripped it blocks for a while, then lets one try through. If that fails, it blocks for twice as long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breaker(Option<Tripped>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tripped {
    why: String,
    at: Wall,
    wait: Span,
}

impl Breaker {
    pub(super) fn trip(&mut self, why: String, first_wait: Span, now: Wall) {
        let wait = self.0.as_ref().map_or(first_wait, |last| last.wait.times(2).min(LONGEST_OPEN).max(first_wait));
        self.0 = Some(Tripped { why, at: now, wait });
    }

    pub(super) fn close(&mut self) {
        self.0 = None;
    }

    /// Also while a try is being let through.
    pub(super) fn is_tripped(&self) -> bool {
        self.0.is_some()
    }

    /// When the next try is allowed, if that is still to come. A clock set back must not lengthen the wait.
    pub(super) fn blocks_until(&self, now: Wall) -> Option<Wall> {
        self.0.as_ref().filter(|open| open.at <= now).map(|open| open.at + open.wait).filter(|until| now < *until)
    }

    pub(super) fn reason(&self, now: Wall) -> Option<String> {
        let why = &self.0.as_ref()?.why;
        Some(match self.blocks_until(now) {
            Some(until) => {
                format!("breaker open: {why}; one more try in {}, or on `loopwarden resume`", until.since(now))
            }
            None => format!("breaker half open: {why}; one try is let through"),
        })
    }
}
