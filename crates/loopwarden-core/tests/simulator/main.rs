//! Generated nights whose truth is known, on the virtual clock. docs/testing.md lists the promises that are checked.
//!
//! `NIGHTS=100000` runs more of them, and `SEED=17` tells the story of one.

mod pane;
mod referee;
mod runner;
mod world;

use std::collections::BTreeMap;
use std::{env, thread};

use crate::pane::Pane;
use crate::referee::Referee;
use crate::runner::Runner;
use crate::world::World;

/// Nights beyond the first thousand that have found a fault: a halt that did not freeze an iteration hid its hang.
const ONCE_BROKEN: [u64; 1] = [5806];
const TICKS: u32 = 8 * 60;
/// After the night nothing new goes wrong. This is long enough for the last limit to reset.
const MORNING: u32 = 7 * 60;

fn night(seed: u64) -> Referee {
    let (mut world, mut referee) = (World::new(seed), Referee::default());
    let (mut pane, mut runners) = (Pane::new(&world), [Runner::new("first"), Runner::new("second")]);
    let mut calm_for = 0;
    for tick in 0..TICKS + MORNING {
        world.advance(tick >= TICKS, &mut referee);
        pane.tick(&mut world, &mut referee);
        runners.iter_mut().for_each(|runner| runner.tick(&mut world, &mut referee));
        if let [Some(first), Some(second)] = runners.each_ref().map(Runner::task) {
            referee.expect(first != second, "no task is held twice", || first.id.clone());
        }
        world.deliver(&mut referee);
        let at_work = world.is_calm() && pane.is_at_work() && runners.iter().all(Runner::is_at_work);
        calm_for = if at_work { calm_for + 1 } else { 0 };
        if calm_for > 15 {
            break;
        }
    }
    referee.expect(calm_for > 15, "every state clears", || "the loops never got back to work".into());
    for seat in runners.iter().map(|runner| &runner.seat).chain([&pane.seat]) {
        let status = seat.state.status(&seat.name);
        referee.expect(!status.needs_attention && status.halted_by.is_empty(), "every state clears", || status.reason);
    }
    referee.close();
    referee
}

#[test]
#[allow(clippy::print_stdout, clippy::disallowed_methods)]
fn the_promises_hold_through_a_thousand_nights() {
    let number = |name: &str| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    if let Some(seed) = number("SEED") {
        let referee = night(seed);
        println!("{}", referee.story.join("\n"));
        return assert_eq!(referee.broken, BTreeMap::new());
    }
    let nights = number("NIGHTS").unwrap_or(1000);
    let half = move |start: u64| {
        (start..nights)
            .step_by(2)
            .chain(ONCE_BROKEN.into_iter().filter(|_| start == 0))
            .map(|seed| (seed, night(seed).verdict()))
            .collect::<Vec<_>>()
    };
    let other = thread::spawn(move || half(1));
    let (mut broken, mut seen) = (BTreeMap::new(), BTreeMap::<String, u64>::new());
    for (seed, (own, happened)) in half(0).into_iter().chain(other.join().unwrap()) {
        for (promise, detail) in own {
            broken.entry(promise).or_insert((0, format!("SEED={seed}: {detail}"))).0 += 1;
        }
        happened.into_iter().for_each(|(what, count)| *seen.entry(what).or_default() += count);
    }
    println!("{seen:?}");
    broken
        .iter()
        .for_each(|(promise, (count, first))| println!("BROKEN on {count} of {nights} nights: {promise}; {first}"));
    assert!(broken.is_empty());
    // A generator that has lost a kind of trouble would prove nothing about it.
    let kinds = "Nap Oversleep Limit Dialog Spinner Frozen Repeating Crash Stop sleep clock-step disk-pressure timer-dies \
                 outage supervisor-dies freeze lease-lost hung-paged dead-paged needs_human-paged disk-paged timer_quiet-paged";
    for kind in kinds.split(' ') {
        assert!(seen.get(kind).is_some_and(|count| *count >= nights / 200), "too little of {kind}");
    }
}
