//! When the loop is stepped, and when the disk is read in between.

use super::job::JobKind;
use super::orphans::Orphan;
use super::{LoopView, Phase, RunEffect, Runner};
use crate::alert::Cause;
use crate::base::time::Span;
use crate::gate::disk::{Tier, Volume};
use crate::status::{Pacing, next_deadline};
use crate::watchdog::liveness::Presence;

/// However slow a reading is, as on a network mount, the next one waits no longer than this for that reason.
const LONGEST_GAP: Span = Span(250);
const NEVER: Span = Span(u64::MAX);

#[derive(Default)]
pub(super) struct Pace {
    step_at: Span,
    /// While something of ours could fill the disk: when it could first have reached the halt line.
    read_at: Option<Span>,
}

impl Pace {
    pub fn deadline(&self) -> Span {
        self.step_at.min(self.read_at.unwrap_or(NEVER))
    }

    /// That step reads the disk, and its answer sets the pace anew.
    pub fn note_step_asked(&mut self) {
        self.step_at = NEVER;
        self.read_at = None;
    }
}

impl Runner {
    /// Whether a dead-man service may be told that the loop is looked after. It is not while an agent runs that we
    /// cannot end, or that we have long been unable to see.
    pub fn is_in_control(&self, view: LoopView) -> bool {
        let is_unreadable = matches!(view.state.liveness.presence(), Presence::Unreadable { .. });
        let is_blind = self.has_command() && is_unreadable && view.state.incidents.is_open(Cause::Unknown);
        let has_lost_agent = self.orphan.as_ref().is_some_and(Orphan::has_survived);
        !is_blind && !has_lost_agent
    }

    fn has_command(&self) -> bool {
        matches!(self.phase, Phase::Running | Phase::Draining)
    }

    pub(super) fn plan_next_look(&mut self, view: LoopView) {
        let pacing = if self.has_command() { Pacing::Iteration } else { Pacing::Waiting };
        self.pace.step_at = self.now + next_deadline(view.state, pacing);
        if let Phase::Resting { until } = self.phase {
            self.pace.step_at = self.pace.step_at.min(until);
        }
        if let Some(left) = view.state.run.time_left(&view.policy.run, view.state.clock.reading) {
            self.pace.step_at = self.pace.step_at.min(self.now + left.max(Span(1)));
        }
        let has_writer = self.phase == Phase::Running || self.jobs.has_any(JobKind::may_fill_disk);
        let could_halt = has_writer && view.state.disk.tier() != Tier::Halt;
        let headroom = if could_halt { view.state.disk.headroom() } else { None };
        self.pace.read_at = headroom.map(|headroom| self.now + headroom);
    }

    pub(super) fn step_or_read_if_due(&mut self) {
        if self.now >= self.pace.step_at {
            self.step();
        } else if self.pace.read_at.is_some_and(|read_at| self.now >= read_at) {
            self.pace.read_at = None;
            self.effects.push(RunEffect::ReadDisk);
        }
    }

    pub(super) fn note_disk_reading(&mut self, volumes: &[Volume], took: Span, view: LoopView) {
        let policy = &view.policy.disk;
        if volumes.iter().any(|volume| policy.raw_tier(&volume.space) == Tier::Halt) {
            return self.step();
        }
        let spaces = volumes.iter().filter_map(|volume| volume.space.as_ref().ok());
        let headroom = spaces.map(|space| policy.headroom(space)).min();
        // Reading takes no more than a fifth of our time.
        let gap = took.times(4).min(LONGEST_GAP);
        self.pace.read_at = headroom.map(|headroom| self.now + headroom.max(gap));
    }
}
