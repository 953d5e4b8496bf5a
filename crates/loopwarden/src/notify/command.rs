//! A `command` channel. It must work when its project has been moved or deleted, which is itself a cause to page.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use loopwarden_core::alert::outbox::Receipt;
use loopwarden_core::base::time::Span;

use super::wording::Wording;
use crate::config;
use crate::sys::command::{CommandLine, Commands};

/// A device and an inode.
type DirId = (u64, u64);

#[derive(Clone)]
pub struct PageCommand {
    line: CommandLine,
    dir_id: Option<DirId>,
}

/// `None` if no command could run there. The `.` needs the same permission as entering does.
fn dir_id(dir: &Path) -> Option<DirId> {
    let metadata = fs::metadata(dir.join(".")).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

/// Not the temporary directory, where anybody could supply a script that the command names by a relative path.
fn spare_dir() -> PathBuf {
    config::home().filter(|home| dir_id(home).is_some()).unwrap_or_else(|| "/".into())
}

impl PageCommand {
    pub fn new(line: CommandLine) -> Self {
        Self { dir_id: dir_id(&line.dir), line }
    }

    pub fn run(&self, wording: &Wording, timeout: Duration) -> Result<Receipt, String> {
        let input = format!("{}\n", wording.json());
        match Commands::within(timeout).run(&self.present_line(), &wording.variables(), input.as_bytes()) {
            Ok(()) => Ok(Receipt::Delivered { spacing: Span::ZERO }),
            Err(error) => Err(error.to_string()),
        }
    }

    fn present_line(&self) -> CommandLine {
        let mut line = self.line.clone();
        if dir_id(&line.dir).is_some() {
            return line;
        }
        let Some(moved) = self.moved_dir() else { return CommandLine { dir: spare_dir(), ..line } };
        if let Ok(program) = Path::new(&line.argv[0]).strip_prefix(&line.dir) {
            line.argv[0] = moved.join(program).to_string_lossy().into();
        }
        CommandLine { dir: moved, ..line }
    }

    /// Our working directory moves with the project that it lies in.
    fn moved_dir(&self) -> Option<PathBuf> {
        let wanted = self.dir_id?;
        let working_dir = env::current_dir().ok()?;
        working_dir.ancestors().find(|dir| dir_id(dir) == Some(wanted)).map(Into::into)
    }
}
