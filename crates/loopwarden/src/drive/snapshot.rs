//! Every loop as it is now. All views are drawn from this.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use loopwarden_core::machine::{Fact, LoopName, Role, State, Status};
use serde::Serialize;

use super::Driver;
use crate::context::Context;
use crate::store::document::Access;
use crate::store::signals::Listing;
use crate::sys;

#[derive(Serialize)]
pub struct Snapshot {
    pub loops: Vec<Status>,
    /// Loops whose state could not be opened. One of them must not hide the others.
    pub errors: Vec<String>,
}

/// Whether the loop's supervisor is still there.
pub fn check_supervisor(state: &State) -> Fact {
    let process = state.supervisor.as_ref().and_then(|supervisor| supervisor.post.process);
    Fact::SupervisorChecked { alive: process.is_some_and(sys::is_alive) }
}

impl Snapshot {
    /// The loops that have a state, a sentinel or a table in the config.
    pub fn names(context: &Context) -> BTreeSet<LoopName> {
        let configured = context.config.r#loop.keys().cloned();
        context.store.loops().into_iter().chain(configured).chain(Listing::of(context.store.dir()).loops()).collect()
    }

    /// It changes nothing.
    pub fn of(context: &Context, names: impl IntoIterator<Item = LoopName>) -> Self {
        let listing = Listing::of(context.store.dir());
        let mut snapshot = Self { loops: Vec::new(), errors: Vec::new() };
        for name in names {
            match look(context, name, &listing) {
                Ok(status) => snapshot.loops.push(status),
                Err(error) => snapshot.errors.push(format!("{error:#}")),
            }
        }
        snapshot
    }
}

fn look(context: &Context, name: LoopName, listing: &Listing) -> Result<Status> {
    let settings = context.settings(&name);
    let mut driver = Driver::new(context, name.clone(), settings.clone());
    let observe = |state: &State| {
        let supervised_with =
            state.supervisor.as_ref().and_then(|supervisor| supervisor.post.signal_dir.as_deref()).map(Path::new);
        let mut facts = listing.sentinels(&name, supervised_with.or(settings.signal_dir())).facts();
        facts.push(check_supervisor(state));
        Some((Role::Bystander, facts))
    };
    driver.step_with(Access::Read, observe, |_| {})?;
    Ok(driver.state.status(&name))
}
