//! Reading tasks where they are. People and agents write these files by hand, so the readers forgive what they
//! can, and one broken task never hides another.

mod backlog_md;
mod beads;
mod checklist;
mod collector;
mod details;
mod directory;
mod document;
mod entry;
mod features;
mod fields;
mod find;
mod front_matter;
mod json;
mod kiro;
mod markdown;
mod plan;
mod position;
mod ralph;
mod source;
mod spec_kit;
mod status;
mod stories;
mod task_master;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use loopwarden_core::select::{Backlog, Order, Task, TaskList, Worktree};

pub use self::find::{Located, search};
use self::source::{Source, decode};
use crate::config::Config;
use crate::config::work::{ANY_FORMAT, TaskSource};
use crate::probe::branch;
use crate::sys::command::Commands;

/// The first that recognises a file reads it, so the general ones come last.
const FORMATS: &[Format] = &[
    beads::FORMAT,
    task_master::FORMAT,
    ralph::FORMAT,
    features::FORMAT,
    json::FORMAT,
    backlog_md::FORMAT,
    directory::FORMAT,
    kiro::FORMAT,
    spec_kit::FORMAT,
    plan::FORMAT,
    checklist::FORMAT,
];

/// How deep lists and maps may go within one task.
const DEEPEST: usize = 32;

/// Makes a waiting task ready, in the file at that path.
pub type ReleaseFn = fn(&Path, &Task) -> Result<()>;

struct Format {
    /// Such as `Kiro tasks.md`.
    name: &'static str,
    /// The key of `[tasks]` that means this format and no other, if it has one.
    key: Option<&'static str>,
    /// Globs for where projects keep it, from their root.
    usual_paths: &'static [&'static str],
    /// The path that a project marks as its current one, given the project's root.
    current: Option<fn(&Path) -> Option<PathBuf>>,
    /// By its place and its shape. One that is half written should still be recognised, so that `read` names its line.
    recognises: fn(&Source) -> bool,
    read: fn(&Source) -> Result<Found>,
    /// Unless the config says otherwise.
    order: Order,
    /// For the agent.
    how_to_finish: &'static str,
    release: Option<ReleaseFn>,
}

#[derive(Default)]
pub struct Found {
    pub tasks: TaskList,
    /// Each names its file and line.
    pub warnings: Vec<String>,
    /// Where it depends on the file, and the format's own sentence will not do.
    pub how_to_finish: Option<String>,
}

/// A backlog, and what is wrong with its files.
#[derive(Default)]
pub struct Read {
    pub backlog: Backlog,
    pub warnings: Vec<String>,
}

impl Found {
    fn into_read(self) -> Read {
        let mut backlog = Backlog::from(self.tasks);
        backlog.how_to_finish = self.how_to_finish;
        Read { backlog, warnings: self.warnings }
    }
}

impl Format {
    fn with_key(key: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.key == Some(key))
    }

    fn of(source: &Source) -> Result<&'static Self> {
        if let Some(format) = FORMATS.iter().find(|format| (format.recognises)(source)) {
            return Ok(format);
        }
        source.check_whole()?;
        let known: Vec<&str> = FORMATS.iter().map(|format| format.name).collect();
        bail!("{} holds no tasks in a shape that loopwarden knows, which are: {}", source.shown, known.join("; "))
    }

    /// The source's text is let go before the backlog is indexed, since a large one needs the room.
    fn read_all(&self, source: Source) -> Result<Read> {
        let mut found = (self.read)(&source)?;
        drop(source);
        found.how_to_finish.get_or_insert_with(|| self.how_to_finish.into());
        let mut read = found.into_read();
        read.backlog.order = self.order;
        Ok(read)
    }
}

/// A source that cannot be read is an error, since it must not pass for one with no work in it.
pub fn read(config: &Config, project: &Path, commands: &Commands) -> Result<Read> {
    let mut read = match config.task_source() {
        None => Read::default(),
        Some(TaskSource::Command(line)) => {
            let output = commands.output(line, &Vec::new()).context("the tasks command failed")?;
            json::parse(&decode(output), "the tasks command's output", None)?.into_read()
        }
        Some(TaskSource::File { key: ANY_FORMAT, place }) => {
            let source = Source::open(&locate(&place.0, project)?, project)?;
            Format::of(&source)?.read_all(source)?
        }
        Some(TaskSource::File { key, place }) => {
            let format = Format::with_key(key).with_context(|| format!("no format reads `{key}`"))?;
            format.read_all(Source::open(&place.0, project)?)?
        }
    };
    if let Some(order) = config.tasks.as_ref().and_then(|tasks| tasks.order) {
        read.backlog.order = order;
    }
    read.backlog.worktree = worktree_of(config, project, commands);
    Ok(read)
}

fn worktree_of(config: &Config, project: &Path, commands: &Commands) -> Option<Worktree> {
    if !config.has_tasks() {
        return None;
    }
    let mut worktree = branch::worktree_of(project, config.task_file(), commands)?;
    if config.shares_claims() {
        worktree.id = format!("{}:{}", config.host(), worktree.id);
    }
    Some(worktree)
}

/// The backlog that a path means: itself, or for a folder such as `.kiro`, the one that it holds.
pub fn locate(path: &Path, project: &Path) -> Result<PathBuf> {
    if !path.is_dir() || Format::of(&Source::open(path, project)?).is_ok() {
        return Ok(path.into());
    }
    Ok(find::search_folder(path, project).only()?.map_or_else(|| path.into(), |located| located.path))
}

/// `None` if the source cannot be edited.
pub fn release_for(tasks: &TaskSource, project: &Path) -> Option<ReleaseFn> {
    match tasks {
        TaskSource::File { key: ANY_FORMAT, place } => Format::of(&Source::open(&place.0, project).ok()?).ok()?.release,
        TaskSource::File { key, .. } => Format::with_key(key)?.release,
        TaskSource::Command(_) => None,
    }
}

#[cfg(any(test, fuzzing))]
pub fn read_in_every_form(bytes: &[u8]) -> impl Iterator<Item = Found> {
    let source = Source::of_text("tasks.md", decode(bytes.into()));
    let of_files: Vec<Found> = FORMATS.iter().filter_map(|format| (format.read)(&source).ok()).collect();
    let of_directories = [directory::read_text, backlog_md::read_text].map(|read| read(source.text().ok()?).ok());
    of_files.into_iter().chain(of_directories.into_iter().flatten())
}
