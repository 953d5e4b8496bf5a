//! Running a user's command, or a tool such as git, under a deadline.

mod child;
mod job;
mod logged;
mod running;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use loopwarden_core::base::text::{excerpt, mask, quoted};
use serde::Serialize;

pub use self::job::JobControl;
pub use self::logged::run_logged;
use self::running::Excess;
pub use self::running::Running;

/// Of a user's command whose output is read.
const LARGEST_OUTPUT: usize = 16 << 20;

pub type Variables = Vec<(&'static str, OsString)>;

/// A command from the config, and the directory that it runs in.
#[derive(Clone, Debug, Serialize)]
pub struct CommandLine {
    pub argv: Vec<String>,
    pub dir: PathBuf,
}

impl CommandLine {
    pub const SHELL: &str = "/bin/sh";

    pub fn shell(script: &str, dir: PathBuf) -> Self {
        Self { argv: vec![Self::SHELL.into(), "-c".into(), script.into()], dir }
    }

    /// As a person would type it.
    pub fn as_written(&self) -> String {
        match &self.argv[..] {
            [shell, flag, script] if shell == Self::SHELL && flag == "-c" => script.clone(),
            words => words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
        }
    }

    pub fn command(&self, variables: &Variables) -> Command {
        let mut command = Command::new(&self.argv[0]);
        command.args(&self.argv[1..]).current_dir(&self.dir).envs(variables.iter().cloned());
        command
    }
}

/// How commands are run for one piece of work. One that exits with a failure is an error of the kind `Other`.
#[derive(Clone)]
pub struct Commands {
    /// For each of the user's commands.
    timeout: Duration,
    job: Option<Arc<JobControl>>,
    #[cfg(any(test, fuzzing))]
    answer: Option<Arc<Answer>>,
}

/// Gives what a tool prints, in place of running it.
#[cfg(any(test, fuzzing))]
type Answer = dyn Fn(&Command) -> Vec<u8> + Send + Sync;

impl Commands {
    pub fn within(timeout: Duration) -> Self {
        Self {
            timeout,
            job: None,
            #[cfg(any(test, fuzzing))]
            answer: None,
        }
    }

    /// For fuzzing what reads a tool's output.
    #[cfg(any(test, fuzzing))]
    pub fn answered_by(answer: impl Fn(&Command) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self { answer: Some(Arc::new(answer)), ..Self::within(Duration::ZERO) }
    }

    /// For a job of `run`. The user's commands then run under a keeper, so that they die with `run`.
    pub fn of_job(job: Arc<JobControl>, timeout: Duration) -> Self {
        Self { job: Some(job), ..Self::within(timeout) }
    }

    /// Runs a user's command for its effect.
    pub fn run(&self, line: &CommandLine, variables: &Variables, input: &[u8]) -> io::Result<()> {
        let running = self.start(line, variables, 0)?.on_excess(Excess::Drop);
        running.finish(input)?.success()?;
        Ok(())
    }

    /// Runs a user's command for what it prints.
    pub fn output(&self, line: &CommandLine, variables: &Variables) -> io::Result<Vec<u8>> {
        self.start(line, variables, LARGEST_OUTPUT)?.finish(&[])?.success()
    }

    /// Runs a tool of our own choosing, which only reads, and so needs no keeper.
    pub fn tool_output(&self, tool: Command, timeout: Duration, limit: usize) -> io::Result<Vec<u8>> {
        self.run_tool(tool, &[], timeout, limit)?.success()
    }

    /// Likewise, for a tool that takes input or whose exit code is an answer.
    pub fn run_tool(&self, tool: Command, input: &[u8], timeout: Duration, limit: usize) -> io::Result<Finished> {
        #[cfg(any(test, fuzzing))]
        if let Some(answer) = &self.answer {
            return Ok(Finished { status: ExitStatus::default(), stdout: answer(&tool), stderr: Vec::new() });
        }
        Running::start(tool, timeout, limit)?.cancelled_with(self.job.clone()).finish(input)
    }

    fn start(&self, line: &CommandLine, variables: &Variables, limit: usize) -> io::Result<Running> {
        match &self.job {
            Some(job) => Running::start_under_keeper(line, variables, job, self.timeout, limit),
            None => Running::start(line.command(variables), self.timeout, limit),
        }
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    /// Its output, or why it failed.
    pub fn success(self) -> io::Result<Vec<u8>> {
        if self.status.success() {
            return Ok(self.stdout);
        }
        let stderr = String::from_utf8_lossy(&self.stderr);
        Err(io::Error::other(match stderr.lines().rfind(|line| !line.trim().is_empty()) {
            Some(last_words) => format!("{}: {}", self.status, excerpt(&mask(last_words, &[]), 200)),
            None => self.status.to_string(),
        }))
    }
}

/// Runs a command to its end. Output beyond `limit` bytes is an error.
pub fn capture(command: Command, input: &[u8], timeout: Duration, limit: usize) -> io::Result<Finished> {
    Running::start(command, timeout, limit)?.finish(input)
}
