//! Summing up the records of one loop's iterations.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use loopwarden_core::base::outcome::Outcome;

use crate::probe::disk;
use crate::probe::git::{ask, git_in};
use crate::record::stored::{Coverage, LineCounts, OtherCommits, PathChange, Record};
use crate::store::records::RecordStore;
use crate::sys::command::Commands;
use crate::view::report::achieved::{Changes, Commit, File, PastIteration};

const GIT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_GIT_OUTPUT: usize = 16 << 20;
const EVERY_BRANCH: [&str; 4] = ["--branches", "--remotes", "--tags", "HEAD"];
const SEARCHED_COMMITS: &str = "--max-count=2000";

/// Reads the records of the last `most` iterations.
pub fn read(records: &RecordStore, iterations: &[PastIteration], most: usize, commands: &Commands) -> Changes {
    let mut sum = Sum::default();
    let first_read = iterations.len().saturating_sub(most);
    for (index, past) in iterations.iter().enumerate() {
        let is_read = index >= first_read && past.can_be_shown;
        match is_read.then(|| Record::load(records, past.iteration)) {
            Some(Ok(_)) if records.is_undone(past.iteration) => sum.changes.undone_iterations.push(past.iteration),
            Some(Ok(record)) if record.coverage == Coverage::Complete => sum.add(record),
            Some(Ok(record)) if record.coverage == Coverage::OutsideGit => {
                sum.changes.is_outside_git = true;
                sum.changes.uncounted_iterations += 1;
            }
            _ if matches!(past.outcome, Outcome::Noop | Outcome::Limited | Outcome::Blocked) => {}
            _ => sum.changes.uncounted_iterations += 1,
        }
    }
    sum.finish(commands)
}

#[derive(Default)]
struct Sum {
    changes: Changes,
    /// From before the first iteration that changed each to after the last, with the number of that one.
    paths: BTreeMap<PathBuf, (PathChange, u64)>,
    commits_by_repository: BTreeMap<PathBuf, Vec<Commit>>,
}

fn add_lines(sum: LineCounts, more: LineCounts) -> LineCounts {
    LineCounts { added: sum.added + more.added, removed: sum.removed + more.removed }
}

impl Sum {
    fn add(&mut self, record: Record) {
        let iteration = record.iteration;
        self.changes.is_outside_git = false;
        for change in record.repositories {
            self.changes.has_files_of_others |= change.other_commits == OtherCommits::Mixed;
            for commit in change.commits {
                let repository = change.dir.to_string_lossy().into();
                let commits = self.commits_by_repository.entry(record.project.join(&change.dir)).or_default();
                commits.push(Commit { id: commit.id, subject: commit.subject, repository, iteration });
            }
            for path in change.paths.into_iter().filter(|path| path.kind().is_some()) {
                self.add_path(path, iteration);
            }
        }
    }

    fn add_path(&mut self, mut change: PathChange, iteration: u64) {
        if let Some((earlier, _)) = self.paths.remove(&change.path) {
            change.before = earlier.before;
            change.lines = [earlier.lines, change.lines].into_iter().flatten().reduce(add_lines);
        }
        // A file that is back as it was has not changed.
        if change.kind().is_some() {
            self.paths.insert(change.path.clone(), (change, iteration));
        }
    }

    fn finish(self, commands: &Commands) -> Changes {
        let mut changes = self.changes;
        for (path, (change, iteration)) in self.paths {
            changes.lines = add_lines(changes.lines, change.lines.unwrap_or_default());
            changes.files.push(File { path: path.to_string_lossy().into(), lines: change.lines, iteration });
        }
        changes.files.sort_by_key(|file| Reverse(file.lines.map(|lines| lines.added + lines.removed)));
        for (dir, mut commits) in self.commits_by_repository {
            let made = commits.len();
            // If git cannot say, the record stands.
            let _ = keep_those_on_a_branch(&mut commits, &dir, commands);
            changes.dropped_commits += made - commits.len();
            changes.commits.append(&mut commits);
        }
        changes.commits.sort_by_key(|commit| commit.iteration);
        changes
    }
}

/// A commit that was rebased is found again by its subject. One that was amended or reset is not.
fn keep_those_on_a_branch(commits: &mut Vec<Commit>, dir: &Path, commands: &Commands) -> io::Result<()> {
    if disk::unreachable(dir).is_some() {
        return Ok(());
    }
    let ids: String = commits.iter().flat_map(|commit| [&commit.id, "\n"]).collect();
    let mut git = git_in(dir);
    git.args(["rev-list", "--ignore-missing", "--stdin", "--not"]).args(EVERY_BRANCH).arg("--");
    let output = commands.run_tool(git, ids.as_bytes(), GIT_TIMEOUT, LONGEST_GIT_OUTPUT)?.success()?;
    let output = String::from_utf8_lossy(&output);
    let off_branch: HashSet<&str> = output.lines().collect();
    if off_branch.is_empty() {
        return Ok(());
    }
    // What the first of them was built on is older than any rebased copy.
    let base = format!("^{}^@", commits[0].id);
    let arguments = [&["rev-list", SEARCHED_COMMITS, "--format=%H %s", &base][..], &EVERY_BRANCH, &["--"]].concat();
    let on_branch = ask(dir, &arguments, commands)?;
    let mut taken: BTreeSet<String> = commits.iter().map(|commit| commit.id.clone()).collect();
    let candidates: Vec<(&str, &str)> = on_branch.lines().filter_map(|line| line.split_once(' ')).collect();
    commits.retain_mut(|commit| {
        if !off_branch.contains(commit.id.as_str()) {
            return true;
        }
        let copy = candidates.iter().rfind(|(id, subject)| *subject == commit.subject && !taken.contains(*id));
        let Some((id, _)) = copy else { return false };
        commit.id = (*id).into();
        taken.insert(commit.id.clone())
    });
    Ok(())
}
