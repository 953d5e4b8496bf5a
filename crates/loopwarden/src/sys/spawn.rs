//! Starting a child: its session, what it inherits, and its pipes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use loopwarden_core::base::text::excerpt;
use rustix::io::{FdFlags, fcntl_setfd};

use super::file::{LARGEST_SOURCE, read_file};

/// Our own program, to be run as one of its helpers. The name keeps `pkill loopwarden` away from it.
pub fn helper(name: &str) -> io::Result<Command> {
    let mut command = Command::new(super::own_program()?);
    command.arg0(name);
    Ok(command)
}

/// Says why `command` could not be started. The system reports a script's missing interpreter as a missing script.
pub fn explain_failure(command: &Command, error: &io::Error) -> String {
    let program = Path::new(command.get_program());
    let interpreter = (error.kind() == ErrorKind::NotFound).then(|| interpreter_of(command)).flatten();
    let why = match interpreter {
        Some(line) if line.ends_with('\r') => "it has Windows line endings (CRLF); save it with LF".into(),
        Some(line) => format!("its first line names an interpreter that is not there: {}", excerpt(&line, 200)),
        None => error.to_string(),
    };
    format!("cannot run {}: {why}", program.display())
}

/// What follows `#!`, if the program is given as a path and is a script.
fn interpreter_of(command: &Command) -> Option<String> {
    let program = Path::new(command.get_program());
    if program.components().count() == 1 {
        return None;
    }
    let path = command.get_current_dir().unwrap_or(Path::new("")).join(program);
    let script = read_file(&path, LARGEST_SOURCE).ok()?;
    let line = script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    Some(String::from_utf8_lossy(line).into())
}

/// Gives the child a session of its own and default signals, with its stdout as the terminal if `on_terminal`.
pub fn detach(command: &mut Command, on_terminal: bool) {
    // Only we speak for the service.
    command.env_remove("NOTIFY_SOCKET").env_remove("WATCHDOG_USEC").env_remove("WATCHDOG_PID");
    let detach = move || {
        rustix::process::setsid()?;
        super::inherited::reset_in_child();
        if on_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdout())?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(detach) };
}

/// Lets the child inherit `socket`, and names it in the next argument. It must stay open until the spawn.
pub fn pass_socket(command: &mut Command, socket: &UnixStream) {
    let fd = socket.as_raw_fd();
    command.arg(fd.to_string());
    // SAFETY: the descriptor is open in the child, and `fcntl` is safe to call there.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(BorrowedFd::borrow_raw(fd), FdFlags::empty())?)) };
}

/// The other side of [`pass_socket`]. Call it once, before anything else opens a file.
pub fn receive_socket(fd: RawFd) -> io::Result<UnixStream> {
    // SAFETY: `fcntl` checks the number, and no other object in this new process owns an inherited descriptor.
    unsafe {
        if fd <= 2 || libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) != 0 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok(UnixStream::from_raw_fd(fd))
    }
}

/// Our ends of a child's stdio, where that is piped.
pub struct Pipes {
    pub stdin: Option<File>,
    pub stdout: Option<File>,
    pub stderr: Option<File>,
}

impl Pipes {
    pub fn take_from(child: &mut Child) -> Self {
        fn file(pipe: impl Into<OwnedFd>) -> File {
            File::from(pipe.into())
        }
        Self {
            stdin: child.stdin.take().map(file),
            stdout: child.stdout.take().map(file),
            stderr: child.stderr.take().map(file),
        }
    }
}

/// A child that is stuck on a hung mount dies only when the mount returns. The channel closes when it has.
pub fn reap_in_background(mut child: Child) -> Receiver<()> {
    let (waiting, reaped) = mpsc::channel();
    let _ = thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let _ = child.wait();
        drop(waiting);
    });
    reaped
}
