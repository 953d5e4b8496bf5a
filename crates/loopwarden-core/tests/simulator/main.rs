//! Generated nights whose truth is known, on the virtual clock. docs/testing.md lists the promises that are checked.
//!
//! `NIGHTS=100000` runs more of them, from `FIRST_SEED` on, and `SEED=17` tells the story of one.

#![allow(clippy::print_stdout, clippy::disallowed_methods)]

mod allowance;
mod pane;
mod project;
mod referee;
mod runner;
mod seat;
mod truth;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{env, thread};

use loopwarden_core::step::Fact;

use crate::pane::Pane;
use crate::referee::Referee;
use crate::runner::Run;
use crate::world::World;

const USUAL_NIGHTS: u64 = 200;
const MOST_SHOWN: usize = 10;
const TICKS: u32 = 8 * 60;
/// After the night nothing new goes wrong. This is long enough for the last limit to reset, and any breaker.
const MORNING: u32 = 24 * 60;
/// The morning is over once all loops have been at work for this many ticks.
const CALM: u32 = 15;

/// A generator that has lost one of these would prove nothing about it.
const TROUBLES: &str = "Nap Oversleep Limit Dialog Spinner Frozen Repeating Ring Poll Flicker Crash Stop sleep clock-step disk-pressure \
    timer-dies outage supervisor-dies freeze lease-lost signal signal-during-job job-freeze-or-thaw job-times-out \
    hung-paged dead-paged needs_human-paged disk-paged timer_quiet-paged hangup command-breaks project-goes \
    ended-paged unreadable-paged budget-paged breaker-paged hours-end fallback fallback-paged quota-paged \
    Build Shell nudge restart dialog-before-second-look state-damaged forget memory-paged reclaim pause suspend \
    agent-breaks broken-paged verify-times-out undo task-closed parked-paged lost_work-paged suspect_work-paged \
    after-paged done-paged stuck-paged";

fn night(seed: u64) -> Referee {
    let mut world = World::new(seed);
    let mut referee = Referee::default();
    let mut pane = Pane::new(&mut world);
    let mut runs = [Run::new("first", 0, &mut world), Run::new("second", 1, &mut world)];
    let mut calm_for = 0;
    for tick in 0..TICKS + MORNING {
        world.advance(tick >= TICKS, &mut referee);
        world.policy.hours = None;
        pane.tick(&mut world, &mut referee);
        for run in &mut runs {
            run.tick(&mut world, &mut referee);
            if run.seat.down > 0 && pane.seat.down == 0 {
                run.be_looked_at(&mut world, &mut referee);
            }
        }
        if let [Some(first), Some(second)] = runs.each_ref().map(Run::task) {
            referee.expect(first != second, "no task is held twice", || first.id.clone());
        }
        world.deliver(&mut referee);
        let are_at_work =
            world.is_calm() && pane.is_at_work() && runs.iter().all(|run| run.is_at_work(&world, &referee));
        calm_for = if are_at_work { calm_for + 1 } else { 0 };
        if calm_for > CALM {
            break;
        }
    }
    let at_work = runs.each_ref().map(|run| run.is_at_work(&world, &referee));
    referee.expect(calm_for > CALM, "every state clears", || {
        format!("at work in the end: {at_work:?}, and the pane {}", pane.is_at_work())
    });
    for seat in [&runs[0].seat, &runs[1].seat, &pane.seat] {
        let status = seat.state.status(&seat.name);
        referee.expect(!status.needs_attention && status.halted_by.is_empty(), "every state clears", || status.reason);
    }
    referee.close();
    referee
}

/// What many nights add up to.
#[derive(Default)]
struct Totals {
    /// For each promise, what broke it on each night, by its seed.
    broken: BTreeMap<&'static str, BTreeMap<u64, String>>,
    happened: BTreeMap<String, u64>,
    facts: BTreeSet<String>,
}

impl Totals {
    fn add(&mut self, seed: u64, referee: Referee) {
        for (promise, detail) in referee.broken {
            self.broken.entry(promise).or_default().insert(seed, detail);
        }
        self.facts.extend(referee.facts.into_values());
        for (what, count) in referee.happened {
            *self.happened.entry(what).or_default() += count;
        }
    }
}

fn number_in(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap())
}

#[test]
fn the_promises_hold_through_nights_that_feed_every_fact() {
    if let Some(seed) = number_in("SEED") {
        let referee = night(seed);
        for (minute, line) in &referee.story {
            println!("{minute:4} {line}");
        }
        return assert_eq!(referee.broken, BTreeMap::new());
    }
    let nights = number_in("NIGHTS").unwrap_or(USUAL_NIGHTS);
    let first_seed = number_in("FIRST_SEED").unwrap_or(0);
    let totals = Mutex::new(Totals::default());
    let next_seed = AtomicU64::new(first_seed);
    let run_nights = || {
        let seeds = std::iter::repeat_with(|| next_seed.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| *seed < first_seed + nights) {
            let referee = night(seed);
            totals.lock().unwrap().add(seed, referee);
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(run_nights);
        }
    });

    let Totals { broken, happened, facts } = totals.into_inner().unwrap();
    println!("{happened:?}");
    for (promise, breaches) in &broken {
        println!("BROKEN on {} of {nights} nights: {promise}", breaches.len());
        for (seed, detail) in breaches.iter().take(MOST_SHOWN) {
            println!("    SEED={seed}: {detail}");
        }
    }
    assert!(broken.is_empty());
    for trouble in TROUBLES.split_whitespace() {
        assert!(happened.get(trouble).is_some_and(|count| *count >= nights / 200), "too little of {trouble}");
    }
    assert_eq!(&all_facts() - &facts, BTreeSet::new(), "no night feeds these facts");
}

/// The stored name of each kind of fact, which serde lists when it is given a wrong one.
fn all_facts() -> BTreeSet<String> {
    let complaint = serde_json::from_str::<Fact>("\"?\"").unwrap_err().to_string();
    let quoted = complaint.split('`').skip(3).step_by(2);
    quoted.chain(["screen"]).map(str::to_owned).collect()
}
