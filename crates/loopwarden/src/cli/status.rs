use anyhow::{Result, bail};
use loopwarden_core::machine::LoopName;

use super::{ERROR, answer};
use crate::config::suggest;
use crate::context::Context;
use crate::drive::snapshot::Snapshot;
use crate::view;
use crate::view::console::{self, say};

#[derive(clap::Args)]
pub struct Args {
    /// Only this loop
    #[arg(value_name = "LOOP", id = "only")]
    pub name: Option<LoopName>,
    /// Print the loops as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(context: &Context, only: Option<LoopName>, args: &Args) -> Result<u8> {
    let mut names = Snapshot::names(context);
    if let Some(name) = only {
        if !names.contains(&name) {
            let remedy = if names.is_empty() {
                "none has run yet".into()
            } else {
                suggest(name.as_str(), names.iter().map(LoopName::as_str))
            };
            bail!("there is no loop `{name}` in {}; {remedy}", context.store.dir().display());
        }
        names = [name].into();
    }
    Ok(show(&Snapshot::of(context, names), args.json))
}

/// Prints the loops, and returns the exit code that they call for.
pub fn show(snapshot: &Snapshot, json: bool) -> u8 {
    snapshot.errors.iter().for_each(|error| say!("error: {error}"));
    if json {
        console::print_json(snapshot);
    } else if !snapshot.loops.is_empty() || snapshot.errors.is_empty() {
        console::print(&view::status::render(snapshot));
    }
    if snapshot.errors.is_empty() { answer(!snapshot.loops.iter().any(|status| status.needs_attention)) } else { ERROR }
}
