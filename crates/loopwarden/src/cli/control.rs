use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::text::some_of;
use loopwarden_core::state::State;
use loopwarden_core::step::Fact;

use super::{YES, pause_guard};
use crate::config::suggest;
use crate::context::{Context, Control};
use crate::drive::Driver;
use crate::drive::snapshot::Snapshot;
use crate::store::document::Access;
use crate::sys::console::{print_line, warn};

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for `status` and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// A loop may be paused before it has ever run, but among others a new name is more likely a slip.
pub fn addressed_loop(context: &Context) -> Driver<'_> {
    let driver = Driver::current(context, Access::Update);
    let known = Snapshot::names(context);
    if !known.is_empty() && !known.contains(&driver.name) {
        let remedy = suggest(driver.name.as_str(), known.iter().map(LoopName::as_str));
        warn!("`{}` is a new loop; if you meant another, pass --loop: {remedy}", driver.name);
    }
    driver
}

/// Only the operator can lift the pause, and would not know of it.
fn tell_if_paused_from_inside(driver: &mut Driver, reason: Option<&str>) -> Result<()> {
    driver.look()?;
    let has_runner = driver.state.runner().is_some();
    if has_runner && pause_guard::is_inside(driver.context, &driver.name, &driver.state) {
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        driver.order(Fact::PausedFromInside(format!("the agent has paused its own loop{reason}")))?;
    }
    Ok(())
}

pub fn pause(context: &Context, Reason { reason }: Reason) -> Result<u8> {
    let mut driver = addressed_loop(context);
    tell_if_paused_from_inside(&mut driver, reason.as_deref())?;
    driver.order(Fact::Pause { reason })?;
    let running = if driver.state.run.is_running() { "; its current iteration goes on" } else { "" };
    print_line(&format!("{} is paused until `loopwarden resume`{running}", driver.name));
    Ok(YES)
}

pub fn resume(control: Control) -> Result<u8> {
    let is_config_whole = control.config_fault.is_none();
    let context = &control.for_one_loop()?;
    let mut driver = addressed_loop(context);
    driver.look()?;
    pause_guard::check(context, &driver.name, &driver.state)?;
    let mut watched: Vec<String> =
        context.watchlist().paths().iter().map(|path| path.to_string_lossy().into()).collect();
    if is_config_whole {
        free_parked_tasks(context, driver.state.run.last.is_some());
    } else {
        // Only the whole config can tell that a volume is no longer watched, or whose tasks are parked.
        watched.extend(driver.state.disk.troubled_paths().map(str::to_owned));
    }
    let name = driver.name.clone();
    // The operator may have paused it since the look.
    driver.order_from_state(&|state| {
        pause_guard::check(context, &name, state)?;
        Ok(Fact::Resume { watched: watched.clone() })
    })?;
    match &driver.gate().reasons[..] {
        [] => print_line(&format!("{} may run", driver.name)),
        reasons => print_line(&format!("{} is resumed, but still halted: {}", driver.name, reasons.join("; "))),
    }
    Ok(YES)
}

/// A ledger that cannot be reached must not keep the rest of `resume` from working.
fn free_parked_tasks(context: &Context, has_run: bool) {
    // `run --tasks` needs no config.
    if !context.config.has_tasks() && !has_run {
        return;
    }
    let is_gone = |worktree: &str| Path::new(worktree).is_absolute() && !Path::new(worktree).exists();
    match context.claims().transact(|ledger| (ledger.free_parked(), ledger.finished.forget_lost(is_gone))) {
        Ok((freed, lost)) => {
            if !freed.is_empty() {
                print_line(&format!("no longer parked: {}", some_of(&freed)));
            }
            if !lost.is_empty() {
                print_line(&format!(
                    "their worktrees are gone, so only the backlog says if these are done: {}",
                    some_of(&lost)
                ));
            }
        }
        Err(error) => warn!("cannot free the parked tasks: {error:#}"),
    }
}

pub fn stop(context: &Context, Reason { reason }: Reason) -> Result<u8> {
    let mut driver = addressed_loop(context);
    driver.order(Fact::Stop { reason })?;
    let State { supervisor, timing, .. } = &driver.state;
    let has_runner = driver.state.runner().is_some();
    let is_watched = supervisor.as_ref().is_some_and(|supervisor| supervisor.role == Role::Watcher);
    let what = if has_runner { "ends after its current iteration" } else { "is stopped" };
    let caveat = if pause_guard::is_paused(&driver.state) {
        "; it stays paused"
    } else if is_watched {
        "; real progress starts it again, so to hold it, use `loopwarden pause`"
    } else if has_runner && timing.expect_every.is_none() {
        "; if a timer starts it, only `loopwarden pause` holds it"
    } else {
        ", but that will not hold: the next `run` or `gate` call starts it again; to hold it, use `loopwarden pause`"
    };
    print_line(&format!("{} {what}{caveat}", driver.name));
    Ok(YES)
}

#[derive(clap::Args)]
pub struct Restart {
    /// A file for the agent's successor; the restart command finds a copy at $LOOPWARDEN_HANDOFF
    #[arg(long, value_name = "FILE")]
    handoff: Option<PathBuf>,
}

pub fn restart(context: &Context, args: &Restart) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Read);
    driver.look()?;
    let name = driver.name.clone();
    let has_runner = driver.state.runner().is_some();
    // A loop that this config does not know may have its command in another.
    let is_from_other_config = driver.state.supervisor.is_some() && !context.config.r#loop.contains_key(&name);
    let may_have_command = driver.settings.keys.restart.is_some() || is_from_other_config;
    ensure!(
        has_runner || may_have_command,
        "nothing can restart `{name}`: no `run` holds it, and it has no `restart` command in the config"
    );
    if let Some(file) = &args.handoff {
        context
            .store
            .park_handoff(&name, file)
            .with_context(|| format!("cannot park the handoff {}", file.display()))?;
    }
    driver.order(Fact::Handoff)?;
    let how = if has_runner { "by its `run`" } else { "at the next tick of `loopwarden watch`" };
    print_line(&format!("{name} is restarted {how}"));
    Ok(YES)
}
