//! One iteration, in words and as JSON.

pub mod page;

use std::path::{Path, PathBuf};

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::{count, excerpt, plain};
use loopwarden_core::base::time::Wall;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::local;
use super::words::{self, short_id};
use crate::record::stored::{ChangeKind, Coverage, LineCounts, OtherCommits, Record};

/// `--json` has them all.
const MOST_LISTED: usize = 200;
const LONGEST_LINE: usize = 1000;

/// The journal's `iteration` event. Its words stay text, so that one from a later release can be shown.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IterationEvent {
    pub iteration: u64,
    pub at: Option<Wall>,
    pub pick: Option<String>,
    /// Of the task that was picked, if it is known.
    #[serde(skip)]
    pub title: Option<String>,
    pub outcome: Option<String>,
    pub reason: Option<String>,
    pub verify: Option<String>,
    pub duration: Option<f64>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Value>,
    pub disk_used: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// It has no event yet.
    pub running: bool,
}

#[derive(Serialize)]
pub struct ShownIteration {
    #[serde(rename = "loop")]
    name: LoopName,
    #[serde(flatten)]
    event: IterationEvent,
    /// `None` if there is no record.
    record: Option<Coverage>,
    /// Why commits and files are missing.
    note: Option<String>,
    undone: bool,
    /// Where its undo has put the files that it overwrote or deleted.
    copies: Option<String>,
    commits: Vec<ShownCommit>,
    files: Vec<ShownFile>,
    last_words: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(flatten)]
    pub logs: Option<Logs>,
}

#[derive(Serialize)]
pub struct Logs {
    pub log: Option<String>,
    pub verify_log: Option<String>,
}

#[derive(Serialize)]
struct ShownCommit {
    id: String,
    subject: String,
    repository: String,
}

#[derive(Serialize)]
struct ShownFile {
    path: String,
    kind: ChangeKind,
    lines: Option<LineCounts>,
    kept: bool,
}

pub(super) fn text_of(path: &Path) -> String {
    path.to_string_lossy().into()
}

pub(super) fn in_repository(dir: &str) -> String {
    if dir.is_empty() { String::new() } else { format!(" (in {dir})") }
}

fn describe(other_commits: OtherCommits) -> Option<&'static str> {
    match other_commits {
        OtherCommits::None => None,
        OtherCommits::Apart => Some("it pulled, merged or changed branch; only its own commits and changes are listed"),
        OtherCommits::Mixed => {
            Some("it pulled, merged or changed branch; only its own commits are listed, but all the files that differ")
        }
        OtherCommits::Unknown => Some("the reflog of HEAD does not show which of the commits it made"),
    }
}

/// A heading and its lines, or nothing if there are none.
pub(super) fn section(heading: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{heading}\n");
    for line in lines.iter().take(MOST_LISTED) {
        text += &format!("  {}\n", plain(line).replace('\n', "\\n"));
    }
    if lines.len() > MOST_LISTED {
        text += &format!("  and {} more; --json lists them all\n", lines.len() - MOST_LISTED);
    }
    text
}

impl ShownIteration {
    pub fn new(
        name: LoopName,
        event: IterationEvent,
        record: &anyhow::Result<Record>,
        undone: bool,
        copies: Option<PathBuf>,
    ) -> Self {
        let mut shown = Self {
            name,
            event,
            record: None,
            note: None,
            undone,
            copies: copies.as_deref().map(text_of),
            commits: Vec::new(),
            files: Vec::new(),
            last_words: None,
            diff: None,
            logs: None,
        };
        match record {
            _ if shown.event.running => shown.note = Some("its changes are recorded when it ends".into()),
            Ok(record) => shown.add_record(record),
            Err(error) => shown.note = Some(format!("{error:#}")),
        }
        shown
    }

    fn add_record(&mut self, record: &Record) {
        self.record = Some(record.coverage);
        self.note = record.ensure_complete("a list of all changes").err().map(|error| error.to_string());
        if self.note.is_none() {
            self.note = record.repositories.iter().find_map(|change| describe(change.other_commits)).map(String::from);
        }
        self.last_words = record.last_words.clone();
        for change in &record.repositories {
            for commit in &change.commits {
                let repository = text_of(&change.dir);
                self.commits.push(ShownCommit { id: commit.id.clone(), subject: commit.subject.clone(), repository });
            }
        }
        for change in record.paths() {
            if let Some(kind) = change.kind() {
                self.files.push(ShownFile {
                    path: text_of(&change.path),
                    kind,
                    lines: change.lines,
                    kept: change.is_kept,
                });
            }
        }
    }

    pub fn text(&self) -> String {
        let event = &self.event;
        let mut text = format!("iteration {} of {}\n", event.iteration, self.name);
        let facts = [
            ("pick", event.pick.clone()),
            ("outcome", if event.running { Some("it is still running".into()) } else { event.outcome.clone() }),
            ("reason", event.reason.clone()),
            ("verify", event.verify.as_ref().map(|verify| verify.replace('_', " "))),
            ("command", event.command.clone()),
            ("ended", event.at.map(local)),
            ("took", event.duration.map(words::duration)),
            ("cost", event.cost_usd.map(words::dollars)),
            ("undone", self.undone.then(|| "yes".into())),
            ("copies", self.copies.clone()),
            ("note", self.note.clone()),
        ];
        for (label, value) in facts {
            if let Some(value) = value {
                text += &format!("  {label:9}{}\n", excerpt(&value, LONGEST_LINE));
            }
        }
        let commits = self.commits.iter().map(ShownCommit::line).collect();
        text += &section(&count(self.commits.len(), "commit"), commits);
        let files = self.files.iter().map(ShownFile::line).collect();
        text += &section(&count(self.files.len(), "changed file"), files);
        if self.files.is_empty() && self.record == Some(Coverage::Complete) {
            text += "\nNo file changed.\n";
        }
        let last_words = self.last_words.iter().flat_map(|words| words.trim().lines());
        text + &section("The agent's last words", last_words.map(String::from).collect())
    }
}

impl ShownCommit {
    fn line(&self) -> String {
        format!("{}  {}{}", short_id(&self.id), self.subject, in_repository(&self.repository))
    }
}

impl ShownFile {
    fn kind(&self) -> &'static str {
        match self.kind {
            ChangeKind::Added => "added",
            ChangeKind::Modified => "modified",
            ChangeKind::Deleted => "deleted",
        }
    }

    fn detail(&self) -> String {
        match self.lines {
            _ if !self.kept => "  (not kept)".into(),
            Some(LineCounts { added, removed }) => format!("  +{added} -{removed}"),
            None => String::new(),
        }
    }

    fn line(&self) -> String {
        format!("{:9} {}{}", self.kind(), self.path, self.detail())
    }
}

impl Logs {
    pub fn text(&self) -> String {
        let mut text = plain(self.log.as_deref().unwrap_or_default());
        if let Some(verify_log) = &self.verify_log {
            text += "\n[loopwarden: the output of verify]\n";
            text += &plain(verify_log);
        }
        text
    }
}
