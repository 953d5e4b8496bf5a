//! Task Master's `tasks.json`, in the order of its own `next` command.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::slice;

use anyhow::{Context as _, Result, bail};
use loopwarden_core::base::text::{excerpt, some_of};
use loopwarden_core::select::{MEDIUM_RANK, Order, Task, TaskState};
use serde_json::Value;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::collector::Collector;
use super::document::{Document, Lines, Members, has_shape, sample};
use super::entry::{Entry, new_task};
use super::fields::{Fault, Field};
use super::position;
use super::source::Source;
use super::source::read_text_file;
use super::{Format, Found, details, status, stories};
use crate::sys::file::LARGEST_SOURCE;

pub(super) const FORMAT: Format = Format {
    name: "Task Master tasks.json",
    key: None,
    usual_paths: &[".taskmaster/tasks/tasks.json", "tasks/tasks.json"],
    current: None,
    recognises,
    read,
    order: Order::Ranked,
    how_to_finish: "When it is done, run `task-master set-status --id=ID --status=done` with its id, or set its \
                    `status` to `done` in that file.",
    release: None,
};

const DEFAULT_TAG: &str = "master";
const LONGEST_TAG: usize = 80;
const MOST_SUBTASKS_LISTED: usize = 50;

type Tags<'a> = Vec<(&'a str, Vec<&'a RawValue>)>;

fn tags<'a>(document: &'a Document) -> Tags<'a> {
    let members = document.members.0.iter();
    members.filter_map(|(tag, value)| Some((tag.as_str(), Members::of(value)?.list(&["tasks"])?))).collect()
}

fn recognises(source: &Source) -> bool {
    let is_in_place = source.path.ends_with("tasks/tasks.json");
    let has_own_fields = |entry: &Entry| {
        let is_numbered = entry.id().is_some_and(|id| id.parse::<u64>().is_ok());
        let has_dependencies = is_numbered && entry.has(&["dependencies"]) && entry.has(&["status"]);
        entry.has_subtasks_key() || entry.has(&["test_strategy"]) || has_dependencies
    };
    let fits = |list: &[&RawValue], is_expected: bool| {
        let is_own =
            |entry: Entry| entry.has(&["id"]) && !entry.has(&["state"]) && (is_expected || has_own_fields(&entry));
        (is_expected && list.is_empty()) || (sample(list).any(is_own) && !stories::has_passes(list))
    };
    has_shape(source, is_in_place, |document| {
        tags(document).iter().any(|(tag, list)| fits(list, is_in_place || *tag == DEFAULT_TAG))
            || document.members.list(&["tasks"]).is_some_and(|list| fits(&list, is_in_place))
    })
}

/// The `currentTag` of the project that the file is in.
fn current_tag(source: &Source) -> Result<Option<String>> {
    let Some(above) = source.path.ancestors().nth(2) else { return Ok(None) };
    let path = above.join(if above.ends_with(".taskmaster") { "state.json" } else { ".taskmaster/state.json" });
    let text = match read_text_file(&path, LARGEST_SOURCE) {
        Ok(text) => text,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    let state = Document::parse(&text, &path.to_string_lossy())?;
    Ok(state.members.get("current_tag").and_then(|tag| serde_json::from_str(tag.get()).ok()))
}

/// The tasks of the tag in use, and that tag. The older form has no tags.
fn tasks_in_use<'a>(
    document: &'a Document,
    source: &Source,
    warnings: &mut Vec<String>,
) -> Result<(Option<&'a str>, Vec<&'a RawValue>)> {
    let shown = &source.shown;
    let mut tags = tags(document);
    let untagged = document.members.list(&["tasks"]);
    if tags.is_empty() {
        return Ok((None, untagged.with_context(|| format!("{shown}:1: expected a list under \"tasks\""))?));
    }
    let names: Vec<String> = tags.iter().map(|(tag, _)| excerpt(tag, LONGEST_TAG)).collect();
    let current = current_tag(source)?;
    let wanted = current.as_deref().unwrap_or(DEFAULT_TAG);
    let index = tags.iter().position(|(tag, _)| *tag == wanted);
    let (tag, list) = match (index, untagged) {
        (Some(index), _) => tags.swap_remove(index),
        (None, Some(list)) if wanted == DEFAULT_TAG => return Ok((None, list)),
        (None, _) if current.is_none() && tags.len() == 1 => tags.swap_remove(0),
        (None, _) => bail!(
            "{shown}:1: it has no tag `{}`; set `currentTag` in .taskmaster/state.json to one of {}",
            excerpt(wanted, LONGEST_TAG),
            some_of(&names)
        ),
    };
    if list.is_empty() && tags.iter().any(|(_, list)| !list.is_empty()) {
        let tag = excerpt(tag, LONGEST_TAG);
        warnings.push(format!("{shown}:1: the tag in use, `{tag}`, has no tasks; the tags are {}", some_of(&names)));
    }
    Ok((Some(tag), list))
}

fn read(source: &Source) -> Result<Found> {
    let text = source.text()?;
    let document = Document::parse(text, &source.shown)?;
    let mut collector = Collector::default();
    let (tag, list) = tasks_in_use(&document, source, &mut collector.found.warnings)?;
    if let Some(tag) = tag {
        let sentence = format!("{} It is under the tag `{}`.", FORMAT.how_to_finish, excerpt(tag, LONGEST_TAG));
        collector.found.how_to_finish = Some(sentence);
    }
    let mut reader = Reader { shown: &source.shown, lines: Lines::new(text), states: States::of(&list), collector };
    for value in list {
        reader.add_with_subtasks(value);
    }
    Ok(reader.collector.found)
}

/// The state of every task and subtask, by the hash of its id.
struct States(HashMap<u64, TaskState>);

impl States {
    fn of(list: &[&RawValue]) -> Self {
        let mut states = Self(HashMap::new());
        for entry in entries(list) {
            let Some(id) = entry.id() else { continue };
            states.insert(&id, &entry);
            for subtask in entries(&entry.subtasks()) {
                states.insert(&full_id(&id, subtask.id().unwrap_or_default()), &subtask);
            }
        }
        states
    }

    fn insert(&mut self, id: &str, entry: &Entry) {
        self.0.entry(xxh3_64(id.as_bytes())).or_insert(state_of(entry).unwrap_or(TaskState::Broken));
    }

    fn is(&self, id: &str, state: TaskState) -> bool {
        self.0.get(&xxh3_64(id.as_bytes())) == Some(&state)
    }

    fn is_ready_subtask(&self, subtask: &Entry, parent: &str) -> bool {
        matches!(state_of(subtask), Ok(TaskState::Todo | TaskState::Active))
            && dependencies(subtask).into_iter().all(|id| self.is(&full_id(parent, id), TaskState::Done))
    }
}

fn entries<'a>(list: &[&'a RawValue]) -> impl Iterator<Item = Entry<'a>> {
    list.iter().filter_map(|value| parse(value, 1).ok())
}

/// To Task Master's JavaScript, the number `2.0` is `2`, and no subtask.
fn parse(value: &RawValue, line: usize) -> Result<Entry<'_>, Fault> {
    let mut entry = Entry::parse(value, line)?;
    for field in entry.fields.iter_mut().filter(|field| matches!(field.key.as_str(), "id" | "dependencies")) {
        let ids = match &mut field.value {
            Value::Array(ids) => ids.as_mut_slice(),
            id => slice::from_mut(id),
        };
        for id in ids.iter_mut().filter(|id| id.is_f64()) {
            *id = id.as_f64().map(|number| number.to_string()).into();
        }
    }
    Ok(entry)
}

fn state_of(entry: &Entry) -> Result<TaskState, Fault> {
    status::of(entry.get(&["status"]))
}

fn dependencies(entry: &Entry) -> Vec<String> {
    entry.get(&["dependencies"]).map(Field::ids).unwrap_or_default()
}

/// Within task 1, `3` means `1.3`.
fn full_id(parent: &str, id: String) -> String {
    if id.contains('.') { id } else { format!("{parent}.{id}") }
}

struct Reader<'a> {
    shown: &'a str,
    lines: Lines<'a>,
    states: States,
    collector: Collector,
}

impl Reader<'_> {
    fn add_with_subtasks(&mut self, value: &RawValue) {
        let mut task = new_task(value, Some(self.shown));
        let entry = match parse(value, self.lines.of(value)) {
            Ok(entry) => entry,
            Err(fault) => return self.collector.add(task, Err(fault)),
        };
        let parsed = self.fill(&mut task, &entry, None);
        if task.id.is_empty() {
            return self.collector.add(task, parsed);
        }
        let subtasks = entry.subtasks();
        task.is_group = task.state == TaskState::Active
            && entries(&subtasks).any(|subtask| self.states.is_ready_subtask(&subtask, &task.id));
        if !task.is_group {
            task.details = details::with_body(&task.details, &list_of(&subtasks, &task.id));
        }
        self.collector.add(task.clone(), parsed);
        for value in subtasks {
            let mut subtask = new_task(value, Some(self.shown));
            let entry = parse(value, self.lines.of(value));
            let parsed = entry.and_then(|entry| self.fill(&mut subtask, &entry, Some(&task)));
            // What is left under a closed task is never picked, so it must not keep a loop going.
            if !task.state.is_open() && (subtask.state.is_open() || parsed.is_err()) {
                if !subtask.id.is_empty() {
                    self.collector.add(Task { state: TaskState::Optional, ..subtask }, Ok(()));
                }
                continue;
            }
            self.collector.add(subtask, parsed);
        }
    }

    fn fill(&self, task: &mut Task, entry: &Entry, parent: Option<&Task>) -> Result<(), Fault> {
        let in_full = |id: String| match parent {
            Some(parent) => full_id(&parent.id, id),
            None => id,
        };
        task.id = entry.required_id().map(in_full)?;
        task.state = state_of(entry)?;
        task.title = entry.text(&["title"]).unwrap_or_default();
        task.details = details::of(&entry.fields, &task.title);
        task.parent = parent.map(|parent| parent.id.clone());
        task.priority = entry.get(&["priority"]).and_then(Field::priority).or_else(|| parent?.priority.clone());
        task.requires = dependencies(entry).into_iter().map(in_full).collect();
        task.position = Some(position_of(task));
        task.held = self.obstacle(task, parent);
        Ok(())
    }

    fn obstacle(&self, task: &Task, parent: Option<&Task>) -> Option<String> {
        if parent.is_some_and(|parent| parent.state != TaskState::Active) {
            return Some("its parent is not in progress".into());
        }
        if let Some(id) = task.requires.iter().find(|id| self.states.is(id, TaskState::Cancelled)) {
            return Some(format!("requires {} (cancelled)", excerpt(id, LONGEST_TAG)));
        }
        status::held_for_review(task.state)
    }
}

/// Subtasks come first. Then priority decides, then fewer dependencies, then the lower id.
fn position_of(task: &Task) -> [i64; 3] {
    let priority = position::by_priority(task, task.parent.is_some(), MEDIUM_RANK);
    let [number, subtask_number, _] = position::numbers_of(&task.id);
    [priority, task.requires.len() as i64, position::pair(number, subtask_number)]
}

/// A task that is picked whole tells the agent of its subtasks.
fn list_of(subtasks: &[&RawValue], parent: &str) -> String {
    let line = |entry: Entry| {
        let status = entry.text(&["status"]).unwrap_or_else(|| "pending".into());
        Some(format!("\n- {} {} ({status})", full_id(parent, entry.id()?), entry.text(&["title"])?))
    };
    let lines: String = entries(subtasks).take(MOST_SUBTASKS_LISTED).filter_map(line).collect();
    if lines.is_empty() { lines } else { format!("Subtasks:{lines}") }
}
