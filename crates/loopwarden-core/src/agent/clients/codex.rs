//! OpenAI's Codex CLI.

use super::hook::Hook;
use super::object::Object;
use super::tool::{self, tool_id};
use super::turn::{self, TurnResult};
use super::{
    Client, HookSetup, MessageReader, ParsedHook, PayloadSource, SettingsFormat, SharedDaemon, Timeouts, Words,
};
use crate::agent::event::{Call, ClientEvent};

pub(super) const CLIENT: Client = Client {
    name: "codex",
    profile: PROFILE,
    project_marks: &[".codex", "AGENTS.md"],
    // Under `workspace-write` it cannot commit. `-` takes the prompt from stdin, where a leading dash is no flag.
    headless_command: &["codex", "exec", "--json", "--sandbox", "danger-full-access", "-"],
    headless_risk: "These flags turn off Codex's sandbox: the agent runs any command as you, without asking.",
    hook_setup: Some(HookSetup {
        settings_file: ".codex/hooks.json",
        // In seconds. Codex allows its last hook no more than 3.
        format: SettingsFormat::JsonGroups(Timeouts { usual: 10, by_event: &[("SessionEnd", 3)] }),
        events: &[
            "UserPromptSubmit",
            "PreToolUse",
            "PermissionRequest",
            "PostToolUse",
            "Stop",
            "Interrupt",
            "SessionEnd",
        ],
        left_to_do: Some(
            "start codex here, open /hooks and trust each hook; until then `codex exec` skips them without a word",
        ),
        payload: PayloadSource::Stdin,
    }),
    shared_daemon: Some(SharedDaemon { is_daemon, is_session }),
    key_variables: &["CODEX_API_KEY", "OPENAI_API_KEY"],
    parse_hook,
    parse_line,
    parse_words,
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['openai codex', '^codex$', '\b(ask|tell) codex\b', '^› ', '^[•◦] .*\(.*• esc to interrupt\)']

input = ['^[›▌]( |$)']
message = ['^[•✔]( |$)']
notice = ['^[■⚠✗] ']
tool_call = ['^• (?-i:Ran|Running|Called) ', '^• (edited|added|deleted) .*\(\+\d', '^• (explored|exploring)$']
tool_summary = ['^▸ ']
finished = ['^\W*worked for \d']
spinner = ['^([•◦] )?\S.*\(.*esc to interrupt\)']
busy_title = ['^[\x{2801}-\x{28FF}] ']
dialog_title = ['action required']
noise = ['^■ conversation interrupted']
"#;

const CONTEXT_EVENTS: [&str; 3] = ["UserPromptSubmit", "PreToolUse", "PostToolUse"];

/// An `app-server` that does not listen talks on its stdin, to the one program that started it.
fn is_daemon(arguments: &[String]) -> bool {
    let has = |wanted: &str| arguments.iter().any(|argument| argument == wanted);
    let is_address = |argument: &String| ["unix://", "ws://"].iter().any(|scheme| argument.contains(scheme));
    has("app-server") && (has("--managed-daemon") || arguments.iter().any(is_address))
}

/// These subcommands run their hooks themselves.
fn is_session(arguments: &[String]) -> bool {
    !arguments.iter().any(|argument| matches!(argument.as_str(), "exec" | "app-server" | "mcp-server"))
}

fn parse_hook(payload: &Object, reader: &MessageReader) -> Option<ParsedHook> {
    let hook = Hook::read(payload).ok()?;
    let events = match hook.event.as_str() {
        "UserPromptSubmit" => vec![ClientEvent::TurnStarts],
        "PreToolUse" => hook.tool_starts(reader),
        "PermissionRequest" => vec![hook.asks_permission(reader)],
        "PostToolUse" => hook.tool_ends(reader),
        "Stop" => hook.turn_ends(),
        "Interrupt" => vec![ClientEvent::Interrupted],
        "SessionEnd" => vec![hook.session_ends()],
        _ => return None,
    };
    Some(hook.into_parsed(events, &CONTEXT_EVENTS))
}

/// Its `error` events and items are mostly warnings and retries.
fn parse_line(line: &Object, reader: &MessageReader) -> Option<Vec<ClientEvent>> {
    let events = match &*line.text("type") {
        "thread.started" | "turn.started" => vec![ClientEvent::TurnStarts],
        "item.started" | "item.updated" => item_events(&line.object("item"), false, reader),
        "item.completed" => item_events(&line.object("item"), true, reader),
        "turn.completed" => TurnResult { tokens: turn::tokens(line, "usage"), ..TurnResult::default() }.into_events(),
        "turn.failed" => {
            TurnResult { failure: Some(turn::failure(line, reader)), ..TurnResult::default() }.into_events()
        }
        // One with a `sessionID` is opencode's.
        "error" if !line.has("sessionID") => Vec::new(),
        _ => return None,
    };
    Some(events)
}

fn item_events(item: &Object, is_completed: bool, reader: &MessageReader) -> Vec<ClientEvent> {
    let id = tool_id(&item.text("id"));
    let kind = item.text("type");
    let (input, result) = match &*kind {
        "error" => return Vec::new(),
        "command_execution" => (format!(r#"{{"command":{}}}"#, item.raw("command")), item.raw("aggregated_output")),
        "mcp_tool_call" => ([item.raw("tool"), item.raw("arguments")].concat(), item.raw("result")),
        "web_search" => (item.raw("query").into(), ""),
        // It names the files and not what is written to them, so each such edit is taken for new.
        "file_change" if is_completed => {
            let changes: Vec<Object> = item.get("changes").unwrap_or_default();
            let path = changes.first().map_or("null", |change| change.raw("path"));
            let call = tool::call(id, &kind, &format!(r#"{{"file_path":{path}}}"#), reader);
            let call = Call { input: Some(id), result: Some(id), ..call };
            return vec![ClientEvent::Call(call), ClientEvent::ToolEnds { id, ok: item.text("status") != "failed" }];
        }
        _ => return vec![ClientEvent::Output],
    };
    let call = tool::call(id, &kind, &input, reader);
    if is_completed {
        vec![tool::answered(call, result), ClientEvent::ToolEnds { id, ok: item.text("status") != "declined" }]
    } else {
        vec![ClientEvent::Call(call), ClientEvent::ToolStarts { id, timeout: None, refusable: false }]
    }
}

fn parse_words(line: &Object) -> Option<Words> {
    let item = line.object("item");
    if item.text("type") != "agent_message" {
        return None;
    }
    Some(Words { text: item.get("text")?, is_piece: false })
}
