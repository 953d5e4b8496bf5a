//! What came of an iteration. Artifacts decide, then the client's own result, and only then its exit code.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::State;
use super::client::{Failure, Report, Tokens};
use super::disk::Tier;
use super::iteration::{Cut, Ending};
use super::screen::Kind;
use super::step::Cx;
use super::text::excerpt;
use super::time::Awake;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Productive,
    Noop,
    /// It ended well, where progress cannot be measured.
    Completed,
    Failed,
    Hung,
    Limited,
    /// It was refused what it needed to do anything.
    Blocked,
    Interrupted,
    Skipped,
}

impl Outcome {
    pub const ALL: [Self; 9] = {
        use Outcome::*;
        [Productive, Noop, Completed, Failed, Hung, Limited, Blocked, Interrupted, Skipped]
    };

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Hung)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the client has said during this iteration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Its result and when that came, unless it has gone on since.
    pub(super) result: Option<(Report, Awake)>,
    pub(super) failure: Option<Failure>,
    pub cost: Option<f64>,
    pub(super) last_total: f64,
    pub(super) tokens: Option<Tokens>,
    pub(super) tool_worked: bool,
    pub(super) tool_denied: bool,
    /// Our own hook has refused a tool call.
    pub(super) refused: bool,
}

impl Tally {
    pub(super) fn add(&mut self, more: Tokens) {
        let sum = self.tokens.get_or_insert_default();
        (sum.input, sum.output) = (sum.input.saturating_add(more.input), sum.output.saturating_add(more.output));
    }
}

/// gptme's exit codes, and Gemini's, which is an HTTP status modulo 256. They count only from a client's stream.
const EXIT_RATE_LIMIT: [i32; 2] = [75, 429 % 256];
const EXIT_AUTH: [i32; 2] = [76, 401 % 256];

impl State {
    /// Why the command did not end well, if it did not.
    fn failure(&self, ending: &Ending, reaped: bool, exit: &str) -> Option<Failure> {
        let (tally, screen) = (&self.run.tally, &self.life.screen);
        let said_ok = tally.result.as_ref().map(|(report, _)| report.ok);
        // A wrapper such as `| tee` hides the client's exit code, but not its last words.
        let ends_on_limit = said_ok.is_none()
            && screen.kind == Kind::Limit
            && self.limits.active.as_ref().is_some_and(|limit| limit.until.is_some());
        if (reaped || ending.exit_code == Some(0)) && said_ok != Some(false) && !ends_on_limit {
            return None;
        }
        let exits_with =
            |codes: [i32; 2]| ending.from_client && ending.exit_code.is_some_and(|code| codes.contains(&code));
        Some(match (&tally.failure, &self.limits.active) {
            (_, Some(limit)) => Failure::Limit { evidence: limit.evidence.clone(), until: limit.until, resumes: false },
            _ if exits_with(EXIT_RATE_LIMIT) => {
                Failure::Limit { evidence: format!("{exit}, a rate limit"), until: None, resumes: false }
            }
            (Some(Failure::Account(text)), _) => Failure::Account(text.clone()),
            _ if exits_with(EXIT_AUTH) => Failure::Account(format!("{exit}, a failed login")),
            (Some(Failure::Error(text)), _) => Failure::Error(format!("{exit}: {text}")),
            _ if screen.kind == Kind::Auth => Failure::Account(screen.evidence.clone()),
            _ if matches!(screen.kind, Kind::Error | Kind::Dialog) => {
                Failure::Error(format!("{exit}: {}", screen.evidence))
            }
            _ => Failure::Error(exit.into()),
        })
    }

    pub(super) fn end_iteration(&mut self, ending: &Ending, cx: &mut Cx) -> Outcome {
        let cut = self.run.cut_short().cloned();
        let reaped = cut == Some(Cut::Reaped);
        let exit = match (&ending.error, ending.exit_code, ending.signal) {
            _ if reaped => "it gave its result and did not exit".into(),
            (Some(error), ..) => excerpt(error, 300),
            (None, Some(code), _) => format!("exit {code}"),
            (None, None, signal) => format!("ended by signal {}", signal.unwrap_or_default()),
        };
        let failure = self
            .failure(ending, reaped, &exit)
            .filter(|_| ending.interrupted_by.is_none() && (cut.is_none() || reaped));
        match &failure {
            Some(Failure::Limit { evidence, until, .. }) => self.limits.wait_out(evidence, *until, ending.jitter, cx),
            _ => self.limits.passed(),
        }
        self.run.account = if let Some(Failure::Account(text)) = &failure {
            Some(format!("the account needs attention: {text}"))
        } else {
            None
        };

        let tally = &self.run.tally;
        let denied =
            (tally.tool_denied || tally.result.as_ref().is_some_and(|(report, _)| report.denied)) && !tally.tool_worked;
        let (outcome, reason) = match (cut, ending.interrupted_by, ending.changed, failure) {
            (Some(Cut::Hung(reason)), ..) => (Outcome::Hung, reason),
            (Some(Cut::Interrupted(reason)), ..) => (Outcome::Interrupted, reason),
            (_, Some(signal), ..) => (Outcome::Interrupted, format!("loopwarden got signal {signal}")),
            (.., Some(true), _) => (Outcome::Productive, format!("{exit}; the work changed")),
            (.., Some(Failure::Limit { evidence, .. })) => (Outcome::Limited, evidence),
            _ if tally.refused => (Outcome::Interrupted, format!("{exit}, after the gate had refused its tools")),
            (.., Some(_)) if self.disk.tier() == Tier::Halt => {
                (Outcome::Interrupted, format!("{exit}, with the disk halted"))
            }
            (.., Some(Failure::Account(text))) => (Outcome::Failed, format!("{exit}: {text}")),
            (.., Some(Failure::Error(text))) => (Outcome::Failed, text),
            _ if denied => (Outcome::Blocked, format!("{exit}, but its prompt or all its tool calls were denied")),
            (.., Some(false), None) => (Outcome::Noop, format!("{exit}; nothing changed")),
            (.., None, None) => (Outcome::Completed, exit),
        };
        let until = self.limits.active.as_ref().and_then(|limit| limit.until);
        self.run.conclude(self.iteration, (outcome, reason), ending, until, cx);
        outcome
    }
}
