//! The files that prove that a timer has done its work.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::Pattern;
use loopwarden_core::base::time::Wall;
use loopwarden_core::select::{Cover, Ledger};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW};

use super::disk;
use crate::config::work::{CoveredBy, LaneTable};
use crate::sys;

impl LaneTable {
    /// By its artifact here, and by what `ledger` knows of other hosts.
    pub fn cover(&self, name: &str, ledger: &Ledger) -> Option<Cover> {
        let local = self.covered_by.as_ref()?.read();
        Some(local.also_ran(ledger.covered_at(name, sys::wall())))
    }
}

/// A file that is, or matches, the artifact.
struct Match {
    modified: Wall,
    path: PathBuf,
}

impl Match {
    fn read(path: PathBuf) -> io::Result<Self> {
        let modified = Wall::from(fs::metadata(&path)?.modified()?);
        Ok(Self { modified, path })
    }
}

impl CoveredBy {
    fn literal(&self) -> PathBuf {
        self.dir.join(&self.artifact)
    }

    /// `None` where the artifact is one file.
    fn glob(&self) -> Option<String> {
        let is_glob =
            self.artifact.contains(['*', '?', '[']) && Pattern::new(&self.artifact).is_ok() && !self.literal().exists();
        if !is_glob {
            return None;
        }
        let dir = Pattern::escape(&self.dir.to_string_lossy());
        Some(Path::new(&dir).join(&self.artifact).to_string_lossy().into())
    }

    fn matches(&self) -> io::Result<Vec<Match>> {
        if let Some(why) = disk::unreachable(&self.literal()) {
            return Err(io::Error::other(why));
        }
        if let Some(pattern) = self.glob() {
            let paths = glob::glob(&pattern).map_err(io::Error::other)?.flatten();
            return Ok(paths.filter_map(|path| Match::read(path).ok()).collect());
        }
        match Match::read(self.literal()) {
            Ok(found) => Ok(vec![found]),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    fn read(&self) -> Cover {
        let artifact = match self.matches() {
            Ok(matches) => Ok(matches.iter().map(|found| found.modified).collect()),
            Err(error) => Err(error.to_string()),
        };
        Cover { unit: self.unit().into(), path: self.artifact.clone(), fresh_for: self.fresh_for.0, artifact }
    }

    /// Sets the time of the artifact, or of a glob's newest match. What is missing is made, empty.
    pub fn touch(&self) -> io::Result<()> {
        let matches = self.matches()?;
        let now = sys::wall();
        let newest = matches.into_iter().max_by_key(|found| (Cover::is_past(found.modified, now), found.modified));
        let path = match newest {
            Some(found) => found.path,
            None => self.path_to_create()?,
        };
        if !path.exists() {
            create_empty(&path)?;
        }
        set_times_to_now(&path)
    }

    fn path_to_create(&self) -> io::Result<PathBuf> {
        let Some(pattern) = self.glob() else { return Ok(self.literal()) };
        let name = self.artifact.replace("**/", "").replace('*', "cover").replace('?', "0");
        let path = self.dir.join(name);
        if !Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches_path(&path)) {
            return Err(io::Error::other("nothing matches the glob, and no name can be made from it"));
        }
        Ok(path)
    }
}

fn create_empty(path: &Path) -> io::Result<()> {
    if let Some(dir) = path.parent() {
        fs::create_dir_all(dir)?;
    }
    File::options().append(true).create(true).open(path)?;
    Ok(())
}

fn set_times_to_now(path: &Path) -> io::Result<()> {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    let times = Timestamps { last_access: now, last_modification: now };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?)
}
