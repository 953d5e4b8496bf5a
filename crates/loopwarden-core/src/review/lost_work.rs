//! Whether commits that nothing reaches any more took their content with them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A commit is lost if less than this much of its text survives. Some lines, such as `}`, are found anywhere.
const LEAST_SURVIVING_PERCENT: u64 = 15;
/// So that one long line does not decide for a whole commit.
const LONGEST_COUNTED_LINE: u64 = 80;

/// A formatter adds and removes these, as it does spaces.
const FORMATTING: &[u8] = b";,'\"";

/// Non-blank lines without their formatting, each as a hash with its length. The second copy of a line in a file
/// differs from the first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lines(BTreeMap<u64, u64>);

impl Lines {
    pub fn of_text(text: &[u8]) -> Self {
        let mut copies: BTreeMap<Vec<u8>, u64> = BTreeMap::new();
        let mut lines = BTreeMap::new();
        for line in text.split(|byte| *byte == b'\n') {
            let is_content = |byte: &u8| !byte.is_ascii_whitespace() && !FORMATTING.contains(byte);
            let line: Vec<u8> = line.iter().copied().filter(is_content).collect();
            if line.is_empty() {
                continue;
            }
            let copy = copies.entry(line.clone()).or_default();
            *copy += 1;
            lines.insert(xxh3_64_with_seed(&line, *copy), (line.len() as u64).min(LONGEST_COUNTED_LINE));
        }
        Self(lines)
    }

    /// A binary or large file is one line, which survives only unchanged.
    pub fn of_blob(id: &str) -> Self {
        Self([(xxh3_64_with_seed(id.as_bytes(), 0), LONGEST_COUNTED_LINE)].into())
    }

    pub fn add(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|line, _| !other.0.contains_key(line));
        self
    }

    fn shared_with(&self, other: &Self) -> Self {
        let mut shared = self.clone();
        shared.0.retain(|line, _| other.0.contains_key(line));
        shared
    }

    fn length(&self) -> u64 {
        self.0.values().sum()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// The author and the author time, which an amend and a rebase keep.
    pub authorship: String,
    pub files: BTreeSet<Vec<u8>>,
    pub added: Lines,
}

/// An iteration after which the old HEAD is out of reach.
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    pub dropped: Vec<Commit>,
    pub new: Vec<Commit>,
    /// What the files of the dropped commits held at the old HEAD.
    pub at_old_head: Lines,
    /// What those files, the changed ones and the uncommitted ones hold now.
    pub in_work_tree: Lines,
}

impl Rewrite {
    /// How many commits are lost.
    pub fn lost_commits(&self) -> u32 {
        let mut surviving = self.in_work_tree.clone();
        for commit in &self.new {
            surviving.add(&commit.added);
        }
        let succeeded = self.with_successor();
        let mut lost = 0;
        let mut without_standing_lines = 0;
        for (index, commit) in self.dropped.iter().enumerate() {
            if succeeded.contains(&index) {
                continue;
            }
            let standing = commit.added.shared_with(&self.at_old_head);
            if standing.length() == 0 {
                without_standing_lines += 1;
            } else if standing.shared_with(&surviving).length() * 100 < standing.length() * LEAST_SURVIVING_PERCENT {
                lost += 1;
            }
        }
        // A commit that later ones overwrote proves no loss, but is gone with them.
        if lost == 0 { 0 } else { lost + without_standing_lines }
    }

    /// The dropped commits that were amended or rebased. A script makes many commits in one second, so each new
    /// commit stands for only one: the one that is most like it.
    fn with_successor(&self) -> BTreeSet<usize> {
        let mut pairs = Vec::new();
        for (old_index, old) in self.dropped.iter().enumerate() {
            for (new_index, new) in self.new.iter().enumerate() {
                if old.authorship == new.authorship && !old.files.is_disjoint(&new.files) {
                    let likeness = old.added.shared_with(&new.added).length();
                    pairs.push((Reverse(likeness), old_index, new_index));
                }
            }
        }
        pairs.sort_unstable();
        let mut succeeded = BTreeSet::new();
        let mut successors = BTreeSet::new();
        for (_, old_index, new_index) in pairs {
            if !succeeded.contains(&old_index) && successors.insert(new_index) {
                succeeded.insert(old_index);
            }
        }
        succeeded
    }
}
