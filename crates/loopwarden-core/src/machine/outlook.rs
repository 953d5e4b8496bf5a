//! What lies ahead of a loop: the timers that are running, and what would change its verdict.

use serde::Serialize;

use super::disk::Tier;
use super::gate::Hold;
use super::incident::Cause;
use super::time::{Span, Wall};
use super::{Condition, Role, State};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timer {
    /// What happens when it runs out.
    pub what: String,
    pub seconds: u64,
}

impl State {
    /// Whether silence is being counted toward a hang.
    pub(super) fn is_counting(&self, headline: Condition) -> bool {
        let watched = self.supervisor.as_ref().is_some_and(|supervisor| supervisor.role == Role::Watcher);
        (watched || self.run.is_running()) && matches!(headline, Condition::Idle | Condition::Working)
    }

    /// For a healthy loop: how long a step with no news would change nothing that matters.
    pub fn can_rest(&self) -> Option<Span> {
        let is_well =
            matches!(self.recorded[..], [Condition::Working | Condition::Idle]) && self.disk.tier() == Tier::Ok;
        let is_settled = self.ladder.is_at_rest() && self.incidents.are_at_rest() && self.timing.expect_every.is_none();
        (is_well && is_settled && self.life.at_shell.is_none()).then(|| self.hang_deadline().since(self.clock.reading))
    }

    pub fn heartbeat(&self) -> Option<u64> {
        self.life.heartbeat()
    }

    /// How long until every hold that lapses by itself has done so.
    pub fn reopens_in(&self, now: Wall) -> Option<Span> {
        let breakers = [&self.ladder.breaker, &self.run.brakes.breaker].map(|breaker| breaker.blocks_until(now));
        let limit = self.limits.active.as_ref().map(|limit| limit.retry_at()).filter(|at| *at > now);
        breakers.into_iter().chain([limit]).flatten().max().map(|until| until.since(now))
    }

    /// Soonest first.
    pub(super) fn timers(&self, headline: Condition, now: Wall) -> Vec<Timer> {
        if matches!(headline, Condition::Paused) {
            return Vec::new();
        }
        let (clock, timing) = (self.clock.reading, &self.timing);
        let nap = self.quiet.until().map(|until| until.since(now));
        let question = self.life.question.as_ref().map(|question| (question.since + timing.prompt_after).since(clock));
        let next_run = timing.expect_every.zip(self.last_run).map(|(every, last)| (last + every).since(clock));
        let fixed = [
            ("hung, if there is no progress", self.is_counting(headline).then(|| self.hang_deadline().since(clock))),
            ("the nap ends", nap),
            ("it has overslept, at the earliest", nap.map(|left| left + timing.wake_grace())),
            ("the next try, after a limit or a breaker", self.reopens_in(now)),
            ("the dialog pages", question),
            ("the failed probe pages", self.unknown().map(|(_, time)| timing.unknown_after - time)),
            ("its next run is due", next_run),
        ];
        let fixed = fixed.into_iter().filter_map(|(what, left)| Some((what.to_owned(), left?)));
        let reminders = self.incidents.reminders(clock).map(|(cause, left)| (format!("a reminder of {cause}"), left));
        let running = fixed.chain(reminders).filter(|(_, left)| *left > Span::ZERO);
        let mut timers: Vec<Timer> =
            running.map(|(what, left)| Timer { what, seconds: left.0.div_ceil(1000) }).collect();
        timers.sort_by_key(|timer| timer.seconds);
        timers
    }

    pub(super) fn would_change(&self, headline: Condition, now: Wall) -> String {
        let of_hold = |hold: Hold| match hold {
            Hold::Disk => Some("enough free space, in enough readings in a row"),
            Hold::Drift => Some("the shown number matching the truth"),
            Hold::Gridlock => Some("a decision on one of the tasks, or an open lane"),
            Hold::Budget => Some("older spending leaving the 24 hours, or a higher max_cost"),
            Hold::Breaker => Some("a try that succeeds, or `loopwarden resume`"),
            Hold::Paused | Hold::Limit => None,
        };
        match headline {
            Condition::Halted => {
                return self.halted_by(now).into_iter().filter_map(of_hold).collect::<Vec<_>>().join("; and ");
            }
            Condition::Paused => "`loopwarden resume`",
            Condition::Stopped => "real progress, or a new `loopwarden run`",
            Condition::Unknown => "a probe that succeeds, by a watcher that ticks",
            Condition::Dead => "starting it again, or `loopwarden stop` if it is meant to be gone",
            Condition::NeedsHuman => "a person's answer, login or payment",
            Condition::Limited => "the limit's reset, real progress, or `loopwarden resume`",
            Condition::Quiet => "the end of the nap, or `loopwarden quiet --end`",
            Condition::Hung => "real progress, a declared nap, or `loopwarden stop`",
            Condition::Overdue => "its next run",
            Condition::Idle | Condition::Working if self.is_counting(headline) => {
                return format!("{} without progress, a dialog, a limit or a tripwire", self.timing.hang_after);
            }
            Condition::Idle | Condition::Working if self.supervisor.is_none() => {
                "a tripwire; no hang is seen without `run` or `watch`"
            }
            Condition::Idle | Condition::Working => "its next iteration, or a tripwire",
        }
        .into()
    }

    /// The gravest cause that is being paged.
    pub(super) fn gravest(&self) -> Option<Cause> {
        self.incidents.reminders(self.clock.reading).map(|(cause, _)| cause).max_by_key(|cause| cause.severity())
    }
}
