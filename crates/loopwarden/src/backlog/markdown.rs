//! Tasks in Markdown, read a line at a time.
//!
//! A CommonMark parser would hold a tree of the whole file, and would not take `-[] text` for the box that it is meant
//! to be.

mod body;
mod criteria;
mod ids;
mod lines;
mod outline;

use std::path::Path;

use anyhow::{Result, bail};
use loopwarden_core::select::{TaskList, TaskState};

pub use self::body::Body;
pub use self::ids::{Ids, id_of};
pub use self::lines::{Kind, Line, Lines};
pub use self::outline::{Head, Outline};
use super::Found;

pub const TICK_ITS_BOX: &str = "When it is done, tick its box: change `[ ]` to `[x]`.";

/// A file of shorter tasks is read as well, but its lists have to grow.
const SHORT_TASK: usize = 32;
/// A packed task has its id, its title and its parent's id.
const MOST_PACKED_PER_BYTE: usize = 4;
const LONGEST_LABEL: usize = 32;
const MOST_LABEL_WORDS: usize = 3;

/// With room for the tasks of this text.
pub fn room_for(text: &str) -> (Found, Ids) {
    let most_tasks = text.lines().count().min(text.len() / SHORT_TASK);
    let tasks = TaskList::with_capacity(most_tasks, text.len() * MOST_PACKED_PER_BYTE);
    (Found { tasks, ..Found::default() }, Ids::with_capacity(most_tasks))
}

/// By the mark between a box's brackets.
pub fn state_of(mark: &str) -> TaskState {
    match mark {
        "" => TaskState::Todo,
        "x" | "X" | "✓" | "✔" => TaskState::Done,
        "/" | "~" => TaskState::Active,
        "-" => TaskState::Cancelled,
        _ => TaskState::Broken,
    }
}

pub fn unknown_mark(shown: &str, number: usize, mark: &str) -> String {
    format!("{shown}:{number}: unknown mark [{mark}]; use [ ] or [x] (the task is left out)")
}

/// In lower case.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The runs of letters and digits.
pub fn split_words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// In lower case, with one space between them.
pub fn words_of(text: &str) -> String {
    split_words(text).join(" ").to_lowercase()
}

/// The label's words and the value, of a line such as `**Status:** done`.
pub fn field(text: &str) -> Option<(String, &str)> {
    let (label, value) = text.split_once(':').filter(|(label, _)| label.len() <= LONGEST_LABEL)?;
    let is_set_off = value.is_empty() || value.starts_with([' ', '\t', '*', '_']);
    let label = words_of(label);
    let is_short = label.split(' ').count() <= MOST_LABEL_WORDS;
    (is_set_off && is_short).then(|| (label, value.trim_matches([' ', '\t', '*', '_'])))
}

pub fn has_open_task(found: &Found) -> bool {
    (0..found.tasks.len()).any(|index| found.tasks.state(index).is_open())
}

/// A file that breaks off may hide tasks, so it must not pass for a finished one. `lines` have been read to the end.
pub fn check_end(lines: &Lines, found: &mut Found, shown: &str) -> Result<()> {
    let Some((number, cause)) = lines.damage() else { return Ok(()) };
    if !has_open_task(found) {
        bail!("{shown}:{number}: {cause}");
    }
    found.warnings.push(format!("{shown}:{number}: {cause}"));
    Ok(())
}
