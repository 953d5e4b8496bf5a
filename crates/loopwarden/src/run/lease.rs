//! An iteration's claim, kept alive while it runs.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;

use anyhow::Result;
use loopwarden_core::machine::Fact;
use loopwarden_core::machine::select::{Holder, Lease, Pick, Settlement};
use loopwarden_core::machine::time::{Span, Wall};

use crate::context::Context;
use crate::sys;
use crate::view::console::warn;

/// A machine that wakes from sleep learns within this time whether its claim still stands.
const LONGEST_BETWEEN_RENEWALS: Span = Span::secs(30);

pub struct Leased {
    pub pick: Pick,
    holder: Holder,
    since: Wall,
    /// Dropping it ends the renewals.
    _renewing: Sender<()>,
}

impl Leased {
    /// `findings` hears of it if another holder takes over.
    pub fn keep(context: &Context, pick: Pick, holder: Holder, since: Wall, findings: Sender<Fact>) -> Result<Self> {
        let (renewing, stop) = mpsc::channel();
        let (claims, key, own) = (context.claims(), pick.key.clone(), holder.clone());
        let period = context.config.ttl().divided_by(3).min(LONGEST_BETWEEN_RENEWALS);
        thread::Builder::new().spawn(move || {
            while stop.recv_timeout(period.into()) == Err(RecvTimeoutError::Timeout) {
                match claims.transact(|ledger| ledger.renew(&key, &own, since, sys::wall())) {
                    Ok(Lease::Held) => {}
                    Ok(Lease::Ended) => return,
                    Ok(Lease::Lost(holder)) => return drop(findings.send(Fact::LeaseLost(holder))),
                    Err(error) => warn!("cannot renew the claim on {}: {error:#}", key.id),
                }
            }
        })?;
        Ok(Self { pick, holder, since, _renewing: renewing })
    }

    /// If the agent has called `done` itself, its word stands.
    pub fn settle(self, context: &Context, outcome: Settlement) {
        let (key, policy) = (&self.pick.key, context.config.select_policy());
        let settled = context.claims().transact(|ledger| {
            if ledger.renew(key, &self.holder, self.since, sys::wall()) == Lease::Held {
                let _ = ledger.settle(key, &self.holder, outcome, &policy, sys::wall());
            }
            ledger.release_all(&self.holder);
        });
        if let Err(error) = settled {
            warn!("cannot settle the claim on {}: {error:#}", key.id);
        }
    }
}
