//! Google's Gemini CLI.

use super::hook::Hook;
use super::object::Object;
use super::tool::{self, tool_id};
use super::turn::{self, TurnResult};
use super::{
    Client, ExitMeaning, HookSetup, MessageReader, ParsedHook, PayloadSource, SettingsFormat, SilentOutput, Timeouts,
    Words,
};
use crate::agent::event::{Call, ClientEvent};

pub(super) const CLIENT: Client = Client {
    name: "gemini",
    profile: PROFILE,
    project_marks: &[".gemini", "GEMINI.md"],
    // `-p` needs a value. An empty one leaves the prompt to stdin, where a leading dash is no flag.
    headless_command: &[
        "gemini",
        "--approval-mode",
        "yolo",
        "--skip-trust",
        "--output-format",
        "stream-json",
        "-p",
        "",
    ],
    headless_risk: "These flags trust the project's settings, and let the agent run any command as you, without asking.",
    hook_setup: Some(HookSetup {
        settings_file: ".gemini/settings.json",
        // In milliseconds.
        format: SettingsFormat::JsonGroups(Timeouts { usual: 10_000, by_event: &[] }),
        events: &["BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "Notification", "SessionEnd"],
        left_to_do: Some("trust this folder in gemini, or it ignores the project's settings"),
        payload: PayloadSource::Stdin,
    }),
    key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    silent_output: Some(SilentOutput { is_chosen: is_silent, better_flags: "--output-format stream-json" }),
    // It exits with the HTTP status.
    exit_codes: &[(429 % 256, ExitMeaning::RateLimit), (401 % 256, ExitMeaning::FailedLogin)],
    parse_hook,
    parse_line,
    parse_words,
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['gemini cli', '^gemini$', 'type your message or @path', '^✦ ', '^◇ +ready', '^✋ ', '\(esc to cancel, \d', 'allow execution of']

input = ['^[>*!] +type your message', '^>( |$)']
message = ['^[✦✓✔⊷] ', '^\? +(?-i:[A-Z])']
tool_call = ['^[✓✔⊷] ']
notice = ['^[ℹ⚠✕✖] ']
spinner = ['^[\x{2801}-\x{28FF}] ', '\(esc to cancel, \d']
busy_title = ['^✦ ']
dialog_title = ['action required']
noise = ['^\? for shortcuts', '^shift\+tab to ', '^ℹ +request cancelled', '^using:? \d+ ']
"#;

const CONTEXT_EVENTS: [&str; 2] = ["BeforeAgent", "AfterTool"];

fn is_silent(words: &[&str]) -> bool {
    words.windows(2).any(|pair| matches!(pair, ["-o" | "--output-format", "json"]))
}

fn parse_hook(payload: &Object, reader: &MessageReader) -> Option<ParsedHook> {
    let hook = Hook::read(payload).ok()?;
    let events = match hook.event.as_str() {
        "BeforeAgent" => vec![ClientEvent::TurnStarts],
        "BeforeTool" => hook.tool_starts(reader),
        "AfterTool" => hook.tool_ends(reader),
        "AfterAgent" => hook.turn_ends(),
        "Notification" if payload.text("notification_type") == "ToolPermission" => {
            vec![hook.asks_by_notification(reader)]
        }
        "SessionEnd" => vec![hook.session_ends()],
        _ => return None,
    };
    Some(hook.into_parsed(events, &CONTEXT_EVENTS))
}

fn parse_line(line: &Object, reader: &MessageReader) -> Option<Vec<ClientEvent>> {
    // opencode has a `tool_use` and an `error` too.
    if line.has("sessionID") {
        return None;
    }
    let events = match &*line.text("type") {
        "init" => vec![ClientEvent::TurnStarts],
        // One with `metadata`, or from the system, is gptme's.
        "message" if !line.has("metadata") => match &*line.text("role") {
            "" | "system" => return None,
            "assistant" => vec![ClientEvent::Output],
            _ => Vec::new(),
        },
        "tool_use" => tool_use(line, reader),
        "tool_result" => tool_result(line),
        "result" => turn_result(line, reader)?.into_events(),
        "error" => Vec::new(),
        _ => return None,
    };
    Some(events)
}

fn tool_use(line: &Object, reader: &MessageReader) -> Vec<ClientEvent> {
    let id = tool_id(&line.text("tool_id"));
    let call = tool::call(id, &line.text("tool_name"), line.raw("parameters"), reader);
    vec![ClientEvent::Call(call), ClientEvent::ToolStarts { id, timeout: None, refusable: false }]
}

fn tool_result(line: &Object) -> Vec<ClientEvent> {
    let error = line.object("error");
    if error.text("type") == "policy_violation" || error.text("message").starts_with("Tool execution blocked") {
        return vec![ClientEvent::ToolDenied];
    }
    let id = tool_id(&line.text("tool_id"));
    let answered = tool::answered(Call { id, ..Call::default() }, &[line.raw("output"), line.raw("error")].concat());
    vec![answered, ClientEvent::ToolEnds { id, ok: line.text("status") == "success" }]
}

/// Claude Code sends a `result` too, without a `status`.
fn turn_result(line: &Object, reader: &MessageReader) -> Option<TurnResult> {
    let failure = match &*line.text("status") {
        "" => return None,
        "success" => None,
        _ => Some(turn::failure(line, reader)),
    };
    Some(TurnResult { failure, tokens: turn::tokens(line, "stats"), ..TurnResult::default() })
}

fn parse_words(line: &Object) -> Option<Words> {
    if line.text("role") != "assistant" || !line.is_true("delta") {
        return None;
    }
    Some(Words { text: line.get("content")?, is_piece: true })
}
