//! The rules for a command that `run` owns: when to freeze or end it, and what came of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::disk::Tier;
use super::screen::Kind;
use super::step::Cx;
use super::text::excerpt;
use super::time::{Awake, Span};
use super::{Effect, Event, State};

#[derive(Clone, Debug)]
pub struct RunPolicy {
    pub interval: Span,
    pub max_backoff: Span,
    pub max_frozen: Span,
}

impl Default for RunPolicy {
    fn default() -> Self {
        Self { interval: Span::secs(1), max_backoff: Span::mins(10), max_frozen: Span::hours(1) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Exit 0, where progress cannot be measured.
    Completed,
    Failed,
    Hung,
    Limited,
    Interrupted,
    Skipped,
}

impl Outcome {
    /// Whether it is held against the agent.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Hung)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Hung => "hung",
            Self::Limited => "limited",
            Self::Interrupted => "interrupted",
            Self::Skipped => "skipped",
        })
    }
}

/// Why the supervisor ends an iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cut {
    Hung(String),
    Interrupted(String),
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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    child: Option<Child>,
    failures: u32,
    pub last: Option<Outcome>,
    pub(super) pick: Option<String>,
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
        match self.failures.checked_sub(1) {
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
            suspended: false,
            exited: false,
            cut: None,
        });
        self.no_work = None;
        cx.record(Event::Start { iteration, pick: self.pick.clone() });
    }

    pub(super) fn suspend(&mut self, suspended: bool) {
        if let Some(child) = &mut self.child {
            child.suspended = suspended;
        }
    }

    fn cut(&mut self, cut: Cut, cx: &mut Cx) {
        if let Some(child) = self.child.as_mut().filter(|child| child.cut.is_none() && !child.exited) {
            let (Cut::Hung(reason) | Cut::Interrupted(reason)) = child.cut.insert(cut.clone()).clone();
            cx.act(Effect::Cut(cut), "end", reason);
        }
    }

    pub(super) fn interrupt(&mut self, why: String, cx: &mut Cx) {
        self.cut(Cut::Interrupted(why), cx);
    }

    pub(super) fn exited(&mut self) {
        if let Some(child) = &mut self.child {
            child.exited = true;
        }
    }

    /// Whether signs of life are due.
    pub(super) fn is_live(&self) -> bool {
        self.child.as_ref().is_some_and(|child| !child.exited && child.frozen.is_none() && !child.suspended)
    }

    pub(super) fn skip(&mut self, why: &str, iteration: u64, cx: &mut Cx) {
        self.conclude(iteration, Outcome::Skipped, excerpt(why, 300), &Ending::default(), cx);
    }

    /// Closes the record of an iteration whose supervisor died.
    pub(super) fn abandon(&mut self, iteration: u64, cx: &mut Cx) {
        (self.stop, self.no_work) = (None, None);
        if self.child.is_some() {
            self.conclude(iteration, Outcome::Interrupted, "its supervisor was killed".into(), &Ending::default(), cx);
        }
    }

    fn conclude(&mut self, iteration: u64, outcome: Outcome, reason: String, ending: &Ending, cx: &mut Cx) {
        let child = self.child.take();
        match outcome {
            Outcome::Failed | Outcome::Hung => self.failures = self.failures.saturating_add(1),
            Outcome::Completed => self.failures = 0,
            Outcome::Limited | Outcome::Interrupted | Outcome::Skipped => {}
        }
        match outcome {
            Outcome::Hung => self.last_hang = Some(reason.clone()),
            Outcome::Completed | Outcome::Failed | Outcome::Limited => self.last_hang = None,
            Outcome::Interrupted | Outcome::Skipped => {}
        }
        self.last = Some(outcome);
        cx.record(Event::Iteration {
            iteration: child.as_ref().map_or(iteration, |child| child.iteration),
            outcome,
            reason,
            duration: child.map_or(0.0, |child| cx.clock.since(child.started).as_secs_f64()),
            exit_code: ending.exit_code,
            signal: ending.signal,
            pick: self.pick.take(),
        });
    }
}

impl State {
    pub(super) fn steer_run(&mut self, cx: &mut Cx) {
        let Some(child) = self.run.child.as_mut().filter(|child| child.cut.is_none() && !child.exited) else { return };
        match (self.disk.tier() == Tier::Halt, child.frozen) {
            (true, None) => {
                child.frozen = Some(cx.clock);
                cx.act(Effect::Freeze, "freeze", self.disk.reasons(Tier::Halt).join("; "));
            }
            (false, Some(since)) => {
                child.frozen = None;
                cx.act(Effect::Thaw, "thaw", format!("the disk has recovered after {}", cx.clock.since(since)));
            }
            (true, Some(_)) | (false, None) => {}
        }
        let max_frozen = cx.policy.run.max_frozen;
        let cut = if child.frozen.is_some_and(|since| cx.clock.since(since) >= max_frozen) {
            Some(Cut::Interrupted(format!("frozen for longer than max_frozen ({max_frozen})")))
        } else if std::mem::take(&mut self.ladder.handoff) {
            Some(Cut::Interrupted("a restart was asked for".into()))
        } else {
            self.life.hang_reason(cx.clock).map(Cut::Hung)
        };
        if let Some(cut) = cut {
            self.run.cut(cut, cx);
        }
    }

    pub(super) fn end_iteration(&mut self, ending: &Ending, cx: &mut Cx) -> Outcome {
        let mut exit = match (&ending.error, ending.exit_code, ending.signal) {
            (Some(error), ..) => excerpt(error, 300),
            (None, Some(code), _) => format!("exit {code}"),
            (None, None, signal) => format!("ended by signal {}", signal.unwrap_or_default()),
        };
        let cut = self.run.child.as_ref().and_then(|child| child.cut.clone());
        let (outcome, reason) = match (cut, ending.interrupted_by, &self.limits.active) {
            (Some(Cut::Hung(reason)), ..) => (Outcome::Hung, reason),
            (Some(Cut::Interrupted(reason)), ..) => (Outcome::Interrupted, reason),
            (None, Some(signal), _) => (Outcome::Interrupted, format!("loopwarden got signal {signal}")),
            _ if ending.exit_code == Some(0) => (Outcome::Completed, exit),
            (None, None, Some(limit)) => (Outcome::Limited, limit.evidence.clone()),
            _ if self.disk.tier() == Tier::Halt => (Outcome::Interrupted, format!("{exit}, with the disk halted")),
            _ => {
                if matches!(self.life.screen.kind, Kind::Auth | Kind::Error | Kind::Dialog) {
                    exit = format!("{exit}: {}", self.life.screen.evidence);
                }
                (Outcome::Failed, exit)
            }
        };
        self.run.conclude(self.iteration, outcome, reason, ending, cx);
        outcome
    }
}
