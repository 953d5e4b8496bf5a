//! Gathering a [`Snapshot`].

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use loopwarden_core::alert::outbox::Route;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::select::Coverage;
use loopwarden_core::select::Key;
use loopwarden_core::select::Kind;
use loopwarden_core::select::Ledger;
use loopwarden_core::state::State;
use loopwarden_core::status::Status;
use loopwarden_core::step::Fact;

use super::{Driver, check_supervisor};
use crate::config::LoopTable;
use crate::config::target::Target;
use crate::config::work::LaneTable;
use crate::context::Context;
use crate::probe::branch::branch_of;
use crate::store::document::Access;
use crate::store::signals::Listing;
use crate::store::tick::Tick;
use crate::view::snapshot::Selection;
pub use crate::view::snapshot::Snapshot;
use crate::view::snapshot::{LaneStatus, Watcher};
use crate::{probe, sys};

impl Snapshot {
    /// The loops that have a state, a sentinel or a table in the config.
    pub fn names(context: &Context) -> BTreeSet<LoopName> {
        let is_glob = |table: &LoopTable| table.tmux.as_ref().is_some_and(Target::is_glob);
        let configured = context.config.r#loop.iter().filter(|(_, table)| !is_glob(table));
        let configured = configured.map(|(name, _)| name.clone());
        context.store.loops().into_iter().chain(configured).chain(Listing::of(context.store.dir()).loops()).collect()
    }

    /// Everything but the loops.
    pub fn empty(context: &Context) -> Self {
        Self::without_loops(context, &context.ledger_for_coverage())
    }

    /// It changes nothing.
    pub fn of(context: &Context, names: impl IntoIterator<Item = LoopName>) -> Self {
        let mut snapshot = Self::empty(context);
        snapshot.add_loops(context, names);
        snapshot
    }

    /// Likewise, with the ledger that its lanes were judged by, so that a caller need not wait for etcd again. A
    /// project without work has no ledger.
    pub fn with_ledger(context: &Context, names: impl IntoIterator<Item = LoopName>) -> (Self, Option<Result<Ledger>>) {
        let ledger = context.config.has_work().then(|| context.claims().read());
        let mut snapshot = match &ledger {
            Some(Ok(ledger)) => Self::without_loops(context, ledger),
            // Coverage fails open.
            _ => Self::without_loops(context, &Ledger::default()),
        };
        snapshot.add_loops(context, names);
        (snapshot, ledger)
    }

    fn without_loops(context: &Context, ledger: &Ledger) -> Self {
        let watcher = context
            .store
            .last_tick()
            .map(|Tick { at, process, .. }| Watcher { last_tick: at, running: process.map(sys::is_alive) });
        Self {
            loops: Vec::new(),
            selection: Selection::All,
            watcher,
            errors: context.store.check_loops_readable().err().iter().map(|error| format!("{error:#}")).collect(),
            outbox: context.store.undelivered(),
            channels: context.config.routes().iter().map(|route| Route::name_in(&route.id).into()).collect(),
            lanes: context.config.lane.iter().map(|(name, table)| read_lane(name, table, ledger)).collect(),
        }
    }

    fn add_loops(&mut self, context: &Context, names: impl IntoIterator<Item = LoopName>) {
        let listing = Listing::of(context.store.dir());
        for name in names {
            match read_loop(context, name, &listing) {
                Ok(status) => self.loops.push(status),
                Err(error) => self.errors.push(format!("{error:#}")),
            }
        }
    }
}

/// A lane is covered while its artifact is fresh, and also while its timer is running.
pub fn read_lane(name: &str, table: &LaneTable, ledger: &Ledger) -> LaneStatus {
    let cover = table.cover(name, ledger);
    let now = sys::wall();
    let key = Key { id: name.into(), kind: Kind::Lane };
    let running_timer = ledger.live(now).find(|(held, holder, _)| **held == key && holder.timer);
    let (covered, reason, until) = match (cover.as_ref().map(|cover| cover.judge(now)), running_timer) {
        (Some(Coverage::Covered { reason, until }), _) => (true, reason, Some(until.whole())),
        (_, Some((_, timer, _))) => (true, format!("{} is running it now", timer.name), None),
        (Some(Coverage::Stale(reason) | Coverage::Unproven(reason)), None) => (false, reason, None),
        (None, None) => (false, "no timer covers it".into(), None),
    };
    let last_run = cover.as_ref().and_then(|cover| cover.ran(now));
    let artifact_age = last_run.map(|ran| Duration::from(now.since(ran)).as_secs());
    LaneStatus { lane: name.into(), unit: cover.map(|cover| cover.unit), covered, reason, artifact_age, until }
}

fn read_loop(context: &Context, name: LoopName, listing: &Listing) -> Result<Status> {
    let settings = context.settings(&name);
    let mut driver = Driver::new(context, name.clone(), settings.clone());
    let observe = |state: &State, mut facts: Vec<Fact>| {
        let supervisor = state.supervisor_info();
        let supervised_with = supervisor.and_then(|info| info.signal_dir.as_deref()).map(Path::new);
        facts.extend(listing.sentinels(&name, supervised_with.or(settings.signal_dir())).facts());
        facts.push(check_supervisor(state));
        // A watcher of many loops records a healthy heartbeat only now and then.
        if let Some(file) = &settings.keys.heartbeat
            && supervisor.is_some_and(|info| info.round.is_some())
        {
            facts.extend(probe::past_heartbeat(&file.0));
        }
        Some((Role::Bystander, facts))
    };
    driver.step_with(Access::Read, |state| observe(state, Vec::new()))?;
    // Nobody else may be reading the disk for it. This is the one reading that `gate --peek` would add.
    if let Some(reading) = driver.reading_if_ended(&driver.state, false) {
        driver.step_with(Access::Read, |state| observe(state, vec![reading]))?;
    }
    let mut status = driver.state.status(&name);
    status.branch =
        driver.state.project().and_then(|project| branch_of(Path::new(project), &context.config.commands()));
    Ok(status)
}
