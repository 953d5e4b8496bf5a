use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::process::Process;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::source::Source;
use loopwarden_core::iteration::Exit;
use loopwarden_core::state::{Condition, SupervisorInfo};
use loopwarden_core::step::Fact;

use crate::night::{Night, disk, span};

fn supervising(pid: u32) -> Fact {
    Fact::Supervising(SupervisorInfo { process: Some(Process { pid, started: 1 }), ..SupervisorInfo::default() })
}

pub fn started() -> Night {
    let mut night = Night::new(Role::Runner);
    night.tell(&[supervising(7), Fact::Iteration, disk("99GiB"), Fact::Started { attended: false }]);
    night
}

pub fn exit(night: &mut Night, code: i32) -> Outcome {
    night.tell(&[Fact::Ended(Exit { exit_code: Some(code), ..Exit::default() })]);
    night.state.run.last.unwrap()
}

pub fn next(night: &mut Night) {
    night.tell(&[Fact::Iteration, Fact::Started { attended: false }]);
}

#[test]
fn a_hung_iteration_is_ended_once_and_recorded_as_hung_whatever_its_exit_code() {
    let mut night = started();
    night.wait("31m");
    assert_eq!(night.actions(), ["30m end"]);
    assert_eq!(exit(&mut night, 0), Outcome::Hung);
}

#[test]
fn hangs_in_a_row_are_one_incident() {
    let mut night = started();
    night.policy.timing.hang_after = span("1m");
    for _ in 0..2 {
        night.wait("1m");
        exit(&mut night, 143);
        next(&mut night);
    }
    exit(&mut night, 0);
    assert_eq!(night.pages(), ["2m firing hung", "2m resolved hung"]);
}

#[test]
fn frozen_time_is_not_hang_time() {
    let mut night = started();
    night.wait("10m");
    night.tell(&[disk("1GiB")]);
    night.wait("50m");
    night.tell(&[disk("9GiB"), disk("9GiB")]);
    night.wait("1h");
    assert_eq!(night.actions(), ["10m freeze", "1h thaw", "1h20m end"]);
}

#[test]
fn an_iteration_frozen_for_too_long_is_interrupted_and_not_held_against_the_agent() {
    let mut night = started();
    night.tell(&[disk("1GiB")]);
    night.wait("61m");
    assert_eq!(night.actions(), ["0s freeze", "1h end"]);
    assert_eq!(exit(&mut night, 137), Outcome::Interrupted);
    assert_eq!(night.state.run.rest(&night.policy.run), span("1s"));
}

#[test]
fn a_failure_on_a_full_disk_is_the_disks() {
    let mut night = started();
    night.tell(&[Fact::Exited, disk("0")]);
    assert_eq!(exit(&mut night, 1), Outcome::Interrupted);
}

#[test]
fn only_the_runner_acts_on_a_halt_that_another_command_found() {
    let mut night = started();
    night.gate("1GiB");
    assert_eq!(night.actions(), [""; 0]);
    night.tell(&[]);
    assert_eq!(night.actions(), ["0s freeze"]);
}

#[test]
fn failures_back_off_up_to_a_limit_and_one_success_ends_that() {
    let mut night = started();
    night.policy.run.max_backoff = span("5s");
    let rests = [1, 1, 1, 1, 0].map(|code| {
        exit(&mut night, code);
        next(&mut night);
        night.state.run.rest(&night.policy.run).to_string()
    });
    assert_eq!(rests, ["1s", "2s", "4s", "5s", "1s"]);
}

#[test]
fn busy_children_at_most_double_the_wait() {
    let mut night = started();
    night.standing = vec![Fact::BusyChildren];
    night.wait("3h");
    assert_eq!(night.actions(), ["1h end"]);
}

#[test]
fn a_stamp_is_progress_only_when_it_changes() {
    let mut night = started();
    for value in [1, 2, 2, 2] {
        night.wait("20m");
        night.tell(&[Fact::Stamp { source: Source::WorkTree, value }]);
        night.policy.timing.hang_after = span("41m");
    }
    night.wait("5m");
    assert_eq!(night.actions(), ["1h21m end"]);
}

#[test]
fn other_commands_judge_by_the_runners_timing() {
    let mut night = started();
    night.policy.timing.max_quiet = span("3d");
    night.tell(&[]);
    night.policy = Default::default();
    night.tell_as(Role::Bystander, &[Fact::Sentinels(vec![night.epoch_in("2d")])]);
    assert_eq!(night.status().state, Condition::Quiet);
}

#[test]
fn a_runner_that_vanishes_is_dead_and_its_successor_closes_the_iteration() {
    let mut night = started();
    night.tell_as(Role::Bystander, &[Fact::SupervisorChecked { alive: false }]);
    assert_eq!((night.status().state, night.status().is_supervisor_gone), (Condition::Dead, true));
    night.tell(&[supervising(8)]);
    assert_eq!((night.status().state, night.status().is_supervisor_gone), (Condition::Idle, false));
    assert_eq!(night.state.run.last, Some(Outcome::Interrupted));
}

#[test]
fn a_hang_is_not_called_frozen_since_that_is_what_a_halt_does() {
    let mut night = started();
    night.wait("30m");
    assert_eq!(night.status().reason, "silent: no progress for 30m; no sign of life");
}

#[test]
fn output_that_nobody_reads_kills_nothing() {
    let mut night = started();
    night.standing = vec![Fact::Unreadable("blocked".into())];
    assert_eq!(night.wait("10m"), Condition::Unknown);
    night.wait("2h");
    night.standing = vec![Fact::Present];
    assert_eq!(night.wait("25m"), Condition::Working);
    assert_eq!(night.actions(), [""; 0]);
}

#[test]
fn a_question_that_nobody_could_answer_is_a_hang() {
    let mut night = started();
    night.show("Overwrite config? [y/N]");
    night.wait("30m");
    assert_eq!(night.actions(), ["30m end"]);

    night.tell(&[Fact::Started { attended: true }]);
    night.show("Overwrite config? [y/N]");
    assert_eq!(night.wait("9h"), Condition::NeedsHuman);
    assert_eq!(night.actions(), ["30m end"]);
}
