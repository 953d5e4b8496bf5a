//! How a command ended.

use serde::{Deserialize, Serialize};

use crate::agent::clients::{ExitMeaning, exit_meaning};
use crate::base::text::excerpt;

const SIGKILL: i32 = 9;
/// How a shell or a container tells that its command got that signal.
const EXIT_ON_SIGKILL: i32 = 128 + SIGKILL;
const KILLED: &str = "a kill that was not loopwarden's, probably for lack of memory";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exit {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Why it could not be started or followed.
    pub error: Option<String>,
    /// The signal that told `run` to stop.
    pub interrupted_by: Option<i32>,
    /// Whether the work is other than it was at the start. `None` where that cannot be measured.
    pub changed: Option<bool>,
    /// Its output was a client's JSON stream.
    pub from_client: bool,
    /// A random number, so that the loops on one account do not all return at the very reset.
    pub jitter: u16,
}

impl Exit {
    /// For a command that could not be started or followed.
    pub fn error(why: impl Into<String>) -> Self {
        Self { error: Some(why.into()), ..Self::default() }
    }

    /// For a command that we have not ended.
    pub(super) fn describe(&self) -> String {
        match (&self.error, self.exit_code) {
            (Some(error), _) => excerpt(error, 300),
            (None, Some(EXIT_ON_SIGKILL)) => format!("exit {EXIT_ON_SIGKILL}, {KILLED}"),
            (None, Some(code)) => format!("exit {code}"),
            (None, None) if self.signal == Some(SIGKILL) => format!("ended by signal {SIGKILL}, {KILLED}"),
            (None, None) => format!("ended by signal {}", self.signal.unwrap_or_default()),
        }
    }

    pub(super) fn was_killed(&self) -> bool {
        self.signal.is_some() || self.exit_code == Some(EXIT_ON_SIGKILL)
    }

    /// Any other program may use the same codes for something else.
    pub(super) fn meaning(&self) -> Option<ExitMeaning> {
        if self.from_client { exit_meaning(self.exit_code?) } else { None }
    }
}
