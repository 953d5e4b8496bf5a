//! The rules for a command that `run` owns: when to freeze it and when to end it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::brakes::Brakes;
use super::client::Report;
use super::disk::Tier;
use super::outcome::{Outcome, Tally};
use super::step::Cx;
use super::text::excerpt;
use super::time::{Awake, Span, Wall};
use super::{Effect, Event, State};

#[derive(Clone, Debug)]
pub struct RunPolicy {
    pub interval: Span,
    pub max_backoff: Span,
    pub max_frozen: Span,
    /// How long a client may stay after it has given its result.
    pub reap_after: Span,
    pub max_time: Option<Span>,
    /// Zero is no limit.
    pub max_noops: u32,
    pub max_failures: u32,
}

impl Default for RunPolicy {
    fn default() -> Self {
        Self {
            interval: Span::secs(1),
            max_backoff: Span::mins(10),
            max_frozen: Span::hours(1),
            reap_after: Span::secs(10),
            max_time: None,
            max_noops: 5,
            max_failures: 3,
        }
    }
}

/// Why the supervisor ends an iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    Hung(String),
    Interrupted(String),
    /// It has given its result, and stays.
    Reaped,
}

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ending {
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    child: Option<Child>,
    pub brakes: Brakes,
    /// Of the running iteration, or else of the last.
    pub tally: Tally,
    /// When this `run` began.
    pub(super) began: Awake,
    /// The login or balance that the last iteration failed on.
    pub(super) account: Option<String>,
    pub last: Option<Outcome>,
    /// Of all iterations so far.
    pub(super) outcomes: BTreeMap<Outcome, u64>,
    pub(super) cost: f64,
    pub(super) pick: Option<String>,
    /// The notes in its prompt, which the next iteration gets again if this one comes to nothing.
    pub(super) notes: Vec<String>,
    pub(super) no_work: Option<String>,
    /// `stop` has asked for this to be the last iteration.
    pub stop: Option<String>,
    /// Why the last iteration hung. Hangs in a row are one incident, which lasts until an iteration ends by itself.
    pub(super) last_hang: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Child {
    iteration: u64,
    started: Awake,
    attended: bool,
    frozen: Option<Awake>,
    /// When the disk was last looked into, while it is frozen.
    explained: Awake,
    suspended: bool,
    exited: bool,
    cut: Option<Cut>,
}

impl Run {
    pub fn is_running(&self) -> bool {
        self.child.is_some()
    }

    pub fn is_frozen(&self) -> bool {
        self.child.as_ref().is_some_and(|child| child.frozen.is_some())
    }

    /// Whether we keep the command from running.
    pub(super) fn is_stopped(&self) -> bool {
        self.child.as_ref().is_some_and(|child| child.frozen.is_some() || child.suspended)
    }

    pub(super) fn is_unattended(&self) -> bool {
        self.child.as_ref().is_some_and(|child| !child.attended)
    }

    /// How long to rest before the next iteration.
    pub fn rest(&self, policy: &RunPolicy) -> Span {
        match self.brakes.failures.checked_sub(1) {
            Some(earlier) => {
                policy.interval.max(Span::secs(1)).doubled(earlier).min(policy.max_backoff).max(policy.interval)
            }
            None => policy.interval,
        }
    }

    pub(super) fn start(&mut self, attended: bool, iteration: u64, cx: &mut Cx) {
        self.child = Some(Child {
            iteration,
            started: cx.clock,
            attended,
            frozen: None,
            explained: cx.clock,
            suspended: false,
            exited: false,
            cut: None,
        });
        (self.no_work, self.tally) = (None, Tally::default());
        cx.record(Event::Start { iteration, pick: self.pick.clone() });
    }

    pub(super) fn suspend(&mut self, suspended: bool) {
        if let Some(child) = &mut self.child {
            child.suspended = suspended;
        }
    }

    fn cut(&mut self, cut: Cut, cx: &mut Cx) {
        if let Some(child) = self.child.as_mut().filter(|child| child.cut.is_none() && !child.exited) {
            let reason = match child.cut.insert(cut.clone()) {
                Cut::Hung(reason) | Cut::Interrupted(reason) => reason.clone(),
                Cut::Reaped => "it gave its result and did not exit".into(),
            };
            cx.act(Effect::Cut(cut), "end", reason);
        }
    }

    pub(super) fn interrupt(&mut self, why: String, cx: &mut Cx) {
        self.cut(Cut::Interrupted(why), cx);
    }

    pub(super) fn cut_short(&self) -> Option<&Cut> {
        self.child.as_ref()?.cut.as_ref()
    }

    /// The client has gone on, so its last result was not its last word.
    pub(super) fn reopen(&mut self) {
        if self.cut_short() != Some(&Cut::Reaped) {
            (self.tally.result, self.tally.failure) = (None, None);
        }
    }

    pub(super) fn report(&mut self, report: &Report, cx: &Cx) {
        if let Some(total) = report.cost {
            let before = self.tally.cost.unwrap_or(0.0);
            // A total that falls is that of a second client in the same iteration.
            let last = std::mem::replace(&mut self.tally.last_total, total);
            let more = if total >= last { total - last } else { total };
            self.brakes.spend(more, cx.now);
            self.cost = ((self.cost + more) * 1e6).round() / 1e6;
            self.tally.cost = Some(((before + more) * 1e6).round() / 1e6);
        }
        self.tally.result = Some((report.clone(), cx.clock));
    }

    pub(super) fn exited(&mut self) {
        if let Some(child) = &mut self.child {
            child.exited = true;
        }
    }

    /// Whether signs of life are due.
    pub(super) fn is_live(&self) -> bool {
        self.child
            .as_ref()
            .is_some_and(|child| !child.exited && child.cut.is_none() && child.frozen.is_none() && !child.suspended)
    }

    pub(super) fn skip(&mut self, why: &str, iteration: u64, cx: &mut Cx) {
        self.tally = Tally::default();
        self.conclude(iteration, (Outcome::Skipped, excerpt(why, 300)), &Ending::default(), None, cx);
    }

    /// Closes the record of an iteration whose supervisor died.
    pub(super) fn abandon(&mut self, iteration: u64, cx: &mut Cx) {
        (self.stop, self.no_work, self.began) = (None, None, cx.clock);
        if self.child.is_some() {
            self.conclude(
                iteration,
                (Outcome::Interrupted, "its supervisor was killed".into()),
                &Ending::default(),
                None,
                cx,
            );
        }
    }

    pub(super) fn conclude(
        &mut self,
        iteration: u64,
        (outcome, reason): (Outcome, String),
        ending: &Ending,
        until: Option<Wall>,
        cx: &mut Cx,
    ) {
        let child = self.child.take();
        self.brakes.count(outcome, &reason, cx);
        match outcome {
            Outcome::Hung => self.last_hang = Some(reason.clone()),
            Outcome::Interrupted | Outcome::Skipped => {}
            _ => self.last_hang = None,
        }
        self.last = Some(outcome);
        let count = self.outcomes.entry(outcome).or_default();
        *count = count.saturating_add(1);
        cx.record(Event::Iteration {
            iteration: child.as_ref().map_or(iteration, |child| child.iteration),
            outcome,
            reason,
            duration: child.map_or(0.0, |child| cx.clock.since(child.started).as_secs_f64()),
            exit_code: ending.exit_code,
            signal: ending.signal,
            pick: self.pick.take(),
            cost_usd: self.tally.cost,
            tokens: self.tally.tokens,
            until: until.map(Wall::whole),
        });
    }
}

impl State {
    /// Why this `run` must end, if `max_time` has passed.
    pub fn out_of_time(&self, policy: &RunPolicy) -> Option<String> {
        policy
            .max_time
            .filter(|most| self.clock.reading.since(self.run.began) >= *most)
            .map(|most| format!("max_time ({most}) has passed"))
    }

    pub(super) fn steer_run(&mut self, cx: &mut Cx) {
        let out_of_time = self.out_of_time(&cx.policy.run);
        let lingers = |(_, at): &(Report, Awake)| {
            self.life.hang.is_some() || !self.voice.has_plans() && cx.clock.since(*at) >= cx.policy.run.reap_after
        };
        // One that slept through its own wake-up had not finished.
        let overslept = self.run.tally.result.as_ref().is_some_and(|(_, at)| self.quiet.ended > Some(*at));
        let done = self.run.tally.result.as_ref().is_some_and(lingers) && !overslept;
        if done {
            self.life.hang = None;
        }
        let Some(child) = self.run.child.as_mut().filter(|child| child.cut.is_none() && !child.exited) else { return };
        match (self.disk.tier() == Tier::Halt, child.frozen) {
            (true, None) => {
                (child.frozen, child.explained) = (Some(cx.clock), cx.clock);
                cx.act(Effect::Freeze, "freeze", self.disk.reasons(Tier::Halt).join("; "));
            }
            (false, Some(since)) => {
                child.frozen = None;
                cx.act(Effect::Thaw, "thaw", format!("the disk has recovered after {}", cx.clock.since(since)));
            }
            (true, Some(_)) if cx.clock.since(child.explained) >= cx.timing.tick.times(12).max(Span::secs(3)) => {
                child.explained = cx.clock;
                cx.effects.extend(self.disk.full_path().map(|path| Effect::ExplainAgain(path.into())));
            }
            (true, Some(_)) | (false, None) => {}
        }
        let max_frozen = cx.policy.run.max_frozen;
        let cut = if child.frozen.is_some_and(|since| cx.clock.since(since) >= max_frozen) {
            Some(Cut::Interrupted(format!("frozen for longer than max_frozen ({max_frozen})")))
        } else if done {
            Some(Cut::Reaped)
        } else if let Some(why) = out_of_time {
            Some(Cut::Interrupted(why))
        } else if std::mem::take(&mut self.ladder.handoff) {
            Some(Cut::Interrupted("a restart was asked for".into()))
        } else {
            self.life.hang_reason(cx.clock).map(Cut::Hung)
        };
        if let Some(cut) = cut {
            self.run.cut(cut, cx);
        }
    }
}
