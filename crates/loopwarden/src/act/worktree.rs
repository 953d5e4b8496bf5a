//! A loop's own git worktree: making it once, and removing it if that loses nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context as _, Result, bail, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::{count, some_of};

use crate::probe::branch::MAIN_HEAD;
use crate::probe::git::{ask, fields, git_in, path_of};
use crate::probe::paths::real_path;
use crate::probe::repository::{common_dir, is_top};
use crate::store::Store;
use crate::sys::command::Commands;

/// A large checkout takes minutes, and the user's post-checkout hook may install dependencies.
const CHECKOUT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const LONGEST_OUTPUT: usize = 16 << 20;
const CHECKOUT_FAILED: &str = "git has failed, as it does on a full disk or when its post-checkout hook fails";

pub struct LoopWorktree {
    pub path: PathBuf,
    pub branch: String,
    name: LoopName,
    store: Store,
    commands: Commands,
}

impl LoopWorktree {
    pub fn of(store: &Store, name: &LoopName, commands: Commands) -> Self {
        Self {
            path: store.worktree_dir(name),
            branch: format!("loopwarden/{name}"),
            name: name.clone(),
            store: store.clone(),
            commands,
        }
    }

    /// It exists from the start of the making to its end, so that the next `run` can finish what was cut off.
    fn unfinished_marker(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.with_file_name(format!(".{name}.unfinished"))
    }

    fn run_git(&self, dir: &Path, args: &[&OsStr]) -> Result<Vec<u8>> {
        let mut git = git_in(dir);
        git.args(args);
        Ok(self.commands.tool_output(git, CHECKOUT_TIMEOUT, LONGEST_OUTPUT)?)
    }

    /// `top` is the checkout that it branches from, and `backlog` the tasks there. Returns whether it is new.
    pub fn provide(&mut self, top: &Path, backlog: Option<&Path>) -> Result<bool> {
        let _lock = self.store.lock_worktrees()?;
        let is_unfinished = self.unfinished_marker().exists() && self.path.exists();
        if is_unfinished && !self.is_checked_out() {
            fs::remove_dir_all(&self.path)?;
        }
        let is_new = !self.path.exists();
        if is_new {
            self.add(top)?;
        } else if is_unfinished {
            // The operator may have been in there since, to mend what the hook failed on.
            self.run_git(&self.path, &["checkout", "--quiet"].map(OsStr::new)).context(CHECKOUT_FAILED)?;
        }
        self.path = self.path.canonicalize()?;
        ensure!(
            is_top(&self.path) && common_dir(&self.path) == common_dir(top),
            "{} is no worktree of this repository; if you have moved the project, run `git worktree repair` in it, \
             and otherwise give this loop another name with --loop NAME",
            self.path.display()
        );
        let is_clean = is_new || self.is_clean();
        if is_clean && !is_new {
            self.catch_up(top);
        }
        // Work that is not merged may have ticked tasks, and so may any work in a backlog that git ignores.
        let head_of = |dir: &Path| ask(dir, &["rev-parse", "HEAD"], &self.commands).ok();
        let has_no_own_work = is_clean && head_of(&self.path) == head_of(top);
        let backlog = backlog.map(real_path);
        if let Some(backlog) = backlog.as_ref().and_then(|backlog| backlog.strip_prefix(top).ok())
            && (!self.path.join(backlog).exists() || has_no_own_work && !self.has_ignored_files_in(backlog))
        {
            self.copy_uncommitted(top, backlog).context("cannot copy the backlog")?;
        }
        if is_new || is_unfinished {
            fs::remove_file(self.unfinished_marker())?;
        }
        Ok(is_new)
    }

    /// Git writes the index after the last file. It then drops its lock, and only then runs the hook.
    fn is_checked_out(&self) -> bool {
        let git_dir = ask(&self.path, &["rev-parse", "--absolute-git-dir"], &self.commands).map(PathBuf::from);
        is_top(&self.path) && git_dir.is_ok_and(|dir| dir.join("index").exists() && !dir.join("locked").exists())
    }

    fn is_clean(&self) -> bool {
        self.uncommitted().is_ok_and(|changes| changes.is_empty())
    }

    /// One on each line. The user's config may hide untracked files.
    fn uncommitted(&self) -> io::Result<String> {
        ask(&self.path, &["status", "--porcelain", "--untracked-files=normal"], &self.commands)
    }

    fn has_ignored_files_in(&self, backlog: &Path) -> bool {
        let args = ["ls-files", "--others", "--ignored", "--exclude-standard", "--"].map(OsStr::new);
        let listed = self.run_git(&self.path, &[&args[..], &[backlog.as_os_str()]].concat());
        !listed.is_ok_and(|files| files.is_empty())
    }

    /// A branch whose work has all been merged starts again from the checkout's newest commit, with its newest tasks.
    /// Git refuses if the branch has a commit of its own.
    fn catch_up(&self, top: &Path) {
        let current = ask(&self.path, &["branch", "--show-current"], &self.commands);
        if current.is_ok_and(|branch| branch == self.branch)
            && let Ok(newest) = ask(top, &["rev-parse", "HEAD"], &self.commands)
        {
            let merge = ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", &newest];
            let _ = self.run_git(&self.path, &merge.map(OsStr::new));
        }
    }

    fn add(&self, top: &Path) -> Result<()> {
        let has = |name: &str| ask(top, &["rev-parse", "--verify", "--quiet", name], &self.commands).is_ok();
        ask(top, &["rev-parse", "--git-dir"], &self.commands)?;
        ensure!(has("HEAD"), "the repository has no commit to branch from");
        fs::write(self.unfinished_marker(), "")?;
        let path = self.path.as_os_str();
        // Git still knows a worktree whose directory has been deleted. It has none to forget the first time.
        let _ = self.run_git(top, &["worktree".as_ref(), "remove".as_ref(), "-ff".as_ref(), path]);
        let branch = self.branch.as_ref();
        let mut args: Vec<&OsStr> = ["worktree", "add", "--quiet"].map(OsStr::new).into();
        if has(&format!("refs/heads/{}", self.branch)) {
            args.extend([path, branch]);
        } else {
            args.extend(["-b".as_ref(), branch, path, "HEAD".as_ref()]);
        }
        self.run_git(top, &args).context(CHECKOUT_FAILED)?;
        Ok(())
    }

    /// A plan is often written just before the night, and not committed. Its specs and settings lie beside it.
    fn copy_uncommitted(&self, top: &Path, backlog: &Path) -> Result<()> {
        let list = |args: &str, scope: &Path| {
            let args: Vec<&OsStr> = args.split(' ').map(OsStr::new).chain([scope.as_os_str()]).collect();
            self.run_git(top, &args)
        };
        let scope = folder_of(backlog);
        let changed = list("diff-index -z --name-only HEAD --", scope)?;
        let untracked = list("ls-files -z --others --exclude-standard --", scope)?;
        let even_if_ignored = list("ls-files -z --others --", backlog)?;
        for path in fields(&[changed, untracked, even_if_ignored].concat()).map(path_of) {
            let copy = self.path.join(path);
            if top.join(path).is_file() && !copy.is_symlink() {
                fs::create_dir_all(copy.parent().unwrap_or(&self.path))?;
                fs::copy(top.join(path), copy)?;
            }
        }
        Ok(())
    }

    /// It fails, with the reason, if that could lose work.
    pub fn remove(&self) -> Result<()> {
        let repository = common_dir(&self.path).context("git does not know it")?;
        let status = self.uncommitted()?;
        if !status.is_empty() {
            bail!("it has {}", count(status.lines().count(), "uncommitted change"));
        }
        let branch = format!("refs/heads/{}", self.branch);
        let own = ["rev-list", "--count", "--ignore-missing", "HEAD", &branch, "--not", MAIN_HEAD, "--"];
        let unmerged: u64 = ask(&self.path, &own, &self.commands)?.parse()?;
        ensure!(unmerged == 0, "it has {} that the main checkout lacks", count(unmerged, "commit"));
        let list_ignored =
            ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "--no-empty-directory"];
        let ignored = ask(&self.path, &list_ignored, &self.commands)?;
        ensure!(
            ignored.is_empty(),
            "it has files that git ignores ({}); copy back what you need of them, such as a backlog with its ticks, \
             and then delete them with `git clean -fdX` in there",
            some_of(&Vec::from_iter(ignored.lines()))
        );
        self.run_git(&repository, &["worktree".as_ref(), "remove".as_ref(), self.path.as_os_str()])?;
        self.store.forget_worktree(&self.name);
        // The agent may have deleted or renamed it.
        let _ = ask(&repository, &["branch", "-D", &self.branch], &self.commands);
        Ok(())
    }
}

/// A tool's own hidden folder, such as `.taskmaster`; else the folder that the backlog is in, unless that is the top.
fn folder_of(backlog: &Path) -> &Path {
    match backlog.components().next() {
        Some(Component::Normal(first)) if first.as_bytes().starts_with(b".") => Path::new(first),
        _ => backlog.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(backlog),
    }
}
