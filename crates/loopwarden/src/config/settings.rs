//! From the layered config to what one loop uses.

mod rule_keys;

use std::path::Path;
use std::time::Duration;

use loopwarden_core::agent::screen::{AUTO, Profiles};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Span;
use loopwarden_core::base::timing::Timing;
use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::disk::{DiskPolicy, Thresholds};
use loopwarden_core::gate::memory::MemoryPolicy;
use loopwarden_core::state::PaneInfo;
use loopwarden_core::step::Policy;

pub use self::rule_keys::Flags;
use self::rule_keys::RuleKeys;
use super::value::Layer;
use super::{Config, LoopTable};
use crate::sys::command::Commands;

const DEFAULT_COMMAND_TIMEOUT: Span = Span::mins(1);
const DEFAULT_EXPLAIN_WITHIN: Span = Span::secs(2);
const DEFAULT_KILL_GRACE: Span = Span::secs(10);
const DEFAULT_LOG_SIZE: Bytes = Bytes(1 << 20);
const DEFAULT_KEEP_LOGS: usize = 20;

/// One loop's thresholds, and the rest of its keys.
#[derive(Clone)]
pub struct Settings {
    pub policy: Policy,
    pub keys: LoopTable,
    pub flags: Flags,
}

/// Overwrites each default for which the config has a value.
macro_rules! set {
    ($target:expr, $source:expr, $($key:ident)*) => {
        $(if let Some(value) = $source.$key {
            $target.$key = value.0.into();
        })*
    };
}

impl Config {
    /// `flags`, over the loop's own table, over `[defaults]`.
    pub fn settings(&self, name: &LoopName, flags: &LoopTable) -> Settings {
        self.member_settings(name, flags, None)
    }

    /// For a loop that a glob adopted, the glob's table lies beneath the loop's own.
    pub fn member_settings(&self, name: &LoopName, flags: &LoopTable, pane: Option<&PaneInfo>) -> Settings {
        let configured = self.configured_keys(name, pane);
        let recorded = Flags::new(flags, &configured);
        let mut keys = flags.clone();
        keys.inherit(configured);
        Settings { policy: self.policy(&RuleKeys::of(&keys)), keys, flags: recorded }
    }

    /// For a replay: its own `flags`, over those that were `recorded` and the config.
    pub fn replay_settings(
        &self,
        name: &LoopName,
        flags: &LoopTable,
        pane: Option<&PaneInfo>,
        recorded: &Flags,
    ) -> Settings {
        let mut keys = self.configured_keys(name, pane);
        let rules = RuleKeys::of(flags).or(recorded.over(RuleKeys::of(&keys)));
        keys.agent = rules.agent().map(str::to_owned);
        Settings { policy: self.policy(&rules), keys, flags: Flags::default() }
    }

    fn configured_keys(&self, name: &LoopName, pane: Option<&PaneInfo>) -> LoopTable {
        let mut keys = self.r#loop.get(name).cloned().unwrap_or_default();
        if let Some(pane) = pane
            && let Some((_, table)) = self.table_of_target(&pane.pattern, pane.socket.as_deref().map(Path::new))
        {
            keys.inherit(LoopTable { heartbeat: None, ..table.clone() });
        }
        keys.inherit(self.defaults.clone());
        keys.on_halt = keys.on_halt.or_else(|| self.disk.on_halt.clone());
        keys
    }

    /// The table with this tmux target. Of several, it is the one for this socket.
    pub fn table_of_target(&self, target: &str, socket: Option<&Path>) -> Option<(&LoopName, &LoopTable)> {
        let has_target = |table: &LoopTable| table.tmux.as_ref().is_some_and(|own| own.text == target);
        let has_socket = |table: &LoopTable| {
            let own = table.tmux_socket.as_ref().or(self.defaults.tmux_socket.as_ref());
            own.map(|own| own.0.as_path()) == socket
        };
        self.r#loop.iter().filter(|(_, table)| has_target(table)).min_by_key(|(_, table)| !has_socket(table))
    }

    fn policy(&self, keys: &RuleKeys) -> Policy {
        let mut policy = Policy { disk: self.disk_policy(), memory: self.memory_policy(), ..Policy::default() };
        set!(policy.timing, self, tick);
        keys.apply_to(&mut policy);
        policy
    }

    pub fn disk_policy(&self) -> DiskPolicy {
        let disk = &self.disk;
        let mut policy = DiskPolicy::default();
        set!(policy.bytes, disk, halt_below warn_below resume_above);
        set!(policy, disk, confirmations confirm_gap flap_threshold flap_window flap_max_age);
        policy.inodes = Thresholds {
            halt_below: disk.halt_below_inodes.map(|line| line.0),
            warn_below: disk.warn_below_inodes.map(|line| line.0),
            resume_above: disk.resume_above_inodes.map(|line| line.0),
        };
        policy
    }

    pub fn memory_policy(&self) -> Option<MemoryPolicy> {
        let halt_below = self.memory.halt_below?.0;
        Some(MemoryPolicy { halt_below, resume_above: self.memory.resume_above.map(|line| line.0) })
    }

    pub fn tick(&self) -> Span {
        self.tick.map_or(Timing::default().tick, |tick| tick.0)
    }

    pub fn profiles(&self) -> Profiles {
        Profiles::new(&self.agent.iter().map(|(name, tables)| (name.clone(), tables.0.clone())).collect())
    }

    /// How long a command from the config may take.
    pub fn command_timeout(&self) -> Duration {
        self.command_timeout.map_or(DEFAULT_COMMAND_TIMEOUT, |timeout| timeout.0).into()
    }

    /// For commands that are no job of `run`.
    pub fn commands(&self) -> Commands {
        Commands::within(self.command_timeout())
    }

    pub fn explain_within(&self) -> Duration {
        self.disk.explain_within.map_or(DEFAULT_EXPLAIN_WITHIN, |budget| budget.0).into()
    }
}

impl Settings {
    pub fn agent(&self) -> &str {
        self.keys.agent.as_deref().unwrap_or(AUTO)
    }

    pub fn nudge_prompt(&self) -> &str {
        self.keys.nudge_prompt.as_deref().unwrap_or("Please carry on with your task where you left off.")
    }

    pub fn signal_dir(&self) -> Option<&Path> {
        self.keys.signal_dir.as_ref().map(|dir| dir.0.as_path())
    }

    pub fn verify_timeout(&self) -> Span {
        self.keys.verify_timeout.map_or(Span::mins(30), |timeout| timeout.0)
    }

    pub fn max_attempts(&self) -> u32 {
        self.keys.max_attempts.map_or(5, |count| count.0)
    }

    pub fn kill_grace(&self) -> Duration {
        self.keys.kill_grace.map_or(DEFAULT_KILL_GRACE, |grace| grace.0).into()
    }

    pub fn log_size(&self) -> Bytes {
        self.keys.log_size.map_or(DEFAULT_LOG_SIZE, |size| size.0)
    }

    pub fn keep_logs(&self) -> usize {
        self.keys.keep_logs.map_or(DEFAULT_KEEP_LOGS, |count| count.0 as usize)
    }
}
