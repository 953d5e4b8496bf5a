//! The command that `run` starts, and what it does to the project.

use loopwarden_core::agent::event::ClientEvent;
use loopwarden_core::iteration::{Exit, StopReason};
use loopwarden_core::run::{JobValue, Launch, RunEvent, TreeAction};
use loopwarden_core::select::{Key, Kind};

use super::Run;
use crate::project::HARD_TASK;
use crate::referee::Referee;
use crate::truth::SIGTERM;
use crate::world::World;

#[derive(Default)]
pub struct Agent {
    /// `None` if it is only to make verify pass.
    pub key: Option<Key>,
    pub began_in_morning: bool,
    /// The minutes of work that are left. After them it exits, or hangs.
    left: u32,
    pub will_hang: bool,
    pub is_frozen: bool,
    pub has_exited: bool,
    /// It has printed something that no step has seen.
    pub has_output: bool,
    /// The minutes that it has hung while it could run, and those for which it is not to be ended all the same.
    pub silence: u32,
    pub grace: u32,
    pub stopped_for: Option<StopReason>,
    /// What it has said that no step has seen.
    pub said: Vec<ClientEvent>,
    pub is_limited: bool,
    pub has_committed: bool,
    pub has_dropped_commits: bool,
}

impl Run {
    pub(super) fn launch(&mut self, launch: Launch, world: &mut World, referee: &mut Referee) -> JobValue {
        self.check_launch(&launch, referee);
        let said = self.allowance.launch(launch.command, world, referee);
        let is_limited = matches!(said[..], [ClientEvent::Fails(_)]);
        self.checkout_before.clone_from(world.project.checkout(self.place));
        self.process.agent = Some(Agent {
            key: launch.pick.map(|pick| pick.key),
            began_in_morning: world.is_morning,
            left: if is_limited { 1 } else { world.draw(1, if world.is_morning { 8 } else { 40 }) },
            will_hang: !is_limited && world.strikes(7),
            said,
            is_limited,
            ..Agent::default()
        });
        JobValue::Launched { attended: false }
    }

    pub(super) fn let_agent_work(&mut self, world: &mut World, referee: &mut Referee) {
        let Some(agent) = &mut self.process.agent else { return };
        if agent.is_frozen || agent.has_exited {
            return;
        }
        agent.grace = agent.grace.saturating_sub(1);
        if agent.left == 0 {
            agent.silence += u32::from(!referee.paused.contains(&self.seat.name));
            return;
        }
        agent.left -= 1;
        agent.has_output = true;
        if agent.is_limited {
            return self.exit(Exit { exit_code: Some(1), ..Exit::default() });
        }
        self.minutes_worked += 1;
        world.project.checkout_mut(self.place).content = referee.minute.into();
        if agent.left > 0 {
            return;
        }
        agent.commit(self.place, world, referee);
        if !agent.will_hang {
            self.exit(Exit { exit_code: Some(0), ..Exit::default() });
        }
    }

    fn exit(&mut self, exit: Exit) {
        if let Some(agent) = self.process.agent.as_mut().filter(|agent| !agent.has_exited) {
            agent.has_exited = true;
            self.process.events.extend([RunEvent::Exited(exit), RunEvent::TreeGone]);
        }
    }

    pub(super) fn signal_agent(&mut self, action: TreeAction, referee: &mut Referee) {
        let agent = self.process.agent.as_mut().unwrap();
        match action {
            TreeAction::Freeze => {
                referee.note("freeze");
                agent.is_frozen = true;
            }
            TreeAction::Thaw => agent.is_frozen = false,
            TreeAction::Terminate | TreeAction::Forward(_) | TreeAction::Kill => {
                self.exit(Exit { signal: Some(SIGTERM), ..Exit::default() });
            }
        }
    }
}

impl Agent {
    fn commit(&mut self, place: usize, world: &mut World, referee: &mut Referee) {
        self.has_committed = true;
        let has_worktrees = world.project.has_worktrees;
        if !world.strikes(2) {
            let checkout = world.project.checkout_mut(place);
            checkout.is_broken = false;
            checkout.false_ticks.clear();
        }
        if has_worktrees && world.strikes(7) {
            referee.note("agent-breaks");
            world.project.checkout_mut(place).is_broken = true;
        }
        if let Some(Key { id, kind: Kind::Task }) = &self.key
            && (world.is_morning || id != HARD_TASK && !world.strikes(3))
        {
            referee.tell(format!("the agent ticks {id}"));
            world.project.tick(id, place);
        }
        if world.strikes(40) {
            referee.note("agent-deletes-task");
            world.project.delete_last_task(place);
        }
        self.has_dropped_commits = has_worktrees && world.strikes(40);
    }
}
