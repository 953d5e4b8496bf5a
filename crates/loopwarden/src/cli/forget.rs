use anyhow::{Context as _, Result, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::step::Fact;

use super::{YES, pause_guard};
use crate::act::worktree::LoopWorktree;
use crate::context::Context;
use crate::drive::Driver;
use crate::notify::deliverer::Deliverers;
use crate::store::document::Access;
use crate::sys::console::print_line;

pub fn main(context: &Context) -> Result<u8> {
    let mut driver = Driver::current(context, Access::Read);
    driver.look()?;
    let store = &context.store;
    let name = &driver.name.clone();
    pause_guard::check(context, name, &driver.state)?;
    ensure!(driver.state.runner().is_none(), "`loopwarden run` holds `{name}`; end it first, with `loopwarden stop`");
    let had_worktree = forget_worktree(context, name);
    if had_worktree && !store.state_file(name).exists() {
        return Ok(YES);
    }
    if store.state_file(name).exists() {
        driver.step(Role::Bystander, vec![Fact::Forgotten])?;
        Deliverers::drain(context);
    }
    store.forget(name).with_context(|| format!("cannot forget the loop `{name}` in {}", store.dir().display()))?;
    let pane = driver.state.supervisor_info().and_then(|info| info.pane.as_ref()?.pinned);
    store.bind_pane(name, pane, None);
    print_line(&format!("{name} is forgotten"));
    Ok(YES)
}

/// Returns whether the loop had one.
fn forget_worktree(context: &Context, name: &LoopName) -> bool {
    let worktree = LoopWorktree::of(&context.store, name, context.config.commands());
    if !worktree.path.exists() {
        return false;
    }
    let path = worktree.path.display();
    match worktree.remove() {
        Ok(()) => print_line(&format!("its worktree {path} and the branch {} are removed", worktree.branch)),
        Err(why) => print_line(&format!("its worktree {path} is kept, with the branch {}: {why:#}", worktree.branch)),
    }
    true
}
