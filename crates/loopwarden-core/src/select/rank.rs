//! The three tiers, and the order within each.

use std::cmp::Ordering;

use super::requirements::MOST_UNBLOCKED;
use super::{Backlog, Lane, Order, Task, TaskState};
use crate::base::text::count;
use crate::base::time::Wall;

const BEGUN_TIER: u8 = 1;
const READY_TIER: u8 = 2;
pub(super) const LANE_TIER: u8 = 3;
/// Of the priority "medium", which a task with none is taken to have.
pub const MEDIUM_RANK: i16 = 2;

/// There is one for each open task, so it is small, and holds no text.
#[derive(Clone, Copy)]
pub(super) struct Ranked {
    /// Among the lanes or the tasks, by its tier.
    pub index: u32,
    pub tier: u8,
    /// It was the project's last piece of work, and came up dry.
    pub is_just_dry: bool,
    /// It was ticked while the work was broken.
    pub is_reopened: bool,
    /// `key` is its place in a plan, which a begun task does not jump.
    is_placed: bool,
    /// Lowest first.
    key: [i64; 3],
}

pub(super) fn tier_of(task: &Task) -> u8 {
    if matches!(task.state, TaskState::Active | TaskState::ReadyForReview) { BEGUN_TIER } else { READY_TIER }
}

/// A whole number that sorts as the fraction does.
fn sortable(number: f64) -> i64 {
    let bits = number.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// With no priority a task is `medium` among words, and last among numbers.
fn priority_of(task: &Task, backlog: &Backlog) -> i64 {
    sortable(match &task.priority {
        Some((rank, _)) => *rank,
        None if backlog.has_numbered_priorities => f64::MAX,
        None => MEDIUM_RANK.into(),
    })
}

/// Its place among the steps of a strict order.
pub(super) fn step_of(task: &Task, backlog: &Backlog) -> [i64; 3] {
    task.position.unwrap_or_else(|| [priority_of(task, backlog), 0, 0])
}

impl Ranked {
    pub fn task(backlog: &Backlog, index: usize, task: &Task, is_reopened: bool) -> Self {
        let is_placed = task.position.is_some() || backlog.order == Order::Strict;
        let key = if is_placed {
            step_of(task, backlog)
        } else {
            let created = task.created.unwrap_or(Wall(i64::MAX));
            [priority_of(task, backlog), -(backlog.unblocks(index) as i64), created.0]
        };
        let tier = if is_reopened { BEGUN_TIER } else { tier_of(task) };
        Self { index: index as u32, tier, is_just_dry: false, is_reopened, is_placed, key }
    }

    pub fn lane(index: usize, lane: &Lane, penalty: f64) -> Self {
        let key = [sortable(penalty - lane.score), 0, 0];
        Self { index: index as u32, tier: LANE_TIER, is_just_dry: false, is_reopened: false, is_placed: false, key }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let (order, _) = self.deciding_criterion(other);
        order
    }

    pub fn advantage_over(&self, loser: &Self) -> &'static str {
        let (_, advantage) = self.deciding_criterion(loser);
        advantage
    }

    fn tier_for_order(&self) -> u8 {
        if self.is_placed && !self.is_reopened { READY_TIER } else { self.tier }
    }

    /// How two compare, and what decides it.
    fn deciding_criterion(&self, other: &Self) -> (Ordering, &'static str) {
        let advantages = match self.tier {
            LANE_TIER => ["scores higher"; 3],
            _ if self.is_placed => ["comes first in its backlog's own order"; 3],
            _ => ["has a higher priority", "unblocks more", "is older"],
        };
        let criteria = [
            (self.tier_for_order().cmp(&other.tier_for_order()), "is in an earlier tier"),
            (self.is_just_dry.cmp(&other.is_just_dry), "did not just come up dry"),
            (self.key[0].cmp(&other.key[0]), advantages[0]),
            (self.key[1].cmp(&other.key[1]), advantages[1]),
            (self.key[2].cmp(&other.key[2]), advantages[2]),
        ];
        let by_source = (self.index.cmp(&other.index), "comes first");
        criteria.into_iter().find(|(order, _)| order.is_ne()).unwrap_or(by_source)
    }
}

pub(super) fn merits_of_lane(lane: &Lane, penalty: f64) -> String {
    let mut merits = format!("score {}", lane.score);
    if penalty > 0.0 {
        merits += &format!(", less {penalty:.1} for recent picks");
    }
    merits
}

pub(super) fn merits_of_task(task: &Task, unblocks: usize, now: Wall) -> String {
    let mut merits = if tier_of(task) == BEGUN_TIER { format!("already {}", task.state) } else { "ready".into() };
    if let Some((_, written)) = &task.priority {
        merits += &format!(", priority {written}");
    }
    if unblocks > 0 {
        merits += &format!(", unblocks {}", count(unblocks, "task"));
    }
    if unblocks == MOST_UNBLOCKED {
        merits += " or more";
    }
    if let Some(created) = task.created {
        merits += &format!(", {} old", now.since(created));
    }
    merits
}
