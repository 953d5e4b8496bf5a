//! A command's process, by itself or under a keeper. If it is dropped before it has ended, it is killed.

use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::Arc;

use super::{CommandLine, JobControl, Variables};
use crate::sys::keeper::{Keeper, Order};
use crate::sys::signals;
use crate::sys::spawn::{self, Pipes};
use crate::sys::tree::Tree;

pub enum Child {
    /// It leads a session of its own. `None` once it has been waited for.
    Plain(Option<process::Child>),
    Kept {
        keeper: Keeper,
        tree: Tree,
        job: Arc<JobControl>,
    },
}

fn pipe_everything(command: &mut Command) {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
}

impl Child {
    pub fn start(mut command: Command) -> io::Result<(Self, Pipes)> {
        pipe_everything(&mut command);
        spawn::detach(&mut command, false);
        let spawned = command.spawn();
        let mut child =
            spawned.map_err(|error| io::Error::new(error.kind(), spawn::explain_failure(&command, &error)))?;
        let pipes = Pipes::take_from(&mut child);
        Ok((Self::Plain(Some(child)), pipes))
    }

    pub fn start_under_keeper(
        line: &CommandLine,
        variables: &Variables,
        job: &Arc<JobControl>,
    ) -> io::Result<(Self, Pipes)> {
        if job.is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        let mut command = Keeper::command()?;
        pipe_everything(&mut command);
        command.current_dir(&line.dir).envs(variables.iter().cloned());
        let (mut keeper, pipes) = Keeper::spawn(command)?;
        let argv = line.argv.iter().map(Into::into).collect();
        let tree = keeper.start(Order { argv, on_terminal: false, kill: None, private_tmp: None })?;
        job.add(&tree);
        Ok((Self::Kept { keeper, tree, job: job.clone() }, pipes))
    }

    /// What it leaves running when it ends by itself, such as a build server, is left alone.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        match self {
            Self::Plain(slot) => {
                let Some(child) = slot else { return Ok(None) };
                let status = child.try_wait()?;
                if status.is_some() {
                    *slot = None;
                }
                Ok(status)
            }
            Self::Kept { keeper, .. } => {
                let status = keeper.exit_status()?;
                if status.is_some() {
                    keeper.release();
                }
                Ok(status)
            }
        }
    }

    /// Something that can be read once it has ended.
    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Plain(_) => None,
            Self::Kept { keeper, .. } => keeper.fd(),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        match self {
            Self::Plain(slot) => {
                if let Some(child) = slot.take() {
                    signals::send_group(child.id(), signals::SIGKILL);
                    spawn::reap_in_background(child);
                }
            }
            Self::Kept { keeper, tree, job } => {
                job.note_survivors(keeper.finish());
                job.remove(tree);
            }
        }
    }
}
