//! What came of an iteration.

use serde::{Deserialize, Serialize};

use super::word::display_as_in_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Productive,
    Noop,
    /// It ended well, where progress cannot be measured.
    Completed,
    Failed,
    Hung,
    Limited,
    /// It was refused what it needed to do anything.
    Blocked,
    Interrupted,
    Skipped,
    /// Verify fails after it has passed, or a protected file was touched.
    Broken,
}

impl Outcome {
    pub const ALL: [Self; 10] = {
        use Outcome::*;
        [Productive, Noop, Completed, Failed, Hung, Limited, Blocked, Interrupted, Skipped, Broken]
    };

    /// It came to its own end, and nothing went wrong.
    pub(crate) fn is_good(self) -> bool {
        matches!(self, Self::Productive | Self::Noop | Self::Completed | Self::Blocked)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Hung | Self::Broken)
    }
}

display_as_in_json!(Outcome);
