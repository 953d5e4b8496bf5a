//! One reading of the drift and gridlock tripwires.

use std::path::Path;
use std::time::{Duration, Instant};

use loopwarden_core::base::text::some_of;
use loopwarden_core::gate::drift::{Comparison, Drift, compare};
use loopwarden_core::gate::survey::Survey;
use loopwarden_core::select::Work;

use super::work;
use crate::act::rewrite;
use crate::config::Config;
use crate::config::drift::{DriftTable, OnDrift};
use crate::config::work::TaskSource;
use crate::probe::drift::Number;
use crate::store::document::Access;
use crate::sys;
use crate::sys::command::Commands;

const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub struct Surveyed {
    pub survey: Survey,
    /// Or why the tasks could not be read.
    pub work: Result<Work, String>,
    /// When a process that stays should take the next one.
    pub next: Instant,
}

/// What one `[[drift]]` table comes to.
enum Checked {
    Agrees,
    Drifts(Drift),
    Repaired(String),
}

/// With [`Access::Read`], a drift that would be repaired is reported as such, and left.
pub fn survey(config: &Config, project: &Path, access: Access, commands: &Commands) -> Surveyed {
    let start = Instant::now();
    let work = work::gather(config, project, commands).map_err(|error| format!("{error:#}"));
    let mut survey = Survey {
        without_tripwires: !config.has_tripwires(),
        project: project.to_string_lossy().into(),
        ..Survey::default()
    };
    match &work {
        Ok(work) => {
            survey.gridlock = work.gridlock(sys::wall());
            survey.broken_tasks = work.broken_tasks();
            survey.quiet_timers = work.quiet_timers(sys::wall());
        }
        Err(why) => survey.unreadable = Some(why.clone()),
    }
    for table in config.drift.iter().flatten() {
        let halts = table.on_drift.or(config.on_drift) != Some(OnDrift::Warn);
        match check_drift(table, halts, &work, access, commands) {
            Checked::Agrees => {}
            Checked::Drifts(drift) => survey.drifts.push(drift),
            Checked::Repaired(evidence) => survey.repairs.push(evidence),
        }
    }
    Surveyed { survey, work, next: start + pause_after(start.elapsed(), config) }
}

/// A command may call a service with a rate limit, and a large backlog must not keep a core busy.
fn pause_after(took: Duration, config: &Config) -> Duration {
    let ticks = if count_commands(config) > 0 { 12 } else { 1 };
    Duration::from(config.tick().times(ticks)).max(took * 20).min(LONGEST_PAUSE)
}

/// How many of the user's commands a survey runs one after another. Those of the lanes run side by side.
pub fn count_commands(config: &Config) -> usize {
    let for_tasks = matches!(config.task_source(), Some(TaskSource::Command(_)));
    let for_lanes = config.lane.values().any(|lane| lane.available_if.is_some());
    let sides = config.drift.iter().flatten().flat_map(|drift| [&drift.truth, &drift.shown]);
    usize::from(for_tasks) + usize::from(for_lanes) + sides.filter(|side| side.command.is_some()).count()
}

fn check_drift(
    table: &DriftTable,
    halts: bool,
    work: &Result<Work, String>,
    access: Access,
    commands: &Commands,
) -> Checked {
    let backlog = work.as_ref().map(|work| &work.backlog);
    let truth = table.truth.read(backlog, commands);
    let shown = table.shown.read(backlog, commands);
    let value = |side: &Result<Number, String>| side.as_ref().map(|number| number.value).map_err(String::clone);
    let (evidence, truth) = match compare(&table.name, &table.shown.place(), value(&truth), value(&shown)) {
        Comparison::Agrees => return Checked::Agrees,
        Comparison::NotFound(evidence) => return Checked::Drifts(Drift { evidence, halts }),
        Comparison::Differs { evidence, truth } => (evidence, truth),
    };

    // A count that leaves out a broken task is no truth to halt on, or to write into a dashboard.
    let broken: Vec<&str> = work.iter().flat_map(|work| work.backlog.broken_ids()).collect();
    if table.truth.tasks.is_some() && !broken.is_empty() {
        let evidence = format!("{evidence}, not counting the unreadable {}", some_of(&broken));
        return Checked::Drifts(Drift { evidence, halts: false });
    }

    let file_to_repair = table.shown.file.as_ref().filter(|_| table.repair);
    let (Ok(shown), Some(file)) = (shown, file_to_repair) else {
        return Checked::Drifts(Drift { evidence, halts });
    };
    if access == Access::Read {
        return Checked::Repaired(format!("{evidence}; it would be repaired"));
    }
    let mut repaired = shown.text.clone();
    repaired.splice(shown.at, truth.to_string().into_bytes());
    match rewrite::replace(&file.0, &shown.text, &repaired) {
        Ok(()) => Checked::Repaired(format!("{evidence}; repaired")),
        Err(error) => {
            Checked::Drifts(Drift { evidence: format!("{evidence}; it could not be repaired: {error}"), halts })
        }
    }
}
