//! Who looks after a loop, and whether they still do.

use serde::{Deserialize, Serialize};

use crate::alert::outbox::Route;
use crate::base::process::Process;
use crate::base::role::Role;
use crate::base::time::{Awake, Span};

/// A tick may wait out several deadlines on a sick machine, and must not read as a stop.
const SHORTEST_ABSENCE: Span = Span::secs(15);
/// For `watch --once`, until its rhythm is known. Timers seldom run it less often than this.
const FIRST_ABSENCE: Span = Span::mins(20);

/// What other commands need to know of a supervisor.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SupervisorInfo {
    /// `None` for `watch --once`, and after a reboot.
    pub process: Option<Process>,
    pub signal_dir: Option<String>,
    /// The work tree. A change there says nothing about one loop if another works in it too.
    pub project: String,
    pub pane: Option<PaneInfo>,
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
pub struct PaneInfo {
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
    pub post: SupervisorInfo,
    last_step: Awake,
    /// Between its last two steps: the only clue to how often a timer runs `watch --once`.
    gap: Span,
    lost: Option<Lost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lost {
    Gone,
    Overdue,
}

impl Supervisor {
    pub(crate) fn new(role: Role, clock: Awake) -> Self {
        Self { role, post: SupervisorInfo::default(), last_step: clock, gap: Span::ZERO, lost: None }
    }

    pub(crate) fn note_step(&mut self, clock: Awake) {
        self.gap = self.absence(clock);
        self.last_step = clock;
        self.lost = None;
    }

    pub(crate) fn note_reboot(&mut self) {
        if self.post.process.is_some() {
            self.post.process = None;
            self.lost = Some(Lost::Gone);
        }
    }

    /// Somebody has looked for its process.
    pub(crate) fn note_check(&mut self, is_alive: bool, tick: Span, clock: Awake) {
        if self.post.process.is_some() && !is_alive {
            self.lost = Some(Lost::Gone);
        } else if self.lost.is_none() && self.absence(clock) > self.longest_absence(tick) {
            self.lost = Some(Lost::Overdue);
        }
    }

    fn longest_absence(&self, tick: Span) -> Span {
        match self.post.process {
            Some(_) => self.post.round.unwrap_or(tick).times(3).max(SHORTEST_ABSENCE),
            None if self.gap == Span::ZERO => FIRST_ABSENCE,
            None => self.gap.max(tick).times(3).max(Span::mins(3)),
        }
    }

    pub(crate) fn lost(&self) -> Option<Lost> {
        self.lost
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.lost == Some(Lost::Gone)
    }

    pub(crate) fn absence(&self, clock: Awake) -> Span {
        clock.since(self.last_step)
    }
}
