use std::path::Path;

use anyhow::Result;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::state::State;
use loopwarden_core::step::Fact;

use super::answer;
use super::show::find_iteration;
use crate::context::Context;
use crate::drive::Driver;
use crate::drive::report::iteration::running_iteration;
use crate::record::stored::Record;
use crate::record::undo::{Refusal, StoppedPartWay, Undo, take_back};
use crate::store::document::Access;
use crate::sys::console::{print, print_json, warn};
use crate::view;

#[derive(clap::Args)]
pub struct Args {
    /// The iteration
    #[arg(value_name = "N")]
    iteration: u64,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(context: &Context, args: &Args) -> Result<u8> {
    let name = context.meant_loop(Access::Read);
    let iteration = args.iteration;
    let undo = undo(context, &name, iteration).inspect_err(|error| {
        if error.is::<StoppedPartWay>() {
            let what_stays = "the undo stopped part of the way".into();
            note(context, &name, Fact::PartlyUndone { iteration, what_stays });
        }
    })?;
    if args.json {
        print_json(&view::undo::json(&name, iteration, &undo));
    } else {
        print(&view::undo::text(iteration, &undo));
    }
    if let Undo::Done(done) = &undo
        && !done.files.is_empty()
    {
        note(context, &name, Fact::Undone { iteration });
    }
    Ok(answer(matches!(undo, Undo::Done(_))))
}

fn undo(context: &Context, name: &LoopName, iteration: u64) -> Result<Undo> {
    let records = context.store.records(name);
    let record = Record::load(&records, iteration);
    let project = record.as_ref().map_or(&context.project, |record| &record.project);
    if let Some(running) = loop_at_work(context, project) {
        return Ok(Undo::Refused(Refusal::Running(running)));
    }
    if record.is_err() && !records.is_under_way(iteration) {
        // That there is no such iteration is the better explanation.
        find_iteration(context, name, Some(iteration))?;
    }
    take_back(&record?, name, &records, &context.config.commands())
}

/// A loop that is running an iteration in the project.
fn loop_at_work(context: &Context, project: &Path) -> Option<LoopName> {
    let is_at_work = |state: &State| {
        let its_project = state.supervisor_info().and_then(|info| Path::new(&info.project).canonicalize().ok());
        its_project.as_deref() == Some(project) && running_iteration(state).is_some()
    };
    let (name, _) = context.stored_loops().find(|(_, state)| is_at_work(state))?;
    Some(name)
}

fn note(context: &Context, name: &LoopName, fact: Fact) {
    let mut driver = Driver::new(context, name.clone(), context.settings(name));
    if let Err(error) = driver.order(fact) {
        warn!("the undo is not in the journal: {error:#}");
    }
}
