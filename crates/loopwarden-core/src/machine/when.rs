//! Points in time, as people type them.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::screen::{Zones, next_clock_time};
use super::text::excerpt;
use super::time::Wall;
use super::units::Invalid;

/// A date, a date and time with or without a zone, or epoch seconds.
pub fn parse_absolute(text: &str, zones: &dyn Zones) -> Option<Wall> {
    let text = text.trim();
    if let Ok(seconds @ 100_000_000..) = text.trim_start_matches('@').parse::<i64>() {
        return Some(Wall::from_seconds(seconds));
    }
    let local = || zones.local().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse::<Timestamp>().ok().or_else(local).map(Wall::from)
}

/// A time that is still to come. A time of day means the next time that the clock shows it.
pub fn parse_future(text: &str, now: Wall, zones: &dyn Zones) -> Result<Wall, Invalid> {
    let shown = excerpt(text, 60);
    match parse_absolute(text, zones).or_else(|| next_clock_time(text.trim(), now, zones)) {
        Some(time) if time > now => Ok(time),
        Some(time) => Err(Invalid(format!("`{shown}` was {} ago; give a time that is still to come", now.since(time)))),
        None => Err(Invalid(format!("`{shown}` is not a time; write it like 14:30, 3pm or 2026-04-15T10:57:00Z"))),
    }
}
