use std::fs;
use std::io::{self, Read};
use std::process::Stdio;

use crate::gate::{CLEAR, HALTING};
use crate::project::{Background, Project, eventually};

#[test]
fn iterations_get_their_variables_and_a_prompt_that_is_read_anew() {
    let project = Project::new();
    project.write("PROMPT.md", "first\n");
    let script =
        "echo $LOOPWARDEN_LOOP $LOOPWARDEN_ITERATION ${LOOPWARDEN_STATE_DIR##*/} $(cat); echo second > PROMPT.md";
    let ran = project.run_script("run --iterations 2 --interval 0 --prompt-file PROMPT.md", script).exits(0);
    assert_eq!(ran.stdout, "app 1 state first\napp 2 state second\n");
    assert_eq!(project.outcomes(), ["completed", "completed"]);
    assert_eq!(project.status("app")["state"], "stopped");
}

#[test]
fn a_piped_prompt_is_replayed_and_a_placeholder_takes_it_as_one_plain_argument() {
    let project = Project::new();
    assert_eq!(
        project.shell("echo hi | loopwarden run --iterations 2 --interval 0 -- cat").exits(0).stdout,
        "hi\nhi\n"
    );
    let agent = r#"sh -c 'cat; printf "[%s]" "$@"' sh {prompt} x{prompt}"#;
    let ran = project.shell(&format!(r#"printf '$(touch x) "a b"' | loopwarden run --once -- {agent}"#));
    assert_eq!(ran.exits(0).stdout, "[$(touch x) \"a b\"][x{prompt}]");
}

#[test]
fn a_silent_open_pipe_does_not_hold_up_the_start_and_an_unread_prompt_does_not_hold_up_the_end() {
    let project = Project::new();
    let mut run = Background(
        project.command("run --once -- cat", "").stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
    );
    assert_eq!(run.exit_code(), 0);
    project.write("big", vec![b'x'; 4 << 20]);
    project.run("run --once --prompt-file big -- true").exits(0);
    project.run("run --once --prompt-file big -- echo {prompt}").exits(2).says("too long for an argument");
}

#[test]
fn the_command_can_come_from_the_config() {
    let project = Project::with_config("[loop.a]\ncommand = \"cat; pwd\"\nprompt_file = \"P\"");
    project.write("sub/x", "");
    project.write("P", "prompt\n");
    assert_eq!(
        project.shell("cd sub && loopwarden run --once").exits(0).stdout,
        format!("prompt\n{}\n", project.dir.display())
    );
}

#[test]
fn binary_output_passes_through_unchanged_on_both_streams() {
    let project = Project::new();
    let noise: Vec<u8> = (0..3_000_000_u64).map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 29) as u8).collect();
    project.write("noise", &noise);
    let output = project.command("run --once", "cat noise; cat noise >&2").output().unwrap();
    assert!(output.status.success() && output.stdout == noise);
    let start = output.stderr.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    assert!(output.stderr[start..].starts_with(&noise));
}

#[test]
fn a_line_of_a_gigabyte_passes_through_and_its_log_keeps_both_ends() {
    let project = Project::new();
    let script = "printf start; head -c 1000000000 /dev/zero; printf end";
    let mut run =
        Background(project.command("run --once", script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    assert_eq!(io::copy(run.0.stdout.as_mut().unwrap(), &mut io::sink()).unwrap(), 1_000_000_008);
    assert_eq!(run.exit_code(), 0);
    let log = project.read(project.state.join("logs/app/iteration-000001.log"));
    assert!(log.len() <= 1 << 20);
    assert!(log.starts_with("start") && log.ends_with("end"));
    assert!(log.contains("left out 99895"));
}

#[test]
fn only_the_newest_logs_are_kept() {
    let project = Project::with_config("[defaults]\nkeep_logs = 2");
    project.write(project.state.join("logs/app/mine.txt"), "");
    project.run("run --iterations 4 --interval 0 -- true").exits(0);
    let mut names: Vec<_> =
        fs::read_dir(project.state.join("logs/app")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["iteration-000003.log", "iteration-000004.log", "mine.txt"]);
}

#[test]
fn a_closed_stdout_stops_neither_the_loop_nor_its_command() {
    let project = Project::new();
    project.shell("loopwarden run --iterations 2 --interval 0 -- seq 300000 2>&1 | true");
    assert_eq!(project.outcomes(), ["completed", "completed"]);
}

#[test]
fn a_command_held_up_by_a_reader_that_does_not_read_is_not_hung() {
    let project = Project::with_config("[defaults]\nunknown_after = \"3s\"");
    let mut run = Background(
        project
            .command("run --once --hang-after 1s -- seq 2000000", "")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually("it is paged as unknown", || project.logged("firing", "cause") == ["unknown"]);
    let mut output = String::new();
    run.0.stdout.as_mut().unwrap().read_to_string(&mut output).unwrap();
    assert_eq!(run.exit_code(), 0);
    assert_eq!(output.lines().count(), 2_000_000);
}

#[test]
fn a_hung_iteration_is_ended_and_the_loop_goes_on() {
    let project = Project::with_config("[defaults]\nkill_grace = \"300ms\"\nkill = \"touch ../killed\"");
    let script = "[ $LOOPWARDEN_ITERATION = 2 ] && exit; trap '' TERM; while :; do echo same; sleep 0.05; done";
    project.run_script("run --iterations 2 --hang-after 1s", script).exits(0).says("repeating");
    assert_eq!(project.outcomes(), ["hung", "completed"]);
    assert_eq!(project.events("iteration")[0]["signal"], 9);
    assert!(project.root.join("killed").exists() && !project.state.join("app-hang-suspected").exists());
}

#[test]
fn new_output_beats_and_edits_are_each_a_sign_of_life() {
    for sign in ["echo $n/9000", "loopwarden beat", "echo $n > file"] {
        let script = format!("for n in 1 2 3 4 5 6 7 8 9 10 11 12; do {sign}; sleep 0.3; done");
        Project::new().run_script("run --once --hang-after 2s", &script).exits(0);
    }
}

#[test]
fn a_spinner_is_no_sign_of_life_even_when_it_is_redirected_into_the_project() {
    let project = Project::new();
    let spinner = r#"n=0; while :; do n=$((n+1)); printf "\r- Waiting (${n}s)"; sleep 0.1; done"#;
    project
        .shell(&format!("loopwarden run --once --hang-after 1s -- sh -c '{spinner}' > night.txt"))
        .exits(1)
        .says("spinner only");
}

#[test]
fn edits_are_no_sign_of_life_in_a_work_tree_that_another_loop_shares() {
    let project = Project::new();
    let _other = project.start("run --loop other", "while :; do echo x >> file; sleep 0.1; done");
    project.wait_for_state("other", "working");
    project.run("run --once --hang-after 1s -- sleep 600").exits(1).says("silent: no progress");
}

#[test]
fn the_exit_code_is_that_of_the_last_iteration() {
    let project = Project::new();
    project
        .run("run --iterations 3 --interval 0 -- false")
        .exits(1)
        .says("backing off for 1s")
        .says("backing off for 2s");
    assert_eq!(project.events("iteration")[2]["exit_code"], 1);
}

#[test]
fn once_skips_at_a_closed_gate() {
    let project = Project::with_config(HALTING);
    project.run("run --once -- touch ran").exits(0).says("skipped");
    assert!(!project.dir.join("ran").exists());
    assert_eq!(project.outcomes(), ["skipped"]);
}

#[test]
fn a_loop_waits_at_the_gate_has_one_runner_and_ends_on_stop() {
    let project = Project::with_config(CLEAR);
    project.run("pause").exits(0);
    let mut run = project.start("run", "loopwarden stop --reason 'all done'; echo last words");
    project.wait_for_text("../out", "waiting at the gate");
    project.run("run -- true").exits(2).says("--loop");
    assert_eq!(project.events("start").len(), 0);
    project.run("resume").exits(0);
    assert_eq!(run.exit_code(), 0);
    assert_eq!(project.outcomes(), ["completed"]);
    assert_eq!(project.status("app")["reason"], "all done");
}

#[test]
fn supervision_goes_on_when_the_state_directory_is_wiped() {
    let project = Project::new();
    project.run_script("run --once --hang-after 2s", "sleep 0.5; rm -r $LOOPWARDEN_STATE_DIR; sleep 600").exits(1);
    assert_eq!(project.outcomes(), ["hung"]);
}

#[test]
fn a_script_that_cannot_start_is_told_apart_from_one_that_is_missing() {
    let project = Project::new();
    for (script, cause) in [("#!/bin/sh\r\ntrue\r\n", "CRLF"), ("#!/no/such/shell\n", "not there: /no/such/shell")] {
        project.write("agent", script);
        project.shell("chmod +x agent").exits(0);
        project.run("run --once -- ./agent").says(cause);
    }
}
