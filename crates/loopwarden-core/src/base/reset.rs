//! When a usage limit resets, from the words of its banner.

mod zone;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::{Date, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use regex::{Captures, Regex};
use xxhash_rust::xxh3::xxh3_64;

pub use self::zone::Zones;
use self::zone::{NamedZone, leading_zone};
use super::hours::DAY_NAMES;
use super::pattern::{Fit, compile};
use super::time::{Span, Wall};
use super::units::leading_span;

pub(crate) struct Reset {
    pub at: Wall,
    /// The same for the same banner, also while it counts down.
    pub wording: u64,
}

impl Reset {
    fn stated(at: Wall, words: &str) -> Self {
        Self { at: at.whole(), wording: xxh3_64(words.replace(' ', "").as_bytes()) }
    }
}

/// The wording of every reset that is given as a duration.
pub const COUNTDOWN: u64 = 1;
/// `resets 3pm` seen at five past three means a limit that is late in lifting, not tomorrow's.
const JUST_PAST: Span = Span::mins(30);
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const EPOCH_SECONDS_DIGITS: usize = 10;
const EPOCH_MILLISECONDS_DIGITS: usize = 13;

fn regex(pattern: &str) -> Regex {
    compile(pattern, Fit::Wrapped, true).expect("the tests of reset times use every pattern here")
}

/// The words that come just before a reset.
static CUE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(resets?|try again|regain access|available again|automatically|retry|until|\|):? (in|after|at|on)? ")
});
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    let month = format!("({})[a-z]*?\\.?", MONTHS.join("|"));
    let ordinal = "(st|nd|rd|th)?";
    regex(&format!(
        "^((?<day_word>today|tomorrow|{weekday})[a-z]*?,? )?\
         ((?<iso>\\d{{4}}-\\d\\d-\\d\\d)T?|(?<month>{month}) (?<day>\\d\\d?){ordinal}|(?<day2>\\d\\d?){ordinal} (?<month2>{month}))?\
         (,? (?<year>20\\d\\d))?,? (at )?\
         (?<hour>\\d\\d?)((:(?<minute>\\d\\d)(:(?<second>\\d\\d)(\\.\\d+)?)?) (?<half>[ap]\\.?m\\.?)?| (?<half2>[ap]\\.?m\\.?))",
        weekday = DAY_NAMES.map(|name| &name[..3]).join("|"),
    ))
});
static DAY: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        "^((?<iso>\\d{{4}}-\\d\\d-\\d\\d)|(?<month>{})[a-z]*\\.? (?<day>\\d\\d?)(st|nd|rd|th)?(, (?<year>20\\d\\d))?)",
        MONTHS.join("|")
    ))
});

pub(crate) fn parse(banner: &str, now: Wall, zones: &dyn Zones) -> Option<Reset> {
    CUE.find_iter(banner).find_map(|cue| leading_reset(&banner[cue.end()..], now, zones))
}

/// The reset that `text` starts with: a time, an epoch, a duration or a day.
fn leading_reset(text: &str, now: Wall, zones: &dyn Zones) -> Option<Reset> {
    if let Some(found) = MOMENT.captures(text) {
        return calendar_reset(found, text, now, zones);
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if matches!(digits, EPOCH_SECONDS_DIGITS | EPOCH_MILLISECONDS_DIGITS) {
        let seconds = &text[..EPOCH_SECONDS_DIGITS];
        let at = Wall::from_seconds(seconds.parse().ok()?);
        return Some(Reset::stated(at, seconds));
    }
    if let Some((span, _)) = leading_span(text) {
        return Some(Reset { at: (now + span).whole(), wording: COUNTDOWN });
    }
    calendar_reset(DAY.captures(text)?, text, now, zones)
}

/// `found` is at the start of `text`, and a zone may follow it.
fn calendar_reset(found: Captures, text: &str, now: Wall, zones: &dyn Zones) -> Option<Reset> {
    let (words, rest) = text.split_at(found.get(0)?.end());
    let zone = match leading_zone(rest, zones) {
        NamedZone::Known(zone) => zone,
        NamedZone::Absent => zones.local(),
        NamedZone::Unknown => return None,
    };
    let at = TimeWords(found).resolve(&zone, now, JUST_PAST)?;
    Some(Reset::stated(at, words))
}

/// `14:30`, `3pm UTC` or `tomorrow 9am`, and nothing else.
pub fn next_clock_time(text: &str, now: Wall, zones: &dyn Zones) -> Option<Wall> {
    let found = MOMENT.captures(text)?;
    let rest = text[found.get(0)?.end()..].trim();
    let zone = match leading_zone(rest, zones) {
        NamedZone::Known(zone) => zone,
        NamedZone::Absent if rest.is_empty() => zones.local(),
        NamedZone::Absent | NamedZone::Unknown => return None,
    };
    TimeWords(found).resolve(&zone, now, Span::ZERO)
}

/// 1 for `Jan` or `january`.
pub(super) fn month_number(word: &str) -> Option<i8> {
    let word = word.to_ascii_lowercase();
    let index = MONTHS.iter().position(|name| word.starts_with(name))?;
    Some(index as i8 + 1)
}

/// A match of [`MOMENT`] or [`DAY`].
struct TimeWords<'a>(Captures<'a>);

impl TimeWords<'_> {
    /// The first of these groups that took part, in lower case.
    fn text(&self, groups: &[&str]) -> Option<String> {
        let found = groups.iter().find_map(|group| self.0.name(group))?;
        Some(found.as_str().to_ascii_lowercase())
    }

    fn number(&self, groups: &[&str]) -> Option<i8> {
        self.text(groups)?.parse().ok()
    }

    /// A time with no date is the next such time, or one that is no more than `slack` ago.
    fn resolve(&self, zone: &TimeZone, now: Wall, slack: Span) -> Option<Wall> {
        let time = self.time()?;
        let today = zone.to_datetime(now.timestamp()).date();
        let instants_on = |date: Date| instants(zone, date, time);
        if let Some(iso) = self.text(&["iso"]) {
            return instants_on(iso.parse().ok()?).first().copied();
        }
        if let Some(month) = self.text(&["month", "month2"]) {
            let dates = self.dates_in(month_number(&month)?, today)?;
            // With no year it is the nearest such date, which may be last week's or next January's.
            return dates.into_iter().flat_map(instants_on).min_by_key(|at| at.0.abs_diff(now.0));
        }
        let days = |range: RangeInclusive<i32>| range.filter_map(|n| today.checked_add(n.days()).ok());
        let dates: Vec<Date> = match self.text(&["day_word"]).as_deref() {
            Some("today") => return instants_on(today).first().copied(),
            Some("tomorrow") => days(1..=1).collect(),
            Some(name) => days(-1..=8).filter(|date| weekday_name(*date).starts_with(name)).collect(),
            None => days(-1..=2).collect(),
        };
        dates.into_iter().flat_map(instants_on).find(|at| *at >= now - slack)
    }

    fn time(&self) -> Option<Time> {
        let mut hour = self.number(&["hour"]).unwrap_or(0);
        if let Some(half) = self.text(&["half", "half2"])
            && (1..=12).contains(&hour)
        {
            let start_of_half = if half.starts_with('p') { 12 } else { 0 };
            hour = start_of_half + hour % 12;
        }
        let minute = self.number(&["minute"]).unwrap_or(0);
        let second = self.number(&["second"]).unwrap_or(0);
        Time::new(hour, minute, second, 0).ok()
    }

    /// The day in the year that is given, or else in each of the years around `today`.
    fn dates_in(&self, month: i8, today: Date) -> Option<Vec<Date>> {
        let years = match self.text(&["year"]) {
            Some(year) => vec![year.parse().ok()?],
            None => vec![today.year() - 1, today.year(), today.year() + 1],
        };
        let day = self.number(&["day", "day2"])?;
        Some(years.into_iter().filter_map(|year| Date::new(year, month, day).ok()).collect())
    }
}

fn weekday_name(date: Date) -> &'static str {
    DAY_NAMES[date.weekday().to_monday_zero_offset() as usize]
}

/// When the clocks of `zone` show this time: twice on the night that they go back.
fn instants(zone: &TimeZone, date: Date, time: Time) -> Vec<Wall> {
    let civil = date.to_datetime(time);
    let offsets = match zone.to_ambiguous_timestamp(civil).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => vec![offset],
        AmbiguousOffset::Fold { before, after } => vec![before, after],
    };
    offsets.into_iter().filter_map(|offset| offset.to_timestamp(civil).ok()).map(Wall::from).collect()
}
