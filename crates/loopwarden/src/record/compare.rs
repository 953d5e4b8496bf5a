//! What differs between two looks.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{Entry, GITLINK, Versions};
use super::git::Repository;
use super::leftovers::Leftovers;
use super::look::{Look, RepositoryLook, WorkReader, is_real_dir};
use super::stored::{PathChange, RepositoryChange};
use crate::store::records::RecordStore;
use crate::sys::command::Commands;

/// The repositories that have changed, each before those within it.
pub fn compare(
    before: &Look,
    after: &Look,
    reader: &mut WorkReader,
    records: &RecordStore,
    commands: &Commands,
) -> io::Result<Vec<(Repository, RepositoryChange)>> {
    let mut changed = Vec::new();
    for (dir, after_here) in &after.repositories {
        let Some(before_here) = before.repositories.get(dir) else { continue };
        let whole = if dir.as_os_str().is_empty() { added_and_removed(before, after) } else { Vec::new() };
        let has_same_head = before_here.committed.head == after_here.committed.head;
        if has_same_head && before_here.uncommitted == after_here.uncommitted && whole.is_empty() {
            continue;
        }
        let repository = Repository::open(&reader.rules.project, dir, commands)?;
        let mut paths = changed_paths(before_here, after_here, &repository, reader)?;
        for path in &mut paths {
            path.note_whether_kept(records);
            path.permissions = before_here.permissions.get(&path.path).copied();
        }
        paths.extend(whole);
        let change = RepositoryChange {
            dir: dir.clone(),
            head_before: before_here.committed.head.clone(),
            head_after: after_here.committed.head.clone(),
            paths,
            ..RepositoryChange::default()
        };
        changed.push((repository, change));
    }
    Ok(changed)
}

/// A repository that came or went is one path, whose content is not kept.
fn added_and_removed(before: &Look, after: &Look) -> Vec<PathChange> {
    let whole = |look: &Look, dir: &Path| {
        let fingerprint = look.repositories.get(dir).map(|look| look.fingerprint(dir, &Leftovers::default()));
        let work = fingerprint.map(|number| Entry { mode: GITLINK, id: format!("repository-{number:x}") });
        Versions { work, ..Versions::default() }
    };
    let is_in_both = |dir: &PathBuf| before.repositories.contains_key(dir) && after.repositories.contains_key(dir);
    let dirs = before.repositories.keys().chain(after.repositories.keys()).filter(|dir| !is_in_both(dir));
    dirs.map(|dir| PathChange::new(dir.clone(), whole(before, dir), whole(after, dir))).collect()
}

fn changed_paths(
    before: &RepositoryLook,
    after: &RepositoryLook,
    repository: &Repository,
    reader: &mut WorkReader,
) -> io::Result<Vec<PathChange>> {
    // What HEAD held before and after, for every path that may have changed.
    let mut heads = BTreeMap::new();
    for (path, versions) in before.uncommitted.iter().chain(&after.uncommitted) {
        heads.insert(path.clone(), (versions.head.clone(), versions.head.clone()));
    }
    for change in repository.tree_changes(&before.committed.tree, &after.committed.tree)? {
        let path = repository.dir.join(change.path);
        if reader.rules.counts(&path) {
            heads.insert(path, (change.old, change.new));
        }
    }

    let mut paths = Vec::new();
    for (path, (old_head, new_head)) in heads {
        let mut old = before.uncommitted.get(&path).cloned().unwrap_or_else(|| Versions::committed(old_head));
        let mut new = after.uncommitted.get(&path).cloned().unwrap_or_else(|| Versions::committed(new_head));
        // A file is neither made nor deleted by a change to .gitignore.
        let may_have_existed = old.work.is_none() && before.was_unread(&path);
        let may_still_exist = new.work.is_none() && after.was_unread(&path);
        if may_have_existed || after.outputs.contains(&path) {
            old.work = new.work.clone();
        } else if may_still_exist {
            let file = reader.rules.project.join(&path);
            if file.parent().is_some_and(is_real_dir) {
                new.work = reader.hasher.entry_at(&file, after.format);
            }
        }
        if old != new {
            paths.push(PathChange::new(path, old, new));
        }
    }
    Ok(paths)
}
