//! Driving the core: load a loop's state, step it, save it, and perform the effects that every command shares.

pub mod diagnosis;
pub mod disk;
mod paging;
pub mod recovery;
pub mod report;
pub mod snapshot;
mod step;
pub mod survey;
mod unsaved;
pub mod usage;
pub mod work;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use loopwarden_core::agent::screen::{Profiles, Reader, Screen};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::process::Process;
use loopwarden_core::base::role::Role;
use loopwarden_core::gate::Gate;
use loopwarden_core::state::{State, SupervisorInfo};
use loopwarden_core::step::{Fact, SortedEffects};

use crate::config::Settings;
use crate::context::Context;
use crate::probe::zones::SystemZones;
use crate::record::RecordSettings;
use crate::store::document::{Access, Header};
use crate::store::trace::Recorder;
use crate::sys;
use crate::sys::command::Variables;

/// One loop, as one command drives it.
pub struct Driver<'a> {
    pub context: &'a Context,
    pub name: LoopName,
    pub settings: Settings,
    /// The words of the loop's own command, which may not be known, and then those of its fallbacks.
    pub commands: Vec<Vec<String>>,
    accounts: OnceCell<Vec<Option<usage::Account>>>,
    file: PathBuf,
    /// The state after our last step. Supervision goes on from it if the file cannot be saved, or is wiped.
    pub state: State,
    /// Whether that state reached the file.
    pub saved: bool,
    /// Which version in the file it is, if any. Parsing that again would only give the same.
    saved_version: Option<Header>,
    /// Whether `state` comes from a real step, and not from a look.
    stepped: bool,
    recorder: Recorder,
    /// Of a watcher's loops, one records the free space for all.
    pub records_space: bool,
}

/// Whether the loop's supervisor is still there.
pub fn check_supervisor(state: &State) -> Fact {
    Fact::SupervisorChecked { alive: has_live_supervisor(state) }
}

pub fn has_live_supervisor(state: &State) -> bool {
    state.supervisor_info().and_then(|info| info.process).is_some_and(sys::is_alive)
}

impl<'a> Driver<'a> {
    pub fn new(context: &'a Context, name: LoopName, settings: Settings) -> Self {
        let file = context.store.state_file(&name);
        let own = settings.keys.command.as_ref().map(|command| command.argv.clone()).unwrap_or_default();
        let fallbacks = settings.keys.fallback.iter().flatten().map(|fallback| fallback.argv.clone());
        Self {
            commands: [own].into_iter().chain(fallbacks).collect(),
            accounts: OnceCell::new(),
            context,
            name,
            settings,
            file,
            state: State::default(),
            saved: true,
            saved_version: None,
            stepped: false,
            recorder: Recorder::default(),
            records_space: true,
        }
    }

    /// The loop that the command line is about, with no flags of its own.
    pub fn current(context: &'a Context, access: Access) -> Self {
        let name = context.meant_loop(access);
        let mut settings = context.own_settings(&name, Default::default());
        // A name that is only passed in may be a loop of another project.
        settings.policy.foreign = context.named_loop.is_some() && context.settings(&name).policy.foreign;
        Self::new(context, name, settings)
    }

    pub fn has_stepped(&self) -> bool {
        self.stepped
    }

    pub fn gate(&self) -> Gate {
        self.state.gate(&self.name, self.saved, self.state.now())
    }

    /// What other commands need to know of us, as this loop's supervisor.
    pub fn supervisor_info(&self, process: Option<Process>) -> SupervisorInfo {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        SupervisorInfo {
            process,
            signal_dir: self.settings.signal_dir().map(text),
            project: text(&self.context.project),
            pane: None,
            routes: self.context.config.routes(),
            round: None,
        }
    }

    /// Reads a screen for the next step. `None` if it is the one that this driver read last.
    pub fn read_screen(&mut self, screen: Screen, profiles: &Profiles) -> Option<Fact> {
        let screen = self.recorder.show(screen)?;
        let reader = Reader {
            profiles,
            agent: self.settings.agent(),
            known: Some(self.state.screen()),
            nudge: self.settings.nudge_prompt(),
            zones: &SystemZones,
        };
        Some(Fact::Screen(Box::new(reader.read(screen, sys::wall()))))
    }

    /// The next screen is to be read even if it looks like the last.
    pub fn forget_screen(&mut self) {
        self.recorder.forget_screen();
    }

    pub fn variables(&self) -> Variables {
        self.context.variables(&self.name, &self.settings)
    }

    pub fn record_settings(&self) -> RecordSettings {
        let Context { project, store, .. } = self.context;
        let keys = &self.settings.keys;
        RecordSettings {
            project: project.clone(),
            store: store.clone(),
            name: self.name.clone(),
            ignore: keys.ignore.clone().unwrap_or_default(),
            protect: keys.protect.clone().unwrap_or_default(),
            own_dirs: [store.dir()].into_iter().chain(self.settings.signal_dir()).map(Path::to_owned).collect(),
        }
    }

    pub fn step(&mut self, role: Role, facts: Vec<Fact>) -> Result<SortedEffects> {
        let effects = self.step_with(Access::Update, |_| Some((role, facts)))?;
        Ok(effects.unwrap_or_default())
    }

    /// Brings `state` up to date, and changes nothing.
    pub fn look(&mut self) -> Result<()> {
        self.step_with(Access::Read, |state| Some((Role::Bystander, vec![check_supervisor(state)])))?;
        Ok(())
    }

    /// A step that is only of use if it is saved, such as a pause.
    pub fn order(&mut self, fact: Fact) -> Result<SortedEffects> {
        self.order_from_state(&|_| Ok(fact.clone()))
    }

    /// An order that rests on the state, and so is decided under its lock.
    pub fn order_from_state(&mut self, decide: &dyn Fn(&State) -> Result<Fact>) -> Result<SortedEffects> {
        let mut refusal = None;
        let effects = self.step_with(Access::Update, |state| match decide(state) {
            Ok(fact) => Some((Role::Bystander, vec![check_supervisor(state), fact])),
            Err(error) => {
                refusal = Some(error);
                None
            }
        })?;
        if let Some(error) = refusal {
            return Err(error);
        }
        ensure!(self.saved, "nothing has changed, since {} cannot be saved", self.file.display());
        Ok(effects.unwrap_or_default())
    }
}
