//! What the core's runner is told of the command line and the config.

use std::path::PathBuf;
use std::time::Duration;

use loopwarden_core::agent::clients::client_of;
use loopwarden_core::base::text::{excerpt, mask};
use loopwarden_core::base::time::Span;
use loopwarden_core::gate::fallback::CommandName;
use loopwarden_core::run::{JobTimeouts, RunPlan, TreeCommand};

use super::Plan;
use super::run_context::tree_command;
use crate::command::hook::secrets_in_environment;
use crate::config::work::TaskSource;
use crate::drive::usage::Account;
use crate::drive::{Driver, survey};
use crate::sys::command::CommandLine;
use crate::sys::{console, keeper};

/// For the part of a job that has no deadline of its own, such as reading files on a mount that has hung.
const UNTIMED_WORK: Duration = Duration::from_secs(120);
/// Longer than etcd or a lock on the ledger is waited for.
const CLAIMS_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_COMMAND: usize = 200;

pub fn run_plan(driver: &Driver, plan: &Plan) -> RunPlan {
    let Driver { context, settings, .. } = driver;
    let config = &context.config;
    let command = config.command_timeout();
    let timeouts = JobTimeouts {
        command: command.into(),
        survey: Span::from(command).times(survey::count_commands(config) as u64) + UNTIMED_WORK.into(),
        claims: CLAIMS_TIMEOUT.into(),
        git: UNTIMED_WORK.into(),
        verify: settings.verify_timeout(),
        launch: (keeper::START_TIMEOUT + UNTIMED_WORK).into(),
        diagnosis: (config.explain_within() + command + UNTIMED_WORK).into(),
    };
    let mut tree_commands = vec![TreeCommand::Freeze, TreeCommand::Thaw, TreeCommand::Kill];
    tree_commands.retain(|which| tree_command(settings, *which).is_some());
    RunPlan {
        iterations: plan.iterations,
        once: plan.once,
        commands: name_commands(driver),
        reclaim: config.disk.reclaim.iter().flatten().map(for_journal).collect(),
        has_done_when: settings.keys.done_when.is_some(),
        until_done: settings.keys.until_done.unwrap_or(false),
        tasks_left_out: plan.tasks_left_out.clone(),
        verify: settings.keys.verify.as_ref().map(CommandLine::as_written),
        on_broken: settings.keys.on_broken.unwrap_or_default(),
        max_attempts: settings.max_attempts(),
        has_after_command: settings.keys.after.is_some(),
        has_tasks_command: matches!(config.task_source(), Some(TaskSource::Command(_))),
        has_progress_command: settings.keys.progress.is_some(),
        has_work: config.has_work(),
        tree_commands,
        kill_grace: settings.kill_grace().into(),
        timeouts,
        shows_countdown: console::is_live(),
    }
}

fn for_journal(command: &CommandLine) -> String {
    excerpt(&mask(&command.as_written(), &secrets_in_environment()), LONGEST_COMMAND)
}

fn name_commands(driver: &Driver) -> Vec<CommandName> {
    let commands = &driver.commands;
    let name = |(argv, account): (&Vec<String>, &Option<Account>)| {
        let file_name = argv[0].rsplit('/').next().unwrap_or_default();
        let program = client_of(argv).map_or(file_name, |client| client.name);
        let command = CommandLine { argv: argv.clone(), dir: PathBuf::new() };
        // A lone command is not recorded, since its arguments may hold a prompt.
        let line = if commands.len() > 1 { for_journal(&command) } else { String::new() };
        CommandName { program: excerpt(program, LONGEST_COMMAND), line, account: account.map(|account| account.id) }
    };
    commands.iter().zip(driver.accounts()).map(name).collect()
}
