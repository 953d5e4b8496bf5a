//! The operating system, and all unsafe code. What differs between Linux and macOS is in `platform`.

#![allow(unsafe_code)]

pub mod columns;
pub mod command;
pub mod console;
pub mod file;
pub mod inherited;
pub mod keeper;
pub mod net;
pub mod orphans;
pub mod panics;
pub mod pipes;
mod platform;
pub mod private_tmp;
pub mod signals;
pub mod spawn;
pub mod terminal;
pub mod transcript;
pub mod tree;
pub mod volume;

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use loopwarden_core::base::process::Process;
use loopwarden_core::base::time::{Now, Span, Wall};
use loopwarden_core::base::units::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec};

pub use self::platform::*;

const LONGEST_POLL: Duration = Duration::from_secs(3600);
const PAUSE_AFTER_INVALID_POLL: Duration = Duration::from_millis(10);
/// The unit of `st_blocks`.
const BLOCK: u64 = 512;

/// A mounted file system.
#[derive(Clone, Debug)]
pub struct Mount {
    pub point: PathBuf,
    /// The same for all mounts of one volume.
    pub device: String,
    /// It is served by the kernel from a local device, so asking about it cannot block for ever.
    pub local: bool,
}

/// A row of the process table.
#[derive(Clone, Debug)]
pub struct Proc {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    pub started: u64,
    pub name: String,
    /// Processor time, with that of the children it has waited for.
    pub cpu: Span,
    /// Of `cpu`, what those children used.
    pub reaped_cpu: Span,
    pub resident: Bytes,
    pub zombie: bool,
}

impl Proc {
    pub fn identity(&self) -> Process {
        Process { pid: self.pid, started: self.started }
    }
}

/// Where a process works, and what it was started with.
pub struct Surroundings {
    pub dir: PathBuf,
    /// Each is `NAME=value`.
    pub environment: Vec<OsString>,
}

/// A regular file that a process has open.
#[derive(Clone, Debug)]
pub struct OpenFile {
    pub pid: u32,
    pub path: PathBuf,
    pub inode: u64,
    pub size: u64,
    pub writing: bool,
    pub deleted: bool,
}

pub fn wall() -> Wall {
    Wall::from(SystemTime::now())
}

fn awake() -> Duration {
    // SAFETY: all zeroes is a valid `timespec`, and it is valid for the write.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(AWAKE_CLOCK, &raw mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub fn now() -> Now {
    static BOOT: OnceLock<u64> = OnceLock::new();
    Now { wall: wall(), awake: awake().into(), boot: *BOOT.get_or_init(boot_id) }
}

/// A thread that has panicked must not take supervision with it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub fn this_process() -> Process {
    let pid = std::process::id();
    Process { pid, started: process(pid).map_or(0, |found| found.started) }
}

pub fn is_alive(known: Process) -> bool {
    process(known.pid).is_some_and(|found| found.started == known.started && !found.zombie)
}

/// Waits until one of `fds` can be read, a signal arrives, or the time is up. Says which can be read.
pub fn wait_readable(fds: &[BorrowedFd], timeout: Duration) -> Vec<bool> {
    wait(fds, PollFlags::IN, timeout)
}

pub fn wait_writable(fd: BorrowedFd, timeout: Duration) {
    wait(&[fd], PollFlags::OUT, timeout);
}

fn wait(fds: &[BorrowedFd], flags: PollFlags, timeout: Duration) -> Vec<bool> {
    let mut polled: Vec<PollFd> = fds.iter().map(|fd| PollFd::new(fd, flags)).collect();
    let timeout = Timespec::try_from(timeout.min(LONGEST_POLL)).unwrap_or_default();
    let _ = rustix::event::poll(&mut polled, Some(&timeout));
    // macOS cannot poll a terminal, and says so at once. Without a pause the caller would spin.
    if polled.iter().any(|fd| fd.revents().contains(PollFlags::NVAL)) {
        std::thread::sleep(PAUSE_AFTER_INVALID_POLL);
    }
    polled.iter().map(|fd| !fd.revents().is_empty()).collect()
}
