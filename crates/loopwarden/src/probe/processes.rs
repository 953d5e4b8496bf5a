//! Trees in the process table.

use std::iter;
use std::os::unix::process::parent_id;
use std::time::Instant;

use loopwarden_core::base::time::Span;

use crate::sys::tree::family;
use crate::sys::{self, Proc};

/// Less processor time than this is no work, however short the interval.
const LEAST_WORK: Span = Span(20);

/// Tells whether the processes beneath an agent are working.
#[derive(Default)]
pub struct Load {
    last: Option<CpuReading>,
}

struct CpuReading {
    at: Instant,
    used: Span,
}

impl Load {
    /// Whether they have used a quarter of a core since the last call. A spinner takes far less.
    pub fn is_busy(&mut self, tree: &[&Proc], agent: u32) -> bool {
        let used = cpu_beneath(tree, agent, sys::reaped_cpu);
        let last = self.last.replace(CpuReading { at: Instant::now(), used });
        let Some(last) = last else { return false };
        let quarter_of_core = Span::from(last.at.elapsed() / 4);
        used - last.used > quarter_of_core.max(LEAST_WORK)
    }
}

/// All but the agent's own. It does not fall when a process exits, since the parent that waits for it takes it over.
fn cpu_beneath(tree: &[&Proc], agent: u32, reaped_cpu: impl Fn(&Proc) -> Span) -> Span {
    let mut used = Span::ZERO;
    for process in tree {
        used = used + reaped_cpu(process);
        if process.pid != agent {
            used = used + (process.cpu - process.reaped_cpu);
        }
    }
    used
}

/// From our parent upwards.
pub fn ancestors() -> impl Iterator<Item = Proc> {
    iter::successors(sys::process(parent_id()), |child| sys::process(child.parent))
}

const SHELLS: [&str; 12] = ["sh", "bash", "zsh", "fish", "dash", "ash", "ksh", "mksh", "csh", "tcsh", "nu", "pwsh"];
const SHELL_OPTIONS_WITH_VALUE: [&str; 7] = ["--rcfile", "--init-file", "--init-command", "-o", "+o", "-O", "-C"];

pub fn is_shell(name: &str) -> bool {
    let program = name.rsplit('/').next().unwrap_or(name);
    SHELLS.contains(&program.trim_start_matches('-'))
}

/// A shell that takes its commands from the keyboard. One that we cannot inspect is taken to.
fn takes_commands(pid: u32) -> bool {
    let arguments = sys::arguments(pid);
    let mut rest = arguments.iter().skip(1);
    while let Some(argument) = rest.next() {
        if !argument.starts_with(['-', '+']) {
            return false;
        }
        if SHELL_OPTIONS_WITH_VALUE.contains(&argument.as_str()) {
            rest.next();
        }
    }
    true
}

/// Whether a pane that shows `command` in its foreground is at a shell's prompt, rather than in a script.
pub fn is_at_prompt(pane_pid: u32, command: &str) -> bool {
    is_shell(command) && takes_commands(sys::foreground(pane_pid).unwrap_or(pane_pid))
}

/// Whether keys sent to a pane would be run as a command: now, or once a `sleep` that reads nothing has ended.
pub fn would_reach_shell(pane_pid: u32, command: &str) -> bool {
    let table = sys::processes();
    let tree = family(&table, |process| process.pid == pane_pid);
    let reads_nothing =
        |process: &&Proc| is_shell(&process.name) || matches!(process.name.as_str(), "sleep" | "loopwarden");
    let has_prompt = tree.iter().any(|process| is_shell(&process.name) && takes_commands(process.pid));
    is_at_prompt(pane_pid, command) || has_prompt && (command == "sleep" || tree.iter().all(reads_nothing))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: u32, cpu: u64, reaped_cpu: u64) -> Proc {
        let (cpu, reaped_cpu) = (Span(cpu), Span(reaped_cpu));
        Proc {
            pid,
            parent: 1,
            session: 1,
            started: 0,
            name: String::new(),
            cpu,
            reaped_cpu,
            resident: Default::default(),
            zombie: false,
        }
    }

    #[test]
    fn exited_children_count_once_whether_or_not_the_process_table_has_them() {
        let with_children = [&process(1, 530, 30), &process(2, 910, 900)];
        assert_eq!(cpu_beneath(&with_children, 1, |process| process.reaped_cpu), Span(940));

        let without_children = [&process(1, 500, 0), &process(2, 10, 0)];
        let asked_apart = |process: &Proc| if process.pid == 1 { Span(30) } else { Span(900) };
        assert_eq!(cpu_beneath(&without_children, 1, asked_apart), Span(940));
    }
}
