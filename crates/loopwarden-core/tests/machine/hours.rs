//! `hours`: when an iteration may start.

use loopwarden_core::base::hours::Hours;
use loopwarden_core::base::reset::Zones;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::units::Invalid;
use loopwarden_core::gate::Hold;
use loopwarden_core::gate::hours::LocalHours;
use loopwarden_core::run::RunPlan;
use loopwarden_core::state::Condition;
use loopwarden_core::step::Fact;

use crate::night::{In, Night, at, span};
use crate::shell::{Shell, plan};

fn hours(ranges: &str) -> Result<Hours, Invalid> {
    Vec::from_iter(ranges.split('|').map(str::to_owned)).try_into()
}

/// The first that has not ended by then, in UTC.
fn opening(ranges: &str, zone: &'static str, time: &str) -> String {
    let first = hours(ranges).unwrap().openings(at(time), &In(zone).local()).next().unwrap();
    format!("{} {}", &first.from.to_string()[5..16], &first.until.to_string()[5..16])
}

/// It starts at 10:00 on a Wednesday.
fn night(role: Role, ranges: &str) -> Night {
    let mut night = Night::new(role);
    night.policy.hours = Some(LocalHours { hours: hours(ranges).unwrap(), zone: In("UTC").local() });
    night
}

#[test]
fn a_range_belongs_to_the_day_on_which_it_starts() {
    let saturday_morning = "2026-04-18T03:00:00Z";
    for spelling in ["22:00-07:00", " 22 - 7 ", "10pm–7am", "22.00 to 07.00", "Mon-Fri 22:00-7:00", "fri,Sunday: 22-07"]
    {
        assert_eq!(opening(spelling, "UTC", saturday_morning), "04-17T22:00 04-18T07:00", "{spelling}");
    }
    assert_eq!(opening("Sat-Mon 22:00-07:00", "UTC", saturday_morning), "04-18T22:00 04-19T07:00");
    assert_eq!(opening("weekdays 22:00-07:00|Sat,Sun", "UTC", saturday_morning), "04-17T22:00 04-20T00:00");
    assert_eq!(opening("Fri 09:00-24:00", "Asia/Tokyo", saturday_morning), "04-24T00:00 04-24T15:00");
}

#[test]
fn the_hours_follow_the_clock_through_changes_of_daylight_saving() {
    assert_eq!(opening("22:00-07:00", "Europe/Berlin", "2026-03-28T12:00:00Z"), "03-28T21:00 03-29T05:00");
    assert_eq!(opening("22:00-07:00", "Europe/Berlin", "2026-10-24T12:00:00Z"), "10-24T20:00 10-25T06:00");
    assert_eq!(opening("02:30-07:00", "Europe/Berlin", "2026-03-28T12:00:00Z"), "03-29T01:00 03-29T05:00");
    assert_eq!(opening("02:10-02:40", "Europe/Berlin", "2026-03-28T12:00:00Z"), "03-30T00:10 03-30T00:40");
}

#[test]
fn hours_that_make_no_sense_say_why() {
    for (text, why) in [
        ("25:00", "`25:00` is no time of day"),
        ("22:00", "needs a start and an end"),
        ("22:60-07:00", "`22:60` is no time"),
        ("22:00-24:30", "`24:30` is no time"),
        ("07:00-07:00", "starts when it ends"),
        ("Mon-Fry 1-2", "`fry` is no day"),
        ("10-11pm", "am or pm"),
        ("1-2, 3-4", "as a list"),
        ("", "no day"),
    ] {
        let error = hours(text).unwrap_err().0;
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_running_iteration_finishes_and_the_next_waits_without_a_page() {
    let mut shell = Shell::start_in(night(Role::Runner, "10:30-10:05"), plan());
    shell.survey();
    shell.launch();
    shell.wait("10m");
    assert_eq!((shell.night.status().state, shell.tree.len()), (Condition::Working, 0));
    shell.exit(0);
    shell.wait("2s");
    shell.survey();
    let status = shell.night.status();
    assert_eq!(status.reason, "outside its hours (10:30-10:05), which start in 19m");
    assert_eq!((status.halted_by, status.until), (vec![Hold::Hours], Some(at("2026-04-15T10:30:00Z"))));
    assert!(!status.needs_attention && status.would_change.contains("start of its hours"));

    shell.night.sleep("20m");
    shell.wait("1s");
    shell.survey();
    shell.launch();
    assert_eq!(shell.night.pages(), [""; 0]);
}

#[test]
fn once_skips_outside_the_hours() {
    let mut shell = Shell::start_in(night(Role::Runner, "22:00-07:00"), RunPlan { once: true, ..plan() });
    shell.survey();
    assert_eq!((shell.exit_code(), shell.night.pages()), (Some(0), vec![]));
    assert_eq!(shell.night.status().last_outcome.unwrap().to_string(), "skipped");
}

#[test]
fn a_timer_that_only_runs_within_the_hours_is_overdue_only_within_them() {
    let mut night = night(Role::Bystander, "13:00-10:30");
    night.policy.timing.expect_every = Some(span("1h"));
    night.gate("100GB");
    night.wait("4h6m");
    assert_eq!(night.pages(), ["4h5m firing overdue"]);
}

#[test]
fn a_watched_agent_may_stand_still_outside_the_hours_but_not_within_them() {
    let mut night = night(Role::Watcher, "12:00-10:10");
    night.standing = vec![Fact::Present];
    night.wait("2h30m");
    assert_eq!(night.pages(), ["2h20m firing hung"]);
}

#[test]
fn the_start_of_the_hours_gives_an_iteration_that_hangs_no_more_time() {
    let mut shell = Shell::start_in(night(Role::Runner, "10:29-10:05"), plan());
    shell.survey();
    shell.launch();
    shell.wait("30m");
    assert_eq!(shell.night.actions(), ["30m end"]);
}
