//! The one step function.

use super::outcome::Outcome;
use super::screen::{Kind, Sight};
use super::supervisor::{Lost, Process, Supervisor};
use super::text::excerpt;
use super::time::{Awake, Elapsed, Now, Span, Wall};
use super::{Effect, Event, Fact, Policy, Role, State, Timing};

/// What every rule may consult during one step, and where it puts its effects.
pub(super) struct Cx<'a> {
    pub now: Wall,
    pub clock: Awake,
    pub elapsed: Elapsed,
    pub role: Role,
    pub policy: &'a Policy,
    pub timing: Timing,
    pub effects: Vec<Effect>,
}

impl Cx<'_> {
    pub fn record(&mut self, event: Event) {
        self.effects.push(Effect::Record(event));
    }

    pub fn act(&mut self, effect: Effect, action: &str, reason: impl Into<String>) {
        self.effects.push(effect);
        self.record(Event::Action { action: action.into(), reason: reason.into() });
    }

    /// A moment that has passed, on the loop's clock. If the machine slept since, as late as it can have been.
    pub fn clock_at(&self, past: Wall) -> Awake {
        self.clock - (self.now.since(past) - self.elapsed.slept)
    }
}

/// Advances one loop to `now`, given what was observed.
///
/// The caller saves the state before it performs the effects, and takes `now` while it has the state to itself.
/// Any number of processes may take turns. Only a [`Role::Runner`] or [`Role::Watcher`] is ever asked to act on
/// the agent.
pub fn step(state: &mut State, role: Role, facts: &[Fact], policy: &Policy, now: Now) -> Vec<Effect> {
    let first = state.clock.last.is_none();
    let was_halted = state.is_halted(state.clock.last.map_or(now.wall, |last| last.wall));
    let was_hung = state.life.hang.is_some();
    let elapsed = state.clock.advance(now);
    let knows_loop = !policy.foreign || first || facts.contains(&Fact::Iteration);
    if role != Role::Bystander || state.supervisor.is_none() && knows_loop {
        state.timing = policy.timing;
    }
    let (clock, timing) = (state.clock.reading, state.timing);
    let cx = &mut Cx { now: now.wall, clock, elapsed, role, policy, timing, effects: Vec::new() };

    if first {
        state.last_run = Some(clock);
    }
    // A halt explains why an agent stands still, but not why its spinner turns for hours. Nor does it hold up an
    // iteration that is under way, unless that is frozen.
    let held = was_halted && state.life.screen.kind != Kind::Busy && !state.run.is_running();
    if held || state.paused.is_some() || state.run.is_stopped() {
        state.life.excuse(elapsed.awake, clock);
    }
    // A machine that slept through a limit's reset has given its agent no time to go on.
    if elapsed.slept > timing.tick && state.limits.active.is_some() {
        state.life.allow(timing.wake_grace(), cx);
    }
    if elapsed.rebooted {
        state.life.allow(timing.wake_grace(), cx);
        if let Some(supervisor) = &mut state.supervisor {
            supervisor.rebooted();
        }
    }
    if role != Role::Bystander && Supervisor::attend(&mut state.supervisor, cx) {
        state.run.abandon(state.iteration, cx);
        state.life.start(cx);
    }

    for fact in facts {
        apply(state, fact, cx);
    }

    state.run.brakes.settle(cx.now);
    state.quiet.settle(state.voice.window(cx.now), cx);
    state.limits.settle(cx);
    if was_halted && !state.is_halted(cx.now) {
        state.life.allow(timing.wake_grace(), cx);
        state.ladder.released("the halt has cleared", cx);
    }
    if role != Role::Bystander {
        state.life.notice_turn_end(cx);
    }
    state.judge(cx);
    match role {
        Role::Runner => state.steer_run(cx),
        Role::Watcher => state.climb_ladder(facts.contains(&Fact::SecondLook), cx),
        Role::Bystander => {}
    }
    if was_hung != state.life.hang.is_some() {
        cx.effects.push(Effect::Marker(state.life.hang_reason(cx.clock)));
    }
    state.record_conditions(cx);
    if facts.contains(&Fact::Forgotten) {
        state.incidents.update(Vec::new(), true, cx);
    } else if !state.is_hushed() {
        // No step may follow a deliberate end, so a resolution cannot wait for one.
        let is_over = state.life.stopped.is_some() && state.timing.expect_every.is_none();
        state.incidents.update(state.troubles(cx), is_over, cx);
    }
    std::mem::take(&mut cx.effects)
}

fn apply(state: &mut State, fact: &Fact, cx: &mut Cx) {
    let note = |text: &Option<String>| text.as_deref().map(|text| excerpt(text, 200)).unwrap_or_default();
    match fact {
        Fact::Iteration => {
            state.iteration = state.iteration.saturating_add(1);
            state.last_run = Some(cx.clock);
            // A loop that nobody watches shows that it has started again by asking the gate.
            state.life.stopped.take_if(|_| state.supervisor.is_none());
        }
        Fact::Disk { volumes, paced } => state.disk.read(volumes, *paced, state.iteration, cx),
        Fact::Explained(findings) => state.disk.explained(findings, cx),
        Fact::Survey(survey) => state.tripwires.read(survey, cx),
        Fact::StateDamaged { detail } => {
            state.disk.distrust();
            cx.record(Event::Warning { message: detail.clone() });
        }

        Fact::Pause { reason } => state.paused = Some(note(reason)),
        Fact::Resume { watched } => {
            if state.paused.take().is_some() {
                state.life.allow(cx.timing.wake_grace(), cx);
            }
            state.disk.forget_all_but(watched);
            state.ladder.reset();
            state.run.brakes.reset();
            state.tripwires.another_chance();
            state.limits.lift();
        }
        Fact::Stop { reason } if state.runner().is_some() => state.run.stop = Some(note(reason)),
        Fact::Stop { reason } => {
            state.life.stop(note(reason), cx);
            state.voice.stop_within_turn();
        }
        Fact::Tell(text) => state.inbox.put(text, cx),
        Fact::TakeNotes(most) => {
            let notes = state.inbox.take(*most);
            if cx.role == Role::Runner {
                state.run.notes.clone_from(&notes);
            }
            cx.effects.push(Effect::Deliver(notes));
        }
        Fact::Message(text) => state.messages.send(text, cx),
        Fact::Handoff => state.ladder.handoff = true,

        Fact::Sentinels(epochs) => state.quiet.sentinels(epochs, cx),
        Fact::NapReason(text) => state.quiet.reason = excerpt(text, 200),
        Fact::Said(said) => state.hear(said, cx),
        Fact::ExplainLater => state.disk.explain_later(),
        Fact::Progress(source) => progress(state, *source, cx),
        Fact::Stamp { source, value } => {
            if state.life.stamp_changed(*source, *value) {
                progress(state, *source, cx);
            }
        }
        Fact::PastStamp { source, value, ago } => state.life.past_stamp(*source, *value, cx.clock - *ago),
        Fact::Screen(sight) => see(state, sight, cx),
        Fact::Present => state.life.present(cx),
        Fact::AtShell => state.life.at_shell(cx),
        Fact::Gone(why) => state.life.gone(why),
        Fact::Unreadable(why) => state.life.unreadable(why, cx),
        Fact::BusyChildren => state.life.children_busy(cx),

        Fact::Supervising(post) => {
            if let Some(supervisor) = &mut state.supervisor {
                let succeeds = std::mem::replace(&mut supervisor.post, post.clone()).process != post.process;
                if succeeds && cx.role == Role::Runner {
                    state.run.abandon(state.iteration, cx);
                    state.life.start(cx);
                }
            }
        }
        Fact::Unwatched => {
            state.supervisor.take_if(|known| known.role == Role::Watcher);
            state.life = Default::default();
            state.ladder = Default::default();
        }
        Fact::SecondLook | Fact::Forgotten => {}
        Fact::SupervisorChecked { alive } => {
            if let Some(supervisor) = &mut state.supervisor {
                supervisor.check(*alive, cx);
            }
        }

        Fact::Started { attended } => {
            state.last_run = Some(cx.clock);
            state.life.start(cx);
            state.life.forget_screen();
            state.limits.forget_banner();
            state.ladder.handoff = false;
            state.voice = Default::default();
            state.tripwires.iteration_starts();
            state.run.start(*attended, state.iteration, cx);
        }
        Fact::Picked(id) => state.run.pick = Some(excerpt(id, 200)),
        Fact::NoWork(why) => state.run.no_work = Some(excerpt(why, 400)),
        Fact::LeaseLost(why) => state.run.interrupt(excerpt(why, 300), cx),
        Fact::Suspended(suspended) => state.run.suspend(*suspended),
        Fact::Exited => state.run.exited(),
        Fact::Ended(ending) => {
            let outcome = state.end_iteration(ending, cx);
            let notes = std::mem::take(&mut state.run.notes);
            if matches!(outcome, Outcome::Failed | Outcome::Hung | Outcome::Limited) {
                state.inbox.put_back(notes);
            }
            state.tripwires.iteration_ends(!matches!(outcome, Outcome::Limited | Outcome::Interrupted));
            state.voice = Default::default();
            state.life.start(cx);
        }
        Fact::Skipped(why) => state.run.skip(why, state.iteration, cx),
        Fact::Finished(why) => {
            state.life.stop(excerpt(why, 200), cx);
            state.home = state.supervisor.take().map(|supervisor| supervisor.post.project);
        }
        Fact::RestartFailed(why) => state.ladder.restart_failed(why, cx),
        Fact::Warning(message) => cx.record(Event::Warning { message: excerpt(message, 300) }),
    }
}

fn see(state: &mut State, sight: &Sight, cx: &mut Cx) {
    let before = state.life.screen.kind;
    if state.life.see(sight, state.run.is_unattended(), cx) {
        progress(state, super::Source::Output, cx);
    }
    if state.limits.see(sight, before, cx) {
        state.life.allow(cx.timing.hang_after, cx);
    }
    if sight.wake_cancelled {
        state.voice.cancel_wake();
    }
}

pub(super) fn progress(state: &mut State, source: super::Source, cx: &mut Cx) {
    state.life.progress(source, cx);
    state.ladder.progress();
    // Output that scrolls beneath a limit banner is no proof that the limit is over.
    if state.life.screen.kind != Kind::Limit && !state.limits.is_fresh(cx.now, source) {
        state.limits.outlived();
    }
}

impl State {
    /// The process of the `run` that holds this loop, unless it is known to be gone.
    pub fn runner(&self) -> Option<Process> {
        self.supervisor
            .as_ref()
            .filter(|known| known.role == Role::Runner && known.lost != Some(Lost::Gone))?
            .post
            .process
    }

    /// Whether a hang is near enough to be worth a look at the child processes.
    pub fn is_long_silent(&self) -> bool {
        self.life.silence(self.clock.reading) >= self.timing.hang_after.divided_by(3)
    }

    /// The awake time that may pass before the next step without making a hang late by much.
    pub fn pace(&self) -> Span {
        self.timing.tick.min(self.timing.hang_after.divided_by(8)).max(Span(20))
    }
}
