//! What the jobs that claim and settle do to the ledger. The shell only makes each change atomic.

use super::{Claimed, HeldClaim, JobValue};
use crate::base::time::{Span, Wall};
use crate::review::deleted_tasks;
use crate::select::{
    Attempt, Backlog, ClosedTask, Holder, Kind, Lease, Ledger, Remaining, SelectPolicy, Settlement, Work,
};

/// The loop that claims.
pub struct Claimant {
    pub holder: Holder,
    pub ttl: Span,
    pub policy: SelectPolicy,
}

#[derive(Debug)]
pub struct ClaimRequest {
    pub work: Work,
    /// No lane is claimed once no task is left.
    pub only_for_tasks: bool,
    /// The tasks whose ticks have turned out to rest on broken work, since they were last looked at.
    pub to_reopen: Vec<String>,
}

/// The backlog as of a claim, to compare with after the iteration.
#[derive(Clone, Debug, Default)]
pub struct TasksBefore {
    open: Vec<String>,
    count: usize,
}

#[derive(Debug)]
pub struct Settle {
    /// With none, give back whatever a cancelled [`Job::Claim`](super::Job::Claim) may have taken.
    pub claim: Option<HeldClaim>,
    pub settlement: Settlement,
    /// With one, read the backlog again and note what has become of the tasks.
    pub attempt: Option<Attempt>,
}

impl ClaimRequest {
    /// `since` is when the job began.
    pub fn apply(&mut self, ledger: &mut Ledger, by: &Claimant, since: Wall, now: Wall) -> (JobValue, TasksBefore) {
        let work = &mut self.work;
        ledger.reopen(&self.to_reopen, &work.backlog, &by.holder, now);
        let remaining = ledger.remaining(&work.backlog, now);
        if self.only_for_tasks && remaining != Remaining::Work {
            work.lanes.clear();
        }
        let claim = if self.only_for_tasks { Work::claim_without_idling } else { Work::claim };
        let ranking = claim(work, ledger, &by.holder, by.ttl, &by.policy, now);
        let claimed = match ranking.pick() {
            Some(pick) => Claimed::Work(HeldClaim { pick, since }),
            None => Claimed::Nothing(ranking.why_nothing()),
        };
        // The warnings about artifacts have gone out as notices.
        let warnings = [work.warnings.clone(), work.backlog.faults()].concat();
        let answer = JobValue::Claim { claimed, warnings, parked: ledger.attempts.parked(&work.backlog), remaining };
        (answer, TasksBefore { open: ledger.attempts.open_ids(&work.backlog), count: work.backlog.len() })
    }
}

impl Settle {
    /// `backlog` is as the iteration has left it, or `None` if it cannot be read.
    pub fn apply(
        &self,
        ledger: &mut Ledger,
        by: &Claimant,
        before: &TasksBefore,
        backlog: Option<&Backlog>,
        now: Wall,
    ) -> JobValue {
        let (Some(attempt), Some(backlog)) = (&self.attempt, backlog) else {
            self.end_claim(ledger, by, None, &[], now);
            return JobValue::Nothing;
        };
        let closed = ledger.note_attempt(attempt, &before.open, backlog, &by.holder, now);
        self.end_claim(ledger, by, Some(backlog), &closed, now);
        JobValue::Settled {
            closed,
            deleted: deleted_tasks(&before.open, before.count, backlog),
            parked: ledger.attempts.parked(backlog),
            remaining: ledger.remaining(backlog, now),
        }
    }

    /// If the agent has called `done` itself, its word on the claim stands.
    fn end_claim(
        &self,
        ledger: &mut Ledger,
        by: &Claimant,
        backlog: Option<&Backlog>,
        closed: &[ClosedTask],
        now: Wall,
    ) {
        if let Some(HeldClaim { pick, since }) = &self.claim
            && ledger.renew(&pick.key, &by.holder, *since, now) == Lease::Held
        {
            // However the iteration ended, a loop that read the backlog a moment ago must hear that the task is done.
            let is_closed = pick.key.kind == Kind::Task && closed.iter().any(|task| task.id == pick.key.id);
            let settlement = if is_closed { Settlement::Productive } else { self.settlement };
            let order = backlog.map(|backlog| backlog.order).unwrap_or_default();
            let _ = ledger.settle(&pick.key, &by.holder, settlement, &by.policy.for_work(&pick.key, order), now);
        }
        ledger.release_all(&by.holder);
    }
}
