//! From a step's pages to the outbox.

use loopwarden_core::alert::outbox::{self, Route};
use loopwarden_core::base::role::Role;
use loopwarden_core::state::Address;
use loopwarden_core::step::{Fact, SortedEffects};

use super::Driver;
use crate::config;

impl Driver<'_> {
    /// The channels of our own config, and those of the loop's own.
    pub fn routes(&self) -> Vec<Route> {
        let mut routes = self.context.config.routes();
        let of_supervisor = self.state.supervisor_info().into_iter().flat_map(|info| &info.routes);
        for route in of_supervisor.chain(&self.state.address.routes) {
            if routes.iter().all(|known| known.id != route.id) {
                routes.push(route.clone());
            }
        }
        routes
    }

    /// A command that works for the loop says where its pages go, also for when that command is over.
    pub(super) fn address_to_leave(&self, role: Role, facts: &[Fact]) -> Option<Address> {
        let asks_its_own_gate = facts.contains(&Fact::Iteration) && self.state.supervisor.is_none();
        if role == Role::Bystander && !asks_its_own_gate {
            return None;
        }
        let dir = self.context.store.dir();
        let is_default = config::default_state_dir().is_some_and(|default| default == dir);
        let state_dir = (!is_default).then(|| dir.to_string_lossy().into_owned());
        Some(Address { routes: self.context.config.routes(), state_dir })
    }

    /// On a watcher's first tick, the other loops have no state yet.
    fn has_other_loops(&self) -> bool {
        let pane = self.state.supervisor_info().and_then(|info| info.pane.as_ref());
        let is_of_glob = pane.is_some_and(|pane| pane.pattern != pane.target);
        is_of_glob || self.context.config.r#loop.len() > 1 || self.context.store.has_several_loops()
    }

    /// Says whether there was anything to post.
    pub(super) fn post_pages(&self, effects: &SortedEffects) -> bool {
        if effects.pages().next().is_none() {
            return false;
        }
        let routes = self.routes();
        if routes.is_empty() {
            return false;
        }
        let gather = outbox::gather(self.state.timing.tick, self.has_other_loops());
        for page in effects.pages() {
            self.context.store.post(&routes, &self.state.notification(&self.name, page), gather);
        }
        true
    }
}
