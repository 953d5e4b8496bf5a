//! What a release stored must open, whole, in every later one. A fixture is never rewritten; a new format adds one.

mod upgrade;

use serde_json::json;

use crate::project::Project;

#[test]
fn a_state_directory_of_format_1_opens_whole() {
    let project = Project::with_config("project = \"shop\"\nhost = \"box\"\n[lane.docs]\n[lane.sweep]");
    project.shell(&format!("cp -R '{}/tests/fixtures/state-v1' ../state", env!("CARGO_MANIFEST_DIR"))).exits(0);
    let all = project.run("status --json").json();
    let status = &all["loops"][0];
    assert_eq!(status["state"], "paused");
    assert_eq!(status["iteration"], 2);
    assert_eq!(status["notes"], 1);
    assert_eq!(status["outcomes"], json!({ "completed": 1, "hung": 1 }));
    assert_eq!(status["last_outcome"], "hung");
    assert_eq!(project.outcomes(), ["completed", "hung"]);
    project.run("replay --loop a").exits(0).says("PAGE hung");
    project.run("notify --clear").exits(0).says("dropped 1 page");
    let claimed = project.run("next --claim --loop b");
    assert!(!claimed.stderr.contains("damaged") && claimed.code < 2, "{claimed:?}");
    assert_eq!(project.run("inbox --loop a").stdout, "Leave the parser alone.\n");
    assert_eq!(project.events("warning").len(), 0);
}
