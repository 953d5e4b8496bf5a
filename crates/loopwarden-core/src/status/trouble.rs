//! Which of a loop's conditions deserve a page.

use super::conditions;
use crate::alert::{Cause, Trouble};
use crate::base::role::Role;
use crate::base::time::Wall;
use crate::gate::breaker::Breaker;
use crate::gate::overage::OnOverage;
use crate::gate::{Findings, Hold, Level};
use crate::state::State;
use crate::watchdog::hang::HangEvidence;
use crate::watchdog::question::QuestionKind;

/// The summary of a trouble that may quote the agent.
struct Quoting {
    summary: String,
    /// `None` if the first release stored the evidence.
    without_excerpt: Option<String>,
}

pub(crate) fn troubles(state: &State, findings: &Findings, role: Role, now: Wall) -> Vec<Trouble> {
    let mut troubles = Vec::from_iter(trouble(Cause::Overdue, conditions::overdue(state, findings)));
    troubles.extend(tripwire_troubles(state, findings, role, now));
    troubles.extend(work_troubles(state));
    if state.liveness.is_stopped() {
        troubles.extend(troubles_of_last_run(state, now));
        troubles.retain(|trouble| !state.aftermath.closed.contains(&trouble.cause));
    } else {
        troubles.extend(agent_troubles(state, now));
    }
    troubles.extend(ending_trouble(state, &troubles));
    troubles
}

/// What the last run ended on stands until another run says otherwise.
fn troubles_of_last_run(state: &State, now: Wall) -> impl Iterator<Item = Trouble> {
    let stands = |cause: &Cause| state.incidents.is_open(*cause) || state.aftermath.is_paged_as(*cause);
    let standing = [Cause::Hung, Cause::NeedsHuman, Cause::Breaker].into_iter().filter(stands);
    standing.filter_map(move |cause| quoting(state, cause, now))
}

fn agent_troubles(state: &State, now: Wall) -> impl Iterator<Item = Trouble> {
    let long_unknown = conditions::unknown(state).filter(|unknown| unknown.has_lasted(&state.timing));
    let troubles = [
        quoting(state, Cause::Breaker, now),
        trouble(Cause::Limited, limit_to_tell(state, now)),
        trouble(Cause::Unknown, long_unknown.map(|unknown| unknown.reason)),
        quoting(state, Cause::NeedsHuman, now),
        trouble(Cause::Dead, conditions::death(state).or_else(|| why_still_open(state, Cause::Dead))),
        quoting(state, Cause::Hung, now),
    ];
    troubles.into_iter().flatten()
}

/// A fallback that takes over has a notice of its own, and so has paid overage.
fn limit_to_tell(state: &State, now: Wall) -> Option<String> {
    let limit = state.limits.active()?;
    let is_overage = state.on_overage == OnOverage::Wait && state.overage.is_some();
    let is_told_otherwise = is_overage || state.commands.has_other_ready(&state.timing, now);
    if is_told_otherwise { None } else { Some(limit.evidence.clone()) }
}

/// `None` if one of the `others` already says why the loop has ended.
fn ending_trouble(state: &State, others: &[Trouble]) -> Option<Trouble> {
    let ending = state.aftermath.unasked.as_ref()?;
    let names_the_failure = |cause| matches!(cause, Cause::Breaker | Cause::Hung | Cause::NeedsHuman | Cause::Broken);
    let says_why = |other: &Trouble| {
        other.cause == ending.cause || ending.last_failure.is_some() && names_the_failure(other.cause)
    };
    if others.iter().any(says_why) {
        return None;
    }
    Some(Trouble { cause: ending.cause, summary: ending.describe() })
}

fn quoting(state: &State, cause: Cause, now: Wall) -> Option<Trouble> {
    trouble(cause, quoting_trouble(state, cause, now).map(|quoting| quoting.summary))
}

/// For a channel with `excerpts = false`. `None` where the summary quotes nothing.
pub(super) fn summary_without_excerpt(state: &State, cause: Cause) -> Option<String> {
    quoting_trouble(state, cause, state.now())?.without_excerpt
}

fn trouble(cause: Cause, summary: Option<String>) -> Option<Trouble> {
    Some(Trouble { cause, summary: summary? })
}

/// These outlast the end of the loop.
fn work_troubles(state: &State) -> impl Iterator<Item = Trouble> {
    let review = &state.review;
    let is_open = state.incidents.is_open(Cause::Broken);
    // The breaker's page names the break, and so does that of an `--until-done` that has given up.
    let is_told_otherwise = is_breaker_paged(state) || review.stuck().is_some();
    let needs_page = is_open || !is_told_otherwise;
    let breakage = if needs_page { review.lasting_breakage(state.liveness.is_stopped() || is_open) } else { None };
    let troubles = [
        trouble(Cause::Broken, review.describe_broken(breakage, is_open)),
        trouble(Cause::LostWork, review.describe_lost_work()),
        trouble(Cause::Orphan, state.run.processes.describe_surviving_orphans()),
        trouble(Cause::Survivor, state.run.processes.describe_surviving_children()),
        trouble(Cause::After, state.run.after.lasting_failure()),
        trouble(Cause::Parked, review.describe_parked()),
        trouble(Cause::Stuck, review.stuck().map(str::to_owned)),
    ];
    troubles.into_iter().flatten()
}

/// The end of a loop may close the page of a breaker that is still tripped.
fn is_breaker_paged(state: &State) -> bool {
    let outlasts_end = state.incidents.is_open(Cause::Breaker) && !state.aftermath.closed.contains(&Cause::Breaker);
    state.run.brakes.breaker().is_tripped() && (outlasts_end || !state.liveness.is_stopped())
}

/// One trouble for each cause, the holds first.
fn tripwire_troubles(state: &State, findings: &Findings, role: Role, now: Wall) -> Vec<Trouble> {
    let is_stopped = state.liveness.is_stopped();
    // A loop that a timer starts is stopped between its runs, and its halt must outlast that.
    let will_run_again = state.timing.expect_every.is_some() || role == Role::Runner;
    let mut troubles: Vec<Trouble> = Vec::new();
    for finding in findings.all() {
        let Some(cause) = finding.cause else { continue };
        let opens_incident = match finding.level {
            Level::Hold if cause == Cause::Disk && may_reclaim_clear_halt(state, findings, now) => false,
            Level::Hold => !is_stopped || will_run_again,
            Level::Excused => false,
            Level::Warning => !is_stopped,
        };
        if !opens_incident && !state.incidents.is_open(cause) {
            continue;
        }
        match troubles.iter_mut().find(|trouble| trouble.cause == cause) {
            Some(trouble) => trouble.summary += &format!("; {}", finding.evidence),
            None => troubles.push(Trouble { cause, summary: finding.evidence.clone() }),
        }
    }
    troubles.sort_by_key(|trouble| trouble.cause.is_notice());
    troubles
}

/// Whether nothing but the disk keeps `run` waiting, and its `reclaim` commands are still seeing to that.
fn may_reclaim_clear_halt(state: &State, findings: &Findings, now: Wall) -> bool {
    let is_between_iterations = state.runner().is_some() && !state.run.is_running();
    let has_other_hold = findings.has_hold(|tripwire| tripwire.hold != Some(Hold::Disk));
    let upcoming_iteration = state.run.upcoming_iteration(state.iteration);
    is_between_iterations && !has_other_hold && state.disk.is_halt_being_reclaimed(upcoming_iteration, now)
}

/// Of a loop that is stopped, only what its last run ended on counts.
fn quoting_trouble(state: &State, cause: Cause, now: Wall) -> Option<Quoting> {
    let is_stopped = state.liveness.is_stopped();
    let of_iterations = state.run.brakes.breaker();
    match cause {
        Cause::Hung if is_stopped => last_hang(state),
        Cause::Hung => present_hang(state).or_else(|| last_hang(state)).or_else(|| unproven_hang(state)),
        Cause::NeedsHuman if is_stopped => failed_account(state),
        Cause::NeedsHuman => waiting_question(state).or_else(|| failed_account(state)),
        Cause::Breaker if is_stopped => tripped(of_iterations, now),
        Cause::Breaker => tripped(state.ladder.breaker(), now).or_else(|| tripped(of_iterations, now)),
        Cause::Parked => parked(state),
        Cause::Ended => unasked_ending(state),
        _ => None,
    }
}

/// The reason of a task's last attempt may quote the agent.
fn parked(state: &State) -> Option<Quoting> {
    Some(Quoting { summary: state.review.describe_parked()?, without_excerpt: state.review.name_parked() })
}

fn unasked_ending(state: &State) -> Option<Quoting> {
    let ending = state.aftermath.unasked.as_ref()?;
    let without_excerpt = ending.last_failure.is_some().then(|| format!("{}, and the last went wrong", ending.reason));
    Some(Quoting { summary: ending.describe(), without_excerpt })
}

fn present_hang(state: &State) -> Option<Quoting> {
    // Under `watch`, the ladder may have other rungs to try first. `run` ends the iteration.
    if !state.ladder.is_paging() {
        return None;
    }
    let hang = state.liveness.hang(state.clock.reading)?;
    Some(Quoting { summary: hang.to_string(), without_excerpt: Some(hang.without_excerpt()) })
}

fn last_hang(state: &State) -> Option<Quoting> {
    let is_unmended = state.run.keeps_hanging() || state.aftermath.is_paged_as(Cause::Hung);
    if !is_unmended && !state.incidents.is_open(Cause::Hung) {
        return None;
    }
    let summary = state.run.last_hang()?.into();
    Some(Quoting { summary, without_excerpt: state.run.last_hang_evidence().map(HangEvidence::without_excerpt) })
}

fn unproven_hang(state: &State) -> Option<Quoting> {
    let summary = why_still_open(state, Cause::Hung)?;
    Some(Quoting { without_excerpt: Some(summary.clone()), summary })
}

fn waiting_question(state: &State) -> Option<Quoting> {
    let question = state.liveness.question()?;
    if state.clock.reading.since(question.since) < state.timing.prompt_after {
        return None;
    }
    Some(Quoting { summary: question.text.clone(), without_excerpt: question.kind.map(|kind| kind.to_string()) })
}

fn failed_account(state: &State) -> Option<Quoting> {
    let summary = state.run.account_trouble()?.into();
    Some(Quoting { summary, without_excerpt: Some(QuestionKind::Account.to_string()) })
}

fn tripped(breaker: &Breaker, now: Wall) -> Option<Quoting> {
    Some(Quoting { summary: breaker.reason(now)?, without_excerpt: breaker.reason_without_excerpt(now) })
}

/// Only real progress proves that a restart helped, and a failed probe proves nothing.
fn why_still_open(state: &State, cause: Cause) -> Option<String> {
    if !state.incidents.is_open(cause) {
        return None;
    }
    if let Some(unknown) = conditions::unknown(state) {
        return Some(unknown.reason);
    }
    if cause == Cause::Hung && state.ladder.has_only_talked() {
        return Some("it has answered a nudge, and done nothing".into());
    }
    state.ladder.awaits_progress().then(|| "no progress since the restart".into())
}
