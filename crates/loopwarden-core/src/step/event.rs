//! What the journal records.

use serde::{Deserialize, Serialize};

use crate::agent::event::Tokens;
use crate::base::ending::EndingKind;
use crate::base::outcome::Outcome;
use crate::base::time::Wall;
use crate::gate::disk::Tier;
use crate::review::VerifyResult;
use crate::state::Condition;

/// A line of the journal, less its time and loop.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    State {
        state: Condition,
        from: Option<Condition>,
        conditions: Vec<Condition>,
        reason: String,
        until: Option<Wall>,
    },
    Disk {
        tier: Tier,
        iteration: u64,
        reason: String,
    },
    Diagnosis {
        findings: Vec<String>,
    },
    Start {
        iteration: u64,
        pick: Option<String>,
    },
    Iteration {
        iteration: u64,
        outcome: Outcome,
        reason: String,
        /// In seconds of awake time.
        duration: f64,
        exit_code: Option<i32>,
        signal: Option<i32>,
        pick: Option<String>,
        cost_usd: Option<f64>,
        tokens: Option<Tokens>,
        /// When the limit that it met resets.
        until: Option<Wall>,
        /// `None` if the loop has no `verify`, or it was not run.
        #[serde(default)]
        verify: Option<VerifyResult>,
        /// The first iteration whose break has not been mended.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        broken_since: Option<u64>,
        /// The fall in free bytes, which is negative if it has freed some.
        #[serde(default)]
        disk_used: Option<i64>,
        /// Which one ran, in a loop that has fallbacks.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<String>,
    },
    Task {
        iteration: u64,
        id: String,
        title: String,
        status: TaskStatus,
    },
    /// A `run` has ended.
    End {
        ending: EndingKind,
        reason: String,
        exit_code: u8,
        iterations: u64,
    },
    Action {
        /// The [name](Action::name) of an [`Action`]. A later release may write others.
        action: String,
        reason: String,
    },
    Warning {
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Closed,
    Parked,
}

/// Something that a supervisor does to its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Freeze,
    Thaw,
    End,
    Nudge,
    Restart,
    Undo,
    Reclaim,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Freeze => "freeze",
            Self::Thaw => "thaw",
            Self::End => "end",
            Self::Nudge => "nudge",
            Self::Restart => "restart",
            Self::Undo => "undo",
            Self::Reclaim => "reclaim",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Freeze, Self::Thaw, Self::End, Self::Nudge, Self::Restart, Self::Undo, Self::Reclaim];
        all.into_iter().find(|action| action.name() == name)
    }
}
