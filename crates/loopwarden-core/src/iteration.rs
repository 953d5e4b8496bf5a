//! What is stored about the iterations of `run`: the one under way, and what came of the others.

mod after;
mod exit;
mod outcome;
mod processes;
mod steering;
mod totals;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::after::AfterCommand;
pub use self::exit::Exit;
pub(crate) use self::outcome::{Circumstances, Judgement};
pub use self::processes::{AgentIdentity, NamedProcess, ProcessFact, Processes, SurvivalCause, Survivor};
pub use self::steering::StopReason;
pub(crate) use self::steering::{SteeringEffect, SteeringInputs};
pub use self::totals::ClientTotals;
use crate::agent::event::{Failure, Report, Tokens};
use crate::base::cost::add_cost;
use crate::base::ending::EndingKind;
use crate::base::outcome::Outcome;
use crate::base::text::excerpt;
use crate::base::time::{Awake, Span, StepTime};
use crate::gate::brakes::{Brakes, BrakesPolicy};
use crate::watchdog::hang::HangEvidence;
use crate::watchdog::question::QuestionKind;

#[derive(Clone, Debug)]
pub struct RunPolicy {
    pub interval: Span,
    pub max_backoff: Span,
    pub max_frozen: Span,
    /// How long a client may stay after it has given its result.
    pub reap_after: Span,
    pub max_time: Option<Span>,
    pub max_iteration_time: Option<Span>,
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
            max_iteration_time: None,
            max_noops: 5,
            max_failures: 3,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    #[serde(rename = "child")]
    running: Option<RunningIteration>,
    #[serde(skip_serializing_if = "Processes::is_empty")]
    pub processes: Processes,
    pub brakes: Brakes,
    /// Of the running iteration, or else of the last.
    pub tally: ClientTotals,
    /// When this `run` began.
    began: Awake,
    /// The login or balance that the last iteration failed on.
    account: Option<String>,
    pub last: Option<Outcome>,
    /// The number of the last that ran.
    last_iteration: u64,
    /// Of all iterations so far.
    outcomes: BTreeMap<Outcome, u64>,
    cost: f64,
    pick: Option<String>,
    /// The notes in its prompt, which the next iteration gets again if this one comes to nothing.
    notes: Vec<String>,
    no_work: Option<String>,
    /// `stop` has asked for this to be the last iteration.
    pub stop: Option<String>,
    /// Why the last iteration hung. Hangs in a row are one incident, which lasts until an iteration ends by itself.
    last_hang: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_hang_evidence: Option<HangEvidence>,
    hangs_in_a_row: u32,
    #[serde(skip_serializing_if = "AfterCommand::is_well")]
    pub(crate) after: AfterCommand,
    last_reason: String,
    /// The last iteration was lost to something other than its task: a limit, a halt, an outage or a login.
    was_last_blameless: bool,
    /// How the last `run` ended, unless an iteration has started since.
    #[serde(skip_serializing_if = "Option::is_none")]
    ending: Option<EndingKind>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct RunningIteration {
    iteration: u64,
    started: Awake,
    attended: bool,
    frozen: Option<Awake>,
    /// When the disk was last looked into, while it is frozen.
    #[serde(rename = "explained")]
    diagnosed: Awake,
    suspended: bool,
    exited: bool,
    #[serde(rename = "cut")]
    stop_reason: Option<StopReason>,
    /// If that reason is a hang.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hang: Option<HangEvidence>,
    /// For how long we have kept it from running.
    #[serde(default)]
    held_still_for: Span,
}

/// An iteration that is over, for the journal.
pub(crate) struct IterationRecord {
    /// `None` if it never started.
    pub iteration: Option<u64>,
    pub outcome: Outcome,
    pub reason: String,
    pub duration: Span,
    pub pick: Option<String>,
    pub cost: Option<f64>,
    pub tokens: Option<Tokens>,
}

impl Run {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(crate) fn running_iteration(&self) -> Option<u64> {
        self.running.as_ref().map(|running| running.iteration)
    }

    /// The iteration that starts next, where `counted` is the last that has been counted.
    pub(crate) fn upcoming_iteration(&self, counted: u64) -> u64 {
        let is_still_to_start = !self.is_running() && self.last_iteration < counted;
        if is_still_to_start { counted } else { counted.saturating_add(1) }
    }

    pub fn is_frozen(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.frozen.is_some())
    }

    /// Whether we keep the command from running, for a halt or on the operator's Ctrl-Z.
    pub(crate) fn is_held_still(&self) -> bool {
        self.is_frozen() || self.running.as_ref().is_some_and(|running| running.suspended)
    }

    /// Whether signs of life are due.
    pub(crate) fn is_live(&self) -> bool {
        self.running.as_ref().is_some_and(RunningIteration::can_be_stopped) && !self.is_held_still()
    }

    /// Whether a command runs where nobody could answer its questions.
    pub(crate) fn is_unattended(&self) -> bool {
        self.running.as_ref().is_some_and(|running| !running.attended)
    }

    /// How long to rest before the next iteration.
    pub fn rest(&self, policy: &RunPolicy) -> Span {
        let failures = self.brakes.failures_in_a_row();
        if failures == 0 {
            return policy.interval;
        }
        let backoff = policy.interval.max(Span::secs(1)).doubled(failures - 1);
        backoff.min(policy.max_backoff).max(policy.interval)
    }

    /// Why this `run` must end, if `max_time` has passed.
    pub(crate) fn out_of_time(&self, policy: &RunPolicy, clock: Awake) -> Option<String> {
        let max_time = policy.max_time.filter(|max_time| clock.since(self.began) >= *max_time)?;
        Some(format!("max_time ({max_time}) has passed"))
    }

    pub(crate) fn pick(&self) -> Option<&str> {
        self.pick.as_deref()
    }

    pub(crate) fn why_no_work(&self) -> Option<&str> {
        self.no_work.as_deref()
    }

    pub(crate) fn account_trouble(&self) -> Option<&str> {
        self.account.as_deref()
    }

    pub(crate) fn last_hang(&self) -> Option<&str> {
        self.last_hang.as_deref()
    }

    pub(crate) fn last_hang_evidence(&self) -> Option<&HangEvidence> {
        self.last_hang_evidence.as_ref()
    }

    /// Ending the iteration mends one hang, and nobody needs to be woken for that.
    pub(crate) fn keeps_hanging(&self) -> bool {
        self.hangs_in_a_row >= 2
    }

    pub(crate) fn forget_last_hang(&mut self) {
        self.last_hang = None;
        self.last_hang_evidence = None;
    }

    /// Whether the last iteration's command got to its own end, and exited well.
    pub(crate) fn has_last_exited_well(&self) -> bool {
        self.last.is_some_and(Outcome::is_good) && self.brakes.failures_in_a_row() == 0 && !self.was_last_blameless
    }

    pub(crate) fn last_reason(&self) -> &str {
        &self.last_reason
    }

    pub(crate) fn was_last_blameless(&self) -> bool {
        self.was_last_blameless
    }

    /// Whether the command is over, and only its work is still being looked at.
    pub(crate) fn is_being_judged(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.exited)
    }

    /// Whether an iteration is under way, and its command has not exited.
    pub fn is_command_running(&self) -> bool {
        self.is_running() && !self.is_being_judged()
    }

    pub(crate) fn has_ending(&self) -> bool {
        self.ending.is_some()
    }

    /// Returns whether that is news.
    pub(crate) fn note_ending(&mut self, ending: EndingKind) -> bool {
        self.ending.replace(ending) != Some(ending)
    }

    pub(crate) fn note_time_held_still(&mut self, time: Span) {
        if let Some(running) = &mut self.running {
            running.held_still_for = running.held_still_for + time;
        }
    }

    pub(crate) fn total_cost(&self) -> f64 {
        self.cost
    }

    pub(crate) fn outcomes(&self) -> &BTreeMap<Outcome, u64> {
        &self.outcomes
    }

    /// A new `run` holds the loop.
    pub(crate) fn begin(&mut self, clock: Awake) {
        self.stop = None;
        self.no_work = None;
        self.began = clock;
    }

    pub(crate) fn note_pick(&mut self, id: &str) {
        self.pick = Some(excerpt(id, 200));
    }

    pub(crate) fn note_no_work(&mut self, why: &str) {
        self.no_work = Some(excerpt(why, 400));
    }

    pub(crate) fn keep_notes(&mut self, notes: &[String]) {
        self.notes = notes.to_vec();
    }

    pub(crate) fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    pub(crate) fn start(&mut self, iteration: u64, attended: bool, clock: Awake) {
        let running = RunningIteration { iteration, started: clock, attended, diagnosed: clock, ..Default::default() };
        self.running = Some(running);
        self.ending = None;
        self.no_work = None;
        self.tally = ClientTotals::default();
    }

    pub(crate) fn note_suspended(&mut self, suspended: bool) {
        if let Some(running) = &mut self.running {
            running.suspended = suspended;
        }
    }

    pub(crate) fn note_exit(&mut self) {
        if let Some(running) = &mut self.running {
            running.exited = true;
        }
    }

    /// The client has gone on, so its last result was not its last word.
    pub(crate) fn forget_result(&mut self) {
        if !self.was_reaped() {
            self.tally.result = None;
            self.tally.failure = None;
        }
    }

    /// A hook's word that a turn is over may arrive after the stream's result for that turn, so the result stays.
    pub(crate) fn note_turn_end(&mut self) {
        if !self.was_reaped() {
            self.tally.failure = None;
        }
    }

    /// The client may now begin a turn that takes up what its tasks have found, so `reap_after` runs from here.
    pub(crate) fn note_background_end(&mut self, clock: Awake) {
        if let Some((_, at)) = &mut self.tally.result {
            *at = clock;
        }
    }

    pub(crate) fn note_result(&mut self, report: &Report, time: StepTime) {
        if let Some(total) = report.cost {
            let added = self.tally.note_total_cost(total);
            self.brakes.spend(added, time.wall);
            self.cost = add_cost(self.cost, added);
        }
        self.tally.result = Some((report.clone(), time.clock));
    }

    /// A failed login needs a person, unless another command takes over.
    pub(crate) fn note_account(&mut self, judgement: &Judgement) {
        self.account = match &judgement.failure {
            Some(Failure::Account(text)) if !judgement.is_handed_over => Some(QuestionKind::Account.describe(text)),
            _ => None,
        };
    }

    pub(crate) fn conclude(&mut self, judgement: Judgement, policy: BrakesPolicy, time: StepTime) -> IterationRecord {
        let Judgement { outcome, reason, counts_as, is_blameless, .. } = judgement;
        let ended = self.running.take();
        self.last_iteration = ended.as_ref().map_or(self.last_iteration, |ended| ended.iteration);
        self.brakes.count(counts_as, &reason, policy, time.wall);
        self.last_reason = excerpt(&reason, 200);
        self.was_last_blameless = is_blameless;
        match outcome {
            Outcome::Hung => {
                self.hangs_in_a_row = self.hangs_in_a_row.saturating_add(1);
                self.last_hang = Some(reason.clone());
                self.last_hang_evidence = ended.as_ref().and_then(|ended| ended.hang.clone());
            }
            Outcome::Interrupted | Outcome::Skipped => {}
            _ => {
                self.hangs_in_a_row = 0;
                self.forget_last_hang();
            }
        }
        self.last = Some(outcome);
        let count = self.outcomes.entry(outcome).or_default();
        *count = count.saturating_add(1);
        IterationRecord {
            iteration: ended.as_ref().map(|ended| ended.iteration),
            outcome,
            reason,
            duration: ended.map_or(Span::ZERO, |ended| time.clock.since(ended.started)),
            pick: self.pick.take(),
            cost: self.tally.cost,
            tokens: self.tally.tokens,
        }
    }
}
