//! The real `run` state machine, with a simulated shell around it. It shares its claims with another.

mod agent;
mod claims;
mod jobs;
mod operator;
mod process;
mod promises;

use loopwarden_core::alert::Cause;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::source::Source;
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::iteration::{Exit, StopReason};
use loopwarden_core::review::WorkEvidence;
use loopwarden_core::run::{Job, LoopView, RunEffect, RunEvent};
use loopwarden_core::select::Key;
use loopwarden_core::step::{Fact, Order, SortedEffects};

use self::process::Process;
use crate::allowance::Allowance;
use crate::project::Checkout;
use crate::referee::Referee;
use crate::seat::Seat;
use crate::truth::{SIGHUP, SIGTERM, Truth};
use crate::world::{FRESH_FOR, World};

pub struct Run {
    pub seat: Seat,
    /// Among the loops of the project.
    place: usize,
    process: Process,
    is_started: bool,
    truth: Truth,
    allowance: Allowance,
    has_reclaim: bool,
    /// The minutes for which it has seen a full disk.
    full_for: u32,
    /// What its `progress` command prints.
    minutes_worked: u64,
    /// As it was before the last iteration.
    checkout_before: Checkout,
    /// When the timer had last run, as of the last survey.
    surveyed_sweep: Wall,
    /// Those that the operator has left, and no agent has been given.
    unread_notes: Vec<String>,
}

impl Run {
    pub fn new(name: &str, place: usize, world: &mut World) -> Self {
        Self {
            seat: Seat::new(name),
            place,
            process: Process::none(),
            is_started: false,
            truth: Truth::default(),
            allowance: Allowance::new(world),
            has_reclaim: world.strikes(3),
            full_for: 0,
            minutes_worked: 0,
            checkout_before: Checkout::default(),
            surveyed_sweep: Wall::EPOCH,
            unread_notes: Vec::new(),
        }
    }

    /// The work that its agent is doing.
    pub fn task(&self) -> Option<&Key> {
        self.process.living_agent().filter(|_| self.process.suspended_for == 0)?.key.as_ref()
    }

    pub fn is_at_work(&self, world: &World, referee: &Referee) -> bool {
        let process = &self.process;
        self.truth.failures + self.truth.failed_looks + self.truth.failed_afters + process.suspended_for == 0
            && self.truth.hangs == 0
            && self.truth.ending.is_none()
            && self.truth.standing_pages.is_empty()
            && self.is_started
            && process.is_endless
            && process.minutes_since_signal.is_none()
            && process.agent.as_ref().is_none_or(|agent| !agent.will_hang && agent.began_in_morning)
            && !self.truth.has_verify_failed
            && !self.allowance.may_wait(world.now.wall)
            && !referee.paused.contains(&self.seat.name)
    }

    pub fn tick(&mut self, world: &mut World, referee: &mut Referee) {
        if !self.seat.is_up(world, referee) {
            self.truth.is_dead |= self.is_started;
            return self.end_process(world);
        }
        if self.process.stays_suspended() {
            return;
        }
        self.seat.begin_tick(world);
        self.allowance.begin_tick(world);
        let hangs_before = self.truth.hangs;
        if self.is_started {
            self.pass_a_minute(world, referee);
        } else {
            self.start_process(world);
        }
        world.policy.run.max_time = self.process.max_time;
        while let Some(event) = self.process.events.pop_front() {
            self.tell(event, world, referee);
        }
        self.check_promises(world, referee);
        if self.truth.hangs > hangs_before && self.truth.hangs >= 2 && self.process.ending.is_none() {
            referee.overdue(&self.seat.name, Cause::Hung);
        }
        if self.process.ending.is_some() {
            self.seat.go_down(world);
            self.end_process(world);
        } else {
            self.let_people_act(world, referee);
        }
    }

    /// A watcher looks in on the loops that are not its own.
    pub fn be_looked_at(&mut self, world: &mut World, referee: &mut Referee) {
        self.allowance.begin_tick(world);
        self.step_as(Role::Bystander, &[Fact::SupervisorChecked { alive: false }], world, referee);
        if self.truth.is_dead {
            referee.has_ended(&self.seat.name, &[Cause::Dead]);
        }
    }

    fn start_process(&mut self, world: &mut World) {
        if world.strikes(2) {
            world.project.merge_into(self.place);
        }
        self.process = Process::new(self.allowance.commands(), self.has_reclaim, world);
        self.truth.is_dead = false;
        self.full_for = 0;
        self.is_started = true;
        self.process.events.push_back(RunEvent::Start(self.seat.info()));
    }

    /// Its keepers end its commands, and its claim is that of a dead process.
    fn end_process(&mut self, world: &mut World) {
        if self.is_started {
            world.ledger.tidy(|holder| holder.name == self.seat.name.as_str(), world.now.wall);
            self.process = Process::none();
        }
        self.is_started = false;
    }

    fn pass_a_minute(&mut self, world: &mut World, referee: &mut Referee) {
        self.let_agent_work(world, referee);
        self.renew_lease(world, referee);
        let process = &mut self.process;
        if let Some(minutes) = &mut process.minutes_since_signal {
            *minutes += 1;
        } else if world.strikes(if process.jobs.is_empty() { 600 } else { 100 }) {
            referee.note(if process.jobs.is_empty() { "signal" } else { "signal-during-job" });
            process.minutes_since_signal = Some(0);
            let signal = if world.strikes(2) { SIGHUP } else { SIGTERM };
            if signal == SIGHUP {
                referee.note("hangup");
            }
            process.events.push_back(RunEvent::Signal(signal));
        }
        self.let_jobs_work(world, referee);
        if world.now.awake >= self.process.runner.deadline() {
            self.process.events.push_back(RunEvent::Deadline);
        }
    }

    fn tell(&mut self, event: RunEvent, world: &mut World, referee: &mut Referee) {
        let view = LoopView { state: &self.seat.state, policy: &world.policy };
        for effect in self.process.runner.next(event, view, world.now) {
            self.perform(effect, world, referee);
        }
    }

    fn perform(&mut self, effect: RunEffect, world: &mut World, referee: &mut Referee) {
        let process = &mut self.process;
        match effect {
            RunEffect::Step(mut facts) => {
                Fact::add_disk_reading(&mut facts, world.read_disk(), true);
                facts.push(world.read_memory());
                self.step(facts, world, referee);
                self.process.events.push_back(RunEvent::Stepped);
            }
            RunEffect::ReadDisk => {
                process.events.push_back(RunEvent::DiskRead { volumes: world.read_disk(), took: Span::ZERO });
            }
            RunEffect::StartJob(id, job) => self.start_job(id, job, world, referee),
            RunEffect::CancelJob(id) => {
                let cancelled = process.jobs.extract_if(.., |job| job.id == id).last();
                self.truth.is_ledger_silent |= cancelled.is_some_and(|slow| matches!(slow.job, Job::Claim(_)));
                process.lease.take_if(|(renewing, _)| *renewing == id);
            }
            RunEffect::ExpireJob(id) => self.expire_verify(id, referee),
            RunEffect::FreezeJob(id) | RunEffect::ThawJob(id) => {
                referee.note("job-freeze-or-thaw");
                for job in process.jobs.iter_mut().filter(|job| job.id == id) {
                    job.is_frozen = matches!(effect, RunEffect::FreezeJob(_));
                }
            }
            RunEffect::Tree(action) => self.signal_agent(action, referee),
            RunEffect::CloseOutput => process.events.push_back(RunEvent::OutputEnded { from_client: false }),
            RunEffect::SuspendSelf => process.suspended_for = world.draw(2, 9),
            RunEffect::Warn(warning) => {
                referee.note("job-times-out");
                referee.tell(format!("{} warns: {warning}", self.seat.name));
            }
            RunEffect::ReleaseCommand | RunEffect::Say(_) | RunEffect::CountDown(_) => {}
            RunEffect::Finish { ending, facts } => {
                referee.tell(format!("{} ends: {ending}", self.seat.name));
                self.truth.note_ending(&ending, process.is_of_timer);
                process.ending = Some(ending);
                self.step(facts, world, referee);
            }
        }
    }

    fn step(&mut self, mut facts: Vec<Fact>, world: &mut World, referee: &mut Referee) {
        if let Some(agent) = &mut self.process.agent {
            if std::mem::take(&mut agent.has_output) {
                facts.push(Fact::Progress(Source::Output));
            }
            if agent.has_exited || !agent.is_limited {
                self.allowance.note_said(&mut agent.said, world.now.wall);
                facts.extend(agent.said.drain(..).map(Fact::Said));
            }
        }
        for fact in &facts {
            self.note_truth(fact, referee);
        }
        self.truth.is_timer_quiet = world.now.wall.since(self.surveyed_sweep) > FRESH_FOR;
        self.truth.has_deleted_task = world.project.has_lost_tasks;
        let effects = self.step_as(Role::Runner, &facts, world, referee);
        for order in effects.orders {
            if let (Order::Stop(reason), Some(agent)) = (&order, &mut self.process.agent) {
                agent.stopped_for = Some(reason.clone());
            }
            self.tell(RunEvent::Order(order), world, referee);
        }
        self.process.events.extend(effects.diagnosis.map(RunEvent::Diagnose));
    }

    fn step_as(&mut self, role: Role, facts: &[Fact], world: &mut World, referee: &mut Referee) -> SortedEffects {
        let is_true = |cause| self.truth.justifies(cause) || self.allowance.justifies(cause);
        self.seat.step_as(role, facts, world, referee, is_true)
    }

    /// The loop can only go by what has reached it.
    fn note_truth(&mut self, fact: &Fact, referee: &mut Referee) {
        let truth = &mut self.truth;
        match fact {
            Fact::Started { .. } => {
                truth.ending = None;
                referee.has_started(&self.seat.name);
            }
            Fact::Judged { exit, work } => {
                let fails = work.verify.as_ref().map(|run| run.failure.is_some());
                referee.tell(format!("{} is judged; verify fails: {fails:?}", self.seat.name));
                self.count_iteration(exit, work);
            }
            Fact::Baseline(Some(run)) => truth.has_verify_failed = run.failure.is_some(),
            Fact::Undone { .. } => {
                referee.note("undo");
                truth.has_verify_failed = false;
            }
            Fact::Present => truth.is_ledger_silent = false,
            Fact::Ended(_) => {
                truth.failures += 1;
                truth.forget_hangs();
                self.process.idle_minutes = 0;
            }
            Fact::Read { fault, .. } => truth.failed_looks = fault.as_ref().map_or(0, |_| truth.failed_looks + 1),
            Fact::AfterEnded(fault) => truth.failed_afters = fault.as_ref().map_or(0, |_| truth.failed_afters + 1),
            Fact::Survey(survey) => truth.is_project_gone = survey.project_fault.is_some(),
            Fact::WorkRecovered(_) => truth.knows_of_lost_commits = truth.has_lost_commits,
            Fact::Parked(parked) => truth.has_parked_task = !parked.is_empty(),
            _ => {}
        }
    }

    fn count_iteration(&mut self, exit: &Exit, work: &WorkEvidence) {
        let agent = self.process.agent.take().unwrap();
        let truth = &mut self.truth;
        truth.has_lost_commits |= agent.has_dropped_commits;
        truth.knows_of_lost_commits |= agent.has_dropped_commits;
        let has_failed_verify = work.verify.as_ref().map(|run| run.failure.is_some());
        truth.has_verify_failed = has_failed_verify.unwrap_or(truth.has_verify_failed);
        let is_cut_short = agent.stopped_for.is_some() || exit.interrupted_by.is_some();
        if agent.is_limited && is_cut_short {
            self.allowance.allow_another_try();
        }
        if let Some(StopReason::Hung(_)) = agent.stopped_for {
            truth.hangs += 1;
            truth.failures += 1;
        } else if !is_cut_short {
            truth.forget_hangs();
            if has_failed_verify == Some(true) {
                truth.failures += 1;
            } else if !agent.is_limited {
                truth.failures = 0;
                truth.standing_pages = &[];
            }
        }
    }
}
