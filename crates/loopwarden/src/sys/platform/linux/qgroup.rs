//! The quotas of btrfs. `statfs` does not show them, but sysfs does, to any user.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use loopwarden_core::gate::disk::{Allowance, Quota, Usage};
use rustix::fs::{FallocateFlags, Mode, OFlags};
use rustix::io::Errno;

use super::read_proc;

const IOCTL_MAGIC: u32 = 0x94;
const INO_LOOKUP: libc::Ioctl = libc::_IOWR::<InodeLookup>(IOCTL_MAGIC, 18);
const FS_INFO: libc::Ioctl = libc::_IOR::<VolumeInfo>(IOCTL_MAGIC, 31);
/// The top directory of every subvolume. Anyone may look that one up.
const TOP_INODE: u64 = 256;
/// A new file needs this much of the quota for its metadata, so the last of it cannot be used.
const UNUSABLE: u64 = 128 << 10;
/// A group of subvolumes with less than this left is tried with a write of this size.
const TRIAL: u64 = 1 << 20;

/// `btrfs_ioctl_ino_lookup_args`
#[repr(C)]
struct InodeLookup {
    subvolume: u64,
    inode: u64,
    name: [u8; 4080],
}

/// `btrfs_ioctl_fs_info_args`
#[repr(C)]
struct VolumeInfo {
    devices: [u64; 2],
    uuid: [u8; 16],
    rest: [u8; 992],
}

pub(super) fn allowances(path: &Path) -> Vec<Allowance> {
    let usages = usages(path).unwrap_or_default();
    usages.into_iter().map(|usage| Allowance { quota: Quota::Qgroup, bytes: Some(usage), inodes: None }).collect()
}

/// `None` where quotas are off.
fn usages(path: &Path) -> Option<Vec<Usage>> {
    let dir = open_dir(path).or_else(|| open_dir(path.parent()?))?;
    let groups = groups_dir(&dir)?;
    let listing = fs::read_dir(&groups).ok()?;
    let mut usages = usages_of(&groups.join(format!("0_{}", subvolume_of(&dir)?)));

    // Only root may ask which subvolumes a higher group holds, but a write that is refused tells anyone.
    let higher = listing.flatten().filter(|entry| is_higher_group(&entry.file_name().to_string_lossy()));
    let mut spent: Vec<Usage> = higher.flat_map(|entry| usages_of(&entry.path())).collect();
    spent.retain(|usage| usage.left() < TRIAL);
    if !spent.is_empty() && is_write_refused(&dir) {
        usages.append(&mut spent);
    }
    Some(usages)
}

fn open_dir(path: &Path) -> Option<File> {
    File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path).ok()
}

fn groups_dir(dir: &File) -> Option<PathBuf> {
    let mut info = VolumeInfo { devices: [0; 2], uuid: [0; 16], rest: [0; 992] };
    // SAFETY: the descriptor is open, and `info` has the size and the layout that the request names.
    if unsafe { libc::ioctl(dir.as_raw_fd(), FS_INFO, &raw mut info) } != 0 {
        return None;
    }
    let hex = format!("{:032x}", u128::from_be_bytes(info.uuid));
    let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
    Some(format!("/sys/fs/btrfs/{uuid}/qgroups").into())
}

fn subvolume_of(dir: &File) -> Option<u64> {
    let mut lookup = InodeLookup { subvolume: 0, inode: TOP_INODE, name: [0; 4080] };
    // SAFETY: the descriptor is open, and `lookup` has the size and the layout that the request names.
    let result = unsafe { libc::ioctl(dir.as_raw_fd(), INO_LOOKUP, &raw mut lookup) };
    (result == 0).then_some(lookup.subvolume)
}

/// A group is named `LEVEL_ID`, and those of level 0 are single subvolumes.
fn is_higher_group(name: &str) -> bool {
    name.split_once('_').is_some_and(|(level, _)| level.parse::<u16>().is_ok_and(|level| level > 0))
}

/// A group can limit all that it refers to, and what it shares with no other.
fn usages_of(group: &Path) -> Vec<Usage> {
    let number = |name: &str| read_number(&group.join(name)).unwrap_or(0);
    let mut usages = Vec::new();
    for (committed, limit) in [("referenced", "max_referenced"), ("exclusive", "max_exclusive")] {
        let limit = number(limit);
        if limit > 0 {
            // What was written since the last commit is only reserved.
            let used = number(committed).saturating_add(number("rsv_data")).saturating_add(UNUSABLE);
            usages.push(Usage { used, limit });
        }
    }
    usages
}

fn read_number(file: &Path) -> Option<u64> {
    let text = String::from_utf8(read_proc(file).ok()?).ok()?;
    text.trim().parse().ok()
}

/// The file has no name, so nothing is left of it. Only a quota's refusal counts.
fn is_write_refused(dir: &File) -> bool {
    let file = rustix::fs::openat(dir, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::WUSR);
    let written = file.and_then(|file| rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, TRIAL + UNUSABLE));
    written == Err(Errno::DQUOT)
}
