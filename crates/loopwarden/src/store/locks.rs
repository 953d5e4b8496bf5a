//! The brief locks on files that several processes share.

use std::fs::{File, TryLockError};
use std::io;
use std::sync::{RwLock, RwLockReadGuard};
use std::thread;
use std::time::{Duration, Instant};

/// Locks are held for microseconds, so a holder that takes this long is stopped or stuck.
const TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

static PERMITS: RwLock<()> = RwLock::new(());

/// A thread takes one before it locks a file that other loops need, and keeps it until it has let go.
pub(super) struct Permit {
    _guard: Option<RwLockReadGuard<'static, ()>>,
}

impl Permit {
    pub fn take() -> Self {
        Self { _guard: PERMITS.read().ok() }
    }
}

/// Runs `stop` while no thread of ours holds such a lock, or else after the timeout. A process that stopped with one
/// would keep all other loops waiting.
pub fn while_none_is_held(stop: impl FnOnce()) {
    // To wait in `write` would block a thread that has one permit and needs a second.
    let _all_permits = keep_trying(|| PERMITS.try_write().ok());
    stop();
}

/// Locks `file`, or gives up.
pub(super) fn lock(file: &File) -> io::Result<()> {
    let answer = keep_trying(|| match file.try_lock() {
        Ok(()) => Some(Ok(())),
        Err(TryLockError::Error(error)) => Some(Err(error)),
        Err(TryLockError::WouldBlock) => None,
    });
    let timed_out = || io::Error::new(io::ErrorKind::TimedOut, "another process holds its lock and does not let go");
    answer.ok_or_else(timed_out)?
}

fn keep_trying<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let answer = attempt();
        if answer.is_some() || start.elapsed() > TIMEOUT {
            return answer;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::store::Store;
    use crate::store::document::Access;

    #[test]
    fn a_process_stops_only_after_its_threads_have_let_go() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().into());
        let path = dir.path().join("a.state");
        let is_open = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                let (document, _) = store.open::<String>(&path, Access::Update).unwrap();
                is_open.wait();
                thread::sleep(Duration::from_millis(100));
                document.release();
            });
            is_open.wait();
            while_none_is_held(|| File::open(&path).unwrap().try_lock().unwrap());
        });
    }
}
