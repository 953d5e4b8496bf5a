//! Text for people and JSON for programs.

pub mod choice;
pub mod event;
pub mod gate;

pub mod layout;
pub mod metrics;
pub mod page;
pub mod report;
pub mod show;
pub mod snapshot;
pub mod status;
pub mod stream;
pub mod undo;
pub mod words;

use std::sync::LazyLock;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use loopwarden_core::base::time::Wall;

use crate::sys;

/// Finding it costs a millisecond.
fn zone() -> &'static TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    &ZONE
}

fn local_datetime(time: Wall) -> DateTime {
    zone().to_datetime(time.timestamp())
}

fn date_unless_today(time: DateTime) -> String {
    let today = local_datetime(sys::wall()).date();
    if time.date() == today { String::new() } else { format!("{} ", time.date()) }
}

/// A time on the user's clock, with its date unless that is today's.
pub fn local(time: Wall) -> String {
    let then = local_datetime(time);
    format!("{}{:02}:{:02}:{:02}", date_unless_today(then), then.hour(), then.minute(), then.second())
}

/// Likewise, without the seconds.
pub fn minute(time: Wall) -> String {
    let then = local_datetime(time);
    format!("{}{:02}:{:02}", date_unless_today(then), then.hour(), then.minute())
}

/// For a reader who may be in another zone, or read it the next day.
pub fn dated(time: Wall) -> String {
    let then = local_datetime(time);
    let offset = zone().to_offset_info(time.timestamp());
    format!("{} {:02}:{:02} {}", then.date(), then.hour(), then.minute(), offset.abbreviation())
}

/// For HTML or XML, outside an attribute.
pub fn escape_tags(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        let starts_line = escaped.is_empty() || escaped.ends_with('\n');
        let is_markup = "\\*_~`|<>[]@".contains(c) || (starts_line && "#-".contains(c));
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
