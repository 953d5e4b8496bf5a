use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Error, Result, anyhow, ensure};
use loopwarden_core::alert::{Page, PagePhase};
use loopwarden_core::base::text::{count, plain};
use loopwarden_core::base::time::Wall;
use loopwarden_core::status::Status;
use loopwarden_core::step::{Entry, Event, SortedEffects};
use serde::Serialize;

use super::hang_flags::HangFlags;
use super::open_input;
use super::{ERROR, YES};
use crate::command::replay::{Line, Replay};
use crate::context::Context;
use crate::store::document::Access;
use crate::sys::console::{self, say, warn};
use crate::view::{event, local};

const LONGEST_LINE: u64 = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(clap::Args)]
pub struct Args {
    /// The trace, or - for stdin [default: what `run` or `watch` recorded for the loop]
    file: Option<PathBuf>,
    /// Print the loop's status for each line, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hang_flags: HangFlags,
}

#[derive(Serialize)]
struct Output<'a> {
    at: Wall,
    #[serde(flatten)]
    status: &'a Status,
    pages: Vec<&'a Page>,
    actions: Vec<&'a str>,
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    let name = context.meant_loop(Access::Read);
    let files: Vec<PathBuf> = match &args.file {
        Some(file) => vec![file.clone()],
        None => context.store.traces(&name).into_iter().filter(|file| file.exists()).collect(),
    };
    ensure!(
        !files.is_empty(),
        "no trace has been recorded for the loop `{name}`; name a file, or another loop with --loop"
    );
    let flags = args.hang_flags.flags(&context.config)?;
    let mut describer = Describer::new(Replay::new(context, flags, name), args.json);
    let mut out = BufWriter::new(console::Stdout);

    for path in files {
        let cannot_read = || format!("cannot read the trace {}", path.display());
        let mut source = BufReader::new(open_input(&path).with_context(cannot_read)?);
        for number in 1.. {
            let Some(line) = next_line(&mut source).with_context(cannot_read)? else { break };
            let text = describer.describe_line(&line, &path, number);
            if out.write_all(text.as_bytes()).is_err() {
                return Ok(YES);
            }
        }
    }
    if !args.json {
        let _ = writeln!(out, "{} would have been sent", count(describer.pages, "page"));
    }
    Ok(if describer.has_refused_line { ERROR } else { YES })
}

/// Replays lines, and counts what they come to.
struct Describer<'a> {
    replay: Replay<'a>,
    is_json: bool,
    pages: usize,
    has_refused_line: bool,
    /// Each is warned of once.
    unknown_keys: BTreeSet<String>,
}

impl<'a> Describer<'a> {
    fn new(replay: Replay<'a>, is_json: bool) -> Self {
        Self { replay, is_json, pages: 0, has_refused_line: false, unknown_keys: BTreeSet::new() }
    }

    /// What to print for a line.
    fn describe_line(&mut self, line: &[u8], path: &Path, number: usize) -> String {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        if line.trim_ascii().is_empty() {
            return String::new();
        }
        match self.replay_line(line, path, number) {
            Ok(text) => text,
            Err(error) => self.refuse_line(&error, path, number),
        }
    }

    fn replay_line(&mut self, line: &[u8], path: &Path, number: usize) -> Result<String> {
        let line = parse(line)?;
        for key in line.unknown.keys() {
            let is_new = self.unknown_keys.insert(key.clone());
            if is_new {
                warn!("{}:{number}: ignoring the unknown key `{key}`", path.display());
            }
        }
        let at = line.at;
        let (status, effects) = self.replay.feed(line)?;
        self.pages +=
            effects.pages().filter(|page| matches!(page.event, PagePhase::Firing | PagePhase::Reminder)).count();
        Ok(if self.is_json { json(at, &status, &effects) } else { words(at, &status, &effects) })
    }

    fn refuse_line(&mut self, error: &Error, path: &Path, number: usize) -> String {
        say!("error: {}:{number}: {error:#}", path.display());
        self.has_refused_line = true;
        if !self.is_json {
            return String::new();
        }
        format!("{}\n", serde_json::json!({ "line": number, "error": format!("{error:#}") }))
    }
}

/// A line that is too long comes back cut off, and the rest of it is skipped.
fn next_line(source: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = source.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    if length == 0 {
        return Ok(None);
    }
    if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
        source.skip_until(b'\n')?;
    }
    Ok(Some(line))
}

fn parse(bytes: &[u8]) -> Result<Line> {
    ensure!((bytes.len() as u64) < LONGEST_LINE, "the line is longer than 16 MiB");
    serde_json::from_slice(bytes.trim_ascii())
        .map_err(|error| anyhow!(error.to_string().replace(" at line 1 column ", " at column ")))
}

fn json(at: Wall, status: &Status, effects: &SortedEffects) -> String {
    let mut output = Output { at: at.whole(), status, pages: effects.pages().collect(), actions: Vec::new() };
    for event in effects.events() {
        if let Event::Action { action, .. } = event {
            output.actions.push(action);
        }
    }
    serde_json::to_string(&output).unwrap_or_default() + "\n"
}

fn words(at: Wall, status: &Status, effects: &SortedEffects) -> String {
    let descriptions = effects.entries.iter().filter_map(|entry| match entry {
        Entry::Page(page) => Some(event::describe_page(page)),
        Entry::Event(recorded) => Some(event::describe(recorded)),
        Entry::Sample(_) => None,
    });
    descriptions.map(|text| plain(&format!("{}  {}  {text}\n", local(at), status.name))).collect()
}
