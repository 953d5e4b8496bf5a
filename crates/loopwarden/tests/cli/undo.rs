//! `show` and `undo`, on what `run` has recorded.

use crate::project::{Project, eventually};
use crate::verify::{agent, checked};

#[test]
fn show_gives_what_an_iteration_did() {
    let project = checked("");
    let steps = ["echo bad > code; git commit -qam 'Break it'; echo x > scratch; echo I am done", "true"];
    project.run_script("run --iterations 2", &agent(&steps));

    let shown = project.run("show 1").exits(0);
    shown.says("broken").says("broke").says("Break it").says("scratch").says("I am done");
    project.run("show 1 --diff").exits(0).says("-good\n+bad");
    project.run("show 1 --log").exits(0).says("I am done").says("FAILED: code says bad");
    assert_eq!(project.run("show --json").json()["iteration"], 2);
    project.run("show 9").exits(2);
}

#[test]
fn undo_keeps_later_work_and_history_and_refuses_a_conflict() {
    let project = checked("");
    let steps = ["echo 1 > a; git add a; git commit -qm a", "echo 1 > b; git add b; git commit -qm b", "echo 2 > b"];
    project.run_script("run --iterations 3", &agent(&steps)).exits(0);

    assert_eq!(project.run("undo 2 --json").exits(1).json()["result"], "conflict");
    project.run("undo 1").exits(0);
    assert!(!project.dir.join("a").exists());
    assert_eq!(project.read("b"), "2\n");
    assert_eq!(project.shell("git rev-list --count HEAD").stdout, "4\n");
    assert_eq!(project.logged("action", "action"), ["undo"]);
}

#[test]
fn undo_refuses_while_an_iteration_runs() {
    let project = checked("");
    let _run = project.start("run", &agent(&["echo 1 > a", "echo running > ../second; sleep 600"]));
    project.wait_for_text("../second", "running");
    project.wait_for_state("app", "working");
    assert_eq!(project.run("undo 1 --json").exits(1).json()["result"], "refused");
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn outside_git_verify_works_and_diff_and_undo_say_what_they_need() {
    let project = Project::new();
    project.write("code", "good");
    project.write("check", "grep -q good code");
    project.configure("[defaults]\nverify = \"sh check\"");
    project.run_script("run --once", "echo bad > code").exits(1);
    assert_eq!(project.outcomes(), ["broken"]);
    project.run("show --diff").says("git");
    project.run("undo 1").exits(2).says("git");
}

#[test]
fn a_break_before_a_signal_is_undone_by_the_next_run_and_a_kill_leaves_no_record() {
    for (signal, code) in [("TERM", "good\n"), ("KILL", "bad\n")] {
        let project = checked("on_broken = \"undo\"");
        let mut run = project.start("run", "echo bad > code; git commit -qam bad; echo yes > ../broke; sleep 600");
        project.wait_for_text("../broke", "yes");
        project.wait_for_state("app", "working");
        run.signal(signal);
        run.exit_code();
        let next = project.run("run --once -- true");
        assert_eq!(project.read("code"), code);
        if signal == "KILL" {
            next.says("cannot undo iteration 1").says("`run` was killed");
            project.run("undo 1").exits(2).says("`run` was killed");
        }
    }
}

#[test]
fn an_edit_during_a_rest_is_not_the_next_iterations() {
    let project = Project::in_git("tick = \"100ms\"\n[defaults]\ninterval = \"6s\"", &[]);
    let mut run = project.start("run --iterations 2", "echo x > file$LOOPWARDEN_ITERATION");
    eventually("the first iteration ends", || !project.outcomes().is_empty());
    project.write("essay", "mine");
    assert_eq!(run.exit_code(), 0);
    assert_eq!(project.run("undo 2 --json").json()["files"], serde_json::json!(["file2"]));
    assert_eq!(project.read("essay"), "mine");
}

#[test]
fn the_next_run_undoes_nothing_for_a_break_that_may_be_the_operators() {
    let project = checked("on_broken = \"undo\"");
    let mut run = project.start("run", "echo x > work; echo $$ > ../pid; sleep 600");
    project.pids("../pid", 1);
    run.signal("TERM");
    run.exit_code();
    project.write("code", "my own bad edit\n");
    project.run_script("run --once", "true").says("the work has changed since it ended");
    assert_eq!(project.read("work"), "x\n");
}

#[test]
fn an_undo_by_run_says_where_its_copies_are() {
    let project = checked("on_broken = \"undo\"");
    let ran = project.run_script("run --once", "echo bad > code; echo mine > essay");
    let copies = project.run("show 1 --json").json()["copies"].as_str().unwrap().to_owned();
    ran.says(&copies);
    assert_eq!(project.read(format!("{copies}/essay")), "mine\n");
}

#[test]
fn an_undo_that_stops_part_of_the_way_leaves_verify_unchecked_and_can_be_finished() {
    let project = checked("");
    project.run_script("run --once", "echo good 1 > code; git commit -qam one").exits(0);
    std::fs::create_dir(project.dir.join(".loopwarden-undo")).unwrap();
    project.run("undo 1").exits(2).says("stopped part of the way");
    assert!(project.status("app")["verify"]["passing"].is_null());

    project.shell("rmdir .loopwarden-undo; echo 'left by a kill' > .loopwarden-undo").exits(0);
    project.run("undo 1").exits(0);
    assert_eq!(project.shell("git status --short; cat code").stdout, "good\n");
}
