//! The ways in which an agent hangs, and the words for each.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::repeats::Ring;
use crate::base::time::Span;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HangKind {
    /// Nothing moves under `watch`.
    Frozen,
    /// The same under `run`, where "frozen" is what a disk halt does to a command.
    Silent,
    SpinnerOnly,
    Repeating,
    Idle,
    Overslept,
}

/// What there was to look at.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Observed {
    Screen,
    MissingHeartbeat,
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HangEvidence {
    pub kind: HangKind,
    pub observed: Observed,
    pub silence: Span,
    /// A line of the agent's screen. It may be empty.
    pub excerpt: String,
    /// What it does over and over, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ring: Option<Ring>,
}

impl HangEvidence {
    pub(crate) fn without_excerpt(&self) -> String {
        if let Some(ring) = &self.ring {
            return format!("repeating: no progress for {}; {ring}", self.silence);
        }
        let stillness = match self.observed {
            Observed::MissingHeartbeat => "its heartbeat file does not exist",
            Observed::Nothing => "no sign of life",
            Observed::Screen => "the output has not changed",
        };
        let (label, detail) = match self.kind {
            HangKind::Frozen => ("frozen", stillness),
            HangKind::Silent => ("silent", stillness),
            HangKind::SpinnerOnly => ("spinner only", "nothing moves but a spinner or a clock"),
            HangKind::Repeating => ("repeating", "the same text comes over and over"),
            HangKind::Idle => ("idle", "it waits at its prompt and declared no nap"),
            HangKind::Overslept => ("overslept", "its quiet window has ended and it has not woken"),
        };
        format!("{label}: no progress for {}; {detail}", self.silence)
    }
}

impl fmt::Display for HangEvidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.without_excerpt())?;
        if let Some(ring) = self.ring.as_ref().filter(|ring| ring.has_calls()) {
            write!(f, ": {}", ring.list())?;
        } else if !self.excerpt.is_empty() {
            write!(f, "; the screen shows: {}", self.excerpt)?;
        }
        Ok(())
    }
}
