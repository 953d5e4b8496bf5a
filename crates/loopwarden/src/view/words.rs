//! What a reader is told of each state, outcome and cause.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::excerpt;
use loopwarden_core::base::time::Span;
use loopwarden_core::review::VerifyResult;
use loopwarden_core::state::Condition;

const LONGEST_TITLE: usize = 100;

pub fn state(state: Condition) -> String {
    match state {
        Condition::NeedsHuman => "waiting for a person".into(),
        other => other.to_string(),
    }
}

pub fn meaning_of_state(state: Condition) -> &'static str {
    match state {
        Condition::Paused => "somebody has paused it",
        Condition::Halted => "it may not run, as on a full disk",
        Condition::Stopped => "the loop has ended",
        Condition::Unknown => "it cannot be observed",
        Condition::Dead => "its process is gone",
        Condition::NeedsHuman => "a question or a login holds it up",
        Condition::Limited => "it waits out a usage limit",
        Condition::Quiet => "it is taking a nap that it declared",
        Condition::Hung => "it makes no progress",
        Condition::Idle => "it is between two pieces of work",
        Condition::Working => "the agent is busy",
        Condition::Overdue => "its timer has not started it",
    }
}

pub fn meaning_of_outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Productive => "it changed the work",
        Outcome::Noop => "it changed nothing",
        Outcome::Completed => "it ended well, and its changes could not be measured",
        Outcome::Failed => "the command ended with an error",
        Outcome::Hung => "it was ended for lack of progress",
        Outcome::Limited => "it met a usage limit",
        Outcome::Blocked => "its prompt or its tools were denied",
        Outcome::Interrupted => "it was ended from outside",
        Outcome::Skipped => "the loop was not allowed to run, or had no work",
        Outcome::Broken => "verify fails after it, or it changed a protected file",
    }
}

/// The rest of a sentence that starts with `Iteration 7`.
pub fn what_it_did(outcome: Outcome, verify: Option<VerifyResult>) -> &'static str {
    match (outcome, verify) {
        (Outcome::Hung, Some(VerifyResult::Broke)) => "hung, and broke verify",
        (Outcome::Hung, _) => "hung",
        (_, Some(VerifyResult::Broke)) => "broke verify",
        (Outcome::Broken, Some(VerifyResult::StillFailing)) => "left verify failing",
        (Outcome::Broken, _) => "left the work broken",
        (Outcome::Failed, _) => "failed",
        (_, Some(VerifyResult::Fixed)) => "fixed verify",
        (Outcome::Productive, _) => "was productive",
        (Outcome::Noop, _) => "changed nothing",
        (Outcome::Completed, _) => "completed",
        (Outcome::Limited, _) => "met a usage limit",
        (Outcome::Blocked, _) => "was blocked",
        (Outcome::Interrupted, _) => "was interrupted",
        (Outcome::Skipped, _) => "was skipped",
    }
}

pub fn verify_result(result: VerifyResult) -> &'static str {
    match result {
        VerifyResult::Passed => "passed",
        VerifyResult::Fixed => "passed, and had failed before",
        VerifyResult::Broke => "failed, and had passed before",
        VerifyResult::StillFailing => "failed, as it had before",
    }
}

pub fn cause(cause: Cause) -> String {
    let words = match cause {
        Cause::Disk => "disk full",
        Cause::Flapping => "disk full again and again",
        Cause::Drift | Cause::DriftWarning => "a dashboard is wrong",
        Cause::Gridlock => "every task waits for a decision",
        Cause::Decisions => "decisions wait",
        Cause::TimerQuiet => "a timer has not run",
        Cause::Budget => "budget spent",
        Cause::Breaker => "too many tries without a result",
        Cause::Unknown => "cannot be observed",
        Cause::NeedsHuman => "waiting for a person",
        Cause::Limited => "usage limit",
        Cause::Broken => "the work is broken",
        Cause::Orphan => "an earlier agent still runs",
        Cause::Survivor => "a process cannot be ended",
        Cause::Parked => "task parked",
        Cause::Ended => "ended early",
        Cause::After => "the after command fails",
        Cause::StaleLock => "git has left a lock",
        Cause::Memory => "too little memory",
        Cause::Quota => "quota reserve reached",
        Cause::Overage => "paid overage",
        Cause::Fallback => "a fallback is in use",
        plain_enough => return plain_enough.to_string().replace('_', " "),
    };
    words.into()
}

pub fn dollars(cost: f64) -> String {
    format!("${cost:.2}")
}

pub fn duration(seconds: f64) -> String {
    Span((seconds * 1000.0) as u64).to_string()
}

/// Of a commit.
pub fn short_id(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// By its title, if that is known.
pub fn task(id: &str, title: Option<&str>) -> String {
    match title {
        Some(title) if !title.trim().is_empty() => format!("\"{}\"", excerpt(title, LONGEST_TITLE)),
        _ => id.into(),
    }
}
