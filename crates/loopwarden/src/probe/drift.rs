//! Finding a number in a file, in a command's output, or by counting tasks.

use std::collections::BTreeMap;
use std::ops::Range;

use loopwarden_core::base::pattern::Finder;
use loopwarden_core::base::text::excerpt;
use loopwarden_core::gate::drift::parse_number;
use loopwarden_core::select::{Backlog, TaskState};
use serde_json::value::RawValue;

use super::disk;
use crate::config::drift::{NumberTable, Tally};
use crate::sys;
use crate::sys::command::Commands;
use crate::sys::file::{LARGEST_SOURCE, read_file};

const LONGEST_EXCERPT: usize = 40;

/// A number, and where it stands in the text that holds it.
#[derive(Default)]
pub struct Number {
    pub value: f64,
    pub text: Vec<u8>,
    pub at: Range<usize>,
}

impl NumberTable {
    pub fn place(&self) -> String {
        match self.file.as_ref().and_then(|file| file.0.file_name()) {
            Some(name) => name.to_string_lossy().into(),
            None if self.tasks.is_some() => "the backlog".into(),
            None => "the command".into(),
        }
    }

    /// `Err` says why there is none.
    pub fn read(&self, backlog: Result<&Backlog, &String>, commands: &Commands) -> Result<Number, String> {
        if let Some(which) = self.tasks {
            return Ok(Number { value: count(backlog?, which) as f64, ..Number::default() });
        }
        let text = self.read_text(commands)?;
        let readable = with_same_offsets(&text);
        let found = self.locate(&readable)?;
        let written = readable[found].trim_matches(|c: char| c.is_whitespace() || c == '"');
        let Some(value) = parse_number(written) else {
            let written = excerpt(written, LONGEST_EXCERPT);
            return Err(format!("{} has `{written}` there, which is not a number", self.place()));
        };
        Ok(Number { value, at: within(&readable, written), text })
    }

    fn read_text(&self, commands: &Commands) -> Result<Vec<u8>, String> {
        let text = if let Some(file) = &self.file {
            match disk::unreachable(&file.0) {
                Some(why) => Err(why),
                None => read_file(&file.0, LARGEST_SOURCE).map_err(|error| error.to_string()),
            }
        } else {
            let line = self.command.as_ref().ok_or("it has no source")?;
            commands.output(line, &Vec::new()).map_err(|error| error.to_string())
        };
        text.map_err(|why| format!("{}: {why}", self.place()))
    }

    fn locate(&self, text: &str) -> Result<Range<usize>, String> {
        if let Some(pointer) = &self.json {
            return follow_pointer(text, pointer).map_err(|why| format!("{} {why}", self.place()));
        }
        let Some(pattern) = &self.pattern else { return Ok(0..text.len()) };
        let finder = Finder::new(pattern).map_err(|error| error.0)?;
        finder.find(text).ok_or_else(|| format!("nothing in {} matches the pattern", self.place()))
    }
}

/// One `?` for each stray byte and spaces for a BOM keep every offset true.
fn with_same_offsets(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&"?".repeat(chunk.invalid().len()));
    }
    text.replacen('\u{feff}', "   ", 1)
}

fn within(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - whole.as_ptr() as usize;
    start..start + part.len()
}

/// Where a JSON pointer leads, so that a repair need not write the rest of the file anew.
fn follow_pointer(text: &str, pointer: &str) -> Result<Range<usize>, String> {
    let root: &RawValue = serde_json::from_str(text).map_err(|error| format!("is not JSON: {error}"))?;
    let found = pointer.split('/').skip(1).try_fold(root, child);
    found.map(|value| within(text, value.get())).ok_or_else(|| format!("has nothing at {pointer}"))
}

/// Takes one step of a JSON pointer.
fn child<'a>(parent: &'a RawValue, step: &str) -> Option<&'a RawValue> {
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(parent.get()) {
        let index: usize = step.parse().ok()?;
        return items.get(index).copied();
    }
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(parent.get()).ok()?;
    let key = step.replace("~1", "/").replace("~0", "~");
    members.get(&key).copied()
}

fn count(backlog: &Backlog, which: Tally) -> usize {
    let in_state = |wanted: fn(TaskState) -> bool| backlog.count(wanted);
    match which {
        Tally::Open => in_state(TaskState::is_open),
        Tally::Ready => backlog.each().filter(|task| backlog.is_ready(task, sys::wall())).count(),
        Tally::Active => in_state(|state| matches!(state, TaskState::Active | TaskState::ReadyForReview)),
        Tally::Waiting => backlog.waiting(sys::wall()).count(),
        Tally::Decisions => backlog.decisions(sys::wall()).count(),
        Tally::Done => in_state(|state| state == TaskState::Done),
        Tally::Total => backlog.len(),
    }
}
