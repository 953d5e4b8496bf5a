//! The payloads of hooks, and the lines of streams.

use loopwarden_core::agent::clients::{CLIENTS, ParseContext, last_words, parse_hook, parse_line};
use loopwarden_core::agent::event::{ClientEvent, UsageWindow};
use loopwarden_core::base::time::Wall;

use crate::night::In;

const CONTEXT: ParseContext = ParseContext { now: Wall(0), zones: &In("UTC"), secrets: &Vec::new };

#[test]
fn a_payload_is_understood_under_any_clients_name() {
    let payload = br#"{"hook_event_name":"Notification","notification_type":"ToolPermission","message":"May I?"}"#;
    for client in CLIENTS {
        let hook = client.parse_hook_first(payload, &CONTEXT).unwrap();
        assert_eq!(hook.said, [ClientEvent::Asks("May I?".into())], "{}", client.name);
    }
}

#[test]
fn the_last_words_of_each_client_are_found() {
    let streams: [&[&str]; 6] = [
        &[r#"{"type":"text","sessionID":"s","part":{"text":"All done."}}"#, r#"{"type":"step_finish"}"#],
        &[r#"{"type":"result","subtype":"success","result":"All done."}"#],
        &[
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"All done."}]}}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1"}]}}"#,
        ],
        &[r#"{"type":"item.completed","item":{"type":"agent_message","text":"All done."}}"#, "{broken"],
        &[
            r#"{"type":"message","role":"assistant","content":"Earlier.","delta":true}"#,
            r#"{"type":"tool_use"}"#,
            r#"{"type":"message","role":"assistant","content":"All ","delta":true}"#,
            r#"{"type":"message","role":"assistant","content":"done.","delta":true}"#,
            r#"{"type":"result","status":"success"}"#,
        ],
        &[
            r#"{"type":"message","role":"assistant","content":"All done."}"#,
            r#"{"type":"message","role":"system","content":"Goodbye"}"#,
        ],
    ];
    for stream in streams {
        assert_eq!(last_words(stream.iter().map(|line| line.as_bytes())).as_deref(), Some("All done."), "{stream:?}");
    }
}

#[test]
fn usage_and_overage_are_read_from_a_stream_and_from_a_status_line() {
    let window = |name: &str, used| UsageWindow { name: name.into(), used, resets: Some(Wall::from_seconds(9)) };
    let said = |info: &str| {
        let line = format!(r#"{{"type":"rate_limit_event","rate_limit_info":{{{info}}}}}"#);
        parse_line(line.as_bytes(), &CONTEXT).unwrap()
    };
    assert_eq!(
        said(
            r#""rateLimitType":"seven_day","utilization":0.5,"resetsAt":9,"unifiedWindows":{"five_hour":{"utilization":1.2,"resetsAt":9}}"#
        ),
        [ClientEvent::Usage(vec![window("five_hour", 1.0), window("seven_day", 0.5)])]
    );
    assert_eq!(said(r#""status":"rejected","isUsingOverage":true"#), [ClientEvent::Overage(true)]);
    let status = br#"{"workspace":{},"rate_limits":{"five_hour":{"used_percentage":25,"resets_at":9}}}"#;
    assert_eq!(parse_hook(status, &CONTEXT).unwrap().said, [ClientEvent::Usage(vec![window("five_hour", 0.25)])]);
}

#[test]
fn a_surprise_in_one_field_does_not_lose_the_event() {
    let payload = b"{\"hook_event_name\":\"Stop\",\"session_crons\":7,\"cwd\":\"\xff\"}";
    assert_eq!(parse_hook(payload, &CONTEXT).unwrap().said, [ClientEvent::TurnEnds]);
    let line = br#"{"type":"turn.started","subtype":7}"#;
    assert_eq!(parse_line(line, &CONTEXT), Some(vec![ClientEvent::TurnStarts]));
}

#[test]
fn an_unknown_event_says_nothing_but_a_malformed_payload_is_an_error() {
    assert_eq!(parse_hook(br#"{"hook_event_name":"Novel"}"#, &CONTEXT).unwrap().said, []);
    for payload in [
        "[]",
        "{}",
        r#"{"hook_event_name":7}"#,
        r#"{"hook_event_name":"Stop","tool_name":7}"#,
        r#"{"hook_event_name":"Stop","hook_event_name":"Stop"}"#,
    ] {
        assert!(parse_hook(payload.as_bytes(), &CONTEXT).is_err(), "{payload}");
    }
}

#[test]
fn claudes_hook_is_set_up_to_hear_of_esc() {
    let claude = CLIENTS.iter().find(|client| client.name == "claude").unwrap();
    assert!(claude.hook_setup.as_ref().unwrap().events.contains(&"Interrupt"));
    let payload = br#"{"hook_event_name":"Interrupt","source":"user","reason":"stop","via":"terminal"}"#;
    assert_eq!(claude.parse_hook_first(payload, &CONTEXT).unwrap().said, [ClientEvent::Interrupted]);
}
