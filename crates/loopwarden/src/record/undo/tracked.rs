//! Working out what an undo does to a commit's content, or to the index.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::Obstacles;
use super::merge::{Conflict, Content, LARGEST_FILE, unless_both_changed, without_change};
use crate::probe::git::fields;
use crate::record::entry::{Entry, Versions};
use crate::record::git::Repository;
use crate::record::objects::words_and_path;
use crate::record::stored::RepositoryChange;

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// `None` before the first commit.
    Commit(Option<&'a str>),
    Index,
}

pub enum Edit {
    Remove,
    Set(Entry),
    Merged(Content),
    /// A submodule is to be at the commit that this undo makes in it.
    FollowSubmodule,
}

/// By paths within the project.
pub type Edits = BTreeMap<PathBuf, Edit>;

impl Place<'_> {
    fn version(self, versions: &Versions) -> Option<&Entry> {
        match self {
            Self::Commit(_) => versions.head.as_ref(),
            Self::Index => versions.index.as_ref(),
        }
    }

    /// What it holds now, by paths within the project.
    fn entries(self, repository: &Repository) -> io::Result<BTreeMap<PathBuf, Entry>> {
        let entries = match self {
            Self::Commit(None) => BTreeMap::new(),
            Self::Commit(Some(commit)) => repository.tree_entries(commit)?,
            Self::Index => {
                let listing = repository.output(&["ls-files", "-z", "--stage"])?;
                let lines = fields(&listing).filter_map(words_and_path);
                lines.filter_map(|([mode, id, _], path)| Some((path, Entry::parse(mode, id)?))).collect()
            }
        };
        Ok(entries.into_iter().filter_map(|(path, entry)| Some((repository.in_project(&path)?, entry))).collect())
    }
}

/// `committing` has the repositories in which this undo makes a commit.
pub fn plan(
    place: Place,
    repository: &Repository,
    change: &RepositoryChange,
    committing: &BTreeSet<&Path>,
    obstacles: &mut Obstacles,
) -> io::Result<Edits> {
    let mut entries = place.entries(repository)?;
    let earlier = change.paths.iter().filter_map(|path| place.version(&path.before));
    let still_in_git = repository.blob_sizes(&earlier.map(|entry| entry.id.as_str()).collect())?;
    let mut edits = Edits::new();
    for change in &change.paths {
        let path = &change.path;
        let before = place.version(&change.before);
        let after = place.version(&change.after);
        let now = entries.get(path);
        if before == after || before == now {
            continue;
        }
        let is_submodule = [before, after, now].iter().all(|entry| entry.is_some_and(Entry::is_gitlink));
        if is_submodule && committing.contains(path.as_path()) {
            edits.insert(path.clone(), Edit::FollowSubmodule);
        } else if before.is_some_and(|entry| !entry.is_gitlink() && !still_in_git.contains_key(&entry.id)) {
            obstacles.not_kept.insert(path.clone());
        } else {
            match edit(repository, before, after, now)? {
                Ok(edit) => edits.extend(edit.map(|edit| (path.clone(), edit))),
                Err(Conflict) => {
                    obstacles.conflicts.insert(path.clone());
                }
            }
        }
    }

    // Git would silently drop a later file that stands where a directory comes back, and the reverse.
    entries.retain(|path, _| !edits.contains_key(path));
    for (path, _) in edits.iter().filter(|(_, edit)| !matches!(edit, Edit::Remove)) {
        let has_file_above = path.ancestors().any(|dir| entries.contains_key(dir));
        let has_file_below = entries.range(path.clone()..).next().is_some_and(|(next, _)| next.starts_with(path));
        if has_file_above || has_file_below {
            obstacles.conflicts.insert(path.clone());
        }
    }
    Ok(edits)
}

/// `None` if the file stays as it is.
fn edit(
    repository: &Repository,
    before: Option<&Entry>,
    after: Option<&Entry>,
    now: Option<&Entry>,
) -> io::Result<Result<Option<Edit>, Conflict>> {
    if let Some(whole) = unless_both_changed(before, after, now) {
        return Ok(Ok(Some(whole.cloned().map_or(Edit::Remove, Edit::Set))));
    }
    let ids = [before, after, now].into_iter().flatten().map(|entry| entry.id.as_str()).collect();
    let blobs = repository.blobs(&ids, LARGEST_FILE, 3 * LARGEST_FILE)?;
    let content = |entry: Option<&Entry>| Some(Content { mode: entry?.mode, bytes: blobs.get(&entry?.id)?.clone() });
    let (Some(before), Some(after), Some(now)) = (content(before), content(after), content(now)) else {
        return Ok(Err(Conflict));
    };
    let merged = without_change(Some(&before), Some(&after), Some(&now));
    Ok(merged.map(|merged| merged.filter(|merged| *merged != now).map(Edit::Merged)))
}
