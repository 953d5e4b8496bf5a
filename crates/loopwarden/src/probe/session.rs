//! Which session a hook is for, when a daemon that many sessions share has started it.
//!
//! Such a hook has the environment of whichever session started the daemon. Only its directory is its own session's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use loopwarden_core::agent::clients::{Client, SharedDaemon};

use super::processes::ancestors;
use crate::sys::tree::family;
use crate::sys::{self, Proc, Surroundings};

/// Between a hook and its client there are only shells and wrappers.
const MOST_ANCESTORS: usize = 8;

/// A process of the client's, as it was started.
pub struct Session(Surroundings);

impl Session {
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let mut entries = self.0.environment.iter().map(|entry| entry.as_bytes());
        entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")).map(OsStr::from_bytes)
    }
}

pub fn working_dir(pid: u32) -> Option<PathBuf> {
    Some(sys::surroundings(pid)?.dir)
}

/// The sessions in `dir` that this hook may be for. `None` if no shared daemon has started it.
pub fn served_by_daemon(client: &Client, dir: &Path) -> Option<Vec<Session>> {
    let shared = client.shared_daemon.as_ref()?;
    let daemon = daemon_above_us(client, shared)?;
    let table = sys::processes();
    let of_daemon: HashSet<u32> =
        family(&table, |process| process.pid == daemon).iter().map(|process| process.pid).collect();
    let is_session = |process: &&Proc| {
        is_client(process, client)
            && !of_daemon.contains(&process.pid)
            && (shared.is_session)(&sys::arguments(process.pid))
    };
    let sessions = table.iter().filter(is_session).filter_map(|process| sys::surroundings(process.pid));
    Some(sessions.filter(|session| session.dir == dir).map(Session).collect())
}

fn daemon_above_us(client: &Client, shared: &SharedDaemon) -> Option<u32> {
    for ancestor in ancestors().take(MOST_ANCESTORS) {
        if (shared.is_daemon)(&sys::arguments(ancestor.pid)) {
            return Some(ancestor.pid);
        }
        // A client that an agent has started as a tool runs its own hooks.
        if is_client(&ancestor, client) {
            return None;
        }
    }
    None
}

/// A release's binary may have its platform after the name.
fn is_client(process: &Proc, client: &Client) -> bool {
    process.name.starts_with(client.program())
}
