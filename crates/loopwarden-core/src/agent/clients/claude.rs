//! Claude Code.

use serde::de::IgnoredAny;

use super::context::TOO_MANY_REQUESTS;
use super::hook::Hook;
use super::object::Object;
use super::tool::{self, ToolInput, tool_id};
use super::turn::{self, TurnResult};
use super::{
    Client, HookSetup, MessageReader, ParsedHook, PayloadSource, SettingsFormat, SilentOutput, Timeouts, Words,
    schedule, usage,
};
use crate::agent::event::{Call, ClientEvent, Failure};
use crate::base::time::Wall;

pub(super) const CLIENT: Client = Client {
    name: "claude",
    profile: PROFILE,
    project_marks: &[".claude", "CLAUDE.md"],
    // It refuses `--dangerously-skip-permissions` from root, which is the user in many containers.
    headless_command: &[
        "claude",
        "-p",
        "--permission-mode",
        "acceptEdits",
        "--allowedTools",
        "Bash",
        "--output-format",
        "stream-json",
        "--verbose",
    ],
    headless_risk: "These flags let the agent edit the project and run any command as you, without asking.",
    hook_setup: Some(HookSetup {
        settings_file: ".claude/settings.json",
        // In seconds.
        format: SettingsFormat::JsonGroups(Timeouts { usual: 10, by_event: &[("SessionEnd", 3)] }),
        events: &[
            "UserPromptSubmit",
            "PreToolUse",
            "PermissionRequest",
            "PostToolUse",
            "PostToolUseFailure",
            "PostToolBatch",
            "Notification",
            "Stop",
            "StopFailure",
            "Interrupt",
            "SessionEnd",
        ],
        left_to_do: None,
        payload: PayloadSource::Stdin,
    }),
    reports_usage: true,
    account_variables: &[
        "HOME",
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
    ],
    key_variables: &["ANTHROPIC_API_KEY"],
    silent_output: Some(SilentOutput { is_chosen: is_silent, better_flags: "--output-format stream-json --verbose" }),
    parse_hook,
    parse_line,
    parse_words,
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['claude code', '^[❯>]$', '^⎿ ', '^[✢✶✻✽] \S+(…| for \d)', '^(⏵⏵|⏸) .* on\b']
foreign = ['(^|  |[·•|] )(/ (for )?commands|\? (for )?help|@ (for )?files|enter:? (to )?send)\b', '\besc esc ']

input = ['^[❯>]( |$)']
message = ['^[●⏺]( |$)']
notice = ['^[⎿∷⚠✗] ']
own_message = ['·', 'api error', '/login']
tool_call = ['^[●⏺] [A-Za-z_:.-]+\(', '^[●⏺] .*\(MCP\)']
tool_summary = ['^([●⏺] )?(ran|read|searched( for)?|listed|edited|wrote|fetched|called) \d+ \S+( \S+)?(,.*| \(ctrl.*)?$', '^⎿ +\$ ']
background = ['· \d+ (shell|monitor|task|agent|bash)(e?s)?( still running)?( ·|$)']
finished = ['^[✢✳✶✻✽] \S+ for \d']
spinner = [
    '^[·✢✳✶✻✽*] +\S.*…',
    '^[·✢✳✶✻✽*] .*\b(retry|retrying|attempt|esc to interrupt)\b',
]
busy_title = ['^[◐◑◒◓\x{2801}-\x{28FF}] ']
wake_cancelled = ['^pending wake-?up cancell?ed']
noise = [
    '^\(?ctrl\+\S+ to ',
    '^(⎿ +)?interrupted\b',
    '^◐ \S+ · /effort',
    '^∷ ',
    '^⎿ +(running|waiting)…',
    '^pending wakeup cancelled',
    '\bauto-(compact|updat)',
]
"#;

const CONTEXT_EVENTS: [&str; 3] = ["UserPromptSubmit", "PreToolUse", "PostToolUse"];
const DIALOG_NOTIFICATIONS: [&str; 3] = ["permission_prompt", "elicitation_dialog", "elicitation_url_dialog"];

/// Both `text`, which is the default, and `json` come all at once.
fn is_silent(words: &[&str]) -> bool {
    words.iter().any(|word| matches!(*word, "-p" | "--print")) && !words.contains(&"stream-json")
}

fn parse_hook(payload: &Object, reader: &MessageReader) -> Option<ParsedHook> {
    if is_for_status_line(payload) {
        return Some(ParsedHook { said: Vec::from_iter(usage::in_status_line(payload)), takes_context: None });
    }
    let hook = Hook::read(payload).ok()?;
    let events = match hook.event.as_str() {
        "UserPromptSubmit" => vec![ClientEvent::TurnStarts],
        "PreToolUse" => hook.tool_starts(reader),
        "PermissionRequest" => vec![hook.asks_permission(reader)],
        "PostToolUse" | "PostToolUseFailure" => hook.tool_ends(reader),
        "PostToolBatch" if !hook.is_from_subagent() => vec![ClientEvent::NoTools],
        "Notification" if DIALOG_NOTIFICATIONS.contains(&&*payload.text("notification_type")) => {
            vec![hook.asks_by_notification(reader)]
        }
        "Stop" => hook.turn_ends(),
        "StopFailure" => vec![ClientEvent::Fails(stop_failure(payload, reader))],
        "Interrupt" => vec![ClientEvent::Interrupted],
        "SessionEnd" => vec![hook.session_ends()],
        _ => return None,
    };
    Some(hook.into_parsed(events, &CONTEXT_EVENTS))
}

/// No hook tells of the usage windows, but a `statusLine` command is told.
fn is_for_status_line(payload: &Object) -> bool {
    payload.has("workspace") && !payload.has("hook_event_name")
}

fn stop_failure(payload: &Object, reader: &MessageReader) -> Failure {
    let error = payload.text("error");
    let last_message = payload.text("last_assistant_message");
    let message = if last_message.is_empty() { &error } else { &last_message };
    match &*error {
        "rate_limit" => reader.failure(message, Some(TOO_MANY_REQUESTS)),
        "authentication_failed"
        | "billing_error"
        | "oauth_org_not_allowed"
        | "account_on_hold"
        | "verification_required"
        | "cloud_credential_error" => reader.named_failure(message, Failure::Account),
        _ => reader.named_failure(message, Failure::Error),
    }
}

fn parse_line(line: &Object, reader: &MessageReader) -> Option<Vec<ClientEvent>> {
    let events = match &*line.text("type") {
        "assistant" | "user" if line.has("message") => message_events(line, reader),
        "stream_event" => vec![ClientEvent::Output],
        "system" => Vec::from_iter(system_event(line)),
        "rate_limit_event" => rate_limit_events(line),
        "result" if is_own_result(line) => turn_result(line, reader).into_events(),
        "tool_progress" | "command_lifecycle" => Vec::new(),
        _ => return None,
    };
    Some(events)
}

fn message_events(line: &Object, reader: &MessageReader) -> Vec<ClientEvent> {
    let message = line.object("message");
    let mut events = Vec::new();
    // The client words its own errors as messages from a model of this name.
    if message.text("model") != "<synthetic>" {
        let blocks: Vec<Object> = message.get("content").unwrap_or_default();
        events.extend(blocks.iter().flat_map(|block| block_events(block, reader)));
    }
    events.extend(schedule::tool_response(line, "tool_use_result"));
    events
}

fn block_events(block: &Object, reader: &MessageReader) -> Vec<ClientEvent> {
    match &*block.text("type") {
        "tool_use" => {
            let id = tool_id(&block.text("id"));
            let call = tool::call(id, &block.text("name"), block.raw("input"), reader);
            let timeout = ToolInput::read(block, "input").timeout();
            vec![ClientEvent::Call(call), ClientEvent::ToolStarts { id, timeout, refusable: false }]
        }
        "tool_result" => {
            let id = tool_id(&block.text("tool_use_id"));
            let answered = tool::answered(Call { id, ..Call::default() }, block.raw("content"));
            vec![answered, ClientEvent::ToolEnds { id, ok: !block.is_true("is_error") }]
        }
        _ => vec![ClientEvent::Output],
    }
}

fn system_event(line: &Object) -> Option<ClientEvent> {
    match &*line.text("subtype") {
        "init" => Some(ClientEvent::TurnStarts),
        "background_tasks_changed" => Some(ClientEvent::Background(list_length(line, "tasks"))),
        "api_retry" => line.get("usage_limit").map(|limit| limit_reached(&limit, true)),
        _ => None,
    }
}

fn rate_limit_events(line: &Object) -> Vec<ClientEvent> {
    let limit = line.object("rate_limit_info");
    let is_refused = limit.text("status") == "rejected" && !limit.is_true("isUsingOverage");
    let mut events = Vec::from_iter(usage::in_stream(&limit));
    events.extend(limit.get("isUsingOverage").map(ClientEvent::Overage));
    events.extend(is_refused.then(|| limit_reached(&limit, false)));
    events
}

fn limit_reached(limit: &Object, resumes: bool) -> ClientEvent {
    let reset = limit.get("resets_at").or_else(|| limit.get("resetsAt"));
    ClientEvent::Fails(Failure::Limit {
        evidence: "the usage limit has been reached".into(),
        until: reset.map(Wall::from_seconds),
        resumes,
    })
}

/// Gemini sends a `result` too, with none of these.
fn is_own_result(line: &Object) -> bool {
    !line.text("subtype").is_empty()
        || line.get::<bool>("is_error").is_some()
        || line.get::<f64>("total_cost_usd").is_some()
}

fn turn_result(line: &Object, reader: &MessageReader) -> TurnResult {
    TurnResult {
        failure: turn_failure(line, reader),
        tokens: turn::tokens(line, "usage"),
        cost: line.get("total_cost_usd").filter(|cost| *cost >= 0.0),
        is_denied: is_denied(line),
    }
}

fn turn_failure(line: &Object, reader: &MessageReader) -> Option<Failure> {
    let subtype = line.text("subtype");
    // A failed API call is `success` too, with `is_error`.
    let has_failed = line.get("is_error").unwrap_or(subtype.starts_with("error"));
    if !has_failed {
        return None;
    }
    let mut errors: Vec<String> = line.get("errors").unwrap_or_default();
    let message = line.get("result").or(errors.pop()).unwrap_or(subtype.into_owned());
    Some(reader.failure(&message, line.get("api_error_status")))
}

/// Whether the prompt was refused, or every tool call was.
fn is_denied(line: &Object) -> bool {
    let denials = list_length(line, "permission_denials") as u64;
    match line.get::<u64>("num_turns") {
        Some(0) => true,
        // Each tool call is a turn, and so is the last answer.
        Some(turns) => denials > 0 && turns <= denials + 1,
        None => denials > 0,
    }
}

fn list_length(line: &Object, key: &'static str) -> usize {
    line.get::<Vec<IgnoredAny>>(key).map_or(0, |list| list.len())
}

fn parse_words(line: &Object) -> Option<Words> {
    let text = match &*line.text("type") {
        "result" => line.get("result")?,
        "assistant" => {
            let blocks: Vec<Object> = line.object("message").get("content")?;
            blocks.iter().rfind(|block| block.text("type") == "text")?.get("text")?
        }
        _ => return None,
    };
    Some(Words { text, is_piece: false })
}
