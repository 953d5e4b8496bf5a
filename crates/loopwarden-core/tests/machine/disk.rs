use loopwarden_core::base::role::Role;
use loopwarden_core::base::units::Threshold;
use loopwarden_core::gate::Verdict::{Halted, Running};
use loopwarden_core::gate::disk::{Allowance, Inodes, Quota, Tier, Usage, Volume};
use loopwarden_core::step::{Effect, Event, Fact};
use proptest::prelude::*;

use crate::night::{Night, span, volume};

fn gate() -> Night {
    Night::new(Role::Bystander)
}

fn read(night: &mut Night, volumes: &[Volume], paced: bool) -> Tier {
    night.tell(&[Fact::Disk { volumes: volumes.into(), paced }]);
    night.state.disk.tier()
}

fn line(text: &str) -> Option<Threshold> {
    Some(Threshold::parse_bytes(text).unwrap())
}

#[test]
fn one_good_reading_does_not_clear_a_halt() {
    let mut night = gate();
    let gates = ["0.18GiB", "127MiB", "19.58GiB", "19.58GiB"].map(|free| night.gate(free));
    assert_eq!(gates.each_ref().map(|gate| gate.verdict), [Halted, Halted, Halted, Running]);
    assert_eq!(gates[2].reasons, ["19.6 GiB free on /, but 1 of 2 recovery readings"]);
    let disk = gates[2].disk.as_ref().unwrap();
    assert_eq!(disk.tier, Tier::Halt);
    assert_eq!(disk.raw_tier, Tier::Ok);
    assert_eq!(disk.recovery_streak, 1);
    assert_eq!(night.pages(), ["0s firing disk", "0s resolved disk"]);
}

#[test]
fn a_dip_starts_the_recovery_again_and_is_no_new_halt() {
    let mut night = gate();
    let verdicts = ["1GiB", "9GiB", "1GiB", "9GiB", "1GiB", "9GiB", "9GiB"].map(|free| night.gate(free).verdict);
    assert_eq!(verdicts, [Halted, Halted, Halted, Halted, Halted, Halted, Running]);
    assert_eq!(night.effects.iter().filter(|(_, effect)| matches!(effect, Effect::Explain { .. })).count(), 1);
    assert!(!night.verdict().disk.unwrap().flapping);
}

#[test]
fn the_warning_line_has_hysteresis_too() {
    let mut night = gate();
    let tiers = ["4.6GiB", "5.1GiB", "4.6GiB", "5.1GiB", "5.1GiB"].map(|free| night.gate(free).disk.unwrap().tier);
    assert_eq!(tiers, [Tier::Warn, Tier::Warn, Tier::Warn, Tier::Warn, Tier::Ok]);
    assert_eq!(night.pages(), ["0s notice disk_low"]);
}

#[test]
fn readings_between_the_halt_and_resume_lines_neither_halt_nor_recover() {
    let mut night = gate();
    night.policy.disk.bytes.resume_above = line("10GiB");
    let verdicts = ["6GiB", "1GiB", "10GiB", "6GiB", "10GiB", "10GiB"].map(|free| night.gate(free).verdict);
    assert_eq!(verdicts, [Running, Halted, Halted, Halted, Halted, Running]);
}

#[test]
fn confirmations_must_be_confirm_gap_apart() {
    let mut night = gate();
    night.policy.disk.confirm_gap = span("1m");
    night.gate("1GiB");
    night.gate("9GiB");
    night.pass("59s");
    assert_eq!(night.gate("9GiB").verdict, Halted);
    night.pass("1s");
    assert_eq!(night.gate("9GiB").verdict, Running);
}

#[test]
fn readings_that_nobody_asked_for_count_once_per_tick() {
    let mut night = gate();
    night.gate("1GiB");
    let good = [volume("/", "9GiB", "500GB")];
    for _ in 0..40 {
        assert_eq!(read(&mut night, &good, true), Tier::Halt);
        night.pass("100ms");
    }
    night.pass("1s");
    assert_eq!(read(&mut night, &good, true), Tier::Ok);
}

#[test]
fn only_the_volume_that_halted_can_clear_the_halt() {
    let mut night = gate();
    let roomy = volume("/", "99GiB", "500GB");
    assert_eq!(read(&mut night, &[roomy.clone(), volume("/data", "1GiB", "500GB")], false), Tier::Halt);
    for _ in 0..3 {
        assert_eq!(read(&mut night, std::slice::from_ref(&roomy), false), Tier::Halt);
        // Unmounted, the path reads the volume beneath.
        assert_eq!(read(&mut night, &[Volume { path: "/data".into(), ..roomy.clone() }], false), Tier::Halt);
    }
    assert!(night.verdict().reasons[0].contains("no longer mounted"));
    night.tell(&[Fact::Resume { watched: vec!["/".into()] }]);
    assert_eq!(night.verdict().verdict, Running);
}

#[test]
fn an_unreadable_volume_halts_until_it_reads_well_twice() {
    let mut night = gate();
    assert_eq!(
        read(&mut night, &[Volume { path: "/".into(), mount: None, space: Err("hung".into()) }], false),
        Tier::Halt
    );
    assert_eq!(night.verdict().reasons, ["cannot read the volume of /: hung"]);
    assert_eq!([night.gate("9GiB").verdict, night.gate("9GiB").verdict], [Halted, Running]);
}

#[test]
fn running_out_of_inodes_halts_a_volume_with_space_to_spare() {
    for (free, total, tier) in
        [(0, 8, Tier::Halt), (999, 1 << 20, Tier::Halt), (9999, 1 << 20, Tier::Warn), (30, 100, Tier::Ok)]
    {
        let mut roomy = volume("/", "99GiB", "500GB");
        roomy.space.as_mut().unwrap().inodes = Some(Inodes { free, total });
        assert_eq!(read(&mut gate(), &[roomy], false), tier, "{free} of {total}");
    }
}

#[test]
fn inode_counts_that_mean_nothing_do_not_halt() {
    for (total, tier) in [(0, Tier::Ok), (1, Tier::Ok), (2, Tier::Halt)] {
        let mut roomy = volume("/", "99GiB", "500GB");
        roomy.space.as_mut().unwrap().inodes = Inodes::counted(0, total);
        assert_eq!(read(&mut gate(), &[roomy], false), tier, "none free of {total}");
    }
}

#[test]
fn a_quota_halts_a_volume_with_room_to_spare() {
    const GIB: u64 = 1 << 30;
    let roomy = volume("/tmp", "2GiB", "10GiB");
    let space = roomy.space.clone().unwrap();
    let tier = |bytes, inodes| {
        let narrowed = Allowance { quota: Quota::User, bytes, inodes }.narrow(space)?;
        Some(read(&mut gate(), &[Volume { space: Ok(narrowed), ..roomy.clone() }], false))
    };
    assert_eq!(tier(Usage::under(8 * GIB, [0, 8 * GIB]), None), Some(Tier::Halt));
    assert_eq!(tier(Usage::under(5 * GIB, [4 * GIB, 8 * GIB]), None), Some(Tier::Halt), "over the soft limit");
    assert_eq!(tier(None, Usage::under(500, [0, 500])), Some(Tier::Halt));
    assert_eq!(tier(Usage::under(0, [0, GIB / 2]), None), Some(Tier::Ok), "the lines fit a small quota");
    assert_eq!(tier(Usage::under(GIB, [0, 8 * GIB]), None), None, "the volume runs out first");
    assert_eq!(tier(Usage::under(8 * GIB, [0, 0]), None), None, "no limit is set");
}

#[test]
fn defaults_shrink_to_fit_a_small_volume_and_set_values_do_not() {
    let tier = |free, halt_below| {
        let mut night = gate();
        night.policy.disk.bytes.halt_below = halt_below;
        (read(&mut night, &[volume("/", free, "1000MiB")], false), night.verdict().reasons.concat())
    };
    assert_eq!(
        ["99MiB", "100MiB", "199MiB", "200MiB"].map(|free| tier(free, None).0),
        [Tier::Halt, Tier::Warn, Tier::Warn, Tier::Ok]
    );
    assert_eq!([tier("399MiB", line("400MiB")).0, tier("400MiB", line("40%")).0], [Tier::Halt, Tier::Ok]);
    assert!(tier("999MiB", line("2GiB")).1.contains("can never clear"));
}

fn halt_three_times(night: &mut Night) -> [bool; 3] {
    [(); 3].map(|()| {
        night.gate("1GiB");
        night.gate("9GiB");
        !night.gate("9GiB").warnings.is_empty()
    })
}

#[test]
fn a_third_halt_in_twenty_iterations_warns_on_a_clean_reading_until_it_leaves_the_window() {
    let mut night = gate();
    assert_eq!(halt_three_times(&mut night), [false, false, true]);
    let flapping: Vec<u64> = (0..30)
        .map(|_| night.gate("9GiB"))
        .filter(|gate| gate.disk.as_ref().unwrap().flapping)
        .map(|gate| gate.iteration)
        .collect();
    assert_eq!(flapping, (10..=20).collect::<Vec<_>>());
}

#[test]
fn a_flap_also_ages_out_by_time() {
    let mut night = gate();
    halt_three_times(&mut night);
    night.sleep("24h1s");
    assert_eq!(night.gate("9GiB").warnings, [""; 0]);
}

#[test]
fn after_damage_to_the_state_one_good_reading_is_not_enough() {
    let mut night = gate();
    night.tell(&[Fact::StateDamaged { detail: "damaged".into() }]);
    assert_eq!(night.verdict().verdict, Halted);
    assert_eq!([night.gate("9GiB").verdict, night.gate("9GiB").verdict], [Halted, Running]);
    assert!(
        !night.effects.iter().any(|(_, effect)| matches!(effect, Effect::Explain { .. })),
        "on_halt is for a disk that is full"
    );
}

#[test]
fn damage_that_leaves_nothing_of_the_state_says_that_the_budget_is_forgotten() {
    let mut night = gate();
    let mut tells_of_budget = || {
        let effects = night.tell(&[Fact::StateDamaged { detail: "damaged".into() }]);
        effects
            .iter()
            .any(|effect| matches!(effect, Effect::Record(Event::Warning { message }) if message.contains("max_cost")))
    };
    assert_eq!([tells_of_budget(), tells_of_budget()], [true, false]);
}

#[test]
fn readings_come_faster_as_headroom_shrinks() {
    let policy = gate().policy.disk;
    let wait = |free| policy.headroom(&volume("/", free, "500GB").space.unwrap());
    assert_eq!([wait("42GiB"), wait("6GiB"), wait("2.01GiB")], [span("10240ms"), span("1024ms"), span("10ms")]);
}

proptest! {
    #[test]
    fn the_gate_is_open_exactly_when_none_of_the_last_readings_was_bad(
        bad in prop::collection::vec(any::<bool>(), 1..40),
        needed in 1..5_usize,
    ) {
        let mut night = gate();
        night.policy.disk.confirmations = needed as u32;
        for n in 0..bad.len() {
            let open = night.gate(if bad[n] { "1GiB" } else { "9GiB" }).verdict == Running;
            prop_assert_eq!(open, !bad[..=n].iter().rev().take(needed).any(|bad| *bad));
        }
    }
}
