//! The disk tripwire. It fails closed.

mod consumption;
mod diagnosis;
mod lines;
mod quota;
mod reclaim;
mod report;
mod watched;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use self::consumption::Consumption;
pub use self::diagnosis::{DiagnosisRequest, DiskFinding, OpenFile, Snapshots};
pub use self::lines::{DiskPolicy, Gauge, Thresholds};
pub use self::quota::{Allowance, Quota, Usage};
use self::reclaim::Reclaim;
pub use self::report::{DiskReport, Sample, VolumeReport};
use self::watched::WatchedVolume;
use super::{Finding, GateInputs, Hold, Level, ReadingContext, Tripwire};
use crate::alert::Cause;
use crate::base::flap::{Trip, is_flapping};
use crate::base::list::keep_last;
use crate::base::time::{Span, Wall};
use crate::base::units::Bytes;

pub(super) const TRIPWIRE: Tripwire =
    Tripwire::fault(Hold::Disk, check, "enough free space, in enough readings in a row").refusing_tools().freezing();

const MOST_HALTS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    #[default]
    Ok,
    Warn,
    Halt,
}

/// One reading of the volume that holds `path`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub path: String,
    pub mount: Option<String>,
    /// Or why it could not be read.
    pub space: Result<Space, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// Available to the user, so without root's reserve.
    pub free: Bytes,
    pub total: Bytes,
    /// `None` where the file system does not count them.
    pub inodes: Option<Inodes>,
}

impl Space {
    /// By its totals, however much of them is free.
    pub fn is_smaller_than(self, other: Self) -> bool {
        let has_fewer_inodes = self.inodes.zip(other.inodes).is_some_and(|(own, other)| own.total < other.total);
        self.total.0 < other.total.0 || has_fewer_inodes
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inodes {
    pub free: u64,
    pub total: u64,
}

impl Inodes {
    /// `None` for figures that mean nothing. A file system without inodes gives a total of 0, or 1 for exFAT on macOS.
    pub fn counted(free: u64, total: u64) -> Option<Self> {
        (total > 1).then_some(Self { free, total })
    }
}

pub(crate) enum DiskEffect {
    Sample(Sample),
    Diagnose { path: String, readable: bool, reason: String },
    Recovered,
    TierChanged { tier: Tier, reason: String },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disk {
    volumes: Vec<WatchedVolume>,
    /// The iteration and time of each recent halt.
    halts: Vec<(u64, Wall)>,
    flapping: bool,
    confirmations: u32,
    /// The state was damaged and no reading has come since.
    distrusted: bool,
    findings: Vec<String>,
    /// How many of the findings are files that were deleted but are still open.
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted_files: Option<usize>,
    /// A hook found the halt, and left its diagnosis to the next command that has time.
    #[serde(rename = "unexplained")]
    undiagnosed: bool,
    read_at: Wall,
    #[serde(skip_serializing_if = "Consumption::is_empty")]
    consumption: Consumption,
    #[serde(skip_serializing_if = "Reclaim::is_empty")]
    reclaim: Reclaim,
}

impl Disk {
    pub(crate) fn read(&mut self, volumes: &[Volume], context: &ReadingContext) -> Vec<DiskEffect> {
        let before = self.tier();
        let was_distrusted = std::mem::take(&mut self.distrusted);
        self.read_at = context.time.wall.whole();
        self.confirmations = context.policy.confirmations;
        let mut effects = self.read_volumes(volumes, was_distrusted, context);

        let Some(worst) = self.worst() else { return effects };
        let tier = worst.tier();
        let is_below_line = worst.raw_tier() == Tier::Halt;
        let is_new_halt = is_below_line && (before != Tier::Halt || was_distrusted);
        let owes_diagnosis = is_below_line && self.undiagnosed && context.can_diagnose;
        if is_new_halt || owes_diagnosis {
            let path = worst.path.clone();
            effects.push(DiskEffect::Diagnose { path, readable: worst.is_readable(), reason: self.reason_of(worst) });
        }
        let tier_change = (tier != before).then(|| DiskEffect::TierChanged { tier, reason: self.reason_of(worst) });
        if tier != Tier::Halt || context.can_diagnose {
            self.undiagnosed = false;
        }
        if is_new_halt {
            self.halts.push((context.iteration, context.time.wall));
        }
        if before == Tier::Halt && tier != Tier::Halt {
            self.forget_diagnosis();
            effects.push(DiskEffect::Recovered);
        }
        effects.extend(tier_change);
        self.count_halts(context);
        effects
    }

    fn read_volumes(&mut self, volumes: &[Volume], distrust: bool, context: &ReadingContext) -> Vec<DiskEffect> {
        // A volume in trouble stays until it is read again, whoever reads the others.
        self.volumes.retain(|known| known.tier() != Tier::Ok || volumes.iter().any(|read| read.path == known.path));
        let mut effects = Vec::new();
        for volume in volumes {
            let known = self.find_or_add(&volume.path);
            if distrust {
                known.distrust();
            }
            known.read(volume, context);
            effects.extend(known.sample(context.time.clock).map(DiskEffect::Sample));
        }
        effects
    }

    fn find_or_add(&mut self, path: &str) -> &mut WatchedVolume {
        match self.volumes.iter().position(|known| known.path == path) {
            Some(index) => &mut self.volumes[index],
            None => self.volumes.push_mut(WatchedVolume::new(path)),
        }
    }

    fn count_halts(&mut self, context: &ReadingContext) {
        let rule = context.policy.flap_rule();
        let now = context.time.wall;
        // A halt from the future, after the clock was set back, must still age out.
        for (_, at) in &mut self.halts {
            *at = now.min(*at);
        }
        let trip = |&(then, at): &(u64, Wall)| Trip::new(context.iteration.saturating_sub(then), now.since(at).into());
        self.halts.retain(|halt| rule.counts(trip(halt)));
        keep_last(&mut self.halts, MOST_HALTS);
        self.flapping = is_flapping(self.halts.iter().map(trip), &rule);
    }

    pub(crate) fn distrust(&mut self) {
        self.distrusted = true;
    }

    pub(crate) fn forget_all_but(&mut self, watched: &[String]) {
        self.volumes.retain(|known| watched.contains(&known.path));
        for known in &mut self.volumes {
            known.forget_lost_mount();
        }
    }

    /// Of the volumes in the worst tier, the first that is furthest from leaving it.
    fn worst(&self) -> Option<&WatchedVolume> {
        self.volumes.iter().rev().max_by_key(|known| (known.tier(), known.raw_tier(), Reverse(known.streak())))
    }

    /// The mount point, or else the path, of the volume that decides.
    pub(crate) fn worst_volume(&self) -> Option<&str> {
        self.worst().map(WatchedVolume::name)
    }

    pub fn tier(&self) -> Tier {
        if self.distrusted { Tier::Halt } else { self.worst().map_or(Tier::Ok, WatchedVolume::tier) }
    }

    /// The paths that must be read for the disk to recover, configured or not.
    pub fn troubled_paths(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter(|known| known.tier() != Tier::Ok).map(|known| known.path.as_str())
    }

    /// A path on the volume that decides, if that can be read and is below its halt line.
    pub(crate) fn full_path(&self) -> Option<&str> {
        let full = self.worst().filter(|worst| worst.is_readable() && worst.raw_tier() == Tier::Halt)?;
        Some(&full.path)
    }

    /// How long the fastest writer would need, from the last reading, to halt any volume.
    pub(crate) fn headroom(&self) -> Option<Span> {
        self.volumes.iter().filter_map(WatchedVolume::headroom).min()
    }

    /// Whether more good readings are all that the halt waits for.
    pub fn is_recovering(&self) -> bool {
        self.worst().is_some_and(|worst| worst.tier() == Tier::Halt && worst.streak() > 0)
    }

    /// One sentence for each volume in this tier.
    pub fn reasons(&self, tier: Tier) -> Vec<String> {
        if self.distrusted && tier == Tier::Halt {
            return vec!["the state file was found damaged, and the disk has not been read since".into()];
        }
        self.volumes.iter().filter(|known| known.tier() == tier).map(|known| self.reason_of(known)).collect()
    }

    fn reason_of(&self, volume: &WatchedVolume) -> String {
        let reason = volume.reason(self.confirmations);
        match self.consumption.remark(volume) {
            Some(remark) => format!("{reason}; {remark}"),
            None => reason,
        }
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let disk = inputs.disk;
    let mut findings = Vec::new();
    for reason in disk.reasons(Tier::Halt) {
        findings.push(Finding::new(Level::Hold, reason).paged_as(Cause::Disk));
    }
    for reason in disk.reasons(Tier::Warn) {
        let may_be_reclaimed = inputs.is_under_run && disk.may_be_reclaimed(inputs.upcoming_iteration, inputs.now);
        let finding = Finding::new(Level::Warning, reason);
        findings.push(if may_be_reclaimed { finding } else { finding.paged_as(Cause::DiskLow) });
    }
    // Other programs may have taken the space, so a forecast alone sends no notice.
    findings.extend(disk.early_warning().map(|forecast| Finding::new(Level::Warning, forecast)));
    if disk.flapping {
        let at: Vec<String> = disk.halts.iter().map(|(iteration, _)| iteration.to_string()).collect();
        let evidence = format!("the disk is flapping: {} recent halts, at iterations {}", at.len(), at.join(", "));
        findings.push(Finding::new(Level::Warning, evidence).paged_as(Cause::Flapping));
    }
    if inputs.is_command_frozen {
        let evidence = "its command is frozen, and keeps any deleted file that it has open; \
                        `loopwarden restart` ends the iteration";
        findings.push(Finding::new(Level::Warning, evidence));
    }
    findings
}
