//! Free space on Linux, and the quotas of users, groups and projects.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::{io, mem};

use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::disk::{Allowance, Inodes, Quota, Snapshots, Space, Usage};
use rustix::fs::{Mode, OFlags, StatFs};
use rustix::process::{getegid, geteuid};

use super::qgroup;
use crate::sys::volume::Room;

/// Values of `f_type`. The libc crate's differ in type from one target to the next.
const EXT: u32 = 0xef53;
const XFS: u32 = 0x5846_5342;
const F2FS: u32 = 0xf2f5_2010;
const TMPFS: u32 = 0x0102_1994;
const BTRFS: u32 = 0x9123_683e;
const ZFS: u32 = 0x2fc1_2fc1;

/// The unit of a quota's limits on space. Its usage is in bytes.
const QUOTA_BLOCK: u64 = 1024;

pub fn room_at(path: &Path, mount_point: &Path) -> io::Result<Room> {
    let volume = rustix::fs::statfs(path)?;
    let kind = volume.f_type as u32;
    let snapshots = match kind {
        BTRFS => Some(Snapshots::Btrfs),
        ZFS => Some(Snapshots::Zfs),
        _ => None,
    };
    let is_writable = volume.f_flags as libc::c_ulong & libc::ST_RDONLY == 0;
    let mut room = Room { space: space_of(&volume), quota: None, is_writable, snapshots };
    if !is_writable {
        return Ok(room);
    }
    if matches!(kind, EXT | XFS | F2FS) && has_project_quota(room.space, mount_point) {
        room.quota = Some(Quota::Project);
    }
    let allowances = match kind {
        EXT | XFS | F2FS | TMPFS => own_allowances(path),
        BTRFS => qgroup::allowances(path),
        _ => Vec::new(),
    };
    for allowance in allowances {
        if let Some(space) = allowance.narrow(room.space) {
            room.space = space;
            room.quota = Some(allowance.quota);
        }
    }
    Ok(room)
}

fn space_of(volume: &StatFs) -> Space {
    let bytes = |blocks: u64| Bytes(blocks.saturating_mul(volume.f_frsize as u64));
    let inodes = Inodes::counted(volume.f_ffree, volume.f_files);
    Space { free: bytes(volume.f_bavail), total: bytes(volume.f_blocks), inodes }
}

/// Under a project quota, `statfs` gives the quota's figures in place of the volume's.
fn has_project_quota(space: Space, mount_point: &Path) -> bool {
    rustix::fs::statfs(mount_point).is_ok_and(|whole| space.is_smaller_than(space_of(&whole)))
}

/// Those of our user and our group, which anyone may ask for.
fn own_allowances(path: &Path) -> Vec<Allowance> {
    let Ok(place) = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) else { return Vec::new() };
    let user = ask_quota(&place, libc::USRQUOTA, geteuid().as_raw()).map(|record| allowance(Quota::User, &record));
    let group = ask_quota(&place, libc::GRPQUOTA, getegid().as_raw()).map(|record| allowance(Quota::Group, &record));
    user.into_iter().chain(group).collect()
}

/// `None` where quotas are off, and before Linux 5.14.
fn ask_quota(place: &OwnedFd, kind: libc::c_int, id: u32) -> Option<libc::dqblk> {
    let command = libc::QCMD(libc::Q_GETQUOTA, kind);
    // SAFETY: all zeroes is a valid `dqblk`, which is what Q_GETQUOTA fills in, and the descriptor is open.
    unsafe {
        let mut record: libc::dqblk = mem::zeroed();
        let result = libc::syscall(libc::SYS_quotactl_fd, place.as_raw_fd(), command, id, &raw mut record);
        (result == 0).then_some(record)
    }
}

fn allowance(quota: Quota, record: &libc::dqblk) -> Allowance {
    let byte_limits = [record.dqb_bsoftlimit, record.dqb_bhardlimit].map(|blocks| blocks.saturating_mul(QUOTA_BLOCK));
    let bytes = Usage::under(record.dqb_curspace, byte_limits);
    let inodes = Usage::under(record.dqb_curinodes, [record.dqb_isoftlimit, record.dqb_ihardlimit]);
    Allowance { quota, bytes, inodes }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_gives_limits_in_kibibytes_and_usage_in_bytes() {
        // SAFETY: all zeroes is a valid `dqblk`.
        let blank: libc::dqblk = unsafe { mem::zeroed() };
        let record = libc::dqblk { dqb_bhardlimit: 8192, dqb_curspace: 3 << 20, dqb_curinodes: 9, ..blank };
        let Allowance { bytes, inodes, .. } = allowance(Quota::User, &record);
        assert_eq!(bytes, Some(Usage { used: 3 << 20, limit: 8 << 20 }));
        assert_eq!(inodes, None);
    }
}
