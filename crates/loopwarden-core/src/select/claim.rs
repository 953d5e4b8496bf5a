//! A claim on a piece of work, and who holds it.

use serde::{Deserialize, Serialize};

use crate::base::process::Process;
use crate::base::time::{Span, Wall};
use crate::base::word::display_as_in_json;

/// A time this far ahead was written before the clock was set back.
pub(super) const SKEW: Span = Span::mins(1);
const RENEWALS_PER_TTL: u64 = 6;
const LONGEST_RENEWAL_GAP: Span = Span::secs(30);
/// A claim that has merely run out stays this long, so that a holder whose machine slept finds it again if nobody
/// took it.
const KEEP_EXPIRED: Span = Span::hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Task,
    Lane,
}

display_as_in_json!(Kind);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Holder {
    /// A loop, or the label of a timer.
    pub name: String,
    pub timer: bool,
    /// Its host and state directory, where claims are shared between machines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The process whose death ends the claim: where it runs, in which boot, and which it is.
    pub process: Option<(String, u64, Process)>,
}

impl Holder {
    /// How often it renews a claim. A machine that wakes from sleep learns within this time whether the claim stands.
    pub fn renews_every(&self, ttl: Span) -> Span {
        ttl.divided_by(RENEWALS_PER_TTL).min(LONGEST_RENEWAL_GAP)
    }

    /// How long it may work on without a renewal. A shared lease ends whether or not its holder hears of it, and the
    /// last quarter is for ending the iteration first.
    pub fn trusts_for(&self, ttl: Span) -> Option<Span> {
        self.site.is_some().then(|| ttl - ttl.divided_by(4))
    }

    /// A loop is one holder across its processes. Each run of a timer is its own.
    pub(super) fn is(&self, other: &Self) -> bool {
        let is_namesake = self.name == other.name && self.site == other.site && self.timer == other.timer;
        is_namesake && (!self.timer || self.process == other.process)
    }
}

/// What a holder finds when it comes back to its claim.
#[derive(Clone, Debug, PartialEq)]
pub enum Lease {
    Held,
    /// It has been settled, or was never taken.
    Ended,
    /// Why the work is no longer the holder's.
    Lost(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub key: Key,
    pub(super) holder: Holder,
    renewed: Wall,
    pub ttl: Span,
    /// The back end has it on a lease, and will end it by a clock of its own.
    #[serde(skip)]
    leased: bool,
}

impl Claim {
    pub(super) fn new(key: Key, holder: Holder, ttl: Span, now: Wall) -> Self {
        Self { key, holder, renewed: now, ttl, leased: false }
    }

    pub(super) fn into_leased(self) -> Self {
        Self { leased: true, ..self }
    }

    /// It is no longer so once it has been taken or renewed, and needs a new lease.
    pub fn is_leased(&self) -> bool {
        self.leased
    }

    pub(super) fn renew(&mut self, now: Wall) {
        self.renewed = now;
        self.leased = false;
    }

    pub(super) fn left(&self, now: Wall) -> Option<Span> {
        let left = self.ends_at().since(now);
        if self.leased {
            return Some(left.min(self.ttl).max(Span::secs(1)));
        }
        let is_live = left > Span::ZERO && self.renewed <= now + SKEW;
        is_live.then_some(left)
    }

    pub(super) fn is_worth_keeping(&self, now: Wall) -> bool {
        self.leased || now.since(self.ends_at()) < KEEP_EXPIRED
    }

    fn ends_at(&self) -> Wall {
        self.renewed + self.ttl
    }
}
