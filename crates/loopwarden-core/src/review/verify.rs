//! Where the project stands with the user's check.

use serde::{Deserialize, Serialize};

use super::WorkEvidence;
use crate::base::word::display_as_in_json;

/// One verdict of the check. A fresh failure has been confirmed by a second run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifyRun {
    /// As the user wrote it.
    pub command: String,
    pub failure: Option<VerifyFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifyFailure {
    /// Such as `exit 1`.
    pub how: String,
    /// See [`telling_end`](super::telling_end).
    pub output: String,
}

impl VerifyFailure {
    pub(crate) fn describe(&self) -> String {
        format!("verify fails ({})", self.how)
    }
}

/// What the check said after an iteration, beside what it said before.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerifyResult {
    Passed,
    Fixed,
    Broke,
    StillFailing,
}

display_as_in_json!(VerifyResult);

/// The `verify` object of `status --json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VerifyStatus {
    pub command: String,
    /// `None` if it passed, but the work may have changed since.
    pub passing: Option<bool>,
    /// The iteration that broke it. `None` if it passes, or has failed from the start.
    pub broken_by: Option<u64>,
}

impl VerifyStatus {
    pub fn describe(&self) -> &'static str {
        match self.passing {
            Some(true) => "verify passes",
            Some(false) => "verify fails",
            None => "verify has not checked the latest changes",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Verify {
    command: String,
    standing: Standing,
    /// Its last failure, unless it has passed since.
    failure: Option<VerifyFailure>,
    has_passed: bool,
    /// An undo has since left the work in a state that it has never seen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_outdated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Passing,
    /// It passed, and then this iteration changed the work, and `run` had to end before it could check.
    Unchecked(u64),
    /// No iteration is to blame.
    FailingFromStart,
    BrokenBy(u64),
}

impl Verify {
    /// What an earlier `run` of the loop knew still counts, if it had the same command.
    pub fn from_baseline(run: &VerifyRun, known: Option<Self>) -> Self {
        let known = known.filter(|known| known.command == run.command);
        let standing = match (&run.failure, known.as_ref().map(|known| known.standing)) {
            (None, _) => Standing::Passing,
            (Some(_), Some(Standing::Unchecked(iteration) | Standing::BrokenBy(iteration))) => {
                Standing::BrokenBy(iteration)
            }
            (Some(_), Some(Standing::Passing | Standing::FailingFromStart) | None) => Standing::FailingFromStart,
        };
        let has_passed = run.failure.is_none() || known.is_some_and(|known| known.has_passed);
        Self { command: run.command.clone(), standing, failure: run.failure.clone(), has_passed, is_outdated: false }
    }

    /// `None` if the check was not run.
    pub fn note_iteration(&mut self, iteration: u64, work: &WorkEvidence) -> Option<VerifyResult> {
        let Some(run) = &work.verify else {
            if work.needs_verify && self.standing == Standing::Passing {
                self.standing = Standing::Unchecked(iteration);
            }
            return None;
        };
        let was_passing = self.failure.is_none();
        self.failure = run.failure.clone();
        self.is_outdated = false;
        if run.failure.is_none() {
            self.standing = Standing::Passing;
            self.has_passed = true;
            return Some(if was_passing { VerifyResult::Passed } else { VerifyResult::Fixed });
        }
        if !was_passing {
            return Some(VerifyResult::StillFailing);
        }
        self.standing = Standing::BrokenBy(iteration);
        Some(VerifyResult::Broke)
    }

    /// Returns the failure that went with that iteration's changes.
    pub fn note_undone(&mut self, iteration: u64, is_last: bool) -> Option<VerifyFailure> {
        let passed_before_it = [Standing::BrokenBy(iteration), Standing::Unchecked(iteration)].contains(&self.standing);
        self.is_outdated |= !(passed_before_it && is_last);
        if !passed_before_it {
            return None;
        }
        self.standing = Standing::Passing;
        self.failure.take()
    }

    /// The work is not as it was before that iteration, so what passed then may not pass now.
    pub fn note_partly_undone(&mut self, iteration: u64) {
        if self.standing == Standing::Passing {
            self.standing = Standing::Unchecked(iteration);
        }
    }

    pub fn unchecked(&self) -> Option<u64> {
        if let Standing::Unchecked(iteration) = self.standing { Some(iteration) } else { None }
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn failure(&self) -> Option<&VerifyFailure> {
        self.failure.as_ref()
    }

    pub fn has_ever_passed(&self, command: &str) -> bool {
        self.has_passed && self.command == command
    }

    pub fn broken_by(&self) -> Option<u64> {
        if let Standing::BrokenBy(iteration) = self.standing { Some(iteration) } else { None }
    }

    pub fn breakage(&self) -> Option<String> {
        Some(format!("{} since iteration {}", self.failure()?.describe(), self.broken_by()?))
    }

    pub fn describe_failure(&self) -> Option<String> {
        let failure = self.failure()?.describe();
        Some(self.breakage().unwrap_or_else(|| format!("{failure}, as it did before the first iteration")))
    }

    /// `is_abandoned` is whether `run` was killed in an iteration, which nothing has concluded yet.
    pub fn status(&self, is_abandoned: bool) -> VerifyStatus {
        let has_changed = is_abandoned || self.is_outdated || self.unchecked().is_some();
        let passing = match self.failure {
            Some(_) => Some(false),
            None if has_changed => None,
            None => Some(true),
        };
        VerifyStatus { command: self.command.clone(), passing, broken_by: self.broken_by() }
    }
}
