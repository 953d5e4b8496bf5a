//! A loop that ended during a halt takes no more readings, so others take them for it.

use anyhow::Result;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::time::Span;
use loopwarden_core::gate::disk::Tier;
use loopwarden_core::state::State;
use loopwarden_core::step::Fact;

use super::Driver;
use super::disk::troubled_paths;
use crate::context::Context;
use crate::store::document::Access;

const MOST_READINGS: u32 = 100;

/// Another project may have other lines, so it must be one of ours.
fn has_ended_here(context: &Context, state: &State) -> bool {
    state.ended_in().is_some_and(|project| context.project.to_str() == Some(project))
}

/// Whether a loop of this project has ended while the disk halted it, and has not recovered since.
pub fn has_ended_in_halt(context: &Context, state: &State) -> bool {
    has_ended_here(context, state) && state.disk.tier() == Tier::Halt
}

impl Driver<'_> {
    /// One reading, if the loop has ended with its disk in trouble.
    pub(super) fn reading_if_ended(&self, state: &State, paced: bool) -> Option<Fact> {
        let troubled = troubled_paths(state);
        if troubled.is_empty() || !has_ended_here(self.context, state) {
            return None;
        }
        Some(Fact::Disk { volumes: self.context.watchlist().read(&troubled), paced })
    }

    /// Gives one reading to a loop whose `state` says that it has ended.
    pub fn read_disk_if_ended(&mut self, paced: bool) -> Result<()> {
        let readings = Vec::from_iter(self.reading_if_ended(&self.state, paced));
        self.step_if_ended(readings)
    }

    /// For when this loop has seen the disk recover. Its readings count for the ended loops too.
    pub fn recover_ended_loops(&self) {
        for (name, state) in self.context.stored_loops().filter(|(name, _)| *name != self.name) {
            let Some(reading) = self.reading_if_ended(&state, false) else { continue };
            let mut settings = self.context.settings(&name);
            let mut readings = vec![reading.clone()];
            if self.has_read_all(&troubled_paths(&state)) {
                readings.resize(settings.policy.disk.confirmations.min(MOST_READINGS) as usize, reading);
                settings.policy.disk.confirm_gap = Span::ZERO;
            }
            let _ = Driver::new(self.context, name, settings).step_if_ended(readings);
        }
    }

    fn has_read_all(&self, paths: &[String]) -> bool {
        let watchlist = self.context.watchlist();
        paths.iter().all(|path| watchlist.paths().iter().any(|watched| watched.as_os_str() == path.as_str()))
    }

    /// A loop that has started again meanwhile takes its own readings.
    fn step_if_ended(&mut self, readings: Vec<Fact>) -> Result<()> {
        if readings.is_empty() {
            return Ok(());
        }
        let context = self.context;
        self.step_with(Access::Update, |state| has_ended_here(context, state).then_some((Role::Bystander, readings)))?;
        Ok(())
    }
}
