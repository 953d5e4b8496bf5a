//! A step with a reading of the disk, and of the memory and the usage windows where they matter.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::time::Span;
use loopwarden_core::gate::disk::Volume;
use loopwarden_core::state::State;
use loopwarden_core::step::{Fact, SortedEffects};

use super::Driver;
use super::step::TakenStep;
use crate::probe::memory;
use crate::store::document::Access;

/// Between the readings of a recovery that must happen within one call.
const GAP_WITHIN_ONE_CALL: Duration = Duration::from_millis(100);

pub(super) fn troubled_paths(state: &State) -> Vec<String> {
    state.disk.troubled_paths().map(str::to_owned).collect()
}

/// What a caller brings to a step that reads the disk.
pub struct StepRequest {
    pub access: Access,
    pub role: Role,
    pub facts: Vec<Fact>,
    /// Nobody asked for this reading.
    pub paced: bool,
}

impl Driver<'_> {
    pub fn read_disk(&self) -> Vec<Volume> {
        self.context.watchlist().read(&troubled_paths(&self.state))
    }

    pub fn step_with_disk(&mut self, request: &StepRequest) -> Result<SortedEffects> {
        let taken = self.take_step_with_disk(request)?;
        Ok(self.complete_step_with_disk(request, taken))
    }

    /// The disk is read before the lock is taken. If the stored state then turns out to be in trouble on some other
    /// volume, it is read again with that one.
    pub fn take_step_with_disk(&mut self, request: &StepRequest) -> Result<TakenStep> {
        let mut volumes = self.read_disk();
        let memory = self.settings.policy.memory.as_ref().map(memory::read);
        let mut other_readings = self.shared_usage();
        other_readings.extend(memory.map(|reading| Fact::Memory { reading, paced: request.paced }));
        let mut is_second_try = false;
        loop {
            let mut troubled = Vec::new();
            let observe = |state: &State| {
                troubled = troubled_paths(state);
                let has_them_all = troubled.iter().all(|path| volumes.iter().any(|volume| volume.path == *path));
                if !has_them_all && !is_second_try {
                    return None;
                }
                let mut facts = request.facts.clone();
                Fact::add_disk_reading(&mut facts, volumes, request.paced);
                facts.extend_from_slice(&other_readings);
                Some((request.role, facts))
            };
            if let Some(taken) = self.take_step(request.access, observe)? {
                return Ok(taken);
            }
            volumes = self.context.watchlist().read(&troubled);
            is_second_try = true;
        }
    }

    pub fn complete_step_with_disk(&mut self, request: &StepRequest, taken: TakenStep) -> SortedEffects {
        let effects = self.complete_step(taken);
        if effects.recovered && request.access == Access::Update {
            self.recover_ended_loops();
        }
        effects
    }

    /// For a command that is about to exit. A streak that cannot be saved would start again with every call, and
    /// the halt would never clear; so the rest of its readings are taken now.
    pub fn recover_unsaved(&mut self, role: Role) -> Result<()> {
        let usual_gap = self.settings.policy.disk.confirm_gap;
        self.settings.policy.disk.confirm_gap = Span::ZERO;
        let request = StepRequest { access: Access::Update, role, facts: Vec::new(), paced: false };
        while !self.saved && self.state.disk.is_recovering() {
            thread::sleep(GAP_WITHIN_ONE_CALL);
            self.step_with_disk(&request)?;
        }
        self.settings.policy.disk.confirm_gap = usual_gap;
        Ok(())
    }
}
