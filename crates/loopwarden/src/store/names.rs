//! Binding a default loop name to its project.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use loopwarden_core::machine::LoopName;

use super::document::Access;
use super::{Store, make_dir};

impl Store {
    /// The project's directory name, or a name of its own if another project had that one first.
    ///
    /// The binding is a symbolic link, which is made in one step and needs no data block.
    pub fn default_name(&self, project: &Path, access: Access) -> LoopName {
        let plain = LoopName::fit(&project.file_name().unwrap_or_default().to_string_lossy());
        let names = self.dir.join("names");
        let link = names.join(plain.as_str());
        let owner = fs::read_link(&link).or_else(|error| match access {
            Access::Read => Err(error),
            Access::Update => {
                let _ = self.with_room(|| make_dir(&names).and_then(|()| symlink(project, &link)));
                fs::read_link(&link)
            }
        });
        match owner {
            Ok(owner) if owner != project => plain.distinct(project.as_os_str().as_bytes()),
            _ => plain,
        }
    }
}
