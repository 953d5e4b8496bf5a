//! All that `status` says of one loop.

use std::collections::BTreeMap;

use serde::Serialize;

use super::conditions::{self, Row};
use super::outlook::{self, Timer};
use super::{holds, notification};
use crate::alert::Cause;
use crate::base::name::LoopName;
use crate::base::outcome::Outcome;
use crate::base::role::Role;
use crate::base::time::{Span, Wall};
use crate::gate::disk::DiskReport;
use crate::gate::quota::QuotaReport;
use crate::gate::{Hold, Verdict};
use crate::review::VerifyStatus;
use crate::state::{Condition, State, Supervisor};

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
    /// What a person should look at in the work.
    pub concerns: Vec<String>,
    /// `None` if the loop has no `verify`.
    pub verify: Option<VerifyStatus>,
    /// `None` if the loop has no `quota_reserve`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaReport>,
    /// The shell fills this in, for a loop that works in a linked worktree.
    #[serde(flatten)]
    pub branch: Option<Branch>,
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
    /// The same, unless that is `status` itself.
    #[serde(skip)]
    pub special_next: Option<String>,
    pub last_outcome: Option<Outcome>,
    pub seconds_since_progress: Option<u64>,
    pub seconds_until_hung: Option<u64>,
    /// Who has last looked at it.
    pub supervisor: Option<Role>,
    /// That process is known to be gone, so it no longer holds the loop.
    #[serde(skip)]
    pub is_supervisor_gone: bool,
    pub agent: Option<String>,
    pub notes: usize,
    pub halted_by: Vec<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<DiskReport>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Branch {
    pub worktree: String,
    /// `None` for a detached HEAD.
    #[serde(rename = "branch")]
    pub name: Option<String>,
    /// Its commits that the main checkout lacks. `None` if git cannot say.
    pub ahead: Option<u64>,
}

pub(super) fn status(state: &State, name: &LoopName) -> Status {
    let now = state.now();
    let clock = state.clock.reading;
    let findings = holds::findings(state, now);
    let rows = conditions::rows(state, &findings, now);
    let headline = rows[0].condition;
    let gate = holds::gate(state, &findings, name, true);
    let supervisor = state.supervisor.as_ref();
    let unobserved_for = supervisor.map_or(Span::ZERO, |supervisor| supervisor.absence(clock));
    let is_supervisor_gone = supervisor.is_some_and(Supervisor::is_gone);
    let gravest_cause = outlook::gravest_cause(state);
    Status {
        name: name.clone(),
        state: headline,
        conditions: rows.iter().map(|row| row.condition).collect(),
        reason: rows[0].reason(state),
        since: state.since.whole(),
        until: conditions::until(state, &findings, headline),
        observed_at: (now - unobserved_for).whole(),
        needs_attention: headline != Condition::Paused && needs_a_person(state, &rows),
        reasons: rows.iter().map(|row| row.reason(state)).collect(),
        warnings: gate.warnings,
        concerns: state.review.concerns(),
        verify: state.review.verify_status(is_supervisor_gone && state.run.is_running()),
        quota: state.timing.quota_reserve.map(|reserve| state.commands.own_usage().report(reserve, now)),
        branch: None,
        iteration: state.iteration,
        pick: state.run.pick().map(str::to_owned),
        cost_usd_24h: state.run.brakes.spent(now),
        cost_usd_total: state.run.total_cost(),
        outcomes: state.run.outcomes().clone(),
        timers: outlook::timers(state, &findings, headline, now),
        would_change: outlook::would_change(state, &findings, headline),
        next: gravest_cause.map(|cause| notification::remedy(state, name, cause)),
        special_next: gravest_cause.and_then(|cause| notification::special_remedy(state, name, cause)),
        last_outcome: state.run.last,
        seconds_since_progress: state.liveness.last_progress().map(|(_, at)| clock.since(at).0 / 1000),
        seconds_until_hung: outlook::time_until_hung(state, &findings, headline).map(|left| left.0 / 1000),
        supervisor: supervisor.map(|supervisor| supervisor.role),
        is_supervisor_gone,
        agent: state.agent().map(str::to_owned),
        notes: state.inbox.notes().len(),
        halted_by: gate.halted_by,
        verdict: gate.disk.is_some().then_some(gate.verdict),
        disk: gate.disk,
    }
}

fn needs_a_person(state: &State, rows: &[Row]) -> bool {
    let is_long_unknown = conditions::unknown(state).is_some_and(|unknown| unknown.has_lasted(&state.timing));
    // No condition stands for these.
    let is_unshown = |cause: Cause| {
        cause.is_of_the_work() || cause.is_of_a_process() || matches!(cause, Cause::Unreadable | Cause::StaleLock)
    };
    let has_unshown_incident =
        state.incidents.unresolved().any(|cause| is_unshown(cause) && state.incidents.is_open(cause));
    if has_unshown_incident || state.aftermath.unasked.is_some() {
        return true;
    }
    rows.iter().any(|row| row.condition.is_trouble() || row.condition == Condition::Unknown && is_long_unknown)
}
