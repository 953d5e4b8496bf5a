//! The words for what a loop is doing.

use serde::{Deserialize, Serialize};

use crate::base::word::display_as_in_json;

/// A row of the state table, in its order. A loop's `state` is the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Paused,
    Halted,
    Stopped,
    Unknown,
    Dead,
    NeedsHuman,
    Limited,
    Quiet,
    Hung,
    Idle,
    Working,
    /// Its runs have ceased, despite `expect_every`. Never the headline.
    Overdue,
}

impl Condition {
    pub const ALL: [Self; 12] = {
        use Condition::*;
        [Paused, Halted, Stopped, Unknown, Dead, NeedsHuman, Limited, Quiet, Hung, Idle, Working, Overdue]
    };

    /// Whether it needs a person however short a time it has lasted.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Halted | Self::Dead | Self::NeedsHuman | Self::Hung | Self::Overdue)
    }
}

display_as_in_json!(Condition);
