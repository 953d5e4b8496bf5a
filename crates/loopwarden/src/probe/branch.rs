//! Asking git about a worktree's branch.

use std::path::Path;

use loopwarden_core::select::Worktree;
use loopwarden_core::status::Branch;

use super::disk;
use super::git::ask;
use super::paths::real_path;
use super::repository::{has_linked_worktrees, is_linked, top_of};
use crate::sys::command::Commands;

/// Work that was merged longer ago than this many commits has long been noted.
const RECENT_COMMITS: &str = "--max-count=2000";
/// Git's name, in any worktree, for the HEAD of the first.
pub const MAIN_HEAD: &str = "main-worktree/HEAD";

/// `None` for a detached HEAD.
pub fn branch_name(top: &Path, commands: &Commands) -> Option<String> {
    ask(top, &["symbolic-ref", "--quiet", "--short", "HEAD"], commands).ok()
}

/// The branch that is checked out, unless only other branches have the newest commit of the work.
pub fn branch_of_work(top: &Path, newest_commit: Option<&str>, commands: &Commands) -> Option<String> {
    let current = branch_name(top, commands);
    let preferred = current.as_deref().unwrap_or_default();
    newest_commit.and_then(|commit| other_branch_with(top, commit, preferred, commands)).or(current)
}

/// A branch that has the commit, unless `branch` has it.
pub fn other_branch_with(top: &Path, commit: &str, branch: &str, commands: &Commands) -> Option<String> {
    let args = ["for-each-ref", "--format=%(refname:short)", "--contains", commit, "refs/heads"];
    let holders = ask(top, &args, commands).ok()?;
    if holders.lines().any(|holder| holder == branch) { None } else { holders.lines().next().map(str::to_owned) }
}

/// `None` unless the project is in a linked worktree.
pub fn branch_of(project: &Path, commands: &Commands) -> Option<Branch> {
    if disk::unreachable(project).is_some() {
        return None;
    }
    let top = top_of(project).filter(|top| is_linked(top))?;
    let ahead = ask(top, &["rev-list", "--count", "HEAD", "--not", MAIN_HEAD, "--"], commands);
    Some(Branch {
        worktree: top.to_string_lossy().into(),
        name: branch_name(top, commands),
        ahead: ahead.ok().and_then(|count| count.parse().ok()),
    })
}

/// `None` unless the project's repository has several worktrees. `backlog` is `None` for one that a command prints.
pub fn worktree_of(project: &Path, backlog: Option<&Path>, commands: &Commands) -> Option<Worktree> {
    let top = top_of(project).filter(|top| has_linked_worktrees(top))?;
    let mut worktree =
        Worktree { id: top.to_string_lossy().into(), branch: branch_name(top, commands), ..Worktree::default() };
    let has_own_copy = backlog.is_some_and(|backlog| top_of(&real_path(backlog)) == Some(top));
    if !has_own_copy {
        let commits = ask(top, &["rev-list", RECENT_COMMITS, "HEAD", "--"], commands).unwrap_or_default();
        worktree.head = commits.lines().next().map(str::to_owned);
        worktree.commits = Some(commits.lines().map(str::to_owned).collect());
    }
    Some(worktree)
}
