//! `run --worktree`.

use anyhow::{Context as _, Result};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::some_of;

use super::plan::move_command;
use crate::act::worktree::LoopWorktree;
use crate::backlog;
use crate::command::run::Plan;
use crate::config::{Borrowing, LoopTable};
use crate::context::Context;
use crate::probe::git::ask;
use crate::sys::console::{say, warn};

/// Makes the loop's worktree if need be, and moves the work there. The prompt file stays the operator's own.
pub fn enter(context: &Context, name: &LoopName, flags: &mut LoopTable, plan: &mut Plan) -> Result<Context> {
    let top = context.top().context("--worktree needs a git repository, and the project is in none")?;
    let commands = context.config.commands();

    let mut worktree = LoopWorktree::of(&context.store, name, commands.clone());
    let is_new = worktree.provide(top, context.config.task_file()).context("cannot make the loop's worktree")?;
    say!("{name}: works on the branch {} in {}", worktree.branch, worktree.path.display());
    if !is_new {
        let lacking = format!("{}..HEAD", worktree.branch);
        let behind = ask(top, &["rev-list", "--count", &lacking, "--"], &commands).unwrap_or_default();
        if behind.parse().is_ok_and(|commits: u64| commits > 0) {
            say!("{name}: that branch lacks {behind} of this checkout's commits, until you merge them into it");
        }
    }

    let borrowing = Borrowing { lender: top.into(), borrower: worktree.path };
    borrowing.move_loop(flags);
    move_command(plan, &borrowing)?;
    let moved = context.moved(&borrowing);
    let missing = if is_new { Vec::new() } else { tasks_missing_in(&moved, context) };
    if !missing.is_empty() {
        warn!(
            "{name}: its worktree's copy of the backlog lacks these open tasks, so it will not do them: {}; add them \
             there, or commit them and run `git merge` there",
            some_of(&missing)
        );
    }
    Ok(moved)
}

/// The ids of the open tasks that only the operator's checkout has.
fn tasks_missing_in(worktree: &Context, checkout: &Context) -> Vec<String> {
    let read = |Context { config, project, .. }: &Context| {
        config.task_file()?;
        Some(backlog::read(config, project, &config.commands()).ok()?.backlog)
    };
    let (Some(theirs), Some(ours)) = (read(worktree), read(checkout)) else { return Vec::new() };
    ours.each().filter(|task| task.state.is_open() && theirs.task(&task.id).is_none()).map(|task| task.id).collect()
}
