//! Everything that is remembered about one loop, as plain data. Each part belongs to a layer below.

mod address;
mod aftermath;
mod condition;
mod inbox;
mod supervisor;

use serde::{Deserialize, Serialize};

pub use self::address::Address;
pub(crate) use self::aftermath::{Aftermath, UnaskedEnding};
pub use self::condition::Condition;
pub use self::inbox::Inbox;
pub(crate) use self::supervisor::Lost;
pub use self::supervisor::{PaneInfo, Supervisor, SupervisorInfo};
use crate::agent::screen::ScreenHistory;
use crate::agent::state::ClientState;
use crate::alert::{Incidents, Messages};
use crate::base::process::Process;
use crate::base::role::Role;
use crate::base::time::{Awake, Clock, Wall};
use crate::base::timing::Timing;
use crate::gate::disk::Disk;
use crate::gate::fallback::Commands;
use crate::gate::hours::OffHours;
use crate::gate::limit::Limits;
use crate::gate::memory::Memory;
use crate::gate::overage::{OnOverage, Overage};
use crate::gate::survey::Tripwires;
use crate::gate::unreadable::Unreadable;
use crate::iteration::Run;
use crate::review::Review;
use crate::watchdog::ladder::Ladder;
use crate::watchdog::liveness::Liveness;
use crate::watchdog::quiet::Quiet;

/// The stored form of this is a released format: a new field needs a default, and an old one keeps its meaning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub clock: Clock,
    pub iteration: u64,
    pub disk: Disk,
    pub timing: Timing,
    pub supervisor: Option<Supervisor>,
    pub quiet: Quiet,
    pub run: Run,
    pub inbox: Inbox,
    pub incidents: Incidents,
    pub tripwires: Tripwires,
    #[serde(skip_serializing_if = "Review::is_empty")]
    pub review: Review,
    #[serde(skip_serializing_if = "Unreadable::is_empty")]
    pub unreadable: Unreadable,
    #[serde(skip_serializing_if = "Address::is_empty")]
    pub address: Address,
    #[serde(skip_serializing_if = "Aftermath::is_empty")]
    pub(crate) aftermath: Aftermath,
    #[serde(skip_serializing_if = "Memory::is_unwatched")]
    pub memory: Memory,
    #[serde(skip_serializing_if = "Commands::is_empty")]
    pub commands: Commands,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) off_hours: Option<OffHours>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) overage: Option<Overage>,
    #[serde(skip_serializing_if = "OnOverage::is_default")]
    pub(crate) on_overage: OnOverage,
    /// The project in which its last `run` ended.
    #[serde(rename = "home")]
    pub(crate) last_project: Option<String>,
    pub(crate) messages: Messages,
    /// The operator's reason, which may be empty.
    pub(crate) paused: Option<String>,
    #[serde(rename = "life")]
    pub(crate) liveness: Liveness,
    #[serde(rename = "voice")]
    pub(crate) client: ClientState,
    pub(crate) limits: Limits,
    pub(crate) ladder: Ladder,
    /// When the loop last asked the gate or began a run.
    pub(crate) last_run: Option<Awake>,
    /// The conditions that the journal last recorded, and since when the first of them has led.
    pub(crate) recorded: Vec<Condition>,
    pub(crate) since: Wall,
}

impl State {
    /// The time of its last step.
    pub fn now(&self) -> Wall {
        self.clock.last.unwrap_or_default().wall
    }

    pub fn supervisor_info(&self) -> Option<&SupervisorInfo> {
        self.supervisor.as_ref().map(|supervisor| &supervisor.post)
    }

    pub fn supervisor_role(&self) -> Option<Role> {
        self.supervisor.as_ref().map(|supervisor| supervisor.role)
    }

    /// The process of the `run` that holds this loop, unless it is known to be gone.
    pub fn runner(&self) -> Option<Process> {
        let supervisor = self.supervisor.as_ref()?;
        let is_live_runner = supervisor.role == Role::Runner && !supervisor.is_gone();
        if is_live_runner { supervisor.post.process } else { None }
    }

    /// Whether it was stopped on purpose, and nothing supervises it now.
    pub(crate) fn has_ended(&self) -> bool {
        self.liveness.is_stopped() && self.supervisor.is_none()
    }

    /// The project, if `run` has ended there and nothing has started the loop since.
    pub fn ended_in(&self) -> Option<&str> {
        if self.has_ended() { self.last_project.as_deref() } else { None }
    }

    /// Where it works, or last did under `run`.
    pub fn project(&self) -> Option<&str> {
        self.supervisor_info().map(|info| info.project.as_str()).or(self.last_project.as_deref())
    }

    pub fn is_dead(&self) -> bool {
        self.liveness.is_gone()
    }

    pub fn screen(&self) -> &ScreenHistory {
        self.liveness.screen()
    }

    /// The agent that the screen has shown so far, for `agent = "auto"`.
    pub fn agent(&self) -> Option<&str> {
        self.screen().agent.as_deref()
    }

    /// The last stamp of its heartbeat file.
    pub fn heartbeat(&self) -> Option<u64> {
        self.liveness.heartbeat()
    }
}
