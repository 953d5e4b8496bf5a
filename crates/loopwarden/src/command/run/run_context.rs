//! What the jobs of one `run` share, and the jobs that run the user's commands.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context as _, Result};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::run::{JobEnd, JobValue, Launch, TasksBefore, TreeCommand};
use loopwarden_core::step::Event;
use xxhash_rust::xxh3::xxh3_64;

use super::launch::{Launched, launch};
use super::review::Configured;
use super::{Plan, Prompt};
use crate::config::Settings;
use crate::context::Context;
use crate::drive::Driver;
use crate::drive::survey::{Surveyed, survey};
use crate::probe::index_lock;
use crate::record::WorkRecorder;
use crate::store::document::Access;
use crate::sys::command::{CommandLine, Commands, Variables};
use crate::sys::console::{self, say, warn};
use crate::sys::locked;
use crate::sys::private_tmp::PrivateTmp;
use crate::view::event;

pub struct RunContext {
    pub context: Context,
    pub name: LoopName,
    pub settings: Settings,
    pub work: Mutex<WorkMemory>,
    pub tasks_before: Mutex<TasksBefore>,
    argv: Vec<OsString>,
    dir: Option<PathBuf>,
    prompt: Mutex<Prompt>,
}

pub struct WorkMemory {
    pub recorder: WorkRecorder,
    /// Another loop worked in the same tree when this iteration began.
    pub was_shared: bool,
    /// When this iteration began. `None` if the config could not be read.
    pub configured: Option<Configured>,
}

/// What the `after` command is told.
#[derive(Default)]
pub struct EndedIteration {
    /// Its line in the journal.
    pub event: String,
    pub variables: Variables,
}

pub fn tree_command(settings: &Settings, which: TreeCommand) -> Option<&CommandLine> {
    match which {
        TreeCommand::Freeze => settings.keys.freeze.as_ref(),
        TreeCommand::Thaw => settings.keys.thaw.as_ref(),
        TreeCommand::Kill => settings.keys.kill.as_ref(),
    }
}

fn end_of_command(result: io::Result<JobValue>) -> JobEnd {
    match result {
        Ok(value) => JobEnd::Passed(value),
        Err(error) if error.kind() == ErrorKind::Other => JobEnd::Failed(error.to_string()),
        Err(error) => JobEnd::NotStarted(error.to_string()),
    }
}

fn run_command(line: Option<&CommandLine>, variables: &Variables, commands: &Commands) -> JobEnd {
    let Some(line) = line else { return JobEnd::NotStarted("it is not set".into()) };
    end_of_command(commands.run(line, variables, &[]).map(|()| JobValue::Nothing))
}

fn fault_of_directory(dir: &Path) -> Option<String> {
    let error = fs::read_dir(dir).err()?;
    Some(match error.kind() {
        ErrorKind::NotFound => format!("the project's directory {} has been moved or deleted", dir.display()),
        _ => format!("cannot read the project's directory {}: {error}", dir.display()),
    })
}

impl RunContext {
    pub fn new(driver: &Driver, Plan { argv, dir, prompt, .. }: Plan) -> Self {
        let recorder = WorkRecorder::new(driver.record_settings());
        Self {
            work: Mutex::new(WorkMemory { recorder, was_shared: false, configured: None }),
            tasks_before: Mutex::default(),
            context: driver.context.clone(),
            name: driver.name.clone(),
            settings: driver.settings.clone(),
            argv,
            // By its path, since a directory that is deleted and made again is not the one that we are in.
            dir: dir.or_else(|| env::current_dir().ok()),
            prompt: Mutex::new(prompt),
        }
    }

    pub fn check_done(&self, variables: &Variables, commands: &Commands) -> JobEnd {
        locked(&self.work).recorder.forget_look();
        run_command(self.settings.keys.done_when.as_ref(), variables, commands)
    }

    pub fn run_after(&self, ended: EndedIteration, mut variables: Variables, commands: &Commands) -> JobEnd {
        let Some(line) = &self.settings.keys.after else { return JobEnd::NotStarted("it is not set".into()) };
        locked(&self.work).recorder.forget_look();
        variables.extend(ended.variables);
        end_of_command(commands.run(line, &variables, ended.event.as_bytes()).map(|()| JobValue::Nothing))
    }

    pub fn reclaim(&self, place: usize, variables: &Variables, commands: &Commands) -> JobEnd {
        locked(&self.work).recorder.forget_look();
        run_command(self.context.config.disk.reclaim.iter().flatten().nth(place), variables, commands)
    }

    pub fn run_tree_command(&self, which: TreeCommand, variables: &Variables, commands: &Commands) -> JobEnd {
        run_command(tree_command(&self.settings, which), variables, commands)
    }

    pub fn survey(&self, commands: &Commands) -> JobEnd {
        let Context { config, project, .. } = &self.context;
        let Surveyed { mut survey, work, next } = survey(config, project, Access::Update, commands);
        survey.project_fault = [project].into_iter().chain(&self.dir).find_map(|dir| fault_of_directory(dir));
        survey.stale_lock = index_lock::stale(project);
        let refreshed = locked(&self.prompt).refresh();
        survey.prompt_fault = refreshed.err().map(|error| format!("{error:#}; its last text is used"));
        let next_in = next.saturating_duration_since(Instant::now()).into();
        JobEnd::Passed(JobValue::Survey { survey: Box::new(survey), work: work.map(Box::new), next_in })
    }

    pub fn measure_progress(&self, variables: &Variables, commands: &Commands) -> JobEnd {
        let Some(progress) = &self.settings.keys.progress else { return JobEnd::NotStarted("it is not set".into()) };
        locked(&self.work).recorder.forget_look();
        let output = commands.output(progress, variables);
        end_of_command(output.map(|output| JobValue::Measurement(xxh3_64(&output))))
    }

    pub fn launch(
        &self,
        Launch { iteration, command, pick, mut additions }: Launch,
        mut variables: Variables,
    ) -> Result<Launched> {
        variables.push(("LOOPWARDEN_ITERATION", iteration.to_string().into()));
        if let Some(pick) = &pick {
            variables.push(("LOOPWARDEN_PICK", pick.key.id.clone().into()));
            variables.push(("LOOPWARDEN_PICK_KIND", pick.key.kind.to_string().into()));
        }
        if let Some(handoff) = self.context.store.take_handoff(&self.name) {
            let text = fs::read(&handoff).unwrap_or_default();
            additions.push(format!("A handoff from the previous iteration:\n{}", String::from_utf8_lossy(&text)));
            variables.push(("LOOPWARDEN_HANDOFF", handoff.into()));
        }
        let argv = self.command_in_place(command);
        let delivery = locked(&self.prompt).deliver(&argv, &additions)?;
        let private_tmp = self.make_private_tmp()?;

        // Said before the start, so that it comes before the command's first line.
        let start = Event::Start { iteration, pick: pick.map(|pick| pick.key.id) };
        say!("{}: {}", self.name, event::describe(&start));
        console::flush();
        let launched = launch(delivery, self.dir.as_deref(), variables, self.settings.keys.kill.as_ref(), private_tmp)?;
        self.context.store.records(&self.name).mark_under_way(iteration);
        Ok(launched)
    }

    fn command_in_place(&self, place: usize) -> Vec<OsString> {
        let fallbacks = self.settings.keys.fallback.as_deref().unwrap_or_default();
        match place.checked_sub(1).and_then(|index| fallbacks.get(index)) {
            Some(fallback) => fallback.argv.iter().map(Into::into).collect(),
            None => self.argv.clone(),
        }
    }

    fn make_private_tmp(&self) -> Result<Option<PathBuf>> {
        if self.settings.keys.private_tmp != Some(true) {
            return Ok(None);
        }
        let private_tmp = PrivateTmp::of(&self.context.store.state_file(&self.name));
        if let Err(error) = private_tmp.remove_all() {
            warn!("cannot remove the TMPDIR of an earlier iteration: {error}");
        }
        private_tmp.create().map(Some).context("cannot make a TMPDIR for the iteration")
    }
}
