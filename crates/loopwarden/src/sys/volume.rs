//! The room that this user has at a path: what the volume has free, or less if a quota says so.

use std::io;
use std::path::Path;

use loopwarden_core::gate::disk::{Quota, Snapshots, Space};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Room {
    pub space: Space,
    /// The one that leaves less than the volume has free.
    pub quota: Option<Quota>,
    pub is_writable: bool,
    /// The kind that the file system can take. It may have none.
    pub snapshots: Option<Snapshots>,
}

impl Room {
    /// It blocks for as long as the mount does.
    pub fn at(path: &Path, mount_point: &Path) -> io::Result<Self> {
        super::room_at(path, mount_point)
    }
}
