//! Running git in one repository, so that no hook and no clean filter runs.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::entry::ObjectFormat;
use crate::probe::git::{fields, git_in, line_of};
use crate::probe::repository::top_of;
use crate::sys::command::{Commands, Finished};

const PATIENCE: Duration = Duration::from_secs(60);
const LONGEST_OUTPUT: usize = 256 << 20;

pub struct Repository {
    /// Within the project. It is empty for the project's own repository.
    pub dir: PathBuf,
    pub format: ObjectFormat,
    /// Where git runs.
    pub top: PathBuf,
    /// The project within the repository. It is empty unless the project is a subdirectory.
    pub scope: PathBuf,
    /// The settings that turn each filter off.
    without_filters: Vec<OsString>,
    commands: Commands,
}

impl Repository {
    /// The project's own repository if `dir` is empty, and else the one whose top is `dir`.
    pub fn open(project: &Path, dir: &Path, commands: &Commands) -> io::Result<Self> {
        let top =
            if dir.as_os_str().is_empty() { top_of(project).map(Path::to_owned) } else { Some(project.join(dir)) };
        let top = top.filter(|top| top.join(".git").exists());
        let top = top.ok_or_else(|| io::Error::other("it is not in a git repository"))?;
        let mut repository = Self {
            dir: dir.into(),
            format: ObjectFormat::Sha1,
            scope: project.strip_prefix(&top).map(Path::to_owned).unwrap_or_default(),
            top,
            without_filters: Vec::new(),
            commands: commands.clone(),
        };
        repository.read_config()?;
        Ok(repository)
    }

    fn read_config(&mut self) -> io::Result<()> {
        let config =
            self.answer(self.git(&["config", "-z", "--get-regexp", r"^(filter\.|extensions\.objectformat$)"]))?;
        let config = config.unwrap_or_default();
        let mut filters = BTreeSet::new();
        for setting in fields(&config) {
            let key = setting.split(|byte| *byte == b'\n').next().unwrap_or_default();
            if setting == b"extensions.objectformat\nsha256" {
                self.format = ObjectFormat::Sha256;
            } else if key.starts_with(b"filter.") {
                filters.extend(memchr::memrchr(b'.', key).map(|dot| &key[..dot]));
            }
        }
        for filter in filters {
            // `git -c` would split the name there.
            if filter.contains(&b'=') {
                return Err(io::Error::other("a git filter with `=` in its name cannot be turned off"));
            }
            for setting in [".clean=", ".process=", ".required=false"] {
                let setting = [filter, setting.as_bytes()].concat();
                self.without_filters.extend(["-c".into(), OsStr::from_bytes(&setting).into()]);
            }
        }
        Ok(())
    }

    /// A path of git's as a path within the project. `None` if it lies outside.
    pub fn in_project(&self, path: &Path) -> Option<PathBuf> {
        Some(self.dir.join(path.strip_prefix(&self.scope).ok()?))
    }

    /// A path within the project as git knows it.
    pub fn in_repository(&self, path: &Path) -> PathBuf {
        self.scope.join(path.strip_prefix(&self.dir).unwrap_or(path))
    }

    /// For writing files out, which needs the smudge filters.
    pub fn git_with_filters(&self) -> Command {
        let mut git = git_in(&self.top);
        git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
        git.env("GIT_NO_LAZY_FETCH", "1");
        // Git would take a damaged repository for a directory of the one around it.
        if let Some(parent) = self.top.parent() {
            git.env("GIT_CEILING_DIRECTORIES", parent);
        }
        git
    }

    pub fn git(&self, args: &[&str]) -> Command {
        let mut git = self.git_with_filters();
        git.args(&self.without_filters).args(args);
        git
    }

    pub fn finish(&self, git: Command, input: &[u8]) -> io::Result<Finished> {
        self.commands.run_tool(git, input, PATIENCE, LONGEST_OUTPUT)
    }

    pub fn output(&self, args: &[&str]) -> io::Result<Vec<u8>> {
        self.output_for(args, &[])
    }

    pub fn output_for(&self, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        self.finish(self.git(args), input)?.success()
    }

    /// For a command whose exit code 1 means "there is none".
    fn answer(&self, git: Command) -> io::Result<Option<Vec<u8>>> {
        let finished = self.finish(git, &[])?;
        if finished.status.code() == Some(1) {
            return Ok(None);
        }
        finished.success().map(Some)
    }

    /// The id of the object that `name` stands for.
    pub fn resolve(&self, name: impl AsRef<OsStr>) -> io::Result<Option<String>> {
        let mut git = self.git(&["rev-parse", "-q", "--verify"]);
        git.arg(name);
        let id = self.answer(git)?;
        Ok(id.as_deref().map(line_of))
    }

    /// Whether the project is a directory that git ignores.
    pub fn ignores_project(&self) -> io::Result<bool> {
        if self.scope.as_os_str().is_empty() {
            return Ok(false);
        }
        let mut git = self.git(&["--no-literal-pathspecs", "check-ignore", "-q", "."]);
        git.current_dir(self.top.join(&self.scope));
        Ok(self.finish(git, &[])?.status.success())
    }
}
