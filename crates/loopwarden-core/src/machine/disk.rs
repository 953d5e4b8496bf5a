//! The disk tripwire. It fails closed.

mod lines;
mod watched;

use serde::{Deserialize, Serialize};

pub use self::lines::{DiskPolicy, Gauge, Thresholds};
use self::watched::Watched;
use super::step::Cx;
use super::text::excerpt;
use super::time::Wall;
use super::units::Bytes;
use super::{Effect, Event, Role};
use crate::{Reading, Trip, hysteresis, is_flapping};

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inodes {
    pub free: u64,
    pub total: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disk {
    volumes: Vec<Watched>,
    /// The iteration and time of each recent halt.
    halts: Vec<(u64, Wall)>,
    flapping: bool,
    confirmations: u32,
    /// The state was damaged and no reading has come since.
    distrusted: bool,
    findings: Vec<String>,
    /// A hook found the halt, and left its explanation to the next command that has time.
    unexplained: bool,
    read_at: Wall,
}

/// The `disk` object of the gate's JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DiskReport {
    pub tier: Tier,
    pub raw_tier: Tier,
    pub recovery_streak: u32,
    pub confirmations: u32,
    pub flapping: bool,
    pub volumes: Vec<VolumeReport>,
    pub diagnosis: Vec<String>,
    pub read_at: Wall,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VolumeReport {
    pub path: String,
    pub mount: Option<String>,
    pub tier: Tier,
    pub raw_tier: Tier,
    #[serde(flatten)]
    pub bytes: Option<Gauge>,
    pub inodes: Option<Gauge>,
    pub error: Option<String>,
}

impl VolumeReport {
    /// The same for every path on it.
    pub fn name(&self) -> &str {
        self.mount.as_ref().unwrap_or(&self.path)
    }
}

/// A point of the free-space curve.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename = "space")]
pub struct Sample {
    pub volume: String,
    pub free: u64,
    pub halt_below: u64,
    pub warn_below: u64,
    pub halted: bool,
}

/// How a finding about a deleted file begins.
pub const DELETED: &str = "deleted but open";
const MOST_HALTS: usize = 256;

impl Disk {
    pub(super) fn read(&mut self, volumes: &[Volume], paced: bool, iteration: u64, cx: &mut Cx) {
        let before = self.tier();
        self.read_at = cx.now.whole();
        let distrusted = std::mem::take(&mut self.distrusted);
        self.confirmations = cx.policy.disk.confirmations;
        // A volume in trouble stays until it is read again, whoever reads the others.
        self.volumes.retain(|known| known.tier() != Tier::Ok || volumes.iter().any(|read| read.path == known.path));
        for volume in volumes {
            let index = self.volumes.iter().position(|known| known.path == volume.path).unwrap_or_else(|| {
                self.volumes.push(Watched::new(&volume.path));
                self.volumes.len() - 1
            });
            let known = &mut self.volumes[index];
            if distrusted {
                known.halt = hysteresis(known.halt, Reading::Bad, 0);
                known.suspect = true;
            }
            known.read(volume, paced, cx);
            known.sample(cx);
        }

        let Some(worst) = self.worst() else { return };
        let (tier, reason) = (worst.tier(), worst.reason(self.confirmations));
        let really_halted = worst.raw_tier() == Tier::Halt;
        let new_halt = really_halted && (before != Tier::Halt || distrusted);
        let has_time = !paced || cx.role != Role::Bystander;
        if new_halt || really_halted && has_time && self.unexplained {
            cx.effects.push(Effect::Explain {
                path: worst.path.clone(),
                readable: worst.last.is_ok(),
                reason: reason.clone(),
            });
        }
        self.unexplained &= tier == Tier::Halt && !has_time;
        self.halts.extend(new_halt.then_some((iteration, cx.now)));
        if before == Tier::Halt && tier != Tier::Halt {
            self.findings.clear();
            cx.effects.push(Effect::Recovered);
        }
        if tier != before {
            cx.record(Event::Disk { tier, iteration, reason });
        }
        self.count_halts(iteration, cx);
    }

    fn count_halts(&mut self, iteration: u64, cx: &Cx) {
        let rule = cx.policy.disk.flap_rule();
        // A halt from the future, after the clock was set back, must still age out.
        self.halts.iter_mut().for_each(|(_, at)| *at = cx.now.min(*at));
        let trip = |&(then, at): &(u64, Wall)| Trip::new(iteration.saturating_sub(then), cx.now.since(at).into());
        self.halts.retain(|halt| rule.counts(trip(halt)));
        self.halts.drain(..self.halts.len().saturating_sub(MOST_HALTS));
        self.flapping = is_flapping(self.halts.iter().map(trip), &rule);
    }

    pub(super) fn explained(&mut self, findings: &[String], cx: &mut Cx) {
        let findings: Vec<String> = findings.iter().take(16).map(|finding| excerpt(finding, 300)).collect();
        // Sizes and rates move all the time. A second look is news only if it finds a file that was deleted in vain.
        let deleted = |findings: &[String]| findings.iter().filter(|finding| finding.starts_with(DELETED)).count();
        if self.findings.is_empty() || deleted(&findings) > deleted(&self.findings) {
            cx.record(Event::Diagnosis { findings: findings.clone() });
        }
        if self.tier() == Tier::Halt {
            self.findings = findings;
        }
    }

    pub(super) fn explain_later(&mut self) {
        self.unexplained = true;
    }

    pub(super) fn distrust(&mut self) {
        self.distrusted = true;
    }

    pub(super) fn forget_all_but(&mut self, watched: &[String]) {
        self.volumes.retain(|known| watched.contains(&known.path));
        for unreadable in self.volumes.iter_mut().filter(|known| known.last.is_err()) {
            unreadable.mount = None;
        }
    }

    /// Of the volumes in the worst tier, the one furthest from leaving it.
    fn worst(&self) -> Option<&Watched> {
        self.volumes.iter().rev().max_by_key(|known| (known.tier(), known.raw_tier(), u32::MAX - known.streak()))
    }

    /// The mount point, or else the path, of the volume that decides.
    pub(super) fn worst_volume(&self) -> Option<&str> {
        self.worst().map(|worst| worst.mount.as_deref().unwrap_or(&worst.path))
    }

    pub fn tier(&self) -> Tier {
        if self.distrusted { Tier::Halt } else { self.worst().map_or(Tier::Ok, Watched::tier) }
    }

    /// The paths that must be read for the disk to recover, configured or not.
    pub fn troubled_paths(&self) -> impl Iterator<Item = &str> {
        self.volumes.iter().filter(|known| known.tier() != Tier::Ok).map(|known| known.path.as_str())
    }

    pub(super) fn full_path(&self) -> Option<&str> {
        self.worst()
            .filter(|worst| worst.last.is_ok() && worst.raw_tier() == Tier::Halt)
            .map(|worst| worst.path.as_str())
    }

    /// Whether more good readings are all that the halt waits for.
    pub fn is_recovering(&self) -> bool {
        self.worst().is_some_and(|worst| worst.halt.is_tripped() && worst.halt.streak() > 0)
    }

    /// One sentence for each volume in this tier.
    pub fn reasons(&self, tier: Tier) -> Vec<String> {
        if self.distrusted && tier == Tier::Halt {
            return vec!["the state file was found damaged, and the disk has not been read since".into()];
        }
        self.volumes.iter().filter(|known| known.tier() == tier).map(|known| known.reason(self.confirmations)).collect()
    }

    pub(super) fn flap_warning(&self) -> Option<String> {
        self.flapping.then(|| {
            let at: Vec<String> = self.halts.iter().map(|(iteration, _)| iteration.to_string()).collect();
            format!("the disk is flapping: {} recent halts, at iterations {}", at.len(), at.join(", "))
        })
    }

    pub fn findings(&self) -> &[String] {
        &self.findings
    }

    /// `None` until the disk has been read.
    pub fn report(&self) -> Option<DiskReport> {
        let worst = self.worst()?;
        let volumes = self.volumes.iter().map(|known| VolumeReport {
            path: known.path.clone(),
            mount: known.mount.clone(),
            tier: known.tier(),
            raw_tier: known.raw_tier(),
            bytes: known.last.as_ref().ok().map(|gauges| gauges.bytes),
            inodes: known.last.as_ref().ok().and_then(|gauges| gauges.inodes),
            error: known.last.as_ref().err().cloned(),
        });
        Some(DiskReport {
            tier: self.tier(),
            raw_tier: self.volumes.iter().map(Watched::raw_tier).max().unwrap_or_default(),
            recovery_streak: worst.streak(),
            confirmations: self.confirmations,
            flapping: self.flapping,
            volumes: volumes.collect(),
            diagnosis: self.findings.clone(),
            read_at: self.read_at,
        })
    }
}
