//! The gridlock tripwire: every unblocked task needs an operator's decision.

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::alert::Cause;
use crate::base::list::name_first;
use crate::base::text::{count, excerpt, some_of};
use crate::base::time::Wall;
use crate::select::{Task, Work};

/// The agent may be able to work out of it, so it refuses no tools.
pub(super) const TRIPWIRE: Tripwire =
    Tripwire::fault(Hold::Gridlock, check, "a decision on one of the tasks, or an open lane");

const MOST_NAMED: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gridlock {
    evidence: String,
    /// With a lane open there is still work to do, so it only warns.
    lane_open: bool,
}

impl Work {
    pub fn broken_tasks(&self) -> Vec<String> {
        self.backlog.broken_ids().take(MOST_NAMED).map(|id| excerpt(id, 80)).collect()
    }

    /// Claims and cool-downs pass by themselves, so they play no part in this.
    pub fn gridlock(&self, now: Wall) -> Option<Gridlock> {
        let backlog = &self.backlog;
        let decisions: Vec<Task> = backlog.each().filter(|task| backlog.awaits_decision(task, now)).collect();
        if decisions.is_empty() || backlog.each().any(|task| backlog.is_ready(&task, now)) {
            return None;
        }
        let lane_open = self.lanes.iter().any(|lane| lane.obstacle(now).is_none());
        Some(Gridlock { evidence: describe(&decisions), lane_open })
    }
}

fn describe(decisions: &[Task]) -> String {
    let named = name_first(decisions, MOST_NAMED, ", ", describe_decision);
    let waiting = count(decisions.len(), "decision");
    format!("gridlock: every unblocked task needs an operator; {waiting} waiting: {named}")
}

fn describe_decision(task: &Task) -> String {
    let id = excerpt(&task.id, 80);
    let question = task.waiting_for.as_deref().unwrap_or(&task.title);
    if question.is_empty() { id } else { format!("{id} ({})", excerpt(question, 80)) }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let survey = &inputs.surveyed.survey;
    let mut findings = Vec::new();
    if let Some(Gridlock { evidence, lane_open }) = &survey.gridlock {
        findings.push(match lane_open {
            true => Finding::new(Level::Warning, evidence).paged_as(Cause::Decisions),
            false => Finding::new(Level::Hold, evidence).paged_as(Cause::Gridlock),
        });
    }
    if let Some(why) = &survey.unreadable {
        findings.push(Finding::new(Level::Warning, why));
    }
    if !survey.broken_tasks.is_empty() {
        let tasks = some_of(&survey.broken_tasks);
        let evidence = format!("these tasks cannot be read, and are never picked: {tasks}");
        findings.push(Finding::new(Level::Warning, evidence));
    }
    findings
}
