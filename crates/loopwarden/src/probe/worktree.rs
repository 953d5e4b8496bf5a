//! Whether anything in the project has changed.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use glob::Pattern;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::act::command;
use crate::config::{self, Settings};
use crate::context::Context;

const PATIENCE: Duration = Duration::from_secs(20);
/// A plain directory with more than this is not one project.
const MOST_FILES: usize = 20_000;
const LONGEST_LISTING: usize = 64 << 20;
/// Where our own output usually lands. It grows while a spinner turns.
const ALWAYS_IGNORED: [&str; 2] = ["*.log", "nohup.out"];

#[derive(Clone)]
pub struct WorkTree {
    root: PathBuf,
    ignored: Vec<Pattern>,
    /// Our own directories, where they lie within the project.
    ours: Vec<PathBuf>,
    /// The device and inode of our stdout and stderr.
    outputs: Vec<(u64, u64)>,
}

impl WorkTree {
    /// `None` where the project is a place that many programs write to.
    pub fn of(context: &Context, settings: &Settings) -> Option<Self> {
        let root = context.project.clone();
        if root.parent().is_none()
            || root == std::env::temp_dir()
            || config::home().is_some_and(|home| home.starts_with(&root)) && !is_git(&root)
        {
            return None;
        }
        let patterns = ALWAYS_IGNORED.into_iter().chain(settings.keys.ignore.iter().flatten().map(String::as_str));
        let ignored = patterns
            .filter_map(|pattern| Pattern::new(pattern.trim_start_matches("./").trim_matches('/')).ok())
            .collect();
        let ours = [context.store.dir()].into_iter().chain(settings.signal_dir());
        let ours = ours
            .map(|dir| dir.canonicalize().unwrap_or_else(|_| dir.into()))
            .filter(|dir| *dir != root && dir.starts_with(&root))
            .collect();
        let outputs = ["/dev/fd/1", "/dev/fd/2"]
            .iter()
            .filter_map(|path| fs::metadata(path).ok())
            .map(|file| (file.dev(), file.ino()))
            .collect();
        Some(Self { root, ignored, ours, outputs })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// As in .gitignore, a pattern may match a whole path, a directory above it, or any one name in it.
    fn counts(&self, relative: &Path) -> bool {
        let matches = |pattern: &Pattern| {
            relative.ancestors().any(|path| pattern.matches_path(path))
                || relative.iter().any(|name| pattern.matches_path(name.as_ref()))
        };
        !self.ignored.iter().any(matches) && !self.ours.iter().any(|dir| self.root.join(relative).starts_with(dir))
    }

    /// Runs git so that it writes nothing and takes no lock.
    fn git(&self, args: &[&str]) -> Option<Vec<u8>> {
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(args).current_dir(&self.root);
        command::capture(git, &[], PATIENCE, LONGEST_LISTING).ok()?.success().ok()
    }

    fn files(&self) -> Option<Vec<PathBuf>> {
        if is_git(&self.root) {
            let listing = self.git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
            let paths = listing
                .split(|byte| *byte == 0)
                .filter(|path| !path.is_empty())
                .map(|path| Path::new(OsStr::from_bytes(path)));
            return Some(paths.filter(|path| self.counts(path)).map(Path::to_owned).collect());
        }
        let (mut files, mut dirs, mut seen) = (Vec::new(), vec![PathBuf::new()], 0);
        while let Some(dir) = dirs.pop() {
            for entry in fs::read_dir(self.root.join(&dir)).into_iter().flatten().flatten() {
                let path = dir.join(entry.file_name());
                seen += 1;
                if seen > MOST_FILES {
                    return None;
                } else if !entry.file_name().as_bytes().starts_with(b".") && self.counts(&path) {
                    if entry.file_type().is_ok_and(|kind| kind.is_dir()) { dirs.push(path) } else { files.push(path) }
                }
            }
        }
        Some(files)
    }

    /// A number that changes with HEAD and with any file that counts. `None` if the tree could not be read.
    pub fn stamp(&self) -> Option<u64> {
        let head = is_git(&self.root).then(|| self.git(&["rev-parse", "-q", "--verify", "HEAD"])).flatten();
        let stamp = |path: &PathBuf| {
            let file = fs::symlink_metadata(self.root.join(path))
                .ok()
                .filter(|file| !self.outputs.contains(&(file.dev(), file.ino())))?;
            Some(xxh3_64_with_seed(path.as_os_str().as_bytes(), super::stamp_of(&file)))
        };
        Some(
            self.files()?
                .iter()
                .filter_map(stamp)
                .fold(xxh3_64_with_seed(&head.unwrap_or_default(), 0), u64::wrapping_add),
        )
    }
}

fn is_git(dir: &Path) -> bool {
    dir.ancestors().any(|dir| dir.join(".git").exists())
}
