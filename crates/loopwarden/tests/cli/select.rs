use std::collections::BTreeSet;
use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::project::{Project, Ran, eventually};

const LANES: &str = r#"tick = "100ms"
[lane.sweep]
score = 8
prompt = "Re-check every waiting task."
covered_by = { unit = "gates.timer", artifact = "state/proof*", fresh_for = "180m" }
[lane.docs]
score = 1
prompt = "Write docs."
"#;

fn date(project: &Project, path: &str, minutes_ago: i64) {
    let (now, offset) = (SystemTime::now(), Duration::from_secs(minutes_ago.unsigned_abs() * 60));
    project.write(path, "content");
    File::open(project.dir.join(path))
        .unwrap()
        .set_modified(if minutes_ago < 0 { now + offset } else { now - offset })
        .unwrap();
}

pub fn pick(project: &Project, flags: &str) -> String {
    let ran = project.run(&format!("next --json {flags}"));
    let id = ran.json()["pick"]["id"].as_str().map(str::to_owned);
    ran.exits(i32::from(id.is_none()));
    id.unwrap_or_default()
}

#[test]
fn next_covered_and_run_agree_on_coverage() {
    for (minutes_ago, open) in [(Some(18), false), (Some(200), true), (None, true), (Some(-60), true)] {
        let project = Project::with_config(LANES);
        minutes_ago.inspect(|minutes| date(&project, "state/proof.jsonl", *minutes));
        let expected = if open { "sweep" } else { "docs" };
        assert_eq!(pick(&project, ""), expected);
        assert!(!project.state.exists(), "next changes nothing unless it claims");
        project.run("covered sweep").exits(i32::from(open));
        if !open {
            project.run("next").says("gates.timer already ran it 18m ago; reopens in 2h42m");
        }
        let ran = project.run_script("run --once", "echo $LOOPWARDEN_PICK; cat").exits(0);
        assert_eq!(
            ran.stdout,
            format!("{expected}\n{}\n", if open { "Re-check every waiting task." } else { "Write docs." })
        );
        assert_eq!(
            ran.stderr.contains("notice timer_quiet: lane sweep is open again: gates.timer has gone quiet"),
            minutes_ago == Some(200)
        );
    }
}

#[test]
fn cover_sets_the_artifact_only_on_success_and_never_its_content() {
    let project = Project::with_config(LANES);
    project.run_script("cover sweep", "exit 7").exits(7);
    project.run("covered sweep").exits(1).says("missing");
    project
        .run_script("cover sweep", "loopwarden next; loopwarden covered sweep")
        .exits(0)
        .says("gates.timer is running it now");
    project.run("covered sweep").exits(0).says("already ran it");

    project.shell("rm state/*").exits(0);
    date(&project, "state/proof.jsonl", 500);
    project.run("cover sweep -- true").exits(0);
    assert_eq!((project.run("covered sweep").code, project.read("state/proof.jsonl")), (0, "content".into()));
    project.run("cover swep -- true").exits(2).says("did you mean `sweep`?");
    project.run("cover docs -- true").exits(2).says("no covered_by");
}

#[test]
fn cover_skips_its_job_while_an_agent_holds_the_lane() {
    let project = Project::with_config(LANES);
    assert_eq!(pick(&project, "--claim --loop agent"), "sweep");
    project.run("cover sweep -- touch ran").exits(0).says("claimed by agent");
    assert!(!project.dir.join("ran").exists() && !project.dir.join("state").exists());
}

#[test]
fn after_a_noop_the_next_pick_is_another_lane_or_nothing() {
    let project = Project::with_config(LANES);
    for expected in ["sweep", "docs"] {
        assert_eq!([pick(&project, "--claim"), pick(&project, "--claim")], [expected; 2]);
        project.run(&format!("done {expected} --outcome noop --loop stranger")).exits(1).says("claimed by app");
        project.run(&format!("done {expected} --outcome noop")).exits(0).says("cools down for 30m");
    }
    assert_eq!(pick(&project, "--claim"), "");
    project.run("done dcos").exits(2).says("did you mean `docs`?");
    project.run("run --once -- touch ran").exits(0).says("skipped").says("cooling down");
}

#[test]
fn a_lane_can_decline() {
    let project =
        Project::with_config("[lane.review]\navailable_if = \"test -e pr || { echo no open PR >&2; exit 1; }\"");
    project.run("next").exits(1).says("no open PR");
    project.write("pr", "");
    assert_eq!(pick(&project, ""), "review");
}

#[test]
fn thirty_two_racers_never_share_one_of_twenty_tasks() {
    let project = Project::with_config("[tasks]\nchecklist = \"TODO.md\"");
    for round in 0..8 {
        project.write("TODO.md", (0..20).map(|n| format!("- [ ] round {round} task {n}\n")).collect::<String>());
        let start = |n| {
            project.command(&format!("next --claim --json --loop r{n}"), "").stdout(Stdio::piped()).spawn().unwrap()
        };
        let racers: Vec<_> = (0..32).map(start).collect();
        let answers = racers
            .into_iter()
            .map(|racer| serde_json::from_slice::<Value>(&racer.wait_with_output().unwrap().stdout).unwrap());
        let picks: Vec<String> = answers.filter_map(|answer| Some(answer["pick"]["id"].as_str()?.to_owned())).collect();
        assert_eq!((picks.len(), picks.iter().collect::<BTreeSet<_>>().len()), (20, 20));
    }
}

#[test]
fn worktrees_share_claims_and_strangers_do_not() {
    let project = Project::with_config("[lane.only]");
    let git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm x && git worktree add -q ../twin";
    project.shell(&format!("{git} && mkdir ../stranger && cp loopwarden.toml ../stranger")).exits(0);
    let claim = |dir: &str| Ran::of(project.command("next --claim", "").current_dir(project.root.join(dir))).code;
    assert_eq!([claim("app"), claim("twin"), claim("stranger")], [0, 1, 0]);
}

#[test]
fn run_renews_its_lease_and_loses_it_at_once_when_it_is_killed() {
    let project = Project::with_config("[selector]\nttl = \"3s\"\n[lane.only]");
    let run = project.start("run --loop a", "sleep 4; echo outlived the lease; sleep 600");
    project.wait_for_text("../out", "outlived the lease");
    project.run("next --loop b").exits(1).says("claimed by a");
    drop(run);
    assert_eq!(pick(&project, "--claim --loop b"), "only");
}

#[test]
fn a_run_whose_lease_was_taken_over_ends_its_iteration() {
    let project = Project::with_config("tick = \"100ms\"\n[selector]\nttl = \"1s\"\n[lane.only]");
    let mut run = project.start("run --once --loop a", "echo started; sleep 600");
    project.wait_for_text("../out", "started\n");
    run.signal("TSTP");
    eventually("the lease has run out", || pick(&project, "--claim --ttl 1h --loop b") == "only");
    run.signal("CONT");
    assert_eq!((run.exit_code(), project.outcomes()), (0, vec!["interrupted".into()]));
}

#[test]
fn run_settles_by_the_outcome_unless_the_agent_has_spoken_and_waits_for_work() {
    let project = Project::with_config("tick = \"100ms\"\n[tasks]\nchecklist = \"TODO.md\"");
    project.write("TODO.md", "- [ ] fails\n- [ ] dry\n");
    let script =
        "echo \"got $1\"; case $LOOPWARDEN_PICK in fails) exit 1;; dry) loopwarden done dry --outcome noop;; esac";
    project.write("agent", script);
    let mut run = project.start("run --iterations 3 --interval 0 -- sh agent {prompt}", "");
    eventually("it waits", || {
        project.status("app")["reason"].as_str().is_some_and(|reason| reason.starts_with("no work"))
    });
    project.run("next").exits(1).says("it came up failed").says("it came up noop");

    project.write("TODO.md", "- [ ] fails\n- [ ] dry\n- [ ] Fix $(it)\n");
    assert_eq!(run.exit_code(), 0);
    assert!(project.read("../out").contains("got Work on the task `fix-it` in TODO.md: Fix $(it)"));
    assert_eq!(project.logged("iteration", "pick"), ["fails", "dry", "fix-it"]);
}
