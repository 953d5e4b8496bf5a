//! The user's `reclaim` commands: which of them is due, and what each has freed.

use serde::{Deserialize, Serialize};

use super::consumption::{FreeSpace, fall_since, least_noticeable};
use super::watched::WatchedVolume;
use super::{Disk, Tier};
use crate::base::text::{count, excerpt};
use crate::base::time::{Span, Wall};
use crate::base::units::Bytes;

/// A command that has freed nothing waits this long. One that has freed something waits only for another iteration.
const RETRY: Span = Span::mins(30);
const LEAST_NOTICEABLE_INODES: u64 = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reclaim {
    commands: Vec<ReclaimCommand>,
    running: Option<Running>,
    /// A frozen job keeps the commands from running.
    is_blocked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ReclaimCommand {
    line: String,
    last: Option<LastRun>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct LastRun {
    iteration: u64,
    at: Wall,
    has_freed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Running {
    place: usize,
    free: FreeSpace,
    free_inodes: u64,
}

impl Reclaim {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    fn first_ready(&self, iteration: u64, now: Wall) -> Option<usize> {
        let has_waited = |last: LastRun| {
            let was_clock_set_back = now < last.at;
            now.since(last.at) >= RETRY || was_clock_set_back || last.has_freed && last.iteration < iteration
        };
        self.commands.iter().position(|command| command.last.is_none_or(has_waited))
    }
}

impl Disk {
    pub(crate) fn name_reclaim_commands(&mut self, lines: &[String]) {
        let known = std::mem::take(&mut self.reclaim).commands;
        let last_run = |line: &String| known.iter().find(|command| command.line == *line)?.last;
        self.reclaim.commands =
            lines.iter().map(|line| ReclaimCommand { line: line.clone(), last: last_run(line) }).collect();
    }

    /// The place of the command that is to run before this iteration, if one is.
    pub(crate) fn reclaim_due(&self, iteration: u64, now: Wall) -> Option<usize> {
        let place = self.reclaim.first_ready(iteration, now)?;
        self.is_short().then_some(place)
    }

    /// Whether a low disk may yet be mended without a person, or just has been.
    pub(super) fn may_be_reclaimed(&self, upcoming_iteration: u64, now: Wall) -> bool {
        !self.reclaim.is_empty() && (!self.is_short() || self.reclaim.first_ready(upcoming_iteration, now).is_some())
    }

    /// Whether a command is about to run for a halt, or one has run and only the confirmations are missing.
    pub(crate) fn is_halt_being_reclaimed(&self, upcoming_iteration: u64, now: Wall) -> bool {
        let are_all_readable = self.volumes.iter().all(WatchedVolume::is_readable);
        let is_due = self.reclaim_due(upcoming_iteration, now).is_some() && !self.reclaim.is_blocked;
        are_all_readable && (is_due || self.is_recovering_after_reclaim(upcoming_iteration))
    }

    pub(crate) fn is_recovering_after_reclaim(&self, iteration: u64) -> bool {
        let mut runs = self.reclaim.commands.iter().filter_map(|command| command.last);
        self.is_recovering() && runs.any(|last| last.iteration == iteration && last.has_freed)
    }

    /// The one that is running.
    pub(crate) fn reclaim_command(&self) -> Option<&str> {
        Some(&self.reclaim.commands.get(self.reclaim.running.as_ref()?.place)?.line)
    }

    /// A volume is below its warning line, or one more iteration would halt it.
    fn is_short(&self) -> bool {
        let mut readable = self.volumes.iter().filter(|volume| volume.is_readable());
        readable.any(|volume| volume.raw_tier() != Tier::Ok || self.would_halt_within(1, volume))
    }

    fn free_inodes(&self) -> u64 {
        self.worst().and_then(WatchedVolume::inodes).map_or(0, |inodes| inodes.free)
    }

    pub(crate) fn set_reclaim_blocked(&mut self, is_blocked: bool) {
        self.reclaim.is_blocked = is_blocked;
    }

    pub(crate) fn note_reclaim_start(&mut self, place: usize) {
        self.reclaim.running = Some(Running { place, free: self.free_space(), free_inodes: self.free_inodes() });
    }

    /// Returns what the journal says of it.
    pub(crate) fn note_reclaim_end(&mut self, failure: Option<&str>, iteration: u64, now: Wall) -> Option<String> {
        let running = self.reclaim.running.take()?;
        let gain = |volume: &WatchedVolume| {
            let gained = u64::try_from(-fall_since(&running.free, volume)?).ok()?;
            (gained >= least_noticeable(volume.bytes()?)).then(|| (gained, volume.name().to_owned()))
        };
        let inodes = self.free_inodes().saturating_sub(running.free_inodes);
        let freed = match self.volumes.iter().filter_map(gain).max() {
            Some((bytes, volume)) => Some(format!("{} on {volume}", Bytes(bytes))),
            None => (inodes >= LEAST_NOTICEABLE_INODES).then(|| count(inodes, "inode")),
        };
        let command = self.reclaim.commands.get_mut(running.place)?;
        command.last = Some(LastRun { iteration, at: now, has_freed: freed.is_some() });

        let mut text = match freed {
            Some(freed) => format!("`{}` freed {freed}", command.line),
            None => format!("`{}` freed nothing, and is not run again for {RETRY}", command.line),
        };
        if let Some(why) = failure {
            text += &format!("; it failed: {}", excerpt(why, 200));
        }
        Some(text)
    }
}
