//! The parsers that need a project around them: backlogs in their places, git's output, and stored records.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Mutex;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::review::changes::Changes;
use loopwarden_core::select::TaskState;

use super::picks_soundly;
use super::scratch::{Scratch, confined};
use crate::config::Config;
use crate::record::diff::{short_diff, unified_diff};
use crate::record::stored::Record;
use crate::record::{RecordSettings, WorkRecorder};
use crate::store::Store;
use crate::sys::command::Commands;
use crate::sys::locked;
use crate::view::show::{IterationEvent, ShownIteration};

/// ASCII's record separator. It starts each part of an input, whose first line is its name.
const SEPARATOR: u8 = 0x1e;
const MOST_PARTS: usize = 40;

fn parts(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let named = |part: &[u8]| {
        let (name, content) = part.split_at(memchr::memchr(b'\n', part)?);
        Some((String::from_utf8(confined(name)).ok()?, content[1..].into()))
    };
    bytes.split(|byte| *byte == SEPARATOR).filter_map(named).take(MOST_PARTS).collect()
}

/// Each part answers one call of the subcommand that it is named after.
fn git_that_answers(bytes: &[u8]) -> Commands {
    let answers = Mutex::new(parts(bytes));
    Commands::answered_by(move |git: &Command| {
        let mut answers = locked(&answers);
        let next = answers.iter().position(|(name, _)| git.get_args().any(|word| word == name.as_str()));
        next.map(|index| answers.remove(index).1).unwrap_or_default()
    })
}

/// A project whose files are the parts. Its backlogs are found and recognised as a user's are.
pub fn backlog(bytes: &[u8]) {
    open_tasks(bytes);
}

pub(super) fn open_tasks(bytes: &[u8]) -> usize {
    let project = Scratch::new();
    for (path, content) in parts(&confined(bytes)) {
        project.write(&path, &content);
    }
    let mut open = 0;
    for located in crate::backlog::search(&project.dir).unfinished() {
        let mut config = Config::default();
        config.take_tasks_from(located.path);
        if let Ok(read) = crate::backlog::read(&config, &project.dir, &git_that_answers(&[])) {
            open += read.backlog.count(TaskState::is_open);
            picks_soundly(read.backlog);
        }
    }
    open
}

/// All that git prints while an iteration is recorded. The record that comes of it can be read.
pub fn git(bytes: &[u8]) {
    changes(bytes);
}

pub(super) fn changes(bytes: &[u8]) -> Changes {
    let scratch = project_in_git();
    let (store, name) = (Store::at(scratch.dir.join("state")), LoopName::fit("a"));
    let records = store.records(&name);
    let project = scratch.dir.join("app");
    let settings =
        RecordSettings { project, store, name, ignore: Vec::new(), protect: Vec::new(), own_dirs: Vec::new() };
    let commands = git_that_answers(&confined(bytes));
    let mut recorder = WorkRecorder::new(settings);
    recorder.before(&commands);
    scratch.write("app/a", b"three\n");
    let changes = recorder.after(1, None, &commands);
    if records.read_record(1).is_ok() {
        Record::load(&records, 1).unwrap();
    }
    changes
}

fn project_in_git() -> Scratch {
    let scratch = Scratch::new();
    for path in ["app/.git/HEAD", "app/a", "app/new", "app/src/b"] {
        scratch.write(path, b"two\n");
    }
    scratch
}

/// A stored record, as `show` and the report read it. Any parts that follow it are git's answers.
pub fn record(bytes: &[u8]) {
    let bytes = confined(bytes);
    let scratch = project_in_git();
    let name = LoopName::fit("a");
    let records = Store::at(scratch.dir.join("state")).records(&name);
    let stored = bytes.split(|byte| *byte == SEPARATOR).next().unwrap_or_default();
    records.write_record(1, stored, &BTreeSet::new()).unwrap();
    let record = Record::load(&records, 1).map(|mut record| {
        record.project = scratch.dir.join("app");
        record
    });
    ShownIteration::new(name, IterationEvent::default(), &record, false, None).text();
    if let Ok(record) = record {
        let _ = unified_diff(&record, &records, &git_that_answers(&bytes));
        let _ = short_diff(&record, &records, &git_that_answers(&bytes), 10, 100);
    }
}
