//! What reaches a `run` loop from outside: its operator's commands, its agent's, and other loops' readings.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::role::Role;
use loopwarden_core::run::RunEvent;
use loopwarden_core::step::Fact;

use super::Run;
use crate::referee::Referee;
use crate::world::World;

impl Run {
    pub(super) fn let_people_act(&mut self, world: &mut World, referee: &mut Referee) {
        if let Some(reading) = self.allowance.shared_reading(world) {
            self.command(vec![reading], world, referee);
        }
        let has_agent = self.process.living_agent().is_some();
        match world.draw(0, 2500) {
            _ if world.is_morning || self.process.minutes_since_signal.is_some() => self.answer_pages(world, referee),
            0 => self.pause(Vec::new(), world, referee),
            1 if has_agent => {
                self.truth.has_agent_spoken = true;
                self.pause(vec![Fact::PausedFromInside("it has doubts".into())], world, referee);
            }
            2..=4 if has_agent => {
                self.truth.has_agent_spoken = true;
                self.command(vec![Fact::Message("look at this".into())], world, referee);
            }
            5..=6 => self.command(vec![Fact::Handoff], world, referee),
            7..=12 if self.unread_notes.len() < 5 => {
                let note = format!("note {}.", referee.minute);
                self.unread_notes.push(note.clone());
                self.command(vec![Fact::Tell(note)], world, referee);
            }
            13..=14 => self.suspend(world, referee),
            _ => self.answer_pages(world, referee),
        }
    }

    fn command(&mut self, facts: Vec<Fact>, world: &mut World, referee: &mut Referee) {
        referee.tell(format!("{} is told {facts:?}", self.seat.name));
        self.step_as(Role::Bystander, &facts, world, referee);
    }

    fn pause(&mut self, mut facts: Vec<Fact>, world: &mut World, referee: &mut Referee) {
        referee.note("pause");
        referee.paused.insert(self.seat.name.clone());
        facts.push(Fact::Pause { reason: None });
        self.command(facts, world, referee);
    }

    fn suspend(&mut self, world: &mut World, referee: &mut Referee) {
        referee.note("suspend");
        self.tell(RunEvent::Suspend, world, referee);
    }

    /// Seldom at night, and at once in the morning.
    fn answer_pages(&mut self, world: &mut World, referee: &mut Referee) {
        if self.process.suspended_for > 0 {
            return;
        }
        let name = &self.seat.name;
        let needs_person = |cause| matches!(cause, Cause::Parked | Cause::LostWork | Cause::Stuck);
        let is_paused = referee.paused.contains(name);
        let is_needed = is_paused || referee.incidents_of(name).any(needs_person);
        if !is_needed || !world.is_morning && !world.strikes(if is_paused { 15 } else { 100 }) {
            return;
        }
        let has_lost_commits = std::mem::take(&mut self.truth.has_lost_commits);
        if has_lost_commits && world.strikes(2) {
            return referee.note("commits-recovered");
        }
        referee.paused.remove(name);
        world.ledger.free_parked();
        self.truth.knows_of_lost_commits = false;
        let is_hang_paged = referee.incidents_of(name).any(|cause| cause == Cause::Hung);
        if self.truth.standing_pages.contains(&Cause::Hung) && self.truth.ending.is_none() && !is_hang_paged {
            self.truth.standing_pages = &[];
        }
        self.truth.failures = 0;
        self.truth.failed_afters = 0;
        self.allowance.allow_another_try();
        self.command(vec![Fact::Resume { watched: vec!["/".into()] }], world, referee);
    }
}
