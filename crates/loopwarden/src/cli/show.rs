use std::fs;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::plain;

use super::{YES, status};
use crate::context::Context;
use crate::drive::report::iteration::{Lookup, look_up};
use crate::record::diff::unified_diff;
use crate::record::stored::Record;
use crate::store::document::Access;
use crate::sys::console::{print, print_json};
use crate::view::show::{IterationEvent, Logs, ShownIteration};
use crate::view::stream::readable_log;

#[derive(clap::Args)]
pub struct Args {
    /// The iteration [default: the last that was not skipped]
    #[arg(value_name = "N")]
    iteration: Option<u64>,
    /// Print what it changed, as a unified diff
    #[arg(long)]
    diff: bool,
    /// Print the agent's output, and then that of verify
    #[arg(long)]
    log: bool,
    /// With --log, leave a client's JSON stream as it is
    #[arg(long, requires = "log")]
    raw: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    let name = context.meant_loop(Access::Read);
    let event = find_iteration(context, &name, args.iteration)?;
    let iteration = event.iteration;
    let records = context.store.records(&name);
    let record = Record::load(&records, iteration);
    let copies = records.overwritten_dir(iteration);
    let mut shown = ShownIteration::new(name.clone(), event, &record, records.is_undone(iteration), copies);
    if args.diff {
        shown.diff = Some(unified_diff(&record?, &records, &context.config.commands())?);
    }
    if args.log {
        let log = read_log(&context.store.output_log_path(&name, iteration));
        let log = if args.raw || args.json { log } else { log.as_deref().map(readable_log) };
        let verify_log = read_log(&context.store.verify_log_path(&name, iteration));
        ensure!(log.is_some() || verify_log.is_some(), "the log of iteration {iteration} is not kept");
        shown.logs = Some(Logs { log, verify_log });
    }

    if args.json {
        print_json(&shown);
    } else if args.diff || args.log {
        print(&plain(shown.diff.as_deref().unwrap_or_default()));
        print(&shown.logs.as_ref().map(Logs::text).unwrap_or_default());
    } else {
        print(&shown.text());
    }
    Ok(YES)
}

fn read_log(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(file).ok()?).into())
}

/// What the journal says of the iteration that is `wanted`, or else of the last.
pub fn find_iteration(context: &Context, name: &LoopName, wanted: Option<u64>) -> Result<IterationEvent> {
    context.store.check_journal_readable()?;
    let Lookup { found, skipped, last } = look_up(context, name, wanted);
    if let Some(event) = found {
        return Ok(event);
    }
    status::names(context, Some(name))?;
    match (wanted, skipped, last) {
        (Some(wanted), Some(skip), _) => {
            bail!("iteration {wanted} of `{name}` was skipped: {}", skip.reason.unwrap_or_default())
        }
        (Some(wanted), _, Some(last)) => bail!("`{name}` has no iteration {wanted}; the last that has ended is {last}"),
        _ => bail!("no iteration of `{name}` has ended yet"),
    }
}
