//! Finding, reading and layering the config files.

mod borrowed;
mod braces;
mod check;
pub mod claims;
pub mod drift;
#[cfg(test)]
mod editor;
mod error;
pub mod notify;
mod salvage;
mod schema;
pub mod secret;
mod settings;
pub mod target;
mod value;
pub mod work;

use std::env;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use self::borrowed::Borrowing;
pub use self::braces::expand_braces;
pub use self::check::check_glob;
pub use self::error::suggest;
pub use self::salvage::Salvage;
pub use self::schema::{Config, LoopTable};
pub use self::settings::{Flags, Settings};
use self::value::Layer;
pub use self::value::{Count, Dollars, HourRanges, Length, OutputStyle, Period, Place, Reserve};
use crate::sys::file::read_at_most;

pub const FILE_NAME: &str = "loopwarden.toml";
/// The word of a command that the prompt replaces.
pub const PLACEHOLDER: &str = "{prompt}";
const LARGEST_FILE: usize = 4 << 20;
const ROOT_UID: u32 = 0;

/// A variable that is set and not empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn home() -> Option<PathBuf> {
    // Only the variable: a statically linked C library cannot safely ask the user database.
    variable("HOME")
}

/// `$XDG_…/loopwarden`, or the same under the home directory.
pub fn xdg_dir(name: &str, fallback: &str) -> Option<PathBuf> {
    let base = variable(name).filter(|dir| dir.is_absolute()).or_else(|| Some(home()?.join(fallback)))?;
    Some(base.join("loopwarden"))
}

pub fn default_state_dir() -> Option<PathBuf> {
    xdg_dir("XDG_STATE_HOME", ".local/state")
}

/// The user's config, if there is one, and then the project's, each with its content.
fn read_layers(project_file: Option<&Path>) -> Vec<(PathBuf, io::Result<Vec<u8>>)> {
    let mut layers = Vec::new();
    if let Some(dir) = xdg_dir("XDG_CONFIG_HOME", ".config") {
        let path = dir.join("config.toml");
        match read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            bytes => layers.push((path, bytes)),
        }
    }
    if let Some(path) = project_file {
        layers.push((path.into(), read(path)));
    }
    layers
}

/// The nearest `loopwarden.toml` at or above `dir`.
pub fn discover(dir: &Path) -> Result<Option<PathBuf>> {
    for dir in dir.ancestors() {
        let path = dir.join(FILE_NAME);
        if let Ok(link) = path.symlink_metadata() {
            check_owners(&path, &link)?;
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Both a link and the file behind it must belong to us or to root.
fn check_owners(path: &Path, link: &Metadata) -> Result<()> {
    let user = rustix::process::geteuid().as_raw();
    let owners = [link.uid(), path.metadata().map_or(user, |file| file.uid())];
    if let Some(owner) = owners.into_iter().find(|owner| *owner != user && *owner != ROOT_UID) {
        let path = path.display();
        bail!(
            "{path} belongs to another user (uid {owner}), and a config names commands to run; if you trust it, pass --config {path}"
        );
    }
    Ok(())
}

impl Config {
    /// The project's file, if there is one, over the user's.
    pub fn load(project_file: Option<&Path>) -> Result<Self> {
        let mut config = Self::default();
        for (path, bytes) in read_layers(project_file) {
            config.add(&path, bytes)?;
        }
        Ok(config)
    }

    fn add(&mut self, path: &Path, text: io::Result<Vec<u8>>) -> Result<()> {
        let bytes = text.with_context(|| format!("cannot read the config {}", path.display()))?;
        let source = error::Source::new(path, &bytes)?;
        let mut upper: Self = toml::from_str(source.text).map_err(|error| source.explain(&error))?;
        upper.anchor(path.parent().unwrap_or(Path::new("/")));
        // The three spellings are one key.
        if upper.ping_url().is_given() {
            self.ping_url = None;
            self.ping_url_env = None;
            self.ping_url_file = None;
        }
        upper.inherit(std::mem::take(self));
        upper.check().map_err(|fault| source.at_key(&fault.keys, &fault.message))?;
        *self = upper;
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::options().read(true).custom_flags(libc::O_NOCTTY).open(path)?;
    read_at_most(file, LARGEST_FILE)
}
