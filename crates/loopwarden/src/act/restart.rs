//! Running a loop's `restart` command.

use std::env;
use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use loopwarden_core::base::text::excerpt;

use crate::probe::tmux::{self, RESTART_MARK};
use crate::sys;

const LONGEST_EXCERPT: usize = 200;
/// The variables of a `restart` command that belong to its loop.
const OF_THE_LOOP: [&str; 5] =
    ["LOOPWARDEN_LOOP", "LOOPWARDEN_SIGNAL_DIR", "LOOPWARDEN_TARGET", "LOOPWARDEN_HANDOFF", RESTART_MARK];
/// Those that may come from the user's environment, and then hold for every pane.
const OF_THE_WATCHER: [&str; 2] = ["LOOPWARDEN_STATE_DIR", "LOOPWARDEN_CONFIG"];

/// Starts it in a session of its own, with none of our pipes. It is never killed: it may be the agent itself.
pub fn start(mut command: Command, log: Option<File>) -> Result<Child, String> {
    let output = || log.as_ref().and_then(|log| log.try_clone().ok()).map_or_else(Stdio::null, Stdio::from);
    command.stdin(Stdio::null()).stdout(output()).stderr(output());
    sys::spawn::detach(&mut command, false);
    command.spawn().map_err(|error| sys::spawn::explain_failure(&command, &error))
}

/// Waits for as long as it takes. `Err` says how it failed.
pub fn outcome(mut child: Child, log: &Path) -> Result<(), String> {
    let status = child.wait().map_err(|error| error.to_string())?;
    if status.success() {
        return Ok(());
    }
    let printed = std::fs::read(log).unwrap_or_default();
    match String::from_utf8_lossy(&printed).lines().rfind(|line| !line.trim().is_empty()) {
        Some(last_line) => Err(format!("{status}: {}", excerpt(last_line, LONGEST_EXCERPT))),
        None => Err(status.to_string()),
    }
}

/// A tmux server gives the environment of the command that started it to every later pane, whichever loop that is.
/// If that command was a `restart`, this takes our variables out again. Any other server is left as it is.
pub fn take_back_variables(socket: Option<&Path>) {
    let added = OF_THE_WATCHER.into_iter().filter(|name| env::var_os(name).is_none());
    // If the server lacks this variable, the command fails and tmux skips the rest.
    let mut args = vec!["show-environment", "-g", RESTART_MARK];
    for name in OF_THE_LOOP.into_iter().chain(added) {
        args.extend([";", "set-environment", "-g", "-u", name]);
    }
    // A server that does not answer now is cleaned at a later tick.
    let _ = tmux::run(socket, &args, "");
}
