//! Outside git, the only files that are looked at are those under `protect`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::entry::{Entry, ObjectFormat, Versions};
use super::look::WorkReader;
use super::paths::PathRules;
use super::stored::PathChange;
use crate::probe::paths::Glob;

/// For each directory that a glob starts in.
const MOST_VISITED: usize = 50_000;

/// By their paths within the project.
#[derive(Clone)]
pub struct ProtectedFiles(BTreeMap<PathBuf, Entry>);

impl ProtectedFiles {
    pub fn find(reader: &mut WorkReader) -> Self {
        let mut paths = BTreeSet::new();
        for start in starting_points(&reader.rules) {
            walk(start, &reader.rules, &mut paths);
        }
        Self(paths.into_iter().filter_map(|path| Some((path.clone(), read(reader, &path)?))).collect())
    }

    pub fn changes_until(&self, after: &Self, reader: &mut WorkReader) -> Vec<PathChange> {
        let paths: BTreeSet<&PathBuf> = self.0.keys().chain(after.0.keys()).collect();
        let mut changes = Vec::new();
        for path in paths {
            let before = Versions { work: self.0.get(path).cloned(), ..Versions::default() };
            // A walk that was cut short may have missed a file that is still there.
            let work = after.0.get(path).cloned().or_else(|| read(reader, path));
            if before.work != work {
                changes.push(PathChange::new(path.clone(), before, Versions { work, ..Versions::default() }));
            }
        }
        changes
    }
}

fn read(reader: &mut WorkReader, path: &Path) -> Option<Entry> {
    reader.hasher.entry_at(&reader.rules.project.join(path), ObjectFormat::Sha1)
}

/// The part of each glob before its first wildcard, and the whole project for a glob that may match at any depth.
fn starting_points(rules: &PathRules) -> BTreeSet<PathBuf> {
    let mut starts = BTreeSet::new();
    for Glob { pattern, is_anchored } in &rules.protected {
        let names = pattern.as_str().split('/');
        starts.insert(names.take_while(|name| !name.contains(['*', '?', '[']) && *name != "..").collect());
        if !is_anchored && !pattern.as_str().contains('/') && !rules.holds_home() {
            starts.insert(PathBuf::new());
        }
    }
    starts
}

fn walk(start: PathBuf, rules: &PathRules, found: &mut BTreeSet<PathBuf>) {
    let mut waiting = VecDeque::from([start]);
    for _ in 0..MOST_VISITED {
        let Some(path) = waiting.pop_front() else { return };
        let file = rules.project.join(&path);
        let Ok(about) = fs::symlink_metadata(&file) else { continue };
        if !rules.counts(&path) || path.ends_with(".git") || rules.is_our_output(&about) {
            continue;
        }
        if about.is_dir() {
            let entries = fs::read_dir(file).into_iter().flatten().flatten();
            waiting.extend(entries.map(|entry| path.join(entry.file_name())));
        } else if rules.is_protected(&path) {
            found.insert(path);
        }
    }
}
