//! The context of the controls and views, which must work when the config is broken or the directory is gone.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, bail, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::some_of;
use loopwarden_core::state::State;

use super::{Context, Globals, Start, given_state_dir};
use crate::config::{Config, Salvage, variable};
use crate::probe::paths::real_path;
use crate::store::document::Access;
use crate::sys;
use crate::sys::console::warn;

pub struct Control {
    context: Context,
    /// Why the config does not load.
    pub config_fault: Option<String>,
    /// The config, or the place to look for it, is gone or broken.
    is_damaged: bool,
    may_lack_loop: bool,
    is_state_dir_given: bool,
}

impl Control {
    /// It fails if it cannot tell the state directory.
    pub fn load(globals: &Globals) -> Result<Self> {
        let (here, is_gone) = match env::current_dir() {
            Ok(here) => (here, false),
            Err(error) => {
                warn!("cannot find the working directory: {error}");
                (former_dir(), true)
            }
        };
        let mut start = Start::at(here, globals);
        let (salvage, fault) = read_config(&mut start);
        let mut control = Self {
            context: start.into_context(salvage.config, globals)?,
            config_fault: fault.map(|fault| format!("{fault:#}")),
            is_damaged: is_gone,
            may_lack_loop: salvage.may_lack_loop,
            is_state_dir_given: given_state_dir(globals).is_some(),
        };
        if is_gone {
            control.find_former_project();
        }
        if let Some(fault) = &control.config_fault {
            control.is_damaged = true;
            let is_sure = !salvage.may_lack_state_dir || control.is_state_dir_given || control.has_live_loop();
            ensure!(is_sure, "{fault}\nthe config may set state_dir, so mend it, or pass --state-dir");
        }
        Ok(control)
    }

    pub fn warn_of_fault(&self) {
        if let Some(fault) = &self.config_fault {
            warn!("{fault}");
        }
    }

    /// For a command about every loop.
    pub fn for_all_loops(mut self) -> Context {
        // A loop that has no table keeps its stored timing, which half a table must not replace.
        if self.config_fault.is_some() {
            self.context.config.r#loop.clear();
        }
        self.context
    }

    /// For a command about one loop. It fails if it cannot tell which.
    pub fn for_one_loop(mut self) -> Result<Context> {
        if !self.is_damaged {
            return Ok(self.context);
        }
        let name = self.sure_loop()?;
        if self.config_fault.is_some() {
            self.context.config.defaults = self.context.settings(&name).keys;
        }
        self.context.named_loop = Some(name);
        Ok(self.for_all_loops())
    }

    fn sure_loop(&self) -> Result<LoopName> {
        let Context { config, store, named_loop, .. } = &self.context;
        let is_known = |name: &LoopName| store.state_file(name).exists() || config.r#loop.contains_key(name);
        if let Some(name) = named_loop.clone().or_else(|| self.context.loop_of_pane()) {
            let dir = store.dir().display();
            ensure!(
                is_known(&name) || self.is_state_dir_given,
                "there is no loop `{name}` in {dir}; if its state is elsewhere, pass --state-dir"
            );
            return Ok(name);
        }
        let usual = self.context.meant_loop(Access::Read);
        if !self.may_lack_loop && is_known(&usual) {
            return Ok(usual);
        }
        let own: Vec<LoopName> = self.own_loops().map(|(name, _)| name).collect();
        match &own[..] {
            [only] => Ok(only.clone()),
            [] => bail!("cannot tell which loop is meant; pass --loop NAME"),
            several => {
                let names: Vec<&str> = several.iter().map(LoopName::as_str).collect();
                bail!("cannot tell which loop is meant; pass --loop with one of {}", some_of(&names))
            }
        }
    }

    /// The project itself may be gone, with its config. Any config that was found above it is another project's.
    fn find_former_project(&mut self) {
        let former = former_dir();
        let projects = self.context.stored_loops().filter_map(|(_, state)| project_of(&state).map(Path::to_owned));
        let nearest = projects.filter(|project| former.starts_with(project)).max();
        if let Some(project) = nearest
            && self.context.named_config.is_none()
            && !self.context.project.starts_with(&project)
        {
            self.context.project = project;
            self.context.config = Config::default();
            self.may_lack_loop = true;
        }
    }

    fn own_loops(&self) -> impl Iterator<Item = (LoopName, State)> {
        self.context.stored_loops().filter(|(_, state)| project_of(state) == Some(&self.context.project))
    }

    /// A loop of this project that is supervised here proves the state directory right.
    fn has_live_loop(&self) -> bool {
        self.own_loops().filter_map(|(_, state)| state.supervisor_info()?.process).any(sys::is_alive)
    }
}

/// The config, or else what is left of it and its fault.
fn read_config(start: &mut Start) -> (Salvage, Option<Error>) {
    if let Err(fault) = start.find_config() {
        let mut salvage = Salvage::of(None);
        salvage.note_unread_file();
        return (salvage, Some(fault));
    }
    let file = start.config_file.as_deref();
    match Config::load(file) {
        Ok(config) => (Salvage { config, ..Salvage::default() }, None),
        Err(fault) => (Salvage::of(file), Some(fault)),
    }
}

/// Where the shell last knew itself to be.
fn former_dir() -> PathBuf {
    variable("PWD").filter(|dir| dir.is_absolute()).map_or("/".into(), |dir| real_path(&dir))
}

fn project_of(state: &State) -> Option<&Path> {
    let supervised_in = state.supervisor_info().map(|info| info.project.as_str());
    supervised_in.or(state.ended_in()).filter(|project| !project.is_empty()).map(Path::new)
}
