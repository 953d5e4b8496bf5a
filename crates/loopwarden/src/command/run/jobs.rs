//! One thread for each job, and the hold on its commands.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use loopwarden_core::iteration::ProcessFact;
use loopwarden_core::run::{Job, JobEnd, JobId, JobValue};
use loopwarden_core::step::Fact;

use super::mailbox::{Message, Sender};
use super::run_context::{EndedIteration, RunContext};
use super::{lease, orphans, review};
use crate::drive::Driver;
use crate::sys::command::{Commands, JobControl, Variables};
use crate::sys::panics;

/// A keeper gives the commands of a cancelled job half of this before it kills them.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Jobs {
    run: Arc<RunContext>,
    sender: Sender,
    running: BTreeMap<JobId, Arc<JobControl>>,
    cancelled: Vec<Arc<JobControl>>,
    /// Of the command that has just ended, for its record.
    pub last_words: Option<String>,
    pub ended: EndedIteration,
}

impl Jobs {
    pub fn new(run: RunContext, sender: Sender) -> Self {
        Self {
            run: Arc::new(run),
            sender,
            running: BTreeMap::new(),
            cancelled: Vec::new(),
            last_words: None,
            ended: EndedIteration::default(),
        }
    }

    /// `variables` are for a command of the user's.
    pub fn start(&mut self, id: JobId, job: Job, variables: Variables, driver: &Driver) -> io::Result<()> {
        let control = Arc::new(JobControl::default());
        let running = control.clone();
        let run = self.run.clone();
        // The runner times a job of one command, since it knows how long that was frozen.
        let untimed = Commands::of_job(control.clone(), Duration::MAX);
        let timed = Commands::of_job(control.clone(), driver.context.config.command_timeout());
        let thread = JobThread { id, control: control.clone(), sender: self.sender.clone() };
        match job {
            Job::EndOrphans(order) => thread.spawn(move || orphans::end(&run, &order, &variables, &control, &timed)),
            Job::DoneWhen => thread.spawn(move || run.check_done(&variables, &untimed)),
            Job::Survey => thread.spawn(move || run.survey(&timed)),
            Job::Reclaim(place) => thread.spawn(move || run.reclaim(place, &variables, &untimed)),
            Job::Claim(request) => thread.spawn(move || lease::claim(&run, *request)),
            Job::KeepLease(claim) => thread.spawn(move || lease::keep(&run, &claim, &control)),
            Job::LookAtWork(lost) => thread.spawn(move || review::look(&run, lost, &timed)),
            Job::RecordWork { iteration } => {
                let last_words = self.last_words.take();
                thread.spawn(move || review::record(&run, iteration, last_words, &timed))
            }
            Job::MeasureProgress => thread.spawn(move || run.measure_progress(&variables, &untimed)),
            Job::Verify { iteration } => {
                thread.spawn(move || review::verify(&run, iteration, variables, &control, &timed))
            }
            Job::Undo { iteration } => thread.spawn(move || review::undo(&run, iteration, &timed)),
            Job::Launch(launch) => thread.spawn_for_message(Box::new(move || match run.launch(launch, variables) {
                Ok(launched) => Message::Launched(id, Box::new(launched)),
                Err(error) => Message::JobEnded(id, JobEnd::NotStarted(format!("{error:#}"))),
            })),
            Job::TreeCommand(which) => thread.spawn(move || run.run_tree_command(which, &variables, &untimed)),
            Job::Settle(settle) => thread.spawn(move || lease::settle(&run, &settle, &timed)),
            Job::After => {
                let ended = std::mem::take(&mut self.ended);
                thread.spawn(move || run.run_after(ended, variables, &untimed))
            }
            Job::Diagnose(request) => {
                let diagnosis = driver.halt_diagnosis(request);
                let sender = self.sender.clone();
                thread.spawn(move || {
                    diagnosis.perform(&timed, |findings| sender.send(Message::Found(findings)));
                    JobEnd::Passed(JobValue::Nothing)
                })
            }
        }?;
        self.running.insert(id, running);
        Ok(())
    }

    pub fn is_running(&self, id: JobId) -> bool {
        self.running.contains_key(&id)
    }

    pub fn forget(&mut self, id: JobId) {
        self.running.remove(&id);
    }

    pub fn cancel(&mut self, id: JobId) {
        self.cancelled.retain(|control| control.has_commands());
        if let Some(control) = self.running.remove(&id) {
            control.cancel();
            self.cancelled.push(control);
        }
    }

    /// Its command is ended, and it still reports.
    pub fn expire(&self, id: JobId) {
        if let Some(control) = self.running.get(&id) {
            control.cancel();
        }
    }

    pub fn freeze(&self, id: JobId) {
        if let Some(control) = self.running.get(&id) {
            control.freeze();
        }
    }

    pub fn thaw(&self, id: JobId) {
        if let Some(control) = self.running.get(&id) {
            control.thaw();
        }
    }

    /// So that nothing of ours is left when `run` has exited.
    pub fn wait_for_cancelled(&self) {
        let deadline = Instant::now() + CANCEL_TIMEOUT;
        for control in &self.cancelled {
            control.wait_for_commands(deadline.saturating_duration_since(Instant::now()));
        }
    }
}

struct JobThread {
    id: JobId,
    control: Arc<JobControl>,
    sender: Sender,
}

impl JobThread {
    fn spawn(self, work: impl FnOnce() -> JobEnd + Send + 'static) -> io::Result<()> {
        let id = self.id;
        self.spawn_for_message(Box::new(move || Message::JobEnded(id, work())))
    }

    /// The work is boxed, so that the code that starts a thread is compiled once, and not for each job.
    fn spawn_for_message(self, work: Box<dyn FnOnce() -> Message + Send>) -> io::Result<()> {
        thread::Builder::new().spawn(move || {
            let panicked = || Message::JobEnded(self.id, JobEnd::NotStarted("its thread has panicked".into()));
            let end = panics::catch(work).unwrap_or_else(panicked);
            let survivors = self.control.take_survivors();
            if !survivors.is_empty() {
                self.sender.send(Message::Found(Fact::Processes(ProcessFact::ChildrenSurvive(survivors))));
            }
            self.sender.send(end);
        })?;
        Ok(())
    }
}
