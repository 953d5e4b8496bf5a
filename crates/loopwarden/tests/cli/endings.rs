//! Every ending that the operator did not ask for is paged, and one that was asked for closes the incidents.

use crate::project::{Project, eventually};
use crate::receiver::Receiver;

const BRISK: &str = "tick = \"100ms\"\n[defaults]\ninterval = \"0s\"\nmax_backoff = \"0s\"\n";

fn brisk(more: &str) -> Project {
    Project::with_config(&format!("{BRISK}{more}"))
}

fn fired(project: &Project) -> Vec<String> {
    project.logged("firing", "cause")
}

#[test]
fn a_count_that_ends_on_failures_needs_you_until_it_is_run_again_or_stopped() {
    let project = brisk("");
    project.run_script("run --iterations 2", "exit 73").exits(1).says("PAGE ended").says("exit 73");
    project.run("status").exits(1);
    assert!(!project.run("report").stdout.contains("Nothing needs you"));
    project.run("run --iterations 1 -- true").exits(0);
    project.run("status").exits(0);

    project.run("run --iterations 1 -- false").exits(1);
    project.run("stop").exits(0);
    project.run("status").exits(0);
    assert_eq!(project.logged("resolved", "cause"), ["ended", "ended"]);
}

#[test]
fn status_and_report_agree_that_a_loop_which_was_ended_after_a_failure_needs_nobody() {
    let project = Project::with_config("tick = '100ms'\ndefaults.interval = '1h'");
    let mut run = project.start("run -- false", "");
    eventually("an iteration fails", || project.outcomes() == ["failed"]);
    run.signal("TERM");
    assert_eq!(run.exit_code(), 143);
    project.run("status").exits(0).says("its last iteration failed");
    let report = project.run("report").says("No loop is waiting for you, but the last iteration of app went wrong.");
    assert!(!report.stdout.to_lowercase().contains("needs you"), "{}", report.stdout);
}

#[test]
fn an_open_breaker_is_the_one_page_for_such_an_ending() {
    let project = brisk("");
    project.run("run --iterations 3 -- false").exits(1);
    assert_eq!(fired(&project), ["breaker"]);
}

#[test]
fn running_out_of_time_and_losing_the_terminal_page_and_a_termination_does_not() {
    let project = brisk("");
    project.run("run --max-time 300ms -- sleep 600").exits(1);
    assert_eq!(fired(&project), ["budget"]);

    for (signal, code, pages) in [("HUP", 129, vec!["ended"]), ("TERM", 143, vec![])] {
        let project = brisk("");
        let mut run = project.start("run", "echo started; sleep 600");
        project.wait_for_text("../out", "started\n");
        run.signal(signal);
        assert_eq!(run.exit_code(), code);
        assert_eq!(fired(&project), pages);
    }
}

#[test]
fn a_timer_whose_command_or_prompt_is_gone_pages_once_until_it_works_again() {
    let project = brisk("command = [\"./agent\"]\nprompt_file = \"PROMPT.md\"\nmax_failures = 0");
    project.write("PROMPT.md", "Work.");
    project.shell("printf '#!/bin/sh\\n' > agent; chmod +x agent; cp agent ../agent").exits(0);
    project.run("run --once").exits(0);
    for damage in ["rm agent", "printf '#!/no/such/node\\n' > agent; chmod +x agent", "cp ../agent .; : > PROMPT.md"] {
        project.shell(damage).exits(0);
        project.run("run --once").exits(2);
    }
    assert_eq!(project.outcomes(), ["completed", "failed", "failed"]);
    assert_eq!(fired(&project), ["ended"]);

    project.write("PROMPT.md", "Work.");
    project.run("run --once").exits(0);
    assert_eq!(project.logged("resolved", "cause"), ["ended"]);
}

#[test]
fn a_command_that_goes_while_run_waits_is_a_failed_iteration() {
    let project = brisk("");
    project.shell("printf '#!/bin/sh\\n' > agent; chmod +x agent; loopwarden pause").exits(0);
    let _run = project.start("run -- ./agent", "");
    project.wait_for_text("../out", "waiting at the gate");
    project.shell("rm agent; loopwarden resume").exits(0);
    project.wait_for_text("../out", "PAGE breaker");
    assert_eq!(project.outcomes(), ["failed"; 3]);
}

#[test]
fn a_client_that_is_killed_after_a_commit_does_not_end_a_budgeted_night() {
    let project = Project::in_git(BRISK, &[]);
    let result = r#"{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.1}"#;
    let work = "echo $$ > work; git add .; git commit -qm work";
    let agent = format!("{work}; [ $LOOPWARDEN_ITERATION != 1 ] || kill -9 $$; echo '{result}'");
    project.run_script("run --iterations 2 --max-cost 5", &agent).exits(0);
}

#[test]
fn a_stop_or_a_termination_resolves_the_incidents_and_a_new_run_pages_again() {
    let project = brisk("max_failures = 1");
    for (round, by_signal) in [(1, false), (2, true)] {
        let mut run = project.start("run -- false", "");
        eventually("the breaker pages", || fired(&project).len() == round);
        if by_signal {
            run.signal("TERM");
        } else {
            project.run("stop").exits(0);
        }
        run.exit_code();
        assert_eq!(project.logged("resolved", "cause"), vec!["breaker"; round]);
    }
}

#[test]
fn one_hang_wakes_nobody_and_two_in_a_row_page_once() {
    let project = brisk("hang_after = \"1s\"");
    let agent = "trap 'echo saving $$; exit 1' TERM; case $LOOPWARDEN_ITERATION in 1|3|4) sleep 600 & wait;; esac";
    project.run_script("run --iterations 2", agent).exits(0);
    assert!(fired(&project).is_empty());
    project.run_script("run --iterations 3", agent).exits(0);
    assert_eq!(fired(&project), ["hung"]);
    assert_eq!(project.logged("resolved", "cause"), ["hung"]);
}

#[test]
fn the_command_in_a_page_finds_a_state_directory_that_is_not_the_default() {
    let project = brisk("max_failures = 1");
    project.run("run --iterations 1 -- false").exits(1);
    let next = project.status("app")["next"].as_str().unwrap().to_owned();
    project.shell(&format!("unset LOOPWARDEN_STATE_DIR; cd /; {next}")).exits(0);
    project.run("gate --peek").exits(0);
}

#[test]
fn an_overdue_page_reaches_the_loops_own_channel_whoever_notices() {
    let receiver = Receiver::accepting();
    let project = brisk(&format!("expect_every = \"200ms\"\n{}", receiver.webhook()));
    project.run("run --once -- true").exits(0);
    eventually("it is overdue", || project.status("app")["needs_attention"] == true);
    project.write("../other/loopwarden.toml", "[loop.other]\nheartbeat = \"beat\"");
    project.shell("cd ../other; loopwarden watch --once").says("PAGE overdue");
    project.run("gate").exits(0);
    assert_eq!(receiver.pages()[0], "firing overdue");
}

#[test]
fn a_loop_has_been_dead_since_its_supervisor_was_last_seen() {
    let project = brisk("");
    let mut run = project.start("run -- sleep 600", "");
    project.wait_for_state("app", "working");
    run.signal("KILL");
    run.exit_code();
    let status = project.wait_for_state("app", "dead");
    let time = |text: &serde_json::Value| text.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    let died = time(&status["observed_at"]);
    eventually("time has passed", || jiff::Timestamp::now().as_second() > died + 2);
    assert!(time(&project.status("app")["since"]) <= died + 1);
}

#[test]
fn a_count_that_ends_on_a_bad_exit_pages_even_after_a_commit() {
    let project = Project::in_git(BRISK, &[]);
    let agent = "echo $$ > work; git add .; git commit -qm work; exit 73";
    project.run_script("run --iterations 1", agent).exits(0).says("PAGE ended").says("exit 73");
    assert_eq!(project.outcomes(), ["productive"]);
}

#[test]
fn a_timer_that_finds_its_config_broken_pages() {
    let project = brisk("");
    project.run("run --once -- true").exits(0);
    project.configure("[defaults]\nhang_afer = \"1m\"");
    project.run("run --once -- true").exits(2).says("PAGE ended").says("hang_afer");
}

#[test]
fn an_agent_that_pauses_its_own_loop_is_told_of_and_a_stray_signal_ends_nothing() {
    let project = brisk("");
    let mut run = project.start(
        "run",
        "echo ready; until test -e ../go; do sleep 0.05; done; loopwarden pause --reason tired; loopwarden stop",
    );
    project.wait_for_text("../out", "ready\n");
    run.signal("USR1");
    project.write("../go", "");
    assert_eq!(run.exit_code(), 0);
    assert_eq!(project.logged("notice", "summary"), ["the agent has paused its own loop: tired"]);
}
