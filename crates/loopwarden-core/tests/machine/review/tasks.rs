//! Attempts at tasks, ticks and deletions in the backlog, and `--until-done`.

use loopwarden_core::agent::event::{ClientEvent, Failure};
use loopwarden_core::alert::Cause;
use loopwarden_core::base::ending::EndingKind;
use loopwarden_core::base::role::Role;
use loopwarden_core::review::changes::Changes;
use loopwarden_core::run::{Claimed, Ending, Job, JobEnd, JobValue, RunEvent, RunPlan};
use loopwarden_core::select::{ParkedTask, Remaining, Settlement};
use loopwarden_core::step::Fact;

use super::{FAIL, PASS, commit, file, verified};
use crate::night::Night;
use crate::shell::{SIGTERM, Shell, plan};

#[test]
fn a_tick_with_nothing_built_is_a_notice_unless_the_work_came_before_it() {
    let ticking =
        |state| Changes { files: vec![file("TODO.md", Some(state), Some(state + 1))], ..commit(state, state + 1) };
    for has_built in [true, false] {
        let mut shell = Shell::start(RunPlan { has_work: true, ..plan() });
        if has_built {
            shell.work_on_task(0, Changes { files: vec![file("parser.c", None, Some(1))], ..commit(0, 1) });
            shell.settle_tasks(&[], &[], Remaining::Work);
            shell.wait("1s");
        }
        shell.work_on_task(0, ticking(1));
        shell.settle_tasks(&["parser"], &[], Remaining::Work);
        assert_eq!(shell.causes().is_empty(), has_built);
        assert_eq!(shell.night.status().concerns.is_empty(), has_built);
    }
}

#[test]
fn an_outage_or_a_failed_login_is_no_attempt_and_cools_nothing() {
    let cases = [
        (Failure::Error("API Error: 529 Overloaded".into()), false),
        (Failure::Account("Please log in".into()), false),
        (Failure::Error("error_max_turns after 500 turns".into()), true),
    ];
    for (failure, counts) in cases {
        let mut shell = Shell::start(RunPlan { has_work: true, ..plan() });
        shell.survey();
        shell.claim();
        shell.launch();
        shell.order(Fact::Said(ClientEvent::Fails(failure)));
        shell.exit(1);
        let (settlement, attempt) = shell.settle_tasks(&[], &[], Remaining::Work);
        assert_eq!(attempt.counts, counts);
        assert_eq!(settlement, if counts { Settlement::Failed } else { Settlement::Released });
    }
}

#[test]
fn each_parked_task_gets_a_page_of_its_own() {
    let mut shell = Shell::start(RunPlan { has_work: true, ..plan() });
    shell.work_on_task(0, commit(0, 1));
    shell.settle_tasks(&[], &["parser"], Remaining::Work);
    shell.wait("1s");
    shell.work_on_task(0, commit(1, 2));
    shell.settle_tasks(&[], &["lexer", "parser"], Remaining::Work);
    assert_eq!(shell.causes(), [Cause::Parked, Cause::Parked]);
    assert!(shell.paged()[1].summary.starts_with("the task `lexer` is parked after 5 attempts; the last: noop"));
}

#[test]
fn until_done_sums_up_the_night_once_or_says_what_is_left() {
    let until_done = RunPlan { has_work: true, until_done: true, iterations: Some(1), ..plan() };
    let mut done = Shell::start(until_done.clone());
    done.work_on_task(0, commit(0, 1));
    done.settle_tasks(&["parser"], &[], Remaining::Nothing);
    assert_eq!(done.exit_code(), Some(0));
    assert_eq!(done.paged()[0].summary, "no task is open: 1 iteration in 0s (1 productive); 1 task closed");

    let mut again = done.restart(until_done.clone());
    again.survey();
    let claimed = Claimed::Nothing("no work".into());
    again.pass_job(
        "Claim",
        JobValue::Claim { claimed, warnings: Vec::new(), parked: Vec::new(), remaining: Remaining::Nothing },
    );
    assert_eq!(again.ending.as_ref().map(Ending::kind), Some(EndingKind::Done));
    assert_eq!(again.causes(), [Cause::Done]);

    let mut stuck = Shell::start(until_done);
    stuck.work_on_task(0, commit(0, 1));
    stuck.settle_tasks(&[], &[], Remaining::Stuck("only `docs` is left".into()));
    assert_eq!(stuck.exit_code(), Some(1));
    assert_eq!(stuck.causes(), [Cause::Stuck]);
}

#[test]
fn until_done_goes_on_while_the_check_fails_but_not_for_ever() {
    let mut shell = Shell::start(RunPlan { has_work: true, until_done: true, max_attempts: 2, ..verified() });
    shell.baseline(FAIL);
    for state in 0..2 {
        assert_eq!(shell.ending, None);
        shell.survey();
        let claimed = Claimed::Nothing("no work".into());
        shell.pass_job(
            "Claim",
            JobValue::Claim { claimed, warnings: Vec::new(), parked: Vec::new(), remaining: Remaining::Nothing },
        );
        assert!(shell.launch().contains("make check"));
        shell.end_command(0);
        shell.record(commit(state, state + 1));
        shell.verify(FAIL);
        shell.wait("1s");
    }
    assert!(matches!(shell.ending, Some(Ending::Stuck(_))), "{:?}", shell.ending);
}

#[test]
fn deleting_open_tasks_is_a_notice_if_it_empties_the_backlog_or_could_end_the_loop() {
    let cases = [
        (false, vec!["parser", "lexer"], Remaining::Nothing, true),
        (false, vec!["parser", "lexer"], Remaining::Work, false),
        (false, vec!["parser"], Remaining::Nothing, false),
        (true, vec!["parser"], Remaining::Work, true),
    ];
    for (until_done, ids, remaining, is_suspect) in cases {
        let mut shell = Shell::start(RunPlan { has_work: true, until_done, ..plan() });
        shell.work_on_task(0, commit(0, 1));
        let deleted = ids.iter().map(|id| (*id).into()).collect();
        shell.pass_job("Settle", JobValue::Settled { closed: Vec::new(), deleted, parked: Vec::new(), remaining });
        assert_eq!(shell.causes() == [Cause::SuspectWork], is_suspect, "{until_done} {ids:?}");
    }
}

#[test]
fn a_command_that_cannot_be_started_is_no_attempt_at_its_task() {
    let mut shell = Shell::start(RunPlan { has_work: true, ..plan() });
    shell.work_on_task(0, commit(0, 1));
    shell.settle_tasks(&[], &[], Remaining::Work);
    shell.wait("1s");
    shell.survey();
    shell.claim();
    shell.look();
    shell.end_job("Launch", JobEnd::NotStarted("no such file".into()));
    assert!(!shell.settle_tasks(&[], &[], Remaining::Work).1.counts);
}

#[test]
fn a_tick_that_verify_had_no_time_for_is_reopened_if_the_next_baseline_fails() {
    for (is_sound, expected) in [(PASS, vec![]), (FAIL, vec!["parser"])] {
        let plan = RunPlan { has_work: true, ..verified() };
        let mut shell = Shell::start(plan.clone());
        shell.baseline(PASS);
        shell.work_on_task(0, commit(0, 1));
        shell.tell(RunEvent::Signal(SIGTERM));
        shell.settle_tasks(&["parser"], &[], Remaining::Work);

        let mut shell = shell.restart(plan);
        shell.baseline(is_sound);
        if !is_sound {
            shell.verify(FAIL);
        }
        shell.survey();
        let [(_, Job::Claim(request))] = &shell.jobs[..] else { panic!("{:?}", shell.running_jobs()) };
        assert_eq!(request.to_reopen, expected);
    }
}

#[test]
fn a_task_that_is_parked_and_freed_during_a_pause_leaves_no_page_open() {
    let parked = |ids: &[&str]| {
        let task = |id: &&str| ParkedTask { id: (*id).into(), title: "".into(), attempts: 5, last_reason: "".into() };
        Fact::Parked(ids.iter().map(task).collect())
    };
    let mut night = Night::new(Role::Runner);
    night.tell(&[parked(&["a"])]);
    night.tell(&[Fact::Pause { reason: None }]);
    night.tell(&[parked(&["a", "b"])]);
    night.tell(&[Fact::Resume { watched: Vec::new() }, parked(&[])]);
    assert_eq!(night.pages().last().unwrap(), "0s resolved parked");
}
