//! The one step function. It gives each fact to the parts that it concerns, and gathers their effects.

mod client;
mod commands;
mod decide;
mod effect;
mod ending;
mod event;
mod fact;
mod iteration;
mod policy;
mod progress;
mod readings;
mod review;
mod route;
mod sorted;

pub use self::effect::Effect;
pub use self::event::{Action, Event, TaskStatus};
pub use self::fact::{EndingNature, Fact, RunEnd};
pub use self::policy::Policy;
pub use self::sorted::{Entry, LadderAction, Marker, Order, SortedEffects};
use crate::agent::screen::Kind;
use crate::alert::{Cause, Page, PagePhase};
use crate::base::role::Role;
use crate::base::time::{Elapsed, Now, Span, StepTime};
use crate::base::timing::Timing;
use crate::state::{State, Supervisor};
use crate::status::holds;

/// Advances one loop to `now`, given what was observed.
///
/// The caller saves the state before it performs the effects, and takes `now` while it has the state to itself.
/// Any number of processes may take turns. Only a [`Role::Runner`] or [`Role::Watcher`] is ever asked to act on
/// the agent.
pub fn step(state: &mut State, role: Role, facts: &[Fact], policy: &Policy, now: Now) -> Vec<Effect> {
    let is_first = state.clock.last.is_none();
    let last_wall = state.clock.last.map_or(now.wall, |last| last.wall);
    let before = Before { halted: holds::may_wait_at_gate(state, last_wall), hung: state.liveness.is_hung() };
    let elapsed = state.clock.advance(now);
    if is_first {
        state.last_run = Some(state.clock.reading);
    }
    let knows_loop = !policy.foreign || is_first || facts.contains(&Fact::Iteration);
    let has_loops_policy = role != Role::Bystander || state.supervisor.is_none() && knows_loop;
    if has_loops_policy {
        state.timing = policy.timing;
        state.on_overage = policy.on_overage;
    }

    let time = StepTime { wall: now.wall, clock: state.clock.reading, slept: elapsed.slept };
    let mut step = Step { timing: state.timing, state, role, policy, time, is_first, effects: Vec::new() };
    step.pass_time(elapsed, before);
    step.note_supervisor();
    for fact in facts {
        step.route(fact);
    }
    if has_loops_policy {
        step.read_hours();
    }
    step.decide(facts, before);
    step.effects
}

/// One step under way. No part of the state sees this; each is given only the values that it needs.
struct Step<'a> {
    state: &'a mut State,
    role: Role,
    policy: &'a Policy,
    timing: Timing,
    time: StepTime,
    /// Nothing is known of any earlier step.
    is_first: bool,
    effects: Vec<Effect>,
}

/// What was so after the last step.
#[derive(Clone, Copy)]
struct Before {
    halted: bool,
    hung: bool,
}

impl Step<'_> {
    fn pass_time(&mut self, elapsed: Elapsed, before: Before) {
        let state = &mut *self.state;
        state.unreadable.begin_step();
        // A halt explains why an agent stands still, but not why its spinner turns for hours. Nor does it hold up an
        // iteration that is under way, unless that is frozen.
        let waited_at_gate = before.halted && state.screen().kind != Kind::Busy && !state.run.is_running();
        if waited_at_gate || state.paused.is_some() || state.run.is_held_still() {
            state.liveness.excuse(elapsed.awake, self.time.clock);
        }
        if state.run.is_held_still() {
            state.run.note_time_held_still(elapsed.awake);
        }
        if let Some(supervisor) = &mut state.supervisor
            && elapsed.rebooted
        {
            supervisor.note_reboot();
        }
        // A machine that slept through a limit's reset has given its agent no time to go on.
        let slept_while_limited = elapsed.slept > self.timing.tick && state.limits.active().is_some();
        if slept_while_limited || elapsed.rebooted {
            self.allow_time_to_wake();
        }
    }

    fn read_hours(&mut self) {
        let Some(hours) = &self.policy.hours else {
            self.state.off_hours = None;
            return;
        };
        let now = self.time.wall;
        let delay = match (self.state.last_run, self.timing.expect_every) {
            (Some(last_run), Some(every)) => hours.delay_of_run(now - self.time.clock.since(last_run), every),
            _ => Span::ZERO,
        };
        self.state.off_hours = hours.off_hours(now, delay);
    }

    fn note_supervisor(&mut self) {
        match &mut self.state.supervisor {
            _ if self.role == Role::Bystander => {}
            Some(known) if known.role == self.role => known.note_step(self.time.clock),
            other => {
                *other = Some(Supervisor::new(self.role, self.time.clock));
                self.begin_supervision();
            }
        }
    }

    fn begin_supervision(&mut self) {
        self.state.run.begin(self.time.clock);
        self.close_abandoned_iteration();
        self.restart_silence();
    }

    fn restart_silence(&mut self) {
        self.state.liveness.start(self.role, self.time.clock);
    }

    fn allow(&mut self, grace: Span) {
        self.state.liveness.allow(grace, self.time.clock);
    }

    fn allow_time_to_wake(&mut self) {
        self.allow(self.timing.wake_grace());
    }

    fn record(&mut self, event: Event) {
        self.effects.push(Effect::Record(event));
    }

    fn warn(&mut self, message: String) {
        self.record(Event::Warning { message });
    }

    /// An effect on the agent, and its line in the journal.
    fn act(&mut self, effect: Effect, action: Action, reason: String) {
        self.effects.push(effect);
        self.record_action(action, reason);
    }

    fn record_action(&mut self, action: Action, reason: String) {
        self.record(Event::Action { action: action.name().into(), reason });
    }

    fn give_notice(&mut self, cause: Cause, summary: String) {
        self.effects.push(Effect::Page(Page { event: PagePhase::Notice, cause, summary, since: self.time.wall }));
    }
}
