//! A stretch of time: the one Snapshot, and what the journal says led up to it.

pub mod achieved;
mod headline;
pub mod history;
pub mod html;
mod list;
mod picture;
mod sections;
mod summary;
pub mod text;

use std::path::Path;

use loopwarden_core::base::text::{count, excerpt};
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::status::Status;
use serde::Serialize;

use self::history::{History, LoopHistory};
use self::picture::Period;
use super::dated;
use super::snapshot::Snapshot;
use crate::config;

pub const USUAL_PERIOD: &str = "12h";
const SHORTEST_PICTURE: Span = Span::mins(1);
const MOST_ITEMS: usize = 40;
const LONGEST_PATH: usize = 300;

/// As `report --json` prints it.
#[derive(Serialize)]
pub struct Report {
    pub host: String,
    pub from: Wall,
    pub to: Wall,
    pub status: Snapshot,
    #[serde(flatten)]
    pub history: History,
    pub claims: Vec<Claim>,
    pub decisions: Vec<Decision>,
    /// What is wrong with the tasks, each with its place.
    pub backlog_faults: Vec<String>,
    /// Whether the text, the Markdown and the HTML have every list whole, as JSON always does.
    #[serde(skip)]
    pub lists_all: bool,
    /// What a command needs to find this state directory. It is empty, or starts with a space.
    #[serde(skip)]
    pub state_flag: String,
}

#[derive(Serialize)]
pub struct Claim {
    pub id: String,
    #[serde(skip)]
    pub title: Option<String>,
    pub holder: String,
    pub until: Wall,
}

#[derive(Serialize)]
pub struct Decision {
    pub id: String,
    pub title: String,
    pub waiting_for: Option<String>,
}

impl Report {
    pub fn json(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct WithSummary<'a> {
            summary: String,
            #[serde(flatten)]
            report: &'a Report,
        }
        WithSummary { summary: headline::of(self), report: self }
    }

    fn most_items(&self) -> usize {
        if self.lists_all { usize::MAX } else { MOST_ITEMS }
    }

    /// The command that prints this report with every list whole.
    fn command_for_all(&self) -> String {
        format!("loopwarden report --all{} --since {}{}", self.status.selection.flags(), self.from, self.state_flag)
    }

    fn status_of(&self, name: &str) -> Option<&Status> {
        self.status.loops.iter().find(|status| status.name.as_str() == name)
    }

    fn describe_period(&self) -> String {
        let mut text = format!("{} to {} ({})", dated(self.from), dated(self.to), self.to.since(self.from));
        if let Some(start) = self.history.cut_at {
            text += &format!("; the log only goes back to {}", dated(start));
        }
        text
    }

    /// The part of the period that a picture shows: a first hour of use is not squeezed into a corner.
    fn pictured_period(&self) -> Period {
        let first_states = self.history.loops.values().filter_map(|record| record.states.first());
        let start = first_states.map(|(at, _)| *at).min().unwrap_or(self.from);
        Period { from: start.min(self.to - SHORTEST_PICTURE).max(self.from), to: self.to }
    }

    fn incident_count(&self) -> usize {
        self.history.incident_groups().iter().filter(|group| !group[0].is_notice).count()
    }

    fn totals(&self) -> String {
        let total = self.history.total();
        let loops = count(self.history.loops.len(), "loop");
        let mut text = format!("{loops}, {}", count(total.iterations(), "iteration"));
        if !total.outcomes.is_empty() {
            text += &format!(" ({})", total.describe());
        }
        if let Some(cost) = total.cost() {
            text += &format!(", {cost}");
        }
        format!("{text}, {}", count(self.incident_count(), "incident"))
    }

    /// The loops in trouble first.
    fn records(&self) -> Vec<(&str, &LoopHistory)> {
        let mut records: Vec<_> = self.history.loops.iter().map(|(name, record)| (name.as_str(), record)).collect();
        records.sort_by_cached_key(|(name, _)| !self.status_of(name).is_some_and(|status| status.needs_attention));
        records
    }

    /// Likewise, by project. The projects with trouble come first.
    fn projects(&self) -> Vec<Project<'_>> {
        let mut projects: Vec<Project> = Vec::new();
        for (name, record) in self.records() {
            let path = record.achieved.project.as_deref();
            match projects.iter_mut().find(|project| project.path == path) {
                Some(project) => project.loops.push((name, record)),
                None => projects.push(Project { path, loops: vec![(name, record)] }),
            }
        }
        projects
    }
}

struct Project<'a> {
    path: Option<&'a str>,
    loops: Vec<(&'a str, &'a LoopHistory)>,
}

impl Project<'_> {
    fn title(&self) -> String {
        let Some(path) = self.path.map(Path::new) else { return "No known project".into() };
        let in_home = config::home().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
        format!("Project {}", excerpt(&in_home.as_deref().unwrap_or(path).to_string_lossy(), LONGEST_PATH))
    }
}
