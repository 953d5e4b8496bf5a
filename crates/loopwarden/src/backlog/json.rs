//! Tasks as JSON: a list, an object with a `backlog` or `tasks` list, or one task a line.

use std::collections::HashSet;

use anyhow::{Context as _, Result, bail};
use loopwarden_core::select::{Order, Task, TaskState};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::collector::left_out;
use super::document::{Document, Lines, has_shape, sample};
use super::entry::{Entry, new_task};
use super::fields::{self, Fault};
use super::{Format, Found};

pub(super) const FORMAT: Format = Format {
    name: "a JSON list of tasks, each with an `id`",
    key: Some("backlog"),
    usual_paths: &["STATE.json", "tasks.json"],
    current: None,
    recognises: |source| has_shape(source, true, holds_tasks),
    read: |source| parse(source.text()?, &source.shown, Some(&source.shown)),
    order: Order::Ranked,
    how_to_finish: "When it is done, set its state to `done`.",
    release: None,
};

const LISTS: &[&str] = &["backlog", "tasks", "issues"];

/// Any list of records has ids, so a bare list must also have a task's fields.
fn holds_tasks(document: &Document) -> bool {
    let Some(list) = document.list_or_task(LISTS) else { return false };
    let is_named = document.members.list(LISTS).is_some();
    let has_task_fields = |entry: &Entry| entry.has(&["title", "what", "state", "status", "priority", "prio"]);
    // An object that is no entry nests too deeply, and `read` says so.
    let is_too_deep = |value: &&RawValue| value.get().starts_with('{') && Entry::parse(value, 1).is_err();
    list.iter().all(is_too_deep)
        || sample(&list).any(|entry| id_of(&entry).is_ok() && (is_named || has_task_fields(&entry)))
}

fn id_of(entry: &Entry) -> Result<String, Fault> {
    entry.required_id().or_else(|fault| entry.get(&["number"]).and_then(|number| number.id()).ok_or(fault))
}

fn fill(task: &mut Task, value: &RawValue, line: usize, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
    let entry = Entry::parse(value, line)?;
    task.id = id_of(&entry)?;
    fields::fill(task, &entry.fields, warnings)
}

/// It names the key that the file uses.
fn how_to_finish(list: &[&RawValue]) -> Option<String> {
    sample(list).find_map(|entry| match entry.get(&["state", "status", "passes"])?.key.as_str() {
        "passes" => Some("When it is done, set its `passes` to `true`.".into()),
        key => Some(format!("When it is done, set its `{key}` to `done`.")),
    })
}

/// `place` is `None` for a command's output, which the agent cannot edit.
pub(super) fn parse(text: &str, shown: &str, place: Option<&str>) -> Result<Found> {
    let list = Document::parse(text, shown)?.list_or_task(LISTS);
    let list =
        list.with_context(|| format!("{shown}:1: expected a list of tasks, or an object with one under \"backlog\""))?;
    let mut found = Found { how_to_finish: place.and_then(|_| how_to_finish(&list)), ..Found::default() };
    let mut ids = HashSet::new();
    let mut lines = Lines::new(text);
    for value in list {
        let line = lines.of(value);
        let mut task = new_task(value, place);
        let mut faults = Vec::new();
        let mut parsed = fill(&mut task, value, line, &mut faults);
        let has_id = !task.id.is_empty();
        let is_duplicate = has_id && !ids.insert(xxh3_64(task.id.as_bytes()));
        if is_duplicate && parsed.is_ok() {
            parsed = Err((line, "an earlier entry has the same id".into()));
        }
        if let Err((line, fault)) = parsed {
            task.state = TaskState::Broken;
            faults.push((line, left_out(&fault, &task.id)));
        }
        found.warnings.extend(faults.into_iter().map(|(line, fault)| format!("{shown}:{line}: {fault}")));
        if has_id && !is_duplicate {
            found.tasks.push(task);
        }
    }
    match found.warnings.first() {
        Some(fault) if found.tasks.is_empty() => bail!("none of its entries is a task; {fault}"),
        _ => Ok(found),
    }
}
