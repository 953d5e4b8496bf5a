//! Points in time, as people type them.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};

use super::hours::DAY_NAMES;
use super::reset::{Zones, month_number, next_clock_time};
use super::text::{excerpt, split_while};
use super::time::{Span, Wall};
use super::units::Invalid;

/// Of a value that is quoted in an error.
const LONGEST_SHOWN: usize = 60;
/// A smaller number may be a date, such as 20260415.
const FIRST_EPOCH: i64 = 100_000_000;

/// A date, a date and time with or without a zone, or epoch seconds.
pub fn parse_absolute(text: &str, zones: &dyn Zones) -> Option<Wall> {
    let text = text.trim();
    if let Ok(seconds @ FIRST_EPOCH..) = text.trim_start_matches('@').parse() {
        return Some(Wall::from_seconds(seconds));
    }
    if let Ok(timestamp) = text.parse::<Timestamp>() {
        return Some(timestamp.into());
    }
    let local: DateTime = text.parse().ok()?;
    zones.local().to_timestamp(local).ok().map(Wall::from)
}

/// A date in any of its usual spellings, with a time and a zone or without. One that could be two dates is refused.
pub fn parse_date(text: &str, zones: &dyn Zones) -> Result<Wall, Invalid> {
    if text.contains('-')
        && let Some(time) = parse_absolute(text, zones)
    {
        return Ok(time);
    }
    let invalid = || {
        let shown = excerpt(text, LONGEST_SHOWN);
        Invalid(format!("`{shown}` is not a date; write it like 2026-04-15 or 2026-04-15T10:00:00Z"))
    };
    let (words, rest) = split_date(text.trim()).ok_or_else(invalid)?;
    let Ok(words) = words.try_into() else { return parse_absolute(text, zones).ok_or_else(invalid) };
    let date = DateWords::in_order(words, text)?.date().ok_or_else(invalid)?;
    let time = match rest.trim_start_matches("at ").trim_start_matches('T') {
        "" => "0:00",
        time => time,
    };
    next_clock_time(&format!("{date} {time}"), Wall::EPOCH, zones).ok_or_else(invalid)
}

/// Up to three numbers and names, and the text after them. `None` if something else comes first.
fn split_date(text: &str) -> Option<(Vec<&str>, &str)> {
    let mut words = Vec::new();
    let mut rest = text;
    while words.len() < 3 && !rest.is_empty() {
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let (word, after) = split_while(rest, |c| if is_number { c.is_ascii_digit() } else { c.is_alphabetic() });
        if word.is_empty() {
            return None;
        }
        if is_number && words.is_empty() && word.len() == "YYYYMMDD".len() {
            words.extend([&word[..4], &word[4..6], &word[6..]]);
        } else if !is_filler(word) {
            words.push(word);
        }
        rest = after.trim_start_matches([' ', ',', '.', '/', '-']);
    }
    Some((words, rest))
}

fn is_filler(word: &str) -> bool {
    let start = word.get(..3).unwrap_or_default();
    let is_weekday = DAY_NAMES.iter().any(|name| name[..3].eq_ignore_ascii_case(start));
    is_weekday || ["st", "nd", "rd", "th", "of"].contains(&word)
}

struct DateWords<'a> {
    year: &'a str,
    month: &'a str,
    day: &'a str,
}

impl<'a> DateWords<'a> {
    /// Tells which of the three words of `text` is which.
    fn in_order([first, second, third]: [&'a str; 3], text: &str) -> Result<Self, Invalid> {
        let month_first = Self { month: first, day: second, year: third };
        let day_first = Self { day: first, month: second, year: third };
        let Ok(first_number) = first.parse::<i16>() else { return Ok(month_first) };
        if first.len() == "YYYY".len() {
            return Ok(Self { year: first, month: second, day: third });
        }
        let Ok(second_number) = second.parse::<i16>() else { return Ok(day_first) };
        if second_number > 12 {
            return Ok(month_first);
        }
        // Dots are only ever used with the day first.
        let has_dots = text.contains(&format!("{first}.{second}."));
        if first_number > 12 || first_number == second_number || has_dots {
            return Ok(day_first);
        }
        let shown = excerpt(text, LONGEST_SHOWN);
        Err(Invalid(format!(
            "`{shown}` could be day first or month first; write it like {third}-{second_number:02}-{first_number:02}"
        )))
    }

    fn date(&self) -> Option<Date> {
        let year = match self.year.parse().ok()? {
            short @ ..100 => 2000 + short,
            year => year,
        };
        let month = self.month.parse().ok().or_else(|| month_number(self.month))?;
        let day = self.day.parse().ok()?;
        Date::new(year, month, day).ok()
    }
}

/// The reader of clock times also serves banners, so it passes over whatever follows a zone. It has read all of
/// `text` if it refuses that text with a spoilt end.
fn read_whole(text: &str, read: impl Fn(&str) -> Option<Wall>) -> Option<Wall> {
    let (last, _) = text.char_indices().next_back()?;
    let spoilt = format!("{}???", &text[..last]);
    if read(&spoilt).is_some() { None } else { read(text) }
}

/// A time that is still to come. A time of day means the next time that the clock shows it.
pub fn parse_future(text: &str, now: Wall, zones: &dyn Zones) -> Result<Wall, Invalid> {
    let shown = excerpt(text, LONGEST_SHOWN);
    let read = |text: &str| parse_absolute(text, zones).or_else(|| next_clock_time(text, now, zones));
    match read_whole(text.trim(), read) {
        Some(time) if time > now => Ok(time),
        Some(time) => Err(Invalid(format!("`{shown}` was {} ago; give a time that is still to come", now.since(time)))),
        None => Err(Invalid(format!("`{shown}` is not a time; write it like 14:30, 3pm or 2026-04-15T10:57:00Z"))),
    }
}

/// A time that has been: a duration ago, a date, or the last time that the clock showed a time of day.
pub fn parse_past(text: &str, now: Wall, zones: &dyn Zones) -> Result<Wall, Invalid> {
    let shown = excerpt(text, LONGEST_SHOWN);
    let text = text.trim();
    let time = match text.trim_end_matches(" ago").parse::<Span>() {
        Ok(ago) => Some((now - ago).max(Wall::EPOCH)),
        Err(_) => read_whole(text, |text| {
            parse_absolute(text, zones)
                .or_else(|| parse_date(text, zones).ok())
                .or_else(|| next_clock_time(text, now - Span::hours(24), zones))
        }),
    };
    match time {
        Some(time) if time <= now => Ok(time),
        Some(_) => Err(Invalid(format!("`{shown}` is still to come; give a time that has been"))),
        None => Err(Invalid(format!("`{shown}` is not a duration or a time; write it like 12h, 22:00 or 2026-04-15"))),
    }
}
