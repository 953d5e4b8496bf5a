//! Gathering what is known of one iteration.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::time::Wall;
use loopwarden_core::state::State;
use loopwarden_core::step::Event;
use memchr::memmem;

use crate::context::Context;
use crate::drive::has_live_supervisor;
use crate::record::diff::short_diff;
use crate::record::stored::Record;
use crate::store::Store;
use crate::view::event::Head;
use crate::view::report::Report;
use crate::view::show::page::{Detail, Output, Size};
use crate::view::show::{IterationEvent, ShownIteration};
use crate::view::stream::readable_log;

/// Of a log, this much is read at its start, and as much at its end.
const READ_AT_EACH_END: u64 = 1 << 20;
/// Each costs a few runs of git.
const MOST_DETAILS_IN_REPORT: usize = 20;

/// What the state and the journal say of one iteration.
#[derive(Default)]
pub struct Lookup {
    pub found: Option<IterationEvent>,
    pub skipped: Option<IterationEvent>,
    /// The last that has ended.
    pub last: Option<u64>,
}

pub fn running_iteration(state: &State) -> Option<u64> {
    (state.run.is_running() && has_live_supervisor(state)).then_some(state.iteration)
}

/// The iteration that is `wanted`, or else the last that has ended, or else the first while it runs.
pub fn look_up(context: &Context, name: &LoopName, wanted: Option<u64>) -> Lookup {
    let store = &context.store;
    let state = context.state_of(name);
    let is_first = state.run.last.is_none();
    if let Some(iteration) = running_iteration(&state)
        && wanted.map_or(is_first, |wanted| wanted == iteration)
    {
        let event = IterationEvent { iteration, pick: state.status(name).pick, running: true, ..Default::default() };
        return Lookup { found: Some(event), ..Lookup::default() };
    }
    let mut lookup = search_journal(store, name, wanted);
    // A record or a log may outlive its line in the journal, and a `run` that was killed has written no line.
    if let (None, Some(iteration)) = (&lookup.found, wanted)
        && (store.records(name).read_record(iteration).is_ok() || store.output_log_path(name, iteration).exists())
    {
        lookup.found = Some(IterationEvent { iteration, ..IterationEvent::default() });
    }
    lookup
}

fn search_journal(store: &Store, name: &LoopName, wanted: Option<u64>) -> Lookup {
    let skipped = Some(Outcome::Skipped.to_string());
    let has_outcome = memmem::Finder::new("\"outcome\"");
    let has_title = memmem::Finder::new("\"title\"");
    let mut titles = BTreeMap::new();
    let mut lookup = Lookup::default();
    store.journal_since(Wall::EPOCH).read(|line| {
        // Most lines need no parsing.
        if has_title.find(line).is_some() {
            titles.extend(parse_title(line, name));
        }
        let Some(event) = has_outcome.find(line).and_then(|_| parse_iteration(line, name)) else { return };
        let is_wanted = wanted.is_none_or(|wanted| wanted == event.iteration);
        if event.outcome != skipped {
            lookup.last = Some(event.iteration);
            if is_wanted {
                lookup.found = Some(event);
            }
        } else if is_wanted {
            lookup.skipped = Some(event);
        }
    });
    if let Some(event) = &mut lookup.found {
        event.title = event.pick.as_ref().and_then(|id| titles.remove(id));
    }
    lookup
}

/// With the task's id.
fn parse_title(line: &[u8], name: &LoopName) -> Option<(String, String)> {
    let head: Head = serde_json::from_slice(line).ok()?;
    match serde_json::from_slice(line).ok()? {
        Event::Task { id, title, .. } if head.name == name.as_str() => Some((id, title)),
        _ => None,
    }
}

fn parse_iteration(line: &[u8], name: &LoopName) -> Option<IterationEvent> {
    let head: Head = serde_json::from_slice(line).ok()?;
    if head.event != "iteration" || head.name != name.as_str() {
        return None;
    }
    serde_json::from_slice(line).ok()
}

pub fn detail(context: &Context, name: &LoopName, event: IterationEvent, size: Size) -> Detail {
    let iteration = event.iteration;
    let records = context.store.records(name);
    let record = Record::load(&records, iteration);
    let diff = record.as_ref().ok().filter(|_| !event.running).and_then(|record| {
        let diff = short_diff(record, &records, &context.config.commands(), size.most_listed, size.text);
        match diff {
            Ok(diff) if diff.text.is_empty() => None,
            Ok(diff) => Some(Output { text: diff.text, is_cut: diff.is_cut }),
            Err(error) => Some(Output { text: format!("The diff cannot be shown: {error}"), is_cut: false }),
        }
    });
    let log = read_ends(&context.store.output_log_path(name, iteration));
    let log = log.map(|log| Output { text: readable_log(&log.text), ..log });
    let verify_output = read_ends(&context.store.verify_log_path(name, iteration));
    let copies = records.overwritten_dir(iteration);
    let shown = ShownIteration::new(name.clone(), event, &record, records.is_undone(iteration), copies);
    Detail::new(shown, size, super::state_flag(context), diff, log, verify_output)
}

/// `log_size` may be any size.
fn read_ends(path: &Path) -> Option<Output> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len();
    let read = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    };
    if length <= 2 * READ_AT_EACH_END {
        return Some(Output { text: read(0, length)?, is_cut: false });
    }
    let ends = [read(0, READ_AT_EACH_END)?, read(length - READ_AT_EACH_END, READ_AT_EACH_END)?];
    Some(Output { text: ends.join("\n[...]\n"), is_cut: true })
}

/// First those that have left verify failing, and then the newest.
pub fn details_of_failures(context: &Context, report: &Report) -> Vec<Detail> {
    let mut failures = Vec::new();
    for (name, record) in &report.history.loops {
        let Ok(name) = name.parse::<LoopName>() else { continue };
        let broken_by = record.achieved.verify.as_ref().and_then(|verify| verify.broken_by);
        for past in record.achieved.failures().filter(|past| past.can_be_shown) {
            failures.push((broken_by == Some(past.iteration), name.clone(), past));
        }
    }
    failures.sort_by_key(|(is_to_blame, _, past)| (*is_to_blame, past.at, past.iteration));
    let most = if report.lists_all { usize::MAX } else { MOST_DETAILS_IN_REPORT };
    let details = failures.into_iter().rev().take(most).map(|(_, name, past)| {
        let event = IterationEvent {
            iteration: past.iteration,
            at: Some(past.at),
            pick: past.pick.clone(),
            title: past
                .pick
                .as_ref()
                .and_then(|id| report.history.loops[name.as_str()].achieved.titles.get(id))
                .cloned(),
            outcome: Some(past.outcome.to_string()),
            reason: Some(past.reason.clone()),
            verify: past.verify.map(|result| result.to_string()),
            duration: Some(past.duration),
            cost_usd: past.cost_usd,
            ..IterationEvent::default()
        };
        detail(context, &name, event, Size::IN_REPORT)
    });
    details.collect()
}
