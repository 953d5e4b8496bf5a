//! How a claim ended, and how long its work is left alone for that.

use serde::{Deserialize, Serialize};

use super::claim::SKEW;
use super::{Holder, Key, Kind, SelectPolicy};
use crate::base::outcome::Outcome;
use crate::base::time::{Span, Wall};
use crate::base::word::display_as_in_json;

const KEEP_DRY: Span = Span::hours(24 * 7);
const KEEP_PRODUCTIVE: Span = Span::hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    Productive,
    Noop,
    Failed,
    Blocked,
    /// Given back, with nothing learnt about the work.
    Released,
}

impl From<Outcome> for Settlement {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Productive | Outcome::Completed => Self::Productive,
            Outcome::Noop => Self::Noop,
            Outcome::Blocked => Self::Blocked,
            Outcome::Failed | Outcome::Hung => Self::Failed,
            // What has been broken is to be mended at once.
            Outcome::Broken | Outcome::Limited | Outcome::Interrupted | Outcome::Skipped => Self::Released,
        }
    }
}

display_as_in_json!(Settlement);

/// How the last claim on something ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct CoolDown {
    pub key: Key,
    by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    site: Option<String>,
    at: Wall,
    outcome: Settlement,
    /// In a row.
    #[serde(rename = "strikes")]
    pub dry_passes: u32,
    #[serde(rename = "cool_down")]
    pub length: Span,
}

impl CoolDown {
    pub fn new(
        key: &Key,
        holder: &Holder,
        outcome: Settlement,
        earlier_dry_passes: u32,
        policy: &SelectPolicy,
        now: Wall,
    ) -> Self {
        let is_dry = outcome != Settlement::Productive;
        Self {
            key: key.clone(),
            by: holder.name.clone(),
            site: holder.site.clone(),
            at: now,
            outcome,
            dry_passes: if is_dry { earlier_dry_passes.saturating_add(1) } else { 0 },
            length: if is_dry { policy.cool_down_after(earlier_dry_passes) } else { Span::ZERO },
        }
    }

    /// A task that was blocked, and a lane, would only come up the same way again.
    pub fn cut_short_for_retry(&mut self) {
        if self.key.kind == Kind::Task && matches!(self.outcome, Settlement::Failed | Settlement::Noop) {
            self.length = Span::ZERO;
        }
    }

    pub fn is_dry(&self) -> bool {
        self.dry_passes > 0
    }

    pub fn is_worth_keeping(&self, now: Wall) -> bool {
        let keep = if self.is_dry() { KEEP_DRY } else { KEEP_PRODUCTIVE };
        now.since(self.ends_at()) < keep
    }

    /// Whether it ended the claim that `holder` took at `since`.
    pub fn settles(&self, key: &Key, holder: &Holder, since: Wall) -> bool {
        self.key == *key && self.by == holder.name && self.site == holder.site && self.at >= since
    }

    /// The loop that it came from, if it ended a claim on `key` after `since`.
    pub fn settler_since(&self, key: &Key, since: Wall) -> Option<&str> {
        (self.key == *key && self.at > since).then_some(&self.by)
    }

    /// Why the work is to be left alone.
    pub fn obstacle(&self, now: Wall) -> Option<String> {
        if self.at > now + SKEW {
            return None;
        }
        let left = self.ends_at().since(now);
        if left > Span::ZERO {
            let ago = now.since(self.at);
            let mut why = format!("cooling down for another {left}: it came up {} {ago} ago", self.outcome);
            if self.dry_passes > 1 {
                why += &format!(", {} dry passes in a row", self.dry_passes);
            }
            return Some(why);
        }
        None
    }

    /// Likewise. `read_at` is when the asker began to read its tasks and artifacts.
    pub fn unread_finish(&self, read_at: Wall, now: Wall) -> Option<String> {
        // A finish that lies ahead is from before the clock was set back, and only matters if the reading is too.
        let is_on_same_clock = self.at <= now || now < read_at;
        let is_just_finished = self.outcome == Settlement::Productive && read_at < self.at && is_on_same_clock;
        is_just_finished.then(|| format!("{} finished it this very moment", self.by))
    }

    fn ends_at(&self) -> Wall {
        self.at + self.length
    }
}
