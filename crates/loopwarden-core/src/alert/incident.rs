//! One incident for each cause: it fires once, reminds at widening intervals, and resolves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cause, Page, PagePhase};
use crate::base::time::{Awake, Span, StepTime, Wall};

/// Reminders come 15 minutes, 45 minutes, 1¾, 3¾ and 7¾ hours after the firing.
pub(crate) const FIRST_REMINDER: Span = Span::mins(15);
const LONGEST_REMINDER: Span = Span::hours(12);
/// A cause that returns this soon is the same incident, and must then stay away this long to resolve it.
const CALM: Span = Span::mins(10);

pub(crate) fn reminder_gap(reminders: u32) -> Span {
    FIRST_REMINDER.doubled(reminders).min(LONGEST_REMINDER)
}

/// A cause that is present now.
pub(crate) struct Trouble {
    pub cause: Cause,
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Incidents(BTreeMap<Cause, Incident>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Incident {
    since: Wall,
    paged: Awake,
    reminders: u32,
    #[serde(rename = "clear")]
    absent_since: Option<Awake>,
    resolved: bool,
    flapping: bool,
    /// Its cause has grown since it was last paged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_grown: bool,
}

impl Incidents {
    pub(crate) fn is_open(&self, cause: Cause) -> bool {
        self.0.get(&cause).is_some_and(Incident::is_open)
    }

    /// Its cause has grown, by one more parked task say, and that is not to wait for a reminder.
    pub(crate) fn fire_again(&mut self, cause: Cause) {
        if let Some(incident) = self.0.get_mut(&cause) {
            incident.has_grown = true;
        }
    }

    /// Those that are open, or whose resolution is still to come.
    pub(crate) fn unresolved(&self) -> impl Iterator<Item = Cause> {
        self.0.iter().filter(|(cause, incident)| !cause.is_notice() && !incident.resolved).map(|(cause, _)| *cause)
    }

    /// Resolves an incident whose cause may still be there, because the loop is over.
    pub(crate) fn close(&mut self, cause: Cause, now: Wall) -> Option<Page> {
        let incident = self.0.remove(&cause).filter(|incident| !incident.resolved)?;
        let summary = format!("no longer paged after {}, since the loop has ended", now.since(incident.since));
        Some(Page { event: PagePhase::Resolved, cause, summary, since: incident.since })
    }

    /// Whether none has a reminder or a resolution still to give.
    pub(crate) fn are_at_rest(&self) -> bool {
        self.0.iter().all(|(cause, incident)| cause.is_notice() || incident.resolved)
    }

    /// The time until the next reminder of each incident that is open.
    pub(crate) fn reminders(&self, clock: Awake) -> impl Iterator<Item = (Cause, Span)> {
        let reminding = self.0.iter().filter(|(cause, incident)| incident.is_open() && !cause.is_notice());
        reminding.map(move |(cause, incident)| (*cause, incident.next_reminder().since(clock)))
    }

    /// Returns the pages that are due. With `at_once`, even a flapping cause resolves as soon as it is absent.
    pub(crate) fn update(&mut self, troubles: Vec<Trouble>, at_once: bool, time: StepTime) -> Vec<Page> {
        let mut pages = Vec::new();
        for (cause, incident) in &mut self.0 {
            let is_present = troubles.iter().any(|trouble| trouble.cause == *cause);
            if is_present {
                incident.note_present();
            } else {
                pages.extend(incident.note_absent(*cause, at_once, time));
            }
        }
        self.0.retain(|_, incident| !incident.is_calm(time.clock));
        for trouble in troubles {
            pages.extend(self.page_for(trouble, time));
        }
        pages
    }

    fn page_for(&mut self, Trouble { cause, summary }: Trouble, time: StepTime) -> Option<Page> {
        let Some(incident) = self.0.get_mut(&cause) else {
            let incident = Incident::new(time);
            let event = if cause.is_notice() { PagePhase::Notice } else { PagePhase::Firing };
            let page = Page { event, cause, summary, since: incident.since };
            self.0.insert(cause, incident);
            return Some(page);
        };
        if cause.is_notice() {
            return None;
        }
        let event = incident.page_again(time.clock)?;
        Some(Page { event, cause, summary, since: incident.since })
    }
}

impl Incident {
    fn new(time: StepTime) -> Self {
        let since = time.wall.whole();
        Self {
            since,
            paged: time.clock,
            reminders: 0,
            absent_since: None,
            resolved: false,
            flapping: false,
            has_grown: false,
        }
    }

    fn is_open(&self) -> bool {
        self.absent_since.is_none()
    }

    fn is_calm(&self, clock: Awake) -> bool {
        self.absent_since.is_some_and(|since| clock.since(since) >= CALM)
    }

    fn next_reminder(&self) -> Awake {
        self.paged + reminder_gap(self.reminders)
    }

    fn note_present(&mut self) {
        if !self.is_open() {
            self.absent_since = None;
            self.flapping = true;
        }
    }

    /// Returns the resolution, if it is due.
    fn note_absent(&mut self, cause: Cause, at_once: bool, time: StepTime) -> Option<Page> {
        self.absent_since.get_or_insert(time.clock);
        let is_over = at_once || !self.flapping || self.is_calm(time.clock);
        if !is_over || self.resolved || cause.is_notice() {
            return None;
        }
        self.resolved = true;
        let summary = format!("over after {}", time.wall.since(self.since));
        Some(Page { event: PagePhase::Resolved, cause, summary, since: self.since })
    }

    /// It fires again after a relapse or a growth, and else reminds when that is due.
    fn page_again(&mut self, clock: Awake) -> Option<PagePhase> {
        let has_grown = std::mem::take(&mut self.has_grown);
        let phase = if self.resolved || has_grown {
            self.resolved = false;
            PagePhase::Firing
        } else if clock >= self.next_reminder() {
            self.reminders = self.reminders.saturating_add(1);
            PagePhase::Reminder
        } else {
            return None;
        };
        self.paged = clock;
        Some(phase)
    }
}
