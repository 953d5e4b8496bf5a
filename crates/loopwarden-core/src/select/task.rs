//! A task, whatever format it came from.

use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::time::Wall;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskState {
    Backlog,
    #[default]
    Todo,
    Active,
    ReadyForReview,
    Waiting,
    Blocked,
    Someday,
    Done,
    Cancelled,
    Expired,
    /// Its file could not be read. It is known to exist, and not known to be done.
    Broken,
    /// Its plan can do without it. It is never picked, and keeps no loop going.
    Optional,
}

impl TaskState {
    /// Whatever its case, and with spaces or dashes for underscores.
    pub fn parse(word: &str) -> Option<Self> {
        Some(match word.trim().to_ascii_lowercase().replace([' ', '-'], "_").as_str() {
            "backlog" | "new" | "paused" => Self::Backlog,
            "todo" | "to_do" | "open" | "pending" | "ready" => Self::Todo,
            "active" | "in_progress" | "doing" => Self::Active,
            "ready_for_review" | "in_review" | "review" => Self::ReadyForReview,
            "waiting" => Self::Waiting,
            "blocked" => Self::Blocked,
            "someday" | "deferred" => Self::Someday,
            "done" | "completed" | "complete" | "closed" => Self::Done,
            "cancelled" | "canceled" | "wontfix" => Self::Cancelled,
            "expired" => Self::Expired,
            _ => return None,
        })
    }

    pub fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Cancelled | Self::Expired | Self::Broken | Self::Optional)
    }

    /// Whether a task that requires this one may go ahead.
    pub fn satisfies(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Backlog => "backlog",
            Self::Todo => "todo",
            Self::Active => "active",
            Self::ReadyForReview => "ready_for_review",
            Self::Waiting => "waiting",
            Self::Blocked => "blocked",
            Self::Someday => "someday",
            Self::Done => "done",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Broken => "unreadable",
            Self::Optional => "optional",
        })
    }
}

/// Its serialized form is only for a [`TaskList`](super::TaskList), which keeps the skipped fields apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// It comes first, so that it can be unpacked alone.
    pub id: String,
    pub title: String,
    /// The file that it is in, for the agent.
    #[serde(skip)]
    pub place: Option<String>,
    #[serde(skip)]
    pub state: TaskState,
    /// Its rank, lowest first, and how it was written.
    pub priority: Option<(f64, String)>,
    pub created: Option<Wall>,
    /// Ids or URLs.
    pub requires: Vec<String>,
    pub wait: Option<Wall>,
    pub waiting_for: Option<String>,
    /// Shell that an agent wrote. Only `sweep --run-probes` runs it.
    pub probe: Option<String>,
    /// It waits for a person.
    pub decision: bool,
    /// A hash of the text that it was read from, where that holds more than these fields.
    pub revision: u64,
    /// Its description, acceptance criteria and steps, for the prompt.
    pub details: String,
    /// The heading that it stands under.
    #[serde(skip)]
    pub section: Option<String>,
    /// The id of the task that it is a part of.
    pub parent: Option<String>,
    /// Its open subtasks are the work, and it is none itself.
    pub is_group: bool,
    /// Why its format's own rules keep it from being picked.
    pub held: Option<String>,
    /// Its place in the order that its format defines, lowest first. Of equals, the first in the source goes first.
    pub position: Option<[i64; 3]>,
    /// Steps with the same number may be worked on side by side, even in a strict order.
    pub parallel_group: Option<u32>,
}

impl Task {
    /// A number that changes when somebody edits the task.
    pub(super) fn digest(&self) -> u64 {
        let priority = self.priority.as_ref().map(|(_, written)| written);
        let fields = (&self.title, self.state.to_string(), priority, &self.requires, &self.waiting_for, self.revision);
        xxh3_64(&serde_json::to_vec(&fields).unwrap_or_default())
    }

    /// `urgent`, `high`, `medium` or `low`; or a number, bare or as in `P1`.
    pub fn rank_of(priority: &str) -> Option<f64> {
        let word = priority.trim().to_ascii_lowercase();
        match word.as_str() {
            "urgent" | "critical" => Some(0.0),
            "high" => Some(1.0),
            "medium" | "normal" => Some(2.0),
            "low" => Some(3.0),
            _ => word.trim_start_matches('p').parse().ok().filter(|rank: &f64| rank.is_finite()),
        }
    }
}
