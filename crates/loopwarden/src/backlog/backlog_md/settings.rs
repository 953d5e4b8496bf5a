//! What Backlog.md's config says: where the folder is, and which statuses there are.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use loopwarden_core::select::TaskState;

use crate::backlog::directory::{LARGEST_FILE, check_merged};
use crate::backlog::fields::{self, Fault, Field};
use crate::backlog::source::read_text_file;
use crate::backlog::{front_matter, status};

/// It lies in the project's root, and takes the place of the config in the folder.
const ROOT_FILE: &str = "backlog.config.yml";

fn text_of(path: &Path) -> Option<String> {
    read_text_file(path, LARGEST_FILE).ok()
}

/// Backlog.md reads its config key by key, so the whole need not be YAML.
fn setting(text: &str, key: &str) -> Result<Option<Field>, Fault> {
    let starts_it = |line: &str| line.split_once(':').is_some_and(|(name, _)| fields::is_key(name, key));
    let mut lines = text.lines().enumerate().skip_while(|(_, line)| !starts_it(line));
    let Some((lines_before, first)) = lines.next() else { return Ok(None) };
    let rest = lines.map(|(_, line)| line).take_while(|line| !line.starts_with(char::is_alphabetic));
    let yaml: Vec<&str> = [first].into_iter().chain(rest).collect();
    Ok(front_matter::read_yaml(&yaml.join("\n"), lines_before)?.pop())
}

fn named_folder(project: &Path) -> Option<PathBuf> {
    let named = setting(&text_of(&project.join(ROOT_FILE))?, "backlog_directory").ok()??.text()?;
    Some(project.join(named).components().collect())
}

fn is_usual_folder(folder: &Path, project: &Path) -> bool {
    folder == project.join("backlog") || folder == project.join(".backlog")
}

pub fn custom_folder(project: &Path) -> Option<PathBuf> {
    named_folder(project).filter(|folder| !is_usual_folder(folder, project))
}

/// The config of the backlog in `root`, if it is one.
pub fn file_for(root: &Path) -> Option<PathBuf> {
    let is_its_project = |project: &&Path| {
        project.join(ROOT_FILE).is_file()
            && named_folder(project).map_or_else(|| is_usual_folder(root, project), |folder| folder == root)
    };
    if let Some(project) = root.ancestors().skip(1).find(is_its_project) {
        return Some(project.join(ROOT_FILE));
    }
    let has_own_keys =
        |text: String| ["statuses", "default_status"].iter().any(|key| !matches!(setting(&text, key), Ok(None)));
    let files = ["config.yml", "config.yaml"].map(|name| root.join(name));
    files.into_iter().find(|file| text_of(file).is_some_and(has_own_keys))
}

/// The columns of the board, from left to right. There is at least one.
pub struct Statuses(Vec<String>);

impl Default for Statuses {
    fn default() -> Self {
        Self(["To Do", "In Progress", "Done"].map(String::from).into())
    }
}

impl Statuses {
    pub fn of(root: &Path) -> Result<Self> {
        let Some(file) = file_for(root) else { return Ok(Self::default()) };
        let text = read_text_file(&file, LARGEST_FILE).with_context(|| format!("cannot read {}", file.display()))?;
        let field = check_merged(&text).and_then(|()| setting(&text, "statuses"));
        let field = field.map_err(|(line, fault)| anyhow!("{}:{line}: {fault}", file.display()))?;
        let names = field.as_ref().map(Field::ids).unwrap_or_default();
        Ok(if names.is_empty() { Self::default() } else { Self(names) })
    }

    /// People add columns such as Blocked after Done, so a known word outranks the place of its column.
    fn state_in(&self, column: usize) -> TaskState {
        let Self(names) = self;
        match status::parse(&names[column]) {
            Some(state) => state,
            None if column + 1 == names.len() => TaskState::Done,
            None if column == 1 && names.len() == 3 => TaskState::Active,
            None => TaskState::Todo,
        }
    }

    pub fn done(&self) -> &str {
        let column = (0..self.0.len()).find(|column| self.state_in(*column) == TaskState::Done);
        column.map_or("Done", |column| &self.0[column])
    }

    pub fn state_of(&self, field: Option<&Field>) -> Result<TaskState, Fault> {
        let Some((field, word)) = field.and_then(|field| Some((field, field.text()?))) else {
            return Ok(TaskState::Todo);
        };
        let column = self.0.iter().position(|name| name.to_lowercase() == word.to_lowercase());
        let state = column.map(|column| self.state_in(column)).or_else(|| status::parse(&word));
        state.ok_or_else(|| field.unknown(&word, &self.0.join(", ")))
    }
}
