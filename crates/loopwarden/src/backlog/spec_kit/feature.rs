//! Which feature is the current one, as spec-kit's `scripts/bash/common.sh` finds it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use crate::backlog::source::read_text_file;
use crate::probe::repository::git_dir;
use crate::probe::repository::top_of;

const LARGEST_FILE: usize = 64 << 10;
const FEWEST_DIGITS: usize = 3;
/// Of a prefix such as `20260319-143022`.
const DATE_AND_TIME_DIGITS: (usize, usize) = (8, 6);

#[derive(Deserialize)]
struct Marker {
    feature_directory: String,
}

pub fn current_tasks(project: &Path) -> Option<PathBuf> {
    let named = variable("SPECIFY_FEATURE_DIRECTORY").or_else(|| marked_directory(project));
    let directory = match named {
        Some(directory) => project.join(directory),
        None => directory_of(&variable("SPECIFY_FEATURE").or_else(|| branch(project))?, &project.join("specs"))?,
    };
    Some(directory.join("tasks.md"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn marked_directory(project: &Path) -> Option<String> {
    let text = read_text_file(&project.join(".specify/feature.json"), LARGEST_FILE).ok()?;
    let marker: Marker = serde_json::from_str(&text).ok()?;
    // spec-kit's PowerShell scripts write backslashes.
    Some(marker.feature_directory.replace('\\', "/")).filter(|directory| !directory.is_empty())
}

fn branch(project: &Path) -> Option<String> {
    let head = read_text_file(&git_dir(top_of(project)?)?.join("HEAD"), LARGEST_FILE).ok()?;
    Some(head.trim().strip_prefix("ref: refs/heads/")?.into())
}

/// With its last dash, as in `004-`.
fn number_of(feature: &str) -> Option<String> {
    let is_digits = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let numbers: Vec<&str> = feature.split('-').take_while(is_digits).collect();
    match numbers[..] {
        [date, time, ..] if (date.len(), time.len()) == DATE_AND_TIME_DIGITS => Some(format!("{date}-{time}-")),
        [number, ..] if number.len() >= FEWEST_DIGITS => Some(format!("{number}-")),
        _ => None,
    }
}

/// Several branches may work on one feature, so only its number must match.
fn directory_of(branch: &str, specs: &Path) -> Option<PathBuf> {
    let feature = branch.rsplit('/').next()?;
    let Some(number) = number_of(feature) else { return Some(specs.join(feature)) };
    let entries = fs::read_dir(specs).ok()?.flatten();
    let mut matching = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&number));
    let only = matching.next()?;
    matching.next().is_none().then(|| only.path())
}
