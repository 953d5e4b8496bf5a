//! Running a user's command in the foreground while something is kept alive for it.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use crate::sys::signals::{self, Inbound, SIGCHLD, SIGINT, SIGQUIT};
use crate::sys::spawn::explain_failure;
use crate::sys::terminal;

/// A shell adds this to the number of the signal that ended a command.
const SIGNAL_EXIT_BASE: i32 = 128;

/// Runs `argv` with our stdio, calls `renew` every `period`, and returns the exit code as a shell would give it.
pub fn wrap(argv: &[OsString], period: Duration, mut renew: impl FnMut()) -> Result<u8> {
    let (program, args) = argv.split_first().context("no command was given after `--`")?;
    let mut inbound = Inbound::new(&[signals::endings(), vec![SIGCHLD]].concat())?;
    let mut command = Command::new(program);
    command.args(args);
    let mut child = command.spawn().map_err(|error| anyhow!(explain_failure(&command, &error)))?;
    let mut due = Instant::now() + period;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(exit_code(status));
        }
        for signal in inbound.wait(due.saturating_duration_since(Instant::now())) {
            // The terminal has sent these to the command as well.
            let was_typed = matches!(signal, SIGINT | SIGQUIT) && terminal::has_keyboard();
            if signal != SIGCHLD && !was_typed {
                signals::send(child.id(), signal);
            }
        }
        if Instant::now() >= due {
            renew();
            due = Instant::now() + period;
        }
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().unwrap_or_else(|| SIGNAL_EXIT_BASE + status.signal().unwrap_or(0));
    code as u8
}
