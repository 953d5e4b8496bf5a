//! Working out what an undo does to the files on disk.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Obstacles;
use super::merge::{Conflict, Content, LARGEST_FILE, without_change};
use crate::record::entry::{Entry, SYMLINK, Versions};
use crate::record::git::Repository;
use crate::record::look::is_real_dir;
use crate::record::stored::{PathChange, RepositoryChange};
use crate::record::work_file::{Hasher, mode_of, read_content};
use crate::store::records::RecordStore;

pub struct FileEdit {
    /// Within the project.
    pub path: PathBuf,
    /// Whether there is a file to overwrite.
    pub exists: bool,
    /// `None` deletes it.
    pub content: Option<Content>,
    /// From before the iteration, if they are known.
    pub permissions: Option<u32>,
}

/// Why one file cannot be taken back.
enum Obstacle {
    Conflict,
    NotKept,
    Failed(io::Error),
}

pub fn plan(
    project: &Path,
    repository: &Repository,
    change: &RepositoryChange,
    records: &RecordStore,
    obstacles: &mut Obstacles,
) -> io::Result<Vec<FileEdit>> {
    let mut edits = Vec::new();
    for path in change.paths.iter().filter(|path| path.kind().is_some()) {
        match edit(project, path, repository, records) {
            Ok(edit) => edits.extend(edit),
            Err(Obstacle::Conflict) => {
                obstacles.conflicts.insert(path.path.clone());
            }
            Err(Obstacle::NotKept) => {
                obstacles.not_kept.insert(path.path.clone());
            }
            Err(Obstacle::Failed(error)) => return Err(io::Error::other(format!("{:?}: {error}", path.path))),
        }
    }
    let deleted = edits.iter().filter(|edit| edit.content.is_none()).map(|edit| edit.path.as_path()).collect();
    for edit in edits.iter().filter(|edit| !edit.exists) {
        if !has_room(project, &edit.path, &deleted) {
            obstacles.conflicts.insert(edit.path.clone());
        }
    }
    Ok(edits)
}

/// `None` if the file stays as it is.
fn edit(
    project: &Path,
    change: &PathChange,
    repository: &Repository,
    records: &RecordStore,
) -> Result<Option<FileEdit>, Obstacle> {
    // If only the newer content was not kept, the older can still come back.
    if !change.is_kept && change.before.work.is_none() {
        return Err(Obstacle::NotKept);
    }
    let file = project.join(&change.path);
    let now = read_now(&file)?;
    let entry_now = now.as_ref().map(|now| Entry { mode: now.mode, id: repository.format.blob_id(&now.bytes) });
    if entry_now == change.before.work {
        return Ok(None);
    }
    let before = read_recorded(&change.path, &change.before, repository, records)?;
    // The record knows a very large file only by its size and time.
    let is_as_recorded = || now.is_some() && Hasher::default().entry_at(&file, repository.format) == change.after.work;
    let content = if entry_now == change.after.work || is_as_recorded() {
        before
    } else {
        let after = read_recorded(&change.path, &change.after, repository, records)?;
        without_change(before.as_ref(), after.as_ref(), now.as_ref()).map_err(|Conflict| Obstacle::Conflict)?
    };
    Ok((content != now).then(|| FileEdit {
        path: change.path.clone(),
        exists: now.is_some(),
        content,
        permissions: change.permissions,
    }))
}

/// What lies behind a symlink to a directory is not in the project.
fn about(file: &Path) -> Option<Metadata> {
    if !file.parent().is_some_and(is_real_dir) {
        return None;
    }
    fs::symlink_metadata(file).ok()
}

fn read_now(file: &Path) -> Result<Option<Content>, Obstacle> {
    let Some(about) = about(file) else { return Ok(None) };
    let Some(mode) = mode_of(&about) else { return Ok(None) };
    if about.len() > LARGEST_FILE {
        return Err(Obstacle::NotKept);
    }
    let bytes = read_content(file, LARGEST_FILE).map_err(Obstacle::Failed)?;
    Ok(Some(Content { mode, bytes }))
}

/// The file as it was on disk: our copy, or what git would check out.
fn read_recorded(
    path: &Path,
    versions: &Versions,
    repository: &Repository,
    records: &RecordStore,
) -> Result<Option<Content>, Obstacle> {
    let Some(Entry { mode, id }) = &versions.work else { return Ok(None) };
    if versions.uncommitted().is_some() {
        // A crash may have cut the copy short.
        let bytes = records.read_blob(id).filter(|bytes| repository.format.blob_id(bytes) == *id);
        return Ok(Some(Content { mode: *mode, bytes: bytes.ok_or(Obstacle::NotKept)? }));
    }
    let mut git = repository.git_with_filters();
    if *mode == SYMLINK {
        git.args(["cat-file", "blob", id]);
    } else {
        let mut as_path = OsString::from("--path=");
        as_path.push(repository.in_repository(path));
        git.args(["cat-file", "--filters"]).arg(as_path).arg(id);
    }
    match repository.finish(git, &[]).and_then(|finished| finished.success()) {
        Ok(bytes) => Ok(Some(Content { mode: *mode, bytes })),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(Obstacle::NotKept),
        Err(error) => match repository.blob_sizes(&[id.as_str()].into()) {
            Ok(found) if found.is_empty() => Err(Obstacle::NotKept),
            _ => Err(Obstacle::Failed(error)),
        },
    }
}

/// Whether a file can be made there, once the `deleted` ones are gone.
fn has_room(project: &Path, path: &Path, deleted: &BTreeSet<&Path>) -> bool {
    let is_in_the_way = |dir: &Path| !deleted.contains(dir) && about(&project.join(dir)).is_some_and(|it| !it.is_dir());
    !path.ancestors().skip(1).any(is_in_the_way) && will_be_gone(project, path, deleted)
}

fn will_be_gone(project: &Path, path: &Path, deleted: &BTreeSet<&Path>) -> bool {
    let file = project.join(path);
    match about(&file) {
        None => true,
        Some(about) if about.is_dir() => fs::read_dir(file).is_ok_and(|entries| {
            entries.flatten().all(|entry| will_be_gone(project, &path.join(entry.file_name()), deleted))
        }),
        Some(_) => deleted.contains(path),
    }
}
