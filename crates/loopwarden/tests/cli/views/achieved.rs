//! What the report says that a night has achieved.

use serde_json::{Value, json};

use super::HOSTILE;
use crate::project::Project;

const CONFIG: &str = "tick = '100ms'\n[tasks]\nchecklist = 'TODO.md'\n\
    [defaults]\nverify = 'sh check'\nmax_backoff = '0s'\ninterval = '0s'";
const CHECK: &str = "grep -q good code || { printf 'FAILED test_login: \\033[31m<b>bad</b>\\n'; exit 1; }";

/// It closes a task, breaks verify with a hostile file and hostile words, and then mends it and closes another task.
const AGENT: &str = r#"
tick() { sed "s/\[ \] $1/[x] $1/" TODO.md > ../ticked; cat ../ticked > TODO.md; }
case $LOOPWARDEN_ITERATION in
1) printf 'a\nb\n' > login; tick Add; subject='Write the login form';;
2) echo bad > code; cp ../hostile "$(cat ../hostile)"; cat ../words; subject=$(cat ../hostile);;
3) echo good > code; echo c > logout; tick Let; subject='Write the logout button';;
esac
git add . && git commit -qm "$subject"
echo '{"type":"result","subtype":"success","total_cost_usd":0.25}'
"#;

pub fn hostile_name() -> String {
    format!("\x1b[2J{}", HOSTILE.replace('/', ""))
}

pub fn night(iterations: u64) -> Project {
    let files = [("code", "good\n"), ("check", CHECK), ("TODO.md", "- [ ] Add a login\n- [ ] Let people out\n")];
    let project = Project::in_git(CONFIG, &files);
    let text = format!("\x1b]0;title\x07{HOSTILE}");
    let words = json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": text }] } });
    project.write("../words", format!("{words}\n"));
    project.write("../hostile", hostile_name());
    project.run_script(&format!("run --iterations {iterations}"), AGENT);
    project
}

fn own(project: &Project) -> Value {
    project.run("report --json").exits(0).json()["loops"]["app"].take()
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn every_form_of_the_report_says_what_was_achieved_until_it_is_undone() {
    let project = night(3);
    let opening =
        "2 tasks closed and 3 commits made in 3 iterations, for $0.75; 1 iteration went wrong; verify passes.";
    for form in ["report", "report --markdown", "report --html -"] {
        let mut report = project.run(form).exits(0).says(opening);
        assert!(form.contains("html") || report.stdout.starts_with("2 tasks closed"), "{}", report.stdout);
        assert!(!report.stdout.contains(['\x1b', '\x07']) && (form == "report" || !report.stdout.contains("<img")));
        for fact in [
            "Add a login",
            "Let people out",
            "Write the logout button",
            "4 files changed, with 6 lines added and 2 removed",
            "Iteration 2 broke verify",
            "fixed by iteration 3",
            "The work is on main",
            "finished after 3 iterations",
        ] {
            report = report.says(fact);
        }
    }
    project.run("report --html -").says("href=\"#iteration-2-of-app\"").says("FAILED test_login").says("+bad");
    assert_eq!(project.run("report --json").json()["summary"], opening);
    assert_eq!(each(&own(&project)["tasks_closed"], "cost_usd"), json!([0.25, 0.5]));

    project.run("undo 3").exits(0);
    let own = own(&project);
    assert_eq!(each(&own["tasks_closed"], "title"), json!(["Add a login"]));
    assert_eq!(each(&own["commits"], "iteration"), json!([1, 2]));
    project.run("report").says("Not counted: iteration 3, which was undone");
}

#[test]
fn the_report_names_the_iteration_that_broke_verify_and_owns_up_to_lost_records() {
    let project = night(2);
    project.run("report").says("verify fails since iteration 2").says("loopwarden show 2 --log --loop app");
    project.shell("rm -r ../state/records/app/iteration-000001").exits(0);
    project.run("report").says("1 commit or more made").says("Not counted: the commits and files of 1 iteration");
}

#[test]
fn the_report_calls_a_task_by_its_title_whether_it_is_open_or_has_left_the_backlog() {
    let has_no_id = |project: &Project| {
        for form in ["report", "report --html -"] {
            let report = project.run(form).says("Let people out").stdout;
            assert!(!report.contains("let-people-out") && !report.contains("add-a-login"), "{report}");
        }
    };
    let project =
        Project::in_git("tasks.checklist = 'TODO.md'", &[("TODO.md", "- [ ] Add a login\n- [ ] Let people out\n")]);
    project.run_script("run --once", "echo a > login; sed '1s/ ]/x]/' TODO.md > ../new; cat ../new > TODO.md").exits(0);
    project.run("next --claim").exits(0);
    has_no_id(&project);
    project.run("run --once -- false").exits(1);
    project.write("TODO.md", "- [ ] Let people out\n");
    has_no_id(&project);
}

#[test]
fn a_commit_counts_after_a_rebase_and_not_after_an_amend_or_a_reset() {
    let project = Project::in_git("", &[]);
    let commit = |name: &str| format!("echo {name} > {name}; git add .; git commit -qm {name}");
    let amend = "echo more >> two; git commit -qa --amend --no-edit".to_owned();
    for script in [commit("one"), commit("two"), amend, commit("three")] {
        project.run_script("run --once", &script).exits(0);
    }
    project.shell("git reset -q --hard HEAD^ && GIT_COMMITTER_NAME=other git rebase -qf HEAD~2").exits(0);
    let own = own(&project);
    assert_eq!(each(&own["commits"], "subject"), json!(["one", "two"]));
    assert_eq!(own["commits"][1]["id"], project.shell("git rev-parse HEAD").stdout.trim());
    assert_eq!(own["dropped_commits"], 2);
}

#[test]
fn the_iterations_from_before_a_loop_was_forgotten_do_not_count_the_new_records_again() {
    let project = Project::in_git("", &[]);
    project.run_script("run --once", "echo a > a; git add .; git commit -qm old").exits(0);
    project.run("forget").exits(0);
    project.run_script("run --once", "echo b > b; git add .; git commit -qm new").exits(0);
    let own = own(&project);
    assert_eq!(each(&own["commits"], "subject"), json!(["new"]));
    assert_eq!(own["uncounted_iterations"], 1);
}

#[test]
fn a_list_that_is_cut_names_the_command_that_shows_the_rest() {
    let project = Project::in_git("", &[]);
    project.run_script("run --once", "for n in $(seq 101 145); do echo x > file$n; done").exits(0);
    let report = project.shell("mv ../state ../moved && loopwarden report --state-dir ../moved").stdout;
    assert!(!report.contains("file145"), "{report}");
    let (_, command) = report.lines().find_map(|line| line.split_once("and 5 more: ")).unwrap();
    project.shell(command).exits(0).says("file145");
}

#[test]
fn status_and_report_show_one_project_with_the_loops_in_its_worktrees() {
    let project = Project::in_git("", &[]);
    project.run("run --once --loop side --worktree -- true").exits(0);
    project.run("gate").exits(0);
    project
        .shell("mkdir -p ../shop/src && cd ../shop && touch loopwarden.toml && loopwarden run --once -- false")
        .exits(1);
    let in_status = |flag: &str| each(&project.run(&format!("status --json {flag}")).json()["loops"], "loop");
    assert_eq!(in_status(""), json!(["app", "shop", "side"]));
    assert_eq!(in_status("--project"), json!(["app", "side"]));
    assert_eq!(in_status("--project ../shop/src"), json!(["shop"]));
    assert_eq!(in_status("--project shop"), json!(["shop"]));
    assert!(!project.run("report --project").says("side: stopped").stdout.contains("shop"));
    project.write("../unused/loopwarden.toml", "");
    for view in ["status", "report", "report --markdown", "report --html -"] {
        let shown = project.run(&format!("{view} --project ../unused")).exits(0).says("unused has no loops");
        assert!(!shown.stdout.contains("No loops yet"), "{}", shown.stdout);
    }
    project.run("report --project nowhere").exits(2).says("is no directory; the projects are");
    project.run("report --project --loop shop").exits(2).says("not a loop of the project");
    assert_eq!(project.run("report --html -").stdout.matches("class=\"project\"").count(), 2);
}

#[test]
fn the_incident_of_a_parked_task_leads_to_its_iteration_whose_secrets_are_masked() {
    let project = Project::in_git("tasks.checklist = 'TODO.md'", &[("TODO.md", "- [ ] Square the circle\n")]);
    project.run_script("run --once --max-attempts 1", "echo API_KEY=hunter2hunter2; exit 1").exits(1);
    project.run("report").says("Tasks parked - Square the circle — 1 iteration");
    let file = project.run("report --html -").stdout;
    assert!(file.contains("API_KEY=***") && !file.contains("hunter2"), "{file}");
    let incident = file.lines().find(|line| line.contains("task parked: app")).unwrap();
    assert!(incident.contains("href=\"#iteration-1-of-app\""), "{incident}");
}
