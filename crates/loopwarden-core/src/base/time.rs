//! Time on three clocks: the wall, the machine's awake clock, and each loop's own.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time in milliseconds. Its arithmetic saturates, so no stored or typed value can overflow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(pub u64);

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn secs(n: u64) -> Self {
        Self(n.saturating_mul(1000))
    }

    pub const fn mins(n: u64) -> Self {
        Self::secs(n.saturating_mul(60))
    }

    pub const fn hours(n: u64) -> Self {
        Self::mins(n.saturating_mul(60))
    }

    pub const fn times(self, n: u64) -> Self {
        Self(self.0.saturating_mul(n))
    }

    pub const fn divided_by(self, n: u64) -> Self {
        Self(self.0 / n)
    }

    /// This span, doubled `n` times.
    pub fn doubled(self, n: u32) -> Self {
        const MOST_DOUBLINGS: u32 = 40;
        self.times(1 << n.min(MOST_DOUBLINGS))
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl Add for Span {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Span {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_millis(span.0)
    }
}

/// The two largest units: `250ms`, `1.5s`, `18m`, `2h42m`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MINUTE: u64 = 60;
        const HOUR: u64 = 60 * MINUTE;
        const DAY: u64 = 24 * HOUR;
        let seconds = self.0 / 1000;
        let tenths = self.0 % 1000 / 100;
        if seconds == 0 && self.0 > 0 {
            write!(f, "{}ms", self.0)
        } else if seconds < 10 && tenths > 0 {
            write!(f, "{seconds}.{tenths}s")
        } else if seconds < MINUTE {
            write!(f, "{seconds}s")
        } else if seconds < 10 * MINUTE {
            write!(f, "{}m", seconds / MINUTE)?;
            write_unless_zero(f, seconds % MINUTE, 's')
        } else if seconds < HOUR {
            write!(f, "{}m", seconds / MINUTE)
        } else if seconds < 2 * DAY {
            write!(f, "{}h", seconds / HOUR)?;
            write_unless_zero(f, seconds % HOUR / MINUTE, 'm')
        } else {
            write!(f, "{}d", seconds / DAY)?;
            write_unless_zero(f, seconds % DAY / HOUR, 'h')
        }
    }
}

fn write_unless_zero(f: &mut fmt::Formatter<'_>, amount: u64, unit: char) -> fmt::Result {
    if amount > 0 { write!(f, "{amount}{unit}") } else { Ok(()) }
}

/// The time of day, in milliseconds since 1970. Written as RFC 3339 in UTC, except in a binary format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wall(pub i64);

impl From<SystemTime> for Wall {
    fn from(time: SystemTime) -> Self {
        Self::EPOCH + Span::from(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl Wall {
    pub const EPOCH: Self = Self(0);

    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// Without the fraction of a second, which many readers of JSON cannot parse.
    pub const fn whole(self) -> Self {
        Self::from_seconds(self.seconds())
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Span {
        Span(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    pub fn timestamp(self) -> Timestamp {
        let if_out_of_range = if self.0 < 0 { Timestamp::UNIX_EPOCH } else { Timestamp::MAX };
        Timestamp::from_millisecond(self.0).unwrap_or(if_out_of_range)
    }
}

impl Add<Span> for Wall {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add_unsigned(span.0))
    }
}

impl Sub<Span> for Wall {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub_unsigned(span.0))
    }
}

impl From<Timestamp> for Wall {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl fmt::Display for Wall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl Serialize for Wall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
    }
}

impl<'de> Deserialize<'de> for Wall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i64::deserialize(deserializer).map(Self);
        }
        let text = String::deserialize(deserializer)?;
        text.parse::<Timestamp>()
            .map(Self::from)
            .map_err(|_| de::Error::custom(format!("`{text}` is not a time like 2026-04-15T10:00:00Z")))
    }
}

/// What the machine's clocks say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Now {
    pub wall: Wall,
    /// Since boot, less the time spent asleep. The same for every process.
    pub awake: Span,
    /// Changes with every boot.
    pub boot: u64,
}

/// A point on a loop's own clock, which counts awake time across reboots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Awake(Span);

impl Awake {
    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Span {
        self.0 - earlier.0
    }
}

impl Add<Span> for Awake {
    type Output = Self;
    fn add(self, span: Span) -> Self {
        Self(self.0 + span)
    }
}

impl Sub<Span> for Awake {
    type Output = Self;
    fn sub(self, span: Span) -> Self {
        Self(self.0 - span)
    }
}

/// What passed between two steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct Elapsed {
    pub awake: Span,
    /// Wall time that the awake clock did not see: sleep, a reboot, or a clock set forward.
    pub slept: Span,
    pub rebooted: bool,
}

impl Elapsed {
    pub fn between(last: Now, now: Now) -> Self {
        let rebooted = last.boot != now.boot;
        let awake = if rebooted { Span::ZERO } else { now.awake - last.awake };
        Self { awake, slept: now.wall.since(last.wall) - awake, rebooted }
    }
}

/// A loop's own clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    pub last: Option<Now>,
    pub reading: Awake,
}

impl Clock {
    pub(crate) fn advance(&mut self, now: Now) -> Elapsed {
        let elapsed = self.last.map(|last| Elapsed::between(last, now)).unwrap_or_default();
        self.reading = self.reading + elapsed.awake;
        self.last = Some(now);
        elapsed
    }
}

/// The time of one step.
#[derive(Clone, Copy, Debug)]
pub struct StepTime {
    pub wall: Wall,
    /// The loop's own clock.
    pub clock: Awake,
    /// Wall time since the last step that the loop's clock did not see.
    pub slept: Span,
}

impl StepTime {
    /// A moment that has passed, on the loop's clock. If the machine slept since, as late as it can have been.
    pub fn clock_at(self, past: Wall) -> Awake {
        let awake_since = self.wall.since(past) - self.slept;
        self.clock - awake_since
    }
}
