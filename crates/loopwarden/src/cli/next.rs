use std::io::{self, BufWriter, Write};

use anyhow::{Context as _, Result};
use loopwarden_core::base::time::Span;
use loopwarden_core::select::{Holder, Key, Ledger, Ranking};

use super::answer;
use super::tasks_flag::{self, TasksFlag};
use crate::config::{Period, Place};
use crate::context::Context;
use crate::drive::work;
use crate::store::document::Access;
use crate::sys;
use crate::sys::console::{self, warn};
use crate::view;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    tasks: TasksFlag,
    /// Also lease the pick for this loop, in the same atomic step
    #[arg(long)]
    claim: bool,
    /// How long the lease lasts [default: 60m]
    #[arg(long, requires = "claim", value_name = "DURATION")]
    ttl: Option<Period>,
    /// List every candidate, not only the first few
    #[arg(long)]
    all: bool,
    /// Print the pick and every other candidate as JSON
    #[arg(long)]
    json: bool,
}

pub fn holder(context: &Context, access: Access) -> Holder {
    context.holder(context.meant_loop(access).as_str())
}

/// With nothing configured, the project's own backlog.
fn with_found_tasks(mut context: Context) -> Result<Context> {
    if !context.config.has_work()
        && let Some(located) = tasks_flag::find(&context)?
    {
        context.config.take_tasks_from(located.path);
    }
    Ok(context)
}

/// A loop that has a `dir` or a worktree in the config reads its own copy of the backlog.
pub fn in_place_of_loop(mut context: Context) -> Result<Context> {
    let name = context.meant_loop(Access::Read);
    let mut keys = context.settings(&name).keys;
    let worktree = context.store.worktree_dir(&name);
    if keys.worktree.take() == Some(true) && worktree.is_dir() {
        keys.dir = Some(Place(worktree));
    }
    let Some(borrowing) = context.borrowing_for(&keys)? else { return Ok(context) };
    context.named_loop = Some(name);
    Ok(context.moved(&borrowing))
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    let context = &in_place_of_loop(with_found_tasks(args.tasks.apply(context)?)?)?;
    let config = &context.config;
    let work = work::gather(config, &context.project, &config.commands())?;
    let mut earlier = None;
    let claims = args.claim && config.has_work();
    let holder = holder(context, if claims { Access::Update } else { Access::Read });
    let ranking = if claims {
        let ttl = args.ttl.map_or(config.ttl(), |ttl| ttl.0);
        context.claims().transact(|ledger| {
            earlier = EarlierClaim::of(&holder, ledger);
            work.claim(ledger, &holder, ttl, &config.select_policy(), sys::wall())
        })?
    } else {
        let ledger = context.claims().read()?;
        work.rank(&ledger, &holder, &config.select_policy(), sys::wall())
    };
    let mut warnings = work.all_warnings(sys::wall());
    if !config.has_work() {
        warnings.push(
            "the config has no [tasks] and no [lane.NAME] to pick from, and no backlog is in the usual places".into(),
        );
    }
    let is_printed = print_choice(&ranking, &warnings, args).is_ok();
    if claims && !is_printed {
        give_back(context, &holder, earlier.as_ref())?;
    }
    Ok(answer(ranking.pick().is_some()))
}

fn print_choice(ranking: &Ranking, warnings: &[String], args: &Args) -> io::Result<()> {
    let mut out = BufWriter::new(console::Stdout);
    if args.json {
        view::choice::write_json(&mut out, ranking, warnings)?;
    } else {
        for warning in warnings {
            warn!("{warning}");
        }
        view::choice::write_text(&mut out, ranking, args.all)?;
    }
    out.flush()
}

/// What the loop held before it claimed again.
struct EarlierClaim {
    key: Key,
    holder: Holder,
    left: Span,
}

impl EarlierClaim {
    fn of(holder: &Holder, ledger: &Ledger) -> Option<Self> {
        let now = sys::wall();
        let held = ledger.held_by(holder, now)?;
        let (key, holder, left) = ledger.live(now).find(|(key, ..)| *key == held)?;
        Some(Self { key: key.clone(), holder: holder.clone(), left })
    }
}

/// Nobody will work on a pick that nobody has seen.
fn give_back(context: &Context, holder: &Holder, earlier: Option<&EarlierClaim>) -> Result<()> {
    let given_back = context.claims().transact(|ledger| {
        ledger.release_all(holder);
        if let Some(EarlierClaim { key, holder, left }) = earlier {
            // Another loop may have taken it since.
            let _ = ledger.claim(key, holder, *left, sys::wall());
        }
    });
    given_back.context("cannot give the claim back")
}
