//! Every candidate in its order. The reason that each has won, lost or is out is only written when it is asked for.

use std::collections::{HashMap, HashSet};

use super::choose::why_nothing;
use super::offer::Offer;
use super::prompt::prompt_for;
use super::rank::{LANE_TIER, Ranked, merits_of_lane, merits_of_task, tier_of};
use super::{Candidate, Holder, Key, Kind, Lane, Ledger, Pick, SelectPolicy, Task, Work};
use crate::base::time::Wall;

pub struct Ranking<'a> {
    work: &'a Work,
    offer: Offer<'a>,
    ledger: Ledger,
    holder: Holder,
    policy: SelectPolicy,
    now: Wall,
    own: Option<Key>,
    claimed: HashSet<Key>,
    /// The index of each in the ledger.
    cool_downs: HashMap<Key, usize>,
    ranked: Vec<Ranked>,
    unavailable: Vec<(Kind, u32)>,
    is_winner_own: bool,
}

fn key_of_lane(lane: &Lane) -> Key {
    Key { id: lane.name.clone(), kind: Kind::Lane }
}

fn key_of_task(task: &Task) -> Key {
    Key { id: task.id.clone(), kind: Kind::Task }
}

impl<'a> Ranking<'a> {
    pub(super) fn new(work: &'a Work, ledger: Ledger, holder: Holder, policy: SelectPolicy, now: Wall) -> Self {
        let mut ranking = Self {
            work,
            offer: Offer::new(&work.backlog, &ledger),
            own: ledger.held_by(&holder, now).cloned(),
            claimed: ledger.live(now).map(|(key, ..)| key.clone()).collect(),
            cool_downs: ledger.cool_downs.iter().map(|cool_down| cool_down.key.clone()).zip(0..).collect(),
            ledger,
            holder,
            policy,
            now,
            ranked: Vec::new(),
            unavailable: Vec::new(),
            is_winner_own: false,
        };
        ranking.add_lanes();
        ranking.add_tasks();
        ranking.sort();
        ranking
    }

    fn add_lanes(&mut self) {
        for (index, lane) in self.work.lanes.iter().enumerate() {
            match self.obstacle_of_lane(lane) {
                Some(_) => self.unavailable.push((Kind::Lane, index as u32)),
                None => self.add(&key_of_lane(lane), Ranked::lane(index, lane, self.penalty(lane))),
            }
        }
    }

    fn add_tasks(&mut self) {
        let backlog = &self.work.backlog;
        for (index, task) in backlog.each().enumerate() {
            if !self.ledger.attempts.is_open(&task) {
                continue;
            }
            if self.obstacle_of_task(&task).is_none() {
                let is_reopened = self.ledger.attempts.is_reopened(&task);
                self.add(&key_of_task(&task), Ranked::task(backlog, index, &task, is_reopened));
            } else if self.offer.due.as_ref().is_some_and(|due| due.id == task.id) {
                // Its reason is the reason for all the others.
                self.unavailable.insert(0, (Kind::Task, index as u32));
            } else {
                self.unavailable.push((Kind::Task, index as u32));
            }
        }
    }

    fn add(&mut self, key: &Key, mut candidate: Ranked) {
        // A timer that starts the loop may wait out any cool-down, and must still not walk one dry queue twice running.
        candidate.is_just_dry = self.ledger.just_dry() == Some(key) && !self.is_strict(key);
        if self.own.as_ref() == Some(key) {
            self.is_winner_own = true;
            self.ranked.insert(0, candidate);
        } else {
            self.ranked.push(candidate);
        }
    }

    fn sort(&mut self) {
        let first_to_sort = usize::from(self.is_winner_own);
        self.ranked[first_to_sort..].sort_unstable_by(Ranked::compare);
    }

    fn is_strict(&self, key: &Key) -> bool {
        self.work.backlog.order.is_strict_for(key)
    }

    fn penalty(&self, lane: &Lane) -> f64 {
        self.ledger.penalty(&lane.name, &self.policy)
    }

    fn obstacle_of_lane(&self, lane: &Lane) -> Option<String> {
        lane.obstacle(self.now).or_else(|| self.obstacle_in_ledger(&key_of_lane(lane)))
    }

    fn obstacle_of_task(&self, task: &Task) -> Option<String> {
        self.offer.obstacle(task, &self.ledger, self.now).or_else(|| self.obstacle_in_ledger(&key_of_task(task)))
    }

    /// Another has it, or it is cooling down.
    fn obstacle_in_ledger(&self, key: &Key) -> Option<String> {
        if self.claimed.contains(key)
            && let Some(why) = self.ledger.rival(key, &self.holder, self.now)
        {
            return Some(why);
        }
        if self.own.as_ref() == Some(key) {
            return None;
        }
        let cool_down = &self.ledger.cool_downs[*self.cool_downs.get(key)?];
        let cooling = if self.is_strict(key) { None } else { cool_down.obstacle(self.now) };
        cooling.or_else(|| cool_down.unread_finish(self.work.read_at, self.now))
    }

    fn key_and_merits(&self, candidate: &Ranked) -> (Key, String) {
        let index = candidate.index as usize;
        if candidate.tier == LANE_TIER {
            let lane = &self.work.lanes[index];
            return (key_of_lane(lane), merits_of_lane(lane, self.penalty(lane)));
        }
        let task = self.work.backlog.list.get(index);
        if candidate.is_reopened {
            return (key_of_task(&task), "it was ticked while the work was broken".into());
        }
        (key_of_task(&task), merits_of_task(&task, self.work.backlog.unblocks(index), self.now))
    }

    fn prompt(&self, winner: &Ranked) -> String {
        let index = winner.index as usize;
        if winner.tier != LANE_TIER {
            return prompt_for(&self.work.backlog.list.get(index), &self.work.backlog);
        }
        let lane = &self.work.lanes[index];
        if lane.prompt.is_empty() { format!("Work on: {}", lane.name) } else { lane.prompt.clone() }
    }

    pub fn pick(&self) -> Option<Pick> {
        let winner = self.ranked.first()?;
        let (key, merits) = self.key_and_merits(winner);
        let why = if self.is_winner_own {
            format!("already claimed by this loop; {merits}")
        } else if winner.tier == LANE_TIER {
            format!("no task is available, and this is the best open lane: {merits}")
        } else {
            merits
        };
        Some(Pick { key, tier: winner.tier, why, prompt: self.prompt(winner) })
    }

    pub fn runners_up(&self) -> impl ExactSizeIterator<Item = Candidate> {
        let winner_id = self.ranked.first().map(|winner| self.key_and_merits(winner).0.id).unwrap_or_default();
        self.ranked.iter().skip(1).map(move |loser| {
            let advantage = if self.is_winner_own {
                "is already claimed by this loop"
            } else {
                self.ranked[0].advantage_over(loser)
            };
            let (key, merits) = self.key_and_merits(loser);
            Candidate { key, tier: loser.tier, reason: format!("{merits}; {winner_id} {advantage}") }
        })
    }

    pub fn unavailable(&self) -> impl ExactSizeIterator<Item = Candidate> {
        self.unavailable.iter().map(|(kind, index)| {
            let index = *index as usize;
            if *kind == Kind::Lane {
                let lane = &self.work.lanes[index];
                let reason = self.obstacle_of_lane(lane).unwrap_or_default();
                return Candidate { key: key_of_lane(lane), tier: LANE_TIER, reason };
            }
            let task = self.work.backlog.list.get(index);
            let reason = self.obstacle_of_task(&task).unwrap_or_default();
            Candidate { key: key_of_task(&task), tier: tier_of(&task), reason }
        })
    }

    /// For a loop that has to wait.
    pub fn why_nothing(&self) -> String {
        why_nothing(self.unavailable())
    }
}
