//! What `run` is to do, from input that has proved good.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::{quoted, some_of};
use loopwarden_core::gate::quota::ReserveOutlook;

use super::Args;
use crate::backlog;
use crate::command::run::{Plan, Prompt, StartFault, check_program};
use crate::config::{Borrowing, Config, LoopTable, PLACEHOLDER};
use crate::context::Context;
use crate::drive::usage::client_behind;
use crate::probe::disk;
use crate::setup::doctor::command_warnings;
use crate::sys::console::{say, warn};

/// Returns the context with the loop's tasks and `dir` in it. `flags` are moved to that directory too.
pub fn prepare(
    context: &Context,
    name: &LoopName,
    args: Args,
    flags: &mut LoopTable,
) -> Result<(Context, Plan), StartFault> {
    let mut context = args.tasks.apply(context)?;
    let borrowing = context.borrowing_for(&context.own_settings(name, flags.clone()).keys)?;
    if let Some(borrowing) = &borrowing {
        context = context.moved(borrowing);
        borrowing.move_loop(flags);
    }
    let keys = context.own_settings(name, flags.clone()).keys;
    let Args { command, iterations, once, .. } = args;
    let (mut argv, mut dir) = command_and_directory(command, &keys)?;
    if let Some(borrowing) = &borrowing {
        let own_dir = borrowing.borrower.clone();
        if names_a_file(&argv[0]) {
            argv[0] = borrowing.file(&borrowing.lender.join(&argv[0])).into();
        }
        dir = Some(own_dir);
    }
    check_program(&argv[0]).map_err(StartFault::Command)?;
    check_fallbacks(&keys).map_err(StartFault::Command)?;
    check_ending(&context.config, &keys).inspect_err(|_| mention_backlog(&context))?;
    let prompt = read_prompt(&context.config, &keys, &argv)?;
    mention_backlog(&context);
    warn_about_command(&argv, &keys);
    Ok((context, Plan { argv, dir, prompt, iterations, once, tasks_left_out: None }))
}

fn check_fallbacks(keys: &LoopTable) -> Result<()> {
    for fallback in keys.fallback.iter().flatten() {
        check_program(fallback.argv[0].as_ref()).context("a fallback is of no use")?;
    }
    Ok(())
}

fn warn_about_command(argv: &[OsString], keys: &LoopTable) {
    for warning in command_warnings(argv) {
        warn!("{}; {}", warning.problem, warning.remedy);
    }
    let words: Vec<String> = argv.iter().map(|word| word.to_string_lossy().into()).collect();
    if keys.quota_reserve.is_some()
        && let Some(warning) = ReserveOutlook::of_client(client_behind(&words)).warning()
    {
        warn!("{warning}");
    }
}

fn names_a_file(program: &OsString) -> bool {
    program.as_bytes().contains(&b'/')
}

/// The command runs in the same place of the other worktree. A program that only this one has is still found.
pub fn move_command(plan: &mut Plan, borrowing: &Borrowing) -> Result<()> {
    let dir = plan.dir.take().map_or_else(env::current_dir, Ok)?;
    if names_a_file(&plan.argv[0]) {
        plan.argv[0] = borrowing.file(&dir.join(&plan.argv[0])).into();
    }
    let is_in_lender = borrowing.counterpart(&dir).is_some();
    plan.dir = Some(if is_in_lender { borrowing.dir(&dir) } else { borrowing.borrower.clone() });
    Ok(())
}

/// `run` takes no backlog unasked.
fn mention_backlog(Context { config, project, .. }: &Context) {
    if config.has_work() || disk::unreachable(project).is_some() {
        return;
    }
    let found = backlog::search(project).unfinished();
    match &found[..] {
        [] => {}
        [only] => say!("{only} has open tasks; `--tasks {}` would give each iteration one", quoted(&only.shown)),
        several => {
            let names: Vec<&str> = several.iter().map(|located| located.shown.as_str()).collect();
            say!("{} have open tasks; `--tasks PATH` would give each iteration one", some_of(&names));
        }
    }
}

fn command_and_directory(given: Vec<OsString>, keys: &LoopTable) -> Result<(Vec<OsString>, Option<PathBuf>)> {
    if !given.is_empty() {
        return Ok((given, None));
    }
    let Some(configured) = keys.command.clone() else {
        bail!("there is no command to run; give it after `--`, or let `loopwarden init` write one into a config");
    };
    Ok((configured.argv.into_iter().map(Into::into).collect(), Some(configured.dir)))
}

fn check_ending(config: &Config, keys: &LoopTable) -> Result<()> {
    let has_an_end = config.has_tasks() || keys.verify.is_some();
    ensure!(
        has_an_end || keys.until_done != Some(true),
        "--until-done needs something to be done with; give --tasks PATH or --verify CMD"
    );
    Ok(())
}

fn read_prompt(config: &Config, keys: &LoopTable, argv: &[OsString]) -> Result<Prompt> {
    let mut prompt = Prompt::new(keys.prompt_file.as_ref().map(|file| file.0.as_path()))?;
    // A pick is a prompt in itself.
    if prompt.is_empty() && !config.has_work() {
        let mut fallback_words = keys.fallback.iter().flatten().flat_map(|fallback| &fallback.argv);
        ensure!(
            argv.iter().all(|arg| arg != PLACEHOLDER) && fallback_words.all(|word| word != PLACEHOLDER),
            "the command has {PLACEHOLDER}, but there is no prompt; give one in --prompt-file FILE, which must not be empty, or pipe one in"
        );
        if let Some(file) = prompt.file() {
            bail!("the prompt file {} is empty", file.display());
        }
    }
    prompt.deliver(argv, &[])?;
    Ok(prompt)
}
