//! gptme, a line-by-line program with no input box.

use super::object::Object;
use super::tool;
use super::{Client, ExitMeaning, HookSetup, MessageReader, ParsedHook, PayloadSource, SettingsFormat, Words, turn};
use crate::agent::event::{Call, ClientEvent};

pub(super) const CLIENT: Client = Client {
    name: "gptme",
    profile: PROFILE,
    project_marks: &["gptme.toml", ".gptme"],
    // `--non-interactive` implies `--no-confirm`.
    headless_command: &["gptme", "--non-interactive", "--output-format", "json", "--", "{prompt}"],
    headless_risk: "These flags let the agent edit any file and run any command as you, without asking.",
    hook_setup: Some(HookSetup {
        settings_file: "gptme.toml",
        format: SettingsFormat::TomlScripts,
        events: &["session.start", "session.end"],
        left_to_do: Some("run gptme with GPTME_TRUST_PROJECT_SHELL=1; its hooks report only a session's start and end"),
        payload: PayloadSource::Variable { name: "GPTME_HOOK_EVENT", parse: parse_gptme_hook },
    }),
    exit_codes: &[(75, ExitMeaning::RateLimit), (76, ExitMeaning::FailedLogin)],
    parse_line,
    parse_words,
    ..Client::PLAIN
};

const PROFILE: &str = r#"
detect = ['^gptme\b', '\bgptme v\d', '/gptme/logs/']
# It takes Ctrl-C as "stop generating", and has no use for Escape.
interrupt = ["C-c"]

input = ['^user:( |$)']
busy_title = ['^gptme - (🤔|🛠)']
spinner = ['^assistant: thinking\.\.\.$']
dialog = ['^(execute|run|save|apply|confirm)\b.*\? *\[[yn]/']
error = ['^(\[\d\d:\d\d:\d\d\] )?error\b']
noise = ['^user:', '^assistant:$', '^(system: )?interrupted\b', '^· audio not available']
volatile = ['\(call_\w+\)']
"#;

const TOOLS: [&str; 6] = ["shell", "ipython", "save", "append", "patch", "tmux"];
/// How the system's message starts, if it is the result of one of those.
const RESULTS: [&str; 5] = ["Ran ", "Executed ", "Saved ", "Appended ", "Patch "];
/// Its calls have no ids, and run one at a time.
const ONLY_CALL: u64 = 0;

/// gptme's shell hooks get only the name of one of two events.
pub fn parse_gptme_hook(event: &str) -> ParsedHook {
    let events = match event {
        "session.start" => vec![ClientEvent::TurnStarts],
        "session.end" => vec![ClientEvent::TurnEnds, ClientEvent::SessionEnds { deliberate: false }],
        _ => Vec::new(),
    };
    ParsedHook { said: events, takes_context: None }
}

fn parse_line(line: &Object, reader: &MessageReader) -> Option<Vec<ClientEvent>> {
    if line.text("type") != "message" {
        return None;
    }
    match &*line.text("role") {
        "" => None,
        "assistant" => {
            let tokens = turn::tokens(&line.object("metadata"), "usage");
            let mut events = vec![ClientEvent::Output];
            if let Some(call) = first_call(&line.text("content"), reader) {
                events.push(ClientEvent::Call(call));
                events.push(ClientEvent::ToolStarts { id: ONLY_CALL, timeout: None, refusable: false });
            }
            events.extend(tokens.map(ClientEvent::Used));
            Some(events)
        }
        "system" if is_result(&line.text("content")) => {
            let answered = tool::answered(Call { id: ONLY_CALL, ..Call::default() }, line.raw("content"));
            Some(vec![answered, ClientEvent::ToolEnds { id: ONLY_CALL, ok: true }])
        }
        _ => Some(Vec::new()),
    }
}

fn is_result(message: &str) -> bool {
    RESULTS.iter().any(|start| message.starts_with(start))
}

/// A call is a fenced block that has a tool's name for its language.
fn first_call(message: &str, reader: &MessageReader) -> Option<Call> {
    message.split("```").skip(1).step_by(2).find_map(|block| {
        let (name, rest) = block.split_once(char::is_whitespace)?;
        let (subject, content) = rest.split_once('\n').unwrap_or((rest, ""));
        let input = serde_json::json!({ "command": subject, "content": content });
        TOOLS.contains(&name).then(|| tool::call(ONLY_CALL, name, &input.to_string(), reader))
    })
}

fn parse_words(line: &Object) -> Option<Words> {
    if line.text("role") != "assistant" {
        return None;
    }
    Some(Words { text: line.get("content")?, is_piece: false })
}
