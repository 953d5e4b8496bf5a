//! A project's claims, cool-downs and recent picks. All of them fail open.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::claim::SKEW;
use super::cool_down::CoolDown;
use super::{
    Attempt, Attempts, Backlog, Claim, ClosedTask, FinishedTasks, Holder, Key, Kind, Lease, SelectPolicy, Settlement,
};
use crate::base::list::keep_last;
use crate::base::time::{Span, Wall};

const MOST_PICKS: usize = 8;
const PICKS_COUNT_FOR: Span = Span::hours(24);
/// Each older pick weighs this much of the one after it.
const FADE: f64 = 0.75;
const MOST_COOL_DOWNS: usize = 1000;

/// The stored form of this is a released format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    claims: Vec<Claim>,
    #[serde(rename = "rests")]
    pub(super) cool_downs: Vec<CoolDown>,
    /// The lanes that were last claimed, oldest first.
    picks: Vec<(String, Wall)>,
    /// When `cover` last succeeded for each lane, where other hosts cannot see the artifact.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    covers: BTreeMap<String, Wall>,
    #[serde(skip_serializing_if = "Attempts::is_empty")]
    pub attempts: Attempts,
    #[serde(skip_serializing_if = "FinishedTasks::is_empty")]
    pub finished: FinishedTasks,
}

impl Ledger {
    /// Drops the claims of the dead, and what is too old to matter.
    pub fn tidy(&mut self, is_dead: impl Fn(&Holder) -> bool, now: Wall) {
        self.claims.retain(|claim| claim.is_worth_keeping(now) && !is_dead(&claim.holder));
        self.cool_downs.retain(|cool_down| cool_down.is_worth_keeping(now));
        keep_last(&mut self.cool_downs, MOST_COOL_DOWNS);
        self.picks.retain(|(_, at)| now.since(*at) < PICKS_COUNT_FOR);
        self.attempts.tidy(now);
        self.finished.tidy(is_dead, now);
    }

    /// `backlog` is as the iteration has left it. Returns the tasks that it has closed for good.
    pub fn note_attempt(
        &mut self,
        attempt: &Attempt,
        open_before: &[String],
        backlog: &Backlog,
        holder: &Holder,
        now: Wall,
    ) -> Vec<ClosedTask> {
        // A tick that does not count yet is this loop's to make good, so no other is offered the task.
        for id in open_before {
            self.finished.note(id, backlog, holder, attempt.has_committed, now);
        }
        self.attempts.note(attempt, open_before, backlog, now)
    }

    /// `holder`'s ticks of these tasks rest on broken work. A tick that has been merged from another loop stands.
    pub(crate) fn reopen(&mut self, ids: &[String], backlog: &Backlog, holder: &Holder, now: Wall) {
        for task in ids.iter().filter_map(|id| backlog.task(id)) {
            if !self.finished.is_work_of_another(&task, holder) {
                // Nobody saw whether it was committed. If it were noted as not, no merge would ever count.
                self.finished.note(&task.id, backlog, holder, true, now);
                self.attempts.reopen(&task, now);
            }
        }
    }

    /// Frees the parked tasks, also from their cool-downs, and returns their ids.
    pub fn free_parked(&mut self) -> Vec<String> {
        let freed = self.attempts.free_parked();
        self.cool_downs.retain(|cool_down| cool_down.key.kind != Kind::Task || !freed.contains(&cool_down.key.id));
        freed
    }

    /// For a back end that stores each claim by itself.
    pub fn take_claims(&mut self) -> Vec<Claim> {
        std::mem::take(&mut self.claims)
    }

    pub fn add_leased(&mut self, claim: Claim) {
        self.claims.push(claim.into_leased());
    }

    pub fn note_cover(&mut self, lane: &str, now: Wall) {
        self.covers.insert(lane.into(), now);
    }

    /// Another host's clock may be a little ahead.
    pub fn covered_at(&self, lane: &str, now: Wall) -> Option<Wall> {
        self.covers.get(lane).filter(|at| **at <= now + SKEW).map(|at| now.min(*at))
    }

    /// Every live claim, with its holder and the time that it has left.
    pub fn live(&self, now: Wall) -> impl Iterator<Item = (&Key, &Holder, Span)> {
        self.claims.iter().filter_map(move |claim| Some((&claim.key, &claim.holder, claim.left(now)?)))
    }

    pub fn held_by(&self, holder: &Holder, now: Wall) -> Option<&Key> {
        self.live(now).find(|(_, own, _)| own.is(holder)).map(|(key, ..)| key)
    }

    /// Why `asker` cannot have this, if another holds it.
    pub fn rival(&self, key: &Key, asker: &Holder, now: Wall) -> Option<String> {
        let (_, holder, left) = self.live(now).find(|(own, holder, _)| *own == key && !holder.is(asker))?;
        if holder.timer {
            Some(format!("{} is running it now", holder.name))
        } else {
            Some(format!("claimed by {}, whose lease ends in {left}", holder.name))
        }
    }

    /// A holder has one claim at a time, so this ends any other.
    pub fn claim(&mut self, key: &Key, holder: &Holder, ttl: Span, now: Wall) -> Result<(), String> {
        if let Some(why) = self.rival(key, holder, now) {
            return Err(why);
        }
        let is_new_pick = key.kind == Kind::Lane && !holder.timer && self.held_by(holder, now) != Some(key);
        if is_new_pick {
            self.picks.push((key.id.clone(), now));
            keep_last(&mut self.picks, MOST_PICKS);
        }
        let mut claim = Claim::new(key.clone(), holder.clone(), ttl, now);
        // An agent that asks again from within `run` must neither cut the claim loose from that process, nor shorten
        // the lease that it counts on.
        if let Some(earlier) = self.claims.iter().find(|earlier| earlier.key == *key && earlier.holder.is(holder))
            && earlier.holder.process.is_some()
        {
            claim.ttl = ttl.max(earlier.ttl);
            if claim.holder.process.is_none() {
                claim.holder.process = earlier.holder.process.clone();
            }
        }
        self.release_all(holder);
        self.claims.retain(|other| other.key != *key);
        self.claims.push(claim);
        Ok(())
    }

    pub fn release_all(&mut self, holder: &Holder) {
        self.claims.retain(|claim| !claim.holder.is(holder));
    }

    /// Renews a claim that was taken at `since`, if it still stands.
    pub fn renew(&mut self, key: &Key, holder: &Holder, since: Wall, now: Wall) -> Lease {
        let is_settled = self.cool_downs.iter().any(|cool_down| cool_down.settles(key, holder, since));
        // A shared claim leaves no trace when it runs out, and another host may have come and gone since.
        let has_lapsed = holder.site.is_some() && !is_settled && self.held_by(holder, now).is_none();
        let settler = self.cool_downs.iter().find_map(|cool_down| cool_down.settler_since(key, since));
        match self.claims.iter_mut().find(|claim| claim.key == *key) {
            Some(claim) if claim.holder.is(holder) => {
                claim.renew(now);
                Lease::Held
            }
            Some(claim) if !is_settled => {
                Lease::Lost(format!("its lease ran out, and {} has the work now", claim.holder.name))
            }
            None if !is_settled && let Some(other) = settler => {
                Lease::Lost(format!("its lease ran out, and {other} has had the work since"))
            }
            None if has_lapsed => Lease::Lost("its lease ran out".into()),
            _ => Lease::Ended,
        }
    }

    /// Ends the claim, if there is one, and returns the cool-down that follows.
    pub fn settle(
        &mut self,
        key: &Key,
        holder: &Holder,
        outcome: Settlement,
        policy: &SelectPolicy,
        now: Wall,
    ) -> Result<Span, String> {
        if let Some(why) = self.rival(key, holder, now) {
            return Err(why);
        }
        self.claims.retain(|claim| claim.key != *key);
        if outcome == Settlement::Released {
            return Ok(Span::ZERO);
        }
        let earlier = self.cool_downs.iter().rfind(|earlier| earlier.key == *key);
        let earlier_dry_passes = earlier.map_or(0, |earlier| earlier.dry_passes);
        let cool_down = CoolDown::new(key, holder, outcome, earlier_dry_passes, policy, now);
        let length = cool_down.length;
        self.cool_downs.retain(|earlier| earlier.key != *key);
        self.cool_downs.push(cool_down);
        Ok(length)
    }

    /// The project's last piece of work, if it came up dry.
    pub(super) fn just_dry(&self) -> Option<&Key> {
        self.cool_downs.last().filter(|last| last.is_dry()).map(|last| &last.key)
    }

    pub(super) fn penalty(&self, lane: &str, policy: &SelectPolicy) -> f64 {
        let mut penalty = 0.0;
        let mut weight = policy.recency_penalty;
        for (picked, _) in self.picks.iter().rev() {
            if picked == lane {
                penalty += weight;
            }
            weight *= FADE;
        }
        penalty
    }
}
