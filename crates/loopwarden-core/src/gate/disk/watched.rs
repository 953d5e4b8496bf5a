//! One volume: its last reading, and a latch for each of its lines.

use serde::{Deserialize, Serialize};

use super::lines::{Gauges, Line};
use super::{Gauge, ReadingContext, Sample, Tier, Volume, VolumeReport};
use crate::base::hysteresis::{Latch, Reading, hysteresis};
use crate::base::text::excerpt;
use crate::base::time::{Awake, Span};
use crate::base::units::Bytes;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WatchedVolume {
    pub path: String,
    mount: Option<String>,
    last: Result<Gauges, String>,
    halt: Latch,
    warn: Latch,
    /// When a reading last counted toward recovery.
    counted: Option<Awake>,
    /// It is halted only because the state was damaged.
    #[serde(default)]
    suspect: bool,
    /// The free bytes, tier and time of the last reading that went to the journal.
    #[serde(default)]
    sampled: Option<(u64, Tier, Awake)>,
}

impl WatchedVolume {
    pub fn new(path: &str) -> Self {
        Self {
            path: path.into(),
            mount: None,
            last: Err(String::new()),
            halt: Latch::default(),
            warn: Latch::default(),
            counted: None,
            suspect: false,
            sampled: None,
        }
    }

    /// Its mount point, or else its path.
    pub fn name(&self) -> &str {
        self.mount.as_ref().unwrap_or(&self.path)
    }

    pub fn tier(&self) -> Tier {
        if self.halt.is_tripped() {
            Tier::Halt
        } else if self.warn.is_tripped() {
            Tier::Warn
        } else {
            Tier::Ok
        }
    }

    pub fn raw_tier(&self) -> Tier {
        self.last.as_ref().map_or(Tier::Halt, Gauges::raw_tier)
    }

    pub fn is_readable(&self) -> bool {
        self.last.is_ok()
    }

    pub fn bytes(&self) -> Option<Gauge> {
        Some(self.last.as_ref().ok()?.bytes)
    }

    pub fn inodes(&self) -> Option<Gauge> {
        self.last.as_ref().ok()?.inodes
    }

    pub fn headroom(&self) -> Option<Span> {
        self.last.as_ref().ok().map(Gauges::headroom)
    }

    pub fn streak(&self) -> u32 {
        if self.halt.is_tripped() { self.halt.streak() } else { self.warn.streak() }
    }

    /// It must recover as if it had halted.
    pub fn distrust(&mut self) {
        self.halt = hysteresis(self.halt, Reading::Bad, 0);
        self.suspect = true;
    }

    pub fn forget_lost_mount(&mut self) {
        if !self.is_readable() {
            self.mount = None;
        }
    }

    pub fn read(&mut self, volume: &Volume, context: &ReadingContext) {
        self.note_space(volume, context);
        let at_halt_line = self.last.as_ref().map_or(Reading::Bad, Gauges::at_halt_line);
        let at_warn_line = self.last.as_ref().map_or(Reading::Bad, Gauges::at_warn_line);
        context.feed([(&mut self.halt, at_halt_line), (&mut self.warn, at_warn_line)], &mut self.counted);
        if !self.halt.is_tripped() || self.raw_tier() == Tier::Halt {
            self.suspect = false;
        }
    }

    fn note_space(&mut self, volume: &Volume, context: &ReadingContext) {
        // With the full volume unmounted, its path reads the volume beneath it.
        if let (Some(halted), Some(found)) = (&self.mount, &volume.mount)
            && self.halt.is_tripped()
            && halted != found
        {
            self.last = Err(format!("{halted} is no longer mounted (`loopwarden resume` forgets it)"));
            return;
        }
        match &volume.space {
            Ok(space) => {
                self.mount.clone_from(&volume.mount);
                self.last = Ok(context.policy.gauges(space));
            }
            Err(why) => {
                self.mount = None;
                self.last = Err(excerpt(why, 200));
            }
        }
    }

    /// A point for the journal, if one is due. A curve needs one where it bends, and few where it is flat.
    pub fn sample(&mut self, clock: Awake) -> Option<Sample> {
        let Gauge { free, halt_below, warn_below, .. } = self.last.as_ref().ok()?.bytes;
        let tier = self.tier();
        if let Some((free_then, tier_then, then)) = self.sampled {
            let has_moved = free.abs_diff(free_then) > free_then.max(warn_below) / 25;
            let gap = if has_moved { Span::mins(1) } else { Span::hours(1) };
            if tier == tier_then && clock.since(then) < gap {
                return None;
            }
        }
        self.sampled = Some((free, tier, clock));
        Some(Sample { volume: self.name().into(), free, halt_below, warn_below, halted: tier == Tier::Halt })
    }

    pub fn reason(&self, confirmations: u32) -> String {
        let path = &self.path;
        let gauges = match &self.last {
            Ok(gauges) => gauges,
            Err(why) => return format!("cannot read the volume of {path}: {why}"),
        };
        let lines: &[Line] = if self.halt.is_tripped() { &[Line::Halt, Line::Resume] } else { &[Line::Warning] };
        if let Some(shortage) = lines.iter().find_map(|line| gauges.shortage(path, *line)) {
            return shortage;
        }
        let free = format!("{} free on {path}", Bytes(gauges.bytes.free));
        if self.tier() == Tier::Ok {
            return free;
        }
        let since = if self.suspect { " since the state file was found damaged" } else { "" };
        format!("{free}, but {} of {confirmations} recovery readings{since}", self.streak())
    }

    pub fn report(&self) -> VolumeReport {
        VolumeReport {
            path: self.path.clone(),
            mount: self.mount.clone(),
            tier: self.tier(),
            raw_tier: self.raw_tier(),
            bytes: self.bytes(),
            inodes: self.inodes(),
            error: self.last.as_ref().err().cloned(),
        }
    }
}
