//! The calls that only a Mac can answer: clocks, mounts, open files, memory and process attributes.

use std::ffi::{CStr, c_char};
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{io, mem, ptr, slice};

use loopwarden_core::base::time::Span;
use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::memory::MemoryReading;
use xxhash_rust::xxh3::xxh3_64;

use super::lsof;
use super::statfs::Volume;
use crate::sys::command::capture;
use crate::sys::private_tmp::shared_temp_dir;
use crate::sys::volume::Room;
use crate::sys::{BLOCK, Mount, OpenFile, Proc, console};

/// Orphans go to launchd, so the tree is also found by its session and a variable in its environment.
pub const ADOPTS_ORPHANS: bool = false;

/// CLOCK_MONOTONIC runs on during sleep here.
pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;

/// For those that are mounted between counting and listing.
const SPARE_MOUNTS: usize = 16;
const LONGEST_LSOF_OUTPUT: usize = 64 << 20;

#[used]
#[unsafe(link_section = "__DATA,__mod_init_func")]
static AT_LOAD: extern "C" fn() = console::note_closed_stdout;

pub fn boot_id() -> u64 {
    let mut id = [0_u8; 64];
    let mut length = id.len();
    // SAFETY: the name ends in NUL, and `length` is the size of `id`.
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            id.as_mut_ptr().cast(),
            &raw mut length,
            ptr::null_mut(),
            0,
        )
    };
    xxh3_64(&id)
}

pub fn mounts() -> Vec<Mount> {
    // SAFETY: without a buffer, it only counts. Time Machine can mount hundreds of snapshots.
    let count = unsafe { libc::getfsstat(ptr::null_mut(), 0, libc::MNT_NOWAIT) };
    // SAFETY: all zeroes is a valid `statfs`.
    let blank: libc::statfs = unsafe { mem::zeroed() };
    let mut table = vec![blank; usize::try_from(count).unwrap_or(0) + SPARE_MOUNTS];
    let size = mem::size_of_val(table.as_slice()) as libc::c_int;
    // SAFETY: the kernel fills at most `size` bytes, and returns how many entries that made. MNT_NOWAIT keeps it
    // from asking the file systems, which could hang.
    let count = unsafe { libc::getfsstat(table.as_mut_ptr(), size, libc::MNT_NOWAIT) };
    table.truncate(usize::try_from(count).unwrap_or(0));
    table.iter().map(|entry| volume(entry).mount()).collect()
}

pub fn room_at(path: &Path, _mount_point: &Path) -> io::Result<Room> {
    Ok(volume(&rustix::fs::statfs(path)?).room())
}

fn volume(entry: &libc::statfs) -> Volume<'_> {
    Volume {
        kind: as_bytes(&entry.f_fstypename),
        point: as_bytes(&entry.f_mntonname),
        device: as_bytes(&entry.f_mntfromname),
        block_size: entry.f_bsize,
        blocks: entry.f_blocks,
        available: entry.f_bavail,
        files: entry.f_files,
        free_files: entry.f_ffree,
        flags: entry.f_flags,
    }
}

fn as_bytes(field: &[c_char]) -> &[u8] {
    // SAFETY: both types are one byte, and every value is valid for each.
    unsafe { slice::from_raw_parts(field.as_ptr().cast(), field.len()) }
}

/// The system's list of them.
pub fn firmlinks() -> String {
    fs::read_to_string("/usr/share/firmlinks").unwrap_or_default()
}

/// The processor time of the children that a process has waited for. The process table lacks it here.
pub fn reaped_cpu(process: &Proc) -> Span {
    // SAFETY: all zeroes is a valid `rusage_info_v2`, which is what this flavour fills in. A failure leaves it so.
    let usage = unsafe {
        let mut usage: libc::rusage_info_v2 = mem::zeroed();
        libc::proc_pid_rusage(process.pid as libc::c_int, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        usage
    };
    mach_time(usage.ri_child_user_time.saturating_add(usage.ri_child_system_time)).into()
}

/// A tick is a nanosecond on Intel, and about 42 of them on Apple silicon.
#[allow(deprecated, reason = "libc points to another crate for this one call")]
fn mach_time(ticks: u64) -> Duration {
    let mut tick = libc::mach_timebase_info { numer: 1, denom: 1 };
    // SAFETY: `tick` is valid for the write.
    unsafe { libc::mach_timebase_info(&raw mut tick) };
    Duration::from_nanos(ticks) * tick.numer / tick.denom
}

/// The files that `pids` have open and that are `wanted`, as lsof lists them.
pub fn open_files(pids: &[u32], wanted: &dyn Fn(&Path) -> bool, deadline: Instant) -> Vec<OpenFile> {
    // Without a pid, lsof would go through every process.
    if pids.is_empty() {
        return Vec::new();
    }
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    let mut command = Command::new("/usr/sbin/lsof");
    command.args(["-nPw", "+L", "-F", "pfatsikn", "-p", &pids.join(",")]).env("LC_ALL", "C");
    let timeout = deadline.saturating_duration_since(Instant::now());
    // It exits 1 if one of the processes has gone, and still lists the others.
    let Ok(finished) = capture(command, &[], timeout, LONGEST_LSOF_OUTPUT) else { return Vec::new() };
    let mut files = lsof::parse(&finished.stdout);
    files.retain(|file| wanted(&file.path));
    files
}

/// What the kernel has neither wired nor compressed is available. It judges the pressure on memory by the same measure.
pub fn memory() -> Result<MemoryReading, String> {
    let mut system = sysinfo::System::new().map_err(|error| error.to_string())?;
    system.refresh_memory();
    let (available, total) = (Bytes(system.available_memory()), Bytes(system.total_memory()));
    // sysinfo gives a failed call as 0, which would close the gate.
    if available == Bytes(0) || total == Bytes(0) {
        return Err("macOS does not say how much is available".into());
    }
    Ok(MemoryReading { available, total, ..MemoryReading::default() })
}

/// sysinfo does not know it.
pub fn proportional_memory(_pid: u32) -> Option<Bytes> {
    None
}

pub fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// macOS names a process after its program, for good.
pub fn set_own_name(_: &CStr) {}

pub fn adopt_orphans() {}

/// Holds `name` among this user's processes until the result is dropped.
pub fn hold_name(name: &str) -> io::Result<impl AsFd + use<>> {
    // Without TMPDIR, as under cron, all users may share the directory.
    let user = rustix::process::geteuid().as_raw();
    let path = shared_temp_dir().join(format!("loopwarden-{user}-{name}.lock"));
    let file = File::options().append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW).open(path)?;
    file.try_lock().map_err(|_| io::Error::from(io::ErrorKind::AddrInUse))?;
    Ok(file)
}

/// Sets blocks aside past the end of a file, so that appending still works on a full disk.
pub fn reserve_tail(file: &File, size: u64, more: u64) {
    let held = file.metadata().map_or(u64::MAX, |file| file.blocks() * BLOCK);
    let missing = (size + more).saturating_sub(held);
    if missing == 0 {
        return;
    }
    // Without F_ALLOCATEPERSIST, which macOS 13 added, the blocks are given back when the file is closed.
    let mut request = libc::fstore_t {
        fst_flags: libc::F_ALLOCATEALL | libc::F_ALLOCATEPERSIST,
        fst_posmode: libc::F_PEOFPOSMODE,
        fst_offset: 0,
        fst_length: missing as i64,
        fst_bytesalloc: 0,
    };
    // SAFETY: the descriptor is open, and `request` is the argument that F_PREALLOCATE takes.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_PREALLOCATE, &raw mut request) };
}

/// Pipes grow by themselves here.
pub fn widen_pipe(_: impl AsFd) {}

/// The allocator needs no telling here.
pub fn share_one_heap() {}

pub fn give_back_large_blocks() {}

/// Processes that get the same answer can see each other's pids. The host name would change with the network.
pub fn pid_space() -> String {
    "local".into()
}

/// launchd has no such protocol.
pub fn tell_service_manager(_message: &str) {}

pub fn give_back_memory() {}
