//! One incident for each cause: it fires once, reminds at widening intervals, and resolves.

mod letter;
mod message;
mod trouble;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

pub use self::letter::Letter;
pub use self::message::Messages;
use super::Effect;
use super::step::Cx;
use super::time::{Awake, Span, Wall};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Disk,
    DiskLow,
    Flapping,
    Drift,
    /// A drift that only warns.
    DriftWarning,
    Gridlock,
    /// Gridlock, with a lane still open.
    Decisions,
    TimerQuiet,
    Budget,
    Breaker,
    Unknown,
    Dead,
    NeedsHuman,
    Limited,
    Hung,
    Overdue,
    /// From `notify TEXT`.
    Message,
    /// From `notify --test`.
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing, but nobody has to get up for it.
    #[serde(alias = "info")]
    Notice,
    /// A person is needed, but the loop is doing no harm and can wait.
    #[serde(alias = "page")]
    Warning,
    /// The loop is down.
    #[serde(alias = "error")]
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Cause {
    pub fn severity(self) -> Severity {
        use Cause::*;
        match self {
            DriftWarning | Decisions | TimerQuiet | DiskLow | Flapping | Limited => Severity::Notice,
            Drift | Gridlock | Budget | Unknown | Overdue | Message | Test => Severity::Warning,
            Disk | Breaker | Dead | NeedsHuman | Hung => Severity::Critical,
        }
    }

    /// Whether it belongs to a volume or a project, so that loops which meet it together have met the same thing.
    pub fn is_shared(self) -> bool {
        use Cause::*;
        matches!(self, Disk | DiskLow | Flapping | Drift | DriftWarning | Gridlock | Decisions | TimerQuiet)
    }

    fn is_notice(self) -> bool {
        self.severity() == Severity::Notice
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Firing,
    Reminder,
    Resolved,
    Notice,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A message for the operator about one loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub event: Phase,
    pub cause: Cause,
    pub summary: String,
    /// When the incident began. With the loop and the cause, this identifies it.
    pub since: Wall,
}

pub(super) struct Trouble {
    cause: Cause,
    summary: String,
}

/// Reminders come 15 minutes, 45 minutes, 1¾, 3¾ and 7¾ hours after the firing.
pub(super) const FIRST_REMINDER: Span = Span::mins(15);
const LONGEST_REMINDER: Span = Span::hours(12);
/// A cause that returns this soon is the same incident, and must then stay away this long to resolve it.
const CALM: Span = Span::mins(10);

pub(super) fn reminder_gap(reminders: u32) -> Span {
    FIRST_REMINDER.doubled(reminders).min(LONGEST_REMINDER)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Incidents(BTreeMap<Cause, Incident>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Incident {
    since: Wall,
    paged: Awake,
    reminders: u32,
    /// Since when the cause has been absent.
    clear: Option<Awake>,
    resolved: bool,
    flapping: bool,
}

impl Incidents {
    pub(super) fn is_open(&self, cause: Cause) -> bool {
        self.0.get(&cause).is_some_and(|incident| incident.clear.is_none())
    }

    /// Whether none has a reminder or a resolution still to give.
    pub(super) fn are_at_rest(&self) -> bool {
        self.0.iter().all(|(cause, incident)| cause.is_notice() || incident.resolved)
    }

    /// The time until the next reminder of each incident that is open.
    pub(super) fn reminders(&self, clock: Awake) -> impl Iterator<Item = (Cause, Span)> {
        let open = self.0.iter().filter(|(cause, incident)| incident.clear.is_none() && !cause.is_notice());
        open.map(move |(cause, incident)| (*cause, (incident.paged + reminder_gap(incident.reminders)).since(clock)))
    }

    /// With `at_once`, even a cause that has been flapping resolves as soon as it is absent.
    pub(super) fn update(&mut self, troubles: Vec<Trouble>, at_once: bool, cx: &mut Cx) {
        self.0.retain(|cause, incident| {
            troubles.iter().any(|trouble| trouble.cause == *cause) || incident.absent(*cause, at_once, cx)
        });
        for Trouble { cause, summary } in troubles {
            let opening = if cause.is_notice() { Phase::Notice } else { Phase::Firing };
            let (event, since) = match self.0.get_mut(&cause) {
                Some(incident) => (incident.present(opening, cx), incident.since),
                None => {
                    let (since, paged) = (cx.now.whole(), cx.clock);
                    self.0.insert(
                        cause,
                        Incident { since, paged, reminders: 0, clear: None, resolved: false, flapping: false },
                    );
                    (Some(opening), since)
                }
            };
            cx.effects.extend(event.map(|event| Effect::Page(Page { event, cause, summary, since })));
        }
    }
}

impl Incident {
    fn present(&mut self, opening: Phase, cx: &Cx) -> Option<Phase> {
        self.flapping |= self.clear.take().is_some();

        let phase = if opening == Phase::Notice {
            return None;
        } else if std::mem::take(&mut self.resolved) {
            Phase::Firing
        } else if cx.clock.since(self.paged) >= reminder_gap(self.reminders) {
            self.reminders = self.reminders.saturating_add(1);
            Phase::Reminder
        } else {
            return None;
        };
        self.paged = cx.clock;
        Some(phase)
    }

    /// Returns whether the incident is still worth remembering.
    fn absent(&mut self, cause: Cause, at_once: bool, cx: &mut Cx) -> bool {
        let calm = cx.clock.since(*self.clear.get_or_insert(cx.clock)) >= CALM;
        if !self.resolved && (calm || at_once || !self.flapping) && !cause.is_notice() {
            self.resolved = true;
            let summary = format!("over after {}", cx.now.since(self.since));
            cx.effects.push(Effect::Page(Page { event: Phase::Resolved, cause, summary, since: self.since }));
        }
        !calm
    }
}
