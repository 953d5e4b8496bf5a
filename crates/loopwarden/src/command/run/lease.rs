//! The jobs that take an iteration's claim, keep it alive, and settle it.

use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use loopwarden_core::run::{ClaimRequest, Claimant, HeldClaim, JobEnd, JobValue, Settle};
use loopwarden_core::select::{Holder, Lease};

use super::run_context::RunContext;
use crate::claims::{Claims, Unreachable};
use crate::sys::command::{Commands, JobControl};
use crate::sys::console::warn;
use crate::sys::locked;
use crate::{backlog, sys};

/// A renewal gets this long even when the lease is about to run out.
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(200);

fn claimant(run: &RunContext) -> Claimant {
    let config = &run.context.config;
    let holder = run.context.living_holder(run.name.as_str(), false);
    Claimant { holder, ttl: config.ttl(), policy: config.select_policy() }
}

fn end_of_failure(error: &Error) -> JobEnd {
    let why = format!("{error:#}");
    if error.is::<Unreachable>() { JobEnd::Unreachable(why) } else { JobEnd::Failed(why) }
}

pub fn claim(run: &RunContext, mut request: ClaimRequest) -> JobEnd {
    let claimant = claimant(run);
    let since = sys::wall();
    match run.context.claims().transact(|ledger| request.apply(ledger, &claimant, since, sys::wall())) {
        Ok((answer, tasks_before)) => {
            *locked(&run.tasks_before) = tasks_before;
            JobEnd::Passed(answer)
        }
        Err(error) => end_of_failure(&error),
    }
}

/// Renews the claim until the job is cancelled, or the agent has settled it. It fails if the lease is lost.
pub fn keep(run: &RunContext, claim: &HeldClaim, job: &JobControl) -> JobEnd {
    let mut renewals = Renewals::new(run, claim);
    while !job.is_cancelled_within(renewals.time_until_next()) {
        let asked_at = Instant::now();
        match renewals.renew(asked_at) {
            Ok(Lease::Held) => renewals.note_renewal(asked_at),
            Ok(Lease::Ended) => break,
            Ok(Lease::Lost(why)) => return JobEnd::Failed(why),
            Err(error) if renewals.is_past_safe_time() => {
                return JobEnd::Failed(format!("its lease could not be renewed: {error:#}"));
            }
            Err(error) => renewals.warn_once(&error),
        }
    }
    JobEnd::Passed(JobValue::Nothing)
}

pub fn settle(run: &RunContext, settle: &Settle, commands: &Commands) -> JobEnd {
    let context = &run.context;
    let claimant = claimant(run);
    // A backlog that cannot be read now is reported by the next survey.
    let found = settle.attempt.as_ref().and_then(|_| backlog::read(&context.config, &context.project, commands).ok());
    let backlog = found.as_ref().map(|found| &found.backlog);
    let before = locked(&run.tasks_before).clone();
    let settled = context.claims().transact(|ledger| settle.apply(ledger, &claimant, &before, backlog, sys::wall()));
    settled.map_or_else(|error| end_of_failure(&error), JobEnd::Passed)
}

struct Renewals<'a> {
    claims: Box<dyn Claims>,
    claim: &'a HeldClaim,
    holder: Holder,
    period: Duration,
    /// For a lease that ends whether or not we hear of it: how long a renewal holds, and until when the last does.
    trusted_for: Option<Duration>,
    safe_until: Option<Instant>,
    has_warned: bool,
}

impl<'a> Renewals<'a> {
    fn new(run: &RunContext, claim: &'a HeldClaim) -> Self {
        let Claimant { holder, ttl, .. } = claimant(run);
        let trusted_for = holder.trusts_for(ttl).map(Duration::from);
        let age = sys::wall().since(claim.since).into();
        Self {
            claims: run.context.claims(),
            claim,
            period: holder.renews_every(ttl).into(),
            holder,
            trusted_for,
            safe_until: trusted_for.map(|trusted_for| Instant::now() + trusted_for.saturating_sub(age)),
            has_warned: false,
        }
    }

    fn time_until_next(&self) -> Duration {
        match self.safe_until {
            Some(until) => self.period.min(until.saturating_duration_since(Instant::now())),
            None => self.period,
        }
    }

    fn is_past_safe_time(&self) -> bool {
        self.safe_until.is_some_and(|until| Instant::now() >= until)
    }

    fn renew(&mut self, asked_at: Instant) -> Result<Lease> {
        if let Some(until) = self.safe_until {
            self.claims.give_up_at(until.max(asked_at + SHORTEST_ATTEMPT));
        }
        let HeldClaim { pick, since } = self.claim;
        self.claims.transact(|ledger| ledger.renew(&pick.key, &self.holder, *since, sys::wall()))
    }

    fn note_renewal(&mut self, asked_at: Instant) {
        self.safe_until = self.trusted_for.map(|trusted_for| asked_at + trusted_for);
        self.has_warned = false;
    }

    fn warn_once(&mut self, error: &Error) {
        if !self.has_warned {
            warn!("cannot renew the claim on {}: {error:#}", self.claim.pick.key.id);
            self.has_warned = true;
        }
    }
}
