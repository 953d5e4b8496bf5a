//! `run`: the loop around a command. The core's [`Runner`] decides; this waits for its events and performs its effects.

mod emulator;
mod failed_start;
mod iteration;
mod jobs;
mod launch;
mod lease;
mod mailbox;
mod orphans;
mod progress;
mod prompt;
mod relay;
mod review;
mod run_context;
mod run_plan;
pub mod stream_parser;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use loopwarden_core::agent::screen::Profiles;
use loopwarden_core::base::role::Role;
use loopwarden_core::gate::fallback::OWN;
use loopwarden_core::run::{Ending, Job, JobEnd, JobId, JobValue, LoopView, RunEffect, RunEvent, Runner};
use loopwarden_core::step::{Event, Fact};

pub use self::failed_start::{StartFault, note_failed_start};
use self::iteration::Iteration;
use self::jobs::Jobs;
use self::launch::Launched;
pub use self::launch::check_program;
use self::mailbox::{Mailbox, Message};
pub use self::prompt::Prompt;
use self::run_context::{EndedIteration, RunContext};
use crate::drive::Driver;
use crate::drive::disk::StepRequest;
use crate::notify::deliverer::Deliverers;
use crate::notify::pinger::Pinger;
use crate::store::document::Access;
use crate::store::hold::LoopHold;
use crate::store::journal;
use crate::store::locks;
use crate::store::signals::Listing;
use crate::sys;
use crate::sys::console::{self, say, warn};
use crate::sys::signals::{self, Inbound, SIGCONT, SIGTSTP, SIGWINCH};

/// What the command line asks for.
pub struct Plan {
    pub argv: Vec<OsString>,
    /// Where the command runs, if not here.
    pub dir: Option<PathBuf>,
    pub prompt: Prompt,
    pub iterations: Option<u64>,
    pub once: bool,
    /// Says which open tasks the loop's worktree has never been given.
    pub tasks_left_out: Option<String>,
}

struct Session<'a> {
    runner: Runner,
    driver: Driver<'a>,
    hold: LoopHold,
    once: bool,
    profiles: Profiles,
    pinger: Pinger,
    signals: Inbound,
    mailbox: Mailbox,
    jobs: Jobs,
    iteration: Option<Iteration>,
    /// What has happened, and the runner has not been told yet.
    events: VecDeque<RunEvent>,
    /// How it has ended, and the facts for the last step.
    finished: Option<(Ending, Vec<Fact>)>,
}

/// Runs the loop to its end, and returns the exit code.
pub fn run(mut driver: Driver, hold: LoopHold, plan: Plan) -> Result<u8> {
    sys::share_one_heap();
    console::never_block();
    if let Some(dir) = driver.settings.signal_dir() {
        let _ = std::fs::create_dir_all(dir);
    }
    driver.commands[OWN] = plan.argv.iter().map(|word| word.to_string_lossy().into()).collect();
    let mut session = Session::new(driver, hold, plan)?;
    let _deliverers = Deliverers::start(session.driver.context);
    let (ending, facts) = session.supervise();
    session.finish(ending, facts)
}

impl<'a> Session<'a> {
    fn new(driver: Driver<'a>, hold: LoopHold, plan: Plan) -> Result<Self> {
        let signals =
            Inbound::new(&[signals::endings(), vec![SIGTSTP, SIGCONT, SIGWINCH], signals::STRAY.into()].concat())?;
        let mailbox = Mailbox::new()?;
        let once = plan.once;
        let runner = Runner::new(run_plan::run_plan(&driver, &plan));
        let start = RunEvent::Start(driver.supervisor_info(Some(sys::this_process())));
        Ok(Self {
            runner,
            once,
            profiles: driver.context.config.profiles(),
            pinger: Pinger::new(&driver.context.config),
            signals,
            jobs: Jobs::new(RunContext::new(&driver, plan), mailbox.sender()),
            mailbox,
            iteration: None,
            events: VecDeque::from([start]),
            finished: None,
            driver,
            hold,
        })
    }

    fn supervise(&mut self) -> (Ending, Vec<Fact>) {
        loop {
            while let Some(event) = self.events.pop_front() {
                self.tell(event);
            }
            if let Some(finished) = self.finished.take() {
                return finished;
            }
            self.wait();
        }
    }

    fn finish(mut self, ending: Ending, facts: Vec<Fact>) -> Result<u8> {
        self.jobs.wait_for_cancelled();
        self.hold.keep()?;
        let last_step = self.driver.step(Role::Runner, facts);
        if let Ending::Error(error) = ending {
            return Err(error.into());
        }
        last_step?;
        self.beat();
        if !matches!(ending, Ending::Signal(_)) {
            self.pinger.finish();
        }
        Ok(ending.exit_code())
    }

    /// The one place in which `run` waits.
    fn wait(&mut self) {
        let mut fds = vec![self.signals.as_fd(), self.mailbox.as_fd()];
        fds.extend(self.iteration.iter().flat_map(Iteration::fds));
        sys::wait_readable(&fds, (self.runner.deadline() - sys::now().awake).into());

        for signal in self.signals.take() {
            self.note_signal(signal);
        }
        for message in self.mailbox.take() {
            self.note_message(message);
        }
        if let Some(iteration) = &mut self.iteration {
            self.events.extend(iteration.poll());
        }
        if sys::now().awake >= self.runner.deadline() {
            self.events.push_back(RunEvent::Deadline);
        }
    }

    fn note_signal(&mut self, signal: i32) {
        match (signal, &mut self.iteration) {
            (SIGTSTP, _) => self.events.push_back(RunEvent::Suspend),
            (SIGWINCH, Some(iteration)) => iteration.resize(),
            (SIGCONT, Some(iteration)) => iteration.take_keyboard(),
            (SIGWINCH | SIGCONT, None) => {}
            (signal, _) if signals::STRAY.contains(&signal) => {}
            (signal, _) => self.events.push_back(RunEvent::Signal(signal)),
        }
    }

    fn note_message(&mut self, message: Message) {
        match message {
            Message::Found(fact) => self.events.push_back(RunEvent::Found(fact)),
            Message::JobEnded(id, end) => {
                self.jobs.forget(id);
                self.events.push_back(RunEvent::JobEnded(id, end));
            }
            // Dropping a launch that came too late ends its command.
            Message::Launched(id, _) if !self.jobs.is_running(id) => {}
            Message::Launched(id, launched) => {
                self.jobs.forget(id);
                let end = self.begin_iteration(*launched);
                // Told at once, since from now on a step reads the command's output.
                self.tell(RunEvent::JobEnded(id, end));
            }
        }
    }

    fn begin_iteration(&mut self, launched: Launched) -> JobEnd {
        let attended = launched.attended;
        match Iteration::begin(launched, &self.driver, self.mailbox.sender()) {
            Ok(iteration) => {
                self.iteration = Some(iteration);
                self.driver.forget_screen();
                JobEnd::Passed(JobValue::Launched { attended })
            }
            Err(error) => JobEnd::NotStarted(format!("cannot follow the command's output: {error}")),
        }
    }

    fn tell(&mut self, event: RunEvent) {
        let view = LoopView { state: &self.driver.state, policy: &self.driver.settings.policy };
        for effect in self.runner.next(event, view, sys::now()) {
            self.perform(effect);
        }
    }

    fn perform(&mut self, effect: RunEffect) {
        let name = &self.driver.name;
        match effect {
            RunEffect::Step(facts) => {
                let event = match self.step(facts) {
                    Ok(()) => RunEvent::Stepped,
                    Err(error) => RunEvent::StepFailed(format!("{error:#}")),
                };
                self.events.push_back(event);
            }
            RunEffect::ReadDisk => {
                let start = Instant::now();
                let volumes = self.driver.read_disk();
                self.events.push_back(RunEvent::DiskRead { volumes, took: start.elapsed().into() });
            }
            RunEffect::StartJob(id, job) => self.start_job(id, job),
            RunEffect::CancelJob(id) => self.jobs.cancel(id),
            RunEffect::ExpireJob(id) => self.jobs.expire(id),
            RunEffect::FreezeJob(id) => self.jobs.freeze(id),
            RunEffect::ThawJob(id) => self.jobs.thaw(id),
            RunEffect::Tree(action) => {
                if let Some(iteration) = &self.iteration {
                    self.events.extend(iteration.signal(action));
                }
            }
            RunEffect::CloseOutput => {
                if let Some(iteration) = &mut self.iteration {
                    self.events.extend(iteration.close_output());
                }
            }
            RunEffect::ReleaseCommand => {
                self.jobs.last_words = self.iteration.take().and_then(|ended| ended.last_words())
            }
            RunEffect::SuspendSelf => self.suspend(),
            RunEffect::Say(text) => say!("{name}: {text}"),
            RunEffect::Warn(text) => warn!("{text}"),
            RunEffect::CountDown(text) => console::passing(&format!("{name}: {text}")),
            RunEffect::Finish { ending, facts } => self.finished = Some((ending, facts)),
        }
    }

    fn start_job(&mut self, id: JobId, job: Job) {
        let variables = match &self.iteration {
            Some(iteration) => iteration.variables.clone(),
            None => self.driver.variables(),
        };
        if let Err(error) = self.jobs.start(id, job, variables, &self.driver) {
            self.events
                .push_back(RunEvent::JobEnded(id, JobEnd::NotStarted(format!("cannot start a thread: {error}"))));
        }
    }

    fn step(&mut self, mut facts: Vec<Fact>) -> Result<()> {
        self.hold.keep()?;
        facts.extend(sys::orphans::look(&self.driver.state.run.processes));
        let mut sentinels = None;
        if let Some(iteration) = &mut self.iteration {
            let Driver { context, name, settings, .. } = &self.driver;
            let listed = Listing::of(context.store.dir()).sentinels(name, settings.signal_dir());
            facts.extend(listed.facts());
            facts.extend(iteration.observe(&mut self.driver, &self.profiles));
            sentinels = Some(listed);
        }
        let request = StepRequest { access: Access::Update, role: Role::Runner, facts, paced: true };
        let mut taken = self.driver.take_step_with_disk(&request)?;
        // A writer is frozen before anything is written about it.
        for order in std::mem::take(&mut taken.effects.orders) {
            self.tell(RunEvent::Order(order));
        }
        let effects = self.driver.complete_step_with_disk(&request, taken);

        for event in effects.events() {
            self.note_event(event);
        }
        if let (Some(sentinels), Some(epoch)) = (sentinels, effects.lapsed_sentinels) {
            let _ = sentinels.remove_through(epoch);
        }
        self.events.extend(effects.diagnosis.map(RunEvent::Diagnose));
        if self.once && self.iteration.is_none() {
            self.driver.recover_unsaved(Role::Runner)?;
        }
        self.beat();
        Ok(())
    }

    fn note_event(&mut self, event: &Event) {
        let Event::Iteration { iteration, outcome, pick, .. } = event else { return };
        let Driver { context, name, state, .. } = &self.driver;
        if outcome.is_failure() {
            context.store.mark_log_as_failed(name, *iteration);
        }
        let mut variables = vec![
            ("LOOPWARDEN_ITERATION", iteration.to_string().into()),
            ("LOOPWARDEN_OUTCOME", outcome.to_string().into()),
        ];
        variables.extend(pick.iter().map(|pick| ("LOOPWARDEN_PICK", pick.into())));
        self.jobs.ended = EndedIteration { event: journal::line(name, state.now(), event), variables };
    }

    fn beat(&mut self) {
        let view = LoopView { state: &self.driver.state, policy: &self.driver.settings.policy };
        if self.runner.is_in_control(view) {
            self.pinger.beat();
        } else {
            self.pinger.beat_without_ping();
        }
    }

    fn suspend(&mut self) {
        if let Some(iteration) = &mut self.iteration {
            iteration.release_keyboard();
        }
        locks::while_none_is_held(signals::suspend_self);
        if let Some(iteration) = &mut self.iteration {
            iteration.take_keyboard();
        }
        self.events.push_back(RunEvent::Continued);
    }
}
