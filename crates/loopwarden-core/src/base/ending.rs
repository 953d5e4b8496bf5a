//! How a `run` ended, in a word.

use serde::{Deserialize, Serialize};

use super::word::display_as_in_json;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndingKind {
    Done,
    Iterations,
    Stopped,
    Time,
    Budget,
    Signal,
    Error,
}

display_as_in_json!(EndingKind);
