//! What a step asks its driver to do.

use serde::{Deserialize, Serialize};

use super::Condition;
use super::client::Tokens;
use super::disk::{Sample, Tier};
use super::incident::Page;
use super::iteration::Cut;
use super::outcome::Outcome;
use super::time::Wall;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Append this to the journal.
    Record(Event),
    /// Append this to the journal too, unless another loop does so for the same volume.
    Sample(Sample),
    /// Tell the operator.
    Page(Page),
    /// Delete the sentinels whose epoch is at most this one.
    Reap(i64),
    /// Create the hang marker with this text, or remove it.
    Marker(Option<String>),
    /// A volume has halted: find out what fills it, and run `on_halt`.
    Explain {
        path: String,
        readable: bool,
        reason: String,
    },
    /// The command is still frozen: look again at what fills the disk. What was deleted may be held open by it.
    ExplainAgain(String),
    /// Space has returned, so the store can rebuild its reserve.
    Recovered,
    /// The notes that [`Fact::TakeNotes`](super::Fact::TakeNotes) asked for.
    Deliver(Vec<String>),

    /// Refuse the tool call that a hook has reported, or a message, for this reason.
    Refuse(String),

    Freeze,
    Thaw,
    /// End the running iteration.
    Cut(Cut),

    /// An action is due, unless the agent has recovered this very moment. Probe again and say so.
    LookAgain,
    /// Type the nudge prompt, after an interrupt if the agent is busy.
    Nudge {
        interrupt: bool,
    },
    Restart {
        reason: String,
        planned: bool,
    },
}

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
    },
    Action {
        action: String,
        reason: String,
    },
    Warning {
        message: String,
    },
}
