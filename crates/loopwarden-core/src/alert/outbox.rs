//! The pages that have not been delivered yet, in a queue for each channel.
//!
//! Any process may post. One at a time takes the head of a queue, sends it with no lock held, and reports back; if
//! it dies in between, the notification is sent again.

mod answer;
mod group;
mod hosts;
mod queue;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::answer::{Delivery, Service, ServiceAnswer};
use self::hosts::FirstHosts;
use self::queue::Queue;
use crate::alert::{Notification, PagePhase, Severity};
use crate::base::list::keep_newest;
use crate::base::process::Process;
use crate::base::time::{Span, Wall};

pub const MOST_NOTIFICATIONS: usize = 100;
const MOST_QUEUES: usize = 32;
const GATHER_ALONE: Span = Span::secs(1);
const LONGEST_TICK_TO_GATHER: Span = Span::secs(5);
const GATHER_MARGIN: Span = Span(500);

/// How long a notification waits for other loops to report the same cause. Known ones will within a tick; and a loop
/// that seems alone may be the first of several that are starting.
pub fn gather(tick: Span, has_company: bool) -> Span {
    if has_company { tick.min(LONGEST_TICK_TO_GATHER) + GATHER_MARGIN } else { GATHER_ALONE }
}

/// A channel, as far as a process that may not have its config needs to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// The channel's name, `@`, and a mark of the file that configures it.
    pub id: String,
    pub min_severity: Severity,
}

impl Route {
    pub fn name_in(id: &str) -> &str {
        id.rsplit_once('@').map_or(id, |(name, _)| name)
    }
}

/// What came of an attempt.
#[derive(Clone, Debug, PartialEq)]
pub enum Receipt {
    /// The service wants this much time before the next.
    Delivered {
        spacing: Span,
    },
    Retry {
        why: String,
        after: Option<Span>,
    },
    /// The notification can never be delivered. If `closed` marks an address, no other may be sent there either.
    Refused {
        why: String,
        closed: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    Send(u64, Box<Notification>),
    Wait(Span),
    /// Another process is sending.
    Busy,
    Empty,
}

/// Who asks for a notification.
#[derive(Clone, Copy, Debug)]
pub struct Deliverer {
    pub process: Process,
    /// A process has new deliverers after each reload of its config.
    pub number: u32,
    /// The longest that an attempt takes.
    pub timeout: Span,
    /// A mark of the address that it would send to.
    pub address: u64,
    /// It is about to exit, and cannot wait for other loops to report the same cause.
    pub hurried: bool,
}

/// A channel in trouble, as `status --json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Undelivered {
    pub channel: String,
    pub pending: usize,
    pub lost: u32,
    pub oldest: Option<Wall>,
    pub attempts: u32,
    pub next_attempt: Option<Wall>,
    pub error: Option<String>,
}

/// The stored form of this is a released format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    queues: BTreeMap<String, Queue>,
    #[serde(skip_serializing_if = "FirstHosts::is_empty")]
    first_hosts: FirstHosts,
}

impl Outbox {
    /// A notification whose cause other loops may share waits for `gather`, so that it can name them all.
    pub fn post(&mut self, routes: &[Route], notification: &Notification, gather: Span, now: Wall) {
        for route in routes.iter().filter(|route| notification.severity() >= route.min_severity) {
            let queue = self.queues.entry(route.id.clone()).or_default();
            queue.post(notification, gather, now);
        }
        self.drop_idle_queues(now);
    }

    fn drop_idle_queues(&mut self, now: Wall) {
        self.queues.retain(|_, queue| queue.is_in_use(now));
        keep_newest(&mut self.queues, MOST_QUEUES, Queue::last_used);
    }

    pub fn take(&mut self, id: &str, deliverer: Deliverer, is_alive: impl Fn(Process) -> bool, now: Wall) -> Turn {
        match self.queues.get_mut(id) {
            Some(queue) => queue.take(deliverer, is_alive, now),
            None => Turn::Empty,
        }
    }

    pub fn settle(&mut self, id: &str, serial: u64, receipt: &Receipt, now: Wall) {
        let Some(queue) = self.queues.get_mut(id) else { return };
        if let Some(removed) = queue.settle(serial, receipt, now)
            && removed.event == PagePhase::Resolved
        {
            self.first_hosts.remove(id, &removed.id);
        }
    }

    /// The attempt has panicked. The notification is tried again later, and other incidents go ahead of it.
    pub fn set_aside(&mut self, id: &str, serial: u64, why: &str, now: Wall) {
        if let Some(queue) = self.queues.get_mut(id) {
            queue.set_aside(serial, why, now);
        }
    }

    /// The host's name for the key of this notification's incident: `host` the first time, and the same from then on.
    pub fn first_host(&mut self, id: &str, notification: &Notification, host: &str) -> String {
        if notification.event == PagePhase::Notice {
            return host.into();
        }
        self.first_hosts.get_or_insert(id, &notification.id, host)
    }

    /// Takes in a copy of an outbox that has been lost. Its notifications come first.
    pub fn restore(&mut self, lost: &Self) {
        for (id, queue) in &lost.queues {
            self.queues.entry(id.clone()).and_modify(|own| own.restore(queue)).or_insert_with(|| queue.clone());
        }
        self.first_hosts.restore(&lost.first_hosts);
    }

    /// This process cannot send on the channel. Another may, so nothing is put off.
    pub fn cannot_send(&mut self, id: &str, why: &str) {
        if let Some(queue) = self.queues.get_mut(id) {
            queue.cannot_send(why);
        }
    }

    /// A test page has got through, so what waits may follow at once.
    pub fn proven(&mut self, id: &str) {
        if let Some(queue) = self.queues.get_mut(id) {
            queue.forget_failures();
        }
    }

    /// Drops every notification, and says how many that was.
    pub fn clear(&mut self) -> usize {
        let mut dropped = 0;
        for queue in self.queues.values_mut() {
            dropped += queue.clear();
        }
        dropped
    }

    /// Whether a deliverer would find anything to do.
    pub fn has_mail(&self, id: &str) -> bool {
        self.queues.get(id).is_some_and(Queue::has_work)
    }

    /// The incidents that are open on a channel.
    pub fn open(&self, id: &str, now: Wall) -> Vec<Notification> {
        self.queues.get(id).map(|queue| queue.open_incidents(now)).unwrap_or_default()
    }

    /// Whether an earlier notification of the same incident is here.
    pub fn knows(&self, notification: &Notification) -> bool {
        self.queues.values().any(|queue| queue.has_incident_of(notification))
    }

    pub fn undelivered(&self, now: Wall) -> Vec<Undelivered> {
        self.queues.iter().filter_map(|(id, queue)| queue.undelivered(Route::name_in(id), now)).collect()
    }
}
