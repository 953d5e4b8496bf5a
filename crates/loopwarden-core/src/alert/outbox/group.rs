//! One root cause makes one page, however many loops report it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::alert::{FIRST_REMINDER, Notification, PagePhase, reminder_gap};
use crate::base::list::keep_last;
use crate::base::name::LoopName;
use crate::base::time::{Span, Wall};

const MOST_GROUPS: usize = 100;
/// Longer than any gap between reminders. A loop that is silent for this long has been paused or abandoned.
const FORGOTTEN: Span = Span::hours(25);

/// An open incident as one channel knows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct IncidentGroup {
    /// The last that was passed on.
    #[serde(rename = "letter")]
    notification: Notification,
    /// The loops that are still in trouble, and when each last reported it.
    members: BTreeMap<LoopName, Wall>,
    /// Those whose trouble is over.
    recovered: Vec<LoopName>,
    paged: Wall,
    reminders: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct IncidentGroups(Vec<IncidentGroup>);

impl IncidentGroup {
    fn new(notification: Notification, name: &LoopName, now: Wall) -> Self {
        let members = BTreeMap::from([(name.clone(), now)]);
        Self { notification, members, recovered: Vec::new(), paged: now, reminders: 0 }
    }

    fn loops(&self) -> Vec<LoopName> {
        self.members.keys().cloned().collect()
    }

    /// A loop that reports later than this may well have a new trouble, and nobody would be told of it.
    fn takes_in(&self, notification: &Notification, now: Wall) -> bool {
        let has_same_root = notification.root.is_some() && self.notification.root == notification.root;
        let is_fresh = self.paged <= now && now.since(self.paged) < FIRST_REMINDER;
        has_same_root && is_fresh && self.recovered.is_empty()
    }

    fn was_reported_within(&self, time: Span, now: Wall) -> bool {
        self.members.values().any(|reported| now.since(*reported) < time)
    }

    /// Each gap between reminders is a little longer than all the time before it.
    fn has_lapsed(&self, now: Wall) -> bool {
        let is_silent = |reported: &Wall| {
            let longest_gap = reported.since(self.notification.since) + FIRST_REMINDER.times(2);
            now.since(*reported) > longest_gap
        };
        !self.recovered.is_empty() && self.members.values().all(is_silent)
    }

    /// The members' own reminders are never exactly in step with ours.
    fn is_reminder_due(&self, now: Wall) -> bool {
        let gap = reminder_gap(self.reminders);
        now < self.paged || now.since(self.paged) >= gap - gap.divided_by(4)
    }

    fn remind(&mut self, name: &LoopName, reminder: &Notification, now: Wall) -> Option<Notification> {
        self.members.insert(name.clone(), now);
        let is_alone = self.members.len() + self.recovered.len() == 1;
        if !is_alone && !self.is_reminder_due(now) {
            return None;
        }
        let Notification { id, since, root, .. } = self.notification.clone();
        self.notification = Notification { id, since, root, loops: self.loops(), ..reminder.clone() };
        self.paged = now;
        self.reminders += 1;
        Some(self.notification.clone())
    }

    fn into_resolved(self, summary: String, now: Wall) -> Notification {
        let mut loops = self.recovered;
        loops.extend(self.members.into_keys());
        loops.sort();
        let at = now.whole();
        Notification { event: PagePhase::Resolved, loops, summary, at, did: None, next: None, ..self.notification }
    }
}

impl IncidentGroups {
    /// What the channel is to be told of one loop's notification, if anything.
    pub fn merge(&mut self, notification: &Notification, now: Wall) -> Option<Notification> {
        let name = notification.loops.first()?;
        if notification.event == PagePhase::Notice && notification.root.is_none() {
            return Some(notification.clone());
        }
        let is_own =
            |group: &IncidentGroup| group.notification.cause == notification.cause && group.members.contains_key(name);
        let Some(own) = self.0.iter().position(is_own) else {
            if notification.event == PagePhase::Resolved {
                return Some(notification.clone());
            }
            return self.join_or_open(name, notification.clone(), now);
        };
        match notification.event {
            PagePhase::Resolved => self.recover(own, name, &notification.summary, now),
            PagePhase::Reminder => self.0[own].remind(name, notification, now),
            PagePhase::Firing | PagePhase::Notice => self.report_anew(own, name, notification.clone(), now),
        }
    }

    /// The incident is resolved when its last member recovers.
    fn recover(&mut self, index: usize, name: &LoopName, summary: &str, now: Wall) -> Option<Notification> {
        let group = &mut self.0[index];
        group.members.remove(name);
        group.recovered.push(name.clone());
        if !group.members.is_empty() {
            return None;
        }
        Some(self.0.remove(index).into_resolved(summary.into(), now))
    }

    fn report_anew(
        &mut self,
        index: usize,
        name: &LoopName,
        mut notification: Notification,
        now: Wall,
    ) -> Option<Notification> {
        self.0[index].members.remove(name);
        if self.0[index].members.is_empty() {
            // The loop has forgotten an incident that the channel still has open, so that one goes on.
            let forgotten = self.0.remove(index);
            if notification.event != PagePhase::Notice {
                notification.id = forgotten.notification.id;
            }
        }
        self.join_or_open(name, notification, now)
    }

    fn join_or_open(&mut self, name: &LoopName, notification: Notification, now: Wall) -> Option<Notification> {
        // One that relapses while the others are still in trouble has never left the incident.
        let fits =
            |group: &IncidentGroup| group.notification.id == notification.id || group.takes_in(&notification, now);
        if let Some(group) = self.0.iter_mut().find(|group| fits(group)) {
            group.recovered.retain(|recovered| recovered != name);
            group.members.insert(name.clone(), now);
            return None;
        }
        self.0.push(IncidentGroup::new(notification.clone(), name, now));
        self.forget_the_old(now);
        Some(notification)
    }

    fn forget_the_old(&mut self, now: Wall) {
        self.0.retain(|group| {
            let keep = if group.notification.event == PagePhase::Notice { FIRST_REMINDER } else { FORGOTTEN };
            group.was_reported_within(keep, now)
        });
        keep_last(&mut self.0, MOST_GROUPS);
    }

    /// Resolves the groups in which some loops have recovered, and the rest have stopped reporting.
    pub fn sweep(&mut self, now: Wall) -> Vec<Notification> {
        let mut resolved = Vec::new();
        for group in self.0.extract_if(.., |group| group.has_lapsed(now)) {
            let summary = format!("over for {} of its loops; the rest no longer report", group.recovered.len());
            resolved.push(group.into_resolved(summary, now));
        }
        resolved
    }

    /// Takes in the groups of a queue that has been lost, less those that `newer` notifications have resolved.
    pub fn restore<'a>(&mut self, lost: &Self, newer: impl Iterator<Item = &'a Notification>) {
        let mut missing = lost.0.clone();
        let resolved = newer.filter(|notification| notification.event == PagePhase::Resolved);
        for notification in resolved {
            missing.retain(|group| group.notification.id != notification.id);
        }
        missing.retain(|group| self.0.iter().all(|own| own.notification.id != group.notification.id));
        self.0.splice(..0, missing);
    }

    pub fn are_ending(&self) -> bool {
        self.0.iter().any(|group| !group.recovered.is_empty())
    }

    pub fn loops_of(&self, notification: &Notification) -> Option<Vec<LoopName>> {
        let group = self.0.iter().find(|group| group.notification.id == notification.id)?;
        group.recovered.is_empty().then(|| group.loops())
    }

    pub fn open(&self, now: Wall) -> Vec<Notification> {
        self.0
            .iter()
            .filter(|group| group.notification.event != PagePhase::Notice && group.was_reported_within(FORGOTTEN, now))
            .map(|group| Notification { loops: group.loops(), ..group.notification.clone() })
            .collect()
    }
}
