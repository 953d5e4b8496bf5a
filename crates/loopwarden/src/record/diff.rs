//! The lines that an iteration changed: their number, and a unified diff.

mod short;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use diffy::Line;

pub use self::short::short_diff;
use super::entry::{Entry, is_binary};
use super::git::Repository;
use super::keep::LARGEST_KEPT_FILE;
use super::stored::{LineCounts, PathChange, Record};
use crate::store::records::RecordStore;
use crate::sys::command::Commands;

const MOST_COUNTED_FILES: usize = 1000;
const MOST_COUNTED_BYTES: u64 = 16 << 20;
const MOST_SHOWN_BYTES: u64 = 128 << 20;
/// A diff takes time by the square of its size, which an iteration must not wait for.
const MOST_LINES_COUNTED_BY_DIFF: usize = 4000;

/// The contents of changed files, by their ids.
struct Contents(BTreeMap<String, Vec<u8>>);

impl Contents {
    fn read(
        paths: &[PathChange],
        repository: Option<&Repository>,
        records: &RecordStore,
        total: u64,
    ) -> io::Result<Self> {
        let mut contents = BTreeMap::new();
        let mut in_git = BTreeSet::new();
        let changed = paths.iter().filter(|path| path.kind().is_some());
        for entry in changed.flat_map(|path| [&path.before.work, &path.after.work]).flatten() {
            match records.read_blob(&entry.id) {
                Some(content) => {
                    contents.insert(entry.id.clone(), content);
                }
                None => {
                    in_git.insert(entry.id.as_str());
                }
            }
        }
        if let Some(repository) = repository {
            contents.append(&mut repository.blobs(&in_git, LARGEST_KEPT_FILE, total)?);
        }
        Ok(Self(contents))
    }

    /// The work tree's content before and after. A file that does not exist is empty.
    fn of(&self, path: &PathChange) -> Option<(&[u8], &[u8])> {
        let content = |entry: &Option<Entry>| match entry {
            Some(entry) => self.0.get(&entry.id).map(Vec::as_slice),
            None => Some([].as_slice()),
        };
        Some((content(&path.before.work)?, content(&path.after.work)?))
    }
}

pub fn count_lines(paths: &mut [PathChange], repository: &Repository, records: &RecordStore) -> io::Result<()> {
    let counted = paths.len().min(MOST_COUNTED_FILES);
    let contents = Contents::read(&paths[..counted], Some(repository), records, MOST_COUNTED_BYTES)?;
    for path in &mut paths[..counted] {
        if path.kind().is_some()
            && let Some((before, after)) = contents.of(path)
            && !is_binary(before)
            && !is_binary(after)
        {
            path.lines = Some(line_counts(before, after));
        }
    }
    Ok(())
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

fn line_counts(before: &[u8], after: &[u8]) -> LineCounts {
    let is_long = lines(before).count() + lines(after).count() > MOST_LINES_COUNTED_BY_DIFF;
    if is_long || before.is_empty() || after.is_empty() {
        return line_counts_in_any_order(before, after);
    }
    let patch = diffy::create_patch_bytes(before, after);
    let mut counts = LineCounts::default();
    for line in patch.hunks().iter().flat_map(|hunk| hunk.lines()) {
        match line {
            Line::Insert(_) => counts.added += 1,
            Line::Delete(_) => counts.removed += 1,
            Line::Context(_) => {}
        }
    }
    counts
}

/// A line that has only moved is not counted.
fn line_counts_in_any_order(before: &[u8], after: &[u8]) -> LineCounts {
    let mut unmatched: HashMap<&[u8], u64> = HashMap::new();
    for line in lines(before) {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut added = 0;
    for line in lines(after) {
        match unmatched.get_mut(line) {
            Some(copies) if *copies > 0 => *copies -= 1,
            _ => added += 1,
        }
    }
    LineCounts { added, removed: unmatched.values().sum() }
}

/// The work tree before and after the iteration, in git's format.
pub fn unified_diff(record: &Record, records: &RecordStore, commands: &Commands) -> Result<String> {
    record.ensure_complete("`show --diff`")?;
    let mut diff = String::new();
    for change in &record.repositories {
        // Our copies can still be shown if the repository is gone.
        let repository = Repository::open(&record.project, &change.dir, commands).ok();
        let contents = Contents::read(&change.paths, repository.as_ref(), records, MOST_SHOWN_BYTES)?;
        for path in change.paths.iter().filter(|path| path.kind().is_some()) {
            diff += &file_diff(path, contents.of(path));
        }
    }
    Ok(diff)
}

fn file_diff(change: &PathChange, contents: Option<(&[u8], &[u8])>) -> String {
    let mut old_name = quoted_name("a", &change.path);
    let mut new_name = quoted_name("b", &change.path);
    let mut diff = format!("diff --git {old_name} {new_name}\n");
    match (&change.before.work, &change.after.work) {
        (None, Some(new)) => {
            diff += &format!("new file mode {:o}\n", new.mode);
            old_name = "/dev/null".into();
        }
        (Some(old), None) => {
            diff += &format!("deleted file mode {:o}\n", old.mode);
            new_name = "/dev/null".into();
        }
        (Some(old), Some(new)) if old.mode != new.mode => {
            diff += &format!("old mode {:o}\nnew mode {:o}\n", old.mode, new.mode);
        }
        _ => {}
    }
    match contents {
        None => diff += &format!("Files {old_name} and {new_name} differ; the content is large or was not kept\n"),
        Some((before, after)) if before == after => {}
        Some((before, after)) if is_binary(before) || is_binary(after) => {
            diff += &format!("Binary files {old_name} and {new_name} differ\n");
        }
        Some((before, after)) => {
            diff += &format!("--- {old_name}\n+++ {new_name}\n");
            let patch = diffy::create_patch_bytes(before, after).to_bytes();
            // Its first two lines hold no real names.
            diff.extend(lines(&patch).skip(2).map(String::from_utf8_lossy));
        }
    }
    diff
}

/// As git writes a name: in quotes and with octal escapes, if it holds anything but printable ASCII.
fn quoted_name(side: &str, path: &Path) -> String {
    let mut name = format!("{side}/");
    for &byte in path.as_os_str().as_bytes() {
        if (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte) {
            name.push(byte.into());
        } else {
            name += &format!("\\{byte:03o}");
        }
    }
    if name.contains('\\') { format!("\"{name}\"") } else { name }
}
