//! A watcher of one pane, which sees only the screen, the hooks, the sentinels and the processes.

mod agent;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use loopwarden_core::agent::screen::{AUTO, Profiles, Reader, Screen};
use loopwarden_core::alert::Cause;
use loopwarden_core::base::reset::Zones;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::source::Source;
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::state::{Condition, State};
use loopwarden_core::step::{Fact, LadderAction, SortedEffects};
use loopwarden_core::watchdog::ladder::Rung;
use loopwarden_core::watchdog::liveness::FaultScope;

use self::agent::{Agent, Doing};
use crate::referee::Referee;
use crate::seat::Seat;
use crate::world::World;

/// The defaults of `hang_after` and `wake_grace`, in minutes.
pub const HANG_AFTER: u32 = 30;
pub const WAKE_GRACE: u32 = 5;
const RESTARTS_BEFORE_BREAKER: u32 = 3;

static PROFILES: LazyLock<Profiles> = LazyLock::new(|| Profiles::new(&BTreeMap::new()));

struct Utc;

impl Zones for Utc {
    fn local(&self) -> TimeZone {
        TimeZone::UTC
    }

    fn get(&self, _: &str) -> Option<TimeZone> {
        Some(TimeZone::UTC)
    }
}

/// What the watcher saw last.
struct Seen {
    doing: Doing,
    steps_done: u32,
    text: String,
}

pub struct Pane {
    pub seat: Seat,
    agent: Agent,
    watches_work_tree: bool,
    seen: Seen,
    /// The minutes since it could first see this state of things, less those that are excused.
    silence: u32,
    /// The minutes for which a hang is not due yet, whatever the silence.
    grace: u32,
    /// The restarts for a fault that no work has followed yet, and that fault.
    unproven: Option<(u32, Cause)>,
    /// Until that minute, what is new on the screen may be the banner of a client that has just started.
    redraws_until: u32,
}

impl Pane {
    pub fn new(world: &mut World) -> Self {
        if world.strikes(2) {
            world.policy.ladder.on_hang = vec![Rung::Notify, Rung::Nudge, Rung::Restart];
            world.policy.ladder.can_restart = true;
        }
        Self {
            seat: Seat::new("pane"),
            agent: Agent::new(),
            watches_work_tree: world.strikes(3),
            seen: Seen { doing: Doing::Work, steps_done: 0, text: String::new() },
            silence: 0,
            grace: 0,
            unproven: None,
            redraws_until: 0,
        }
    }

    pub fn is_at_work(&self) -> bool {
        self.agent.doing == Doing::Work && self.seat.down == 0 && self.unproven.is_none()
    }

    pub fn tick(&mut self, world: &mut World, referee: &mut Referee) {
        let was_up = self.seat.down == 0;
        let is_up = self.seat.is_up(world, referee);
        self.agent.live(is_up, world, referee);
        self.silence += 1;
        if !is_up {
            return;
        }
        let mut facts = self.meet_mishaps(world, referee);
        let was_halted = self.seat.must_halt();
        self.seat.begin_tick(world);
        if matches!(facts[..], [Fact::StateDamaged { .. }]) {
            self.seat.good_readings = 0;
        }
        if was_halted && self.agent.doing == Doing::Oversleep {
            self.silence = 0;
        }
        // A clock that is set back may return to a nap whose end no watcher has seen.
        let has_sentinel_ahead = self.agent.sentinels.iter().any(|epoch| *epoch > world.now.wall.seconds());
        let is_excused = self.agent.is_in_its_last_nap() || has_sentinel_ahead || was_halted;
        self.grace = if is_excused { WAKE_GRACE + 1 } else { self.grace.saturating_sub(1) };

        facts.extend(self.read_work_tree(was_up));
        facts.extend(self.agent.hooks(referee.minute, self.seen.doing).into_iter().map(Fact::Said));
        let mut effects = self.look(facts, world, referee);
        if effects.look_again {
            if self.agent.doing == Doing::Spinner && world.strikes(2) {
                referee.note("dialog-before-second-look");
                self.agent.open_dialog(world);
            }
            effects = self.look(vec![Fact::SecondLook], world, referee);
        }
        self.check_promises(world, referee);
        for action in effects.ladder {
            self.act(&action, world, referee);
        }
    }

    /// What the operator or the disk does to the loop's state.
    fn meet_mishaps(&mut self, world: &mut World, referee: &mut Referee) -> Vec<Fact> {
        let has_incident = referee.incidents_of(&self.seat.name).next().is_some();
        let is_well = self.is_at_work() && self.seen.doing == Doing::Work && !has_incident && world.pressure == 0;
        if is_well && world.strikes(600) {
            referee.note("state-damaged");
            self.lose_state();
            return vec![Fact::StateDamaged { detail: "a bad sector".into() }];
        }
        if is_well && !self.seat.must_halt() && world.strikes(200) {
            return vec![Fact::Handoff];
        }
        if matches!(self.agent.doing, Doing::Dialog | Doing::Crash) && world.strikes(200) {
            referee.note("forget");
            self.step_as(Role::Bystander, &[Fact::Unwatched, Fact::Forgotten], world, referee);
            let is_clear = referee.incidents_of(&self.seat.name).next().is_none();
            referee.expect(is_clear, "every state clears", || "a forgotten loop has an incident".into());
            self.lose_state();
            self.seat.good_readings = 2;
        }
        Vec::new()
    }

    fn lose_state(&mut self) {
        self.seat.state = State::default();
        self.seen.text.clear();
        self.silence = 0;
    }

    /// A watcher that was down learns late of what has changed meanwhile.
    fn read_work_tree(&self, was_up: bool) -> Option<Fact> {
        let (source, value) = (Source::WorkTree, u64::from(self.agent.steps_done) + 1);
        let fact =
            if was_up { Fact::Stamp { source, value } } else { Fact::PastStamp { source, value, ago: Span::ZERO } };
        (self.watches_work_tree && self.agent.doing == Doing::Work).then_some(fact)
    }

    fn look(&mut self, further_facts: Vec<Fact>, world: &mut World, referee: &mut Referee) -> SortedEffects {
        let Agent { doing, steps_done, .. } = self.agent;
        let text = self.agent.screen(referee.minute, &self.seen.text);
        let mut facts = self.observe(&text, world);
        facts.extend(further_facts);
        if matches!(self.seen.doing, Doing::Crash | Doing::Shell) {
            self.redraws_until = referee.minute + 2;
        }
        let has_worked = self.seen.steps_done != steps_done && doing == Doing::Work;
        if self.seen.doing != doing || self.seen.steps_done != steps_done {
            self.silence = 0;
        }
        self.seen = Seen { doing, steps_done, text };
        let effects = self.step_as(Role::Watcher, &facts, world, referee);
        if has_worked && referee.minute > self.redraws_until {
            self.unproven = None;
        }
        if let Some(lapsed) = effects.lapsed_sentinels {
            self.agent.sentinels.retain(|epoch| *epoch > lapsed);
        }
        if effects.diagnosis.is_some() {
            self.step_as(Role::Bystander, &[Fact::Explained(vec!["a log has grown".into()])], world, referee);
        }
        effects
    }

    fn observe(&self, text: &str, world: &World) -> Vec<Fact> {
        let doing = self.agent.doing;
        let mut facts = vec![
            Fact::Supervising(self.seat.info()),
            Fact::Disk { volumes: world.read_disk(), paced: true },
            Fact::Sentinels(self.agent.sentinels.clone()),
        ];
        match doing {
            Doing::Crash => facts.extend([Fact::Gone("it has exited".into()), Fact::FaultIn(FaultScope::Pane)]),
            Doing::Shell => facts.push(Fact::AtShell),
            Doing::Build => facts.extend([Fact::Present, Fact::BusyChildren]),
            Doing::Nap => facts.extend([Fact::Present, Fact::NapReason("waiting for CI".into())]),
            _ => facts.push(Fact::Present),
        }
        if text != self.seen.text || self.seen.doing == Doing::Crash {
            let known = Some(self.seat.state.screen());
            let reader = Reader { profiles: &PROFILES, agent: AUTO, known, nudge: "", zones: &Utc };
            let screen = Screen { text: text.into(), ..Screen::default() };
            facts.push(Fact::Screen(Box::new(reader.read(&screen, world.now.wall))));
        }
        if doing == Doing::Stop && self.seen.doing != Doing::Stop {
            facts.push(Fact::Stop { reason: None });
        }
        facts
    }

    fn step_as(&mut self, role: Role, facts: &[Fact], world: &mut World, referee: &mut Referee) -> SortedEffects {
        let is_true = |cause| match (cause, self.unproven) {
            (Cause::Limited, _) => self.agent.doing == Doing::Limit,
            (Cause::Breaker, Some((restarts, _))) => restarts >= RESTARTS_BEFORE_BREAKER,
            (_, Some((_, restarted_for))) if restarted_for == cause => true,
            _ => self.agent.fault().is_some_and(|(real, _)| real == cause),
        };
        self.seat.step_as(role, facts, world, referee, is_true)
    }

    fn act(&mut self, action: &LadderAction, world: &mut World, referee: &mut Referee) {
        let fault = self.agent.fault().map(|(cause, _)| cause);
        match action {
            LadderAction::Nudge { .. } => {
                referee.note("nudge");
                let takes_keys = !matches!(self.agent.doing, Doing::Dialog | Doing::Shell);
                referee.expect(takes_keys, "no key is sent to a dialog", || format!("{:?}", self.agent.doing));
                if fault == Some(Cause::Hung) && world.strikes(3) {
                    self.agent.go_back_to_work(world);
                    self.note_remedy(0, Cause::Hung);
                }
            }
            LadderAction::Restart { planned: true, .. } => self.agent.go_back_to_work(world),
            LadderAction::Restart { planned: false, .. } => {
                referee.note("restart");
                self.redraws_until = referee.minute + 2;
                let is_needed = matches!(fault, Some(Cause::Hung | Cause::Dead));
                referee.expect(is_needed, "no healthy agent is restarted", || format!("{:?}", self.agent.doing));
                self.note_remedy(1, fault.unwrap_or(Cause::Hung));
                if world.strikes(2) {
                    self.step_as(Role::Bystander, &[Fact::RestartFailed("exit 1".into())], world, referee);
                } else {
                    self.agent.go_back_to_work(world);
                }
            }
        }
    }

    fn note_remedy(&mut self, restarts: u32, fault: Cause) {
        let earlier = self.unproven.map_or(0, |(restarts, _)| restarts);
        self.unproven = Some((earlier + restarts, fault));
    }

    fn check_promises(&self, world: &World, referee: &mut Referee) {
        let name = &self.seat.name;
        let doing = self.agent.doing;
        if let Some((cause, bound)) = self.agent.fault()
            && self.silence >= bound
            && (cause != Cause::Hung || self.grace == 0)
        {
            referee.overdue(name, cause);
        }
        // Until `hang_after`, a fault cannot be told from a long thought.
        let is_idle = !matches!(doing, Doing::Work | Doing::Poll | Doing::Build | Doing::Stop);
        if is_idle && self.silence >= HANG_AFTER && self.grace == 0 {
            let state = self.seat.state.status(name).state;
            let is_waking = matches!(doing, Doing::Nap | Doing::Limit) && self.agent.until == Wall::EPOCH;
            referee.stands_still(name, is_waking || matches!(state, Condition::Quiet | Condition::Limited));
        }
        if world.is_full && doing != Doing::Stop {
            referee.overdue(name, Cause::Disk);
        }
    }
}
