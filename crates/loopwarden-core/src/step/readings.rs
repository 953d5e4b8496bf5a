//! Readings of the disk and of the memory.

use super::{Action, Effect, Event, Step};
use crate::base::role::Role;
use crate::gate::ReadingContext;
use crate::gate::disk::{DiskEffect, Volume};
use crate::gate::memory::{Memory, MemoryReading};

impl<'a> Step<'a> {
    fn reading_context(&self, paced: bool) -> ReadingContext<'a> {
        let is_hook = paced && self.role == Role::Bystander;
        ReadingContext {
            policy: &self.policy.disk,
            tick: self.timing.tick,
            time: self.time,
            iteration: self.state.iteration,
            paced,
            can_diagnose: !is_hook,
        }
    }

    pub(super) fn read_disk(&mut self, volumes: &[Volume], paced: bool) {
        let context = self.reading_context(paced);
        let iteration = context.iteration;
        for effect in self.state.disk.read(volumes, &context) {
            self.effects.push(match effect {
                DiskEffect::Sample(sample) => Effect::Sample(sample),
                DiskEffect::Diagnose { path, readable, reason } => Effect::Explain { path, readable, reason },
                DiskEffect::Recovered => Effect::Recovered,
                DiskEffect::TierChanged { tier, reason } => Effect::Record(Event::Disk { tier, iteration, reason }),
            });
        }
        // Whoever reads the disk would read the memory too, so its line has gone from the config.
        if self.policy.memory.is_none() {
            self.state.memory = Memory::default();
        }
    }

    pub(super) fn read_memory(&mut self, reading: &Result<MemoryReading, String>, paced: bool) {
        let Some(policy) = &self.policy.memory else { return };
        let context = self.reading_context(paced);
        self.state.memory.read(reading, policy, self.state.run.is_running(), &context);
    }

    pub(super) fn record_diagnosis(&mut self, news: Option<Vec<String>>) {
        if let Some(findings) = news {
            self.record(Event::Diagnosis { findings });
        }
    }

    pub(super) fn note_reclaim_end(&mut self, failure: Option<&str>) {
        if let Some(reason) = self.state.disk.note_reclaim_end(failure, self.state.iteration, self.time.wall) {
            self.record_action(Action::Reclaim, reason);
        }
    }
}
