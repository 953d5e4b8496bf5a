//! The keys of a config file. A key's doc comment is its description in config.schema.json.

use std::collections::BTreeMap;
use std::path::Path;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::gate::overage::OnOverage;
use loopwarden_core::review::OnBroken;
use loopwarden_core::watchdog::ladder::Rung;
use serde::Deserialize;

use super::claims::ClaimsTable;
use super::drift::{DriftTable, OnDrift};
use super::notify::NotifyTable;
use super::target::Target;
use super::value::{
    AgentTables, Count, Dollars, HourRanges, InodeLine, Layer, Length, OutputStyle, Period, Place, Positive, Reserve,
    Size, SpaceLine,
};
use super::work::{LaneTable, SelectorTable, TasksTable};
use crate::sys::command::CommandLine;

/// Defines a table whose keys are all optional, and which layers key by key.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $key:ident: $kind:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Default, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields, expecting = "a table")]
        pub struct $name { $($(#[$note])* pub $key: $kind,)* }

        impl $name {
            #[allow(dead_code)]
            const KEYS: &[&str] = &[$(stringify!($key),)*];
        }

        impl Layer for $name {
            fn anchor(&mut self, dir: &Path) {
                $(self.$key.anchor(dir);)*
            }

            fn inherit(&mut self, lower: Self) {
                $(self.$key.inherit(lower.$key);)*
            }
        }
    };
}

pub(super) use table;

table! {
    Config {
        /// The time between looks. Default: `"5s"`.
        tick: Option<Period>,
        /// Where state is kept. `--state-dir` and `$LOOPWARDEN_STATE_DIR` win. Default: `$XDG_STATE_HOME/loopwarden`.
        state_dir: Option<Place>,
        /// For each command in the config and each probe, except `command` and `restart`. Default: `"1m"`.
        command_timeout: Option<Period>,
        /// When a filling disk warns and halts.
        disk: DiskTable,
        /// When a lack of memory halts.
        memory: MemoryTable,
        /// The keys of every loop, beneath its own table.
        defaults: LoopTable,
        /// A table for each loop, by name.
        #[cfg_attr(test, schemars(with = "BTreeMap<String, LoopTable>"))]
        r#loop: BTreeMap<LoopName, LoopTable>,
        /// Patterns for an agent's screen, by the name of the profile.
        #[cfg_attr(test, schemars(with = "BTreeMap<String, super::editor::AgentTable>"))]
        agent: BTreeMap<String, AgentTables>,
        /// A name under which claims are shared.
        project: Option<String>,
        /// Where the tasks are that the selector picks from. It takes exactly one source.
        #[cfg_attr(test, schemars(with = "super::work::TaskKeys"))]
        tasks: Option<TasksTable>,
        /// Standing work that the selector picks when no task is ready, by name.
        lane: BTreeMap<String, LaneTable>,
        /// How long claims and cool-downs last.
        selector: SelectorTable,
        /// Numbers that the gate compares with the truth.
        drift: Option<Vec<DriftTable>>,
        /// For every `[[drift]]` that does not say. Default: `"halt"`.
        on_drift: Option<OnDrift>,
        /// The channels that pages are sent to.
        #[cfg_attr(test, schemars(with = "Vec<super::notify::NotifyKeys>"))]
        notify: Option<Vec<NotifyTable>>,
        /// How hosts share claims through etcd.
        claims: ClaimsTable,
        /// What pages and shared claims call this machine. Default: the host name.
        host: Option<String>,
        /// The URL of the dead-man ping.
        ping_url: Option<String>,
        /// The variable that holds `ping_url`.
        ping_url_env: Option<String>,
        /// The file that holds `ping_url`.
        ping_url_file: Option<Place>,
        /// The time between dead-man pings. Default: 12 ticks, at most `"1m"`.
        ping_every: Option<Period>,
    }
}

table! {
    DiskTable {
        /// Whose volumes are read. One that is missing halts. Default: project, temp, home.
        paths: Option<Vec<Place>>,
        /// Less free space than this halts. Default: `"2GiB"`.
        halt_below: Option<SpaceLine>,
        /// Less free space than this warns. It is never under `halt_below`. Default: `"5GiB"`.
        warn_below: Option<SpaceLine>,
        /// The free space that a recovery takes. Default: `halt_below`.
        resume_above: Option<SpaceLine>,
        /// Fewer free inodes than this halt. Default: 1000.
        halt_below_inodes: Option<InodeLine>,
        /// Fewer free inodes than this warn. Default: 10000.
        warn_below_inodes: Option<InodeLine>,
        /// The free inodes that a recovery takes. Default: `halt_below_inodes`.
        resume_above_inodes: Option<InodeLine>,
        /// The good readings in a row that end a halt. Default: 2.
        confirmations: Option<Positive>,
        /// The least time between those readings. Default: `"0s"`.
        confirm_gap: Option<Length>,
        /// This many halts within `flap_window` are a flap. Default: 3.
        flap_threshold: Option<Positive>,
        /// The iterations within which halts count towards a flap. Default: 20.
        flap_window: Option<Positive>,
        /// How long a halt counts towards a flap. Default: `"24h"`.
        flap_max_age: Option<Period>,
        /// The time to find what fills the disk. `"0s"` skips it. Default: `"2s"`.
        explain_within: Option<Length>,
        /// A command for each new halt. A loop may have its own.
        on_halt: Option<CommandLine>,
        /// Commands that free space. `run` tries them in order between iterations, from the warning line on.
        #[serde(deserialize_with = "super::value::one_or_more_commands")]
        #[cfg_attr(test, schemars(with = "Vec<CommandLine>"))]
        reclaim: Option<Vec<CommandLine>>,
    }
}

table! {
    MemoryTable {
        /// Less available memory than this halts. Without it, memory is not watched.
        halt_below: Option<SpaceLine>,
        /// The available memory that a recovery takes. Default: `halt_below`.
        resume_above: Option<SpaceLine>,
    }
}

table! {
    /// `[loop.NAME]`, `[defaults]`, or the flags of a command.
    LoopTable {
        /// The profile for the agent's screen. Default: `"auto"`.
        agent: Option<String>,
        /// A second place for sentinels and beats.
        signal_dir: Option<Place>,
        /// Silence that is a hang. Default: `"30m"`.
        hang_after: Option<Period>,
        /// Time to wake after a nap, a limit, a halt or a reboot. Default: `"5m"`, at most `hang_after`.
        wake_grace: Option<Length>,
        /// The longest nap. Default: `"24h"`.
        max_quiet: Option<Period>,
        /// How long a dialog lasts before it pages. Default: `"1m"`.
        prompt_after: Option<Length>,
        /// How long a failed probe lasts before it pages. Default: `"2m"`.
        unknown_after: Option<Length>,
        /// How long a limit with no reset time is believed. Default: `"6h"`.
        max_limited: Option<Period>,
        /// How often a timer starts the loop.
        expect_every: Option<Period>,
        /// When iterations may start, in local time: `"22:00-07:00"`, or a list like `["Mon-Fri 22:00-07:00", "Sat,Sun"]`.
        hours: Option<HourRanges>,
        /// No iteration starts while a usage window has less than this share left.
        quota_reserve: Option<Reserve>,
        /// What follows when paid overage begins: `"continue"` or `"wait"`. Default: `"continue"`.
        #[cfg_attr(test, schemars(with = "super::editor::OnOverage"))]
        on_overage: Option<OnOverage>,
        /// A command for each new halt. Default: that of `[disk]`.
        on_halt: Option<CommandLine>,

        /// What `run` starts, when the command line gives no command.
        command: Option<CommandLine>,
        /// Commands that take over, in order, while `command` is limited, under its reserve, logged out or in an outage.
        #[serde(deserialize_with = "super::value::one_or_more_commands")]
        #[cfg_attr(test, schemars(with = "Vec<CommandLine>"))]
        fallback: Option<Vec<CommandLine>>,
        /// Each iteration gets a `TMPDIR` of its own, which is removed when it ends. Default: false.
        private_tmp: Option<bool>,
        /// The prompt for `run`, when the command line gives none.
        prompt_file: Option<Place>,
        /// The directory in which the loop works, such as a worktree of your own. Default: the project.
        dir: Option<Place>,
        /// The loop gets a git worktree and a branch of its own. Default: false.
        worktree: Option<bool>,
        /// A command that runs after each iteration, with its `iteration` event as JSON on stdin.
        after: Option<CommandLine>,
        /// The rest between iterations. Default: `"1s"`.
        interval: Option<Length>,
        /// The longest rest after failures. Default: `"10m"`.
        max_backoff: Option<Length>,
        /// The longest freeze. Default: `"1h"`.
        max_frozen: Option<Period>,
        /// From SIGTERM to SIGKILL. Default: `"10s"`.
        kill_grace: Option<Length>,
        /// How `run` shows a client's JSON stream: `"raw"`, `"readable"` or `"auto"`. Default: `"auto"`.
        output: Option<OutputStyle>,
        /// The size of each iteration's log. Default: `"1MiB"`.
        log_size: Option<Size>,
        /// How many iterations' logs are kept. Default: 20.
        keep_logs: Option<Count>,
        /// Globs for files whose change is no progress.
        ignore: Option<Vec<String>>,
        /// A command whose output stands for the state of the work.
        progress: Option<CommandLine>,
        /// How long a client may stay after its result. Default: `"10s"`.
        reap_after: Option<Length>,
        /// Ends the iteration and the loop after this much awake time.
        max_time: Option<Period>,
        /// Ends the loop once the last 24 hours have cost this many US dollars.
        max_cost: Option<Dollars>,
        /// The loop finishes once this command exits 0.
        done_when: Option<CommandLine>,
        /// The loop finishes once no task is open and `verify` passes. Default: false.
        until_done: Option<bool>,
        /// The project's own check. It runs before the first iteration, and after each that changed something.
        verify: Option<CommandLine>,
        /// How long `verify` may run. Default: `"30m"`.
        verify_timeout: Option<Period>,
        /// What follows an iteration that breaks something: `"repair"`, `"undo"` or `"stop"`. Default: `"repair"`.
        #[cfg_attr(test, schemars(with = "super::editor::OnBroken"))]
        on_broken: Option<OnBroken>,
        /// Globs for files that no iteration may change or delete.
        protect: Option<Vec<String>>,
        /// A task that is still open after this many iterations is parked. 0 is never. Default: 5.
        max_attempts: Option<Count>,
        /// Ends an iteration that has been busy for this long.
        max_iteration_time: Option<Period>,
        /// This many `noop` or `blocked` iterations in a row open a breaker. 0 is never. Default: 5.
        max_noops: Option<Count>,
        /// This many `failed`, `hung` or `broken` iterations in a row open a breaker. 0 is never. Default: 3.
        max_failures: Option<Count>,
        /// A command that freezes an agent outside the process tree.
        freeze: Option<CommandLine>,
        /// A command that thaws an agent outside the process tree.
        thaw: Option<CommandLine>,
        /// A command that ends an agent outside the process tree.
        kill: Option<CommandLine>,

        /// The tmux target that `watch` watches.
        #[cfg_attr(test, schemars(with = "String"))]
        tmux: Option<Target>,
        /// The socket of that target's server.
        tmux_socket: Option<Place>,
        /// A file whose change is progress.
        heartbeat: Option<Place>,
        /// The ladder: what is done about a hang, in order. Default: `["notify"]`.
        #[cfg_attr(test, schemars(with = "Vec<super::editor::Rung>"))]
        on_hang: Option<Vec<Rung>>,
        /// The time between the ladder's steps. Default: `"5m"`.
        step_after: Option<Length>,
        /// Typed as one line. Default: "Please carry on with your task where you left off."
        nudge_prompt: Option<String>,
        /// The command that restarts the agent.
        restart: Option<CommandLine>,
        /// How long an open breaker waits before its first try. Default: `"30m"`.
        breaker_retry: Option<Period>,
    }
}

impl LoopTable {
    pub fn is_watched(&self) -> bool {
        self.tmux.is_some() || self.heartbeat.is_some()
    }
}

/// Where a key belongs that was found in the wrong table.
pub fn home_of(key: &str) -> Option<&'static str> {
    let homes = [
        (Config::KEYS, "at the top of the file, before any table"),
        (LoopTable::KEYS, "in [loop.NAME] or [defaults]"),
        (DiskTable::KEYS, "in [disk]"),
    ];
    homes.into_iter().find(|(keys, _)| keys.contains(&key)).map(|(_, home)| home)
}
