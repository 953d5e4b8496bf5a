//! An export of beads, or its list as JSON, by the rules of `bd ready`.

mod graph;

use anyhow::{Context as _, Result};
use loopwarden_core::base::text::excerpt;
use loopwarden_core::select::{Order, Task, TaskState};
use serde_json::value::RawValue;

use self::graph::Graph;
use super::collector::Collector;
use super::document::{Document, Lines, has_shape, sample};
use super::entry::{Entry, new_task};
use super::fields::{Fault, Field};
use super::position;
use super::source::Source;
use super::{Format, Found, details, status};

pub(super) const FORMAT: Format = Format {
    name: "beads issues.jsonl",
    key: None,
    usual_paths: &[".beads/issues.jsonl"],
    current: None,
    recognises,
    read,
    order: Order::Ranked,
    how_to_finish: "When it is done, run `bd close ID` with its id. Then write that file again with `bd export -o FILE`, \
                    since the loop reads the file and not the database.",
    release: None,
};

const LISTS: &[&str] = &["issues"];
/// The types that beads uses for its own machinery.
const NOT_WORK: &[&str] = &["gate", "molecule", "merge-request", "message", "agent", "role", "rig"];
const LONGEST_STATUS: usize = 40;

fn recognises(source: &Source) -> bool {
    let is_in_place = source.path.parent().is_some_and(|folder| folder.ends_with(".beads"));
    let has_own_fields = |entry: &Entry| {
        let links = entry.get(&["dependencies"]).and_then(|field| field.value.as_array());
        let has_links = links.is_some_and(|links| links.iter().any(|link| link.get("depends_on_id").is_some()));
        has_links || entry.fields.iter().any(|field| field.key == "issue_type")
    };
    has_shape(source, is_in_place, |document| {
        let list = document.list_or_task(LISTS).unwrap_or_default();
        sample(&list).any(|entry| entry.has(&["id"]) && (is_in_place || has_own_fields(&entry)))
    })
}

fn read(source: &Source) -> Result<Found> {
    let text = source.text()?;
    let list = Document::parse(text, &source.shown)?.list_or_task(LISTS);
    let list: Vec<&RawValue> = list.with_context(|| format!("{}:1: expected an issue on each line", source.shown))?;
    let graph = Graph::of(&list);
    let mut collector = Collector::default();
    let mut lines = Lines::new(text);
    for (index, value) in list.into_iter().enumerate() {
        let mut task = new_task(value, Some(&source.shown));
        let parsed = match Entry::parse(value, lines.of(value)) {
            Ok(entry) if !is_issue(&entry) || graph.is_outdated(&entry, index) => continue,
            Ok(entry) => fill(&mut task, &entry, &graph),
            Err(fault) => Err(fault),
        };
        collector.add(task, parsed);
    }
    Ok(collector.found)
}

/// An export also holds the agents' memories.
fn is_issue(entry: &Entry) -> bool {
    entry.fields.iter().all(|field| field.key != "_type" || field.value == "issue")
}

fn is_set(entry: &Entry, name: &str) -> bool {
    entry.get(&[name]).is_some_and(|field| field.value == true)
}

fn is_pinned(entry: &Entry) -> bool {
    is_set(entry, "pinned") || entry.text(&["status"]).is_some_and(|status| status == "pinned")
}

/// With the reason, where a status keeps an open issue from being picked.
fn state_of(entry: &Entry) -> (TaskState, Option<String>) {
    let word = entry.text(&["status"]).unwrap_or_else(|| "open".into());
    let is_machinery = entry.text(&["issue_type"]).is_some_and(|kind| NOT_WORK.contains(&kind.as_str()));
    let is_work = !(is_machinery || is_pinned(entry) || is_set(entry, "ephemeral") || is_set(entry, "is_template"));
    match status::parse(&word) {
        _ if word == "tombstone" => (TaskState::Cancelled, None),
        Some(state) if state.satisfies() => (state, None),
        _ if !is_work => (TaskState::Optional, None),
        Some(state) => (state, status::held_for_review(state)),
        None if word == "hooked" => (TaskState::Active, Some("another agent has taken it".into())),
        // A project may define statuses of its own, which `bd ready` leaves out.
        None => (TaskState::Waiting, Some(format!("its status is {}", excerpt(&word, LONGEST_STATUS)))),
    }
}

fn fill(task: &mut Task, entry: &Entry, graph: &Graph) -> Result<(), Fault> {
    task.id = entry.required_id()?;
    task.title = entry.text(&["title"]).unwrap_or_default();
    task.details = details::of(&entry.fields, &task.title);
    task.priority = entry.get(&["priority"]).and_then(Field::priority);
    task.created = entry.get(&["created_at"]).and_then(|field| field.date().ok()?);
    task.wait = entry.get(&["defer_until"]).map_or(Ok(None), Field::date)?;
    (task.state, task.held) = state_of(entry);
    let place_by_id = graph.fill(task);

    // beads takes a missing priority as 0, which some of its versions do not write.
    let priority = position::by_priority(task, task.state == TaskState::Active, 0);
    let newest_first = task.created.map_or(0, |created| -created.0);
    task.position = Some([priority, newest_first, place_by_id as i64]);
    Ok(())
}
