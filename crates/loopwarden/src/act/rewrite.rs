//! Changing a user's file: all at once, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

/// Replaces the content, unless it is no longer `before`. The mode, the owner and a link to the file all stay.
pub fn replace(path: &Path, before: &[u8], after: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let about = fs::metadata(&path)?;
    let draft = path.with_file_name(format!(".loopwarden-{}.tmp", std::process::id()));
    let write = || {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let _ = fchown(&file, Some(about.uid()), Some(about.gid()));
        file.set_permissions(about.permissions())?;
        file.write_all(after)?;
        file.sync_all()?;
        if fs::read(&path)? != before {
            return Err(io::Error::other("somebody changed it meanwhile"));
        }
        fs::rename(&draft, &path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))
}
