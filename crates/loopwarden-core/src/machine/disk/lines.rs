//! Where the lines lie on a volume, and which side of them a reading is on.

use serde::{Deserialize, Serialize};

use super::{Space, Tier};
use crate::machine::time::Span;
use crate::machine::units::{Bytes, Threshold};
use crate::{FlapRule, Reading};

/// The three lines for one resource. `None` takes the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thresholds {
    pub halt_below: Option<Threshold>,
    pub warn_below: Option<Threshold>,
    pub resume_above: Option<Threshold>,
}

#[derive(Clone, Debug)]
pub struct DiskPolicy {
    pub bytes: Thresholds,
    pub inodes: Thresholds,
    pub confirmations: u32,
    pub confirm_gap: Span,
    pub flap_threshold: u32,
    pub flap_window: u64,
    pub flap_max_age: Span,
}

impl Default for DiskPolicy {
    fn default() -> Self {
        Self {
            bytes: Thresholds::default(),
            inodes: Thresholds::default(),
            confirmations: 2,
            confirm_gap: Span::ZERO,
            flap_threshold: 3,
            flap_window: 20,
            flap_max_age: Span::hours(24),
        }
    }
}

/// Faster than one writer fills a tmpfs or an NVMe drive, in bytes per millisecond.
const FASTEST_FILL: u64 = 4 << 20;
/// Likewise for empty files.
const FASTEST_CREATE: u64 = 500;
const SHORTEST_WAIT: Span = Span(10);

impl DiskPolicy {
    pub(super) fn flap_rule(&self) -> FlapRule {
        FlapRule::new(self.flap_threshold, self.flap_window, self.flap_max_age.into())
    }

    pub(super) fn gauges(&self, space: &Space) -> Gauges {
        Gauges {
            bytes: Gauge::new(space.free.0, space.total.0, &self.bytes, (2 << 30, 5 << 30)),
            inodes: space.inodes.map(|inodes| Gauge::new(inodes.free, inodes.total, &self.inodes, (1000, 10_000))),
        }
    }

    /// The tier of one reading by itself.
    pub fn raw_tier(&self, space: &Result<Space, String>) -> Tier {
        space.as_ref().map_or(Tier::Halt, |space| self.gauges(space).raw_tier())
    }

    /// How long the fastest writer would need to reach the halt line. The next reading is due by then.
    pub fn headroom(&self, space: &Space) -> Span {
        let Gauges { bytes, inodes } = self.gauges(space);
        let time = |gauge: Gauge, rate: u64| Span(gauge.free.saturating_sub(gauge.halt_below) / rate);
        let by_inodes = inodes.map_or(Span(u64::MAX), |gauge| time(gauge, FASTEST_CREATE));
        time(bytes, FASTEST_FILL).min(by_inodes).max(SHORTEST_WAIT)
    }
}

/// One resource of one volume, beside its lines.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gauge {
    pub free: u64,
    pub total: u64,
    pub halt_below: u64,
    pub warn_below: u64,
    pub resume_above: u64,
}

impl Gauge {
    fn new(free: u64, total: u64, set: &Thresholds, (halt, warn): (u64, u64)) -> Self {
        // A default must not halt a small volume that is nearly empty. A set value is taken at its word.
        let halt_below = set.halt_below.map_or(halt.min(total / 10).max(1), |line| line.of(total));
        let warn_below = set.warn_below.map_or(warn.min(total / 5), |line| line.of(total)).max(halt_below);
        let resume_above = set.resume_above.map_or(0, |line| line.of(total)).max(halt_below);
        Self { free, total, halt_below, warn_below, resume_above }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Gauges {
    pub bytes: Gauge,
    pub inodes: Option<Gauge>,
}

impl Gauges {
    fn below(&self, line: fn(&Gauge) -> u64) -> bool {
        self.bytes.free < line(&self.bytes) || self.inodes.is_some_and(|gauge| gauge.free < line(&gauge))
    }

    pub fn raw_tier(&self) -> Tier {
        match (self.at_halt_line(), self.at_warn_line()) {
            (Reading::Bad, _) => Tier::Halt,
            (_, Reading::Bad) => Tier::Warn,
            _ => Tier::Ok,
        }
    }

    pub fn at_halt_line(&self) -> Reading {
        if self.below(|gauge| gauge.halt_below) {
            Reading::Bad
        } else if self.below(|gauge| gauge.resume_above) {
            Reading::Marginal
        } else {
            Reading::Good
        }
    }

    pub fn at_warn_line(&self) -> Reading {
        if self.below(|gauge| gauge.warn_below) { Reading::Bad } else { Reading::Good }
    }

    /// `127.0 MiB free on /data, below the halt line of 2.0 GiB`, if a resource is below `line`.
    pub fn shortage(&self, path: &str, name: &str, line: fn(&Gauge) -> u64) -> Option<String> {
        let describe = |gauge: Gauge, amount: fn(u64) -> String| {
            let (free, limit) = (amount(gauge.free), amount(line(&gauge)));
            let mut text = format!("{free} free on {path}, below the {name} line of {limit}");
            if gauge.resume_above > gauge.total {
                let (resume, total) = (amount(gauge.resume_above), amount(gauge.total));
                text += &format!("; this can never clear, as it takes {resume} free and the volume holds {total}");
            }
            (gauge.free < line(&gauge)).then_some(text)
        };
        describe(self.bytes, |n| Bytes(n).to_string()).or_else(|| describe(self.inodes?, |n| format!("{n} inodes")))
    }
}
