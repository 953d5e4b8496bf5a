//! What `prd.json` and `feature_list.json` share: a list of stories, each of which passes or does not yet.

use std::cell::LazyCell;
use std::collections::HashSet;

use anyhow::{Context as _, Result};
use loopwarden_core::select::{Task, TaskState};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::collector::Collector;
use super::document::{Document, Lines, Members, sample};
use super::entry::{Entry, new_task};
use super::fields::{Fault, Field};
use super::markdown::split_words;
use super::source::Source;
use super::{Found, details, status};

pub const STORY_LISTS: &[&str] = &["user_stories", "stories"];
const LISTS: &[&str] = &["user_stories", "stories", "features", "feature_list", "tasks", "items", "tests"];
/// Lists whose entries each hold a list of stories.
const GROUPS: &[&str] = &["phases", "epics", "categories", "milestones", "modules", "sprints"];
const FLAGS: &[&str] = &["passes", "passed", "passing", "done", "complete", "completed"];
const STATUS: &[&str] = &["status", "state"];
const TITLE: &[&str] = &["title", "name", "feature", "description", "story", "task"];
const DEPENDENCIES: &[&str] = &["depends_on", "dependencies", "blocked_by"];
const WORDS_IN_ID: usize = 5;
const LONGEST_ID_WORDS: usize = 32;

pub fn list<'a>(document: &Document<'a>) -> Option<Vec<&'a RawValue>> {
    document.list(LISTS).or_else(|| {
        let groups = document.members.list(GROUPS)?;
        let lists = groups.into_iter().filter_map(|group| Members::of(group)?.list(LISTS));
        Some(lists.flatten().collect()).filter(|stories: &Vec<_>| !stories.is_empty())
    })
}

fn flag<'a>(entry: &'a Entry) -> Option<&'a Field> {
    // `completed` may as well hold a date.
    let mut fields = FLAGS.iter().filter_map(|name| entry.get(&[name]));
    fields.find(|field| field.key == "passes" || field.value.is_boolean())
}

pub fn has_passes(list: &[&RawValue]) -> bool {
    sample(list).any(|entry| entry.has(&["passes"]))
}

/// Whether the stories say which of them are done. In a list that does not, finished work would be handed out.
pub fn is_marked(list: &[&RawValue]) -> bool {
    sample(list).any(|entry| flag(&entry).is_some() || entry.has(STATUS))
}

pub fn is_named(source: &Source, name: &str) -> bool {
    source.path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name))
}

pub fn read(source: &Source) -> Result<Found> {
    let text = source.text()?;
    let list = list(&Document::parse(text, &source.shown)?);
    let list = list.with_context(|| format!("{}:1: expected a list of stories or features", source.shown))?;
    let ids = LazyCell::new(|| ids_in(&list));
    let mut collector = Collector::default();
    let mut lines = Lines::new(text);
    for value in &list {
        let mut task = Task { position: Some([1, i64::MAX, 0]), ..new_task(value, Some(&source.shown)) };
        let parsed = Entry::parse(value, lines.of(value)).and_then(|entry| fill(&mut task, &entry));
        // The same keys also list packages and people.
        task.requires.retain(|id| ids.contains(&xxh3_64(id.as_bytes())));
        collector.add(task, parsed);
    }
    Ok(Found { how_to_finish: how_to_finish(&list), ..collector.found })
}

fn ids_in(list: &[&RawValue]) -> HashSet<u64> {
    let ids = list.iter().filter_map(|value| Entry::parse(value, 1).ok()?.id());
    ids.map(|id| xxh3_64(id.as_bytes())).collect()
}

fn fill(task: &mut Task, entry: &Entry) -> Result<(), Fault> {
    task.title = entry.text(TITLE).unwrap_or_default();
    task.priority = entry.get(&["priority"]).and_then(Field::priority);
    // Thousandths, since a story that is put between 2 and 3 gets 2.5.
    let rank = task.priority.as_ref().map_or(i64::MAX, |(rank, _)| (rank * 1000.0) as i64);
    task.position = Some([1, rank, 0]);
    task.id = match entry.id() {
        Some(id) => id,
        None if task.title.is_empty() => return Err((entry.line, "this entry has no title or description".into())),
        None => id_from(&task.title),
    };
    task.state = state_of(entry)?;
    if task.state == TaskState::Active {
        task.position = Some([0, rank, 0]);
    }
    task.held = status::held_for_review(task.state);
    task.details = details::of(&entry.fields, &task.title);
    task.requires = entry.get(DEPENDENCIES).map(Field::ids).unwrap_or_default();
    Ok(())
}

/// Where there is a flag, it alone says whether the story is done. A status may still set the story aside.
fn state_of(entry: &Entry) -> Result<TaskState, Fault> {
    let by_status = status::of(entry.get(STATUS));
    let Some(flag) = flag(entry) else { return by_status };
    if flag.boolean()? {
        return Ok(TaskState::Done);
    }
    Ok(by_status.ok().filter(|state| *state != TaskState::Done).unwrap_or(TaskState::Todo))
}

/// Many titles start alike, so the first words are followed by a hash of them all.
fn id_from(title: &str) -> String {
    let title = title.to_lowercase();
    let words = split_words(&title);
    let start: String = words[..words.len().min(WORDS_IN_ID)].join("-").chars().take(LONGEST_ID_WORDS).collect();
    let hash = xxh3_64(words.join(" ").as_bytes()) >> 40;
    format!("{}-{hash:06x}", start.trim_end_matches('-')).trim_start_matches('-').into()
}

/// `None` where the stories have `passes`, as their format intends.
fn how_to_finish(list: &[&RawValue]) -> Option<String> {
    if let Some(key) = sample(list).find_map(|entry| Some(flag(&entry)?.key.clone())) {
        return (key != "passes").then(|| format!("When it is done, set its `{key}` to `true`."));
    }
    let key = sample(list).find_map(|entry| Some(entry.get(STATUS)?.key.clone()))?;
    let mut words = sample(list).filter_map(|entry| entry.text(STATUS));
    let done = words.find(|word| status::parse(word) == Some(TaskState::Done));
    Some(format!("When it is done, set its `{key}` to `{}`.", done.as_deref().unwrap_or("done")))
}
