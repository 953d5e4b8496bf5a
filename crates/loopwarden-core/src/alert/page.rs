//! A message for the operator about one loop.

use serde::{Deserialize, Serialize};

use super::Cause;
use crate::base::name::LoopName;
use crate::base::time::Wall;
use crate::base::word::display_as_in_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PagePhase {
    Firing,
    Reminder,
    Resolved,
    Notice,
}

display_as_in_json!(PagePhase);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub event: PagePhase,
    pub cause: Cause,
    pub summary: String,
    /// When the incident began. With the loop and the cause, this identifies it.
    pub since: Wall,
}

impl Page {
    pub fn id(&self, name: &LoopName) -> String {
        // Two messages in one second are still two.
        let is_one_of_many = matches!(self.cause, Cause::Message | Cause::SuspectWork);
        let moment = if is_one_of_many { self.since.0 } else { self.since.seconds() };
        format!("{name}:{}:{moment}", self.cause)
    }

    /// The loop whose page has this [`Self::id`].
    pub fn loop_in(id: &str) -> &str {
        id.split_once(':').map_or(id, |(name, _)| name)
    }
}
