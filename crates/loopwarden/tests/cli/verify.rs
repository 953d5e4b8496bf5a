//! The user's check, as a process of its own.

use serde_json::json;

use crate::project::{Project, eventually, process_state};

/// Its check passes while `code` says `good`.
pub fn checked(more: &str) -> Project {
    let config = format!("tick = \"100ms\"\n[defaults]\ninterval = \"0s\"\nverify = \"sh check\"\n{more}");
    let check = "echo run >> ../checks; grep -q good code || { echo \"FAILED: code says $(cat code)\"; exit 1; }";
    Project::in_git(&config, &[("check", check), ("code", "good\n")])
}

/// Each iteration saves its prompt as `../promptN`, and runs one of `steps`.
pub fn agent(steps: &[&str]) -> String {
    let arms: Vec<String> = (1..).zip(steps).map(|(number, step)| format!("{number}) {step};;")).collect();
    format!("cat > ../prompt$LOOPWARDEN_ITERATION; case $LOOPWARDEN_ITERATION in {} esac", arms.join(" "))
}

fn checks(project: &Project) -> usize {
    project.read("../checks").lines().count()
}

#[test]
fn a_break_is_told_to_the_next_iteration_until_it_is_mended() {
    let project = checked("");
    let steps = ["echo good 1 > code", "true", "echo bad > code", "echo worse > code", "echo good 2 > code", "true"];
    project.run_script("run --iterations 6", &agent(&steps)).exits(0);

    assert_eq!(project.outcomes(), ["productive", "noop", "broken", "broken", "productive", "noop"]);
    let verdicts: Vec<_> = project.events("iteration").iter().map(|event| event["verify"].clone()).collect();
    assert_eq!(json!(verdicts), json!(["passed", null, "broke", "still_failing", "fixed", null]));
    assert_eq!(checks(&project), 6, "the baseline, four changes, and a second run of the fresh failure");
    assert!(project.read("../prompt4").contains("sh check"));
    assert!(project.read("../prompt4").contains("FAILED: code says bad"));
    assert!(project.read("../prompt5").contains("FAILED: code says worse"));
    assert_eq!(project.read("../prompt6"), "");
    assert!(project.events("firing").is_empty());
}

#[test]
fn a_flaky_check_blames_nobody_and_what_it_writes_is_no_work() {
    let project = checked("");
    project.write("check", "echo run >> ../checks; echo $$ > coverage; test $(wc -l < ../checks) -ne 2");
    project.run_script("run --iterations 2", &agent(&["echo x > new", "true"])).exits(0).says("it is flaky");
    project.run("run --once -- true").exits(0);
    assert_eq!(project.outcomes(), ["productive", "noop", "noop"]);
}

#[test]
fn a_project_that_starts_red_is_not_blamed() {
    let project = checked("");
    project.write("code", "bad");
    project.run_script("run --iterations 2", &agent(&["echo x > new", "echo y > new"])).exits(0);
    assert_eq!(project.outcomes(), ["productive", "productive"]);
    assert_eq!(project.logged("iteration", "verify"), ["still_failing", "still_failing"]);
}

#[test]
fn a_check_that_cannot_start_is_an_error_before_the_first_iteration() {
    let project = Project::new();
    project.run("run --verify no-such-check -- touch ran").exits(2).says("no-such-check");
    assert!(!project.dir.join("ran").exists());
    assert_eq!(project.logged("end", "ending"), ["error"]);
}

#[test]
fn a_check_that_hangs_is_ended_with_all_that_it_started() {
    let project = checked("verify_timeout = \"2s\"");
    project.write("check", "grep -q good code && exit; echo stuck in test_a; sleep 600 & echo $! >> ../pids; wait");
    project.run_script("run --iterations 2", &agent(&["echo bad > code"])).exits(0).says("verify_timeout");
    assert_eq!(project.outcomes(), ["broken", "noop"]);
    assert!(project.read("../prompt2").contains("stuck in test_a"));
    for pid in project.pids("../pids", 2) {
        eventually("the check's child is gone", || process_state(pid).is_none());
    }
}

#[test]
fn an_agent_cannot_edit_the_check_out_of_the_config() {
    let project = checked("");
    project.run_script("run --iterations 2", &agent(&[": > loopwarden.toml", "echo bad > code"])).exits(1);
    assert_eq!(project.outcomes(), ["productive", "broken"]);
}

#[test]
fn on_broken_undoes_or_stops() {
    let breaks = agent(&["echo bad > code; git commit -qam bad; echo x > scratch", "true"]);
    let project = checked("on_broken = \"undo\"");
    project.write("mine", "uncommitted");
    project.run_script("run --iterations 2", &breaks).exits(0);
    assert_eq!(project.shell("cat code; git status --short").stdout, "good\n?? mine\n");
    assert!(project.read("../prompt2").contains("iteration 1 were undone"));
    assert_eq!(project.status("app")["verify"]["passing"], true);

    let project = checked("");
    project.run_script("run --on-broken stop", &breaks).exits(1).says("PAGE broken");
    assert_eq!(project.outcomes(), ["broken"]);
    assert_eq!(project.read("code"), "bad\n");
}

#[test]
fn a_protected_file_may_be_added_and_not_changed_in_git_or_outside() {
    let steps = ["echo x > tests/new", "rm tests/old", "echo kept > tests/old"];
    let outside = Project::new();
    outside.write("tests/old", "kept\n");
    for project in [Project::in_git("", &[("tests/old", "kept\n")]), outside] {
        project.run_script("run --iterations 3 --interval 0 --protect tests/**", &agent(&steps)).exits(0);
        let is_broken: Vec<bool> = project.outcomes().iter().map(|outcome| outcome == "broken").collect();
        assert_eq!(is_broken, [false, true, false]);
        assert!(project.logged("iteration", "reason")[1].contains("deleted the protected file tests/old"));
        assert_eq!(project.status("app")["concerns"], json!([]));
    }
}

#[test]
fn after_a_hang_the_prompt_says_what_was_left() {
    let project = checked("hang_after = \"2s\"");
    project.run_script("run --iterations 2", &agent(&["echo half > new; sleep 600", "true"])).exits(0);
    let prompt = project.read("../prompt2");
    assert!(prompt.contains("it hung") && prompt.contains("uncommitted changes"), "{prompt}");
}

#[test]
fn the_next_run_pages_for_a_check_that_an_iteration_edited_until_it_is_accepted_or_put_back() {
    let weaken = "printf '[defaults]\\nverify = \"true\"' > loopwarden.toml";
    for (edit, remedy) in [(": > loopwarden.toml", "loopwarden resume"), (weaken, "git checkout -q .")] {
        let project = checked("");
        project.run_script("run --once", &format!("{edit}; echo bad > code")).exits(1);
        project.run("run --once -- true").says("PAGE broken").says("iteration 1").says("the config");
        project.run("run --once -- true");
        assert_eq!(project.logged("firing", "cause"), ["broken", "broken"]);
        assert!(project.events("resolved").is_empty());

        project.shell(remedy).exits(0);
        project.run("run --once -- true").exits(0);
        assert_eq!(project.logged("resolved", "cause"), ["broken"]);
    }
}

#[test]
fn until_done_does_not_finish_on_a_check_that_an_iteration_wrote() {
    let project = checked("");
    project.run_script("run --once", "printf '[defaults]\\nverify = \"true\"' > loopwarden.toml").exits(0);
    project.run("run --until-done -- true").exits(1).says("changed verify in the config");
}

#[test]
fn an_iteration_that_deletes_the_loops_table_with_its_check_pages_at_once() {
    let project = Project::in_git("[loop.night]\nverify = \"true\"", &[]);
    project.run_script("run --once", ": > loopwarden.toml").says("PAGE broken").says("iteration 1 took verify");
}

#[test]
fn the_operator_may_change_the_check_but_dropping_it_mends_nothing() {
    let project = checked("");
    project.run_script("run --once", "echo '# a remark' >> loopwarden.toml").exits(0);
    project.run("run --once --verify true -- true").exits(0);
    project.run_script("run --once", "echo bad > code").exits(1);
    project.configure("");
    project.run("run --once -- true").exits(0);
    assert_eq!(project.logged("firing", "cause"), ["broken"]);
    assert!(project.events("resolved").is_empty());
    project.run("resume").exits(0);
    project.run("status").exits(0);
}

#[test]
fn a_protected_file_that_was_renamed_may_be_moved_back() {
    let project = Project::in_git("", &[("tests/old", "kept\n")]);
    let steps = ["mv tests/old tests/new", "mv tests/new tests/old"];
    project.run_script("run --iterations 2 --interval 0 --protect tests", &agent(&steps)).exits(0);
    assert_eq!(project.outcomes(), ["broken", "noop"]);
    assert_eq!(project.status("app")["concerns"], json!([]));
}

#[test]
fn a_glob_may_have_braces_or_be_an_absolute_path() {
    for (glob, is_matched) in [
        ("**/*.{js,py}", true),
        ("{docs,{spec,tests}/unit}", true),
        ("*.{js,rs}", false),
        ("PROJECT/tests", true),
        ("PROJECT/*.py", true),
        ("PROJECT/unit", false),
    ] {
        for (key, outcome) in [("protect", "broken"), ("ignore", "noop")] {
            let project = Project::in_git("", &[("tests/unit/a.py", "")]);
            let glob = glob.replace("PROJECT", project.dir.to_str().unwrap());
            project.configure(&format!("[defaults]\n{key} = [\"{glob}\"]"));
            project.run_script("run --once", "echo x > tests/unit/a.py");
            assert_eq!(project.outcomes(), [if is_matched { outcome } else { "productive" }], "{key} {glob}");
        }
    }
    Project::new().run("run --protect *.{js,py -- true").exits(2).says("is not closed");
}

#[test]
fn no_view_says_that_verify_passes_once_the_work_has_changed_since() {
    let is_unchecked = |project: &Project| {
        assert_eq!(project.status("app")["verify"]["passing"], json!(null));
        project.run("status").says("latest changes");
        project.run("report").says("Verify has not checked the latest changes");
    };
    for signal in ["TERM", "KILL"] {
        let project = checked("");
        let mut run = project.start("run", "echo bad > code; echo $$ > ../pid; sleep 600");
        project.pids("../pid", 1);
        run.signal(signal);
        run.exit_code();
        is_unchecked(&project);
    }

    let project = checked("");
    project.run_script("run --once", "echo good 1 > code").exits(0);
    assert_eq!(project.status("app")["verify"]["passing"], true);
    project.run("undo 1").exits(0);
    is_unchecked(&project);
    project.run("report").says("as far as can be told");
}

#[test]
fn the_page_of_a_protected_file_leads_to_the_iteration_that_changed_it_though_verify_passes() {
    let project = checked("protect = [\"check\"]");
    let steps = ["echo >> check", "echo 2 > other", "echo 3 > other"];
    project.run_script("run --iterations 3", &agent(&steps));
    let report = project.run("report --json").json();
    let broken = report["incidents"].as_array().unwrap().iter().find(|incident| incident["cause"] == "broken");
    assert_eq!(broken.unwrap()["iteration"], 1);
}
