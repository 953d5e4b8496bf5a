//! What came of an iteration. Artifacts decide, then the client's own result, and only then its exit code.

use super::{Exit, Run, StopReason};
use crate::agent::clients::ExitMeaning;
use crate::agent::event::Failure;
use crate::agent::outage::{is_api_error, is_outage};
use crate::agent::screen::{Kind, ScreenHistory};
use crate::base::outcome::Outcome;
use crate::gate::fallback::SetbackKind;
use crate::gate::limit::Limit;
use crate::gate::overage::{Overage, WAITS};
use crate::review::Assessment;

/// What else was so when the command ended.
pub(crate) struct Circumstances<'a> {
    pub screen: &'a ScreenHistory,
    pub limit: Option<&'a Limit>,
    pub is_disk_halted: bool,
    pub assessment: &'a Assessment,
    /// It has committed nothing.
    pub has_only_touched_files: bool,
    /// The paid overage that it has run into, if the loop is to wait for that.
    pub overage: Option<Overage>,
    /// The program, if the command was a fallback.
    pub fallback: Option<&'a str>,
    /// Another of the loop's commands could take over.
    pub has_other_command: bool,
}

pub(crate) struct Judgement {
    pub outcome: Outcome,
    pub reason: String,
    /// Why the command did not end well, even if it did change the work.
    pub failure: Option<Failure>,
    /// What that failure means for the choice of the next command.
    pub setback: Option<SetbackKind>,
    /// Another command takes over, so nobody needs to mend that failure.
    pub is_handed_over: bool,
    /// The outcome that the breaker counts.
    pub counts_as: Outcome,
    /// It was lost to something other than its task.
    pub is_blameless: bool,
    /// Why it did not get to its own end, if it did not.
    pub cut_off: Option<String>,
}

impl Judgement {
    /// For an iteration that never started, or whose end nobody saw.
    pub fn without_exit(outcome: Outcome, reason: String) -> Self {
        let cut_off = (outcome == Outcome::Interrupted).then(|| describe_interruption(&reason));
        Self {
            outcome,
            reason,
            failure: None,
            setback: None,
            is_handed_over: false,
            counts_as: outcome,
            is_blameless: true,
            cut_off,
        }
    }
}

fn describe_interruption(reason: &str) -> String {
    format!("it was interrupted ({reason})")
}

impl Run {
    pub(crate) fn judge(&self, exit: &Exit, circumstances: &Circumstances) -> Judgement {
        let interruption = self.interruption(exit);
        let cut_off = self.cut_off(exit, interruption.as_ref());
        let own_failure = if interruption.is_some() { None } else { self.failure(exit, circumstances) };
        let (outcome, reason) = match interruption {
            Some(_) if circumstances.overage.is_some() => (Outcome::Limited, WAITS.into()),
            Some(interruption) => interruption,
            None => self.outcome(exit, own_failure.as_ref(), circumstances),
        };
        // A page about a fallback must not read as one about the loop's own command.
        let name_fallback = |text: String| match circumstances.fallback {
            Some(program) if outcome.is_failure() => format!("the fallback {program}: {text}"),
            _ => text,
        };
        let failure = match (circumstances.overage, own_failure) {
            (Some(overage), _) => {
                Some(Failure::Limit { evidence: WAITS.into(), until: overage.resets_at, resumes: false })
            }
            (None, Some(Failure::Account(text))) => Some(Failure::Account(name_fallback(text))),
            (None, other) => other,
        };

        let setback = failure.as_ref().and_then(|failure| self.setback(failure, outcome, circumstances));
        let is_handed_over = setback.is_some() && circumstances.has_other_command;
        let is_limited = setback == Some(SetbackKind::Limit);
        let is_service_at_fault =
            matches!(setback, Some(SetbackKind::Limit | SetbackKind::Account | SetbackKind::Outage));
        let was_held_up = self.tally.refused || failure.is_some() && circumstances.is_disk_halted;
        let counts_as = match outcome {
            Outcome::Failed | Outcome::Productive if is_handed_over => Outcome::Limited,
            // Bad exits in a row reach the breaker, whatever they changed.
            _ if failure.is_some() && !is_limited && !was_held_up => Outcome::Failed,
            _ => outcome,
        };
        let is_blameless = match outcome {
            Outcome::Hung => false,
            Outcome::Interrupted => true,
            _ => was_held_up || is_service_at_fault || exit.error.is_some(),
        };
        Judgement {
            outcome,
            reason: name_fallback(reason),
            failure,
            setback,
            is_handed_over,
            counts_as,
            is_blameless,
            cut_off,
        }
    }

    /// The outcome and its reason, if we have ended the command in a way that leaves its exit no meaning.
    fn interruption(&self, exit: &Exit) -> Option<(Outcome, String)> {
        match (self.stop_reason(), exit.interrupted_by) {
            (Some(StopReason::Hung(reason)), _) => Some((Outcome::Hung, reason.clone())),
            (Some(reason @ (StopReason::Interrupted(_) | StopReason::Restart)), _) => {
                Some((Outcome::Interrupted, reason.describe().into()))
            }
            (_, Some(signal)) => Some((Outcome::Interrupted, format!("loopwarden got signal {signal}"))),
            (Some(StopReason::Reaped | StopReason::TooLong(_) | StopReason::TooLarge(_)) | None, None) => None,
        }
    }

    fn cut_off(&self, exit: &Exit, interruption: Option<&(Outcome, String)>) -> Option<String> {
        let was_killed = self.is_over_a_bound() || exit.was_killed() && !self.was_reaped();
        match interruption {
            // A handoff says all that the next iteration needs to know.
            _ if self.stop_reason() == Some(&StopReason::Restart) => None,
            Some((Outcome::Hung, reason)) => Some(format!("it hung, and was ended ({reason})")),
            Some((_, reason)) => Some(describe_interruption(reason)),
            None => was_killed.then(|| format!("it was killed ({})", self.describe_exit(exit))),
        }
    }

    fn is_over_a_bound(&self) -> bool {
        matches!(self.stop_reason(), Some(StopReason::TooLong(_) | StopReason::TooLarge(_)))
    }

    fn describe_exit(&self, exit: &Exit) -> String {
        self.stop_reason().map_or_else(|| exit.describe(), |reason| reason.describe().into())
    }

    fn outcome(&self, exit: &Exit, failure: Option<&Failure>, circumstances: &Circumstances) -> (Outcome, String) {
        let how = self.describe_exit(exit);
        let assessment = circumstances.assessment;
        if let Some(breakage) = &assessment.breakage {
            return (Outcome::Broken, format!("{how}; {breakage}"));
        }
        let has_changed = exit.changed == Some(true) && !assessment.is_circle;
        // What a command that failed has left lying about is no achievement. What it has committed is.
        let is_half_done = failure.is_some() && circumstances.has_only_touched_files;
        match failure {
            _ if has_changed && !is_half_done => (Outcome::Productive, format!("{how}; the work changed")),
            _ if circumstances.overage.is_some() => (Outcome::Limited, WAITS.into()),
            Some(Failure::Limit { evidence, .. }) => (Outcome::Limited, evidence.clone()),
            _ if self.tally.refused => (Outcome::Interrupted, format!("{how}, after the gate had refused its tools")),
            Some(_) if circumstances.is_disk_halted => (Outcome::Interrupted, format!("{how}, with the disk halted")),
            Some(Failure::Account(text)) => (Outcome::Failed, format!("{how}: {text}")),
            Some(Failure::Error(text) | Failure::FullContext(text)) => (Outcome::Failed, text.clone()),
            None if assessment.is_circle => {
                (Outcome::Noop, format!("{how}; the work is back where it has been before"))
            }
            None if self.tally.was_denied_everything() => {
                (Outcome::Blocked, format!("{how}, but its prompt or all its tool calls were denied"))
            }
            None if exit.changed == Some(false) => (Outcome::Noop, format!("{how}; nothing changed")),
            None => (Outcome::Completed, how),
        }
    }

    fn setback(&self, failure: &Failure, outcome: Outcome, circumstances: &Circumstances) -> Option<SetbackKind> {
        match failure {
            Failure::Limit { .. } => Some(SetbackKind::Limit),
            Failure::Account(_) => Some(SetbackKind::Account),
            _ if !self.is_over_a_bound() && self.shows_outage(circumstances.screen) => Some(SetbackKind::Outage),
            _ if outcome == Outcome::Failed && circumstances.fallback.is_some() => Some(SetbackKind::Failure),
            _ => None,
        }
    }

    /// By what the client has reported, or else by what it has printed.
    fn shows_outage(&self, screen: &ScreenHistory) -> bool {
        match &self.tally.failure {
            Some(Failure::Error(message)) => is_outage(message),
            _ => screen.kind == Kind::Error && is_outage(&screen.evidence),
        }
    }

    fn failure(&self, exit: &Exit, circumstances: &Circumstances) -> Option<Failure> {
        let how = self.describe_exit(exit);
        if self.is_over_a_bound() {
            Some(Failure::Error(how))
        } else if self.ended_well(exit, circumstances) {
            None
        } else {
            Some(self.kind_of_failure(exit, &how, circumstances))
        }
    }

    fn ended_well(&self, exit: &Exit, Circumstances { screen, limit, .. }: &Circumstances) -> bool {
        if !self.was_reaped() && exit.exit_code != Some(0) {
            return false;
        }
        if let Some((report, _)) = &self.tally.result {
            return report.ok;
        }
        // A wrapper such as `| tee` hides the client's exit code, and some clients exit 0 whatever happens.
        let ends_on_api_error = match screen.kind {
            Kind::Limit => limit.is_some(),
            Kind::Auth | Kind::FullContext => true,
            Kind::Error => is_api_error(&screen.evidence),
            Kind::Busy | Kind::Idle | Kind::Dialog | Kind::Unknown => false,
        };
        !ends_on_api_error && self.tally.failure.is_none()
    }

    /// `how` is the exit, in words.
    fn kind_of_failure(&self, exit: &Exit, how: &str, Circumstances { screen, limit, .. }: &Circumstances) -> Failure {
        if let Some(limit) = limit {
            return Failure::Limit { evidence: limit.evidence.clone(), until: limit.until, resumes: false };
        }
        match (&self.tally.failure, exit.meaning(), screen.kind) {
            // The limit no longer holds, but it is what the command has ended on.
            (Some(limit @ Failure::Limit { .. }), ..) => limit.clone(),
            (_, Some(ExitMeaning::RateLimit), _) => {
                Failure::Limit { evidence: format!("{how}, a rate limit"), until: None, resumes: false }
            }
            (Some(Failure::Account(text)), ..) => Failure::Account(text.clone()),
            (_, Some(ExitMeaning::FailedLogin), _) => Failure::Account(format!("{how}, a failed login")),
            (Some(Failure::Error(text) | Failure::FullContext(text)), ..) => Failure::Error(format!("{how}: {text}")),
            (.., Kind::Limit) => Failure::Limit { evidence: screen.evidence.clone(), until: None, resumes: false },
            (.., Kind::Auth) => Failure::Account(screen.evidence.clone()),
            (.., Kind::Error | Kind::Dialog | Kind::FullContext) => {
                Failure::Error(format!("{how}: {}", screen.evidence))
            }
            _ => Failure::Error(how.into()),
        }
    }
}
