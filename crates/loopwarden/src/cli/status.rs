pub mod scope;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::thread;

use anyhow::{Result, bail};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Span;

use self::scope::{ProjectFlag, Scope};
use super::{ERROR, YES, answer};
use crate::config::suggest;
use crate::context::{Context, Control};
use crate::sys;
use crate::sys::console::{self, say, warn};
use crate::view;
use crate::view::snapshot::Snapshot;

const SLOWEST_REFRESH: Span = Span::secs(2);
const ERROR_LABEL: &str = "error: ";
const MOST_LINES_OF_ERROR: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Explain this loop's verdict
    #[arg(value_name = "LOOP", id = "only")]
    name: Option<LoopName>,
    /// Print the loops as JSON
    #[arg(long)]
    json: bool,
    /// Show it again every tick, until interrupted
    #[arg(long)]
    watch: bool,
    /// Print metrics for node_exporter's textfile collector, and exit 0
    #[arg(long, conflicts_with_all = ["json", "watch"])]
    prometheus: bool,
    #[command(flatten)]
    project: ProjectFlag,
}

/// Every loop, or the one that was asked for.
pub fn names(context: &Context, only: Option<&LoopName>) -> Result<BTreeSet<LoopName>> {
    context.store.check_loops_readable()?;
    let names = Snapshot::names(context);
    let Some(name) = only else { return Ok(names) };
    if !names.contains(name) {
        let remedy = if names.is_empty() {
            "none has run yet".into()
        } else {
            suggest(name.as_str(), names.iter().map(LoopName::as_str))
        };
        bail!("there is no loop `{name}` in {}; {remedy}", context.store.dir().display());
    }
    Ok([name.clone()].into())
}

/// A broken config is one of the snapshot's errors.
fn take_snapshot(scope: &Scope, config_fault: Option<&String>) -> Result<Snapshot> {
    let names = scope.names().inspect_err(|_| warn_of(config_fault))?;
    let mut snapshot = Snapshot::of(&scope.context, names);
    snapshot.selection = scope.selection();
    snapshot.errors.extend(config_fault.cloned());
    Ok(snapshot)
}

fn warn_of(config_fault: Option<&String>) {
    if let Some(fault) = config_fault {
        warn!("{fault}");
    }
}

pub fn main(control: Control, named: Option<&LoopName>, args: &Args) -> Result<u8> {
    let config_fault = control.config_fault.clone();
    let context = &control.for_all_loops();
    let only = args.name.as_ref().or(named);
    let scope = Scope::new(context, only, &args.project)?;
    let take_snapshot = || take_snapshot(&scope, config_fault.as_ref());
    let explains = only.is_some();
    if args.prometheus {
        console::print(&view::metrics::render(&take_snapshot()?));
        warn_of(config_fault.as_ref());
        return Ok(YES);
    }
    if !args.watch {
        return Ok(show(&take_snapshot()?, args.json, explains));
    }
    loop {
        let snapshot = take_snapshot()?;
        let text = if args.json { console::json_line(&snapshot) } else { frame(&snapshot, explains) };
        if !console::try_print(&text) {
            return Ok(YES);
        }
        thread::sleep(context.config.tick().min(SLOWEST_REFRESH).into());
    }
}

/// One showing of `--watch`.
fn frame(snapshot: &Snapshot, explains: bool) -> String {
    let mut text = format!("{}\n", view::local(sys::wall()));
    for error in &snapshot.errors {
        text += &view::layout::hanging(ERROR_LABEL, ERROR_LABEL.len(), error, MOST_LINES_OF_ERROR);
    }
    text += &render(snapshot, explains);
    if io::stdout().is_terminal() { view::layout::repaint(&text) } else { text + "\n" }
}

fn render(snapshot: &Snapshot, explains: bool) -> String {
    match &snapshot.loops[..] {
        [] if !snapshot.errors.is_empty() => String::new(),
        [] => format!("{}\n", snapshot.selection.describe_absence()) + &view::status::outbox(snapshot),
        [only] if explains => view::status::explain(only) + &view::status::outbox(snapshot),
        loops => view::status::table(loops) + &view::status::outbox(snapshot),
    }
}

/// Prints the loops, and returns the exit code that they call for.
pub fn show(snapshot: &Snapshot, as_json: bool, explains: bool) -> u8 {
    for error in &snapshot.errors {
        say!("{ERROR_LABEL}{error}");
    }
    let text = if as_json { console::json_line(snapshot) } else { render(snapshot, explains) };
    console::print(&text);
    if !snapshot.errors.is_empty() {
        return ERROR;
    }
    let needs_attention = snapshot.loops.iter().any(|status| status.needs_attention);
    answer(!needs_attention)
}
