//! The user's check: whom it blames, when it pages, and what the next iteration is told.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::outcome::Outcome::{Broken, Interrupted, Noop, Productive};
use loopwarden_core::base::role::Role;
use loopwarden_core::review::{VerifyFailure, VerifyResult, telling_end};
use loopwarden_core::run::{JobEnd, JobValue, RunEvent, RunPlan};
use loopwarden_core::step::{Effect, Event};

use super::{FAIL, PASS, commit, verified};
use crate::night::Night;
use crate::shell::{SIGTERM, Shell};

#[test]
fn a_break_is_confirmed_told_to_the_next_iteration_and_wakes_nobody_if_it_is_mended() {
    let mut shell = Shell::start(verified());
    shell.baseline(PASS);
    assert_eq!(shell.work(0, commit(0, 1), &[PASS]), "");
    shell.work(0, commit(1, 2), &[FAIL, FAIL]);
    let prompt = shell.work(0, commit(2, 3), &[FAIL]);
    assert!(prompt.contains("Iteration 2 broke") && prompt.contains("The command: make check"), "{prompt}");
    assert!(prompt.ends_with("````output\n1 test ``` failed\n````"), "{prompt}");
    shell.work(0, commit(3, 4), &[PASS]);
    assert_eq!(shell.work(0, commit(4, 4), &[]), "");

    use VerifyResult::{Broke, Fixed, Passed, StillFailing};
    let expected = [
        (Productive, Some(Passed)),
        (Broken, Some(Broke)),
        (Broken, Some(StillFailing)),
        (Productive, Some(Fixed)),
        (Noop, None),
    ];
    assert_eq!(shell.judged(), expected);
    assert_eq!(shell.causes(), []);
}

#[test]
fn a_flaky_check_blames_nobody_and_is_named() {
    let mut shell = Shell::start(verified());
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, PASS]);
    assert_eq!(shell.judged(), [(Productive, Some(VerifyResult::Passed))]);
    let is_told = |(_, effect): &(_, Effect)| matches!(effect, Effect::Record(Event::Warning { message }) if message.contains("flaky"));
    assert!(shell.night.effects.iter().any(is_told));
}

#[test]
fn a_project_that_starts_red_is_not_blamed_until_it_has_passed() {
    let mut shell = Shell::start(verified());
    shell.baseline(FAIL);
    for state in 0..4 {
        assert!(shell.work(0, commit(state, state + 1), &[FAIL]).contains("as it did before this loop began"));
    }
    assert_eq!(shell.outcomes(), [Productive; 4]);
    assert_eq!(shell.causes(), []);
    shell.work(0, commit(4, 5), &[PASS]);
    shell.work(0, commit(5, 6), &[FAIL, FAIL]);
    assert_eq!(shell.outcomes()[4..], [Productive, Broken]);
}

#[test]
fn a_break_that_lasts_pages_once_through_the_breaker_or_by_itself() {
    for (max_failures, cause) in [(3, Cause::Breaker), (0, Cause::Broken)] {
        let mut night = Night::new(Role::Runner);
        night.policy.run.max_failures = max_failures;
        let mut shell = Shell::start_in(night, verified());
        shell.baseline(PASS);
        shell.work(0, commit(0, 1), &[FAIL, FAIL]);
        shell.work(0, commit(1, 2), &[FAIL]);
        assert_eq!(shell.causes(), []);
        shell.work(0, commit(2, 3), &[FAIL]);
        assert_eq!(shell.causes(), [cause]);
        assert!(shell.paged()[0].summary.contains("verify fails (exit 1) since iteration 1"), "{:?}", shell.paged());
    }
}

#[test]
fn a_loop_that_ends_broken_pages_and_the_next_run_still_knows_whose_break_it_is() {
    let once = RunPlan { once: true, ..verified() };
    let mut shell = Shell::start(once.clone());
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    assert_eq!(shell.exit_code(), Some(1));
    assert_eq!(shell.causes(), [Cause::Broken]);
    assert!(shell.night.status().needs_attention);

    let mut shell = shell.restart(once.clone());
    shell.baseline(FAIL);
    shell.work(0, commit(1, 2), &[FAIL]);
    assert_eq!(shell.outcomes(), [Broken, Broken]);
    assert_eq!(shell.causes(), [Cause::Broken]);

    let mut shell = shell.restart(once);
    shell.baseline(PASS);
    assert!(!shell.night.status().needs_attention);
}

#[test]
fn work_that_a_signal_kept_from_being_checked_is_checked_by_the_next_run() {
    let mut shell = Shell::start(verified());
    shell.baseline(PASS);
    shell.work_until_verify(0, commit(0, 1));
    shell.tell(RunEvent::Signal(SIGTERM));
    assert_eq!(shell.judged(), [(Interrupted, None)]);

    let mut shell = shell.restart(verified());
    shell.baseline(FAIL);
    shell.verify(FAIL);
    assert_eq!(shell.night.status().verify.unwrap().broken_by, Some(1));
}

#[test]
fn a_check_that_gives_no_verdict_is_made_up_for_before_the_next_iteration() {
    let mut shell = Shell::start(verified());
    shell.baseline(PASS);
    shell.work_until_verify(0, commit(0, 1));
    shell.end_job("Verify", JobEnd::NotStarted("no thread".into()));
    shell.wait("20s");
    shell.baseline(FAIL);
    shell.verify(FAIL);
    assert_eq!(shell.night.status().verify.unwrap().broken_by, Some(1));
}

#[test]
fn a_check_that_cannot_start_is_an_error_unless_an_iteration_took_it_away() {
    let cannot_start = || {
        let failure = Some(VerifyFailure { how: "exit 127".into(), output: String::new() });
        JobValue::Verified { failure, not_started: Some("not found".into()) }
    };
    let once = RunPlan { once: true, ..verified() };
    let mut shell = Shell::start(once.clone());
    shell.survey();
    shell.pass_job("Verify", cannot_start());
    assert_eq!(shell.exit_code(), Some(2));
    assert_eq!(shell.judged(), []);

    let mut shell = shell.restart(once.clone());
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    let mut shell = shell.restart(once);
    shell.survey();
    shell.pass_job("Verify", cannot_start());
    assert_eq!(shell.ending, None);
}

#[test]
fn the_check_waits_out_a_halt_and_is_ended_when_its_time_is_up() {
    let mut shell = Shell::start(verified());
    shell.baseline(PASS);
    shell.survey();
    shell.launch();
    shell.end_command(0);
    shell.free = "1MB";
    shell.record(commit(0, 1));
    shell.pass_job("Diagnose", JobValue::Nothing);
    let check = shell.jobs[0].0;
    assert_eq!(shell.frozen_jobs, [check]);
    shell.wait("50m");
    shell.free = "100GB";
    shell.wait("29m");
    assert_eq!(shell.expired_jobs, []);
    shell.wait("1m10s");
    assert_eq!(shell.expired_jobs, [check]);
    assert!(shell.causes().iter().all(|cause| *cause == Cause::Disk));
}

#[test]
fn the_telling_end_is_bounded_plain_and_holds_the_first_failure() {
    let successes = "test other ... ok\n".repeat(2000);
    let output =
        format!("{successes}\x1b[31mtest parser ... FAILED\x1b[0m\n{successes}10%\r100%\nTOKEN=hunter2\n1 failed\n");
    let end = telling_end(&output, &[]);
    assert!((4500..=5000).contains(&end.chars().count()), "{}", end.chars().count());
    assert!(end.starts_with("test parser ... FAILED\n[...]\ntest other"), "{}", &end[..80]);
    assert!(end.ends_with("ok\n100%\nTOKEN=***\n1 failed"), "{}", &end[end.len() - 80..]);

    assert_eq!(telling_end("one\ntwo\n", &[]), "one\ntwo");
    let one_line = telling_end(&format!("{}the end", "é ".repeat(50_000)), &[]);
    assert!(one_line.chars().count() <= 5000 && one_line.ends_with("the end"));
}
