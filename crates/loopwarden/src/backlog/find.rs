//! Looking for backlogs where projects keep them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, bail};
use glob::Pattern;
use loopwarden_core::select::TaskState;

use super::source::{Source, show};
use super::{FORMATS, Format};

/// A project may have hundreds of specs.
const MOST_NAMED: usize = 20;

pub struct Located {
    pub path: PathBuf,
    /// Within the project.
    pub shown: String,
    pub format: &'static str,
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.shown, self.format)
    }
}

#[derive(Default)]
pub struct Search {
    current: Option<Located>,
    others: Vec<Located>,
    /// Why a file with a backlog's name is none.
    unknown_shape: Option<Error>,
}

impl Located {
    /// One that cannot be read may have open tasks too.
    fn is_unfinished(&self) -> bool {
        let read = |source: Source| Format::of(&source)?.read_all(source);
        let is_open = |state: TaskState| state.is_open() || state == TaskState::Broken;
        !Source::open(&self.path, Path::new("")).and_then(read).is_ok_and(|read| read.backlog.count(is_open) == 0)
    }
}

fn matches(dir: &Path, glob: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let pattern = format!("{}/{glob}", Pattern::escape(&dir.to_string_lossy()));
    glob::glob(&pattern).into_iter().flatten().flatten()
}

fn usual_globs() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().flat_map(|format| format.usual_paths).copied()
}

/// In the usual places of a project.
pub fn search(project: &Path) -> Search {
    Search::among(usual_globs().flat_map(|glob| matches(project, glob)), project, project)
}

/// In a folder that may be any part of a usual path, such as `.kiro` or `.kiro/specs/login`.
pub(super) fn search_folder(folder: &Path, project: &Path) -> Search {
    let tails = |glob: &'static str| glob.match_indices('/').map(move |(slash, _)| &glob[slash + 1..]).chain([glob]);
    let globs: BTreeSet<&str> = usual_globs().flat_map(tails).filter(|glob| *glob != "*").collect();
    Search::among(globs.into_iter().flat_map(|glob| matches(folder, glob)), folder, project)
}

impl Search {
    fn among(paths: impl Iterator<Item = PathBuf>, folder: &Path, project: &Path) -> Self {
        let mut search = Self::default();
        let marked = FORMATS.iter().filter_map(|format| format.current?(project));
        let marked: Vec<PathBuf> = marked.filter(|path| path.starts_with(folder) && path.exists()).collect();
        // A file system that ignores case, or a link, gives one file several names.
        let mut seen = BTreeSet::new();
        for path in marked.iter().cloned().chain(paths) {
            let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
            if is_new && search.current.is_none() {
                search.add(&path, marked.contains(&path), project);
            }
        }
        // A folder that is a backlog may hold another by a usual name, as `backlog` holds `backlog/tasks`.
        let folders: Vec<PathBuf> = search.others.iter().map(|located| located.path.clone()).collect();
        let is_outermost = |located: &Located| !folders.iter().any(|other| located.path.parent() == Some(other));
        search.others.retain(is_outermost);
        search
    }

    fn add(&mut self, path: &Path, is_current: bool, project: &Path) {
        let located = |format| Located { path: path.into(), shown: show(path, project), format };
        let Ok(source) = Source::open(path, project) else { return self.others.push(located("unreadable")) };
        let format = match Format::of(&source) {
            Ok(format) => format,
            // Many projects have a `tasks` folder that holds code.
            Err(_) if source.is_dir() => return,
            Err(_) if source.text().is_err() => return self.others.push(located("unreadable")),
            Err(error) => {
                self.unknown_shape.get_or_insert(error);
                return;
            }
        };
        if is_current {
            self.current = Some(located(format.name));
        } else {
            self.others.push(located(format.name));
        }
    }

    /// Those that a loop could be given.
    pub fn unfinished(self) -> Vec<Located> {
        let candidates = self.current.map_or(self.others, |current| vec![current]);
        candidates.into_iter().filter(Located::is_unfinished).collect()
    }

    /// The one that is meant, if there is any. It fails rather than guess.
    pub fn only(mut self) -> Result<Option<Located>> {
        if self.current.is_some() {
            return Ok(self.current);
        }
        if self.others.len() <= 1 {
            return match self.unknown_shape {
                Some(error) if self.others.is_empty() => Err(error),
                _ => Ok(self.others.pop()),
            };
        }
        let (unfinished, finished): (Vec<_>, Vec<_>) = self.others.into_iter().partition(Located::is_unfinished);
        if unfinished.len() > 1 {
            let mut names: Vec<String> = unfinished.iter().take(MOST_NAMED).map(Located::to_string).collect();
            if unfinished.len() > MOST_NAMED {
                names.push(format!("and {} more", unfinished.len() - MOST_NAMED));
            }
            bail!(
                "several backlogs have open tasks, and none is marked as current:\n  {}\nwhich one? Name it with \
                 --tasks PATH, or as `file` in [tasks]",
                names.join("\n  ")
            );
        }
        Ok(unfinished.into_iter().chain(finished).next())
    }
}
