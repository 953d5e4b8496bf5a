//! What counts as work and as progress, and where it is measured.

use crate::project::{Project, Ran};

const BRISK: &str = "tick = \"100ms\"\n[defaults]\ninterval = \"0s\"\nmax_noops = 0\nmax_failures = 0\n";

/// `RUN` stands for `loopwarden run` with its flags, and `AGENT` for the command.
const WAYS_INTO_THE_PROJECT: &[&str] = &[
    "RUN -- AGENT >> said.txt 2>&1",
    "RUN -- AGENT | tee said.txt",
    "RUN -- sh -c 'AGENT | tee -a said.txt'",
    "RUN -- AGENT 2>&1 | while read -r line; do echo \"$line\" >> said.txt; done",
    #[cfg(target_os = "linux")]
    "RUN -- AGENT 2>&1 | sed -u 's/^/> /' | tee said.txt | cat > again.txt",
    #[cfg(target_os = "linux")]
    "RUN -- sh -c 'echo hello; AGENT | tee -a said.txt | sed -u s/e/E/'",
    #[cfg(target_os = "linux")]
    "script -qfc 'RUN -- AGENT' said.txt",
];

fn outcomes_by(way: &str, flags: &str, agent: &str) -> Vec<String> {
    let project = Project::in_git(BRISK, &[]);
    project.write("../agent", agent);
    project.shell(&way.replace("RUN", &format!("loopwarden run {flags}")).replace("AGENT", "sh ../agent"));
    assert_ne!(project.read("said.txt"), "", "{way}");
    project.outcomes()
}

#[test]
fn our_own_output_is_no_work_and_hides_none() {
    let agent = "echo idle in $LOOPWARDEN_ITERATION; test $LOOPWARDEN_ITERATION != 2 || echo real > file; sleep 1";
    for way in WAYS_INTO_THE_PROJECT {
        assert_eq!(outcomes_by(way, "--iterations 3", agent), ["noop", "productive", "noop"], "{way}");
    }
}

#[test]
fn our_own_output_is_no_progress() {
    let spinner = "while :; do echo Retrying; sleep 0.1; done";
    for way in WAYS_INTO_THE_PROJECT {
        assert_eq!(outcomes_by(way, "--once --hang-after 1s --max-time 30s", spinner), ["hung"], "{way}");
    }
}

#[test]
fn a_brief_tee_is_known_by_its_content_and_a_file_that_is_shown_is_still_work() {
    let project = Project::in_git(BRISK, &[("tracked", "")]);
    let cases = [
        ("echo idle | tee -a said.txt", "noop"),
        ("echo still idle | tee -a said.txt", "noop"),
        ("echo idle again | tee said.txt", "noop"),
        ("echo a thought >> said.txt", "productive"),
        ("echo code > new; echo I wrote:; cat new", "productive"),
        ("echo code > tracked; cat tracked", "productive"),
        ("exec 3> held; echo code >&3; echo busy; sleep 0.5", "productive"),
        ("(echo code; sleep 0.5) | tee generated > /dev/null", "productive"),
    ];
    for (script, outcome) in cases {
        project.run_script("run --once", script).exits(0);
        assert_eq!(project.outcomes().last().unwrap(), outcome, "{script}");
    }
}

#[test]
fn output_that_the_agent_commits_is_no_work() {
    let project = Project::in_git(BRISK, &[]);
    let relayed = "until [ $(wc -l < said.txt) = $LOOPWARDEN_ITERATION ]; do sleep 0.02; done";
    let agent = format!("echo idle; {relayed}; git add .; git commit -qm all");
    project.shell(&format!("loopwarden run --iterations 2 -- sh -c '{agent}' > said.txt"));
    if cfg!(target_os = "linux") {
        assert_eq!(project.outcomes(), ["noop", "noop"]);
    }
}

#[test]
fn silent_work_in_a_repository_within_the_project_is_progress() {
    let nested = "git init -q lib; mkdir lib/src; echo 0 > lib/src/a; git -C lib add .
        git -C lib -c user.name=t -c user.email=t@example.org commit -qm one";
    for registration in ["true", "git add lib; git commit -qm lib"] {
        let project = Project::in_git(BRISK, &[]);
        project.shell(&format!("{nested}; {registration}")).exits(0);
        let agent = "for n in $(seq 40); do echo $n > lib/src/a; sleep 0.1; done";
        project.run_script("run --once --hang-after 2s", agent).exits(0);
        assert_eq!(project.outcomes(), ["productive"], "{registration}");
    }
}

#[test]
fn a_loop_shares_the_work_tree_only_until_it_is_stopped() {
    let project = Project::in_git(BRISK, &[]);
    project.run("watch --once --loop other --heartbeat ../beat");
    project.run("run --once -- true").exits(0);
    project.run("stop --loop other").exits(0);
    project.run("run --once -- true").exits(0);
    assert_eq!(project.outcomes(), ["completed", "noop"]);
}

#[test]
fn a_config_from_another_worktree_works_in_this_one() {
    let config = "[defaults]\ncommand = [\"./agent\"]\nprompt_file = \"PROMPT.md\"\nverify = \"./check && true\"\n\
        [tasks]\nchecklist = \"TODO.md\"\n";
    for tree in ["../tree", "trees/inner"] {
        let project = Project::in_git(config, &[("TODO.md", "- [ ] of the main checkout\n")]);
        project.shell(&format!("git worktree add -q {tree}")).exits(0);
        project.write(format!("{tree}/TODO.md"), "- [ ] of the worktree\n");
        project.write("PROMPT.md", "Only in main.\n");
        project.write("agent", "#!/bin/sh\ncat > work\n");
        project.write("check", "#!/bin/sh\npwd -P > \"$HOME/checked\"\n");
        project.shell("chmod +x agent check").exits(0);
        let tree = project.dir.join(tree).canonicalize().unwrap();
        let mut run = project.command("run --once", "");
        Ran::of(run.current_dir(&tree).env("LOOPWARDEN_CONFIG", project.dir.join("loopwarden.toml"))).exits(0);

        let prompt = project.read(tree.join("work"));
        assert!(prompt.contains("Only in main.") && prompt.contains("of the worktree"), "{prompt}");
        assert_eq!(project.read("work"), "");
        assert_eq!(project.read("../home/checked").trim(), tree.to_str().unwrap());
        assert_eq!(project.outcomes(), ["productive"]);
    }
}
