//! A snapshot, a verify, an `undo` and the making of a worktree, each on a volume that holds the project and the state.

use super::{AGENT_RUN, BREAK, SET_UP, assert_undamaged};
use crate::full_disk::{Volume, private_volume};
use crate::project::Ran;

/// With a little room, a command gets part of the way.
const ROOM_IN_KIB: [u32; 5] = [0, 16, 48, 64, 96];
const FILL: &str = "cat /dev/zero >> ../filler 2> /dev/null";

struct Repository(Volume);

impl Repository {
    fn on_a_private_volume() -> Option<Self> {
        let repository = Self(private_volume("size=8m")?.holding_the_state());
        // The gate reads another volume, so that it lets each command try.
        repository.0.0.write("vol/app/loopwarden.toml", "[disk]\npaths = [\"../..\"]\nhalt_below = \"0\"");
        repository.shell(SET_UP).exits(0);
        Some(repository)
    }

    fn shell(&self, script: &str) -> Ran {
        self.0.0.shell(&format!("cd vol/app; {script}"))
    }

    fn run(&self, flags: &str, agent: &str) -> Ran {
        self.shell(&format!("loopwarden {AGENT_RUN} {flags} -- sh -c '{agent}'"))
    }

    fn leave_room(&self, kibibytes: u32) {
        self.0.fill_bytes();
        self.shell(&format!("truncate -s -{kibibytes}K ../filler")).exits(0);
    }

    fn assert_undamaged(&self) {
        assert_undamaged(&self.0.0, "vol/app");
    }
}

#[test]
fn a_snapshot_without_room_is_left_out_and_the_next_is_whole_on_a_private_volume() {
    let Some(repository) = Repository::on_a_private_volume() else { return };
    repository.run("", &format!("{BREAK}; {FILL}; true")).exits(0).says("productive");
    repository.assert_undamaged();
    repository.shell("loopwarden undo 1").exits(2).says("full disk");
    // Now the look before the iteration has no room either.
    repository.run("", "rm ../filler; echo good > 9").exits(0);
    repository.run("", "echo good > 10").exits(0);
    assert_eq!(repository.shell("loopwarden undo 3 >&2 && cat 9 10").exits(0).stdout, "good\nbad\n");
    repository.assert_undamaged();
}

#[test]
fn a_verify_without_room_for_its_log_still_gives_its_verdict_on_a_private_volume() {
    let Some(repository) = Repository::on_a_private_volume() else { return };
    let verify = "--verify 'seq 50000; grep -q good 1'";
    repository.run(verify, &format!("{BREAK}; {FILL}; true")).exits(1).says("broken");
    repository.assert_undamaged();
    repository.0.free();
    repository.run(verify, "echo good > 1").exits(0);
    assert_eq!(repository.shell("loopwarden status --json").json()["loops"][0]["verify"]["passing"], true);
}

#[test]
fn an_undo_without_room_says_so_and_can_be_given_again_on_a_private_volume() {
    let Some(repository) = Repository::on_a_private_volume() else { return };
    repository.run("", BREAK).exits(0);
    for room in ROOM_IN_KIB {
        repository.leave_room(room);
        let undone = repository.shell("loopwarden undo 1");
        if room == 0 {
            undone.exits(2).says("No space left");
        }
        repository.assert_undamaged();
    }
    repository.0.free();
    let after = repository.shell("loopwarden undo 1 >&2; cat $(seq 19) | uniq; git status --porcelain -uall");
    assert_eq!(after.stdout, "good\n M 20\n?? mine\n", "{after:?}");
}

#[test]
fn a_worktree_without_room_is_not_worked_in_and_is_whole_the_next_time_on_a_private_volume() {
    let Some(repository) = Repository::on_a_private_volume() else { return };
    let agent = "test $(cat $(seq 20) | grep -c good) = 20 || : > ~/saw-half";
    for room in ROOM_IN_KIB {
        repository.leave_room(room);
        let ran = repository.run("--worktree", agent);
        if room == 0 {
            ran.exits(2).says("worktree");
        }
        repository.assert_undamaged();
    }
    repository.0.free();
    repository.run("--worktree", agent).exits(0);
    assert!(!repository.0.0.root.join("home/saw-half").exists());
}
