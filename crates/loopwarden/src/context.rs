//! Where a command finds itself: its project, config, state directory and loop.

mod control;
mod elsewhere;

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::state::State;

pub use self::control::Control;
use crate::config::{self, Borrowing, Config, LoopTable, Place, Settings, variable};
use crate::probe::disk::{self, Watchlist};
use crate::probe::repository::{common_dir, top_of};
use crate::store::Store;
use crate::store::document::Access;
use crate::sys::console::warn;

/// The flags that every command takes.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Common options")]
pub struct Globals {
    /// The loop's name [default: $LOOPWARDEN_LOOP, the only [loop.*] table, or the project's name]
    #[arg(long = "loop", global = true, value_name = "NAME")]
    pub name: Option<LoopName>,
    /// The config file [default: $LOOPWARDEN_CONFIG, or loopwarden.toml here or in a parent]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where state is kept [default: $LOOPWARDEN_STATE_DIR, state_dir, or ~/.local/state/loopwarden]
    #[arg(long, global = true, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Context {
    pub config: Config,
    /// The config file, if a flag or a variable named it. Commands that we start are told.
    pub named_config: Option<PathBuf>,
    /// The project's config file, however it was found.
    pub config_file: Option<PathBuf>,
    pub project: PathBuf,
    pub store: Store,
    /// The loop that a flag or a variable named.
    pub named_loop: Option<LoopName>,
}

impl Context {
    /// Reads the config. It writes nothing.
    pub fn load(globals: &Globals) -> Result<Self> {
        let here = env::current_dir().context("cannot find the working directory")?;
        let mut start = Start::at(here, globals);
        start.find_config()?;
        let config = Config::load(start.config_file.as_deref())?;
        start.into_context(config, globals)
    }

    pub fn watchlist(&self) -> Watchlist {
        Watchlist::of(&self.config, &self.project)
    }

    /// The loop that this command is about. With [`Access::Update`], a default name is bound to this project.
    pub fn loop_name(&self, access: Access) -> LoopName {
        if let Some(name) = &self.named_loop {
            return name.clone();
        }
        match self.config.r#loop.keys().next() {
            Some(only) if self.config.r#loop.len() == 1 => only.clone(),
            _ => self.store.default_name(&self.project, access),
        }
    }

    /// The loop whose watched tmux pane this process runs in.
    pub fn loop_of_pane(&self) -> Option<LoopName> {
        let server = env::var("TMUX").ok()?.rsplit(',').nth(1)?.parse().ok()?;
        let pane = env::var("TMUX_PANE").ok()?.strip_prefix('%')?.parse().ok()?;
        self.store.loop_of_pane((server, pane))
    }

    /// The loop that a command about an existing loop means. `watch --tmux agent0` names its loop after the
    /// session, and a `quiet` in that pane, or a `pause` in that project, must reach it.
    pub fn meant_loop(&self, access: Access) -> LoopName {
        if let Some(name) = self.named_loop.clone().or_else(|| self.loop_of_pane()) {
            return name;
        }
        let name = self.loop_name(access);
        if self.config.r#loop.contains_key(&name) || self.store.state_file(&name).exists() {
            return name;
        }
        let mut watched = self.stored_loops().filter(|(_, state)| self.is_watched_from_here(state));
        match watched.next() {
            Some((only, _)) if watched.next().is_none() => only,
            _ => name,
        }
    }

    /// As it is stored now, without a step. A loop that has none has the default.
    pub fn state_of(&self, name: &LoopName) -> State {
        self.store.peek(&self.store.state_file(name))
    }

    /// Every loop that has a state, whatever its project.
    pub fn stored_loops(&self) -> impl Iterator<Item = (LoopName, State)> {
        self.store.loops().into_iter().map(|name| {
            let state = self.state_of(&name);
            (name, state)
        })
    }

    fn is_watched_from_here(&self, state: &State) -> bool {
        state.supervisor_info().is_some_and(|info| info.pane.is_some() && Path::new(&info.project) == self.project)
    }

    /// The settings of the loop that this command is about.
    pub fn own_settings(&self, name: &LoopName, flags: LoopTable) -> Settings {
        let signal_dir = variable("LOOPWARDEN_SIGNAL_DIR").and_then(|dir| path::absolute(dir).ok()).map(Place);
        self.config.settings(name, &LoopTable { signal_dir, ..flags })
    }

    /// The settings of any loop in the state directory, which may belong to another project.
    pub fn settings(&self, name: &LoopName) -> Settings {
        let mut settings = self.config.settings(name, &LoopTable::default());
        settings.policy.foreign = !self.config.r#loop.contains_key(name);
        settings
    }

    /// What a command that works for a loop gets in its environment.
    pub fn variables(&self, name: &LoopName, settings: &Settings) -> Vec<(&'static str, std::ffi::OsString)> {
        let mut variables =
            vec![("LOOPWARDEN_LOOP", name.as_str().into()), ("LOOPWARDEN_STATE_DIR", self.store.dir().into())];
        if let Some(file) = &self.named_config {
            variables.push(("LOOPWARDEN_CONFIG", file.into()));
        }
        if let Some(dir) = settings.signal_dir() {
            variables.push(("LOOPWARDEN_SIGNAL_DIR", dir.into()));
        }
        variables
    }
}

/// Where a command began, and where its config is.
struct Start {
    here: PathBuf,
    is_reachable: bool,
    named_config: Option<PathBuf>,
    config_file: Option<PathBuf>,
}

impl Start {
    fn at(here: PathBuf, globals: &Globals) -> Self {
        let named_config = globals.config.clone().or_else(|| variable("LOOPWARDEN_CONFIG")).map(|file| here.join(file));
        // Looking for files on a hung mount would hang us too, and the verdict would never come.
        let hang = disk::unreachable(&here);
        if let Some(reason) = &hang {
            warn!("not looking for a config here, because of {reason}");
        }
        Self { here, is_reachable: hang.is_none(), named_config, config_file: None }
    }

    fn find_config(&mut self) -> Result<()> {
        self.config_file = match &self.named_config {
            Some(file) => Some(in_real_dir(file)),
            None if self.is_reachable => config::discover(&self.here)?,
            None => None,
        };
        Ok(())
    }

    fn into_context(self, mut config: Config, globals: &Globals) -> Result<Context> {
        let mut project = self.project().to_owned();
        if let Some(borrowing) = self.borrowing() {
            project = borrowing.dir(&project);
            config.move_work(&borrowing);
        }
        let state_dir = state_dir(globals, &config)?;
        ensure!(!state_dir.as_os_str().is_empty(), "the state directory's name is empty");
        let store = Store::at(path::absolute(self.here.join(state_dir))?);
        let Self { named_config, config_file, .. } = self;
        Ok(Context { config, named_config, config_file, project, store, named_loop: named_loop(globals)? })
    }

    /// The directory of `loopwarden.toml`, else the git work tree, else where the command began.
    fn project(&self) -> &Path {
        if let Some(file) = &self.config_file
            && file.ends_with(config::FILE_NAME)
            && let Some(dir) = file.parent()
        {
            return dir;
        }
        if !self.is_reachable {
            return &self.here;
        }
        top_of(&self.here).unwrap_or(&self.here)
    }

    /// `Some` if the config lies in another worktree of the repository that the command began in.
    fn borrowing(&self) -> Option<Borrowing> {
        if !self.is_reachable {
            return None;
        }
        let lender = top_of(self.config_file.as_deref()?.parent()?)?;
        let borrower = top_of(&self.here)?;
        if lender == borrower || common_dir(lender)? != common_dir(borrower)? {
            return None;
        }
        Some(Borrowing { lender: lender.into(), borrower: borrower.into() })
    }
}

fn given_state_dir(globals: &Globals) -> Option<PathBuf> {
    globals.state_dir.clone().or_else(|| variable("LOOPWARDEN_STATE_DIR"))
}

fn state_dir(globals: &Globals, config: &Config) -> Result<PathBuf> {
    given_state_dir(globals)
        .or_else(|| config.state_dir.clone().map(|dir| dir.0))
        .or_else(config::default_state_dir)
        .context("there is no home directory to keep state in; set HOME or pass --state-dir")
}

fn named_loop(globals: &Globals) -> Result<Option<LoopName>> {
    if let Some(name) = &globals.name {
        return Ok(Some(name.clone()));
    }
    let Some(name) = variable("LOOPWARDEN_LOOP") else { return Ok(None) };
    name.to_string_lossy().parse().map(Some).context("LOOPWARDEN_LOOP")
}

/// One project has one path, however its config was named. A linked file still belongs where the link is.
fn in_real_dir(file: &Path) -> PathBuf {
    let real = file.parent().and_then(|dir| Some(dir.canonicalize().ok()?.join(file.file_name()?)));
    real.unwrap_or_else(|| file.into())
}
