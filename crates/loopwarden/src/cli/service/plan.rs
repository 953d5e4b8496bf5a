//! Which units the flags and the config call for.

use std::env;

use anyhow::{Result, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Span;

use super::Args;
use crate::cli::cover;
use crate::cli::install::flags;
use crate::context::{Context, Globals};
use crate::setup::install::service::{Purpose, Unit};
use crate::store::document::Access;

/// What a service needs in order to find the same programs, config and state as this shell.
const CARRIED: [&str; 4] = ["PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "TMUX_TMPDIR"];
/// The service manager waits this many times as long as a tick with one slow command takes.
const WATCHDOG_MARGIN: u64 = 4;
/// For what is left once the agent has ended: the record, the claim and the last pages.
const STOP_MARGIN: Span = Span::secs(60);
pub fn units(context: &Context, globals: &Globals, args: &Args, is_removing: bool) -> Result<Vec<Unit>> {
    let project = context.store.default_name(&context.project, Access::Read);
    let program = env::current_exe()?.to_string_lossy().into_owned();
    Planner { context, globals, args, is_removing, project, program }.units()
}

struct Planner<'a> {
    context: &'a Context,
    globals: &'a Globals,
    args: &'a Args,
    is_removing: bool,
    project: LoopName,
    program: String,
}

impl Planner<'_> {
    fn units(&self) -> Result<Vec<Unit>> {
        if let Some(lane) = &self.args.cover {
            return Ok(vec![self.cover_unit(lane)?]);
        }
        if !self.args.command.is_empty() {
            return Ok(vec![self.run_unit(self.globals.name.as_ref())]);
        }
        let units = self.configured_units();
        ensure!(
            !units.is_empty(),
            "there is nothing to start; give the agent's command after `--`, or add a `command` or a [loop.NAME] table to the config"
        );
        Ok(units)
    }

    fn configured_units(&self) -> Vec<Unit> {
        let config = &self.context.config;
        let only = self.globals.name.as_ref();
        let tables: Vec<_> = config.r#loop.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)).collect();
        let mut units = Vec::new();
        for (name, table) in &tables {
            if !table.is_watched() && self.context.settings(name).keys.command.is_some() {
                units.push(self.run_unit(Some(name)));
            }
        }
        if !tables.is_empty() {
            units.push(self.unit("watch", Purpose::Watch, None, &["watch"]));
        } else if config.defaults.command.is_some() || self.is_removing {
            units.push(self.run_unit(only));
        }
        units
    }

    fn cover_unit(&self, lane: &str) -> Result<Unit> {
        let (covered_by, _) = cover::covering(self.context, lane)?;
        ensure!(self.is_removing || !self.args.command.is_empty(), "--cover needs the timer's job; give it after `--`");
        let period = match self.args.every {
            Some(every) => every.0,
            None => covered_by.fresh_for.0.divided_by(2),
        };
        let suffix = format!("cover-{}", LoopName::fit(lane));
        Ok(self.unit(&suffix, Purpose::CoverEvery(period), None, &["cover", lane]))
    }

    fn run_unit(&self, name: Option<&LoopName>) -> Unit {
        let suffix = name.map_or("run".into(), |name| format!("run-{name}"));
        match self.args.every {
            Some(every) => self.unit(&suffix, Purpose::RunEvery(every.0), name, &["run", "--once"]),
            None => self.unit(&suffix, Purpose::Run, name, &["run"]),
        }
    }

    fn unit(&self, suffix: &str, purpose: Purpose, name: Option<&LoopName>, subcommand: &[&str]) -> Unit {
        let mut argv = vec![self.program.clone()];
        argv.extend(subcommand.iter().map(ToString::to_string));
        argv.extend(flags(self.context, &Globals { name: name.cloned(), ..self.globals.clone() }));
        if !self.args.command.is_empty() {
            argv.push("--".into());
            argv.extend_from_slice(&self.args.command);
        }
        let config = &self.context.config;
        let slowest_tick = config.tick() + Span::from(config.command_timeout());
        let kill_grace = Span::from(self.context.settings(name.unwrap_or(&self.project)).kill_grace());
        Unit {
            name: format!("loopwarden-{}-{suffix}", self.project),
            purpose,
            argv,
            dir: self.context.project.to_string_lossy().into(),
            variables: CARRIED.into_iter().filter_map(|name| Some((name, env::var(name).ok()?))).collect(),
            watchdog_timeout: slowest_tick.times(WATCHDOG_MARGIN),
            // The agent gets the grace, and so does a job that is under way.
            stop_timeout: kill_grace.times(2) + STOP_MARGIN,
        }
    }
}
