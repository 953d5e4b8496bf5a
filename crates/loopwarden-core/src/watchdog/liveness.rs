//! Signs of life, and the verdict when there are none.

mod presence;
mod questions;
mod screen;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::presence::FaultScope;
pub(crate) use self::presence::Presence;
use super::hang::{HangEvidence, HangKind, Observed};
use super::question::Question;
use super::repeats::{Repeats, Ring};
use crate::agent::screen::{Kind, Movement, ScreenHistory};
use crate::base::role::Role;
use crate::base::source::Source;
use crate::base::time::{Awake, Span};
use crate::base::timing::Timing;

/// The stamp of a file that does not exist.
const NO_FILE: u64 = 0;
/// A client that waits for its background tasks gets this many times `hang_after`. One may be a server, and never end.
const PATIENCE_FOR_BACKGROUND: u64 = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Liveness {
    /// Where the silence begins: the start or the last progress, moved on by time that does not count.
    silent_from: Awake,
    /// No hang begins before this.
    grace_until: Awake,
    last_progress: Option<(Source, Awake)>,
    children_busy: Option<Awake>,
    stamps: BTreeMap<Source, u64>,
    screen: ScreenHistory,
    presence: Presence,
    /// Where the fault lies, while the agent is gone or cannot be probed.
    #[serde(skip_serializing_if = "Option::is_none")]
    fault_scope: Option<FaultScope>,
    /// Since when the pane has held nothing but a shell.
    at_shell: Option<Awake>,
    question: Option<Question>,
    /// An error that went out of sight, with no progress since.
    #[serde(skip_serializing_if = "Option::is_none")]
    retried_error: Option<Question>,
    #[serde(skip_serializing_if = "Repeats::is_empty")]
    pub repeats: Repeats,
    /// By the client's own word, and by its screen.
    waits_for_background: bool,
    shows_background: bool,
    stopped: Option<Stopped>,
    hang: Option<HangKind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stopped {
    reason: String,
    /// An agent that stops itself still finishes its turn. Until then, new output does not start it again.
    winding_down: Option<Awake>,
}

impl Liveness {
    /// Silence counts from now.
    pub fn start(&mut self, role: Role, clock: Awake) {
        self.silent_from = clock;
        self.hang = None;
        self.question = None;
        self.retried_error = None;
        self.repeats = Repeats::default();
        self.children_busy = None;
        if role == Role::Runner {
            self.stopped = None;
            self.set_presence(Presence::Present);
        }
    }

    /// Takes the last stretch of `time` out of the silence.
    pub fn excuse(&mut self, time: Span, clock: Awake) {
        self.silent_from = (self.silent_from + time).min(clock);
        if self.grace_until > clock - time {
            self.grace_until = self.grace_until + time;
        }
    }

    pub fn allow(&mut self, grace: Span, clock: Awake) {
        self.grace_until = self.grace_until.max(clock + grace);
    }

    pub fn note_progress(&mut self, source: Source, clock: Awake) {
        self.silent_from = clock;
        self.last_progress = Some((source, clock));
        self.hang = None;
    }

    /// What the agent has lately done over and over, if anything.
    pub fn ring(&self, timing: &Timing, clock: Awake) -> Option<&Ring> {
        self.repeats.ring(clock - timing.hang_after.divided_by(2))
    }

    pub fn set_waiting_for_background(&mut self, is_waiting: bool) {
        self.waits_for_background = is_waiting;
    }

    pub fn last_progress(&self) -> Option<(Source, Awake)> {
        self.last_progress
    }

    /// Returns whether it has changed. The first value has not: a file left by an earlier run says nothing of this one.
    pub fn note_stamp(&mut self, source: Source, value: u64) -> bool {
        let last = self.stamps.insert(source, value);
        last.is_some_and(|last| last != value)
    }

    pub fn note_past_stamp(&mut self, source: Source, value: u64, at: Awake) {
        let has_changed = self.note_stamp(source, value);
        let is_latest = self.last_progress.is_none_or(|(_, last)| last < at);
        if has_changed && is_latest {
            self.silent_from = self.silent_from.max(at);
            self.last_progress = Some((source, at));
        }
    }

    pub fn heartbeat(&self) -> Option<u64> {
        self.stamps.get(&Source::Heartbeat).copied()
    }

    pub fn lacks_heartbeat(&self) -> bool {
        self.heartbeat() == Some(NO_FILE)
    }

    pub fn note_busy_children(&mut self, clock: Awake) {
        self.children_busy = Some(clock);
    }

    pub fn stop(&mut self, reason: String, clock: Awake) {
        self.stopped = Some(Stopped { reason, winding_down: Some(clock) });
        self.hang = None;
        self.question = None;
    }

    pub fn cancel_stop(&mut self) {
        self.stopped = None;
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_some()
    }

    /// It may be empty.
    pub fn stop_reason(&self) -> Option<&str> {
        self.stopped.as_ref().map(|stopped| stopped.reason.as_str())
    }

    pub fn silence(&self, clock: Awake) -> Span {
        clock.since(self.silent_from)
    }

    /// When the silence becomes a hang, if nothing happens first.
    pub fn hang_deadline(&self, nap_ended: Option<Awake>, timing: &Timing) -> Awake {
        let mut silent_from = self.silent_from;
        if let Some(busy_at) = self.children_busy {
            // Busy children buy time, but a process that spins for ever must not buy all of it.
            silent_from = busy_at.clamp(self.silent_from, self.silent_from + timing.hang_after);
        }
        let after_nap = nap_ended.map(|ended| ended + timing.wake_grace()).unwrap_or_default();
        let has_background = self.waits_for_background || self.shows_background;
        let for_background = timing.hang_after.times(if has_background { PATIENCE_FOR_BACKGROUND } else { 0 });
        (silent_from + timing.hang_after).max(self.silent_from + for_background).max(self.grace_until).max(after_nap)
    }

    /// For an agent of which signs of life are due.
    pub fn judge_silence(&mut self, role: Role, nap_ended: Option<Awake>, timing: &Timing, clock: Awake) {
        let is_late = clock >= self.hang_deadline(nap_ended, timing);
        if is_late && self.hang.is_none() && self.presence == Presence::Present {
            let is_in_ring = self.ring(timing, clock).is_some();
            self.hang = Some(if is_in_ring { HangKind::Repeating } else { self.kind_of_hang(role, nap_ended, timing) });
        }
    }

    fn kind_of_hang(&self, role: Role, nap_ended: Option<Awake>, timing: &Timing) -> HangKind {
        let is_silent_since_nap = nap_ended.is_some_and(|ended| ended > self.silent_from);
        if is_silent_since_nap && self.screen.kind != Kind::Busy {
            return HangKind::Overslept;
        }
        if matches!(self.screen.kind, Kind::Idle | Kind::Error | Kind::Limit | Kind::FullContext) {
            return HangKind::Idle;
        }
        // Only the later half of the silence says how it is stuck now.
        let lately = self.silent_from + timing.hang_after.divided_by(2);
        match self.screen.movement_since(lately) {
            Movement::Repeats => HangKind::Repeating,
            Movement::Noise => HangKind::SpinnerOnly,
            Movement::None if role == Role::Runner => HangKind::Silent,
            Movement::None => HangKind::Frozen,
        }
    }

    pub fn is_hung(&self) -> bool {
        self.hang.is_some()
    }

    pub fn forget_hang(&mut self) {
        self.hang = None;
    }

    pub fn hang(&self, clock: Awake) -> Option<HangEvidence> {
        let kind = self.hang?;
        let observed = if self.lacks_heartbeat() {
            Observed::MissingHeartbeat
        } else if self.screen.is_empty() {
            Observed::Nothing
        } else {
            Observed::Screen
        };
        let ring = self.repeats.ring(self.silent_from).filter(|_| kind == HangKind::Repeating).cloned();
        Some(HangEvidence { kind, observed, silence: self.silence(clock), excerpt: self.screen_excerpt(), ring })
    }
}
