//! The `quota_reserve` tripwire: the share of each usage window that is kept for the day. It fails open.

use serde::{Deserialize, Serialize};

use super::limit::is_believable;
use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::agent::clients::Client;
use crate::agent::event::{MOST_WINDOWS, UsageWindow};
use crate::alert::Cause;
use crate::base::list::keep_last;
use crate::base::text::excerpt;
use crate::base::time::Wall;
use crate::base::timing::Timing;

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::wait(Hold::Quota, check, "the window's reset, or starting the loop with a smaller `quota_reserve`");

/// What a client has last said of each of its account's usage windows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage(Vec<WindowReading>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowReading {
    pub window: String,
    pub left_percent: f64,
    pub resets_at: Option<Wall>,
    pub read_at: Wall,
}

/// The `quota` object of the status.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct QuotaReport {
    pub reserve_percent: f64,
    /// Empty until the client has reported any.
    pub windows: Vec<WindowReading>,
    pub seconds_since_reading: Option<u64>,
    /// All this in one line.
    pub summary: String,
}

/// Whether a reserve can be kept, which takes a command that reports its usage windows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReserveOutlook {
    Kept,
    NotKept,
    Unknown,
}

impl ReserveOutlook {
    pub const REMEDY: &str =
        "run Claude Code on a subscription, with `--output-format stream-json --verbose`, or remove the key";

    /// Before the command has run, by the client that it is known to start.
    pub fn of_client(client: Option<&Client>) -> Self {
        match client {
            Some(client) if client.reports_usage => Self::Kept,
            Some(_) => Self::NotKept,
            None => Self::Unknown,
        }
    }

    pub fn describe(self, command: &str) -> String {
        match self {
            Self::Kept => format!("{command} reports its usage"),
            Self::NotKept => format!("quota_reserve cannot be kept, since {command} reports no usage"),
            Self::Unknown => format!("quota_reserve cannot be kept, unless {command} reports its usage"),
        }
    }

    /// For a loop that has a reserve. An unknown command gets an iteration to show what it reports.
    pub fn warning(self) -> Option<String> {
        (self == Self::NotKept).then(|| format!("{}; {}", self.describe("the command"), Self::REMEDY))
    }
}

impl WindowReading {
    fn lapses_at(&self, timing: &Timing) -> Wall {
        self.resets_at.unwrap_or(self.read_at + timing.max_limited)
    }

    fn describe(&self, now: Wall) -> String {
        let share = format!("{}% of the {} window is left", self.left_percent, self.window);
        match self.resets_at {
            Some(reset) if reset > now => format!("{share}, and it resets in {}", reset.since(now)),
            Some(_) => format!("the {} window has reset", self.window),
            None => share,
        }
    }
}

impl Usage {
    pub(crate) fn of(windows: &[UsageWindow], now: Wall) -> Self {
        let read = |window: &UsageWindow| WindowReading {
            window: excerpt(&window.name, 40),
            // To a tenth, so that 0.8 used leaves exactly 20%.
            left_percent: ((1.0 - window.used).clamp(0.0, 1.0) * 1000.0).round() / 10.0,
            resets_at: window.resets.filter(|reset| is_believable(*reset, now)),
            read_at: now,
        };
        Self(windows.iter().filter(|window| window.used.is_finite()).map(read).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Keeps the later reading of each window. A reading from the future, after the clock was set back, is no later.
    pub fn merge(&mut self, other: &Self, now: Wall) {
        for reading in &other.0 {
            match self.0.iter_mut().find(|known| known.window == reading.window) {
                Some(known) if reading.read_at > now => known.read_at = known.read_at.min(now),
                Some(known) if known.read_at.min(now) <= reading.read_at => known.clone_from(reading),
                Some(_) => {}
                None => self.0.push(reading.clone()),
            }
        }
        keep_last(&mut self.0, MOST_WINDOWS);
    }

    /// When the last of the windows that are used up resets.
    pub(super) fn exhausted_until(&self, now: Wall) -> Option<Wall> {
        let exhausted = self.0.iter().filter(|reading| reading.left_percent <= 0.0);
        exhausted.filter_map(|reading| reading.resets_at).filter(|reset| *reset > now).max()
    }

    /// Of the windows that have less than the reserve left, the one that stays so for longest.
    fn short_window(&self, timing: &Timing, now: Wall) -> Option<&WindowReading> {
        let reserve = timing.quota_reserve?;
        let short = self.0.iter().filter(|reading| reading.left_percent < reserve && reading.lapses_at(timing) > now);
        short.max_by_key(|reading| reading.lapses_at(timing))
    }

    pub(super) fn short_until(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        self.short_window(timing, now).map(|reading| reading.lapses_at(timing))
    }

    pub(super) fn describe_shortage(&self, timing: &Timing, now: Wall) -> Option<String> {
        let reserve = timing.quota_reserve?;
        let reading = self.short_window(timing, now)?;
        let age = now.whole().since(reading.read_at.whole());
        Some(format!("under the quota_reserve of {reserve}%: {} (read {age} ago)", reading.describe(now)))
    }

    pub(crate) fn report(&self, reserve: f64, now: Wall) -> QuotaReport {
        let whole = |reading: &WindowReading| WindowReading { read_at: reading.read_at.whole(), ..reading.clone() };
        let windows: Vec<WindowReading> = self.0.iter().map(whole).collect();
        let age = windows.iter().map(|reading| now.whole().since(reading.read_at)).min();
        let described: Vec<String> = windows.iter().map(|reading| reading.describe(now)).collect();
        let reading = match age {
            Some(age) => format!("{} (read {age} ago)", described.join("; ")),
            None => "no reading yet".into(),
        };
        QuotaReport {
            reserve_percent: reserve,
            windows,
            seconds_since_reading: age.map(|age| age.0 / 1000),
            summary: format!("{reading}; the reserve is {reserve}%"),
        }
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let GateInputs { commands, timing, now, .. } = *inputs;
    let mut findings = Vec::new();
    if let Some(reopens_at) = commands.all_held_until(timing, now)
        && let Some(evidence) = commands.describe_shortage(timing, now)
    {
        findings.push(Finding::new(Level::Hold, evidence).paged_as(Cause::Quota).until(reopens_at));
    }
    if let Some(warning) = commands.reserve_warning(timing) {
        findings.push(Finding::new(Level::Warning, warning));
    }
    findings
}
