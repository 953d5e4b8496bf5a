//! opencode. Its hooks are a plugin of ours, which words its events as other clients word their hooks.

use serde::Deserialize;

use super::hook::Hook;
use super::object::Object;
use super::tool::{self, tool_id};
use super::{Client, HookSetup, MessageReader, ParsedHook, PayloadSource, SettingsFormat, Words};
use crate::agent::event::{ClientEvent, Failure, Tokens};

pub(super) const CLIENT: Client = Client {
    name: "opencode",
    profile: PROFILE,
    project_marks: &[".opencode", "opencode.json", "opencode.jsonc"],
    headless_command: &["opencode", "run", "--auto", "--format", "json"],
    headless_risk: "These flags let the agent edit any file and run any command as you, without asking.",
    hook_setup: Some(HookSetup {
        settings_file: ".opencode/plugins/loopwarden.js",
        format: SettingsFormat::Plugin(include_str!("opencode/plugin.js")),
        events: &[],
        left_to_do: None,
        payload: PayloadSource::Stdin,
    }),
    parse_hook,
    parse_line,
    parse_words,
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['^(?-i:OC \| |OpenCode$)', '^▣ +\S+ · ', '  ctrl\+p commands$', '^ask anything', '^(build|plan) +· \S']
# The first only asks whether to interrupt.
interrupt = ["Escape", "Escape"]

# The last line of its input box, which names the agent and the model.
input = ['^[a-z][\w -]* · \S']
tool_call = ['^\$ \S', '^[→←✱%⚙◈◇#] \w']
finished = ['^▣ .* · .* · (\d|interrupted)']
busy = ['\[retrying\b']
overlay = ['\w {12,}esc($|  )']
noise = ['^▣ ', '^[\x{2801}-\x{28FF}] thinking$']
"#;

const CONTEXT_EVENTS: [&str; 1] = ["tool.execute.after"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct StepTokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: CachedTokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CachedTokens {
    read: u64,
    write: u64,
}

fn parse_hook(payload: &Object, reader: &MessageReader) -> Option<ParsedHook> {
    let hook = Hook::read(payload).ok()?;
    let events = match hook.event.as_str() {
        "chat.message" => vec![ClientEvent::TurnStarts],
        "tool.execute.before" => hook.tool_starts(reader),
        "tool.execute.after" => hook.tool_ends(reader),
        "permission.asked" => vec![hook.asks_permission(reader)],
        "permission.replied" => vec![ClientEvent::TurnStarts],
        "session.idle" => vec![ClientEvent::TurnEnds],
        "session.error" => vec![error_event(&payload.object("error"), reader)],
        _ => return None,
    };
    Some(hook.into_parsed(events, &CONTEXT_EVENTS))
}

fn parse_line(line: &Object, reader: &MessageReader) -> Option<Vec<ClientEvent>> {
    if !line.has("sessionID") {
        return None;
    }
    let events = match &*line.text("type") {
        "step_start" => vec![ClientEvent::TurnStarts],
        "text" | "reasoning" => vec![ClientEvent::Output],
        "tool_use" => tool_events(&line.object("part"), reader),
        "step_finish" => step_events(&line.object("part")),
        "error" => vec![error_event(&line.object("error"), reader)],
        _ => return None,
    };
    Some(events)
}

/// A call is printed only once it has ended.
fn tool_events(part: &Object, reader: &MessageReader) -> Vec<ClientEvent> {
    let state = part.object("state");
    if state.text("error").contains("rejected permission") {
        return vec![ClientEvent::ToolDenied];
    }
    let id = tool_id(&part.text("callID"));
    let call = tool::call(id, &part.text("tool"), state.raw("input"), reader);
    vec![
        ClientEvent::Call(call.clone()),
        ClientEvent::ToolStarts { id, timeout: None, refusable: false },
        tool::answered(call, &[state.raw("output"), state.raw("error")].concat()),
        ClientEvent::ToolEnds { id, ok: state.text("status") == "completed" },
    ]
}

/// A step is one request to the model. Even one that says `stop` may be followed by another, so it is no result.
fn step_events(part: &Object) -> Vec<ClientEvent> {
    let tokens = part.get("tokens").map(|used: StepTokens| Tokens {
        input: used.input.saturating_add(used.cache.read).saturating_add(used.cache.write),
        output: used.output.saturating_add(used.reasoning),
    });
    let mut events = Vec::from_iter(tokens.map(ClientEvent::Used));
    events.extend(part.get("cost").filter(|cost| *cost >= 0.0).map(ClientEvent::Spent));
    if part.text("reason") == "stop" {
        events.push(ClientEvent::TurnEnds);
    }
    events
}

fn error_event(error: &Object, reader: &MessageReader) -> ClientEvent {
    let name = error.text("name");
    let data = error.object("data");
    let message = if data.has("message") { data.text("message") } else { name.clone() };
    match &*name {
        "MessageAbortedError" => ClientEvent::Interrupted,
        "ProviderAuthError" => ClientEvent::Fails(reader.named_failure(&message, Failure::Account)),
        "ContextOverflowError" => ClientEvent::Fails(reader.named_failure(&message, Failure::FullContext)),
        _ => ClientEvent::Fails(reader.failure(&message, data.get("statusCode"))),
    }
}

fn parse_words(line: &Object) -> Option<Words> {
    if line.text("type") != "text" {
        return None;
    }
    Some(Words { text: line.object("part").get("text")?, is_piece: false })
}
