//! Which readings of the disk or the memory count toward a recovery.

use super::disk::DiskPolicy;
use crate::base::hysteresis::{Latch, Reading, hysteresis};
use crate::base::time::{Awake, Span, StepTime};

/// The circumstances of one reading.
pub(crate) struct ReadingContext<'a> {
    pub policy: &'a DiskPolicy,
    pub tick: Span,
    pub time: StepTime,
    pub iteration: u64,
    /// Nobody asked for this reading, so it confirms a recovery once per tick at most.
    pub paced: bool,
    /// The caller has time to look for what fills the disk. A hook has not.
    pub can_diagnose: bool,
}

impl ReadingContext<'_> {
    /// Gives each latch its reading. `counted` is when a reading last counted toward the recovery of any of them.
    pub fn feed<const N: usize>(&self, latches: [(&mut Latch, Reading); N], counted: &mut Option<Awake>) {
        let is_due = counted.is_none_or(|counted| self.time.clock.since(counted) >= self.shortest_gap());
        for (latch, reading) in latches {
            if reading == Reading::Good && latch.is_tripped() {
                let is_too_soon = latch.streak() > 0 && !is_due;
                if is_too_soon {
                    continue;
                }
                *counted = Some(self.time.clock);
            }
            *latch = hysteresis(*latch, reading, self.policy.confirmations);
        }
    }

    fn shortest_gap(&self) -> Span {
        // Ticks are not spaced exactly, and each must count.
        let almost_a_tick = self.tick - self.tick.divided_by(20);
        if self.paced { self.policy.confirm_gap.max(almost_a_tick) } else { self.policy.confirm_gap }
    }
}
