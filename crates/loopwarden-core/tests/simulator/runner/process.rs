//! One `run` process: how it was started, and all that dies with it.

use std::collections::VecDeque;

use loopwarden_core::base::time::Span;
use loopwarden_core::gate::fallback::CommandName;
use loopwarden_core::review::OnBroken;
use loopwarden_core::run::{Ending, HeldClaim, JobId, JobTimeouts, RunEvent, RunPlan, Runner, TasksBefore};

use super::agent::Agent;
use super::jobs::SlowJob;
use crate::truth::MAX_ATTEMPTS;
use crate::world::World;

const JOB_TIMEOUT: Span = Span::mins(5);
const TIMEOUTS: JobTimeouts = JobTimeouts {
    command: JOB_TIMEOUT,
    survey: JOB_TIMEOUT,
    claims: JOB_TIMEOUT,
    git: JOB_TIMEOUT,
    verify: JOB_TIMEOUT,
    launch: JOB_TIMEOUT,
    diagnosis: JOB_TIMEOUT,
};

pub struct Process {
    pub runner: Runner,
    pub max_time: Option<Span>,
    pub is_of_timer: bool,
    /// Nothing in its command line ends it.
    pub is_endless: bool,
    pub events: VecDeque<RunEvent>,
    pub jobs: Vec<SlowJob>,
    pub lease: Option<(JobId, HeldClaim)>,
    pub tasks_before: TasksBefore,
    pub agent: Option<Agent>,
    /// Since it last had an agent or a job.
    pub idle_minutes: u32,
    pub has_found_no_work: bool,
    pub minutes_since_signal: Option<u32>,
    /// The minutes until the operator continues it after Ctrl-Z.
    pub suspended_for: u32,
    pub ending: Option<Ending>,
}

impl Process {
    pub fn none() -> Self {
        Self::of(RunPlan::default(), None)
    }

    pub fn new(commands: Vec<CommandName>, has_reclaim: bool, world: &mut World) -> Self {
        let has_worktrees = world.project.has_worktrees;
        let plan = RunPlan {
            iterations: world.strikes(4).then(|| world.draw(1, 4).into()),
            once: world.strikes(6),
            until_done: world.strikes(4),
            commands,
            reclaim: Vec::from_iter(has_reclaim.then(|| "make clean".into())),
            verify: has_worktrees.then(|| "make test".into()),
            on_broken: [OnBroken::Repair, OnBroken::Repair, OnBroken::Undo, OnBroken::Stop][world.draw(0, 3) as usize],
            max_attempts: MAX_ATTEMPTS,
            has_progress_command: !has_worktrees,
            has_after_command: true,
            has_done_when: true,
            has_work: true,
            kill_grace: Span::secs(10),
            timeouts: TIMEOUTS,
            ..RunPlan::default()
        };
        Self::of(plan, world.strikes(5).then(|| Span::mins(world.draw(10, 90).into())))
    }

    fn of(plan: RunPlan, max_time: Option<Span>) -> Self {
        Self {
            max_time,
            is_of_timer: plan.once,
            is_endless: plan.iterations.is_none() && max_time.is_none() && !plan.once && !plan.until_done,
            runner: Runner::new(plan),
            events: VecDeque::new(),
            jobs: Vec::new(),
            lease: None,
            tasks_before: TasksBefore::default(),
            agent: None,
            idle_minutes: 0,
            has_found_no_work: false,
            minutes_since_signal: None,
            suspended_for: 0,
            ending: None,
        }
    }

    pub fn living_agent(&self) -> Option<&Agent> {
        self.agent.as_ref().filter(|agent| !agent.has_exited)
    }

    /// For one more minute.
    pub fn stays_suspended(&mut self) -> bool {
        if self.suspended_for == 1 {
            self.events.push_back(RunEvent::Continued);
        }
        self.suspended_for = self.suspended_for.saturating_sub(1);
        self.suspended_for > 0
    }
}
