//! `run --worktree`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::some_of;
use loopwarden_core::select::Task;

use super::plan::move_command;
use crate::act::worktree::LoopWorktree;
use crate::backlog;
use crate::command::run::Plan;
use crate::config::{Borrowing, LoopTable};
use crate::context::Context;
use crate::probe::git::ask;
use crate::store::worktree::WorktreeOrigin;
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
    let open = task_ids(context, |task| task.state.is_open());
    let mut known = task_ids(&moved, |_| true);
    if !is_new && let Some(origin) = context.store.worktree_origin(name) {
        known.extend(origin.given_tasks);
    }
    context.store.save_worktree_origin(name, &WorktreeOrigin::new(top.into(), &open & &known));
    plan.tasks_left_out = describe_left_out(&open - &known, &borrowing.borrower);
    if let Some(left_out) = &plan.tasks_left_out {
        warn!("{name}: {left_out}");
    }
    Ok(moved)
}

/// There are none for a backlog that a command prints, of which a worktree has no copy.
fn task_ids(Context { config, project, .. }: &Context, is_wanted: impl Fn(&Task) -> bool) -> BTreeSet<String> {
    let read = config.task_file().and_then(|_| backlog::read(config, project, &config.commands()).ok());
    read.iter().flat_map(|read| read.backlog.each()).filter(is_wanted).map(|task| task.id).collect()
}

fn describe_left_out(ids: BTreeSet<String>, worktree: &Path) -> Option<String> {
    if ids.is_empty() {
        return None;
    }
    Some(format!(
        "these open tasks are only in your checkout: {}; add them to the backlog in {}, or use another --loop",
        some_of(&Vec::from_iter(ids)),
        worktree.display()
    ))
}
