//! The files that are written by the programs which our output passes through.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, process};

use crate::probe::processes::ancestors;
use crate::sys::pipes::{self, Channel};
use crate::sys::{self, Proc, locked, tree};

const TIMEOUT: Duration = Duration::from_secs(2);
const STDIN: u32 = 0;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;
/// An agent also holds files open while it prints, and those are its work. These programs only copy.
const COPIERS: [&str; 2] = ["tee", "script"];

/// Like our output, they belong to the whole process.
static FOUND: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Looks for such files now. A program within the command is gone by the time that its work is judged.
pub fn search(project: &Path) {
    let mut files = files_after_us(project);
    files.extend(written_files(&copiers_before_us(), project));
    locked(&FOUND).extend(files);
}

/// What was output in one iteration may be work in the next.
pub fn forget() {
    locked(&FOUND).clear();
}

pub fn is_held(file: &Path) -> bool {
    locked(&FOUND).contains(file)
}

/// In the project: where our output is redirected to, and what the programs write that read it.
pub fn files_after_us(project: &Path) -> Vec<PathBuf> {
    let mut readers = Vec::new();
    let mut channels = Vec::new();
    let mut files = Vec::new();
    for channel in [STDOUT, STDERR].into_iter().filter_map(|fd| pipes::channel(process::id(), fd)) {
        if channel.is_pipe() {
            channels.push(channel);
        } else if channel.path().starts_with(project) {
            files.push(channel.path().to_owned());
        }
    }
    let is_on_terminal = io::stdout().is_terminal() || io::stderr().is_terminal();
    if channels.is_empty() && !is_on_terminal {
        return files;
    }

    // `script` reads from a terminal, and is an ancestor of whatever runs in it.
    for ancestor in ancestors().filter(is_copier) {
        readers.push(ancestor.pid);
        channels.extend(pipes::written_by(ancestor.pid));
    }
    let inputs = if channels.is_empty() { Vec::new() } else { inputs_of_all() };
    while let Some(channel) = channels.pop() {
        for (pid, input) in &inputs {
            if *input == channel && !readers.contains(pid) {
                readers.push(*pid);
                channels.extend(pipes::written_by(*pid));
            }
        }
    }
    files.extend(written_files(&readers, project));
    files
}

/// The copiers within the command whose output comes to us, directly or through further programs.
fn copiers_before_us() -> Vec<u32> {
    let table = sys::processes();
    let mut descendants = tree::family(&table, |found| found.parent == process::id());
    if !descendants.iter().any(|found| is_copier(found)) {
        return Vec::new();
    }
    let mut channels = pipes::read_by(process::id());
    // The command leads its session, and may have a terminal from us in place of a pipe.
    let command = descendants.iter().find(|found| found.session == found.pid && found.parent != process::id());
    channels.extend(command.and_then(|command| pipes::channel(command.pid, STDOUT)).filter(Channel::is_terminal));
    let mut copiers = Vec::new();
    while let Some(channel) = channels.pop() {
        for writer in descendants.extract_if(.., |found| pipes::channel(found.pid, STDOUT).as_ref() == Some(&channel)) {
            channels.extend(pipes::channel(writer.pid, STDIN).filter(Channel::is_pipe));
            if is_copier(writer) {
                copiers.push(writer.pid);
            }
        }
    }
    copiers
}

fn is_copier(process: &Proc) -> bool {
    COPIERS.contains(&process.name.as_str())
}

fn inputs_of_all() -> Vec<(u32, Channel)> {
    sys::processes().iter().filter_map(|found| Some((found.pid, pipes::channel(found.pid, STDIN)?))).collect()
}

fn written_files(pids: &[u32], project: &Path) -> Vec<PathBuf> {
    if pids.is_empty() {
        return Vec::new();
    }
    let files = sys::open_files(pids, &|path| path.starts_with(project), Instant::now() + TIMEOUT);
    files.into_iter().filter(|file| file.writing).map(|file| file.path).collect()
}
