//! Streams, outcomes and brakes.

use loopwarden_core::agent::clients::{ParseContext, parse_line};
use loopwarden_core::agent::event::{ClientEvent, Tokens};
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::outcome::Outcome::{Blocked, Completed, Failed, Hung, Limited, Noop, Productive};
use loopwarden_core::gate::Hold;
use loopwarden_core::iteration::Exit;
use loopwarden_core::state::Condition;
use loopwarden_core::step::{Effect, Event, Fact};
use serde_json::{Value, json};

use crate::night::{In, Night, at};
use crate::running::{next, started};

fn print(night: &mut Night, events: &[Value]) {
    let context = ParseContext { now: night.now.wall, zones: &In("UTC"), secrets: &Vec::new };
    let facts: Vec<Fact> = events
        .iter()
        .flat_map(|event| parse_line(event.to_string().as_bytes(), &context).unwrap())
        .map(Fact::Said)
        .collect();
    night.tell(&facts);
}

fn end(night: &mut Night, code: i32, changed: Option<bool>) -> Outcome {
    night.tell(&[Fact::Ended(Exit {
        exit_code: Some(code),
        changed,
        from_client: true,
        jitter: u16::MAX,
        ..Exit::default()
    })]);
    night.state.run.last.unwrap()
}

fn result(cost: f64) -> Value {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 5, "output_tokens": 2});
    json!({"type": "result", "subtype": "success", "is_error": false, "total_cost_usd": cost, "usage": usage})
}

fn api_error(status: u64, text: &str) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": status, "result": text})
}

#[test]
fn artifacts_decide_then_the_result_then_the_exit_code() {
    let denied = json!({"type": "result", "subtype": "success", "permission_denials": [{}]});
    let worked = json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "a"}]}});
    let failed = |message| json!({"type": "turn.failed", "error": {"message": message}});
    let cases = [
        (vec![], 0, None, Completed),
        (vec![], 0, Some(false), Noop),
        (vec![], 1, Some(true), Productive),
        (vec![], 1, Some(false), Failed),
        (vec![json!({"type": "result", "subtype": "error_during_execution", "is_error": true})], 0, None, Failed),
        (vec![denied.clone()], 0, Some(false), Blocked),
        (vec![worked, denied], 0, None, Completed),
        (vec![api_error(429, "API Error: Request rejected (429)")], 1, None, Limited),
        (vec![api_error(529, "Overloaded, request 429")], 1, None, Failed),
        (
            vec![json!({"type": "error", "message": "Reconnecting... 1/5 (429)"}), json!({"type": "turn.completed"})],
            0,
            None,
            Completed,
        ),
        (vec![failed("exceeded retry limit, last status: 429 Too Many Requests")], 1, None, Limited),
        (vec![json!({"type": "turn.completed", "usage": {"input_tokens": 0}})], 0, None, Blocked),
        (
            vec![json!({"type": "tool_result", "status": "error", "error": {"type": "policy_violation"}})],
            0,
            None,
            Blocked,
        ),
        (
            vec![json!({"type": "tool_result", "status": "error", "error": {"message": "port 80 is blocked"}})],
            0,
            None,
            Completed,
        ),
        (vec![failed("sandbox broke")], 1, None, Failed),
        (
            vec![json!({"type": "result", "status": "error", "error": {"message": "[API Error: slow down]"}})],
            173,
            None,
            Limited,
        ),
        (vec![json!({"type": "message", "role": "user"})], 75, None, Limited),
        (
            vec![json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed_warning", "resetsAt": 1}})],
            1,
            None,
            Failed,
        ),
    ];
    for (events, code, changed, outcome) in cases {
        let mut night = started();
        print(&mut night, &events);
        assert_eq!(end(&mut night, code, changed), outcome, "{events:?}");
    }
}

#[test]
fn a_limit_waits_for_its_exact_reset_and_a_little_jitter_even_after_real_work() {
    let mut night = started();
    let rejection = json!({"status": "rejected", "resetsAt": night.epoch_in("2h30s")});
    let info = json!({"type": "rate_limit_event", "rate_limit_info": rejection});
    print(&mut night, &[info, api_error(429, "You've hit your limit · resets 12pm (UTC)")]);
    assert_eq!(end(&mut night, 1, Some(true)), Productive);
    assert_eq!(night.status().until, Some(at("2026-04-15T12:00:30Z")));
    night.wait("2h89s");
    assert_eq!(night.verdict().halted_by, [Hold::Limit]);
    night.wait("1s");
    assert_eq!(night.verdict().halted_by, []);
    assert_eq!(night.pages(), ["0s notice limited"]);
}

#[test]
fn an_iteration_is_limited_even_if_its_limit_has_ended_before_it_is_judged() {
    let judged_after = |meanwhile: fn(&mut Night)| {
        let mut night = started();
        print(&mut night, &[api_error(429, "You've hit your limit · resets 12pm (UTC)")]);
        meanwhile(&mut night);
        (end(&mut night, 1, None), night.verdict().halted_by)
    };
    let sleep_past_the_reset = |night: &mut Night| {
        night.sleep("9h");
        night.tell(&[]);
    };
    assert_eq!(judged_after(sleep_past_the_reset), (Limited, vec![]));
    let resume = |night: &mut Night| drop(night.tell(&[Fact::Resume { watched: Vec::new() }]));
    assert_eq!(judged_after(resume), (Limited, vec![]));
    let print_from_a_wrapper = |night: &mut Night| {
        night.wait("20s");
        night.show("Pushed the branch to origin");
    };
    assert_eq!(judged_after(print_from_a_wrapper), (Limited, vec![Hold::Limit]));
    let go_on = |night: &mut Night| drop(night.tell(&[Fact::Said(ClientEvent::Output)]));
    assert_eq!(judged_after(go_on), (Failed, vec![]));
}

#[test]
fn a_failed_login_needs_a_human_until_an_iteration_gets_past_it() {
    let mut night = started();
    print(&mut night, &[api_error(401, "Invalid API key · Fix external API key")]);
    assert_eq!(end(&mut night, 1, None), Failed);
    assert_eq!(night.status().state, Condition::NeedsHuman);
    next(&mut night);
    end(&mut night, 0, None);
    assert_eq!(night.pages(), ["0s firing needs_human", "0s resolved needs_human"]);
}

#[test]
fn a_client_that_stays_after_its_result_is_reaped_and_keeps_it_unless_it_has_plans() {
    let mut night = started();
    print(&mut night, &[result(0.1)]);
    night.wait("1m");
    assert_eq!(night.actions(), ["10s end"]);
    assert_eq!(end(&mut night, 143, None), Completed);
    assert_eq!(night.pages(), [""; 0]);

    let mut night = started();
    print(&mut night, &[json!({"type": "system", "subtype": "background_tasks_changed", "tasks": [{}]}), result(0.1)]);
    night.wait("3h");
    assert_eq!(night.actions(), ["2h end"]);
    assert_eq!(end(&mut night, 143, None), Completed);
    assert_eq!(night.pages(), [""; 0]);

    let mut night = started();
    let nap = json!({"type": "user", "message": {}, "tool_use_result": {"scheduledFor": night.epoch_in("55m") * 1000}});
    print(&mut night, &[nap, result(0.1)]);
    night.wait("2h");
    assert_eq!(night.actions(), ["1h end"]);
    assert_eq!(end(&mut night, 143, None), Hung);
}

#[test]
fn retries_and_heartbeats_in_a_stream_are_no_progress() {
    let mut night = started();
    for attempt in 0..31 {
        print(
            &mut night,
            &[json!({"type": "system", "subtype": "api_retry", "attempt": attempt}), json!({"type": "tool_progress"})],
        );
        night.wait("1m");
    }
    assert_eq!(night.actions(), ["30m end"]);
}

#[test]
fn cost_is_a_running_total_and_the_budget_rolls_over_24_hours() {
    let mut night = started();
    night.policy.timing.max_cost = Some(1.0);
    print(&mut night, &[result(0.1), result(0.7)]);
    end(&mut night, 0, None);
    let recorded = night.effects.iter().find_map(|(_, effect)| {
        if let Effect::Record(Event::Iteration { cost_usd, tokens, .. }) = effect {
            Some((*cost_usd, *tokens))
        } else {
            None
        }
    });
    assert_eq!(recorded, Some((Some(0.7), Some(Tokens { input: 30, output: 4 }))));
    for _ in 0..3 {
        assert_eq!(night.verdict().halted_by, []);
        night.pass("1h");
        next(&mut night);
        print(&mut night, &[result(0.1)]);
        end(&mut night, 0, None);
    }
    assert_eq!(night.verdict().reasons, ["$1.00 spent in 24 hours, and max_cost is $1.00; there is room again in 21h"]);
    night.sleep("21h");
    assert_eq!(night.verdict().halted_by, []);
}

#[test]
fn no_reported_cost_makes_a_state_that_cannot_be_stored() {
    let step = json!({"type": "step_finish", "sessionID": "s", "part": {"cost": f64::MAX}});
    for costly in [result(f64::MAX), step] {
        let mut night = started();
        night.policy.timing.max_cost = Some(1.0);
        print(&mut night, &[costly.clone(), result(1.0), costly]);
        end(&mut night, 0, None);
        assert_eq!(night.status().cost_usd_total, 1e9);
        assert_eq!(night.verdict().halted_by, [Hold::Budget]);
    }
}

#[test]
fn noops_or_failures_in_a_row_open_a_breaker_that_lets_one_try_through() {
    for (code, allowed) in [(0, 5), (1, 3)] {
        let mut night = started();
        for _ in 0..allowed {
            assert_eq!(night.verdict().halted_by, []);
            next(&mut night);
            end(&mut night, code, Some(false));
        }
        for (wait, changed) in [("29m59s", false), ("59m59s", true)] {
            night.wait(wait);
            assert_eq!(night.verdict().halted_by, [Hold::Breaker]);
            night.wait("1s");
            assert_eq!(night.verdict().halted_by, []);
            next(&mut night);
            end(&mut night, if changed { 0 } else { code }, Some(changed));
        }
        assert_eq!(
            night.pages(),
            ["0s firing breaker", "15m reminder breaker", "45m reminder breaker", "1h30m resolved breaker"]
        );
    }
}
