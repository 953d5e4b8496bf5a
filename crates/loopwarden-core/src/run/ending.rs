//! Why `run` ends.

use std::fmt;

use super::job::JobKind;
use super::{LoopView, Phase, RunEffect, Runner};
use crate::base::ending::EndingKind;
use crate::base::outcome::Outcome;
use crate::base::text::{count, excerpt};
use crate::gate::Hold;
use crate::status::conditions::describe_stop;
use crate::step::{EndingNature, Fact, RunEnd};

const SIGHUP: i32 = 1;

/// The first that applies wins. A budget that runs out with the last iteration does not spoil the count.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Error(RunError),
    Signal(i32),
    Done(String),
    /// `--until-done` has only work left that needs a person.
    Stuck(String),
    /// By `on_broken = "stop"`.
    Broken(String),
    OutOfTime(String),
    OverBudget(String),
    /// By `loopwarden stop`.
    Stopped {
        reason: String,
        last: Option<Outcome>,
    },
    /// It has run as many iterations as were asked for.
    Count {
        iterations: u64,
        last: Option<Outcome>,
    },
    /// Likewise, but the last made a commit and then exited badly. What it committed may be half of something.
    CountOnBadExit {
        iterations: u64,
    },
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RunError {
    /// The loop's state cannot be opened.
    #[error("{0}")]
    CannotStep(String),
    /// The tasks or the claims could not be read at the very start, so the config is probably wrong.
    #[error("{0}")]
    CannotClaim(String),
    /// Likewise for the command.
    #[error("{0}")]
    CannotLaunch(String),
    /// What it was to start with is wrong, such as the prompt file.
    #[error("{0}")]
    CannotStart(String),
    #[error("the verify command `{command}` cannot be started: {why}")]
    CannotVerify { command: String, why: String },
    #[error(
        "max_cost is set, but the command reported no cost; Claude Code does with `--output-format json` or `stream-json`"
    )]
    Unpriced,
}

impl Ending {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Error(_) => 2,
            Self::Signal(signal) => 128 + *signal as u8,
            Self::Done(_) | Self::CountOnBadExit { .. } => 0,
            Self::Stuck(_) | Self::Broken(_) | Self::OutOfTime(_) | Self::OverBudget(_) => 1,
            Self::Stopped { last, .. } | Self::Count { last, .. } => u8::from(last.is_some_and(Outcome::is_failure)),
        }
    }

    pub fn kind(&self) -> EndingKind {
        match self {
            Self::Error(_) => EndingKind::Error,
            Self::Signal(_) => EndingKind::Signal,
            Self::Done(_) => EndingKind::Done,
            Self::OutOfTime(_) => EndingKind::Time,
            Self::OverBudget(_) => EndingKind::Budget,
            Self::Stuck(_) | Self::Broken(_) | Self::Stopped { .. } => EndingKind::Stopped,
            Self::Count { .. } | Self::CountOnBadExit { .. } => EndingKind::Iterations,
        }
    }

    fn nature(&self) -> EndingNature {
        match self {
            Self::Error(_) | Self::Signal(SIGHUP) => EndingNature::Unexpected,
            Self::Signal(_) => EndingNature::Signalled,
            Self::Done(_) | Self::OverBudget(_) => EndingNature::Explained,
            Self::Broken(_) => EndingNature::Broken,
            Self::Stuck(_) => EndingNature::Stuck,
            Self::OutOfTime(_) => EndingNature::OutOfTime,
            Self::Stopped { .. } => EndingNature::Stopped,
            Self::Count { last, .. } if last.is_some_and(Outcome::is_failure) => EndingNature::Failing,
            Self::CountOnBadExit { .. } => EndingNature::Failing,
            Self::Count { .. } => EndingNature::Counted,
        }
    }

    /// The facts that tell the loop's state of this ending.
    pub fn facts(&self, iterations: u64, summary: Option<String>, is_of_timer: bool) -> [Fact; 2] {
        let end = RunEnd {
            ending: self.kind(),
            reason: excerpt(&self.to_string(), 600),
            exit_code: self.exit_code(),
            iterations,
            summary,
            nature: self.nature(),
            is_of_timer,
        };
        [Fact::RunEnds(end), Fact::Finished(self.to_string())]
    }

    /// Whether the operator could not know of it beforehand, and it is no error.
    fn is_news(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Broken(_) | Self::OutOfTime(_) | Self::OverBudget(_))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(error) => write!(f, "`run` gave up: {error}"),
            Self::Signal(SIGHUP) => {
                f.write_str("`run` has lost its terminal (SIGHUP); start it in tmux or under nohup")
            }
            Self::Signal(signal) => write!(f, "`run` was stopped by signal {signal}"),
            Self::Done(why) | Self::Stuck(why) | Self::Broken(why) | Self::OutOfTime(why) | Self::OverBudget(why) => {
                f.write_str(why)
            }
            Self::Stopped { reason, .. } => f.write_str(describe_stop(reason)),
            Self::Count { iterations, .. } | Self::CountOnBadExit { iterations } => {
                write!(f, "`run` finished after {}", count(*iterations, "iteration"))
            }
        }
    }
}

impl Runner {
    /// Whether no job may start but those that end things cleanly.
    pub(super) fn must_end_at_once(&self) -> bool {
        self.urgent_ending().is_some()
    }

    fn urgent_ending(&self) -> Option<Ending> {
        self.error.clone().map(Ending::Error).or(self.signal.map(Ending::Signal))
    }

    pub(super) fn ending_that_applies(&self, view: LoopView) -> Option<Ending> {
        if let Some(ending) = self.urgent_ending() {
            return Some(ending);
        }
        if let Some(why) = &self.broke {
            return Some(Ending::Broken(why.clone()));
        }
        if let Some(why) = &self.done {
            return Some(Ending::Done(why.clone()));
        }
        if let Some(why) = &self.stuck {
            return Some(Ending::Stuck(why.clone()));
        }
        let wanted = if self.plan.once { Some(1) } else { self.plan.iterations };
        let has_reached_count = wanted.is_some_and(|wanted| self.turns >= wanted);
        let was_cut_short = self.last == Some(Outcome::Interrupted);
        if let Some(ending) = self.spent_budget(view)
            && (!has_reached_count || was_cut_short)
        {
            return Some(ending);
        }
        if let Some(reason) = &view.state.run.stop {
            return Some(Ending::Stopped { reason: reason.clone(), last: self.last });
        }
        if !has_reached_count {
            return None;
        }
        let iterations = self.totals.iterations();
        let has_exited_badly = self.last == Some(Outcome::Productive) && view.state.run.brakes.failures_in_a_row() > 0;
        if has_exited_badly && !self.plan.once {
            return Some(Ending::CountOnBadExit { iterations });
        }
        Some(Ending::Count { iterations, last: self.last })
    }

    fn spent_budget(&self, LoopView { state, policy }: LoopView) -> Option<Ending> {
        if let Some(why) = state.out_of_time(&policy.run) {
            return Some(Ending::OutOfTime(why));
        }
        // For `--once` a spent budget is one more closed gate, since its timer will call again.
        if self.plan.once {
            return None;
        }
        state.hold(Hold::Budget, state.now()).map(Ending::OverBudget)
    }

    pub(super) fn finish(&mut self, ending: Ending, view: LoopView) {
        self.phase = Phase::Finishing;
        self.ending = Some(ending);
        self.cancel_jobs(|kind| kind != JobKind::Diagnose);
        self.finish_unless_diagnosing(view);
    }

    /// `on_halt` would die with this process.
    pub(super) fn finish_unless_diagnosing(&mut self, view: LoopView) {
        if self.jobs.has(JobKind::Diagnose) {
            return;
        }
        let Some(ending) = self.urgent_ending().or(self.ending.take()) else { return };
        if ending.is_news() {
            self.say(ending.to_string());
        }
        self.phase = Phase::Finished;
        let mut facts = std::mem::take(&mut self.facts);
        let verify = view.state.review.verify_status(false);
        let is_done = ending.kind() == EndingKind::Done;
        let summary = is_done.then(|| self.totals.describe(verify.as_ref(), self.now));
        facts.extend(ending.facts(self.totals.iterations(), summary, self.plan.once));
        self.effects.push(RunEffect::Finish { ending, facts });
    }
}
