//! One step, in its order: lock, step, save, unlock, and only then act.

use std::fs::File;
use std::io;

use anyhow::Result;
use loopwarden_core::agent::event::ClientEvent;
use loopwarden_core::base::role::Role;
use loopwarden_core::gate::unreadable::Subject;
use loopwarden_core::state::State;
use loopwarden_core::step::{Entry, Fact, LadderAction, Marker, SortedEffects, step};

use super::Driver;
use crate::store::document::Access;
use crate::store::journal;
use crate::store::trace::Step;
use crate::sys;
use crate::sys::console::{say, warn};
use crate::view::event;

/// A step whose state has been saved, and whose effects are still to be performed.
#[must_use]
pub struct TakenStep {
    pub effects: SortedEffects,
    role: Role,
    /// `None` for a look, which saves and performs nothing.
    saving: Option<Saving>,
}

struct Saving {
    result: io::Result<()>,
    file: Option<File>,
    has_gate_changed: bool,
    has_posted_pages: bool,
    has_read_usage: bool,
}

impl Driver<'_> {
    /// `observe` runs under the lock and must be quick. It gives the role and the facts, or calls the step off.
    pub fn step_with(
        &mut self,
        access: Access,
        observe: impl FnOnce(&State) -> Option<(Role, Vec<Fact>)>,
    ) -> Result<Option<SortedEffects>> {
        let taken = self.take_step(access, observe)?;
        Ok(taken.map(|taken| self.complete_step(taken)))
    }

    /// The first half of a step. Whatever is urgent belongs between this and [`complete_step`](Self::complete_step).
    pub(super) fn take_step(
        &mut self,
        access: Access,
        observe: impl FnOnce(&State) -> Option<(Role, Vec<Fact>)>,
    ) -> Result<Option<TakenStep>> {
        let known = self.saved_version.take();
        let (mut document, stored) = self.context.store.reopen::<State>(&self.file, access, known)?;
        let is_stale = stored.as_ref().is_some_and(|stored| self.is_ahead_of(stored));
        let newer = stored.filter(|_| !is_stale);
        let Some((role, mut facts)) = observe(newer.as_ref().unwrap_or(&self.state)) else { return Ok(None) };
        if let Some(newer) = newer {
            self.state = newer;
        }
        if let Some(detail) = &document.damage
            && !document.is_unreadable
            && self.saved
        {
            facts.insert(0, Fact::StateDamaged { detail: detail.clone() });
        }

        // `run` looks for these itself.
        if role == Role::Watcher || facts.iter().any(|fact| matches!(fact, Fact::SupervisorChecked { .. })) {
            facts.extend(sys::orphans::look(&self.state.run.processes));
        }
        facts.extend(self.faults_of(&document, access, is_stale));
        if let Some(address) = self.address_to_leave(role, &facts) {
            self.state.address = address;
        }

        let was_halted_by = self.state.halted_by(self.state.now());
        let last = self.state.clock.last;
        let effects = step(&mut self.state, role, &facts, &self.settings.policy, sys::now());
        let eventful = !effects.is_empty();
        let mut effects = SortedEffects::from(effects);
        let is_first_step = !self.stepped;
        // A state that began as the default must never replace the real one.
        self.stepped = access == Access::Update && !self.state.unreadable.has(Subject::State);
        if access == Access::Read {
            return Ok(Some(TakenStep { effects, role, saving: None }));
        }

        if document.why_unsavable().is_some() {
            self.page_unreadable_once(&mut effects);
        } else if is_first_step {
            self.resolve_unreadable(&mut effects);
        }
        // Before the save: a crash in between then repeats a page, and does not lose one.
        let has_posted_pages = self.post_pages(&effects);
        let result = document.save(&self.state);
        self.saved_version = result.is_ok().then(|| document.version());
        let has_read_usage = facts.iter().any(|fact| matches!(fact, Fact::Said(ClientEvent::Usage(_))));
        // Under the lock, so that the trace has the steps in their order.
        let traced =
            Step { name: &self.name, role, facts, eventful, last, state: &self.state, settings: &self.settings };
        self.recorder.record(&self.context.store, traced);
        let file = document.release();
        let has_gate_changed = was_halted_by != self.state.halted_by(self.state.now());
        let saving = Saving { result, file, has_gate_changed, has_posted_pages, has_read_usage };
        Ok(Some(TakenStep { effects, role, saving: Some(saving) }))
    }

    /// A loop's clock never runs backwards, so a file that is behind us has lost what we know.
    fn is_ahead_of(&self, stored: &State) -> bool {
        let is_wiped = stored.clock.last.is_none();
        let is_older = stored.clock.reading < self.state.clock.reading;
        let lacks_last_step = !self.saved && stored.clock.reading == self.state.clock.reading;
        self.stepped && (is_wiped || is_older || lacks_last_step)
    }

    /// Performs the effects that all commands share, and returns them all.
    pub fn complete_step(&mut self, TakenStep { effects, role, saving }: TakenStep) -> SortedEffects {
        let Some(saving) = saving else { return effects };
        let store = &self.context.store;
        if let Err(error) = &saving.result
            && self.saved
        {
            warn!("cannot save {}: {error}", self.file.display());
        }
        self.saved = saving.result.is_ok();

        match &effects.marker {
            Some(Marker::Write(reason)) => store.set_hang_marker(&self.name, Some(reason)),
            Some(Marker::Remove) => store.set_hang_marker(&self.name, None),
            None => {}
        }
        if effects.recovered {
            store.refill();
        }
        self.write_journal(&effects.entries, role);
        if saving.has_read_usage {
            self.share_usage();
        }

        // Ten times the cost of a save, so only for what must outlast a power cut.
        let restarts = effects.ladder.iter().any(|action| matches!(action, LadderAction::Restart { .. }));
        if let Some(file) = saving.file
            && (saving.has_gate_changed || restarts)
        {
            let _ = file.sync_data();
        }
        if saving.has_posted_pages {
            store.sync_outbox();
        }
        effects
    }

    fn write_journal(&self, entries: &[Entry], role: Role) {
        let name = &self.name;
        let now = self.state.now();
        let mut lines = String::new();
        for entry in entries {
            match entry {
                Entry::Event(recorded) => {
                    lines += &journal::line(name, now, recorded);
                    if event::is_news(recorded, role) {
                        say!("{name}: {}", event::describe(recorded));
                    }
                }
                Entry::Page(page) => {
                    lines += &journal::line(name, now, &event::Paged::new(name, page));
                    say!("{name}: {}", event::describe_page(page));
                }
                Entry::Sample(sample) if self.records_space => lines += &journal::line(name, now, sample),
                Entry::Sample(_) => {}
            }
        }
        if lines.is_empty() {
            return;
        }
        let store = &self.context.store;
        if let Err(error) = store.append_to_journal(&lines)
            && self.saved
        {
            warn!("cannot write the journal in {}: {error}", store.dir().display());
        }
    }
}
