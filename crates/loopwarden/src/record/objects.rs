//! Reading git's trees, commits and blobs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use super::entry::Entry;
use super::git::Repository;
use crate::probe::git::{fields, path_of};

/// A path whose entry differs between two trees.
pub struct TreeChange {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

pub struct CommitHeader {
    pub id: String,
    pub parents: Vec<String>,
    /// The author and the author time.
    pub authorship: String,
    pub subject: String,
}

const RAW_DIFF: &[&str] =
    &["diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-textconv", "--no-ext-diff", "--ignore-submodules=none"];

pub fn words(line: &[u8], most: usize) -> Vec<&[u8]> {
    line.splitn(most, |byte| *byte == b' ').collect()
}

/// The words before the tab in a line of `ls-tree` or `ls-files`, and the path after it.
pub fn words_and_path(line: &[u8]) -> Option<([&[u8]; 3], PathBuf)> {
    let tab = memchr::memchr(b'\t', line)?;
    Some((words(&line[..tab], 3).try_into().ok()?, path_of(&line[tab + 1..]).into()))
}

/// The changes under the id of their commit, which is empty for a diff of two trees.
fn parse_raw_diff(output: &[u8]) -> BTreeMap<String, Vec<TreeChange>> {
    let mut changes: BTreeMap<String, Vec<TreeChange>> = BTreeMap::new();
    let mut commit = String::new();
    let mut fields = fields(output);
    while let Some(field) = fields.next() {
        let Some(header) = field.strip_prefix(b":") else {
            commit = String::from_utf8_lossy(field).into();
            continue;
        };
        if let [old_mode, new_mode, old_id, new_id, _] = words(header, 5)[..]
            && let Some(path) = fields.next()
        {
            let old = Entry::parse(old_mode, old_id);
            let new = Entry::parse(new_mode, new_id);
            changes.entry(commit.clone()).or_default().push(TreeChange { path: path_of(path).into(), old, new });
        }
    }
    changes
}

fn one_to_a_line<'a>(ids: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| [id, "\n"]).collect::<String>().into_bytes()
}

impl Repository {
    /// The tree of the project's directory in a commit. It is the empty tree if there is none.
    pub fn project_tree(&self, commit: Option<&str>) -> io::Result<String> {
        let Some(commit) = commit else { return Ok(self.format.empty_tree()) };
        let mut name = OsString::from(format!("{commit}:"));
        name.push(&self.scope);
        Ok(self.resolve(name)?.unwrap_or_else(|| self.format.empty_tree()))
    }

    /// Every file and submodule, by its path within the tree.
    pub fn tree_entries(&self, tree: &str) -> io::Result<BTreeMap<PathBuf, Entry>> {
        self.list_tree(&["ls-tree", "-r", "-z", tree])
    }

    /// Every directory and submodule, which takes far less time.
    pub fn tree_dirs(&self, tree: &str) -> io::Result<BTreeMap<PathBuf, Entry>> {
        self.list_tree(&["ls-tree", "-r", "-d", "-z", tree])
    }

    fn list_tree(&self, args: &[&str]) -> io::Result<BTreeMap<PathBuf, Entry>> {
        let listing = self.output(args)?;
        let lines = fields(&listing).filter_map(words_and_path);
        Ok(lines.filter_map(|([mode, _, id], path)| Some((path, Entry::parse(mode, id)?))).collect())
    }

    /// The paths are within the trees.
    pub fn tree_changes(&self, old: &str, new: &str) -> io::Result<Vec<TreeChange>> {
        if old == new {
            return Ok(Vec::new());
        }
        let output = self.output(&[RAW_DIFF, &[old, new]].concat())?;
        Ok(parse_raw_diff(&output).into_values().flatten().collect())
    }

    /// What each commit changed, by its id. A merge is compared with each of its parents.
    pub fn commit_changes<'a>(
        &self,
        commits: impl IntoIterator<Item = &'a str>,
    ) -> io::Result<BTreeMap<String, Vec<TreeChange>>> {
        let args = [RAW_DIFF, &["--stdin", "--root", "-m"]].concat();
        Ok(parse_raw_diff(&self.output_for(&args, &one_to_a_line(commits))?))
    }

    /// The newest commits that `revisions` select, children first.
    pub fn commits(&self, revisions: &[&str], most: usize) -> io::Result<Vec<CommitHeader>> {
        self.list_commits(revisions, most, &[])
    }

    /// The newest commits that lead to `tip` and to none of the `known` ones, which git need not have any more.
    pub fn commits_beyond<'a>(
        &self,
        tip: &str,
        known: impl IntoIterator<Item = &'a str>,
        most: usize,
    ) -> io::Result<Vec<CommitHeader>> {
        let excluded: String = known.into_iter().flat_map(|id| ["^", id, "\n"]).collect();
        self.list_commits(&["--ignore-missing", tip, "--stdin"], most, excluded.as_bytes())
    }

    pub fn commits_named<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> io::Result<Vec<CommitHeader>> {
        let input = one_to_a_line(ids);
        if input.is_empty() {
            return Ok(Vec::new());
        }
        self.list_commits(&["--no-walk", "--stdin"], input.len(), &input)
    }

    /// The commit of each branch, by its name.
    pub fn branches(&self) -> io::Result<BTreeMap<String, String>> {
        let output = self.output(&["for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"])?;
        let lines = String::from_utf8_lossy(&output);
        Ok(lines.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect())
    }

    fn list_commits(&self, revisions: &[&str], most: usize, input: &[u8]) -> io::Result<Vec<CommitHeader>> {
        let count = format!("--max-count={most}");
        let options = ["rev-list", "--topo-order", "--encoding=UTF-8", "--format=%H%x00%P%x00%ae %at%x00%s", &count];
        let output = self.output_for(&[&options, revisions, &["--"]].concat(), input)?;
        let mut commits = Vec::new();
        for line in String::from_utf8_lossy(&output).lines() {
            if let [id, parents, authorship, subject] = line.splitn(4, '\0').collect::<Vec<_>>()[..] {
                commits.push(CommitHeader {
                    id: id.into(),
                    parents: parents.split_whitespace().map(String::from).collect(),
                    authorship: authorship.into(),
                    subject: subject.into(),
                });
            }
        }
        Ok(commits)
    }

    /// The sizes of those of the blobs that git has.
    pub fn blob_sizes(&self, ids: &BTreeSet<&str>) -> io::Result<BTreeMap<String, u64>> {
        let mut sizes = BTreeMap::new();
        if ids.is_empty() {
            return Ok(sizes);
        }
        let output = self.output_for(&["cat-file", "--batch-check"], &one_to_a_line(ids.iter().copied()))?;
        for line in String::from_utf8_lossy(&output).lines() {
            if let Some((id, size)) = line.split_once(" blob ")
                && let Ok(size) = size.parse()
            {
                sizes.insert(id.into(), size);
            }
        }
        Ok(sizes)
    }

    /// The blobs of at most `largest` bytes, the smallest first, until they come to `total`.
    pub fn blobs(&self, ids: &BTreeSet<&str>, largest: u64, total: u64) -> io::Result<BTreeMap<String, Vec<u8>>> {
        let mut wanted: Vec<(String, u64)> = self.blob_sizes(ids)?.into_iter().collect();
        wanted.sort_by_key(|(_, size)| *size);
        let mut sum: u64 = 0;
        wanted.retain(|(_, size)| {
            sum = sum.saturating_add(*size);
            *size <= largest && sum <= total
        });
        let mut blobs = BTreeMap::new();
        if wanted.is_empty() {
            return Ok(blobs);
        }
        let input = one_to_a_line(wanted.iter().map(|(id, _)| id.as_str()));
        let output = self.output_for(&["cat-file", "--batch"], &input)?;
        let mut rest = output.as_slice();
        for (id, size) in wanted {
            let content = rest.strip_prefix(format!("{id} blob {size}\n").as_bytes());
            let parts = content.and_then(|content| content.split_at_checked(size as usize + 1));
            let (content, after) = parts.ok_or_else(|| io::Error::other(format!("git cannot read the blob {id}")))?;
            blobs.insert(id, content[..size as usize].to_vec());
            rest = after;
        }
        Ok(blobs)
    }
}
