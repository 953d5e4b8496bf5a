//! Usage limits. Their times are wall time, and they fail open.

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::agent::screen::{Kind, ScreenReading};
use crate::base::reset::COUNTDOWN;
use crate::base::role::Role;
use crate::base::source::Source;
use crate::base::time::{Span, Wall};
use crate::base::timing::Timing;

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::wait(Hold::Limit, check, "the limit's reset, real progress, or `loopwarden resume`");

/// A limit that outlasts its stated reset is usually gone within minutes.
const RETRY_SOON: Span = Span::mins(2);
/// For a limit that names no reset.
const RETRY_BLIND: Span = Span::mins(15);
/// No client has a window longer than a month; a later reset is a misreading.
const FURTHEST: Span = Span::hours(24 * 35);
/// Output that is seen this soon after the client has reported a limit may well be from before it.
const LATE_OUTPUT: Span = Span::secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    active: Option<Limit>,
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
pub(crate) struct Limit {
    pub evidence: String,
    since: Wall,
    pub until: Option<Wall>,
    /// The client says that it will go on by itself.
    resumes: bool,
    nudged: bool,
    /// When `run` tries again.
    #[serde(default)]
    retry: Option<Wall>,
}

impl Limit {
    fn new(evidence: &str, until: Option<Wall>, resumes: bool, now: Wall) -> Self {
        Self { evidence: evidence.into(), since: now, until, resumes, nudged: false, retry: None }
    }

    /// When it is worth trying again.
    pub fn retry_at(&self) -> Wall {
        self.retry.or(self.until).unwrap_or(self.since + RETRY_BLIND)
    }

    /// Whether the agent will stay at its prompt after the reset, unless it is nudged.
    pub fn needs_nudge(&self) -> bool {
        !self.nudged && !self.resumes
    }

    fn lapses_at(&self, timing: &Timing) -> Wall {
        let lapse = match self.until {
            Some(reset) => reset + timing.wake_grace(),
            None => self.since + timing.max_limited,
        };
        self.retry.map_or(lapse, |retry| lapse.max(retry))
    }
}

pub(super) fn is_believable(reset: Wall, now: Wall) -> bool {
    reset.since(now) <= FURTHEST
}

impl Limits {
    pub(crate) fn active(&self) -> Option<&Limit> {
        self.active.as_ref()
    }

    /// `before` is what the last screen showed. Returns whether the agent has left a limit to try again.
    pub(crate) fn read_screen(&mut self, screen: &ScreenReading, before: Kind, role: Role, now: Wall) -> bool {
        if screen.kind == Kind::Busy && before != Kind::Busy {
            return self.active.take().is_some();
        }
        if screen.kind == Kind::Limit {
            self.read_banner(screen, before, role, now);
        }
        false
    }

    fn read_banner(&mut self, screen: &ScreenReading, before: Kind, role: Role, now: Wall) {
        let left = screen.until.map_or(Span::ZERO, |until| until.since(now));
        let is_countdown = screen.reset_wording == COUNTDOWN;
        let known = self.banner.filter(|known| known.wording == screen.reset_wording);
        // A limit fails a turn at once, so no tick need see the spinner between our nudge and the next banner.
        let was_nudged = self.active.as_ref().is_some_and(|limit| limit.nudged);
        let answers_nudge = was_nudged && known.is_some_and(|known| known.body != screen.body);
        let is_just_hit = before == Kind::Busy || answers_nudge;
        let counts_further = is_countdown && known.is_some_and(|known| left > known.left + Span::mins(1));
        if let Some(known) = known
            && !is_just_hit
            && !counts_further
        {
            self.banner = Some(Banner { body: screen.body, ..known });
            if let Some(limit) = &mut self.active {
                limit.resumes = screen.resumes;
            }
            return;
        }

        // The same words again mean the same reset, however long ago that was.
        let stated = match known {
            Some(known) if !is_countdown => known.until,
            _ => screen.until,
        };
        let mut banner = Banner { wording: screen.reset_wording, body: screen.body, until: stated, left, late: 0 };
        let mut until = stated.filter(|reset| is_believable(*reset, now));
        let has_passed = stated.is_some_and(|reset| reset <= now);
        if has_passed && (is_just_hit || role == Role::Runner) {
            let late = known.map_or(0, |known| known.late);
            until = Some(now + RETRY_SOON.doubled(late).min(RETRY_BLIND));
            banner.late = late.saturating_add(1);
        }
        self.banner = Some(banner);
        self.active = Some(Limit::new(&screen.evidence, until, screen.resumes, now));
    }

    /// The client has said so. An exact reset that it gave a moment before is kept.
    pub(crate) fn hit(&mut self, evidence: &str, until: Option<Wall>, resumes: bool, now: Wall) {
        let mut limit = Limit::new(evidence, None, resumes, now);
        match &self.active {
            Some(known) if known.until > Some(now) => {
                limit.until = known.until;
                limit.resumes |= known.resumes;
            }
            _ => {
                let stated = until.filter(|reset| is_believable(*reset, now));
                limit.until = stated.map(|reset| if reset > now { reset } else { now + RETRY_SOON });
            }
        }
        self.active = Some(limit);
    }

    /// An iteration has ended on a limit. One that names no reset may be a mere burst, so the wait starts short.
    pub(crate) fn wait_out(&mut self, evidence: &str, until: Option<Wall>, jitter: u16, now: Wall) {
        self.hit(evidence, until, false, now);
        if let Some(limit) = &mut self.active {
            let wait = match limit.until {
                Some(reset) => reset.since(now),
                None => Span::mins(1).doubled(self.streak).min(RETRY_BLIND),
            };
            let longest_delay = wait.divided_by(10).min(Span::mins(1));
            let delay = longest_delay.times(jitter.into()).divided_by(u16::MAX.into());
            limit.retry = Some(now + wait + delay);
        }
        self.streak = self.streak.saturating_add(1);
    }

    /// Another of the loop's commands is free again by then.
    pub(crate) fn set_retry(&mut self, time: Wall) {
        if let Some(limit) = &mut self.active {
            limit.retry = Some(time);
        }
    }

    /// An iteration has ended some other way.
    pub(crate) fn end_streak(&mut self) {
        self.active = None;
        self.streak = 0;
    }

    /// Real work ends a limit. A change in the work tree is seen too late to prove anything.
    pub(crate) fn note_progress(&mut self, source: Source, now: Wall) {
        let is_recent = |limit: &Limit| now.since(limit.since) < LATE_OUTPUT;
        let was_just_reported = self.banner.is_none() && self.active.as_ref().is_some_and(is_recent);
        let may_be_older = source == Source::WorkTree || source == Source::Output && was_just_reported;
        if !may_be_older {
            self.forget();
        }
    }

    pub(crate) fn note_nudge(&mut self) {
        if let Some(limit) = &mut self.active {
            limit.nudged = true;
        }
    }

    pub(crate) fn settle(&mut self, timing: &Timing, now: Wall) {
        let Some(limit) = &mut self.active else { return };
        limit.since = limit.since.min(now);
        if now >= limit.lapses_at(timing) {
            self.lift();
        }
    }

    /// Its banner stays known, and so is not read again.
    pub(crate) fn lift(&mut self) {
        self.active = None;
    }

    /// The same banner would be a new limit.
    pub(crate) fn forget(&mut self) {
        self.active = None;
        self.banner = None;
    }
}

/// The finding has no cause, since the notice is about the limit, which outlasts the hold.
fn check(inputs: &GateInputs) -> Vec<Finding> {
    let Some(limit) = inputs.limits.active().filter(|limit| inputs.now < limit.retry_at()) else { return Vec::new() };
    let left = limit.retry_at().since(inputs.now);
    let evidence = format!("usage limit, next try in {left}: {}", limit.evidence);
    vec![Finding::new(Level::Hold, evidence).until(limit.retry_at())]
}
