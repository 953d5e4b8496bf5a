//! What must hold of a `run` loop.

use loopwarden_core::alert::Cause;
use loopwarden_core::gate::Hold;
use loopwarden_core::run::{Job, Launch, RunEvent};
use loopwarden_core::select::{Backlog, Key};

use super::Run;
use super::jobs::SlowJob;
use crate::pane::{HANG_AFTER, WAKE_GRACE};
use crate::project::Checkout;
use crate::referee::Referee;
use crate::world::{FRESH_FOR, World};

/// The ticks within which `run` has ended after a signal: one each to give up on recording and on settling.
const SIGNAL_BOUND: u32 = 2;
/// The default of `max_backoff`, in minutes, and a tick.
const LONGEST_REST: u32 = 11;
/// A loop with `reclaim` may rest, let its slow jobs end and run that command before it pages for a full disk.
const RECLAIM_BOUND: u32 = 30;
const NO_FALSE_TICK: &str = "no task is closed while verify is broken";

impl Run {
    /// After every minute.
    pub(super) fn check_promises(&mut self, world: &World, referee: &mut Referee) {
        self.check_silence(world, referee);
        self.check_halts(world, referee);
        let name = &self.seat.name;
        let is_paused = referee.paused.contains(name);
        let is_held = is_paused || self.seat.must_halt() || self.seat.lacks_memory() || self.truth.is_project_gone;
        if let Some(agent) = self.process.agent.as_mut().filter(|agent| !agent.has_exited) {
            // A clock that is set back may close a half-open breaker again.
            let is_braked =
                self.truth.failures >= 3 && self.seat.state.halted_by(world.now.wall).contains(&Hold::Breaker);
            if is_held || is_braked || agent.is_frozen {
                agent.grace = WAKE_GRACE + 2;
            }
            let is_overdue = agent.silence >= HANG_AFTER && agent.grace == 0;
            referee.expect(!is_overdue, "every fault is paged in time", || format!("{name} is not ended"));
        }
        let has_lingered = self.process.minutes_since_signal >= Some(SIGNAL_BOUND) && self.process.ending.is_none();
        referee.expect(!has_lingered, "a signal is heeded in time", || format!("{name} is still there"));
    }

    fn check_halts(&mut self, world: &World, referee: &mut Referee) {
        let name = &self.seat.name;
        let must_halt = self.seat.must_halt();
        self.full_for = if world.is_full { self.full_for + 1 } else { 0 };
        let may_reclaim = self.has_reclaim && self.process.agent.is_none() && self.full_for <= RECLAIM_BOUND;
        if world.is_full && self.process.ending.is_none() && !may_reclaim {
            referee.overdue(name, Cause::Disk);
        }
        if world.memory_shortage > 0 && self.process.ending.is_none() {
            referee.overdue(name, Cause::Memory);
        }
        let is_writing = |slow: &SlowJob| match slow.job {
            Job::Verify { .. } => !slow.is_frozen,
            Job::DoneWhen | Job::After | Job::MeasureProgress => !slow.is_frozen && !slow.began_in_halt,
            _ => false,
        };
        let is_working = self.process.living_agent().is_some_and(|agent| !agent.is_frozen)
            || self.process.jobs.iter().any(is_writing);
        referee.expect(!(is_working && must_halt), "no work is done during a halt", || name.to_string());

        let holds = self.seat.state.halted_by(world.now.wall);
        let is_real = |hold: &Hold| match hold {
            Hold::Disk => must_halt,
            Hold::Memory => self.seat.lacks_memory(),
            Hold::Paused => referee.paused.contains(name),
            Hold::Breaker => self.truth.failures >= 3,
            Hold::Limit if self.seat.state.run.is_running() => self.allowance.may_avoid_own_command(world.now.wall),
            Hold::Hours | Hold::Quota | Hold::Limit => self.allowance.may_wait(world.now.wall),
            Hold::Unreadable => self.truth.is_project_gone,
            _ => false,
        };
        let are_all_real = holds.iter().all(is_real);
        referee.expect(are_all_real, "every state clears", || format!("{name} is held by {holds:?}"));
    }

    fn check_silence(&mut self, world: &World, referee: &mut Referee) {
        let process = &mut self.process;
        let is_busy = process.agent.as_ref().is_some_and(|agent| !agent.is_frozen && !agent.has_exited)
            || process.jobs.iter().any(|job| !job.is_frozen);
        let has_reason = is_busy || self.allowance.may_wait(world.now.wall) || referee.paused.contains(&self.seat.name);
        let is_accounted_for = has_reason || referee.incidents_of(&self.seat.name).next().is_some();
        process.idle_minutes = if is_accounted_for { 0 } else { process.idle_minutes + 1 };
        let pages = self.truth.pages_for_ending();
        if process.ending.is_some() && !pages.is_empty() {
            referee.has_ended(&self.seat.name, pages);
        } else if process.ending.is_none() && process.idle_minutes > LONGEST_REST {
            referee.stands_still(&self.seat.name, process.has_found_no_work);
        }
    }

    pub(super) fn check_job_start(&self, job: &Job, referee: &mut Referee) {
        let has_unread_signal = self.process.events.iter().any(|event| matches!(event, RunEvent::Signal(_)));
        if self.process.minutes_since_signal.is_some() && !has_unread_signal {
            let is_cleaning_up = matches!(job, Job::RecordWork { .. } | Job::Settle(_));
            referee.expect(is_cleaning_up, "a signal is heeded in time", || format!("{job:?} starts after it"));
        }
    }

    pub(super) fn check_launch(&mut self, launch: &Launch, referee: &mut Referee) {
        let name = &self.seat.name;
        let is_held = self.seat.must_halt() || self.seat.lacks_memory() || referee.paused.contains(name);
        referee.expect(!is_held, "no work is done during a halt", || format!("{name} starts an iteration"));
        for note in self.unread_notes.drain(..) {
            let is_given = launch.additions.iter().any(|paragraph| paragraph.contains(&note));
            referee.expect(is_given, "every note reaches the next agent", || format!("{name} {note}"));
        }
    }

    pub(super) fn check_pick(&self, key: &Key, world: &World, referee: &mut Referee) {
        let now = world.now.wall;
        let detail = || format!("{} {}", self.seat.name, key.id);
        let is_covered = self.surveyed_sweep <= now && now.since(self.surveyed_sweep) <= FRESH_FOR;
        referee.expect(key.id != "sweep" || !is_covered, "no run is spent on what a timer covers", detail);
        referee.expect(!world.project.is_done(&key.id, self.place), "no task is done twice", detail);
    }

    /// A process that must end gets no verdict. The next one then makes up for that, before it claims anything.
    pub(super) fn check_closing(&self, id: &str, checkout: &Checkout, referee: &mut Referee) {
        let is_known_broken = checkout.is_broken && self.truth.has_verify_failed;
        referee.expect(!is_known_broken, NO_FALSE_TICK, || format!("{} closes {id}", self.seat.name));
    }

    pub(super) fn check_false_ticks(&self, backlog: &Backlog, world: &World, referee: &mut Referee) {
        let checkout = world.project.checkout(self.place);
        for id in checkout.false_ticks.iter().filter(|id| self.truth.has_verify_failed && backlog.task(id).is_some()) {
            let is_open = world.ledger.attempts.open_ids(backlog).contains(id);
            let is_disputed = world.project.disputed.contains(id);
            referee.expect(is_open || is_disputed, NO_FALSE_TICK, || format!("{} leaves {id} closed", self.seat.name));
        }
    }
}
