//! One volume: its last reading, and a latch for each of its lines.

use serde::{Deserialize, Serialize};

use super::lines::Gauges;
use super::{Gauge, Sample, Tier, Volume};
use crate::machine::Effect;
use crate::machine::step::Cx;
use crate::machine::text::excerpt;
use crate::machine::time::{Awake, Span};
use crate::machine::units::Bytes;
use crate::{Latch, Reading, hysteresis};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    pub path: String,
    pub mount: Option<String>,
    pub last: Result<Gauges, String>,
    pub halt: Latch,
    warn: Latch,
    /// When a reading last counted toward recovery.
    counted: Option<Awake>,
    /// It is halted only because the state was damaged.
    #[serde(default)]
    pub suspect: bool,
    /// The last reading that went to the journal.
    #[serde(default)]
    sampled: Option<(u64, Tier, Awake)>,
}

impl Watched {
    pub fn new(path: &str) -> Self {
        let (last, clear) = (Err(String::new()), Latch::default());
        Self {
            path: path.into(),
            mount: None,
            last,
            halt: clear,
            warn: clear,
            counted: None,
            suspect: false,
            sampled: None,
        }
    }

    pub fn tier(&self) -> Tier {
        match (self.halt.is_tripped(), self.warn.is_tripped()) {
            (true, _) => Tier::Halt,
            (false, true) => Tier::Warn,
            (false, false) => Tier::Ok,
        }
    }

    pub fn raw_tier(&self) -> Tier {
        self.last.as_ref().map_or(Tier::Halt, Gauges::raw_tier)
    }

    pub fn streak(&self) -> u32 {
        if self.halt.is_tripped() { self.halt.streak() } else { self.warn.streak() }
    }

    pub fn read(&mut self, volume: &Volume, paced: bool, cx: &Cx) {
        let policy = &cx.policy.disk;
        match (&self.mount, &volume.mount) {
            // With the full volume unmounted, its path reads the volume beneath it.
            (Some(halted), Some(now)) if self.halt.is_tripped() && halted != now => {
                self.last = Err(format!("{halted} is no longer mounted (`loopwarden resume` forgets it)"));
            }
            _ => {
                self.mount = volume.space.is_ok().then(|| volume.mount.clone()).flatten();
                self.last = volume.space.as_ref().map(|space| policy.gauges(space)).map_err(|why| excerpt(why, 200));
            }
        }
        // Ticks are not spaced exactly, and each must count.
        let tick = cx.timing.tick - cx.timing.tick.divided_by(20);
        let gap = if paced { policy.confirm_gap.max(tick) } else { policy.confirm_gap };
        let due = self.counted.is_none_or(|counted| cx.clock.since(counted) >= gap);
        let mut counted = false;
        let mut feed = |latch: &mut Latch, line: fn(&Gauges) -> Reading| {
            let reading = self.last.as_ref().map_or(Reading::Bad, line);
            let recovering = reading == Reading::Good && latch.is_tripped();
            if !recovering || due || latch.streak() == 0 {
                *latch = hysteresis(*latch, reading, policy.confirmations);
                counted |= recovering;
            }
        };
        feed(&mut self.halt, Gauges::at_halt_line);
        feed(&mut self.warn, Gauges::at_warn_line);
        if counted {
            self.counted = Some(cx.clock);
        }
        self.suspect &= self.halt.is_tripped() && self.raw_tier() != Tier::Halt;
    }

    /// A curve needs a point where it bends, and few where it is flat.
    pub fn sample(&mut self, cx: &mut Cx) {
        let Ok(Gauges { bytes: Gauge { free, halt_below, warn_below, .. }, .. }) = self.last else { return };
        let tier = self.tier();
        let due = self.sampled.is_none_or(|(before, was, at)| {
            let moved = free.abs_diff(before) > before.max(warn_below) / 25;
            was != tier || cx.clock.since(at) >= if moved { Span::mins(1) } else { Span::hours(1) }
        });
        if due {
            self.sampled = Some((free, tier, cx.clock));
            let volume = self.mount.as_ref().unwrap_or(&self.path).clone();
            cx.effects.push(Effect::Sample(Sample {
                volume,
                free,
                halt_below,
                warn_below,
                halted: tier == Tier::Halt,
            }));
        }
    }

    pub fn reason(&self, confirmations: u32) -> String {
        let path = &self.path;
        let gauges = match &self.last {
            Ok(gauges) => gauges,
            Err(why) => return format!("cannot read the volume of {path}: {why}"),
        };
        let shortage = if self.halt.is_tripped() {
            gauges
                .shortage(path, "halt", |gauge| gauge.halt_below)
                .or_else(|| gauges.shortage(path, "resume", |gauge| gauge.resume_above))
        } else {
            gauges.shortage(path, "warning", |gauge| gauge.warn_below)
        };
        let free = format!("{} free on {path}", Bytes(gauges.bytes.free));
        let after = if self.suspect { " since the state file was found damaged" } else { "" };
        shortage.unwrap_or_else(|| match self.tier() {
            Tier::Ok => free,
            _ => format!("{free}, but {} of {confirmations} recovery readings{after}", self.streak()),
        })
    }
}
