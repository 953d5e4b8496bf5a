//! A directory of Markdown files with front matter, one task each.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io, thread};

use anyhow::{Context as _, Result, anyhow, ensure};
use loopwarden_core::select::{Order, Task, TaskState};
use xxhash_rust::xxh3::xxh3_64;

use super::fields::{self, Fault, Field};
use super::front_matter::{self, FrontMatter};
use super::source::read_text_file;
use super::source::{CONFLICT, conflict_in};
use super::{Format, Found, decode, details};
use crate::act::rewrite;
use crate::sys::file::read_file;

pub(super) const FORMAT: Format = Format {
    name: "a folder of Markdown files with a `state` in their front matter",
    key: Some("dir"),
    usual_paths: &["tasks"],
    current: None,
    recognises: |source| holds_a_task(&source.path),
    read: |source| {
        read(&source.path, &source.shown)
            .with_context(|| format!("cannot read the task directory {}", source.path.display()))
    },
    order: Order::Ranked,
    how_to_finish: "When it is done, set `state: done` in its front matter.",
    release: Some(release),
};

pub(super) const LARGEST_FILE: usize = 1 << 20;
/// Fewer files than this are not worth a thread.
const FILES_PER_THREAD: usize = 500;
const MOST_THREADS: usize = 8;

/// The id of a task file.
fn id_of(file_name: &str) -> Option<&str> {
    let (id, extension) = file_name.rsplit_once('.')?;
    let is_task =
        extension.eq_ignore_ascii_case("md") && !file_name.starts_with('.') && !id.eq_ignore_ascii_case("readme");
    is_task.then_some(id)
}

/// The names of the Markdown files that may be tasks, in no order.
pub(super) fn task_files(dir: &Path) -> io::Result<impl Iterator<Item = io::Result<OsString>> + use<>> {
    let names = fs::read_dir(dir)?.map(|entry| entry.map(|entry| entry.file_name()));
    Ok(names.filter(|name| !name.as_ref().is_ok_and(|name| id_of(&name.to_string_lossy()).is_none())))
}

/// It stops at the first file that is a task, whole or damaged.
fn holds_a_task(dir: &Path) -> bool {
    let is_task = |text: String| {
        let has_state = text.starts_with("---") && text.lines().any(|line| line.starts_with("state:"));
        has_state || parse(&text, &mut Task::default(), &mut Vec::new()).is_ok()
    };
    let mut names = task_files(dir).into_iter().flatten().flatten();
    names.any(|name| read_text_file(&dir.join(name), LARGEST_FILE).is_ok_and(is_task))
}

fn read(dir: &Path, shown: &str) -> io::Result<Found> {
    let mut names = task_files(dir)?.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    let wanted_threads = names.len() / FILES_PER_THREAD;
    if wanted_threads <= 1 {
        return Ok(read_files(dir, &names, shown));
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    read_in_threads(dir, &names, shown, wanted_threads.min(cores).min(MOST_THREADS))
}

fn read_in_threads(dir: &Path, names: &[OsString], shown: &str, threads: usize) -> io::Result<Found> {
    thread::scope(|scope| {
        let mut readers = Vec::new();
        for share in names.chunks(names.len().div_ceil(threads)) {
            readers.push(thread::Builder::new().spawn_scoped(scope, move || read_files(dir, share, shown))?);
        }
        let mut all = Found::default();
        for reader in readers {
            let found = reader.join().map_err(|_| io::Error::other("a reader failed"))?;
            all.tasks.extend(found.tasks.iter());
            all.warnings.extend(found.warnings);
        }
        Ok(all)
    })
}

fn read_files(dir: &Path, names: &[OsString], shown: &str) -> Found {
    let mut found = Found::default();
    for name in names {
        read_one(&dir.join(name), &name.to_string_lossy(), shown, &mut found);
    }
    found
}

fn read_one(path: &Path, name: &str, shown: &str, found: &mut Found) {
    let place = format!("{shown}/{name}");
    let mut task = Task { id: id_of(name).unwrap_or(name).into(), ..Task::default() };
    let mut faults = Vec::new();
    let parsed = match read_file(path, LARGEST_FILE) {
        Ok(bytes) => {
            task.revision = xxh3_64(&bytes);
            parse(&decode(bytes), &mut task, &mut faults)
        }
        Err(error) => Err((1, format!("cannot read it: {error}"))),
    };
    if let Err((line, fault)) = parsed {
        task.state = TaskState::Broken;
        faults.push((line, format!("{fault} (the task is left out)")));
    }
    found.warnings.extend(faults.into_iter().map(|(line, fault)| format!("{place}:{line}: {fault}")));
    found.tasks.push(Task { place: Some(place), ..task });
}

#[cfg(any(test, fuzzing))]
pub(super) fn read_text(text: &str) -> Result<Found> {
    let mut task = Task { id: "a".into(), ..Task::default() };
    parse(text, &mut task, &mut Vec::new()).map_err(|(_, fault)| anyhow!(fault))?;
    Ok(Found { tasks: [task].into_iter().collect(), ..Found::default() })
}

pub(super) fn check_merged(text: &str) -> Result<(), Fault> {
    conflict_in(text).map_or(Ok(()), |line| Err((line, CONFLICT.into())))
}

fn parse(text: &str, task: &mut Task, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
    check_merged(text)?;
    let matter = front_matter::read(text)?;
    if !matter.fields.iter().any(|field| (field.is_state() || field.key == "passes") && !field.value.is_null()) {
        return Err((matter.end, "it has no `state`; add one, such as `state: todo`".into()));
    }
    fields::fill(task, &matter.fields, warnings)?;
    if task.title.is_empty() {
        task.title = opening_heading(text).or_else(|| opening_heading(matter.body)).unwrap_or_default().into();
    }
    let mut body = matter.body.trim_start();
    if opening_heading(body) == Some(&task.title) {
        body = body.split_once('\n').map_or("", |(_, rest)| rest);
    }
    task.details = details::with_body(&task.details, body);
    Ok(())
}

fn opening_heading(text: &str) -> Option<&str> {
    let first_line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
    Some(first_line.strip_prefix('#')?.trim_start_matches('#').trim())
}

/// Makes a waiting task ready: its state becomes `todo` and its `waiting_for` goes. No other byte changes.
///
/// `task` is what the decision was made on. If the file no longer says that, it is left alone.
fn release(path: &Path, task: &Task) -> Result<()> {
    let before = read_file(path, LARGEST_FILE)?;
    ensure!(reads_as(&before, task), "it changed during the sweep");
    let text = decode(before.clone());
    let matter = front_matter::read(&text).map_err(|(_, fault)| anyhow!(fault))?;

    let is_waiting = task.state == TaskState::Waiting;
    let after = edited(&before, &matter, is_waiting);
    let state = if is_waiting { TaskState::Todo } else { task.state };
    let intended = Task { state, waiting_for: None, ..task.clone() };
    ensure!(
        reads_as(&after, &intended),
        "its front matter cannot be edited line by line; give each field a line, in UTF-8"
    );
    Ok(rewrite::replace(path, &before, &after)?)
}

fn reads_as(bytes: &[u8], expected: &Task) -> bool {
    let Task { id, place, revision, .. } = expected.clone();
    let mut task = Task { id, place, revision, ..Task::default() };
    parse(&decode(bytes.into()), &mut task, &mut Vec::new()).is_ok() && task == *expected
}

fn edited(bytes: &[u8], matter: &FrontMatter, is_waiting: bool) -> Vec<u8> {
    let mut lines: Vec<Vec<u8>> = bytes.split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect();
    let ends = matter.fields.iter().skip(1).map(|next| next.line).chain([matter.end]);
    for (field, end) in matter.fields.iter().zip(ends) {
        let Some(field_lines) = lines.get_mut(field.line - 1..end - 1) else { continue };
        if field.key == "waiting_for" {
            erase(field_lines);
        } else if is_waiting && says_waiting(field) {
            replace_waiting(field_lines);
        }
    }
    lines.concat()
}

fn says_waiting(field: &Field) -> bool {
    field.is_state() && field.value.as_str().and_then(TaskState::parse) == Some(TaskState::Waiting)
}

/// Blank lines and comments at the end stay, since they lead into the next field.
fn erase(field_lines: &mut [Vec<u8>]) {
    let is_spacing = |line: &Vec<u8>| line.trim_ascii().is_empty() || line.starts_with(b"#");
    if let Some(last) = field_lines.iter().rposition(|line| !is_spacing(line)) {
        field_lines[..=last].fill(Vec::new());
    }
}

fn replace_waiting(field_lines: &mut [Vec<u8>]) {
    const WAITING: &[u8] = b"waiting";
    for line in field_lines {
        if let Some(start) = line.windows(WAITING.len()).position(|word| word.eq_ignore_ascii_case(WAITING)) {
            line.splice(start..start + WAITING.len(), *b"todo");
            return;
        }
    }
}
