//! The job that ends an agent which was left running.

use std::time::Duration;

use loopwarden_core::run::{EndOrphans, JobEnd, JobValue};

use super::run_context::RunContext;
use crate::sys::command::{Commands, JobControl, Variables};
use crate::sys::console::warn;
use crate::sys::orphans;
use crate::sys::signals::SIGTERM;

/// A process with much memory takes a while to die.
const TIME_TO_DIE: Duration = Duration::from_secs(5);

pub fn end(
    run: &RunContext,
    EndOrphans { agent, grace, is_first_try }: &EndOrphans,
    variables: &Variables,
    job: &JobControl,
    commands: &Commands,
) -> JobEnd {
    let nothing = JobEnd::Passed(JobValue::Orphans { ended: Vec::new(), survivors: Vec::new() });
    let Some(tree) = orphans::tree_of(agent) else { return nothing };
    let mut ended = tree.living();
    if ended.is_empty() {
        return nothing;
    }

    // So that a halt freezes it during its grace.
    job.add(&tree);
    tree.signal(SIGTERM);
    tree.wait_until_empty((*grace).into());
    tree.kill();
    job.remove(&tree);
    if *is_first_try
        && let Some(kill) = &run.settings.keys.kill
        && let Err(error) = commands.run(kill, variables, &[])
    {
        warn!("the kill command failed: {error}");
    }

    let survivors = tree.kill_within(TIME_TO_DIE);
    ended.retain(|orphan| survivors.iter().all(|survivor| survivor.who.process != orphan.process));
    JobEnd::Passed(JobValue::Orphans { ended, survivors })
}
