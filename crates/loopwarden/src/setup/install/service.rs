//! The units that `install` plans, and their text for systemd.

use std::path::PathBuf;

use loopwarden_core::base::time::Span;

use super::launchd::plist;
use crate::config;

/// A file without it is somebody else's.
pub const MARK: &str = "Written by loopwarden install";

#[derive(Clone, Copy, PartialEq)]
pub enum Manager {
    Systemd,
    Launchd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Watch,
    Run,
    RunEvery(Span),
    CoverEvery(Span),
}

impl Purpose {
    /// Of its timer, if it has one.
    fn period(self) -> Option<Span> {
        match self {
            Self::Watch | Self::Run => None,
            Self::RunEvery(period) | Self::CoverEvery(period) => Some(period),
        }
    }
}

pub struct Unit {
    /// Only what is safe in a file name.
    pub name: String,
    pub purpose: Purpose,
    pub argv: Vec<String>,
    pub dir: String,
    pub variables: Vec<(&'static str, String)>,
    /// The longest that a healthy supervisor is silent.
    pub watchdog_timeout: Span,
    /// The longest that it takes to end in good order.
    pub stop_timeout: Span,
}

impl Manager {
    pub fn default_dir(self) -> Option<PathBuf> {
        match self {
            Self::Systemd => Some(config::xdg_dir("XDG_CONFIG_HOME", ".config")?.with_file_name("systemd/user")),
            Self::Launchd => Some(config::home()?.join("Library/LaunchAgents")),
        }
    }

    /// Each file's name and text. The last is the one to enable.
    pub fn files(self, unit: &Unit) -> Vec<(String, String)> {
        let name = &unit.name;
        if self == Self::Launchd {
            return vec![(format!("{name}.plist"), plist(unit))];
        }
        let mut files = vec![(format!("{name}.service"), service(unit))];
        if let Some(period) = unit.purpose.period() {
            files.push((format!("{name}.timer"), timer(name, period)));
        }
        files
    }
}

/// Rounded up.
pub(super) fn whole_seconds(span: Span) -> u64 {
    span.0.div_ceil(1000)
}

/// One word of a systemd setting.
fn systemd_word(word: &str) -> String {
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%");
    let is_bare = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:".contains(c));
    if is_bare { escaped } else { format!("\"{escaped}\"") }
}

fn exec_start(argv: &[String]) -> String {
    let Some((program, arguments)) = argv.split_first() else { return String::new() };
    let mut words = vec![systemd_word(program)];
    // systemd expands variables in the arguments, but not in the program's path.
    words.extend(arguments.iter().map(|argument| systemd_word(&argument.replace('$', "$$"))));
    words.join(" ")
}

fn settings_for_purpose(unit: &Unit) -> String {
    let timeout = whole_seconds(unit.watchdog_timeout);
    let resident = format!("Type=notify\nWatchdogSec={timeout}\nTimeoutStartSec={timeout}");
    let keeper_ends_agent = "# If `run` dies, its keeper must live to end the agent and to run the loop's `kill`.\n\
                             KillMode=process";
    match unit.purpose {
        Purpose::Watch => format!(
            "{resident}\n\
             RestartSec=10\n\
             Restart=always\n\
             ExecReload=/bin/kill -HUP $MAINPID\n\
             # An agent that it has restarted must outlive it.\n\
             KillMode=process"
        ),
        Purpose::Run => format!(
            "{resident}\n\
             # A loop that has finished, or spent its budget, stays ended.\n\
             Restart=on-abnormal\n\
             # This is the exit code of a panic.\n\
             RestartForceExitStatus=101\n\
             SuccessExitStatus=143\n\
             {keeper_ends_agent}\n\
             # The keeper gives `kill` 30 seconds.\n\
             RestartSec=35"
        ),
        Purpose::RunEvery(_) => format!("Type=oneshot\n{keeper_ends_agent}"),
        Purpose::CoverEvery(_) => "Type=oneshot\nKillMode=mixed".into(),
    }
}

fn service(unit: &Unit) -> String {
    let name = &unit.name;
    let command = exec_start(&unit.argv);
    let dir = unit.dir.trim_end_matches('/').replace('%', "%%");
    let variables: Vec<String> =
        unit.variables.iter().map(|(name, value)| systemd_word(&format!("{name}={value}"))).collect();
    let environment = variables.join(" ");
    let settings = settings_for_purpose(unit);
    let has_timer = unit.purpose.period().is_some();
    let stop_timeout = whole_seconds(unit.stop_timeout);
    let install = if has_timer { "" } else { "\n[Install]\nWantedBy=default.target\n" };
    format!(
        "# {MARK}.
[Unit]
Description={name}

[Service]
ExecStart={command}
WorkingDirectory={dir}/
Environment={environment}
TimeoutStopSec={stop_timeout}
# One process that runs out of memory must not take the others with it.
OOMPolicy=continue
{settings}
{install}"
    )
}

fn timer(name: &str, period: Span) -> String {
    let seconds = whole_seconds(period);
    format!(
        "# {MARK}.
[Unit]
Description={name}, every {period}

[Timer]
OnActiveSec=10
OnUnitActiveSec={seconds}
AccuracySec=1

[Install]
WantedBy=timers.target
"
    )
}
