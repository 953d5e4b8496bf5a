//! A tool call's input and result.

use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::MessageReader;
use super::object::Object;
use crate::agent::event::{Call, ClientEvent};
use crate::base::text::excerpt;
use crate::base::time::Span;
use crate::base::volatile::steady_digest;

pub(super) const LONGEST_TOOL_NAME: usize = 40;
const LONGEST_SUBJECT: usize = 80;
/// A model words these anew for a call that does just the same.
const COMMENTS: [&str; 7] =
    ["description", "explanation", "justification", "reason", "instruction", "timeout", "timeout_ms"];
/// The fields that say best what a call is about.
const SUBJECTS: [&str; 8] = ["command", "cmd", "file_path", "filePath", "path", "pattern", "url", "query"];
/// What a tool is to write. Two such texts are the same only if every character is.
const CONTENTS: [&str; 9] =
    ["content", "new_string", "newString", "old_string", "oldString", "edits", "patch", "changes", "new_source"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ToolInput {
    command: Option<String>,
    file_path: Option<String>,
    /// In milliseconds.
    #[serde(alias = "timeout_ms")]
    timeout: Option<f64>,
    run_in_background: bool,
    questions: Vec<Question>,
}

#[derive(Deserialize)]
struct Question {
    question: String,
}

impl ToolInput {
    pub fn read(object: &Object, key: &'static str) -> Self {
        object.get(key).unwrap_or_default()
    }

    pub fn timeout(&self) -> Option<Span> {
        if self.run_in_background {
            return None;
        }
        self.timeout.map(|ms| Span(ms as u64))
    }

    /// What a dialog about this call asks.
    pub fn subject(&self) -> &str {
        let question = self.questions.first().map(|first| first.question.as_str());
        question.or(self.command.as_deref()).or(self.file_path.as_deref()).unwrap_or_default()
    }

    /// One call of ours and nothing else, so that the agent can still ask why, nap or stop. Not one that runs another.
    pub fn is_plain_call(&self) -> bool {
        let Some(command) = self.command.as_deref().and_then(unquote) else { return false };
        let mut words = command.split_whitespace();
        let Some(program) = words.next() else { return false };
        let is_ours = !program.contains('=') && program.rsplit('/').next() == Some("loopwarden");
        is_ours && !words.any(|word| matches!(word, "--" | "run" | "--run-probes"))
    }
}

/// The command without its quotes, and with `_` for a quoted space. `None` if a shell would do more than split it.
fn unquote(command: &str) -> Option<String> {
    let mut open_quote = None;
    let mut unquoted = String::new();
    for c in command.trim().chars() {
        match (open_quote, c) {
            (None, '\'' | '"') => open_quote = Some(c),
            (Some(quote), _) if c == quote => open_quote = None,
            (None | Some('"'), '$' | '`' | '\\') => return None,
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '\n') => return None,
            (Some(_), ' ') => unquoted.push('_'),
            _ => unquoted.push(c),
        }
    }
    open_quote.is_none().then_some(unquoted)
}

pub(super) fn tool_id(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// `input` is JSON, and usually an object.
pub(super) fn call(id: u64, tool: &str, input: &str, reader: &MessageReader) -> Call {
    let object = Object::parse(input).unwrap_or_default();
    let digest_of = |(name, value): (&str, &str)| {
        let value = if CONTENTS.contains(&name) { xxh3_64(value.as_bytes()) } else { digest_of_input(value) };
        xxh3_64_with_seed(name.as_bytes(), value)
    };
    let fields = object.fields().filter(|(name, _)| !COMMENTS.contains(name));
    // The order of the fields does not count.
    let digest = fields.map(digest_of).reduce(u64::wrapping_add).unwrap_or_else(|| digest_of_input(input));
    let subject = SUBJECTS.iter().map(|key| object.text(key)).find(|text| !text.is_empty()).unwrap_or_default();
    Call {
        id,
        tool: excerpt(tool, LONGEST_TOOL_NAME),
        subject: reader.masked_excerpt(&subject, LONGEST_SUBJECT),
        input: Some(xxh3_64_with_seed(tool.as_bytes(), digest)),
        result: None,
    }
}

/// A command may edit a file, and then one changed sign makes it another.
fn digest_of_input(text: &str) -> u64 {
    let is_operator = |byte: &u8| b"<>=!&|+*%^()[]{};,?".contains(byte);
    let operators: Vec<u8> = text.bytes().filter(is_operator).collect();
    xxh3_64_with_seed(&operators, steady_digest(text))
}

/// `call` needs no more than its id.
pub(super) fn answered(call: Call, result: &str) -> ClientEvent {
    ClientEvent::Call(Call { result: Some(steady_digest(result)), ..call })
}
