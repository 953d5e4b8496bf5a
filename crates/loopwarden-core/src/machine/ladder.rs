//! What `watch` does about a loop in trouble: notify, nudge, restart.

use serde::{Deserialize, Serialize};

use super::breaker::Breaker;
use super::disk::Tier;
use super::life::Presence;
use super::screen::Kind;
use super::step::Cx;
use super::text::{count, excerpt};
use super::time::{Awake, Span};
use super::{Effect, Event, State};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    Notify,
    Nudge,
    Restart,
}

#[derive(Clone, Debug)]
pub struct LadderPolicy {
    pub on_hang: Vec<Rung>,
    pub step_after: Span,
    /// The loop has a `restart` command.
    pub can_restart: bool,
    /// How long an open breaker waits before its first try.
    pub breaker_retry: Span,
}

impl Default for LadderPolicy {
    fn default() -> Self {
        Self {
            on_hang: vec![Rung::Notify],
            step_after: Span::mins(5),
            can_restart: false,
            breaker_retry: Span::mins(30),
        }
    }
}

const MOST_RESTARTS: usize = 3;
const RESTART_WINDOW: Span = Span::mins(10);
/// A client's clock and its server's differ a little, so a nudge at the very reset would meet the limit again.
const SETTLE: Span = Span::mins(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ladder {
    /// The rungs climbed in this hang, and when the last was.
    climbed: Option<(usize, Awake)>,
    /// The hang has been, or is to be, paged. It stays so through restarts, until real progress.
    pub(super) paging: bool,
    /// It has been nudged since its last real progress.
    pub(super) nudged: bool,
    /// The restarts within the window.
    restarts: Vec<Awake>,
    /// A restart has not been followed by real progress yet.
    pub(super) unproven: bool,
    /// The restarts since the last real progress or `resume`.
    unverified: u32,
    /// Until then the last restart may still be coming up.
    pub(super) starting_until: Option<Awake>,
    pub(super) planned: bool,
    pub(super) breaker: Breaker,
    pub(super) handoff: bool,
    /// What held the agent has let go. It gets one nudge at that time, unless it goes on by itself.
    released: Option<(String, Awake)>,
}

fn settle(cx: &Cx) -> Span {
    SETTLE.min(cx.timing.wake_grace().divided_by(2))
}

impl Ladder {
    pub(super) fn progress(&mut self) {
        *self = Self { restarts: std::mem::take(&mut self.restarts), handoff: self.handoff, ..Self::default() };
    }

    pub(super) fn is_at_rest(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn tried(&self) -> u32 {
        self.unverified
    }

    pub(super) fn reset(&mut self) {
        self.restarts.clear();
        self.unverified = 0;
        self.starting_until = None;
        self.breaker.close();
    }

    pub(super) fn released(&mut self, why: &str, cx: &Cx) {
        self.released = Some((why.into(), cx.clock + settle(cx)));
    }

    pub(super) fn restart_failed(&mut self, why: &str, cx: &mut Cx) {
        self.planned = false;
        cx.record(Event::Warning { message: format!("the restart command failed: {}", excerpt(why, 300)) });
    }
}

impl State {
    /// Nothing is typed or restarted on a first look. If it would be, the step is taken back.
    pub(super) fn climb_ladder(&mut self, second_look: bool, cx: &mut Cx) {
        let troubled =
            self.life.hang.is_some() || self.life.presence != Presence::Present || self.limits.active.is_some();
        let may_act = troubled || self.ladder.released.is_some();
        let before = (may_act && !second_look).then(|| (self.clone(), cx.effects.len()));
        self.climb(cx);
        let acts = |effect: &Effect| matches!(effect, Effect::Nudge { .. } | Effect::Restart { planned: false, .. });
        if let Some((state, effects)) = before.filter(|_| cx.effects.iter().any(acts)) {
            *self = state;
            cx.effects.truncate(effects);
            cx.effects.push(Effect::LookAgain);
        }
    }

    fn climb(&mut self, cx: &mut Cx) {
        let ladder = &mut self.ladder;
        ladder.restarts.retain(|at| cx.clock.since(*at) < RESTART_WINDOW);
        if ladder.starting_until.take_if(|until| cx.clock >= *until).is_some() {
            ladder.planned = false;
        }
        let hang = self.life.hang_reason(cx.clock);
        if hang.is_none() {
            ladder.climbed = None;
        }
        // A full disk makes every agent look broken, and a restart would only break again.
        let unreadable = matches!(self.life.presence, Presence::Unreadable { .. });
        if self.paused.is_some() || self.disk.tier() == Tier::Halt || unreadable {
            ladder.paging |= hang.is_some();
            return;
        }
        if std::mem::take(&mut ladder.handoff) && cx.policy.ladder.can_restart {
            self.life.stopped = None;
            return self.restart("a restart was asked for".into(), true, cx);
        }
        if self.life.stopped.is_some() {
            return;
        }
        match (&self.life.presence, hang) {
            (Presence::Gone(why), _) => self.try_restart(why.clone(), cx),
            (_, Some(reason)) => self.next_rung(reason, cx),
            (_, None) => self.nudge_after_release(cx),
        }
    }

    fn next_rung(&mut self, reason: String, cx: &mut Cx) {
        let policy = &cx.policy.ladder;
        let index = match self.ladder.climbed {
            Some((_, at)) if cx.clock.since(at) < policy.step_after => return,
            climbed => climbed.map_or(0, |(rungs, _)| rungs),
        };
        match policy.on_hang.get(index) {
            Some(Rung::Nudge) if self.may_type() => {
                self.ladder.nudged = true;
                cx.act(Effect::Nudge { interrupt: self.life.screen.kind == Kind::Busy }, "nudge", reason);
            }
            Some(Rung::Nudge) => {
                cx.record(Event::Warning { message: "not nudged: there is no agent's prompt to type at".into() });
            }
            Some(Rung::Restart) if policy.can_restart => {
                // A restart that did not help is news, whatever the ladder says.
                self.ladder.paging |= self.ladder.unverified > 0;
                return self.try_restart(reason, cx);
            }
            // Past the last rung, nothing has helped.
            Some(Rung::Notify | Rung::Restart) | None => self.ladder.paging = true,
        }
        self.ladder.climbed = Some((index + 1, cx.clock));
    }

    fn may_type(&self) -> bool {
        let life = &self.life;
        !life.screen.is_empty() && life.question.is_none() && life.at_shell.is_none() && !life.screen.resumes
    }

    fn nudge_after_release(&mut self, cx: &mut Cx) {
        let wait = settle(cx);
        if let Some(limit) = &mut self.limits.active {
            if limit.nudged || limit.resumes || cx.now < limit.retry_at() + wait {
                return;
            }
            limit.nudged = true;
            self.ladder.released = Some(("the usage limit has reset".into(), cx.clock));
        }
        let Some((why, _)) = self.ladder.released.take_if(|(_, due)| cx.clock >= *due) else { return };
        let waiting = self.life.screen.kind != Kind::Busy && self.quiet.until().is_none();
        if waiting && self.may_type() && cx.policy.ladder.on_hang.contains(&Rung::Nudge) {
            self.life.allow(cx.timing.wake_grace(), cx);
            cx.act(Effect::Nudge { interrupt: false }, "nudge", why);
        }
    }

    fn try_restart(&mut self, reason: String, cx: &mut Cx) {
        let (policy, ladder) = (&cx.policy.ladder, &mut self.ladder);
        if !policy.can_restart || ladder.starting_until.is_some() || ladder.breaker.blocks_until(cx.now).is_some() {
            return;
        }
        let tried = if ladder.breaker.is_tripped() {
            // Half open: the count is above the limit only if the one try has been made.
            ladder.unverified as usize > MOST_RESTARTS
        } else {
            ladder.restarts.len().max(ladder.unverified as usize) >= MOST_RESTARTS
        };
        if tried {
            let why = format!("{} did not keep it working ({reason})", count(MOST_RESTARTS, "restart"));
            ladder.unverified = MOST_RESTARTS as u32;
            return ladder.breaker.trip(why, policy.breaker_retry, cx.now);
        }
        self.restart(reason, false, cx);
    }

    fn restart(&mut self, reason: String, planned: bool, cx: &mut Cx) {
        let ladder = &mut self.ladder;
        let backoff = cx.timing.tick.times(2).doubled(ladder.restarts.len() as u32);
        ladder.starting_until = Some(cx.clock + if planned { backoff.max(cx.timing.wake_grace()) } else { backoff });
        ladder.planned = planned;
        ladder.climbed = None;
        if !planned {
            ladder.restarts.push(cx.clock);
            ladder.unverified = ladder.unverified.saturating_add(1);
            ladder.unproven = true;
        }
        self.life.start(cx);
        self.life.screen.expect_redraw(cx.clock + cx.timing.tick.times(2));
        cx.act(Effect::Restart { reason: reason.clone(), planned }, "restart", reason);
    }
}
