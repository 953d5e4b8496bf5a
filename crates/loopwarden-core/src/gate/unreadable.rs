//! The tripwire for what a loop depends on, and cannot be read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Finding, GateInputs, Hold, Level, Tripwire};
use crate::alert::Cause;
use crate::base::text::excerpt;

pub(super) const TRIPWIRE: Tripwire = Tripwire::fault(Hold::Unreadable, check, "its being back, and open to this user");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// The directory in which `run` works.
    Project,
    Repository,
    /// Git's index, when a lock that nobody holds keeps every commit out.
    Index,
    Prompt,
    /// The loop's state file, which may hold a pause or a spent budget.
    State,
    /// The same file, when it can be read and not written.
    Saving,
}

impl Subject {
    /// Each step finds these anew. Only `run` looks at the others.
    fn is_of_step(self) -> bool {
        matches!(self, Self::State | Self::Saving)
    }
}

/// What is wrong with each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unreadable(BTreeMap<Subject, Fault>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Fault {
    why: String,
    /// The reading before this one had failed too.
    is_repeated: bool,
}

impl Unreadable {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, subject: Subject) -> bool {
        self.0.contains_key(&subject)
    }

    /// Returns whether the fault is news.
    pub(crate) fn note(&mut self, subject: Subject, fault: Option<&str>) -> bool {
        let Some(fault) = fault else {
            self.0.remove(&subject);
            return false;
        };
        let is_repeated = self.has(subject);
        self.0.insert(subject, Fault { why: excerpt(fault, 400), is_repeated });
        !is_repeated
    }

    pub(crate) fn begin_step(&mut self) {
        self.0.retain(|subject, _| !subject.is_of_step());
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (subject, Fault { why, is_repeated }) in &inputs.unreadable.0 {
        let paged = |level, evidence: String| Finding::new(level, evidence).paged_as(Cause::Unreadable);
        findings.push(match subject {
            _ if !subject.is_of_step() && !inputs.is_under_run => continue,
            Subject::Project | Subject::State => paged(Level::Hold, why.clone()),
            Subject::Repository if *is_repeated => paged(Level::Warning, format!("{why}; it is not being measured")),
            Subject::Index if *is_repeated => Finding::new(Level::Warning, why).paged_as(Cause::StaleLock),
            Subject::Repository | Subject::Index | Subject::Prompt => Finding::new(Level::Warning, why),
            Subject::Saving if inputs.timing.max_cost.is_none() => continue,
            Subject::Saving => paged(Level::Hold, format!("max_cost cannot be kept: {why}")),
        });
    }
    findings
}
