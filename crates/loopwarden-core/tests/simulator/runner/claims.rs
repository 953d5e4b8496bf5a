//! The jobs that use the ledger. The core makes their changes, as it does for the real shell.

use loopwarden_core::base::time::Span;
use loopwarden_core::run::{ClaimRequest, Claimant, Claimed, JobEnd, JobValue, RunEvent, Settle};
use loopwarden_core::select::{Holder, Kind, Lease, SelectPolicy};

use super::Run;
use crate::referee::Referee;
use crate::world::World;

impl Run {
    fn claimant(&self) -> Claimant {
        let holder = Holder { name: self.seat.name.to_string(), ..Holder::default() };
        Claimant { holder, ttl: Span::hours(1), policy: SelectPolicy::default() }
    }

    pub(super) fn claim(&mut self, mut request: ClaimRequest, world: &mut World, referee: &mut Referee) -> JobValue {
        let now = world.now.wall;
        let (answer, tasks_before) = request.apply(&mut world.ledger, &self.claimant(), now, now);
        self.process.tasks_before = tasks_before;
        self.process.has_found_no_work = true;
        if let JobValue::Claim { claimed: Claimed::Work(claim), .. } = &answer {
            referee.tell(format!("{} claims {}", self.seat.name, claim.pick.key.id));
            self.process.has_found_no_work = false;
            self.check_pick(&claim.pick.key, world, referee);
            world.project.note_work_on(&claim.pick.key.id, self.place);
        }
        self.check_false_ticks(&request.work.backlog, world, referee);
        answer
    }

    pub(super) fn renew_lease(&mut self, world: &mut World, referee: &mut Referee) {
        let Some((id, claim)) = &self.process.lease else { return };
        let lease = world.ledger.renew(&claim.pick.key, &self.claimant().holder, claim.since, world.now.wall);
        let Lease::Lost(why) = lease else { return };
        referee.note("lease-lost");
        self.process.events.push_back(RunEvent::JobEnded(*id, JobEnd::Failed(why)));
        self.process.lease = None;
        // It is ended for that, and never gets to be hung.
        if let Some(agent) = &mut self.process.agent {
            agent.silence = 0;
        }
    }

    pub(super) fn settle(&self, settle: &Settle, world: &mut World, referee: &mut Referee) -> JobValue {
        let backlog = world.project.backlog(self.place);
        let before = &self.process.tasks_before;
        let answer = settle.apply(&mut world.ledger, &self.claimant(), before, Some(&backlog), world.now.wall);
        let JobValue::Settled { closed, .. } = &answer else { return answer };

        let project = &mut world.project;
        if let Some(key) = settle.claim.as_ref().map(|claim| &claim.pick.key)
            && key.kind == Kind::Task
            && project.checkout(self.place).ticked.contains(&key.id)
        {
            project.ticked_by.insert(key.id.clone(), self.place);
        }
        for task in closed {
            referee.note("task-closed");
            self.check_closing(&task.id, project.checkout(self.place), referee);
            if !project.checkout(self.place).is_broken {
                project.closed.insert(task.id.clone());
            }
        }
        answer
    }
}
