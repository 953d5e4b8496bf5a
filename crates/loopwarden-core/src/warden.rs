//! The step function behind a few plain methods.

use std::time::{Duration, SystemTime};

use crate::base::role::Role;
use crate::base::source::Source;
use crate::base::time::{Now, Wall};
use crate::base::units::Bytes;
use crate::gate::disk::{Space, Volume};
use crate::state::{Condition, State};
use crate::step::{Fact, Policy, step};

/// A point in time on two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Moment(Now);

impl Moment {
    /// `wall` is the time of day. `awake` counts from any fixed point and stands still while the machine sleeps.
    pub fn new(wall: SystemTime, awake: Duration) -> Self {
        Self(Now { wall: Wall::from(wall), awake: awake.into(), boot: 0 })
    }
}

/// The disk gate and the hang watchdog of one loop, with loopwarden's default thresholds.
///
/// The watch starts with the first call. Pass moments in order.
///
/// ```
/// use loopwarden_core::{Moment, Warden};
/// use std::time::{Duration, UNIX_EPOCH};
///
/// let minutes = |n: u64| Duration::from_secs(60 * n);
/// let at = |n| Moment::new(UNIX_EPOCH + minutes(n), minutes(n));
///
/// let mut warden = Warden::new(minutes(30));
/// assert!(warden.may_run(50 << 30, 500 << 30, at(0)));
///
/// warden.quiet_until(UNIX_EPOCH + minutes(55), at(0));
/// assert!(!warden.is_hung(at(59))); // a declared nap, then five minutes to wake up
/// assert!(warden.is_hung(at(60)));
///
/// warden.progress(at(61));
/// assert!(!warden.is_hung(at(62)));
/// ```
#[derive(Clone, Debug)]
pub struct Warden {
    state: State,
    policy: Policy,
}

impl Warden {
    /// A warden that calls the loop hung after `hang_after` without progress.
    pub fn new(hang_after: Duration) -> Self {
        let mut policy = Policy::default();
        policy.timing.hang_after = hang_after.into();
        Self { state: State::default(), policy }
    }

    /// Starts an iteration with one disk reading, in bytes, and says whether it may run.
    pub fn may_run(&mut self, free: u64, total: u64, now: Moment) -> bool {
        let space = Space { free: Bytes(free), total: Bytes(total), inodes: None };
        let volumes = vec![Volume { path: "disk".into(), mount: None, space: Ok(space) }];
        self.take_step(&[Fact::Iteration, Fact::Disk { volumes, paced: false }], now);
        self.state.halted_by(now.0.wall).is_empty()
    }

    /// Records a sign of real work.
    pub fn progress(&mut self, now: Moment) {
        self.take_step(&[Fact::Progress(Source::Beat)], now);
    }

    /// Declares a nap, during which silence is no hang.
    pub fn quiet_until(&mut self, until: SystemTime, now: Moment) {
        self.take_step(&[Fact::Sentinels(vec![Wall::from(until).seconds()])], now);
    }

    /// Whether the loop has been silent for too long.
    pub fn is_hung(&mut self, now: Moment) -> bool {
        self.take_step(&[], now);
        self.state.conditions(now.0.wall).contains(&Condition::Hung)
    }

    fn take_step(&mut self, facts: &[Fact], now: Moment) {
        step(&mut self.state, Role::Watcher, facts, &self.policy, now.0);
    }
}
