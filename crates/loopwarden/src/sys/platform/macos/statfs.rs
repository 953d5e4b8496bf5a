//! A volume as `statfs` describes it. The counts of `statvfs` have only 32 bits here, and wrap around on a large one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::disk::{Inodes, Snapshots, Space};

use crate::sys::Mount;
use crate::sys::volume::Room;

/// `MNT_RDONLY`.
const READ_ONLY: u32 = 0x1;
/// `MNT_LOCAL` would not do, since a FUSE volume can claim it.
const LOCAL_KINDS: [&[u8]; 5] = [b"apfs", b"hfs", b"msdos", b"exfat", b"devfs"];

/// The fields of `struct statfs` in <sys/mount.h> that we need. Each name ends at its first NUL.
#[derive(Clone, Copy)]
pub struct Volume<'a> {
    pub kind: &'a [u8],
    pub point: &'a [u8],
    pub device: &'a [u8],
    pub block_size: u32,
    pub blocks: u64,
    pub available: u64,
    pub files: u64,
    pub free_files: u64,
    pub flags: u32,
}

fn name(field: &[u8]) -> &[u8] {
    field.split(|byte| *byte == 0).next().unwrap_or_default()
}

impl Volume<'_> {
    pub fn mount(&self) -> Mount {
        Mount {
            point: OsStr::from_bytes(name(self.point)).into(),
            device: String::from_utf8_lossy(name(self.device)).into(),
            local: LOCAL_KINDS.contains(&name(self.kind)),
        }
    }

    /// APFS has no quotas for users.
    pub fn room(&self) -> Room {
        let bytes = |blocks: u64| Bytes(blocks.saturating_mul(self.block_size.into()));
        let inodes = Inodes::counted(self.free_files, self.files);
        let space = Space { free: bytes(self.available), total: bytes(self.blocks), inodes };
        let snapshots = match name(self.kind) {
            b"apfs" => Some(Snapshots::Apfs),
            b"zfs" => Some(Snapshots::Zfs),
            _ => None,
        };
        Room { space, quota: None, is_writable: self.flags & READ_ONLY == 0, snapshots }
    }
}

/// The names are those in published listings of `mount` on macOS 11 and later, and the flags those of Apple's
/// <sys/mount.h>. The counts are made up.
#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    const MNT_LOCAL: u32 = 0x1000;
    const DATA: Volume = Volume {
        kind: b"apfs\0\0\0\0\0\0\0\0\0\0\0\0",
        point: b"/System/Volumes/Data\0left over\0",
        device: b"/dev/disk3s5\0\0",
        block_size: 4096,
        blocks: 5 << 32,
        available: 1 << 32,
        files: 6 << 32,
        free_files: 5 << 32,
        flags: MNT_LOCAL,
    };

    #[test]
    fn the_data_volume_is_local_and_counted_beyond_32_bits() {
        let Mount { point, device, local } = DATA.mount();
        assert_eq!(
            (point.as_path(), device.as_str(), local),
            (Path::new("/System/Volumes/Data"), "/dev/disk3s5", true)
        );
        let room = DATA.room();
        assert_eq!((room.space.free, room.space.total), (Bytes(16 << 40), Bytes(80 << 40)));
        assert!(room.is_writable && room.space.inodes.is_some());
        assert!(matches!(room.snapshots, Some(Snapshots::Apfs)));
    }

    #[test]
    fn the_system_volume_is_read_only_and_exfat_has_no_inodes() {
        assert!(!Volume { point: b"/\0", flags: MNT_LOCAL | 0x1, ..DATA }.room().is_writable);
        let stick = Volume { kind: b"exfat\0", files: 1, free_files: 0, ..DATA }.room();
        assert!(stick.space.inodes.is_none() && stick.snapshots.is_none());
    }

    #[test]
    fn a_volume_that_can_hang_is_not_local_whatever_it_claims() {
        for kind in ["smbfs", "nfs", "autofs", "macfuse"] {
            assert!(!Volume { kind: kind.as_bytes(), ..DATA }.mount().local, "{kind}");
        }
    }
}
