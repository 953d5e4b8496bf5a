//! The folder of Backlog.md, in the order of `backlog task list --ready --sort priority`.

mod settings;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use loopwarden_core::base::text::excerpt;
use loopwarden_core::select::{Order, Task, TaskList, TaskState};
use xxhash_rust::xxh3::xxh3_64;

use self::settings::Statuses;
use super::collector::Collector;
use super::directory::{LARGEST_FILE, check_merged, task_files};
use super::fields::{self, Fault, Field};
use super::position;
use super::source::Source;
use super::source::read_text_file;
use super::{Format, Found, details, front_matter, status};

pub(super) const FORMAT: Format = Format {
    name: "Backlog.md",
    key: None,
    usual_paths: &["backlog", ".backlog"],
    current: Some(settings::custom_folder),
    recognises,
    read,
    order: Order::Ranked,
    how_to_finish: "When it is done, tick its acceptance criteria, and set `status: Done` in its front matter.",
    release: None,
};

const LONGEST_ID: usize = 80;

/// The folders of a backlog that is named by its root or by the folder of its tasks.
struct Folders {
    root: PathBuf,
    tasks: PathBuf,
}

impl Folders {
    fn of(path: &Path) -> Self {
        let tasks = path.join("tasks");
        match path.parent() {
            _ if tasks.is_dir() => Self { root: path.into(), tasks },
            Some(root) if path.ends_with("tasks") => Self { root: root.into(), tasks: path.into() },
            // Git keeps no empty folder, so a finished backlog may have no `tasks`.
            _ if settings::file_for(path).is_some() || path.join("completed").is_dir() => {
                Self { root: path.into(), tasks }
            }
            _ => Self { root: path.into(), tasks: path.into() },
        }
    }
}

fn recognises(source: &Source) -> bool {
    if !source.is_dir() {
        return false;
    }
    let Folders { root, tasks } = Folders::of(&source.path);
    let is_in_place = root != tasks && (root.ends_with("backlog") || root.ends_with(".backlog"));
    let is_own = |name: &str| {
        let Some(id) = id_in_name(name) else { return false };
        let has_own_name = is_in_place || name[id.len()..].starts_with(" - ");
        let fits = |text: String| {
            let has = |key| text.lines().any(|line| line.starts_with(key));
            !has("state:") && (is_in_place || (has("id:") && has("status:")))
        };
        has_own_name && read_text_file(&tasks.join(name), LARGEST_FILE).is_ok_and(fits)
    };
    settings::file_for(&root).is_some()
        || task_files(&tasks).into_iter().flatten().flatten().any(|name| is_own(&name.to_string_lossy()))
}

/// The `task-7` of `task-7 - Some-title.md`.
fn id_in_name(name: &str) -> Option<&str> {
    let id = name.rsplit_once('.')?.0.split(' ').next()?;
    let (_, number) = id.split_once('-')?;
    (number.starts_with(|c: char| c.is_ascii_digit()) && !id.contains(char::is_control)).then_some(id)
}

fn read(source: &Source) -> Result<Found> {
    ensure!(source.is_dir(), "{} is not a folder", source.shown);
    let folders = Folders::of(&source.path);
    let statuses = Statuses::of(&folders.root)?;
    let mut collector = Collector::default();
    let mut ids = Ids::default();
    for (folder, is_completed) in [(folders.tasks, false), (folders.root.join("completed"), true)] {
        let shown = match folder.strip_prefix(&source.path) {
            Ok(within) => Path::new(&source.shown).join(within),
            Err(_) => Path::new(&source.shown).with_file_name("completed"),
        };
        let mut names = match task_files(&folder).and_then(Iterator::collect) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names.with_context(|| format!("cannot read the task directory {}", folder.display()))?,
        };
        names.sort_unstable();
        for name in names {
            let mut task = Task { place: Some(shown.join(&name).to_string_lossy().into()), ..Task::default() };
            let mut parsed = fill_from(&mut task, &folder.join(&name), &statuses);
            if task.id.is_empty() {
                let name = name.to_string_lossy();
                // People keep notes beside the tasks.
                let Some(id) = id_in_name(&name) else { continue };
                task.id = id.into();
            }
            if is_completed {
                task.state = TaskState::Done;
                parsed = Ok(());
            }
            ids.insert(&task.id);
            collector.add(task, parsed);
        }
    }
    let tasks: TaskList = collector.found.tasks.iter().map(|task| ids.resolve(task)).collect();
    let done = excerpt(statuses.done(), LONGEST_ID);
    let how_to_finish = FORMAT.how_to_finish.replace("Done", &done);
    Ok(Found { tasks, warnings: collector.found.warnings, how_to_finish: Some(how_to_finish) })
}

fn fill_from(task: &mut Task, path: &Path, statuses: &Statuses) -> Result<(), Fault> {
    let text = read_text_file(path, LARGEST_FILE).map_err(|error| (1, format!("cannot read it: {error}")))?;
    fill(task, &text, statuses)
}

fn fill(task: &mut Task, text: &str, statuses: &Statuses) -> Result<(), Fault> {
    task.revision = xxh3_64(text.split_whitespace().collect::<String>().as_bytes());
    check_merged(text)?;
    let text = without_handles(text);
    let matter = front_matter::read(&text)?;
    let field = |name| fields::find(&matter.fields, &[name]);
    task.id = field("id").and_then(Field::id).ok_or((matter.end, "it has no `id`".to_owned()))?;
    task.title = field("title").and_then(Field::text).unwrap_or_default();
    task.state = statuses.state_of(field("status"))?;
    task.held = status::held_for_review(task.state);
    task.priority = field("priority").and_then(Field::priority);
    task.requires = field("dependencies").map(Field::ids).unwrap_or_default();
    task.parent = field("parent_task_id").and_then(Field::id);
    let is_marker =
        |line: &&str| line.starts_with("<!--") && (line.ends_with(":BEGIN -->") || line.ends_with(":END -->"));
    let body: Vec<&str> = matter.body.lines().filter(|line| !is_marker(line)).collect();
    task.details = details::with_body(&details::of(&matter.fields, &task.title), &body.join("\n"));
    task.position = Some(position_of(task));
    Ok(())
}

/// Backlog.md takes `assignee: @ann`, which YAML does not.
fn without_handles(text: &str) -> String {
    let names_people = |line: &str| line.starts_with("assignee:") || line.starts_with("reporter:");
    text.split_inclusive('\n')
        .map(|line| if names_people(line) { line.replace('@', "") } else { line.into() })
        .collect()
}

/// A task in progress comes first. Then priority decides, with none last, and then the numbers of the id.
fn position_of(task: &Task) -> [i64; 3] {
    let (_, numbers) = split_id(&task.id);
    let [first, second, third] = position::numbers_of(numbers);
    [position::by_priority(task, task.state == TaskState::Active, i16::MAX), first, position::pair(second, third)]
}

/// `TASK-3.1` is `TASK` and `3.1`.
fn split_id(id: &str) -> (&str, &str) {
    id.rsplit_once('-').unwrap_or(("", id))
}

/// Case and leading zeros do not count, and a bare number has the prefix of the task that names it.
fn id_hash(id: &str, named_by: &str) -> u64 {
    let (prefix, numbers) = split_id(id);
    let prefix = if prefix.is_empty() { split_id(named_by).0 } else { prefix };
    let numbers: Vec<&str> = numbers.split('.').map(|part| part.trim_start_matches('0')).collect();
    xxh3_64(format!("{prefix}-{}", numbers.join(".")).to_lowercase().as_bytes())
}

/// Each id as its task spells it, or `None` where two tasks have it.
#[derive(Default)]
struct Ids(HashMap<u64, Option<String>>);

impl Ids {
    fn insert(&mut self, id: &str) {
        self.0.entry(id_hash(id, id)).and_modify(|spelled| *spelled = None).or_insert_with(|| Some(id.into()));
    }

    fn resolve(&self, mut task: Task) -> Task {
        for id in &mut task.requires {
            match self.0.get(&id_hash(id, &task.id)) {
                Some(Some(spelled)) => id.clone_from(spelled),
                Some(None) => {
                    task.held = Some(format!("requires {}, an id that two tasks have", excerpt(id, LONGEST_ID)))
                }
                None => {}
            }
        }
        task.parent = task.parent.and_then(|id| self.0.get(&id_hash(&id, &task.id))?.clone());
        task
    }
}

#[cfg(any(test, fuzzing))]
pub(super) fn read_text(text: &str) -> Result<Found> {
    let mut task = Task::default();
    let parsed = fill(&mut task, text, &Statuses::default());
    let mut collector = Collector::default();
    collector.add(task, parsed);
    Ok(collector.found)
}
