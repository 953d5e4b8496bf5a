//! The process table of macOS, from the sysinfo crate. It also works on Linux, where it is tested.

use std::process::Command;
use std::time::Duration;

use loopwarden_core::base::time::Span;
use loopwarden_core::base::units::Bytes;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::ps::parse_foreground;
use crate::sys::command::capture;
use crate::sys::{Proc, Surroundings};

const MOST_TRIES: usize = 10;
const PS_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_PS_OUTPUT: usize = 4096;

/// Of `pids`, or of all processes.
///
/// On macOS sysinfo lists nothing if many processes start while it asks. That must not read as the death of them all,
/// so a listing counts only if we are in it.
fn table(pids: Option<&[u32]>, what: ProcessRefreshKind) -> Option<System> {
    let own = Pid::from_u32(std::process::id());
    let some: Option<Vec<Pid>> = pids.map(|pids| {
        let others = pids.iter().copied().map(Pid::from_u32).filter(|pid| *pid != own);
        others.chain([own]).collect()
    });
    let which = some.as_deref().map_or(ProcessesToUpdate::All, ProcessesToUpdate::Some);
    let mut system = System::new().ok()?;
    for _ in 0..MOST_TRIES {
        system.refresh_processes_specifics(which, true, what.without_tasks());
        if system.process(own).is_some() {
            return Some(system);
        }
    }
    None
}

fn read_one<T>(pid: u32, what: ProcessRefreshKind, read: impl FnOnce(&Process) -> T) -> Option<T> {
    table(Some(&[pid]), what)?.process(Pid::from_u32(pid)).map(read)
}

fn row(process: &Process) -> Proc {
    Proc {
        pid: process.pid().as_u32(),
        parent: process.parent().map_or(0, Pid::as_u32),
        session: process.session_id().map_or(0, Pid::as_u32),
        started: process.start_time(),
        name: process.name().to_string_lossy().into(),
        cpu: Span(process.accumulated_cpu_time()),
        reaped_cpu: Span::ZERO,
        resident: Bytes(process.memory()),
        zombie: matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead),
    }
}

pub fn process(pid: u32) -> Option<Proc> {
    read_one(pid, ProcessRefreshKind::nothing().with_cpu(), row)
}

pub fn processes() -> Vec<Proc> {
    let system = table(None, ProcessRefreshKind::nothing().with_cpu().with_memory());
    system.iter().flat_map(|system| system.processes().values()).map(row).collect()
}

/// Those of `pids` that were started with `NAME=value` in their environment.
pub fn with_variable(pids: &[u32], entry: &str) -> Vec<u32> {
    let what = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let Some(system) = table(Some(pids), what) else { return Vec::new() };
    let has_entry = |process: &Process| process.environ().iter().any(|found| found == entry);
    pids.iter().copied().filter(|pid| system.process(Pid::from_u32(*pid)).is_some_and(has_entry)).collect()
}

pub fn surroundings(pid: u32) -> Option<Surroundings> {
    let what = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always).with_environ(UpdateKind::Always);
    read_one(pid, what, |process| {
        Some(Surroundings { dir: process.cwd()?.into(), environment: process.environ().into() })
    })?
}

pub fn bytes_written(pid: u32) -> Option<u64> {
    read_one(pid, ProcessRefreshKind::nothing().with_disk_usage(), |process| process.disk_usage().total_written_bytes)
}

/// The leader of the job that has the terminal of `pid`. sysinfo does not know it, but ps does.
pub fn foreground(pid: u32) -> Option<u32> {
    let mut ps = Command::new("ps");
    ps.args(["-o", "tpgid=", "-p", &pid.to_string()]);
    parse_foreground(&capture(ps, &[], PS_TIMEOUT, LONGEST_PS_OUTPUT).ok()?.stdout)
}

pub fn arguments(pid: u32) -> Vec<String> {
    let what = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    read_one(pid, what, |process| process.cmd().iter().map(|word| word.to_string_lossy().into()).collect())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use super::*;
    use crate::sys::spawn::detach;

    #[test]
    fn a_child_is_known_from_its_start_to_its_end() {
        let temp = tempfile::tempdir().unwrap();
        let script = "echo started; read line";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&temp).env("NIGHT", "long").stdin(Stdio::piped()).stdout(Stdio::piped());
        detach(&mut shell, false);
        let mut child = shell.spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let (pid, own) = (child.id(), std::process::id());

        let found = process(pid).unwrap();
        assert_eq!((found.parent, found.session, found.zombie), (own, pid, false));
        assert!(found.name.ends_with("sh"), "{found:?}");
        assert!(processes().iter().any(|listed| listed.identity() == found.identity() && listed.resident > Bytes(0)));
        assert_eq!(arguments(pid), ["sh", "-c", script]);
        assert_eq!(surroundings(pid).unwrap().dir, temp.path().canonicalize().unwrap());
        assert_eq!(foreground(pid), None);
        assert!(bytes_written(pid).is_some());
        // macOS hides the environment of its own programs.
        if cfg!(target_os = "linux") {
            assert_eq!(with_variable(&[own, pid], "NIGHT=long"), [pid]);
        }
        assert!(with_variable(&[own, pid], "NIGHT=lon").is_empty());

        child.kill().unwrap();
        child.wait().unwrap();
        assert!(process(pid).is_none());
        assert!(process(own).is_some());
    }
}
