//! Everything that is remembered about one loop.

use serde::{Deserialize, Serialize};

use super::client::Voice;
use super::disk::Disk;
use super::inbox::Inbox;
use super::incident::{Incidents, Messages};
use super::iteration::Run;
use super::ladder::Ladder;
use super::life::{Life, Presence};
use super::limit::Limits;
use super::quiet::Quiet;
use super::screen::Memory;
use super::supervisor::{Post, Supervisor};
use super::time::{Awake, Clock, Wall};
use super::tripwire::Tripwires;
use super::{Condition, Timing};

/// The stored form of this is a released format: a new field needs a default, and an old one keeps its meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub clock: Clock,
    pub iteration: u64,
    pub disk: Disk,
    pub timing: Timing,
    pub supervisor: Option<Supervisor>,
    pub quiet: Quiet,
    pub run: Run,
    pub inbox: Inbox,
    pub incidents: Incidents,
    pub tripwires: Tripwires,
    /// The project in which its last `run` ended.
    pub(super) home: Option<String>,
    pub(super) messages: Messages,
    pub(super) paused: Option<String>,
    pub(super) life: Life,
    pub(super) voice: Voice,
    pub(super) limits: Limits,
    pub(super) ladder: Ladder,
    /// When the loop last asked the gate or began a run.
    pub(super) last_run: Option<Awake>,
    /// The conditions that the journal last recorded, and since when the first of them has led.
    pub(super) recorded: Vec<Condition>,
    pub(super) since: Wall,
}

impl State {
    pub fn post(&self) -> Option<&Post> {
        self.supervisor.as_ref().map(|supervisor| &supervisor.post)
    }

    /// The project, if `run` has ended there and nothing has started the loop since.
    pub fn ended_in(&self) -> Option<&str> {
        self.home.as_deref().filter(|_| self.life.stopped.is_some() && self.supervisor.is_none())
    }

    pub fn is_dead(&self) -> bool {
        matches!(self.life.presence, Presence::Gone(_))
    }

    pub fn screen(&self) -> &Memory {
        &self.life.screen
    }

    /// The agent that the screen has shown so far, for `agent = "auto"`.
    pub fn agent(&self) -> Option<&str> {
        self.life.screen.agent.as_deref()
    }
}
