//! What the client has said so far.

use serde::{Deserialize, Serialize};

use super::event::ClientEvent;
use crate::base::cost::add_small_cost;
use crate::base::list::keep_last;
use crate::base::time::{Span, Wall};
use crate::base::timing::within_reach;

const MOST_TOOLS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClientState {
    /// The running tools that declared a timeout, and when that passes.
    tools: Vec<(u64, Wall)>,
    wake: Option<Wall>,
    /// A pending wake-up excuses no silence in the middle of a turn.
    napping: bool,
    /// It has stopped its loop, and is finishing that turn.
    stopping: bool,
    background: usize,
    /// Whether it is in a turn, once it has said either.
    busy: Option<bool>,
    /// US dollars, for a client that tells them a step at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    spent: Option<f64>,
}

/// A silence that the client has announced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AnnouncedSilence {
    pub until: Wall,
    pub reason: &'static str,
}

impl ClientState {
    /// A wake-up or a timeout beyond `max_quiet` is ignored.
    pub(crate) fn update(&mut self, event: &ClientEvent, now: Wall, max_quiet: Span) {
        let in_reach = |until: &Wall| within_reach(*until, now, max_quiet);
        match event {
            ClientEvent::TurnStarts => {
                self.enter_turn();
                self.stopping = false;
            }
            ClientEvent::ToolStarts { id, timeout, .. } => {
                self.enter_turn();
                self.end_tool(*id);
                if let Some(until) = timeout.map(|timeout| now + timeout).filter(in_reach) {
                    self.start_tool(*id, until);
                }
            }
            ClientEvent::ToolEnds { id, .. } => self.end_tool(*id),
            ClientEvent::NoTools => self.tools.clear(),
            ClientEvent::WakesAt(wake) => {
                self.napping = true;
                if in_reach(wake) {
                    self.wake = Some(self.wake.map_or(*wake, |known| known.min(*wake)));
                }
            }
            ClientEvent::NextWake(wake) => {
                self.wake = wake.filter(in_reach);
                // Stopping a self-paced loop does not cancel a cron.
                if wake.is_some() {
                    self.stopping = false;
                }
            }
            ClientEvent::StopsLoop => self.wake = None,
            ClientEvent::TurnEnds => {
                self.leave_turn();
                self.stopping = false;
            }
            ClientEvent::Interrupted => {
                self.tools.clear();
                self.busy = Some(false);
            }
            ClientEvent::Fails(_) | ClientEvent::Result(_) => self.leave_turn(),
            ClientEvent::Background(tasks) => self.background = *tasks,
            ClientEvent::SessionEnds { .. } => *self = Self { busy: Some(false), ..Self::default() },
            ClientEvent::Output
            | ClientEvent::Call(_)
            | ClientEvent::ToolDenied
            | ClientEvent::Asks(_)
            | ClientEvent::Used(_)
            | ClientEvent::Spent(_)
            | ClientEvent::TotalCost(_)
            | ClientEvent::Overage(_)
            | ClientEvent::Usage(_) => {}
        }
    }

    /// Returns the total so far.
    pub(crate) fn add_cost(&mut self, dollars: f64) -> f64 {
        *self.spent.insert(add_small_cost(self.spent.unwrap_or(0.0), dollars))
    }

    fn enter_turn(&mut self) {
        self.napping = false;
        self.busy = Some(true);
    }

    fn leave_turn(&mut self) {
        self.tools.clear();
        self.napping = true;
        self.busy = Some(false);
    }

    fn start_tool(&mut self, id: u64, until: Wall) {
        self.tools.push((id, until));
        keep_last(&mut self.tools, MOST_TOOLS);
    }

    fn end_tool(&mut self, id: u64) {
        self.tools.retain(|(running, _)| *running != id);
    }

    pub(crate) fn forget_what_has_passed(&mut self, now: Wall) {
        self.tools.retain(|(_, until)| *until > now);
        self.wake = self.wake.filter(|wake| *wake > now);
    }

    /// The one that lasts longest.
    pub(crate) fn announced_silence(&self) -> Option<AnnouncedSilence> {
        let last_timeout = self.tools.iter().map(|(_, until)| *until).max();
        let tool = last_timeout.map(|until| AnnouncedSilence { until, reason: "a tool call is within its timeout" });
        let wake = self.wake.filter(|_| self.napping);
        let nap = wake.map(|until| AnnouncedSilence { until, reason: "the client has scheduled its wake-up" });
        tool.max(nap)
    }

    /// An agent that stops its own loop still reports the end of that tool call, and of its turn.
    pub(crate) fn set_finishing_last_turn(&mut self, is_finishing: bool) {
        self.stopping = is_finishing;
    }

    pub(crate) fn is_finishing_last_turn(&self) -> bool {
        self.stopping
    }

    pub(crate) fn is_in_turn(&self) -> bool {
        self.busy == Some(true)
    }

    pub(crate) fn is_at_prompt(&self) -> bool {
        self.busy == Some(false)
    }

    /// A server in the background excuses no hang in the middle of a turn.
    pub(crate) fn waits_for_background(&self) -> bool {
        self.background > 0 && !self.is_in_turn()
    }

    pub(crate) fn has_background(&self) -> bool {
        self.background > 0
    }

    pub(crate) fn cancel_wake(&mut self) {
        self.wake = None;
    }

    /// Whether a headless client that has given a result means to go on.
    pub(crate) fn has_plans(&self) -> bool {
        self.wake.is_some() || self.background > 0
    }
}
