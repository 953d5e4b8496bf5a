//! The hours of the week in which a loop may work, as people type them.

use std::str::FromStr;
use std::{fmt, iter};

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use super::text::excerpt;
use super::time::Wall;
use super::units::Invalid;

pub(super) const DAY_NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTES_IN_DAY: u32 = 24 * 60;
const EVERY_DAY: [bool; 7] = [true; 7];
/// A week holds each range once, and one may have begun the day before.
const DAYS_AHEAD: usize = 10;
const MOST_RANGES: usize = 100;
const LONGEST_RANGE: usize = 200;

/// One or more ranges, in local time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Hours(Vec<Range>);

#[derive(Clone, Debug, PartialEq)]
struct Range {
    text: String,
    /// The days on which it starts, from Monday.
    days: [bool; 7],
    /// In minutes after that day's midnight. The end may lie in the next day.
    start: u32,
    end: u32,
}

/// A stretch of time that lies within the hours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Opening {
    pub from: Wall,
    pub until: Wall,
}

impl Hours {
    /// Those that have not ended by `time`, for more than a week ahead. Ranges that touch are one opening.
    pub fn openings(&self, time: Wall, zone: &TimeZone) -> impl Iterator<Item = Opening> {
        let yesterday = zone.to_datetime(time.timestamp()).date().saturating_sub(1.day());
        let dates = yesterday.series(1.day()).take(DAYS_AHEAD);
        let mut pieces = dates.flat_map(move |date| self.starting_on(date, zone)).peekable();
        let openings = iter::from_fn(move || {
            let mut opening = pieces.next()?;
            while let Some(touching) = pieces.next_if(|piece| piece.from <= opening.until) {
                opening.until = opening.until.max(touching.until);
            }
            Some(opening)
        });
        openings.filter(move |opening| opening.until > time)
    }

    /// Earliest first.
    fn starting_on(&self, date: Date, zone: &TimeZone) -> Vec<Opening> {
        let mut pieces: Vec<Opening> = self.0.iter().filter_map(|range| range.on(date, zone)).collect();
        pieces.sort_by_key(|piece| piece.from);
        pieces
    }
}

impl Range {
    fn on(&self, date: Date, zone: &TimeZone) -> Option<Opening> {
        if !self.days[date.weekday().to_monday_zero_offset() as usize] {
            return None;
        }
        let moment = |minutes: u32| {
            let local = DateTime::from(date).checked_add(SignedDuration::from_mins(minutes.into())).ok()?;
            first_showing(local, zone).map(Wall::from)
        };
        let opening = Opening { from: moment(self.start)?, until: moment(self.end)? };
        (opening.from < opening.until).then_some(opening)
    }
}

/// When the clock first shows `local`, or jumps over it.
fn first_showing(local: DateTime, zone: &TimeZone) -> Option<Timestamp> {
    let candidates = zone.to_ambiguous_timestamp(local);
    let earlier = candidates.earlier().ok()?;
    match candidates.offset() {
        AmbiguousOffset::Gap { .. } => zone.following(earlier).next().map(|change| change.timestamp()),
        AmbiguousOffset::Unambiguous { .. } | AmbiguousOffset::Fold { .. } => Some(earlier),
    }
}

impl TryFrom<Vec<String>> for Hours {
    type Error = Invalid;

    fn try_from(ranges: Vec<String>) -> Result<Self, Invalid> {
        if ranges.is_empty() {
            return Err(Invalid("the list of hours is empty; remove the key to work at any hour".into()));
        }
        if ranges.len() > MOST_RANGES {
            return Err(Invalid(format!("the list of hours has more than {MOST_RANGES} ranges")));
        }
        ranges.iter().map(|range| range.parse()).collect::<Result<_, _>>().map(Self)
    }
}

impl From<Hours> for Vec<String> {
    fn from(hours: Hours) -> Self {
        hours.0.into_iter().map(|range| range.text).collect()
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<&str> = self.0.iter().map(|range| range.text.as_str()).collect();
        f.write_str(&texts.join(", "))
    }
}

impl FromStr for Range {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let shown = excerpt(text.trim(), 60);
        let invalid = |why: String| {
            Invalid(format!(
                "`{shown}` is not a range of hours: {why}; write it like 22:00-07:00 or Mon-Fri 22:00-07:00"
            ))
        };
        if text.chars().count() > LONGEST_RANGE {
            return Err(invalid(format!("it is longer than {LONGEST_RANGE} characters")));
        }
        let spelt = text.to_lowercase().replace(['–', '—'], "-").replace(" to ", "-");
        let (days, times) = spelt.split_at(spelt.find(|c: char| c.is_ascii_digit()).unwrap_or(spelt.len()));
        let days = days.trim().trim_end_matches([':', ',']);
        let days = if days.is_empty() && !times.is_empty() { EVERY_DAY } else { parse_days(days).map_err(invalid)? };
        let (start, end) = if times.is_empty() { (0, MINUTES_IN_DAY) } else { parse_times(times).map_err(invalid)? };
        // A trace stores the text, so it must stay whole.
        Ok(Self { text: excerpt(text.trim(), LONGEST_RANGE), days, start, end })
    }
}

/// Such as `mon-fri` or `sat, sun`.
fn parse_days(text: &str) -> Result<[bool; 7], String> {
    let mut days = [false; 7];
    for part in text.split(',').map(str::trim) {
        let (first, last) = match part {
            "weekdays" => ("mon", "fri"),
            "weekends" | "weekend" => ("sat", "sun"),
            "daily" => ("mon", "sun"),
            _ => part.split_once('-').unwrap_or((part, part)),
        };
        let first = parse_day(first)?;
        let more_days = (parse_day(last)? + 7 - first) % 7;
        for day in first..=first + more_days {
            days[day % 7] = true;
        }
    }
    Ok(days)
}

fn parse_day(word: &str) -> Result<usize, String> {
    let word = word.trim();
    let found = DAY_NAMES.iter().position(|name| word.len() >= 2 && name.starts_with(word));
    found.ok_or_else(|| format!("`{}` is no day of the week", excerpt(word, 20)))
}

fn parse_times(text: &str) -> Result<(u32, u32), String> {
    let Some((start, end)) = text.split_once('-') else {
        parse_time(text)?;
        return Err("it needs a start and an end".into());
    };
    if end.contains([',', ';']) {
        return Err("give several ranges as a list".into());
    }
    if end.trim_end().ends_with('m') && !start.trim_end().ends_with('m') && !start.contains(':') {
        return Err("give am or pm for the start too".into());
    }
    let start = parse_time(start)? % MINUTES_IN_DAY;
    let end = parse_time(end)?;
    if start == end {
        return Err("it starts when it ends, and a whole day is 00:00-24:00".into());
    }
    Ok((start, if end < start { end + MINUTES_IN_DAY } else { end }))
}

/// In minutes after midnight.
fn parse_time(text: &str) -> Result<u32, String> {
    let text = text.trim();
    minutes_of(text).ok_or_else(|| format!("`{}` is no time of day", excerpt(text, 20)))
}

fn minutes_of(text: &str) -> Option<u32> {
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (hour, minute) = digits.trim().split_once([':', '.']).unwrap_or((digits.trim(), "00"));
    let hour: u32 = hour.parse().ok().filter(|hour| *hour <= 24)?;
    let minute: u32 = minute.parse().ok().filter(|number| minute.len() == 2 && *number < 60)?;
    let hour = match (&text[digits.len()..], hour) {
        ("", _) => hour,
        ("am", 1..=12) => hour % 12,
        ("pm", 1..=12) => hour % 12 + 12,
        _ => return None,
    };
    Some(hour * 60 + minute).filter(|minutes| *minutes <= MINUTES_IN_DAY)
}
