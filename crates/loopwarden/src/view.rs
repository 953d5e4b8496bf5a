//! Text for people and JSON for programs.

pub mod choice;
pub mod console;
pub mod event;
pub mod gate;
pub mod status;

use jiff::tz::TimeZone;
use loopwarden_core::machine::time::Wall;

use crate::sys;

/// A time on the user's clock, with its date unless that is today's.
pub fn local(time: Wall) -> String {
    let zone = TimeZone::system();
    let (then, now) = (zone.to_datetime(time.timestamp()), zone.to_datetime(sys::wall().timestamp()));
    let clock = format!("{:02}:{:02}:{:02}", then.hour(), then.minute(), then.second());
    if then.date() == now.date() { clock } else { format!("{} {clock}", then.date()) }
}

/// For a reader who may be in another zone, or read it the next day.
pub fn dated(time: Wall) -> String {
    let zone = TimeZone::system();
    let then = zone.to_datetime(time.timestamp());
    format!(
        "{} {:02}:{:02} {}",
        then.date(),
        then.hour(),
        then.minute(),
        zone.to_offset_info(time.timestamp()).abbreviation()
    )
}
