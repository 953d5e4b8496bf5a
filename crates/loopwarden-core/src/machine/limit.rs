//! Usage limits. Their times are wall time, and they fail open.

use serde::{Deserialize, Serialize};

use super::screen::{Kind, Sight};
use super::step::Cx;
use super::time::{Span, Wall};

/// A limit that outlasts its stated reset is usually gone within minutes.
const RETRY_SOON: Span = Span::mins(2);
/// For a limit that names no reset.
const RETRY_BLIND: Span = Span::mins(15);
/// No client has a window longer than a month; a later reset is a misreading.
const FURTHEST: Span = Span::hours(24 * 35);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    pub(super) active: Option<Limit>,
    /// The wording of the reset in the banner on the screen. A banner stays long after it was true, and
    /// `resets 3pm` would then mean tomorrow, so it is read once.
    banner: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Limit {
    pub evidence: String,
    pub since: Wall,
    pub until: Option<Wall>,
    /// The client says that it will go on by itself.
    pub resumes: bool,
    pub nudged: bool,
}

impl Limit {
    /// When it is worth trying again.
    pub fn retry_at(&self) -> Wall {
        self.until.unwrap_or(self.since + RETRY_BLIND)
    }
}

impl Limits {
    pub(super) fn see(&mut self, sight: &Sight, before: Kind, cx: &Cx) {
        if sight.kind != Kind::Limit {
            self.banner = None;
        } else if self.banner.replace(sight.reset_wording) != Some(sight.reset_wording) {
            let just_hit = before == Kind::Busy || cx.role == super::Role::Runner;
            let until = match sight.until {
                Some(until) if until <= cx.now && just_hit => Some(cx.now + RETRY_SOON),
                until => until.filter(|until| until.since(cx.now) <= FURTHEST),
            };
            let evidence = sight.evidence.clone();
            self.active = Some(Limit { evidence, since: cx.now, until, resumes: sight.resumes, nudged: false });
        } else if let Some(limit) = &mut self.active {
            limit.resumes = sight.resumes;
        }
    }

    pub(super) fn settle(&mut self, cx: &Cx) {
        self.active.take_if(|limit| {
            limit.since = limit.since.min(cx.now);
            let lapses =
                limit.until.map_or(limit.since + cx.timing.max_limited, |until| until + cx.timing.wake_grace());
            cx.now >= lapses
        });
    }

    pub(super) fn lift(&mut self) {
        self.active = None;
    }

    pub(super) fn forget_banner(&mut self) {
        *self = Self::default();
    }
}
