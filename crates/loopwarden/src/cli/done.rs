use anyhow::{Error, Result, anyhow, bail, ensure};
use loopwarden_core::base::time::Span;
use loopwarden_core::select::{Backlog, Holder, Key, Kind, Settlement};

use super::next::{holder, in_place_of_loop};
use super::tasks_flag::TasksFlag;
use super::{NO, YES};
use crate::backlog;
use crate::config::suggest;
use crate::context::Context;
use crate::store::document::Access;
use crate::sys;
use crate::sys::console::{print_json, print_line, say};

#[derive(clap::Args)]
pub struct Args {
    /// The task or lane
    id: String,
    #[command(flatten)]
    tasks: TasksFlag,
    /// All but `productive` start a cool-down
    #[arg(long, default_value = "productive")]
    outcome: Outcome,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Outcome {
    Productive,
    Noop,
    Failed,
    Blocked,
}

/// What this loop has claimed under that id; or else a lane; or else a task.
fn find(context: &Context, id: &str, holder: &Holder, backlog: Result<&Backlog, &Error>) -> Result<Key> {
    let config = &context.config;
    let ledger = context.claims().read()?;
    if let Some(key) = ledger.held_by(holder, sys::wall()).filter(|key| key.id == id) {
        return Ok(key.clone());
    }
    if config.lane.contains_key(id) {
        return Ok(Key { id: id.into(), kind: Kind::Lane });
    }
    let backlog = backlog.map_err(|error| anyhow!("{error:#}"))?;
    ensure!(
        config.has_work() || !backlog.is_empty(),
        "there is no task or lane `{id}`: the config has no [tasks] and no [lane.NAME]"
    );
    if backlog.task(id).is_none() {
        let known = config.lane.keys().chain(backlog.tasks().iter().map(|task| &task.id)).map(String::as_str);
        bail!("there is no task or lane `{id}`; {}", suggest(id, known));
    }
    Ok(Key { id: id.into(), kind: Kind::Task })
}

fn read_backlog(context: &Context, flag: &TasksFlag) -> Result<Backlog> {
    let mut context = flag.apply(context)?;
    if !context.config.has_work()
        && let Some(located) = backlog::search(&context.project).only()?
    {
        context.config.take_tasks_from(located.path);
    }
    let Context { config, project, .. } = in_place_of_loop(context)?;
    Ok(backlog::read(&config, &project, &config.commands())?.backlog)
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    let holder = holder(context, Access::Read);
    // A claim can be settled even while its backlog cannot be read.
    let backlog = read_backlog(context, &args.tasks);
    let key = find(context, &args.id, &holder, backlog.as_ref())?;
    let backlog = backlog.unwrap_or_default();
    let outcome = match args.outcome {
        Outcome::Productive => Settlement::Productive,
        Outcome::Noop => Settlement::Noop,
        Outcome::Failed => Settlement::Failed,
        Outcome::Blocked => Settlement::Blocked,
    };
    let policy = context.config.select_policy().for_work(&key, backlog.order);
    let settled = context.claims().transact(|ledger| {
        let settled = ledger.settle(&key, &holder, outcome, &policy, sys::wall());
        if settled.is_ok() && key.kind == Kind::Task {
            ledger.finished.note(&key.id, &backlog, &holder, true, sys::wall());
        }
        settled
    })?;
    let cool_down = match settled {
        Ok(cool_down) => cool_down,
        Err(rival) => {
            say!("{} cannot settle {}: {rival}", holder.name, key.id);
            return Ok(NO);
        }
    };
    let until = (cool_down > Span::ZERO).then(|| (sys::wall() + cool_down).whole());
    if args.json {
        print_json(
            &serde_json::json!({ "id": key.id, "kind": key.kind, "outcome": outcome, "cools_down_until": until }),
        );
    } else if until.is_some() {
        print_line(&format!("{}: {outcome}; it cools down for {cool_down}", key.id));
    } else {
        print_line(&format!("{}: {outcome}", key.id));
    }
    Ok(YES)
}
