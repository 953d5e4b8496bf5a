//! One loop's supervisor, which may be killed and started again.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::process::Process;
use loopwarden_core::base::role::Role;
use loopwarden_core::state::{State, SupervisorInfo};
use loopwarden_core::step::{Fact, SortedEffects, step};

use crate::referee::Referee;
use crate::world::{World, through_its_stored_form};

pub struct Seat {
    pub name: LoopName,
    pub state: State,
    process: Process,
    /// The minutes until it is back.
    pub down: u32,
    /// The good readings in a row that it has been given.
    pub good_readings: u32,
    good_memory_readings: u32,
}

impl Seat {
    pub fn new(name: &str) -> Self {
        let process = Process { pid: 1, started: 0 };
        Self {
            name: name.parse().unwrap(),
            state: State::default(),
            process,
            down: 0,
            good_readings: 2,
            good_memory_readings: 2,
        }
    }

    /// Whether it is there for this tick.
    pub fn is_up(&mut self, world: &mut World, referee: &mut Referee) -> bool {
        self.down = self.down.saturating_sub(1);
        if self.down == 0 && world.strikes(700) {
            referee.note("supervisor-dies");
            referee.tell(format!("that was {}", self.name));
            self.go_down(world);
        }
        self.down == 0
    }

    /// Another process takes its place in a while.
    pub fn go_down(&mut self, world: &mut World) {
        self.state = through_its_stored_form(&self.state);
        world.reload_outbox();
        self.down = world.draw(1, 12);
        self.process.started += 1;
    }

    /// By the promise that it takes two good readings in a row to leave a halt.
    pub fn must_halt(&self) -> bool {
        self.good_readings < 2
    }

    pub fn lacks_memory(&self) -> bool {
        self.good_memory_readings < 2
    }

    /// It must then read the disk at least once.
    pub fn begin_tick(&mut self, world: &mut World) {
        world.is_attended = true;
        self.good_readings = if world.is_full { 0 } else { self.good_readings + 1 };
        self.good_memory_readings = if world.memory_shortage > 0 { 0 } else { self.good_memory_readings + 1 };
    }

    pub fn info(&self) -> SupervisorInfo {
        SupervisorInfo { process: Some(self.process), ..SupervisorInfo::default() }
    }

    /// `is_true` says which causes there really are.
    pub fn step_as(
        &mut self,
        role: Role,
        facts: &[Fact],
        world: &mut World,
        referee: &mut Referee,
        is_true: impl Fn(Cause) -> bool,
    ) -> SortedEffects {
        referee.note_facts(facts);
        let effects = SortedEffects::from(step(&mut self.state, role, facts, &world.policy, world.now));
        for page in effects.pages() {
            let is_justified = match page.cause {
                Cause::Disk => self.must_halt(),
                Cause::Memory => self.lacks_memory(),
                Cause::Flapping => true,
                cause => is_true(cause),
            };
            let notification = self.state.notification(&self.name, page);
            referee.paged(&notification, is_justified);
            world.post(&notification);
        }
        effects
    }
}
