//! What `on_broken` does about a break.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::ending::EndingKind;
use loopwarden_core::base::outcome::Outcome::Productive;
use loopwarden_core::review::{OnBroken, VerifyResult};
use loopwarden_core::run::{Ending, Job, JobEnd, JobValue, RunEvent, RunPlan};
use loopwarden_core::step::Fact;

use super::{FAIL, PASS, commit, verified};
use crate::shell::{SIGTERM, Shell};

#[test]
fn on_broken_applies_once_to_a_break_that_the_baseline_finds_and_confirms() {
    let after_signal = |on_broken| {
        let mut shell = Shell::start(verified());
        shell.baseline(PASS);
        shell.work_until_verify(0, commit(0, 1));
        shell.tell(RunEvent::Signal(SIGTERM));
        let mut shell = shell.restart(RunPlan { on_broken, ..verified() });
        shell.baseline(FAIL);
        shell
    };
    let mut flaky = after_signal(OnBroken::Stop);
    flaky.verify(PASS);
    assert_eq!(flaky.ending, None);

    let mut stopping = after_signal(OnBroken::Stop);
    stopping.verify(FAIL);
    assert_eq!(stopping.exit_code(), Some(1));
    assert_eq!(stopping.causes(), [Cause::Broken]);
    let mut again = stopping.restart(RunPlan { on_broken: OnBroken::Stop, ..verified() });
    again.baseline(FAIL);
    assert_eq!(again.ending, None);

    let mut undoing = after_signal(OnBroken::Undo);
    undoing.verify(FAIL);
    assert!(matches!(undoing.pass_job("Undo", JobValue::Nothing), Job::Undo { iteration: 1 }));
    undoing.baseline(PASS);
    assert!(undoing.work(0, commit(0, 2), &[PASS]).contains("iteration 1 were undone, because verify fails"));
}

#[test]
fn a_break_that_outlasts_a_partial_undo_is_left_to_repair() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Undo, ..verified() });
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    shell.pass_job("Undo", JobValue::PartlyUndone("a pull stays".into()));
    shell.wait("5s");
    shell.baseline(FAIL);
    shell.verify(FAIL);
    assert!(shell.work(0, commit(2, 3), &[PASS]).contains("Iteration 1 broke"));
}

#[test]
fn the_same_try_after_each_undo_is_no_circle() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Undo, ..verified() });
    shell.baseline(PASS);
    for _ in 0..3 {
        shell.work(0, commit(0, 1), &[FAIL, FAIL]);
        shell.pass_job("Undo", JobValue::Nothing);
        shell.wait("20s");
    }
    assert_eq!(shell.causes(), [Cause::Breaker]);
}

#[test]
fn on_broken_undoes_or_stops() {
    let mut undoing = Shell::start(RunPlan { on_broken: OnBroken::Undo, ..verified() });
    undoing.baseline(PASS);
    undoing.work(0, commit(0, 1), &[FAIL, FAIL]);
    undoing.pass_job("Undo", JobValue::Nothing);
    undoing.wait("5s");
    let prompt = undoing.work(0, commit(0, 2), &[PASS]);
    assert!(prompt.contains("iteration 1 were undone") && prompt.contains("1 test"), "{prompt}");
    assert_eq!(undoing.judged()[1], (Productive, Some(VerifyResult::Passed)));

    let mut stopping = Shell::start(RunPlan { on_broken: OnBroken::Stop, ..verified() });
    stopping.baseline(PASS);
    stopping.work(0, commit(0, 1), &[FAIL, FAIL]);
    assert_eq!(stopping.ending.as_ref().map(Ending::kind), Some(EndingKind::Stopped));
    assert_eq!(stopping.exit_code(), Some(1));
    assert_eq!(stopping.causes(), [Cause::Broken]);
}

#[test]
fn an_undo_that_fails_leaves_the_break_to_be_repaired() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Undo, ..verified() });
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    shell.end_job("Undo", JobEnd::Failed("it needs git".into()));
    shell.wait("5s");
    assert!(shell.work(0, commit(1, 2), &[PASS]).contains("Iteration 1 broke"));
}

#[test]
fn a_stop_that_closes_the_page_of_the_breaker_pages_the_break() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Stop, ..verified() });
    shell.baseline(PASS);
    shell.work(1, commit(0, 0), &[]);
    shell.wait("1m");
    shell.work(1, commit(0, 0), &[]);
    shell.wait("1m");
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    assert!(matches!(shell.ending, Some(Ending::Broken(_))));
    assert_eq!(shell.causes(), [Cause::Breaker, Cause::Broken]);
}

#[test]
fn a_stop_is_paged_though_the_loop_was_resumed_a_moment_before_it() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Stop, has_after_command: true, ..verified() });
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[FAIL, FAIL]);
    shell.order(Fact::Resume { watched: Vec::new() });
    shell.pass_job("After", JobValue::Nothing);
    assert!(matches!(shell.ending, Some(Ending::Broken(_))));
    assert_eq!(shell.causes(), [Cause::Broken]);
}

#[test]
fn after_the_operators_undo_verify_runs_again_so_that_the_next_iteration_is_not_blamed() {
    let mut shell = Shell::start(RunPlan { on_broken: OnBroken::Undo, ..verified() });
    shell.baseline(PASS);
    shell.work(0, commit(0, 1), &[PASS]);
    shell.order(Fact::Undone { iteration: 1 });
    shell.baseline(FAIL);
    shell.work(0, commit(0, 2), &[FAIL]);
    assert_eq!(shell.judged()[1], (Productive, Some(VerifyResult::StillFailing)));
}
