//! The process table, from /proc.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use loopwarden_core::base::time::Span;
use loopwarden_core::base::units::Bytes;

use super::read_proc;
use crate::sys::{Proc, Surroundings};

/// `USER_HZ` is 100 on every architecture that Linux still supports.
const TICK: Span = Span(10);

/// The fields of `/proc/PID/stat`, counted from the first after the name.
#[derive(Clone, Copy)]
enum Field {
    State = 0,
    Parent = 1,
    Session = 3,
    ForegroundGroup = 5,
    UserTime = 11,
    SystemTime = 12,
    ReapedUserTime = 13,
    ReapedSystemTime = 14,
    Threads = 17,
    StartTime = 19,
    ResidentPages = 21,
}

struct Stat<'a> {
    name: &'a str,
    fields: Vec<&'a str>,
}

impl<'a> Stat<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        // The name may hold spaces and brackets of its own.
        let (head, rest) = line.rsplit_once(") ")?;
        let (_, name) = head.split_once('(')?;
        Some(Self { name, fields: rest.split(' ').collect() })
    }

    fn number<T: FromStr>(&self, field: Field) -> Option<T> {
        self.fields.get(field as usize)?.parse().ok()
    }

    fn time(&self, field: Field) -> Option<Span> {
        Some(TICK.times(self.number(field)?))
    }
}

fn page_size() -> u64 {
    // SAFETY: `sysconf` takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

fn read_stat(pid: u32) -> Option<String> {
    let bytes = read_proc(format!("/proc/{pid}/stat")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn process(pid: u32) -> Option<Proc> {
    let line = read_stat(pid)?;
    let stat = Stat::parse(&line)?;
    let own_cpu = stat.time(Field::UserTime)? + stat.time(Field::SystemTime)?;
    let reaped_cpu = stat.time(Field::ReapedUserTime)? + stat.time(Field::ReapedSystemTime)?;
    let has_exited = matches!(stat.fields[Field::State as usize], "Z" | "X");
    Some(Proc {
        pid,
        parent: stat.number(Field::Parent)?,
        session: stat.number(Field::Session).unwrap_or(0),
        started: stat.number(Field::StartTime)?,
        name: stat.name.into(),
        cpu: own_cpu + reaped_cpu,
        reaped_cpu,
        resident: Bytes(stat.number::<u64>(Field::ResidentPages).unwrap_or(0) * page_size()),
        // A main thread that has exited reads as a zombie while the other threads run on.
        zombie: has_exited && stat.number::<u64>(Field::Threads)? <= 1,
    })
}

pub fn processes() -> Vec<Proc> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter_map(process).collect()
}

/// Those of `pids` that were started with `NAME=value` in their environment.
pub fn with_variable(pids: &[u32], entry: &str) -> Vec<u32> {
    let has_entry = |pid: &u32| {
        let environment = read_proc(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|found| found == entry.as_bytes())
    };
    pids.iter().copied().filter(has_entry).collect()
}

pub fn surroundings(pid: u32) -> Option<Surroundings> {
    let dir = fs::read_link(format!("/proc/{pid}/cwd")).ok()?;
    let entries = read_proc(format!("/proc/{pid}/environ")).ok()?;
    let environment = entries.split(|byte| *byte == 0).map(|entry| OsStr::from_bytes(entry).into()).collect();
    Some(Surroundings { dir, environment })
}

pub fn bytes_written(pid: u32) -> Option<u64> {
    let io = String::from_utf8(read_proc(format!("/proc/{pid}/io")).ok()?).ok()?;
    io.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse().ok()
}

/// The leader of the job that has the terminal of `pid`.
pub fn foreground(pid: u32) -> Option<u32> {
    let line = read_stat(pid)?;
    Stat::parse(&line)?.number(Field::ForegroundGroup)
}

pub fn arguments(pid: u32) -> Vec<String> {
    let line = read_proc(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
}
