//! Whether anything in the project has changed.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::git::{fields, git_in, path_of};
use super::output::copies::{Evidence, OutputFilter, Verdict};
use super::paths::{WorkPaths, is_log};
use super::repository::{is_top, top_of};
use crate::sys::command::Commands;

const GIT_TIMEOUT: Duration = Duration::from_secs(20);
/// A plain directory with more than this is not one project.
const MOST_FILES: usize = 20_000;
const MOST_REPOSITORIES: usize = 200;
const LONGEST_LISTING: usize = 64 << 20;

/// There is one for each iteration.
pub struct WorkTree {
    paths: WorkPaths,
    filter: OutputFilter<u64>,
    /// The files that have gained output, each with its stamp from before. They are not judged again, since a copy
    /// is often a little ahead of the output or behind it.
    outputs: HashMap<PathBuf, Option<u64>>,
    commands: Commands,
}

/// All paths are within the project.
#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    /// Those that are still to be listed.
    repositories: Vec<PathBuf>,
}

impl WorkTree {
    /// `None` where the project is a place that many programs write to.
    pub fn of(paths: WorkPaths, commands: Commands) -> Option<Self> {
        if paths.is_shared_place() || paths.holds_home() && top_of(&paths.project).is_none() {
            return None;
        }
        Some(Self { paths, filter: OutputFilter::new(), outputs: HashMap::new(), commands })
    }

    pub fn root(&self) -> &Path {
        &self.paths.project
    }

    /// A number that changes with each HEAD and with any file that counts. `None` if the tree could not be read.
    pub fn stamp(&mut self) -> Option<u64> {
        let mut listing = Listing::default();
        let mut sum = 0;
        if top_of(self.root()).is_some() {
            sum = self.list_repository(Path::new(""), &mut listing)?;
        } else {
            self.walk(&mut listing)?;
        }
        for _ in 0..MOST_REPOSITORIES {
            let Some(dir) = listing.repositories.pop() else { break };
            // One that is damaged must not hide the work in the others.
            let head = self.list_repository(&dir, &mut listing).unwrap_or(0);
            sum = sum.wrapping_add(head);
        }
        self.filter.start_look();
        for path in listing.files.iter().filter(|path| !is_log(path)) {
            sum = sum.wrapping_add(self.file_stamp(path).unwrap_or(0));
        }
        Some(sum)
    }

    /// Runs git so that it writes nothing and takes no lock.
    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>> {
        let mut git = git_in(&self.root().join(dir));
        git.args(["-c", "core.fsmonitor=false"]).args(args);
        self.commands.tool_output(git, GIT_TIMEOUT, LONGEST_LISTING).ok()
    }

    /// Returns a number for its HEAD.
    fn list_repository(&self, dir: &Path, listing: &mut Listing) -> Option<u64> {
        let names = self.git(dir, &["ls-files", "-z", "--stage", "--others", "--exclude-standard"])?;
        for entry in fields(&names) {
            let (name, is_repository) = parse_entry(entry);
            let path = dir.join(name);
            if !self.paths.counts(&path) {
                continue;
            }
            if !is_repository {
                listing.files.push(path);
            } else if is_top(&self.root().join(&path)) {
                listing.repositories.push(path);
            }
        }
        let head = self.git(dir, &["rev-parse", "-q", "--verify", "HEAD"]).unwrap_or_default();
        Some(xxh3_64_with_seed(&[dir.as_os_str().as_bytes(), &head].concat(), 0))
    }

    /// Lists a plain directory. `None` if it has too many files.
    fn walk(&self, listing: &mut Listing) -> Option<()> {
        let mut dirs = vec![PathBuf::new()];
        let mut seen = 0;
        while let Some(dir) = dirs.pop() {
            let Ok(entries) = fs::read_dir(self.root().join(&dir)) else { continue };
            for entry in entries.flatten() {
                seen += 1;
                if seen > MOST_FILES {
                    return None;
                }
                let name = entry.file_name();
                let path = dir.join(&name);
                if name.as_bytes().starts_with(b".") || !self.paths.counts(&path) {
                    continue;
                }
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    listing.files.push(path);
                } else if is_top(&entry.path()) {
                    listing.repositories.push(path);
                } else {
                    dirs.push(path);
                }
            }
        }
        Some(())
    }

    /// `None` for a file that is gone, or has only ever held our output.
    fn file_stamp(&mut self, path: &Path) -> Option<u64> {
        if let Some(stamp) = self.outputs.get(path) {
            return *stamp;
        }
        let file = self.root().join(path);
        let about = fs::symlink_metadata(&file).ok()?;
        if self.paths.is_our_output(&about) {
            return None;
        }
        let stamp = xxh3_64_with_seed(path.as_os_str().as_bytes(), super::stamp_of(&about));
        let verdict = self.filter.judge(&file, &about, stamp, Evidence::HolderOrContent);
        if let Verdict::Output(earlier) = verdict {
            self.outputs.insert(path.into(), earlier);
        }
        verdict.value()
    }
}

/// The path, and whether it is a repository. A tracked entry is `MODE ID STAGE`, a tab and its path. An untracked one
/// is only its path, which ends in a slash for a repository.
fn parse_entry(entry: &[u8]) -> (&Path, bool) {
    let has_mode = entry.get(..6).is_some_and(|mode| mode.iter().all(u8::is_ascii_digit));
    match memchr::memchr(b'\t', entry) {
        Some(tab) if has_mode => (path_of(&entry[tab + 1..]), entry.starts_with(b"160000")),
        _ => (path_of(entry), entry.ends_with(b"/")),
    }
}
