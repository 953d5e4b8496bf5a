//! The time zone that follows a time of day in a text.

use jiff::tz::{Offset, TimeZone};

/// The time zone database, which is made of files and so belongs to the caller.
pub trait Zones {
    fn local(&self) -> TimeZone;
    fn get(&self, name: &str) -> Option<TimeZone>;
}

const SECONDS_IN_QUARTER: i32 = 15 * 60;
/// Hours east of UTC, in quarters. `IST` and `CST` have other meanings too; these are the ones that clients print.
#[rustfmt::skip]
const ABBREVIATIONS: [(&str, i8); 30] = [
    ("UTC", 0), ("GMT", 0), ("Z", 0), ("BST", 4), ("WEST", 4), ("WET", 0), ("CEST", 8), ("CET", 4), ("EEST", 12),
    ("EET", 8), ("MSK", 12), ("IST", 22), ("SGT", 32), ("JST", 36), ("KST", 36), ("AEST", 40), ("AEDT", 44),
    ("NZST", 48), ("NZDT", 52), ("EDT", -16), ("EST", -20), ("CDT", -20), ("CST", -24), ("MDT", -24), ("MST", -28),
    ("PDT", -28), ("PST", -32), ("AKDT", -32), ("AKST", -36), ("HST", -40),
];

pub(super) enum NamedZone {
    Known(TimeZone),
    /// A place that the database does not have.
    Unknown,
    Absent,
}

pub(super) fn leading_zone(text: &str, zones: &dyn Zones) -> NamedZone {
    let name = leading_zone_name(text.trim_start());
    if let Some(offset) = fixed_offset(name) {
        return NamedZone::Known(TimeZone::fixed(offset));
    }
    let name = match name {
        "PT" => "America/Los_Angeles",
        "ET" => "America/New_York",
        name => name,
    };
    let is_place = name.contains('/') && name.starts_with(|c: char| c.is_ascii_uppercase());
    if !is_place {
        return NamedZone::Absent;
    }
    zones.get(&name.replace(' ', "")).map_or(NamedZone::Unknown, NamedZone::Known)
}

/// The part of `text` that would be the name of a zone.
fn leading_zone_name(text: &str) -> &str {
    if let Some(rest) = text.strip_prefix('(')
        && let Some((name, _)) = rest.split_once(')')
    {
        return name;
    }
    let word = text.split([' ', ',', '.', ')']).next().unwrap_or_default();
    // The next line may follow with no space between.
    for (abbreviation, _) in ABBREVIATIONS {
        if abbreviation.len() > 2
            && let Some(rest) = word.strip_prefix(abbreviation)
            && !rest.starts_with(['+', '-'])
        {
            return abbreviation;
        }
    }
    word
}

/// `UTC+2`, `-08:00`, `CEST`.
fn fixed_offset(name: &str) -> Option<Offset> {
    if let Some((_, quarters)) = ABBREVIATIONS.iter().find(|(known, _)| *known == name) {
        return Offset::from_seconds(i32::from(*quarters) * SECONDS_IN_QUARTER).ok();
    }
    let signed = name.strip_prefix("UTC").or(name.strip_prefix("GMT")).unwrap_or(name);
    signed_offset(signed)
}

/// `+2`, `-08:00`, `+0530`.
fn signed_offset(text: &str) -> Option<Offset> {
    let digits = text.strip_prefix(['+', '-'])?.replace(':', "");
    let hour_digits = if digits.len() > 2 { digits.len() - 2 } else { digits.len() };
    let (hours, minutes) = digits.split_at_checked(hour_digits)?;
    let hours: u8 = hours.parse().ok()?;
    let minutes: u8 = minutes.parse().unwrap_or(0);
    let seconds = i32::from(hours) * 3600 + i32::from(minutes) * 60;
    Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()
}
