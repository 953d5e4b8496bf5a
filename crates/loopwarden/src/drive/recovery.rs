//! A loop that ended during a halt takes no more readings, so others take them for it.

use loopwarden_core::machine::{Fact, Role, State};

use super::Driver;
use crate::probe::disk::Watchlist;

impl Driver<'_> {
    /// As many readings as a recovery takes, if the loop has ended with its disk in trouble. Another project may have
    /// other lines, so it must be one of ours.
    pub fn readings_for(&self, state: &State) -> Vec<Fact> {
        let troubled: Vec<String> = state.disk.troubled_paths().map(str::to_owned).collect();
        if troubled.is_empty() || state.ended_in() != self.context.project.to_str() {
            return Vec::new();
        }
        let reading = Fact::Disk { volumes: Watchlist::of(self.context).read(&troubled), paced: false };
        vec![reading; self.settings.policy.disk.confirmations.min(100) as usize]
    }

    /// For when this loop has seen the disk recover.
    pub(super) fn release_the_ended(&self) {
        let store = &self.context.store;
        for name in store.loops().into_iter().filter(|name| *name != self.name) {
            let readings = self.readings_for(&store.peek(&store.state_file(&name)));
            if !readings.is_empty() {
                let mut other = Driver::new(self.context, name.clone(), self.context.settings(&name));
                let _ = other.step(Role::Bystander, readings);
            }
        }
    }
}
