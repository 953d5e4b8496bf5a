//! The memory tripwire. It has the disk's hysteresis, but it fails open: a machine that cannot say is not halted.

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, ReadingContext, Tripwire};
use crate::alert::Cause;
use crate::base::hysteresis::{Latch, Reading};
use crate::base::text::excerpt;
use crate::base::time::{Awake, Span, Wall};
use crate::base::units::{Bytes, Threshold};

/// Freezing frees no memory, and a tool call may.
pub(super) const TRIPWIRE: Tripwire =
    Tripwire::fault(Hold::Memory, check, "enough available memory, in enough readings in a row");

/// Nobody reads the memory for a loop that has ended, and an old reading says nothing.
const BELIEVED_FOR: Span = Span::mins(10);

#[derive(Clone, Copy, Debug)]
pub struct MemoryPolicy {
    pub halt_below: Threshold,
    pub resume_above: Option<Threshold>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryReading {
    pub available: Bytes,
    pub total: Bytes,
    /// A cgroup's limit leaves less than the machine does.
    pub is_of_cgroup: bool,
    /// These two are only looked for below the halt line.
    pub largest: Vec<MemoryUser>,
    /// What the processes that `run` has started hold.
    pub own_tree: Bytes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryUser {
    pub pid: u32,
    pub name: String,
    pub resident: Bytes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    last: Option<Result<MemoryReading, String>>,
    read_at: Wall,
    halt_below: Bytes,
    resume_above: Bytes,
    confirmations: u32,
    latch: Latch,
    /// When a reading last counted toward recovery.
    counted: Option<Awake>,
    available_before_iteration: Option<Bytes>,
    /// The iteration that caused the halt is being ended, which should mend it.
    is_being_mended: bool,
}

impl MemoryPolicy {
    pub fn is_short(&self, reading: &MemoryReading) -> bool {
        reading.available.0 < self.halt_below.of(reading.total.0)
    }
}

impl Memory {
    pub(crate) fn is_unwatched(&self) -> bool {
        self.last.is_none()
    }

    pub fn is_halted(&self) -> bool {
        self.latch.is_tripped()
    }

    fn reading(&self) -> Option<&MemoryReading> {
        self.last.as_ref()?.as_ref().ok()
    }

    pub(crate) fn read(
        &mut self,
        reading: &Result<MemoryReading, String>,
        policy: &MemoryPolicy,
        is_iteration_running: bool,
        context: &ReadingContext,
    ) {
        self.last = Some(reading.clone());
        self.read_at = context.time.wall.whole();
        self.confirmations = context.policy.confirmations;
        let Ok(reading) = reading else {
            self.latch = Latch::default();
            return;
        };
        self.halt_below = Bytes(policy.halt_below.of(reading.total.0));
        self.resume_above = Bytes(policy.resume_above.map_or(0, |line| line.of(reading.total.0))).max(self.halt_below);
        let verdict = match reading.available {
            available if available < self.halt_below => Reading::Bad,
            available if available < self.resume_above => Reading::Marginal,
            _ => Reading::Good,
        };
        context.feed([(&mut self.latch, verdict)], &mut self.counted);
        let has_ending_failed = verdict != Reading::Good && !is_iteration_running;
        if has_ending_failed || !self.is_halted() {
            self.is_being_mended = false;
        }
    }

    pub(crate) fn note_iteration_ahead(&mut self) {
        self.available_before_iteration = self.reading().map(|reading| reading.available);
    }

    /// Why the running iteration must be ended, if it holds half or more of what has been taken since it began.
    pub(crate) fn blame_iteration(&mut self) -> Option<String> {
        let reading = self.reading().filter(|reading| reading.available < self.halt_below)?;
        let taken = self.available_before_iteration?.0.saturating_sub(reading.available.0);
        if reading.own_tree.0 < taken.div_ceil(2).max(1) {
            return None;
        }
        let why = format!("its processes held {} of memory, which left {}", reading.own_tree, self.describe(reading));
        self.is_being_mended = true;
        Some(why)
    }

    fn describe(&self, reading: &MemoryReading) -> String {
        let place = if reading.is_of_cgroup { " under the cgroup's limit" } else { "" };
        let available = format!("{} of memory available{place}", reading.available);
        if reading.available >= self.resume_above {
            return format!("{available}, but {} of {} recovery readings", self.latch.streak(), self.confirmations);
        }
        if reading.available >= self.halt_below {
            return format!("{available}, below the resume line of {}", self.resume_above);
        }
        let mut text = format!("{available}, below the halt line of {}", self.halt_below);
        if self.resume_above > reading.total {
            text += &format!("; this can never clear, as there is {} in all", reading.total);
        }
        let name = |user: &MemoryUser| format!("{} (pid {}, {})", excerpt(&user.name, 40), user.pid, user.resident);
        let largest: Vec<String> = reading.largest.iter().map(name).collect();
        if !largest.is_empty() {
            text += &format!("; the largest processes are {}", largest.join(", "));
        }
        text
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let memory = inputs.memory;
    let until_next_run = inputs.timing.expect_every.unwrap_or_default();
    match &memory.last {
        _ if inputs.now.since(memory.read_at) > BELIEVED_FOR + until_next_run => Vec::new(),
        Some(Ok(reading)) if memory.is_halted() => {
            let finding = Finding::new(Level::Hold, memory.describe(reading));
            vec![if memory.is_being_mended { finding } else { finding.paged_as(Cause::Memory) }]
        }
        Some(Err(why)) => {
            vec![Finding::new(Level::Warning, format!("cannot read the memory, so it is not watched: {why}"))]
        }
        _ => Vec::new(),
    }
}
