//! Usage limits. Their times are wall time, and they fail open.

use serde::{Deserialize, Serialize};

use super::screen::{COUNTDOWN, Kind, Sight};
use super::step::Cx;
use super::time::{Span, Wall};
use super::{Role, Source};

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
    banner: Option<Banner>,
    /// The iterations in a row that have ended on a limit.
    streak: u32,
}

/// The last banner, until real work follows it. It stays on the screen long after it was true, and `resets 3pm`
/// would then mean tomorrow, so it is read once.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Banner {
    wording: u64,
    /// Of the screen that it was last seen on.
    body: u64,
    until: Option<Wall>,
    /// How far off the reset was when it was read.
    left: Span,
    /// How often the limit has been met again after that reset.
    late: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Limit {
    pub evidence: String,
    pub since: Wall,
    pub until: Option<Wall>,
    /// The client says that it will go on by itself.
    pub resumes: bool,
    pub nudged: bool,
    /// When `run` tries again.
    #[serde(default)]
    retry: Option<Wall>,
}

impl Limit {
    /// When it is worth trying again.
    pub fn retry_at(&self) -> Wall {
        self.retry.or(self.until).unwrap_or(self.since + RETRY_BLIND)
    }
}

impl Limits {
    /// Returns whether the agent has left a limit to try again.
    pub(super) fn see(&mut self, sight: &Sight, before: Kind, cx: &Cx) -> bool {
        if sight.kind == Kind::Busy && before != Kind::Busy {
            return self.active.take().is_some();
        }
        if sight.kind != Kind::Limit {
            return false;
        }
        let left = sight.until.map_or(Span::ZERO, |until| until.since(cx.now));
        let known = self.banner.filter(|known| known.wording == sight.reset_wording);
        // A limit fails a turn at once, so no tick need see the spinner between our nudge and the next banner.
        let answered = self.active.as_ref().is_some_and(|limit| limit.nudged)
            && known.is_some_and(|known| known.body != sight.body);
        let just_hit = before == Kind::Busy || answered;
        let counts_further =
            sight.reset_wording == COUNTDOWN && known.is_some_and(|known| left > known.left + Span::mins(1));
        if known.is_some() && !just_hit && !counts_further {
            self.active.iter_mut().for_each(|limit| limit.resumes = sight.resumes);
            self.banner = known.map(|known| Banner { body: sight.body, ..known });
            return false;
        }
        // The same words again mean the same reset, however long ago that was.
        let stated = known.filter(|known| known.wording != COUNTDOWN).map_or(sight.until, |known| known.until);
        let late = known.map_or(0, |known| known.late);
        let (until, late) = match stated {
            Some(until) if until <= cx.now && (just_hit || cx.role == Role::Runner) => {
                (Some(cx.now + RETRY_SOON.doubled(late).min(RETRY_BLIND)), late + 1)
            }
            until => (until.filter(|until| until.since(cx.now) <= FURTHEST), 0),
        };
        self.banner = Some(Banner { wording: sight.reset_wording, body: sight.body, until: stated, left, late });
        let evidence = sight.evidence.clone();
        self.active =
            Some(Limit { evidence, since: cx.now, until, resumes: sight.resumes, nudged: false, retry: None });
        false
    }

    /// The client has said so. An exact reset that it gave a moment before is kept.
    pub(super) fn hit(&mut self, evidence: &str, until: Option<Wall>, resumes: bool, cx: &Cx) {
        let known = self.active.take().filter(|known| known.until.is_some_and(|until| until > cx.now));
        let until = until
            .filter(|until| until.since(cx.now) <= FURTHEST)
            .map(|until| if until > cx.now { until } else { cx.now + RETRY_SOON });
        let (until, resumes) = known.map_or((until, resumes), |known| (known.until, known.resumes || resumes));
        self.active =
            Some(Limit { evidence: evidence.into(), since: cx.now, until, resumes, nudged: false, retry: None });
    }

    /// An iteration has ended on a limit. One that names no reset may be a mere burst, so the wait starts short.
    pub(super) fn wait_out(&mut self, evidence: &str, until: Option<Wall>, jitter: u16, cx: &Cx) {
        self.hit(evidence, until, false, cx);
        if let Some(limit) = &mut self.active {
            let wait =
                limit.until.map_or(Span::mins(1).doubled(self.streak).min(RETRY_BLIND), |until| until.since(cx.now));
            let spread = wait.divided_by(10).min(Span::mins(1)).times(jitter.into()).divided_by(u16::MAX.into());
            limit.retry = Some(cx.now + wait + spread);
        }
        self.streak = self.streak.saturating_add(1);
    }

    /// An iteration has ended some other way.
    pub(super) fn passed(&mut self) {
        (self.active, self.streak) = (None, 0);
    }

    /// What is seen just after a limit was hit may well be from just before. Only the client's word is in order.
    pub(super) fn is_fresh(&self, now: Wall, source: Source) -> bool {
        let announced =
            self.banner.is_none() && self.active.as_ref().is_some_and(|limit| now.since(limit.since) < Span::secs(10));
        announced && source == Source::Output || source == Source::WorkTree
    }

    pub(super) fn settle(&mut self, cx: &Cx) {
        self.active.take_if(|limit| {
            limit.since = limit.since.min(cx.now);
            let lapses =
                limit.until.map_or(limit.since + cx.timing.max_limited, |until| until + cx.timing.wake_grace());
            cx.now >= limit.retry.map_or(lapses, |retry| lapses.max(retry))
        });
    }

    pub(super) fn lift(&mut self) {
        self.active = None;
    }

    /// Real work has followed it.
    pub(super) fn outlived(&mut self) {
        (self.active, self.banner) = (None, None);
    }

    pub(super) fn forget_banner(&mut self) {
        *self = Self { streak: self.streak, ..Self::default() };
    }
}
