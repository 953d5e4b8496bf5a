//! What the loops share: clocks, a disk, the memory, a timer, the project, the claims and a channel.

use loopwarden_core::alert::outbox::{Deliverer, Outbox, Receipt, Route, Turn};
use loopwarden_core::alert::{Notification, Severity};
use loopwarden_core::base::process::Process;
use loopwarden_core::base::time::{Now, Span, Wall};
use loopwarden_core::base::units::{Bytes, Threshold};
use loopwarden_core::gate::disk::{Space, Volume};
use loopwarden_core::gate::memory::{MemoryPolicy, MemoryReading};
use loopwarden_core::select::{Cover, Lane, Ledger, Work};
use loopwarden_core::step::{Fact, Policy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::project::Project;
use crate::referee::Referee;

const TICK: Span = Span::mins(1);
pub const FRESH_FOR: Span = Span::mins(90);
const CHANNEL: &str = "phone@0";

pub struct World {
    seed: u64,
    draws: u64,
    pub now: Now,
    /// The night is over, and nothing new goes wrong.
    pub is_morning: bool,
    pub is_full: bool,
    /// The minutes that each trouble has left.
    pub pressure: u32,
    pub memory_shortage: u32,
    outage: u32,
    timer_down: u32,
    /// Those for which the command cannot be started, and for which the project is gone.
    pub broken_command: u32,
    pub missing_project: u32,
    /// When the timer last touched its artifact.
    pub swept: Wall,
    pub project: Project,
    pub ledger: Ledger,
    outbox: Outbox,
    /// Some supervisor has stepped in this tick, and so could deliver.
    pub is_attended: bool,
    pub policy: Policy,
}

pub fn through_its_stored_form<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

impl World {
    pub fn new(seed: u64) -> Self {
        let now = Now { wall: Wall::from_seconds(1_776_290_400), awake: Span::hours(3), boot: 1 };
        let mut policy = Policy::default();
        policy.timing.tick = TICK;
        policy.memory = Some(MemoryPolicy { halt_below: Threshold::Absolute(1 << 30), resume_above: None });
        Self {
            seed,
            draws: 0,
            now,
            is_morning: false,
            is_full: false,
            pressure: 0,
            memory_shortage: 0,
            outage: 0,
            timer_down: 0,
            broken_command: 0,
            missing_project: 0,
            swept: now.wall,
            project: Project::new(!seed.is_multiple_of(3)),
            ledger: Ledger::default(),
            outbox: Outbox::default(),
            is_attended: false,
            policy,
        }
    }

    /// From `least` to `most`.
    pub fn draw(&mut self, least: u32, most: u32) -> u32 {
        self.draws += 1;
        least + (xxh3_64_with_seed(&self.draws.to_le_bytes(), self.seed) % u64::from(most - least + 1)) as u32
    }

    /// About once in that many tries, and never in the morning.
    pub fn strikes(&mut self, tries: u32) -> bool {
        !self.is_morning && self.draw(1, tries) == 1
    }

    pub fn is_offline(&self) -> bool {
        self.outage > 0
    }

    pub fn is_calm(&self) -> bool {
        let of_machine = self.pressure + self.memory_shortage + self.outage + self.timer_down;
        self.is_morning && of_machine + self.broken_command + self.missing_project == 0
    }

    pub fn advance(&mut self, is_morning: bool, referee: &mut Referee) {
        self.is_morning = is_morning;
        self.is_attended = false;
        self.now.wall = self.now.wall + TICK;
        self.now.awake = self.now.awake + TICK;
        referee.minute += 1;
        if self.strikes(900) {
            referee.note("sleep");
            self.now.wall = self.now.wall + Span::mins(self.draw(5, 600).into());
        }
        if self.strikes(900) {
            referee.note("clock-step");
            self.now.wall = self.now.wall + Span::mins(self.draw(0, 120).into()) - Span::hours(1);
        }
        self.pressure = self.advance_trouble(self.pressure, "disk-pressure", 90, referee);
        self.memory_shortage = self.advance_trouble(self.memory_shortage, "memory-shortage", 20, referee);
        self.outage = self.advance_trouble(self.outage, "outage", 180, referee);
        self.timer_down = self.advance_trouble(self.timer_down, "timer-dies", 300, referee);
        self.broken_command = self.advance_trouble(self.broken_command, "command-breaks", 20, referee);
        self.missing_project = self.advance_trouble(self.missing_project, "project-goes", 30, referee);
        // Under pressure, one reading in a while looks fine, as when a temporary file goes.
        self.is_full = self.pressure > 0 && !(self.is_full && self.draw(1, 5) == 1);
        if self.strikes(120) {
            self.project.add_task();
        }
        if self.timer_down == 0 && referee.minute.is_multiple_of(30) {
            self.swept = self.now.wall;
        }
    }

    /// Returns the minutes that it has left now.
    fn advance_trouble(&mut self, minutes_left: u32, name: &str, longest: u32, referee: &mut Referee) -> u32 {
        if minutes_left == 0 && self.strikes(500) {
            referee.note(name);
            return self.draw(3, longest);
        }
        minutes_left.saturating_sub(1)
    }

    pub fn read_disk(&self) -> Vec<Volume> {
        let free = Bytes(if self.is_full { 1 << 27 } else { 20 << 30 });
        let space = Ok(Space { free, total: Bytes(500 << 30), inodes: None });
        vec![Volume { path: "/".into(), mount: None, space }]
    }

    pub fn read_memory(&self) -> Fact {
        let available = Bytes(if self.memory_shortage > 0 { 1 << 27 } else { 8 << 30 });
        let reading = MemoryReading { available, total: Bytes(16 << 30), ..MemoryReading::default() };
        Fact::Memory { reading: Ok(reading), paced: true }
    }

    /// The tasks as the loop in this place sees them, and the lanes, of which a timer covers one.
    ///
    /// At night a loop may find nothing to do. In the morning there is a lane for each.
    pub fn read_work(&self, place: usize) -> Work {
        let artifact = Ok(vec![self.swept]);
        let cover = Cover { unit: "timer".into(), path: "proof".into(), fresh_for: FRESH_FOR, artifact };
        let sweep = Lane { name: "sweep".into(), cover: Some(cover), ..Lane::default() };
        let open_lanes = ["docs", "tests"].into_iter().take(if self.is_morning { 2 } else { 1 });
        let open_lanes = open_lanes.map(|name| Lane { name: name.into(), ..Lane::default() });
        Work {
            backlog: self.project.backlog(place),
            lanes: [sweep].into_iter().chain(open_lanes).collect(),
            warnings: Vec::new(),
            // Whatever else happens in this minute comes after the reading has begun.
            read_at: self.now.wall - Span(1),
        }
    }

    pub fn post(&mut self, notification: &Notification) {
        let route = Route { id: CHANNEL.into(), min_severity: Severity::Notice };
        self.outbox.post(&[route], notification, Span::secs(5), self.now.wall);
    }

    /// Nothing of it outlives a process but what is stored.
    pub fn reload_outbox(&mut self) {
        self.outbox = through_its_stored_form(&self.outbox);
    }

    pub fn deliver(&mut self, referee: &mut Referee) {
        let process = Process { pid: 1, started: 1 };
        let deliverer = Deliverer { process, number: 0, timeout: Span::secs(10), address: 0, hurried: false };
        let is_channel_up = !self.is_offline();
        while self.is_attended
            && let Turn::Send(serial, notification) = self.outbox.take(CHANNEL, deliverer, |_| true, self.now.wall)
        {
            let mut receipt = Receipt::Retry { why: "down".into(), after: None };
            if is_channel_up {
                receipt = Receipt::Delivered { spacing: Span::ZERO };
                referee.delivered(*notification);
            }
            self.outbox.settle(CHANNEL, serial, &receipt, self.now.wall);
        }
        referee.count_delivery_time(self.is_attended && is_channel_up);
    }
}
