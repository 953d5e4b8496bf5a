//! The `hours` tripwire. It fails open.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::base::hours::Hours;
use crate::base::time::{Span, Wall};

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::wait(Hold::Hours, check, "the start of its hours, or starting the loop with other `hours`");

#[derive(Clone, Debug)]
pub struct LocalHours {
    pub hours: Hours,
    pub zone: TimeZone,
}

/// The time outside the hours that is under way, or comes next. It is stored as moments, so a command with another
/// config or time zone reads it as the loop's supervisor does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OffHours {
    hours: String,
    from: Wall,
    until: Wall,
    /// How much later than `expect_every` says the next run may come.
    pub(crate) delay: Span,
}

impl LocalHours {
    /// `None` if the hours never end.
    pub(crate) fn off_hours(&self, now: Wall, delay: Span) -> Option<OffHours> {
        let mut openings = self.hours.openings(now, &self.zone);
        let first = openings.next()?;
        let is_open = first.from <= now;
        let (from, until) = if is_open { (first.until, openings.next()?.from) } else { (Wall::EPOCH, first.from) };
        Some(OffHours { hours: self.hours.to_string(), from, until, delay })
    }

    /// A run that is due outside the hours has a whole period from their start, or until their end.
    pub(crate) fn delay_of_run(&self, last_run: Wall, every: Span) -> Span {
        let due = last_run + every;
        match self.hours.openings(due, &self.zone).next() {
            Some(next) if next.from > due => (next.from + every).min(next.until).since(due),
            _ => Span::ZERO,
        }
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let Some(off) = inputs.off_hours.filter(|off| (off.from..off.until).contains(&inputs.now)) else {
        return Vec::new();
    };
    let evidence = format!("outside its hours ({}), which start in {}", off.hours, off.until.since(inputs.now));
    vec![Finding::new(Level::Hold, evidence).until(off.until)]
}
