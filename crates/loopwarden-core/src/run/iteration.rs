//! One iteration: prepare it, launch the command, see all of it end, and judge it.

use std::collections::VecDeque;

use super::job::{JobKind, OnSignal};
use super::review::Verifying;
use super::tree::TreeControl;
use super::{
    HeldClaim, Job, JobEnd, JobValue, Launch, LoopView, Phase, RunEffect, RunError, Runner, TreeAction, TreeCommand,
};
use crate::base::time::Span;
use crate::gate::unreadable::Subject;
use crate::iteration::{Exit, ProcessFact};
use crate::review::WorkEvidence;
use crate::review::changes::Changes;
use crate::state::{Inbox, State};
use crate::step::{Fact, Order};

/// A slow reader gets all the output, unless we have been told to end or our time is up. Then it gets this long.
const LAST_OUTPUT: Span = Span::secs(1);

#[derive(Default)]
pub(super) struct Iteration {
    pub claim: Option<HeldClaim>,
    /// Why the claim is no longer ours.
    lost_lease: Option<String>,
    /// The jobs before or after the command that are still to run, and the kind of the last that was started.
    to_do: VecDeque<Job>,
    pub current: Option<JobKind>,
    /// The tree held uncommitted changes before it.
    has_uncommitted: bool,
    progress_before: Option<u64>,
    progress_after: Option<u64>,
    pub changes: Changes,
    pub verifying: Verifying,
    /// How many of the operator's notes are in its prompt.
    notes: usize,
    /// The place of its command.
    command: usize,
    pub tree: TreeControl,
    exit: Option<Exit>,
    has_output_ended: bool,
    give_up_output_at: Option<Span>,
}

impl Iteration {
    pub fn deadline(&self) -> Option<Span> {
        self.tree.deadline().or(self.give_up_output_at)
    }

    pub fn has_exited(&self) -> bool {
        self.exit.is_some()
    }

    fn launch(&self, state: &State) -> Launch {
        let pick = self.claim.as_ref().map(|claim| claim.pick.clone());
        let mut additions: Vec<String> = pick.iter().map(|pick| pick.prompt.clone()).collect();
        additions.extend(state.review.briefing(self.has_uncommitted));
        for drift in state.tripwires.drifts(true) {
            additions.push(format!("Before anything else, put this right, or the loop will halt: {drift}"));
        }
        additions.extend(state.inbox.notes().iter().map(|note| Inbox::for_prompt(note)));
        Launch { iteration: state.iteration, command: self.command, pick, additions }
    }
}

impl Runner {
    pub(super) fn hold_claim(&mut self, claim: HeldClaim) {
        self.iteration.claim = Some(claim.clone());
        self.start_job(Job::KeepLease(claim));
    }

    /// It passes if the agent has settled the claim itself.
    pub(super) fn note_lease_end(&mut self, end: JobEnd) {
        let Some(why) = end.failure() else { return };
        if self.phase == Phase::Running {
            self.facts.push(Fact::LeaseLost(why.clone()));
        }
        self.iteration.lost_lease = Some(why);
    }

    pub(super) fn begin_preparing(&mut self, view: LoopView) {
        self.phase = Phase::Preparing;
        self.expect_agent(view);
        self.cancel_jobs(|kind| kind == JobKind::Survey);
        // In this order, since `progress` may write files, and those are not the agent's work.
        if self.plan.has_progress_command {
            self.iteration.to_do.push_back(Job::MeasureProgress);
        }
        self.iteration.to_do.push_back(Job::LookAtWork(view.state.review.lost_work()));
        self.prepare(view);
    }

    pub(super) fn prepare(&mut self, view: LoopView) {
        let is_gate_open = view.state.halted_by(view.state.now()).is_empty();
        let may_start = is_gate_open && self.iteration.lost_lease.is_none() && self.ending_that_applies(view).is_none();
        if !may_start {
            self.note_processes(ProcessFact::AgentGone);
            return self.release_claim(view);
        }
        if self.advance_jobs() {
            self.phase = Phase::Launching;
            self.iteration.notes = view.state.inbox.notes().len();
            self.iteration.command = view.state.commands.choose(&view.state.timing, view.state.now());
            self.start_job(Job::Launch(self.iteration.launch(view.state)));
        }
    }

    /// Starts the next of the iteration's jobs once the last has ended. Returns whether all are done.
    fn advance_jobs(&mut self) -> bool {
        if self.iteration.current.is_some_and(|current| self.jobs.has(current)) {
            return false;
        }
        let Some(job) = self.iteration.to_do.pop_front() else { return true };
        self.iteration.current = Some(job.kind());
        self.start_job(job);
        false
    }

    pub(super) fn note_look(&mut self, end: JobEnd) {
        let fault = end.failure().map(|why| format!("cannot look at the work: {why}"));
        self.facts.push(Fact::Read { subject: Subject::Repository, fault });
        match end {
            JobEnd::Passed(JobValue::Look { has_uncommitted, recovered }) => {
                self.iteration.has_uncommitted = has_uncommitted;
                self.facts.extend(recovered.into_iter().map(Fact::WorkRecovered));
            }
            JobEnd::Passed(JobValue::Changes(changes)) => self.iteration.changes = *changes,
            _ => {}
        }
    }

    pub(super) fn note_measurement(&mut self, end: JobEnd) {
        let JobEnd::Passed(JobValue::Measurement(work)) = end else {
            return self.warn_of_failure("the progress command failed", &end);
        };
        match self.phase {
            Phase::Preparing => self.iteration.progress_before = Some(work),
            _ => self.iteration.progress_after = Some(work),
        }
    }

    pub(super) fn note_launch(&mut self, end: JobEnd) {
        if let JobEnd::Passed(JobValue::Launched { attended }) = end {
            return self.begin_running(attended);
        }
        self.note_processes(ProcessFact::AgentGone);
        let why = end.failure().unwrap_or_default();
        if self.must_end_at_once() {
            return;
        }
        self.note_start(false);
        self.facts.push(Fact::Ended(Exit::error(&why)));
        self.phase = Phase::Concluding;
        // Later on, the command may be in the middle of updating itself.
        if self.is_first_try() {
            self.give_up(RunError::CannotLaunch(why));
        }
    }

    fn note_start(&mut self, attended: bool) {
        if let Some(claim) = &self.iteration.claim {
            self.facts.push(Fact::Picked(claim.pick.key.id.clone()));
        }
        if self.plan.commands.len() > 1 {
            self.facts.push(Fact::CommandChosen(self.iteration.command));
        }
        self.facts.push(Fact::Started { attended });
    }

    fn begin_running(&mut self, attended: bool) {
        self.phase = Phase::Running;
        self.iteration.tree = TreeControl::new(self.plan.kill_grace);
        self.note_start(attended);
        if self.iteration.notes > 0 {
            self.facts.push(Fact::TakeNotes(self.iteration.notes));
        }
        // Any of these may have come while it was being launched.
        self.facts.extend(self.iteration.lost_lease.clone().map(Fact::LeaseLost));
        if let Some(signal) = self.signal {
            self.control_tree(|tree, now| tree.forward(signal, now));
        } else if self.error.is_some() {
            self.control_tree(TreeControl::stop);
        }
    }

    pub(super) fn obey(&mut self, order: &Order) {
        match order {
            Order::Freeze if self.iteration.tree.is_ending() => self.control_tree(TreeControl::kill),
            Order::Freeze => self.control_tree(|tree, _| tree.freeze()),
            Order::Thaw => self.control_tree(|tree, _| tree.thaw()),
            Order::Stop(_) => self.control_tree(TreeControl::stop),
        }
    }

    /// It does nothing unless the command, or something that it started, is running.
    pub(super) fn control_tree(&mut self, control: impl FnOnce(&mut TreeControl, Span) -> Vec<TreeAction>) {
        if self.phase == Phase::Running {
            let actions = control(&mut self.iteration.tree, self.now);
            self.effects.extend(actions.into_iter().map(RunEffect::Tree));
            self.start_next_tree_command();
        }
    }

    fn is_running_tree_command(&self) -> bool {
        self.jobs.has_any(|kind| matches!(kind, JobKind::TreeCommand(_)))
    }

    fn start_next_tree_command(&mut self) {
        while !self.is_running_tree_command()
            && let Some(command) = self.iteration.tree.next_command()
        {
            if self.plan.tree_commands.contains(&command) {
                self.start_job(Job::TreeCommand(command));
            }
        }
    }

    pub(super) fn note_tree_command(&mut self, command: TreeCommand, end: JobEnd) {
        self.warn_of_failure(&format!("the {command} command failed"), &end);
        self.start_next_tree_command();
    }

    pub(super) fn note_exit(&mut self, exit: Exit) {
        if self.phase == Phase::Running {
            self.iteration.exit = Some(exit);
            self.iteration.tree.note_exit(self.now);
            self.facts.push(Fact::Exited);
        }
    }

    pub(super) fn enforce_deadlines_of_iteration(&mut self, view: LoopView) {
        self.control_tree(TreeControl::enforce);
        let has_kill_command = self.plan.tree_commands.contains(&TreeCommand::Kill);
        if self.phase == Phase::Running && self.iteration.tree.is_unkillable(has_kill_command, self.now) {
            self.give_up_on_tree(view);
        }
        if view.state.out_of_time(&view.policy.run).is_some() {
            self.hurry_output();
        }
        if self.iteration.give_up_output_at.is_some_and(|at| self.now >= at) {
            self.note_output_end(false);
        }
    }

    pub(super) fn drain(&mut self) {
        if self.phase != Phase::Running {
            return;
        }
        self.phase = Phase::Draining;
        self.iteration.tree.note_gone();
        self.effects.push(RunEffect::CloseOutput);
        if self.must_end_at_once() {
            self.hurry_output();
        }
    }

    pub(super) fn hurry_output(&mut self) {
        if self.phase == Phase::Draining && !self.iteration.has_output_ended {
            self.iteration.give_up_output_at.get_or_insert(self.now + LAST_OUTPUT);
        }
    }

    /// The step that this asks for takes in the command's last words.
    pub(super) fn note_output_end(&mut self, from_client: bool) {
        self.iteration.has_output_ended = true;
        self.iteration.give_up_output_at = None;
        if let Some(exit) = &mut self.iteration.exit {
            exit.from_client = from_client;
        }
        self.step();
    }

    pub(super) fn has_drained(&self) -> bool {
        self.iteration.has_output_ended && !self.is_running_tree_command()
    }

    pub(super) fn begin_judging(&mut self, view: LoopView) {
        self.phase = Phase::Judging;
        self.effects.push(RunEffect::ReleaseCommand);
        self.iteration.to_do.push_back(Job::RecordWork { iteration: view.state.iteration });
        if self.iteration.progress_before.is_some() {
            self.iteration.to_do.push_back(Job::MeasureProgress);
        }
        self.judge(view);
    }

    pub(super) fn judge(&mut self, view: LoopView) {
        if self.must_end_at_once() {
            self.iteration.to_do.retain(|job| job.kind().on_signal() != OnSignal::Cancel);
        }
        if !self.advance_jobs() {
            return;
        }
        let mut work = WorkEvidence::of(&self.iteration.changes);
        if self.plan.has_progress_command {
            work.note_progress_command(self.iteration.progress_before.zip(self.iteration.progress_after));
        }
        if !self.advance_verify(&mut work, view) {
            return;
        }
        let exit = self.iteration.exit.take().unwrap_or_default();
        let exit = Exit { interrupted_by: self.signal, changed: work.has_changed(), ..exit };
        self.phase = Phase::Concluding;
        self.report([Fact::Judged { exit, work: Box::new(work) }]);
    }
}
