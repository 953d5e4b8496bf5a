//! Freezing, thawing and ending everything that a command started.

mod seen;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use loopwarden_core::base::process::Process;
use loopwarden_core::iteration::{AgentIdentity, NamedProcess, SurvivalCause, Survivor};

pub(super) use self::seen::Seen;
use super::signals::{self, SIGCONT, SIGKILL, SIGSTOP};
use crate::sys::{self, Proc, locked};

/// Set to one value for the agents of a `run`, and to a value of its own for each other tree.
pub const MARK: &str = "LOOPWARDEN_TREE";

/// A fork bomb can outrun any number of passes. This many stop anything else.
const MOST_PASSES: usize = 50;
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
/// Pids do not come round again within this time.
const SESSIONS_TRUSTED_FOR: Duration = Duration::from_secs(10);

/// The living processes for which `is_root` holds and all their descendants, parents before their children.
pub fn family(table: &[Proc], is_root: impl Fn(&Proc) -> bool) -> Vec<&Proc> {
    let mut found: Vec<&Proc> = table.iter().filter(|process| is_root(process)).collect();
    found.sort_by_key(|process| (process.started, process.pid));
    let mut seen: HashSet<u32> = found.iter().map(|process| process.pid).collect();
    let mut next = 0;
    while next < found.len() {
        let parent = found[next].pid;
        for child in table.iter().filter(|process| process.parent == parent) {
            if seen.insert(child.pid) {
                found.push(child);
            }
        }
        next += 1;
    }
    found.retain(|process| !process.zombie);
    found
}

fn named(process: &Proc) -> NamedProcess {
    NamedProcess { process: process.identity(), name: process.name.clone() }
}

/// Its clones share what has been seen of it.
#[derive(Clone, Debug)]
pub struct Tree {
    /// The command, which leads its session. Zero for orphans whose session is not proved to be theirs.
    pub leader: u32,
    pub mark: String,
    memory: Arc<Mutex<Memory>>,
}

#[derive(Debug)]
struct Memory {
    /// `None` once it is gone, and its pid may be another's.
    keeper: Option<u32>,
    seen: Seen,
    seen_at: Instant,
    /// The keeper looks far more often than `run` does.
    seen_by_keeper: Seen,
}

impl Memory {
    /// Orphans do not end up under the keeper, so they are found by what has been seen and by their environment.
    fn is_scattered(&self) -> bool {
        !sys::ADOPTS_ORPHANS || self.keeper.is_none()
    }
}

impl Tree {
    pub fn new(keeper: u32, leader: u32, mark: String) -> Self {
        Self::with(Some(keeper), leader, mark)
    }

    fn with(keeper: Option<u32>, leader: u32, mark: String) -> Self {
        let memory = Memory { keeper, seen: Seen::default(), seen_at: Instant::now(), seen_by_keeper: Seen::default() };
        Self { leader, mark, memory: Arc::new(Mutex::new(memory)) }
    }

    /// The leader's pid may be another's by now, so its session counts only if a process in it proves to be ours.
    pub(super) fn of_orphans(agent: &AgentIdentity) -> Self {
        let entry = format!("{MARK}={}", agent.mark);
        let table = sys::processes();
        let is_proved = |leader: &Process| {
            let session = || table.iter().filter(|process| process.session == leader.pid);
            let pids: Vec<u32> = session().map(|process| process.pid).collect();
            session().any(|process| process.identity() == *leader) || !sys::with_variable(&pids, &entry).is_empty()
        };
        let leader = agent.leader.filter(is_proved).map_or(0, |leader| leader.pid);
        Self::with(None, leader, agent.mark.clone())
    }

    pub fn note_lost_keeper(&self) {
        locked(&self.memory).keeper = None;
    }

    pub(super) fn note_seen_by_keeper(&self, seen: Seen) {
        locked(&self.memory).seen_by_keeper = seen;
    }

    /// Remembers the processes that are in the tree now, so that they are known once their parents have gone.
    pub(super) fn look(&self, table: &[Proc]) -> Seen {
        let mut memory = locked(&self.memory);
        if memory.seen_at.elapsed() > SESSIONS_TRUSTED_FOR {
            memory.seen.forget_sessions();
        }
        let is_root = |process: &Proc| {
            let is_in_first_session = self.leader != 0 && process.session == self.leader;
            let was_seen = memory.seen.holds(process) || memory.seen_by_keeper.holds(process);
            Some(process.parent) == memory.keeper || is_in_first_session || was_seen
        };
        let seen = Seen::of(&family(table, is_root));
        if memory.keeper.is_none() {
            memory.seen_by_keeper = Seen::default();
        }
        memory.seen = seen.clone();
        memory.seen_at = Instant::now();
        seen
    }

    /// Parents before their children, without the keeper.
    pub fn members<'a>(&self, table: &'a [Proc]) -> Vec<&'a Proc> {
        let keeper = locked(&self.memory).keeper;
        let is_scattered = locked(&self.memory).is_scattered();
        let mut members = if is_scattered {
            let seen = self.look(table);
            let entry = format!("{MARK}={}", self.mark);
            let unseen = table.iter().filter(|process| !seen.holds(process)).map(|process| process.pid);
            let marked = sys::with_variable(&Vec::from_iter(unseen), &entry);
            family(table, |process| seen.holds(process) || marked.contains(&process.pid))
        } else {
            family(table, |process| Some(process.parent) == keeper)
        };
        members.retain(|process| Some(process.pid) != keeper && process.pid != std::process::id());
        members
    }

    pub fn living(&self) -> Vec<NamedProcess> {
        self.members(&sys::processes()).into_iter().map(named).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.living().is_empty()
    }

    pub fn wait_until_empty(&self, time: Duration) {
        let deadline = Instant::now() + time;
        while !self.is_empty() && Instant::now() < deadline {
            thread::sleep(BETWEEN_LOOKS);
        }
    }

    pub fn signal(&self, signal: i32) {
        for member in self.living() {
            signals::send(member.process.pid, signal);
        }
    }

    /// Signals the tree until no member is left that has not had the signal: one may fork while we look.
    /// Returns the members that the last look found, and those of all that we may not signal.
    fn signal_until_all_have_it(&self, signal: i32) -> (Vec<NamedProcess>, HashSet<u32>) {
        let mut reached = HashSet::new();
        let mut refused = HashSet::new();
        let mut members = Vec::new();
        for _ in 0..MOST_PASSES {
            let reached_before = reached.len();
            members = self.living();
            for pid in members.iter().map(|member| member.process.pid) {
                if reached.insert(pid) && signals::try_send(pid, signal).is_err() {
                    refused.insert(pid);
                }
            }
            if reached.len() == reached_before {
                break;
            }
        }
        (members, refused)
    }

    /// Returns the processes that we may not signal.
    pub fn freeze(&self) -> Vec<Survivor> {
        // The writer is most likely in this group, and reading the process table takes milliseconds.
        signals::send_group(self.leader, SIGSTOP);
        let (mut members, refused) = self.signal_until_all_have_it(SIGSTOP);
        // A `beat` or a hook may have been stopped with a lock of ours in its hand. Those fill no disk.
        let own_name = sys::process(std::process::id()).map(|own| own.name);
        for member in self.living() {
            if member.name == "loopwarden" || Some(&member.name) == own_name.as_ref() {
                signals::send(member.process.pid, SIGCONT);
            }
        }
        members.retain(|member| refused.contains(&member.process.pid));
        members.into_iter().map(|who| Survivor { who, cause: SurvivalCause::NotPermitted }).collect()
    }

    /// Children first, so that a shell never wakes to find its job stopped.
    pub fn thaw(&self) {
        for member in self.living().into_iter().rev() {
            signals::send(member.process.pid, SIGCONT);
        }
    }

    /// Returns the processes that are still there, most of which need only a moment more.
    pub fn kill(&self) -> Vec<Survivor> {
        let (members, refused) = self.signal_until_all_have_it(SIGKILL);
        let survivor = |who: NamedProcess| {
            let is_refused = refused.contains(&who.process.pid);
            Survivor { who, cause: if is_refused { SurvivalCause::NotPermitted } else { SurvivalCause::OutlivesKill } }
        };
        members.into_iter().map(survivor).collect()
    }

    /// Returns the processes that we may not signal, and those that are still there after `time`.
    pub fn kill_within(&self, time: Duration) -> Vec<Survivor> {
        let deadline = Instant::now() + time;
        loop {
            let survivors = self.kill();
            let is_any_dying = survivors.iter().any(|survivor| survivor.cause == SurvivalCause::OutlivesKill);
            if !is_any_dying || Instant::now() >= deadline {
                return survivors;
            }
            thread::sleep(BETWEEN_LOOKS);
        }
    }
}
