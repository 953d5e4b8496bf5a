//! The promises. The referee knows what really happened and what was paged, and none of the rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::{Discriminant, discriminant};

use loopwarden_core::alert::{Cause, Notification, PagePhase, Severity};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::step::Fact;
use serde_json::Value;

#[derive(Default)]
pub struct Referee {
    /// In minutes that the machine was awake.
    pub minute: u32,
    pub story: Vec<(u32, String)>,
    /// The first breach of each promise.
    pub broken: BTreeMap<&'static str, String>,
    pub happened: BTreeMap<String, u64>,
    /// The stored name of each kind of fact that has been fed.
    pub facts: HashMap<Discriminant<Fact>, String>,
    /// These are owed no page.
    pub paused: BTreeSet<LoopName>,
    open: BTreeSet<(LoopName, Cause)>,
    /// The pages that no delivery has answered yet, and for how many minutes one could have.
    owed: Vec<(Notification, u32)>,
    /// The incidents that the operator has been told of, and not of their end.
    told: BTreeMap<String, Notification>,
}

/// The longest back-off, and the wait for other loops.
const DELIVERY: u32 = 4;

fn stored_name(fact: &Fact) -> String {
    match serde_json::to_value(fact) {
        Ok(Value::String(name)) => name,
        Ok(Value::Object(fields)) => fields.keys().cloned().collect(),
        // It is the one fact that is never stored.
        _ => "screen".into(),
    }
}

impl Referee {
    pub fn note_facts(&mut self, facts: &[Fact]) {
        for fact in facts {
            self.facts.entry(discriminant(fact)).or_insert_with(|| stored_name(fact));
        }
    }

    pub fn note(&mut self, what: &str) {
        *self.happened.entry(what.into()).or_default() += 1;
        self.tell(what.into());
    }

    pub fn tell(&mut self, line: String) {
        self.story.push((self.minute, line));
    }

    pub fn expect(&mut self, holds: bool, promise: &'static str, detail: impl FnOnce() -> String) {
        if !holds && !self.broken.contains_key(promise) {
            let detail = format!("minute {}: {}", self.minute, detail());
            self.tell(format!("BROKEN: {promise}: {detail}"));
            self.broken.insert(promise, detail);
        }
    }

    pub fn paged(&mut self, notification: &Notification, is_justified: bool) {
        let Notification { event, cause, loops, summary, .. } = notification;
        self.tell(format!("{} {event} {cause}: {summary}", loops[0]));
        self.expect(is_justified || *event == PagePhase::Resolved, "no false page", || {
            format!("{} {cause}: {summary}", loops[0])
        });
        match event {
            PagePhase::Resolved => {
                self.open.remove(&(loops[0].clone(), *cause));
            }
            PagePhase::Reminder => {}
            PagePhase::Firing | PagePhase::Notice => {
                *self.happened.entry(format!("{cause}-paged")).or_default() += 1;
                // An agent's message is no incident, and nothing resolves it.
                if *cause != Cause::Message {
                    self.open.insert((loops[0].clone(), *cause));
                }
                // A loop that joins a shared incident of which the operator knows is owed nothing.
                let is_known = self.told.values().any(|told| told.root.is_some() && told.root == notification.root);
                if *event == PagePhase::Firing && !is_known {
                    self.owed.push((notification.clone(), 0));
                }
            }
        }
    }

    /// The causes of the loop's open incidents.
    pub fn incidents_of(&self, name: &LoopName) -> impl Iterator<Item = Cause> {
        let open = self.open.iter().filter(move |(paged, cause)| paged == name && cause.severity() > Severity::Notice);
        open.map(|(_, cause)| *cause)
    }

    fn is_accounted_for(&self, name: &LoopName) -> bool {
        self.paused.contains(name) || self.incidents_of(name).next().is_some()
    }

    /// For a loop that is not working, and was not told to stop.
    pub fn stands_still(&mut self, name: &LoopName, has_declared_reason: bool) {
        let is_known = has_declared_reason || self.is_accounted_for(name);
        self.expect(is_known, "no loop stands still in silence", || name.to_string());
    }

    /// For a loop that has ended, and was not told to. A page about something else does not tell of that.
    pub fn has_ended(&mut self, name: &LoopName, causes: &[Cause]) {
        let is_told = self.paused.contains(name) || causes.iter().any(|cause| self.is_paged(name, *cause));
        self.expect(is_told, "no ending is silent", || format!("{name} has no page of {causes:?}"));
    }

    /// A notice that it was done says nothing of the work that it has begun since.
    pub fn has_started(&mut self, name: &LoopName) {
        self.open.remove(&(name.clone(), Cause::Done));
    }

    fn is_paged(&self, name: &LoopName, cause: Cause) -> bool {
        self.open.contains(&(name.clone(), cause))
    }

    /// A fault has lasted beyond its bound.
    pub fn overdue(&mut self, name: &LoopName, cause: Cause) {
        let is_told = self.is_paged(name, cause) || self.paused.contains(name);
        self.expect(is_told, "every fault is paged in time", || format!("{name} {cause}"));
    }

    pub fn delivered(&mut self, notification: Notification) {
        let answers = |page: &Notification| {
            page.cause == notification.cause
                && (notification.loops.contains(&page.loops[0])
                    || page.root.is_some() && page.root == notification.root)
        };
        match notification.event {
            PagePhase::Resolved => {
                self.told.remove(&notification.id);
            }
            PagePhase::Notice => {}
            PagePhase::Firing | PagePhase::Reminder => {
                self.owed.retain(|(page, _)| !answers(page));
                self.told.insert(notification.id.clone(), notification);
            }
        }
    }

    /// A minute has passed, in which pages could be delivered or could not.
    pub fn count_delivery_time(&mut self, was_possible: bool) {
        for (_, minutes) in &mut self.owed {
            *minutes = if was_possible { *minutes + 1 } else { 0 };
        }
        let late = self.owed.iter().find(|(_, minutes)| *minutes > DELIVERY).map(|(page, _)| page.id.clone());
        self.expect(late.is_none(), "every page is delivered in time", || late.unwrap_or_default());
    }

    pub fn close(&mut self) {
        let pages = self.open.iter().filter(|(_, cause)| cause.severity() > Severity::Notice);
        let left: Vec<String> =
            pages.map(|(name, cause)| format!("{name} {cause}")).chain(self.told.keys().cloned()).collect();
        self.expect(left.is_empty(), "every state clears", || format!("never resolved: {left:?}"));
    }
}
