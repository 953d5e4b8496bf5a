//! How much of the disk each iteration takes, and where that leads.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::watched::WatchedVolume;
use super::{Disk, Gauge, Tier};
use crate::base::list::keep_last;
use crate::base::text::count;
use crate::base::time::{Awake, Span};
use crate::base::units::Bytes;

const MOST_KEPT: usize = 16;
const MOST_NAMED: usize = 3;
const KEPT_FOR: Span = Span::hours(24);
/// A volume that is still above its warning line is warned of when it has room for no more iterations than this.
const FEW_ITERATIONS: u64 = 3;

/// The free bytes of each volume, by its name.
pub(super) type FreeSpace = Vec<(String, u64)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Consumption {
    /// Of the iteration under way.
    before: Option<Start>,
    /// The iterations that have taken enough to notice, oldest first.
    taken: Vec<Taken>,
    /// The last iteration that ended, and when.
    last: Option<(u64, Awake)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Start {
    iteration: u64,
    at: Awake,
    free: FreeSpace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Taken {
    iteration: u64,
    began: Awake,
    volume: String,
    bytes: u64,
}

/// Other programs move a volume's free space by less than this all the time.
pub(super) fn least_noticeable(gauge: Gauge) -> u64 {
    (gauge.total / 1000).clamp(1, 1 << 20)
}

impl Consumption {
    pub fn is_empty(&self) -> bool {
        self.before.is_none() && self.taken.is_empty()
    }

    fn on<'a>(&'a self, volume: &'a str) -> impl DoubleEndedIterator<Item = &'a Taken> {
        self.taken.iter().filter(move |taken| taken.volume == volume)
    }

    /// What the last two iterations have each taken at least. One large build is no trend.
    pub fn steady_rate(&self, volume: &str) -> Option<u64> {
        let mut latest = self.on(volume).rev();
        let (newer, older) = (latest.next()?, latest.next()?);
        let is_steady = self.last?.0 == newer.iteration && older.iteration + 1 == newer.iteration;
        is_steady.then_some(newer.bytes.min(older.bytes))
    }

    /// At the rate of the iterations that are remembered.
    fn forecast(&self, volume: &WatchedVolume) -> Option<String> {
        let gauge = volume.bytes()?;
        let oldest = self.on(volume.name()).next()?;
        let (last, ended) = self.last?;
        let taken: u64 = self.on(volume.name()).fold(1, |sum, taken| sum.saturating_add(taken.bytes));
        let each = taken.div_ceil(last.saturating_sub(oldest.iteration) + 1);
        let room = gauge.free.saturating_sub(gauge.halt_below);
        let time = Span((ended.since(oldest.began).0 as f64 * room as f64 / taken as f64) as u64);
        Some(format!(
            "at this rate ({} an iteration) it reaches the halt line in about {time}, or {}",
            Bytes(each),
            count(room.div_ceil(each).max(1), "iteration")
        ))
    }

    /// The iteration under way counts with what it has taken so far.
    fn largest(&self, volume: &WatchedVolume) -> Option<String> {
        let gauge = volume.bytes()?;
        let mut sizes: Vec<(u64, u64)> = self.on(volume.name()).map(|taken| (taken.iteration, taken.bytes)).collect();
        if let Some(start) = &self.before
            && let Some(fall) = fall_since(&start.free, volume)
            && fall >= least_noticeable(gauge) as i64
        {
            sizes.push((start.iteration, fall as u64));
        }
        sizes.sort_by_key(|(_, bytes)| Reverse(*bytes));
        let name = |(iteration, bytes): &(u64, u64)| format!("iteration {iteration} ({})", Bytes(*bytes));
        let named: Vec<String> = sizes.iter().take(MOST_NAMED).map(name).collect();
        if named.is_empty() { None } else { Some(format!("the most was taken during {}", named.join(", "))) }
    }

    /// What belongs behind the reason for this volume's tier.
    pub fn remark(&self, volume: &WatchedVolume) -> Option<String> {
        match volume.raw_tier() {
            Tier::Halt => self.largest(volume),
            Tier::Warn if volume.tier() == Tier::Warn => self.forecast(volume),
            Tier::Warn | Tier::Ok => None,
        }
    }
}

/// It is negative if space has been freed.
pub(super) fn fall_since(earlier: &FreeSpace, volume: &WatchedVolume) -> Option<i64> {
    let (_, free_then) = earlier.iter().find(|(name, _)| name == volume.name())?;
    free_then.checked_signed_diff(volume.bytes()?.free)
}

impl Disk {
    pub(super) fn free_space(&self) -> FreeSpace {
        self.volumes.iter().filter_map(|volume| Some((volume.name().into(), volume.bytes()?.free))).collect()
    }

    pub(crate) fn note_iteration_ahead(&mut self, iteration: u64, clock: Awake) {
        self.consumption.before = Some(Start { iteration, at: clock, free: self.free_space() });
    }

    /// For an iteration that did not start, or whose end nobody saw.
    pub(crate) fn forget_iteration(&mut self) {
        self.consumption.before = None;
    }

    /// Returns the fall in free bytes, on the volume where they moved most.
    pub(crate) fn note_iteration_end(&mut self, clock: Awake) -> Option<i64> {
        let consumption = &mut self.consumption;
        let start = consumption.before.take()?;
        let falls = self.volumes.iter().filter_map(|volume| Some((volume, fall_since(&start.free, volume)?)));
        let (volume, fall) = falls.max_by_key(|(_, fall)| fall.unsigned_abs())?;
        if fall >= least_noticeable(volume.bytes()?) as i64 {
            let volume = volume.name().into();
            consumption.taken.push(Taken { iteration: start.iteration, began: start.at, volume, bytes: fall as u64 });
        }
        consumption.taken.retain(|taken| clock.since(taken.began) < KEPT_FOR);
        keep_last(&mut consumption.taken, MOST_KEPT);
        consumption.last = (!consumption.taken.is_empty()).then_some((start.iteration, clock));
        Some(fall)
    }

    /// Whether this many more iterations, at a steady rate, would halt the volume.
    pub(super) fn would_halt_within(&self, iterations: u64, volume: &WatchedVolume) -> bool {
        let (Some(gauge), Some(rate)) = (volume.bytes(), self.consumption.steady_rate(volume.name())) else {
            return false;
        };
        gauge.free.saturating_sub(rate.saturating_mul(iterations)) < gauge.halt_below
    }

    /// For a volume that fills so fast that its warning line would come too late.
    pub(super) fn early_warning(&self) -> Option<String> {
        let is_filling = |volume: &&WatchedVolume| self.would_halt_within(FEW_ITERATIONS, volume);
        let volume = self.volumes.iter().filter(|volume| volume.tier() == Tier::Ok).find(is_filling)?;
        Some(format!("{}; {}", volume.reason(self.confirmations), self.consumption.forecast(volume)?))
    }
}
