//! Loops that each work in a worktree of one repository.

use std::fs;

use crate::project::{Background, Project};

const BRISK: &str = "tick = \"100ms\"\n[defaults]\ninterval = \"0s\"\n";
const TICK_AND_COMMIT: &str = r#"echo "$LOOPWARDEN_PICK $LOOPWARDEN_LOOP" >> ~/worked; echo x > "$LOOPWARDEN_PICK"
    sed "s/\[ \] $LOOPWARDEN_PICK\$/[x] $LOOPWARDEN_PICK/" TODO.md > new; mv new TODO.md; git add .; git commit -qm work"#;

fn with_plan(more: &str, tasks: &[&str]) -> Project {
    let plan: String = tasks.iter().map(|task| format!("- [ ] {task}\n")).collect();
    Project::in_git(&format!("{BRISK}{more}"), &[("TODO.md", &plan)])
}

fn worked(project: &Project) -> Vec<String> {
    project.read("../home/worked").lines().map(str::to_owned).collect()
}

#[test]
fn three_loops_finish_six_tasks_each_once_and_leave_the_main_checkout_clean() {
    let tasks = ["t1", "t2", "t3", "t4", "t5", "t6"];
    let project = with_plan("", &tasks);
    // None gets ahead until all three have a task.
    let wait = "touch ~/in-$LOOPWARDEN_LOOP; until [ $(ls ~ | grep -c '^in-') = 3 ]; do sleep 0.05; done";
    let agent = format!("{wait}; {TICK_AND_COMMIT}");
    let mut loops: Vec<Background> =
        (0..3).map(|_| project.start("run --worktree --tasks TODO.md --until-done", &agent)).collect();
    assert_eq!(loops.iter_mut().map(Background::exit_code).collect::<Vec<_>>(), [0, 0, 0]);

    let mut done: Vec<String> = worked(&project).iter().map(|line| line[..2].to_owned()).collect();
    done.sort();
    assert_eq!(done, tasks);
    assert_eq!(project.shell("git status --short; git rev-list --count HEAD").stdout, "1\n");
    let statuses = ["app", "app-2", "app-3"].map(|name| project.status(name));
    assert_eq!(statuses[1]["branch"], "loopwarden/app-2");
    assert_eq!(statuses.iter().map(|status| status["ahead"].as_u64().unwrap()).sum::<u64>(), 6);
    project.run("status").says("on loopwarden/app-3");
    project.run("report").says("ahead of the main checkout");
    project.run("next").exits(1).says("has finished it on the branch loopwarden/");
}

#[test]
fn a_task_waits_for_work_on_another_branch_until_that_is_merged() {
    let project = with_plan("[tasks]\nfile = \"TODO.md\"\norder = \"strict\"", &["first", "second"]);
    project.run_script("run --worktree --loop a --once", TICK_AND_COMMIT).exits(0);
    project
        .run_script("run --worktree --loop b --until-done", TICK_AND_COMMIT)
        .exits(1)
        .says("needs the work of first");

    project.shell("git -C ../state/worktrees/b merge -q loopwarden/a").exits(0);
    project.run_script("run --worktree --loop b --until-done", TICK_AND_COMMIT).exits(0);
    assert_eq!(worked(&project), ["first a", "second b"]);
}

#[test]
fn with_one_backlog_for_all_the_commits_say_where_the_work_is() {
    let project = Project::in_git(&format!("{BRISK}[tasks]\nbacklog = \"../tasks.json\""), &[]);
    let second = r#"{"id":"second","requires":["first"]}"#;
    project.write("../tasks.json", format!(r#"[{{"id":"first"}},{second}]"#));
    project.write("../closed.json", format!(r#"[{{"id":"first","state":"done"}},{second}]"#));
    let close = "echo x > work; git add .; git commit -qm work; cp ~/../closed.json ~/../tasks.json";
    project.run_script("run --worktree --loop a --once", close).exits(0);
    project.run("next").exits(1).says("needs the work of first");
    project.shell("git merge -q loopwarden/a").exits(0);
    assert_eq!(project.run("next --json").json()["pick"]["id"], "second");
}

#[test]
fn forget_removes_a_worktree_only_once_nothing_in_it_would_be_lost() {
    let project = with_plan("", &["one"]);
    let worktree = project.state.join("worktrees/app");
    project.run_script("run --worktree --once", "echo x > new").exits(0);
    project.run("forget").exits(0).says("1 uncommitted change");
    project.run_script("run --worktree --once", "git add new; git commit -qm new").exits(0);
    project.run("forget").exits(0).says("1 commit that the main checkout lacks");
    assert!(worktree.join("new").exists());

    project.shell("git merge -q loopwarden/app").exits(0);
    project.shell("echo results > .gitignore; git add .gitignore; git commit -qm ignore").exits(0);
    project.run_script("run --worktree --once", "test -e .gitignore && touch results").exits(0);
    project.run("forget").exits(0).says("files that git ignores (results)");
    fs::remove_file(worktree.join("results")).unwrap();
    project.run("forget").exits(0).says("are removed");
    assert!(!worktree.exists());
    assert_eq!(project.shell("git branch --list 'loopwarden/*'; git worktree list | wc -l").stdout.trim(), "1");
}

#[test]
fn an_uncommitted_plan_and_agent_are_found_and_a_deleted_worktree_comes_back_with_its_branch() {
    let project = Project::in_git(BRISK, &[]);
    project.write("TODO.md", "- [ ] one\n- [ ] two\n");
    project.write("agent", format!("#!/bin/sh\n{TICK_AND_COMMIT}"));
    project.shell("chmod +x agent").exits(0);
    project.run("run --worktree --tasks auto --once -- ./agent").exits(0);
    fs::remove_dir_all(project.state.join("worktrees/app")).unwrap();
    project.run("run --worktree --tasks auto --until-done -- ./agent").exits(0);
    assert_eq!(worked(&project), ["one app", "two app"]);
    assert_eq!(project.read("TODO.md"), "- [ ] one\n- [ ] two\n");
}

#[test]
fn a_worktree_needs_a_repository_with_a_commit() {
    let project = Project::new();
    project.run("run --worktree -- true").exits(2).says("needs a git repository");
    project.shell("git init -q").exits(0);
    project.run("run --worktree -- true").exits(2).says("no commit to branch from");
}

#[test]
fn dir_sets_where_a_loop_works_is_measured_and_reads_its_tasks() {
    let project = with_plan("[loop.mine]\ndir = \"../mine\"\n[tasks]\nfile = \"TODO.md\"", &["one", "two"]);
    project.run("run -- true").exits(2).says("is no directory");
    project.shell("git worktree add -q ../mine").exits(0);
    project.run_script("run --once", TICK_AND_COMMIT).exits(0);
    assert_eq!(project.outcomes(), ["productive"]);
    assert_eq!(project.read("../mine/TODO.md"), "- [x] one\n- [ ] two\n");
    assert_eq!(project.run("next --json").json()["unavailable"], serde_json::json!([]));
    assert_eq!(project.status("mine")["ahead"], 1);
}

const NIGHT: &str = "run --worktree --tasks TODO.md --until-done";

#[test]
fn a_later_night_gets_the_uncommitted_tasks_after_a_merge_and_names_them_before_it() {
    let project = with_plan("", &["one"]);
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(0);
    project.write("TODO.md", "- [ ] one\n- [ ] two\n");
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(1).says("only in your checkout: two");

    assert_eq!(project.logged("firing", "cause"), ["stuck"]);
    project.shell("git checkout -q TODO.md && git merge -q loopwarden/app && echo '- [ ] two' >> TODO.md").exits(0);
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(0);
    assert_eq!(worked(&project), ["one app", "two app"]);
}

#[test]
fn the_ticks_in_a_backlog_that_git_ignores_outlast_a_merge() {
    let project = Project::in_git(BRISK, &[(".gitignore", "TODO.md")]);
    project.write("TODO.md", "- [ ] one\n");
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(0);
    project.shell("git merge -q loopwarden/app && echo '- [ ] two' >> TODO.md").exits(0);
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(1).says("only in your checkout: two");
    assert_eq!(worked(&project), ["one app"]);
}

#[test]
fn the_report_finds_the_work_on_its_branch_wherever_the_loop_is_now() {
    let project = with_plan("", &["one"]);
    let own = || project.run("report --project --json").json()["loops"]["app"].clone();
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(0);
    project.run("report").says("state/worktrees/app");
    project.shell("git worktree remove ../state/worktrees/app").exits(0);
    assert_eq!(own()["branch"], "loopwarden/app");
    project.run("run --once -- true").exits(0);
    assert_eq!(own()["branch"], "loopwarden/app");
    project.run_script("run --once", "git commit -q --allow-empty -m here").exits(0);
    project.run("report").says("The work is on main").says("Earlier commits are on loopwarden/app");

    project.shell("git checkout -q --detach").exits(0);
    project.run_script("run --once", "echo x > new; git add new; git commit -qm new").exits(0);
    project.run("report").says("The work is on no branch");
}

#[test]
fn a_task_that_the_agent_has_deleted_from_its_copy_is_not_left_out() {
    let project = with_plan("", &["one", "two"]);
    project.run_script("run --worktree --tasks TODO.md --once", "echo '- [ ] two' > TODO.md; git commit -qam one");
    project.run_script(NIGHT, TICK_AND_COMMIT).exits(0);
    assert_eq!(worked(&project), ["two app"]);
}

#[test]
fn what_the_operator_does_in_a_worktree_whose_hook_has_failed_is_kept() {
    let project = with_plan("", &["one"]);
    project.write(".git/hooks/post-checkout", "#!/bin/sh\ntest -e mended && touch installed\n");
    project.shell("chmod +x .git/hooks/post-checkout").exits(0);
    for _ in 0..2 {
        project.run("run --worktree --once -- true").exits(2).says("post-checkout hook");
    }
    project.write("../state/worktrees/app/mended", "by hand");
    project.run("run --worktree --once -- test -e installed").exits(0);
    assert_eq!(project.read("../state/worktrees/app/mended"), "by hand");
}

#[test]
fn a_branch_is_not_moved_forward_over_an_ignored_file() {
    let project = Project::in_git(BRISK, &[(".gitignore", "local")]);
    project.run_script("run --worktree --once", "echo precious > local").exits(0);
    project.shell("echo template > local; git add -f local; git commit -qm template").exits(0);
    project.run("run --worktree --once -- true").says("lacks 1 of this checkout's commits");
    assert_eq!(project.read("../state/worktrees/app/local"), "precious\n");
}
