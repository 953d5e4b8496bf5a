//! Every loop as it is now. All views are drawn from this.

use std::path::PathBuf;

use loopwarden_core::alert::outbox::Undelivered;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::{plain, quoted};
use loopwarden_core::base::time::Wall;
use loopwarden_core::gate::disk::DiskReport;
use loopwarden_core::status::Status;
use serde::Serialize;

#[derive(Serialize)]
pub struct Snapshot {
    pub loops: Vec<Status>,
    /// The last tick of `watch`, if it has ever run.
    pub watcher: Option<Watcher>,
    /// Loops whose state could not be opened. One of them must not hide the others.
    pub errors: Vec<String>,
    /// The channels that have pages waiting, or have lost some.
    pub outbox: Vec<Undelivered>,
    /// The names of this config's channels.
    pub channels: Vec<String>,
    pub lanes: Vec<LaneStatus>,
    #[serde(skip)]
    pub selection: Selection,
}

/// Which loops a view was asked for.
#[derive(Clone)]
pub enum Selection {
    All,
    Project(PathBuf),
    Loop(LoopName),
}

impl Selection {
    /// The flags that choose the same loops, each after a space.
    pub fn flags(&self) -> String {
        match self {
            Self::All => String::new(),
            Self::Project(dir) => format!(" --project {}", quoted(&dir.to_string_lossy())),
            Self::Loop(name) => format!(" --loop {name}"),
        }
    }

    /// For when there is none of them.
    pub fn describe_absence(&self) -> String {
        match self {
            Self::All => "No loops yet. Start one with `loopwarden run -- CMD`.".into(),
            Self::Project(dir) => format!(
                "The project {} has no loops. Without --project, you see every loop.",
                plain(&dir.to_string_lossy())
            ),
            Self::Loop(name) => format!("There is no loop `{name}`. Without --loop, you see every loop."),
        }
    }
}

#[derive(Serialize)]
pub struct LaneStatus {
    pub lane: String,
    pub unit: Option<String>,
    pub covered: bool,
    pub reason: String,
    /// In seconds.
    pub artifact_age: Option<u64>,
    /// When its artifact goes stale.
    #[serde(skip)]
    pub until: Option<Wall>,
}

impl LaneStatus {
    pub fn covered_or_open(&self) -> &'static str {
        if self.covered { "covered" } else { "open" }
    }
}

#[derive(Serialize)]
pub struct Watcher {
    pub last_tick: Wall,
    /// `None` for `watch --once`.
    pub running: Option<bool>,
}

impl Snapshot {
    /// Every loop's last reading of the disk, oldest first.
    pub fn disks(&self) -> Vec<&DiskReport> {
        let mut disks: Vec<&DiskReport> = self.loops.iter().filter_map(|status| status.disk.as_ref()).collect();
        disks.sort_by_key(|disk| disk.read_at);
        disks
    }
}
