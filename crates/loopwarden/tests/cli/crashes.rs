//! `kill -9` at random points, and a full disk, while loopwarden works in the user's repository.

mod no_room;

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::project::{Project, eventually, process_state};

const SET_UP: &str = "set -e; git init -q; git config user.name Ada; git config user.email ada@example.org
    for n in $(seq 20); do echo good > $n; done; git add .; git commit -qm start
    echo notes > mine; echo edited > 20";
/// It changes files with commits and without.
const BREAK: &str = "for n in $(seq 10); do echo bad > new; mv new $n; done; git commit -qm bad 1 2 3 4 5";
const AGENT_RUN: &str = "run --once --max-failures 0 --max-noops 0";

fn assert_undamaged(project: &Project, dir: &str) {
    // The agent of a killed run has a moment to end, and a commit that lands during a check looks like damage.
    eventually("git fsck is clean", || project.shell(&format!("git -C {dir} fsck --no-dangling")).code == 0);
    let files = project.shell(&format!("cd {dir}; cat mine 20 $(seq 19)")).exits(0);
    let lines: Vec<&str> = files.stdout.lines().collect();
    assert_eq!((&lines[..2], lines.len()), (&["notes", "edited"][..], 21), "{files:?}");
    assert!(lines[2..].iter().all(|line| ["good", "bad"].contains(line)), "{files:?}");
}

/// The stretch of a command in which it is killed. The agent or verify marks an end of it by running [`MARK`].
#[derive(Clone, Copy, PartialEq)]
enum Stretch {
    Whole,
    UntilMark,
    FromMark,
}

const MARK: &str = ": > ~/mark";

/// Runs `line` once to its end, which shows how long the stretch takes, and then kills it within that time in a new
/// project each. `CRASHES=100` kills more often.
fn kill_at_random(line: &str, script: &str, stretch: Stretch, prepare: impl Fn(&Project), check: impl Fn(&Project)) {
    let mut usual_time = None;
    for round in 0..=env::var("CRASHES").map_or(3, |text| text.parse().unwrap()) {
        let project = Project::new();
        project.shell(SET_UP).exits(0);
        prepare(&project);
        let mut command = project.start(line, script);
        if stretch == Stretch::FromMark {
            wait_for_mark(&project);
        }
        let start = Instant::now();
        if let Some(time) = usual_time {
            thread::sleep(time * (RandomState::new().hash_one(round) % 100) as u32 / 100);
            command.0.kill().unwrap();
        } else if stretch == Stretch::UntilMark {
            wait_for_mark(&project);
            usual_time = Some(start.elapsed());
        }
        command.0.wait().unwrap();
        usual_time.get_or_insert(start.elapsed());
        eventually("git has let go of its lock", || !project.dir.join(".git/index.lock").exists());
        assert_undamaged(&project, ".");
        check(&project);
    }
}

/// It looks more often than `eventually`, whose pause is as long as a whole snapshot.
fn wait_for_mark(project: &Project) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !project.root.join("home/mark").exists() {
        assert!(Instant::now() < deadline, "gave up waiting for the mark");
        thread::sleep(Duration::from_millis(1));
    }
}

fn with_verify(project: &Project) {
    project.configure(
        "[defaults]
verify = \"grep -q good 1\"",
    );
}

#[test]
fn a_snapshot_that_is_killed_damages_nothing_and_leaves_a_whole_record_or_none() {
    let check = |project: &Project| {
        let shown = project.run("show 1 --diff");
        assert!(shown.stdout.matches("+bad").count() == 10 || shown.stderr.contains("no "), "{shown:?}");
        project.run_script(AGENT_RUN, "echo good > 10").exits(0);
        project.run("undo 2").exits(0);
        assert_eq!(
            project.read("10"),
            "bad
"
        );
    };
    kill_at_random(AGENT_RUN, &format!("{BREAK}; {MARK}"), Stretch::FromMark, |_| (), check);
}

#[test]
fn a_verify_that_is_killed_damages_nothing_and_is_not_taken_for_a_pass() {
    let verify = format!("grep -q good 1 && exit; echo $$ > ~/pid; {MARK}; seq 20000 | tee built; false");
    let prepare = |project: &Project| {
        project.configure(&format!(
            "[defaults]
verify = '{verify}'"
        ))
    };
    kill_at_random(AGENT_RUN, BREAK, Stretch::FromMark, prepare, |project| {
        let pid = project.pids("../home/pid", 1)[0];
        eventually("verify has gone", || process_state(pid).is_none());
        assert!(project.run_script(AGENT_RUN, "true").code < 2);
        assert_eq!(project.status("app")["verify"]["passing"], false);
    });
}

#[test]
fn a_run_that_is_killed_while_it_records_verifies_or_undoes_damages_nothing() {
    kill_at_random(&format!("{AGENT_RUN} --on-broken undo"), BREAK, Stretch::Whole, with_verify, |project| {
        assert!(project.run_script(AGENT_RUN, "true").code < 2);
        assert_undamaged(project, ".");
    });
}

#[test]
fn an_undo_that_is_killed_damages_nothing_and_can_be_given_again() {
    let prepare = |project: &Project| drop(project.run_script(AGENT_RUN, BREAK).exits(0));
    kill_at_random("undo 1", "", Stretch::Whole, prepare, |project| {
        let again = project.run("undo 1");
        assert_eq!(project.shell("cat $(seq 19) | uniq; git diff HEAD --name-only").stdout, "good\n20\n", "{again:?}");
    });
}

#[test]
fn a_worktree_whose_making_is_killed_is_whole_the_next_time() {
    let line = format!("{AGENT_RUN} --worktree");
    kill_at_random(
        &line,
        MARK,
        Stretch::UntilMark,
        |_| (),
        |project| {
            project.run_script(&line, "test $(cat $(seq 20) | grep -c good) = 20").exits(0);
        },
    );
}
