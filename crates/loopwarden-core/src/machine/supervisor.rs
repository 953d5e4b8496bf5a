//! Who looks after a loop, and whether they still do.

use serde::{Deserialize, Serialize};

use super::outbox::Route;
use super::step::Cx;
use super::time::{Awake, Span};

/// The part that a caller plays in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// `run`, which owns the agent's process.
    Runner,
    /// `watch`, which sees the agent from outside.
    Watcher,
    /// Any other command. It may report and ask, but it never judges a hang or acts on the agent.
    Bystander,
}

/// A process, told from a later one with the same pid by its start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started: u64,
}

/// What other commands need to know of a supervisor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Post {
    /// `None` for `watch --once`, and after a reboot.
    pub process: Option<Process>,
    pub signal_dir: Option<String>,
    /// The work tree. A change there says nothing about one loop if another works in it too.
    pub project: String,
    pub pane: Option<PanePost>,
    /// Its channels. A hook that runs under another config must still page them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<Route>,
    /// How long it may let a healthy loop go without a step, if that is more than a tick.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<Span>,
}

/// Which pane a watcher means, so that the next watcher means the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PanePost {
    pub socket: Option<String>,
    /// As the user gave it, which may be a glob.
    pub pattern: String,
    /// What the pattern matched.
    pub target: String,
    /// The server's pid and the pane's id.
    pub pinned: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Supervisor {
    pub role: Role,
    pub post: Post,
    last_step: Awake,
    /// Between its last two steps: the only clue to how often a timer runs `watch --once`.
    gap: Span,
    pub(super) lost: Option<Lost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Lost {
    Gone,
    Overdue,
}

/// A tick may wait out several deadlines on a sick machine, and must not read as a stop.
const LEAST_PATIENCE: Span = Span::secs(15);
/// For `watch --once`, until its rhythm is known. Timers seldom run it less often than this.
const FIRST_PATIENCE: Span = Span::mins(20);

impl Supervisor {
    /// Notes a supervisor's step, and says whether supervision starts with it.
    pub(super) fn attend(slot: &mut Option<Self>, cx: &Cx) -> bool {
        let known = slot.take().filter(|known| known.role == cx.role);
        *slot = Some(Self {
            role: cx.role,
            post: known.as_ref().map(|known| known.post.clone()).unwrap_or_default(),
            last_step: cx.clock,
            gap: known.as_ref().map_or(Span::ZERO, |known| cx.clock.since(known.last_step)),
            lost: None,
        });
        known.is_none()
    }

    pub(super) fn rebooted(&mut self) {
        if self.post.process.take().is_some() {
            self.lost = Some(Lost::Gone);
        }
    }

    pub(super) fn check(&mut self, alive: bool, cx: &Cx) {
        let patience = match self.post.process {
            Some(_) => self.post.round.unwrap_or(cx.timing.tick).times(3).max(LEAST_PATIENCE),
            None if self.gap == Span::ZERO => FIRST_PATIENCE,
            None => self.gap.times(3).max(cx.timing.tick.times(3)).max(Span::mins(3)),
        };
        if self.post.process.is_some() && !alive {
            self.lost = Some(Lost::Gone);
        } else if self.lost.is_none() && self.absence(cx.clock) > patience {
            self.lost = Some(Lost::Overdue);
        }
    }

    pub(super) fn absence(&self, clock: Awake) -> Span {
        clock.since(self.last_step)
    }
}
