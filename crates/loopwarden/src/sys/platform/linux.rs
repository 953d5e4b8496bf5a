//! Linux: clocks, mounts, open files and process attributes.

mod meminfo;
#[cfg(not(feature = "portable"))]
pub mod procfs;
mod qgroup;
mod volume;

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};
use std::time::Instant;

use loopwarden_core::base::time::Span;
use xxhash_rust::xxh3::xxh3_64;

pub use self::meminfo::{memory, proportional_memory};
pub use self::volume::room_at;
use crate::sys::{BLOCK, Mount, OpenFile, Proc, console};

/// Orphans are handed to the keeper, so its descendants are the whole tree.
pub const ADOPTS_ORPHANS: bool = !cfg!(feature = "portable");

const LOCAL_TYPES: &str = "ext2 ext3 ext4 xfs btrfs zfs f2fs bcachefs jfs reiserfs nilfs2 vfat exfat ntfs3 tmpfs \
    ramfs rootfs overlay squashfs erofs iso9660 devtmpfs proc sysfs";

const UUID_LENGTH: usize = 36;
const USUAL_PROC_FILE: usize = 4096;
const LARGEST_PROC_FILE: u64 = 16 << 20;
const WIDE_PIPE: usize = 1 << 20;

pub const AWAKE_CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = console::note_closed_stdout;

pub fn boot_id() -> u64 {
    let mut id = [0; UUID_LENGTH];
    let read = File::open("/proc/sys/kernel/random/boot_id").and_then(|mut file| file.read(&mut id));
    if read.is_ok() { xxh3_64(&id) } else { 0 }
}

/// A file in /proc, which has no size to ask for.
fn read_proc(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_PROC_FILE);
    File::open(path)?.take(LARGEST_PROC_FILE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// In the order of mounting, so a later one hides an earlier one at the same place.
pub fn mounts() -> Vec<Mount> {
    let table = read_proc("/proc/self/mountinfo").unwrap_or_default();
    table.split(|byte| *byte == b'\n').filter_map(parse_mount).collect()
}

/// A line is `ID PARENT DEVICE ROOT POINT OPTIONS… - TYPE …`.
fn parse_mount(line: &[u8]) -> Option<Mount> {
    let mut fields = line.split(|byte| *byte == b' ');
    let device = fields.nth(2)?;
    let point = fields.nth(1)?;
    let kind = fields.skip_while(|field| *field != b"-").nth(1)?;
    let local = LOCAL_TYPES.split(' ').any(|known| known.as_bytes() == kind);
    Some(Mount { point: unescape(point), device: String::from_utf8_lossy(device).into(), local })
}

/// The kernel writes a space as `\040`.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(field.len());
    while let Some((byte, rest)) = leading_escape(field).or_else(|| leading_byte(field)) {
        path.push(byte);
        field = rest;
    }
    OsString::from_vec(path).into()
}

fn leading_escape(field: &[u8]) -> Option<(u8, &[u8])> {
    let (digits, rest) = field.strip_prefix(b"\\")?.split_at_checked(3)?;
    let byte = u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()?;
    Some((byte, rest))
}

fn leading_byte(field: &[u8]) -> Option<(u8, &[u8])> {
    let (byte, rest) = field.split_first()?;
    Some((*byte, rest))
}

/// Linux has none.
pub fn firmlinks() -> String {
    String::new()
}

/// The processor time of the children that a process has waited for.
pub fn reaped_cpu(process: &Proc) -> Span {
    process.reaped_cpu
}

/// The files that `pids` have open and that are `wanted`, judged by path alone: a look at any other could hang.
pub fn open_files(pids: &[u32], wanted: &dyn Fn(&Path) -> bool, deadline: Instant) -> Vec<OpenFile> {
    let mut files = Vec::new();
    for &pid in pids {
        let Ok(links) = fs::read_dir(format!("/proc/{pid}/fd")) else { continue };
        for link in links.flatten() {
            if Instant::now() >= deadline {
                return files;
            }
            if let Some(file) = file_behind(&link.path(), pid, wanted) {
                files.push(file);
            }
        }
    }
    files
}

fn file_behind(link: &Path, pid: u32, wanted: &dyn Fn(&Path) -> bool) -> Option<OpenFile> {
    let target = fs::read_link(link).ok().filter(|target| wanted(target))?;
    let file = fs::metadata(link).ok().filter(fs::Metadata::is_file)?;
    let deleted = file.nlink() == 0;
    let mut name = target.as_os_str().as_bytes();
    if deleted {
        name = name.strip_suffix(b" (deleted)").unwrap_or(name);
    }
    // The link's own mode tells how the file was opened.
    let writing = fs::symlink_metadata(link).ok()?.mode() & libc::S_IWUSR != 0;
    let path = OsString::from_vec(name.into()).into();
    Some(OpenFile { pid, path, inode: file.ino(), size: file.blocks() * BLOCK, writing, deleted })
}

/// Our own program, even if its file has been replaced since we started.
pub fn own_program() -> io::Result<PathBuf> {
    let link = Path::new("/proc/self/exe");
    if link.exists() { Ok(link.into()) } else { std::env::current_exe() }
}

/// Processes that get the same answer can see each other's pids.
pub fn pid_space() -> String {
    let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino());
    format!("{}/{namespace}", rustix::system::uname().nodename().to_string_lossy())
}

pub fn set_own_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

pub fn adopt_orphans() {
    if ADOPTS_ORPHANS {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
}

/// Holds `name` among this user's processes until the result is dropped. It needs no disk.
pub fn hold_name(name: &str) -> io::Result<impl AsFd + use<>> {
    let user = rustix::process::geteuid().as_raw();
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("loopwarden-{user}-{name}"))?)
}

/// Sets blocks aside past the end of a file, so that appending still works on a full disk.
pub fn reserve_tail(file: &File, size: u64, more: u64) {
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, size, more);
}

/// Fewer, larger reads for a command that floods its output.
pub fn widen_pipe(pipe: impl AsFd) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, WIDE_PIPE);
}

/// For a process that stays: glibc would give each short-lived thread a heap of its own, and keep them all.
pub fn share_one_heap() {
    // SAFETY: `mallopt` takes no pointers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// Once a large block has been freed, glibc would keep the next ones in its heap, and with them each earlier copy of a
/// list that grows.
pub fn give_back_large_blocks() {
    // SAFETY: `mallopt` takes no pointers.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20)
    };
}

/// systemd's notification protocol. The sd-notify crate lacks abstract sockets, and blocks on a full queue.
pub fn tell_service_manager(message: &str) {
    if let Some(socket_name) = std::env::var_os("NOTIFY_SOCKET") {
        let _ = send_datagram(&socket_name, message);
    }
}

fn send_datagram(socket_name: &OsStr, message: &str) -> io::Result<()> {
    let address = match socket_name.as_encoded_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
        _ => SocketAddr::from_pathname(socket_name)?,
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(message.as_bytes(), &address)?;
    Ok(())
}

/// For after a burst of work, whose memory the C library would keep.
pub fn give_back_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointers, and may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(any(test, fuzzing))]
pub fn parse_as_every_answer(bytes: &[u8], root: &Path) {
    parse_mount(bytes);
    meminfo::read_as_every_file(bytes, root);
}
