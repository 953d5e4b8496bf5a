//! `run` as a state machine.
//!
//! The shell gives the [`Runner`] each event, performs the effects that come back, and waits for the next event or
//! for [`Runner::deadline`]. Anything slow is a [`Job`], so the disk is read and signals are heeded in every phase.
//!
//! An event is only noted, and then asks for a step. The phase moves on when that step has been taken, so every
//! decision rests on a fresh reading of the disk and on what other commands have just stored.

mod admission;
mod claiming;
mod ending;
mod event;
mod iteration;
mod job;
mod jobs;
mod orphans;
mod pace;
mod plan;
mod reclaim;
mod rest;
mod review;
mod settling;
mod signals;
mod totals;
mod tree;

use self::admission::Wait;
pub use self::claiming::{ClaimRequest, Claimant, Settle, TasksBefore};
pub use self::ending::{Ending, RunError};
pub use self::event::{LoopView, RunEffect, RunEvent};
use self::iteration::Iteration;
use self::job::JobKind;
pub use self::job::{Claimed, EndOrphans, HeldClaim, Job, JobEnd, JobId, JobValue, Launch};
use self::jobs::Jobs;
use self::orphans::Orphan;
use self::pace::Pace;
pub use self::plan::{JobTimeouts, RunPlan};
use self::totals::Totals;
pub use self::tree::{TreeAction, TreeCommand};
use crate::base::outcome::Outcome;
use crate::base::time::{Now, Span};
use crate::gate::disk::DiagnosisRequest;
use crate::state::SupervisorInfo;
use crate::step::Fact;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    /// Until an agent that was left running has gone.
    EndingOrphan,
    /// `done_when` runs.
    CheckingDone {
        then: Next,
    },
    /// For the gate to open, and for a fresh survey.
    Waiting,
    /// One of the user's `reclaim` commands runs.
    Reclaiming,
    /// The user's check runs for the first time.
    Baseline,
    Claiming,
    /// The jobs before the command run, one after another.
    Preparing,
    Launching,
    /// Until the command and all that it started have gone.
    Running,
    /// Until its output has been passed on, and the user's `kill` command is through.
    Draining,
    /// The jobs after the command run, one after another.
    Judging,
    /// The iteration's end is being recorded.
    Concluding,
    /// Its changes are being taken back.
    Undoing,
    /// The claim is being settled or given back.
    Settling {
        then: Next,
    },
    /// The user's `after` command runs.
    After,
    Resting {
        until: Span,
    },
    /// An ending applies, and only a diagnosis is waited for.
    Finishing,
    Finished,
}

/// Where the loop goes on from, unless it ends.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Next {
    /// The iteration that has been counted is still to come.
    Wait,
    Rest,
}

/// One `loopwarden run`, from its start to its [`Ending`].
#[derive(Default)]
pub struct Runner {
    plan: RunPlan,
    phase: Phase,
    jobs: Jobs,
    pace: Pace,
    wait: Wait,
    iteration: Iteration,
    orphan: Option<Orphan>,
    /// The iterations that this process has run or skipped, and how the last that ran has ended.
    turns: u64,
    last: Option<Outcome>,
    totals: Totals,
    has_baseline: bool,
    /// The iteration that the last undo was started for.
    undoing: u64,
    /// The iterations that `--until-done` has run with no task open, to make the check pass.
    repairs: u32,
    /// Why the loop is done; why `--until-done` gives up; why `on_broken` stops it.
    done: Option<String>,
    stuck: Option<String>,
    broke: Option<String>,
    /// The first signal that told us to end.
    signal: Option<i32>,
    error: Option<RunError>,
    ending: Option<Ending>,
    suspended_at: Option<Span>,
    /// The last step found a hold that freezes.
    was_freezing: bool,
    was_reclaim_blocked: bool,
    /// For the next step.
    facts: Vec<Fact>,
    /// The awake time of the event in hand, and what it has led to so far.
    now: Span,
    effects: Vec<RunEffect>,
}

impl Runner {
    /// Its first event is [`RunEvent::Start`].
    pub fn new(plan: RunPlan) -> Self {
        Self { plan, ..Self::default() }
    }

    /// The effects must be performed in their order, and before the next event is given.
    pub fn next(&mut self, event: RunEvent, view: LoopView, now: Now) -> Vec<RunEffect> {
        self.now = now.awake;
        match event {
            _ if self.phase == Phase::Finished => {}
            RunEvent::Start(info) => self.start(info),
            RunEvent::Deadline => self.meet_deadline(view),
            RunEvent::Order(order) => self.obey(&order),
            RunEvent::Diagnose(request) => self.diagnose(request),
            RunEvent::Stepped => self.after_step(view),
            RunEvent::StepFailed(why) => {
                self.give_up(RunError::CannotStep(why));
                self.after_step(view);
            }
            RunEvent::DiskRead { volumes, took } => self.note_disk_reading(&volumes, took, view),
            RunEvent::Found(fact) => self.report([fact]),
            RunEvent::JobEnded(id, end) => {
                // The result of a job that was cancelled, or has timed out, is dropped.
                if let Some(kind) = self.jobs.remove(id) {
                    self.note_job_end(kind, end, view);
                }
            }
            RunEvent::Exited(exit) => self.note_exit(exit),
            RunEvent::TreeGone => self.note_tree_gone(),
            RunEvent::NotKilled(survivors) => self.iteration.tree.note_survivors(survivors),
            RunEvent::NotFrozen(survivors) => self.note_not_frozen(survivors),
            RunEvent::OutputEnded { from_client } => self.note_output_end(from_client),
            RunEvent::Signal(signal) => self.heed_signal(signal),
            RunEvent::Suspend => self.suspend(view),
            RunEvent::Continued => self.continue_after_suspend(),
        }
        std::mem::take(&mut self.effects)
    }

    /// The awake time at which [`RunEvent::Deadline`] is due.
    pub fn deadline(&self) -> Span {
        let deadlines = [self.jobs.deadline(), self.iteration.deadline()];
        deadlines.into_iter().flatten().fold(self.pace.deadline(), Span::min)
    }

    fn start(&mut self, info: SupervisorInfo) {
        self.totals.began = self.now;
        self.facts.extend([Fact::Iteration, Fact::Supervising(info)]);
        self.facts.push(Fact::Commands(self.plan.commands.clone()));
        self.facts.push(Fact::ReclaimCommands(self.plan.reclaim.clone()));
        if self.plan.verify.is_none() {
            self.has_baseline = true;
            self.facts.push(Fact::Baseline(None));
        }
        self.step();
    }

    fn meet_deadline(&mut self, view: LoopView) {
        for job in self.jobs.remove_overdue(self.now) {
            if job.kind == JobKind::Verify && !job.is_frozen() && !job.is_expiring {
                // What it has printed so far may say where it is stuck, so it gets to report.
                self.effects.push(RunEffect::ExpireJob(job.id));
                self.jobs.expire(job, self.now);
                continue;
            }
            self.effects.push(RunEffect::CancelJob(job.id));
            self.note_job_end(job.kind, JobEnd::TimedOut(job.timeout), view);
        }
        self.enforce_deadlines_of_iteration(view);
        self.step_or_read_if_due();
    }

    fn after_step(&mut self, view: LoopView) {
        if self.suspended_at.is_none() {
            self.follow_halt(view);
            self.advance(view);
            self.freeze_verify_in_halt(view);
        }
        self.plan_next_look(view);
    }

    fn advance(&mut self, view: LoopView) {
        match self.phase {
            Phase::Starting => {
                self.orphan = Orphan::stored_in(view);
                self.end_orphan(view);
            }
            Phase::EndingOrphan => self.end_orphan(view),
            Phase::CheckingDone { then } if !self.jobs.has(JobKind::DoneWhen) => self.go_on(then, view),
            Phase::Waiting => self.wait_for_admission(view),
            Phase::Reclaiming if !self.jobs.has(JobKind::Reclaim) => self.go_on(Next::Wait, view),
            Phase::Claiming if !self.jobs.has(JobKind::Claim) => self.after_claim(view),
            Phase::Preparing => self.prepare(view),
            Phase::Launching if !self.jobs.has(JobKind::Launch) => self.release_claim(view),
            Phase::Draining if self.has_drained() => self.begin_judging(view),
            Phase::Judging => self.judge(view),
            Phase::Baseline => self.await_baseline(view),
            Phase::Undoing if !self.jobs.has(JobKind::Undo) => self.settle_iteration(view),
            Phase::Concluding => self.after_conclusion(view),
            Phase::Settling { then } if !self.jobs.has(JobKind::Settle) => self.after_settling(then, view),
            Phase::After if !self.jobs.has(JobKind::After) => self.check_done(Next::Rest, view),
            Phase::Resting { until } => self.rest(until, view),
            Phase::Finishing => self.finish_unless_diagnosing(view),
            Phase::CheckingDone { .. }
            | Phase::Reclaiming
            | Phase::Claiming
            | Phase::Launching
            | Phase::Running
            | Phase::Draining
            | Phase::Undoing
            | Phase::After
            | Phase::Settling { .. }
            | Phase::Finished => {}
        }
    }

    fn note_job_end(&mut self, kind: JobKind, end: JobEnd, view: LoopView) {
        match kind {
            JobKind::DoneWhen => self.note_done_when(end),
            JobKind::EndOrphans => self.note_orphans_end(end),
            JobKind::Survey => self.note_survey(end),
            JobKind::Reclaim => self.note_reclaim_end(&end),
            JobKind::Claim => self.note_claim(end, view),
            JobKind::KeepLease => self.note_lease_end(end),
            JobKind::LookAtWork | JobKind::RecordWork => self.note_look(end),
            JobKind::MeasureProgress => self.note_measurement(end),
            JobKind::Verify => self.note_verify(end, view),
            JobKind::Undo => self.note_undo(end),
            JobKind::Launch => self.note_launch(end),
            JobKind::TreeCommand(command) => self.note_tree_command(command, end),
            JobKind::Settle => self.note_settlement(end, view),
            JobKind::After => self.facts.push(Fact::AfterEnded(end.failure())),
            JobKind::Diagnose => self.warn_of_failure("cannot look into the halt", &end),
        }
        self.step();
    }

    fn check_done(&mut self, then: Next, view: LoopView) {
        if self.plan.has_done_when && self.done.is_none() && !self.must_end_at_once() {
            self.phase = Phase::CheckingDone { then };
            self.start_job(Job::DoneWhen);
        } else {
            self.go_on(then, view);
        }
    }

    fn note_done_when(&mut self, end: JobEnd) {
        match end {
            JobEnd::Passed(_) => self.done = Some("done_when has passed".into()),
            JobEnd::Failed(_) => {}
            JobEnd::Unreachable(_) | JobEnd::TimedOut(_) | JobEnd::NotStarted(_) => {
                self.warn_of_failure("done_when could not tell", &end);
            }
        }
    }

    fn go_on(&mut self, next: Next, view: LoopView) {
        match next {
            Next::Wait if self.orphan.is_some() => self.end_orphan(view),
            Next::Wait => {
                self.phase = Phase::Waiting;
                self.wait_for_admission(view);
            }
            Next::Rest => self.begin_rest(view),
        }
    }

    fn diagnose(&mut self, request: DiagnosisRequest) {
        if self.must_end_at_once() {
            self.facts.push(Fact::ExplainLater);
        } else {
            self.start_job(Job::Diagnose(request));
        }
    }

    fn start_job(&mut self, job: Job) {
        let kind = job.kind();
        let id = self.jobs.add(kind, kind.timeout(&self.plan.timeouts), self.now);
        self.effects.push(RunEffect::StartJob(id, job));
        if self.signal.is_some() {
            self.hurry_jobs();
        }
    }

    fn cancel_jobs(&mut self, which: impl Fn(JobKind) -> bool) {
        let cancelled = self.jobs.remove_all(which);
        self.effects.extend(cancelled.into_iter().map(RunEffect::CancelJob));
    }

    fn report(&mut self, facts: impl IntoIterator<Item = Fact>) {
        self.facts.extend(facts);
        self.step();
    }

    fn step(&mut self) {
        self.tell_whether_reclaim_is_blocked();
        let facts = std::mem::take(&mut self.facts);
        self.effects.push(RunEffect::Step(facts));
        self.pace.note_step_asked();
    }

    fn say(&mut self, text: String) {
        self.effects.push(RunEffect::Say(text));
    }

    fn warn(&mut self, text: String) {
        self.effects.push(RunEffect::Warn(text));
    }

    fn warn_of_failure(&mut self, what: &str, end: &JobEnd) {
        if let Some(why) = end.failure() {
            self.warn(format!("{what}: {why}"));
        }
    }

    fn count_down(&mut self, what: &str, left: Span, reason: Option<&str>) {
        if !self.plan.shows_countdown {
            return;
        }
        let left = Span::secs(left.0.div_ceil(1000));
        self.effects.push(RunEffect::CountDown(match reason {
            Some(reason) => format!("{what} {left}; {reason}"),
            None => format!("{what} {left}"),
        }));
    }
}
