//! Making the commit that takes others back, without the user's index and without hooks.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::tracked::{Edit, Edits};
use crate::probe::git::line_of;
use crate::record::entry::GITLINK;
use crate::record::git::Repository;

pub const UPDATE_INDEX: [&str; 3] = ["update-index", "-z", "--index-info"];

/// The input for [`UPDATE_INDEX`]. `new_commits` has those made so far, by the directory of their repository.
pub fn index_info(
    repository: &Repository,
    edits: &Edits,
    new_commits: &BTreeMap<PathBuf, String>,
) -> io::Result<Vec<u8>> {
    let mut removals = Vec::new();
    let mut additions = Vec::new();
    for (path, edit) in edits {
        let (mode, id) = match edit {
            // Git wants an id of the right length here, and does not use it.
            Edit::Remove => (0, repository.format.empty_tree()),
            Edit::Set(entry) => (entry.mode, entry.id.clone()),
            Edit::Merged(content) => {
                let id = repository.output_for(&["hash-object", "-w", "--no-filters", "--stdin"], &content.bytes)?;
                (content.mode, line_of(&id))
            }
            Edit::FollowSubmodule => (GITLINK, new_commits[path].clone()),
        };
        let lines = if mode == 0 { &mut removals } else { &mut additions };
        lines.extend(format!("{mode:o} {id}\t").bytes());
        lines.extend(repository.in_repository(path).as_os_str().as_bytes());
        lines.push(0);
    }
    Ok([removals, additions].concat())
}

/// Adds a commit to HEAD, unless that has moved away from `head`. Returns its id.
pub fn add(
    repository: &Repository,
    head: Option<&str>,
    index_info: &[u8],
    message: &str,
    scratch_index: &Path,
) -> io::Result<String> {
    let tree = write_tree(repository, head, index_info, scratch_index);
    let _ = fs::remove_file(scratch_index);
    let mut git = repository.git(&["commit-tree", "-m", message, &tree?]);
    if let Some(head) = head {
        git.args(["-p", head]);
    }
    for role in ["AUTHOR", "COMMITTER"] {
        let is_known = repository.output(&["var", &format!("GIT_{role}_IDENT")]).is_ok();
        if !is_known {
            git.env(format!("GIT_{role}_NAME"), "loopwarden").env(format!("GIT_{role}_EMAIL"), "loopwarden@localhost");
        }
    }
    let commit = line_of(&repository.finish(git, &[])?.success()?);
    repository.output(&["update-ref", "-m", message, "HEAD", &commit, head.unwrap_or_default()])?;
    Ok(commit)
}

fn write_tree(repository: &Repository, head: Option<&str>, index_info: &[u8], index: &Path) -> io::Result<String> {
    // An undo that was killed may have left its lock, and we hold the only right to this index.
    let _ = fs::remove_file(index.with_added_extension("lock"));
    let run = |args: &[&str], input: &[u8]| {
        let mut git = repository.git(&["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"]);
        git.args(args).env("GIT_INDEX_FILE", index);
        repository.finish(git, input)?.success()
    };
    run(&["read-tree", head.unwrap_or("--empty")], &[])?;
    run(&UPDATE_INDEX, index_info)?;
    Ok(line_of(&run(&["write-tree"], &[])?))
}
