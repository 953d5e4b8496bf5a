//! One loop and a clock that only the test moves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::tz::{TimeZone, TimeZoneDatabase};
use loopwarden_core::agent::screen::{AUTO, Profiles, Reader, Screen, ScreenHistory, ScreenReading};
use loopwarden_core::alert::Page;
use loopwarden_core::base::reset::Zones;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::time::{Now, Span, Wall};
use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::Gate;
use loopwarden_core::gate::disk::{Space, Volume};
use loopwarden_core::state::{Condition, State};
use loopwarden_core::status::Status;
use loopwarden_core::step::{Effect, Fact, Policy, step};

pub const NUDGE: &str = "Please carry on with your task where you left off.";

static PROFILES: LazyLock<Profiles> = LazyLock::new(|| Profiles::new(&BTreeMap::new()));

/// The bundled database, with this zone as the local one.
pub struct In(pub &'static str);

impl Zones for In {
    fn local(&self) -> TimeZone {
        self.get(self.0).unwrap()
    }

    fn get(&self, name: &str) -> Option<TimeZone> {
        TimeZoneDatabase::bundled().get(name).ok()
    }
}

pub fn span(text: &str) -> Span {
    text.parse().unwrap()
}

pub fn at(text: &str) -> Wall {
    text.parse::<jiff::Timestamp>().unwrap().into()
}

pub fn read(text: &str, agent: &str, known: Option<&ScreenHistory>, now: Wall, zone: &'static str) -> ScreenReading {
    let screen = Screen { text: text.into(), ..Screen::default() };
    Reader { profiles: &PROFILES, agent, known, nudge: NUDGE, zones: &In(zone) }.read(&screen, now)
}

pub fn volume(path: &str, free: &str, total: &str) -> Volume {
    let space = Space { free: free.parse::<Bytes>().unwrap(), total: total.parse().unwrap(), inodes: None };
    Volume { path: path.into(), mount: Some(path.into()), space: Ok(space) }
}

pub fn disk(free: &str) -> Fact {
    Fact::Disk { volumes: vec![volume("/", free, "500GB")], paced: false }
}

pub struct Night {
    pub state: State,
    pub policy: Policy,
    pub role: Role,
    pub now: Now,
    /// Every effect so far, with the time since the start.
    pub effects: Vec<(Span, Effect)>,
    /// What each tick reports.
    pub standing: Vec<Fact>,
}

pub const START: &str = "2026-04-15T10:00:00Z";

impl Night {
    pub fn new(role: Role) -> Self {
        let now = Now { wall: at(START), awake: Span::hours(3), boot: 1 };
        Self {
            state: State::default(),
            policy: Policy::default(),
            role,
            now,
            effects: Vec::new(),
            standing: Vec::new(),
        }
    }

    /// A step in any role. If anything happens in it, the state must survive its stored form.
    pub fn tell_as(&mut self, role: Role, facts: &[Fact]) -> Vec<Effect> {
        let effects = step(&mut self.state, role, facts, &self.policy, self.now);
        if !effects.is_empty() || facts.len() > self.standing.len() {
            let stored: State = serde_json::from_str(&serde_json::to_string(&self.state).unwrap()).unwrap();
            assert_eq!(stored, self.state);
        }
        let elapsed = self.now.wall.since(at(START));
        self.effects.extend(effects.iter().map(|effect| (elapsed, effect.clone())));
        effects
    }

    pub fn tell(&mut self, facts: &[Fact]) -> Vec<Effect> {
        self.tell_as(self.role, &[&self.standing, facts].concat())
    }

    pub fn screen(&self, text: &str) -> Fact {
        Fact::Screen(Box::new(read(text, AUTO, Some(self.state.screen()), self.now.wall, "UTC")))
    }

    pub fn show(&mut self, text: &str) -> Condition {
        self.tell(&[Fact::Present, self.screen(text)]);
        self.status().state
    }

    /// Time passes, and nobody steps.
    pub fn pass(&mut self, time: &str) {
        self.now.wall = self.now.wall + span(time);
        self.now.awake = self.now.awake + span(time);
    }

    pub fn sleep(&mut self, time: &str) {
        self.now.wall = self.now.wall + span(time);
    }

    /// Time passes, with a tick every ten seconds and one at the end.
    pub fn wait(&mut self, time: &str) -> Condition {
        let end = self.now.wall + span(time);
        while self.now.wall < end {
            self.pass(&format!("{}ms", end.since(self.now.wall).0.min(10_000)));
            self.tell(&[]);
        }
        self.status().state
    }

    pub fn gate(&mut self, free: &str) -> Gate {
        self.tell_as(Role::Bystander, &[Fact::Iteration, disk(free)]);
        self.verdict()
    }

    pub fn verdict(&self) -> Gate {
        self.state.gate(&"a".parse().unwrap(), true, self.now.wall)
    }

    pub fn status(&self) -> Status {
        self.state.status(&"a".parse().unwrap())
    }

    pub fn epoch_in(&self, time: &str) -> i64 {
        (self.now.wall + span(time)).seconds()
    }

    /// Such as `30m firing hung`.
    pub fn pages(&self) -> Vec<String> {
        let page = |(time, effect): &(Span, Effect)| match effect {
            Effect::Page(Page { event, cause, .. }) => Some(format!("{time} {event} {cause}")),
            _ => None,
        };
        self.effects.iter().filter_map(page).collect()
    }

    /// Such as `35m nudge`.
    pub fn actions(&self) -> Vec<String> {
        let action = |(time, effect): &(Span, Effect)| match effect {
            Effect::Record(loopwarden_core::step::Event::Action { action, .. }) => Some(format!("{time} {action}")),
            _ => None,
        };
        self.effects.iter().filter_map(action).collect()
    }
}
