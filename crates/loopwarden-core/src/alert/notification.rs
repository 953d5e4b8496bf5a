//! A page with all that a person needs to act on it from a phone.

use serde::{Deserialize, Serialize};

use super::{Cause, PagePhase, Severity};
use crate::base::name::LoopName;
use crate::base::text::{count, some_of};
use crate::base::time::Wall;
use crate::base::untyped;

/// A title counts more loops than this, and does not name them.
pub const MOST_LOOPS_IN_TITLE: usize = 3;

/// The stored form of this is a released format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notification {
    pub event: PagePhase,
    /// The same for an incident's firing, reminders and resolution.
    pub id: String,
    /// Never empty. There are several if they share the root cause.
    pub loops: Vec<LoopName>,
    pub cause: Cause,
    pub summary: String,
    /// The summary without the agent's words, where it may hold some.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub without_excerpt: Option<String>,
    pub since: Wall,
    pub at: Wall,
    /// What loopwarden has done about it.
    pub did: Option<String>,
    /// The command to run next.
    pub next: Option<String>,
    /// What the cause belongs to, if that is not the loop: a volume, a tmux server, a project or an account.
    pub root: Option<String>,
}

impl Notification {
    pub fn severity(&self) -> Severity {
        self.cause.severity()
    }

    /// Such as `hung: agent0 on build-7`.
    pub fn title(&self, host: &str) -> String {
        let phase = match self.event {
            PagePhase::Firing | PagePhase::Notice => "",
            PagePhase::Reminder => "still ",
            PagePhase::Resolved => "resolved ",
        };
        let names: Vec<&str> = self.loops.iter().map(LoopName::as_str).collect();
        let who = if names.len() <= MOST_LOOPS_IN_TITLE { some_of(&names) } else { count(names.len(), "loop") };
        format!("{phase}{}: {who} on {host}", self.cause)
    }

    /// The summary, less whatever it quotes from the agent's screen or hooks.
    pub fn summary_without_excerpt(&self) -> &str {
        if self.event == PagePhase::Resolved {
            return &self.summary;
        }
        if let Some(summary) = &self.without_excerpt {
            return summary;
        }
        match self.cause {
            Cause::Hung => untyped::hang_without_excerpt(&self.summary),
            Cause::NeedsHuman => untyped::question_without_excerpt(&self.summary),
            Cause::Breaker => untyped::breaker_without_excerpt(&self.summary),
            Cause::Limited => "a usage limit has been reached",
            _ => &self.summary,
        }
    }
}
