//! Running git, and reading what it prints.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::sys::command::Commands;

const TIMEOUT: Duration = Duration::from_secs(20);
const LONGEST_OUTPUT: usize = 16 << 20;

/// It takes no lock that it can do without, and no path for a glob.
pub fn git_in(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "--literal-pathspecs"]).current_dir(dir);
    // These are set if a git hook has started us.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        git.env_remove(variable);
    }
    git
}

/// What git prints, less the last line feed.
pub fn ask(dir: &Path, args: &[&str], commands: &Commands) -> io::Result<String> {
    let mut git = git_in(dir);
    git.args(args);
    Ok(line_of(&commands.tool_output(git, TIMEOUT, LONGEST_OUTPUT)?))
}

/// The output of a command that prints one line.
pub fn line_of(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().into()
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The parts of what git prints with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
