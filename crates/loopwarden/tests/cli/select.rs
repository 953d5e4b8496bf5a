use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::project::{Project, Ran};

pub const LANES: &str = r#"tick = "100ms"
[lane.sweep]
score = 8
prompt = "Re-check every waiting task."
covered_by = { unit = "gates.timer", artifact = "state/proof*", fresh_for = "180m" }
[lane.docs]
score = 1
prompt = "Write docs."
"#;

fn date(project: &Project, path: &str, minutes_ago: i64) {
    let now = SystemTime::now();
    let offset = Duration::from_secs(minutes_ago.unsigned_abs() * 60);
    project.write(path, "content");
    let modified = if minutes_ago < 0 { now + offset } else { now - offset };
    File::open(project.dir.join(path)).unwrap().set_modified(modified).unwrap();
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
        if let Some(minutes) = minutes_ago {
            date(&project, "state/proof.jsonl", minutes);
        }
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
    let views = project.run_script("cover sweep", "loopwarden report; loopwarden status --prometheus; exit 1");
    views.says("sweep: covered gates.timer is running it now").says("lane_covered{lane=\"sweep\"} 1");
    project
        .run_script("cover sweep", "loopwarden next; loopwarden covered sweep")
        .exits(0)
        .says("gates.timer is running it now");
    project.run("covered sweep").exits(0).says("already ran it");

    project.shell("rm state/*").exits(0);
    date(&project, "state/proof.jsonl", 500);
    project.run("cover sweep -- true").exits(0);
    assert_eq!(project.run("covered sweep").code, 0);
    assert_eq!(project.read("state/proof.jsonl"), "content");
    project.run("cover swep -- true").exits(2).says("did you mean `sweep`?");
    project.run("cover docs -- true").exits(2).says("no covered_by");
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
fn worktrees_share_claims_and_strangers_do_not() {
    let project = Project::with_config("[lane.only]");
    let git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm x \
               && git worktree add -q ../twin";
    project.shell(&format!("{git} && mkdir ../stranger && cp loopwarden.toml ../stranger")).exits(0);
    let claim = |dir: &str| Ran::of(project.command("next --claim", "").current_dir(project.root.join(dir))).code;
    assert_eq!([claim("app"), claim("twin"), claim("stranger")], [0, 1, 0]);
}
