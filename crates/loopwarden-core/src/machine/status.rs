//! The state table: what holds for a loop, and why.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::disk::DiskReport;
use super::gate::{Hold, Verdict};
use super::life::Presence;
use super::outcome::Outcome;
use super::outlook::Timer;
use super::screen::Kind;
use super::step::Cx;
use super::supervisor::Lost;
use super::time::{Span, Wall};
use super::{Event, LoopName, Role, State};

/// A row of the state table, in its order. A loop's `state` is the first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Paused,
    Halted,
    Stopped,
    Unknown,
    Dead,
    NeedsHuman,
    Limited,
    Quiet,
    Hung,
    Idle,
    Working,
    /// Its runs have ceased, despite `expect_every`. Never the headline.
    Overdue,
}

impl Condition {
    pub const ALL: [Self; 12] = {
        use Condition::*;
        [Paused, Halted, Stopped, Unknown, Dead, NeedsHuman, Limited, Quiet, Hung, Idle, Working, Overdue]
    };

    /// Whether it needs a person however short a time it has lasted.
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Halted | Self::Dead | Self::NeedsHuman | Self::Hung | Self::Overdue)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Paused => "paused",
            Self::Halted => "halted",
            Self::Stopped => "stopped",
            Self::Unknown => "unknown",
            Self::Dead => "dead",
            Self::NeedsHuman => "needs_human",
            Self::Limited => "limited",
            Self::Quiet => "quiet",
            Self::Hung => "hung",
            Self::Idle => "idle",
            Self::Working => "working",
            Self::Overdue => "overdue",
        })
    }
}

/// One loop, as `status --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    #[serde(rename = "loop")]
    pub name: LoopName,
    pub state: Condition,
    pub conditions: Vec<Condition>,
    pub reason: String,
    pub since: Wall,
    pub until: Option<Wall>,
    pub observed_at: Wall,
    pub needs_attention: bool,
    /// The evidence for each of `conditions`.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub iteration: u64,
    /// What the running iteration was given.
    pub pick: Option<String>,
    pub cost_usd_24h: f64,
    /// These two count from the loop's first iteration.
    pub cost_usd_total: f64,
    pub outcomes: BTreeMap<Outcome, u64>,
    pub timers: Vec<Timer>,
    pub would_change: String,
    /// The command that its page suggests.
    pub next: Option<String>,
    pub last_outcome: Option<Outcome>,
    pub seconds_since_progress: Option<u64>,
    pub seconds_until_hung: Option<u64>,
    pub supervisor: Option<Role>,
    pub agent: Option<String>,
    pub notes: usize,
    pub halted_by: Vec<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<DiskReport>,
}

impl State {
    /// Every row that applies, with its evidence. Never empty.
    pub(super) fn rows(&self, now: Wall) -> Vec<(Condition, String)> {
        let life = &self.life;
        let mut rows = Vec::new();
        let mut row = |condition, reason: Option<String>| rows.extend(reason.map(|reason| (condition, reason)));
        row(Condition::Paused, self.pause_reason());
        let tripped: Vec<String> =
            self.holds(now).into_iter().filter(|(hold, _)| hold.is_tripwire()).map(|(_, why)| why).collect();
        row(Condition::Halted, (!tripped.is_empty()).then(|| tripped.join("; ")));
        if let Some(stopped) = &life.stopped {
            let reason = if stopped.reason.is_empty() { "stopped on purpose" } else { &stopped.reason };
            row(Condition::Stopped, Some(reason.into()));
        } else {
            row(Condition::Unknown, self.unknown().map(|(why, _)| why));
            row(Condition::Dead, self.death());
            row(
                Condition::NeedsHuman,
                life.question.as_ref().map(|question| question.text.clone()).or_else(|| self.run.account.clone()),
            );
            row(Condition::Limited, self.limits.active.as_ref().map(|limit| limit.evidence.clone()));
            row(Condition::Quiet, self.quiet.describe(now));
            row(Condition::Hung, life.hang_reason(self.clock.reading));
        }
        if rows.is_empty() {
            rows.push(self.activity());
        }
        rows.extend(self.overdue().map(|reason| (Condition::Overdue, reason)));
        rows
    }

    /// Why nothing is known, and for how long.
    pub(super) fn unknown(&self) -> Option<(String, Span)> {
        let clock = self.clock.reading;
        let supervisor = self.supervisor.as_ref()?;
        let absence = supervisor.absence(clock);
        match (supervisor.lost, supervisor.role, &self.life.presence) {
            (Some(Lost::Gone), Role::Runner, _) => None,
            (Some(Lost::Gone), ..) => {
                Some((format!("its watcher has stopped; the last tick was {absence} ago"), absence))
            }
            (Some(Lost::Overdue), ..) => {
                Some((format!("its watcher is overdue; the last tick was {absence} ago"), absence))
            }
            (None, _, Presence::Unreadable { why, since }) => Some((why.clone(), clock.since(*since))),
            (None, _, Presence::Present | Presence::Gone(_)) => None,
        }
    }

    pub(super) fn death(&self) -> Option<String> {
        let supervisor = self.supervisor.as_ref()?;
        match (&self.life.presence, supervisor.role, supervisor.lost) {
            (_, Role::Runner, Some(Lost::Gone)) => Some("`loopwarden run` is gone, and did not finish".into()),
            (Presence::Gone(why), ..) if !self.ladder.planned => Some(why.clone()),
            _ => None,
        }
    }

    pub(super) fn overdue(&self) -> Option<String> {
        let every = self.timing.expect_every?;
        let since = self.clock.reading.since(self.last_run?);
        // Timers are never exact.
        let late = since > every + self.timing.wake_grace().min(every.divided_by(2));
        (late && !self.run.is_running() && self.paused.is_none())
            .then(|| format!("no run for {since}; one is expected every {every}"))
    }

    fn activity(&self) -> (Condition, String) {
        let (life, clock) = (&self.life, self.clock.reading);
        let progress = match life.last_progress {
            Some((source, at)) => format!("{source} {} ago", clock.since(at)),
            None if life.lacks_heartbeat() => "its heartbeat file does not exist yet".into(),
            None => "no progress seen yet".into(),
        };
        // Where there is no screen to tell, the client's own word does.
        let kind = if life.screen.kind == Kind::Unknown && self.voice.busy == Some(false) {
            Kind::Idle
        } else {
            life.screen.kind
        };
        match (self.supervisor.as_ref().map(|supervisor| supervisor.role), kind) {
            (None, Kind::Idle) => (Condition::Idle, format!("not watched; at its prompt; {progress}")),
            (None, _) if life.last_progress.is_some() => (Condition::Working, format!("not watched; {progress}")),
            (None, _) => (Condition::Idle, "not watched: neither `run` nor `watch` holds it".into()),
            (Some(Role::Runner), _) if !self.run.is_running() => {
                (Condition::Idle, self.run.no_work.clone().unwrap_or_else(|| "between iterations".into()))
            }
            _ if self.ladder.starting_until.is_some() => (Condition::Working, "restarting".into()),
            (_, Kind::Error) => (Condition::Idle, format!("after an error: {}", life.screen.evidence)),
            (_, Kind::Idle | Kind::Limit) => (Condition::Idle, format!("at its prompt; {progress}")),
            (_, Kind::Busy | Kind::Dialog | Kind::Auth | Kind::Unknown) => (Condition::Working, progress),
        }
    }

    pub fn conditions(&self, now: Wall) -> Vec<Condition> {
        self.rows(now).into_iter().map(|(condition, _)| condition).collect()
    }

    fn until(&self, headline: Condition, now: Wall) -> Option<Wall> {
        match headline {
            Condition::Limited => self.limits.active.as_ref()?.until,
            Condition::Quiet => self.quiet.until(),
            Condition::Halted => self.ladder.breaker.blocks_until(now).max(self.run.brakes.breaker.blocks_until(now)),
            _ => None,
        }
        .map(Wall::whole)
    }

    /// Whether the operator or the agent has asked for silence.
    pub(super) fn is_hushed(&self) -> bool {
        self.paused.is_some()
    }

    pub(super) fn record_conditions(&mut self, cx: &mut Cx) {
        let (conditions, mut reasons): (Vec<_>, Vec<_>) = self.rows(cx.now).into_iter().unzip();
        if conditions == self.recorded {
            return;
        }
        let (state, from) = (conditions[0], self.recorded.first().copied());
        if Some(state) != from {
            self.since = cx.now;
        }
        self.recorded.clone_from(&conditions);
        cx.record(Event::State {
            state,
            from,
            conditions,
            reason: reasons.swap_remove(0),
            until: self.until(state, cx.now),
        });
    }

    /// The loop as of its last step.
    pub fn status(&self, name: &LoopName) -> Status {
        let (now, clock) = (self.clock.last.unwrap_or_default().wall, self.clock.reading);
        let (conditions, reasons): (Vec<_>, Vec<_>) = self.rows(now).into_iter().unzip();
        let state = conditions[0];
        let lasting = self.unknown().is_some_and(|(_, time)| time >= self.timing.unknown_after);
        let needs_attention =
            conditions.iter().any(|condition| condition.is_trouble() || *condition == Condition::Unknown && lasting);
        let supervisor = self.supervisor.as_ref();

        let gate = self.gate(name, true, now);
        Status {
            name: name.clone(),
            state,
            reason: reasons[0].clone(),
            since: self.since.whole(),
            until: self.until(state, now),
            observed_at: (now - supervisor.map_or(Span::ZERO, |supervisor| supervisor.absence(clock))).whole(),
            needs_attention: needs_attention && state != Condition::Paused,
            conditions,
            reasons,
            warnings: gate.warnings,
            iteration: self.iteration,
            pick: self.run.pick.clone(),
            cost_usd_24h: self.run.brakes.spent(now),
            cost_usd_total: self.run.cost,
            outcomes: self.run.outcomes.clone(),
            timers: self.timers(state, now),
            would_change: self.would_change(state, now),
            next: self.gravest().map(|cause| self.remedy(name, cause)),
            last_outcome: self.run.last,
            seconds_since_progress: self.life.last_progress.map(|(_, at)| clock.since(at).0 / 1000),
            seconds_until_hung: self.is_counting(state).then(|| self.hang_deadline().since(clock).0 / 1000),
            supervisor: supervisor.map(|supervisor| supervisor.role),
            agent: self.agent().map(str::to_owned),
            notes: self.inbox.notes().len(),
            halted_by: gate.halted_by,
            verdict: gate.disk.is_some().then_some(gate.verdict),
            disk: gate.disk,
        }
    }
}
