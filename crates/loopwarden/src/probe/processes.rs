//! Trees in the process table.

use std::collections::HashSet;
use std::time::Instant;

use loopwarden_core::machine::time::Span;

use crate::sys::Proc;

/// The living processes for which `is_root` holds and all their descendants, parents before their children.
pub fn family(table: &[Proc], is_root: impl Fn(&Proc) -> bool) -> Vec<&Proc> {
    let mut found: Vec<&Proc> = table.iter().filter(|process| is_root(process)).collect();
    found.sort_by_key(|process| (process.started, process.pid));
    let mut pids: HashSet<u32> = found.iter().map(|process| process.pid).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.pid) {
        found.extend(table.iter().filter(|process| process.parent == parent && pids.insert(process.pid)));
        next += 1;
    }
    found.retain(|process| !process.zombie);
    found
}

/// Tells whether the processes beneath an agent are working.
#[derive(Default)]
pub struct Load(Option<(Instant, Span)>);

impl Load {
    /// Whether they have used a quarter of a core since the last call. A spinner takes far less.
    pub fn is_busy(&mut self, tree: &[&Proc], agent: u32) -> bool {
        let share = |process: &&Proc| if process.pid == agent { process.reaped_cpu } else { process.cpu };
        let used = tree.iter().map(share).fold(Span::ZERO, |sum, cpu| sum + cpu);
        let last = self.0.replace((Instant::now(), used));
        last.is_some_and(|(then, before)| used - before > Span::from(then.elapsed() / 4).max(Span(20)))
    }
}
