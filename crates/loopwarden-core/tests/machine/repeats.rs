//! An agent that moves without advancing, as its hooks tell it; and the healthy nights that look like one.

use loopwarden_core::agent::clients::{ParseContext, parse_line};
use loopwarden_core::agent::event::Tokens;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::state::Condition::{Hung, NeedsHuman, Working};
use loopwarden_core::step::{Effect, Event, Fact};
use loopwarden_core::watchdog::ladder::Rung;
use serde_json::{Value, json};

use crate::hooks::{hook, watched};
use crate::night::{In, Night, span};
use crate::running::{exit, started};
use crate::screens::claude_idle;

fn call(night: &mut Night, n: usize, tool: &str, input: Value, result: String) {
    let mut fields = json!({ "tool_name": tool, "tool_input": input, "tool_use_id": format!("call-{n}") });
    hook(night, "PreToolUse", fields.clone());
    fields["tool_response"] = json!({ "stdout": result, "durationMs": n * 31 });
    hook(night, "PostToolUse", fields);
}

/// Two hours of one call a minute.
fn calls(next: impl Fn(usize) -> (&'static str, Value, String)) -> Night {
    let mut night = watched();
    hook(&mut night, "UserPromptSubmit", json!({}));
    for n in 0..120 {
        let (tool, input, result) = next(n);
        call(&mut night, n, tool, input, result);
        night.wait("1m");
    }
    night
}

#[test]
fn a_ring_of_any_length_is_a_hang_that_is_named_whatever_its_ids_times_and_comments() {
    for length in [1, 2, 7, 25] {
        let night = calls(|n| {
            let input = json!({ "command": format!("cat f{}", n % length), "description": format!("try {n}"), "timeout": 600_000 });
            ("Bash", input, format!("same, in {n}.5s, at 10:{:02}:00, trace {:08x}f1", n % 60, n * 7919 + 0xa000_0000))
        });
        assert_eq!(night.pages()[0], format!("{}m firing hung", 29 + length), "{length}");
        let reason = night.status().reason;
        assert!(reason.contains(&format!("{} tool calls in a row", 120 - length)), "{reason}");
        assert!(reason.contains(&format!("Bash(cat f0) {} times", 119 / length)), "{reason}");
    }
}

#[test]
fn a_ring_that_goes_on_after_a_restart_is_not_over() {
    let mut night = watched();
    night.policy.ladder.on_hang = vec![Rung::Notify, Rung::Restart];
    night.policy.ladder.can_restart = true;
    for n in 0..50 {
        call(&mut night, n, "Bash", json!({ "command": "make" }), "same".into());
        night.wait("1m");
        night.tell(&[Fact::SecondLook]);
    }
    assert!(night.actions()[0].ends_with("restart"));
    assert!(night.pages().iter().all(|page| !page.contains("resolved")), "{:?}", night.pages());
}

#[test]
fn a_moving_poll_and_new_edits_against_one_failing_test_are_work() {
    let poll = calls(|n| ("Bash", json!({ "command": "./status" }), format!("{n} of 500 shards")));
    let edits = calls(|n| match n % 4 {
        0 => ("Edit", json!({ "file_path": "a.c", "new_string": format!("wait({n}s)") }), "ok".into()),
        _ => ("Bash", json!({ "command": "make test" }), "1 failed".into()),
    });
    assert_eq!((poll.pages(), edits.pages()), (vec![], vec![]));
}

#[test]
fn an_agent_that_naps_between_equal_looks_is_only_waiting() {
    let mut night = watched();
    for n in 0..20 {
        hook(&mut night, "UserPromptSubmit", json!({}));
        for look in 0..4 {
            call(&mut night, n * 4 + look, "Bash", json!({ "command": "./queue" }), "empty".into());
            night.wait("2m");
        }
        let wake = json!({ "scheduledFor": night.epoch_in("20m") * 1000 });
        hook(&mut night, "PostToolUse", json!({ "tool_name": "ScheduleWakeup", "tool_response": wake }));
        hook(&mut night, "Stop", json!({}));
        night.wait("20m");
    }
    assert!(night.pages().is_empty(), "{:?}", night.pages());
}

#[test]
fn turn_after_turn_with_no_tool_call_is_a_hang() {
    let mut night = watched();
    for _ in 0..40 {
        hook(&mut night, "Stop", json!({}));
        night.wait("1m");
    }
    assert_eq!(night.status().state, Hung);
    assert!(night.status().reason.contains("40 turns in a row have ended with no tool call"));
}

#[test]
fn words_in_answer_to_a_nudge_leave_the_ladder_where_it_is_and_work_resets_it() {
    for (works, actions) in [(false, ["30m nudge", "1h1m restart"]), (true, ["30m nudge", "1h1m nudge"])] {
        let mut night = watched();
        night.policy.ladder.on_hang = vec![Rung::Nudge, Rung::Restart];
        night.policy.ladder.can_restart = true;
        night.standing = vec![Fact::SecondLook];
        night.show(&claude_idle("Started."));
        night.wait("31m");
        hook(&mut night, "UserPromptSubmit", json!({}));
        if works {
            call(&mut night, 0, "Write", json!({ "file_path": "a" }), "ok".into());
        }
        hook(&mut night, "Stop", json!({}));
        night.wait("31m");
        assert_eq!(night.actions(), actions);
    }
}

#[test]
fn an_error_that_comes_back_after_each_prompt_pages_by_name_and_one_that_heals_does_not() {
    let login = json!({ "error": "authentication_failed", "last_assistant_message": "The token has expired" });
    let context = json!({ "error": "invalid_request", "last_assistant_message": "Prompt is too long" });
    for (failure, name) in [(login, "the account"), (context, "context is full")] {
        let mut night = watched();
        let fail = |night: &mut Night| {
            hook(night, "StopFailure", failure.clone());
            night.wait("20s");
            hook(night, "UserPromptSubmit", json!({}));
            night.wait("20s");
        };
        fail(&mut night);
        call(&mut night, 0, "Read", json!({ "file_path": "a" }), "text".into());
        night.wait("10m");
        assert!(night.pages().is_empty());

        for _ in 0..10 {
            fail(&mut night);
        }
        assert_eq!(night.pages().len(), 1);
        assert_eq!(night.status().state, NeedsHuman);
        assert!(night.status().reason.contains(name), "{}", night.status().reason);
        call(&mut night, 1, "Read", json!({ "file_path": "a" }), "text".into());
        assert_eq!(night.status().state, Working);
    }
}

#[test]
fn a_background_task_earns_time_but_not_the_night_and_not_within_a_turn() {
    for (is_in_turn, first_page) in [(false, "2h firing hung"), (true, "30m firing hung")] {
        let mut night = watched();
        hook(&mut night, "Stop", json!({ "background_tasks": [{ "id": "b1" }] }));
        if is_in_turn {
            hook(&mut night, "UserPromptSubmit", json!({}));
        }
        night.wait("3h");
        assert_eq!(night.pages()[0], first_page);
    }
}

fn print(night: &mut Night, line: Value) {
    let context = ParseContext { now: night.now.wall, zones: &In("UTC"), secrets: &Vec::new };
    let events = parse_line(line.to_string().as_bytes(), &context).unwrap();
    night.tell(&events.into_iter().map(Fact::Said).collect::<Vec<_>>());
}

#[test]
fn gptme_is_ended_for_a_call_whose_result_stays_and_not_for_one_whose_result_moves() {
    for (step, ends) in [(0, 1), (1, 0)] {
        let mut night = started();
        night.policy.timing.hang_after = span("3m");
        for n in 0..30 {
            let call = "Once more.\n```shell\n./status\n```";
            print(&mut night, json!({ "type": "message", "role": "assistant", "content": call, "metadata": {} }));
            let result = format!("Ran command: `./status`\n\n{} rows", n * step);
            print(&mut night, json!({ "type": "message", "role": "system", "content": result }));
            night.pass("10s");
        }
        assert_eq!(night.actions().len(), ends);
    }
}

#[test]
fn the_costs_of_opencodes_steps_add_up() {
    let mut night = started();
    for _ in 0..3 {
        let part = json!({ "cost": 0.25, "tokens": { "input": 10, "output": 1, "cache": { "read": 5 } } });
        print(&mut night, json!({ "type": "step_finish", "sessionID": "s", "part": part }));
    }
    assert_eq!(exit(&mut night, 0), Outcome::Completed);
    let totals = night.effects.iter().find_map(|(_, effect)| match effect {
        Effect::Record(Event::Iteration { cost_usd, tokens, .. }) => Some((*cost_usd, *tokens)),
        _ => None,
    });
    assert_eq!(totals, Some((Some(0.75), Some(Tokens { input: 45, output: 3 }))));
}
