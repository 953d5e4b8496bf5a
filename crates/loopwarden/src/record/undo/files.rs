//! Copying, writing and deleting the files of the work tree, never through a symlink.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use super::merge::Content;
use crate::probe::git::path_of;
use crate::record::entry::{EXECUTABLE, SYMLINK};
use crate::record::look::is_real_dir;

/// Always the same, so that an undo that is run again takes away what a killed one has left.
const UNFINISHED: &str = ".loopwarden-undo";

pub fn copy(file: &Path, copy: &Path) -> io::Result<()> {
    if let Some(dir) = copy.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    }
    if let Ok(target) = fs::read_link(file) {
        return symlink(target, copy);
    }
    let mut original = File::open(file)?;
    let mode = original.metadata()?.mode() & 0o700;
    io::copy(&mut original, &mut File::options().write(true).create_new(true).mode(mode).open(copy)?)?;
    Ok(())
}

/// Like git, it also deletes the directories that this leaves empty.
pub fn delete(project: &Path, path: &Path) -> io::Result<()> {
    fs::remove_file(project.join(path))?;
    for dir in path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()) {
        if fs::remove_dir(project.join(dir)).is_err() {
            break;
        }
    }
    Ok(())
}

/// `permissions` are those from before the iteration, if they are known.
pub fn write(project: &Path, path: &Path, content: &Content, permissions: Option<u32>) -> io::Result<()> {
    let file = project.join(path);
    let dir = file.parent().unwrap_or(project);
    let existing_dir = dir.ancestors().find(|dir| dir.symlink_metadata().is_ok());
    if !existing_dir.is_some_and(is_real_dir) {
        return Err(ErrorKind::NotADirectory.into());
    }
    fs::create_dir_all(dir)?;
    if is_real_dir(&file) {
        remove_empty_dirs(&file)?;
    }
    let unfinished = dir.join(UNFINISHED);
    let _ = fs::remove_file(&unfinished);
    let present = fs::symlink_metadata(&file).ok().filter(Metadata::is_file).map(|about| about.mode());
    // Nobody may read it who could not before, or cannot now.
    let permissions = permissions.into_iter().chain(present).reduce(|one, other| one & other);
    let written = create(&unfinished, content, permissions).and_then(|()| fs::rename(&unfinished, &file));
    if written.is_err() {
        let _ = fs::remove_file(&unfinished);
    }
    written
}

fn remove_empty_dirs(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        if entry.file_type()?.is_dir() {
            remove_empty_dirs(&entry.path())?;
        }
    }
    fs::remove_dir(dir)
}

/// The executable bits are those of `content`.
fn create(path: &Path, content: &Content, permissions: Option<u32>) -> io::Result<()> {
    if content.mode == SYMLINK {
        return symlink(path_of(&content.bytes), path);
    }
    let is_executable = content.mode == EXECUTABLE;
    let mut file =
        File::options().write(true).create_new(true).mode(if is_executable { 0o777 } else { 0o666 }).open(path)?;
    if let Some(mode) = permissions {
        let executable_bits = if is_executable { (mode & 0o444) >> 2 } else { 0 };
        file.set_permissions(Permissions::from_mode(mode & 0o666 | executable_bits))?;
    }
    file.write_all(&content.bytes)
}
