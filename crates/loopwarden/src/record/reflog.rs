//! Which commits were made in this work tree, as the reflog of HEAD tells.

use std::collections::HashMap;
use std::io;

use loopwarden_core::base::time::Wall;

use super::git::Repository;

/// How a commit came to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Fresh,
    /// From another commit, by an amend or a rebase. It keeps that commit's authorship.
    Rewritten,
    Merge,
}

const FRESH: [&str; 6] = ["commit", "commit (initial)", "commit (cherry-pick)", "cherry-pick", "revert", "am"];
const REWRITING: [&str; 7] = ["(amend)", "(pick)", "(reword)", "(edit)", "(squash)", "(fixup)", "(continue)"];

/// `None` if HEAD only moved to a commit that was there. Git does not translate these words.
fn origin_of(entry: &str) -> Option<Origin> {
    let (action, detail) = entry.split_once(": ").unwrap_or((entry, ""));
    if FRESH.contains(&action) {
        let was_there = action == "cherry-pick" && detail == "fast-forward";
        (!was_there).then_some(Origin::Fresh)
    } else if REWRITING.iter().any(|step| action.ends_with(step)) {
        Some(Origin::Rewritten)
    } else if action.ends_with("(merge)") || detail.starts_with("Merge made by") {
        Some(Origin::Merge)
    } else {
        None
    }
}

/// The commits that were made since HEAD was at `old_head` at the time `began`, in the newest `most` entries.
/// `None` if the reflog does not lead to `new_head`, as when it is turned off.
pub fn commits_made(
    repository: &Repository,
    old_head: Option<&str>,
    new_head: &str,
    began: Wall,
    most: usize,
) -> io::Result<Option<HashMap<String, Origin>>> {
    let count = format!("--max-count={most}");
    let args = ["log", "-g", "--no-show-signature", "--date=unix", "--format=%H%x00%gd%x00%gs", &count, "HEAD", "--"];
    let output = repository.output(&args)?;
    if !output.starts_with(new_head.as_bytes()) {
        return Ok(None);
    }
    let mut made = HashMap::new();
    for line in String::from_utf8_lossy(&output).lines() {
        let [id, selector, entry] = line.splitn(3, '\0').collect::<Vec<_>>()[..] else { continue };
        let time = selector.trim_start_matches("HEAD@{").trim_end_matches('}').parse::<i64>();
        // The time alone would not do, since GIT_COMMITTER_DATE sets it.
        if Some(id) == old_head && time.is_ok_and(|time| time < began.seconds()) {
            break;
        }
        made.extend(origin_of(entry).map(|origin| (id.to_owned(), origin)));
    }
    Ok(Some(made))
}
