//! The keys for tasks and lanes.

use std::path::{Path, PathBuf};

use loopwarden_core::base::time::Span;
use loopwarden_core::select::{Order, SelectPolicy};
use serde::{Deserialize, Deserializer, de};

use super::Config;
use super::check::{Fault, fault};
use super::schema::table;
use super::value::{Layer, Length, Period, Place};
use crate::sys::command::CommandLine;

const DEFAULT_TTL: Span = Span::mins(60);

/// It has one source, so it replaces the table beneath it whole.
#[derive(Clone, Default)]
pub struct TasksTable {
    /// `None` if the table only sets the order, for `--tasks`.
    pub source: Option<TaskSource>,
    pub order: Option<Order>,
}

#[derive(Clone)]
pub enum TaskSource {
    /// A file or a directory, and the key that named it. `backlog` finds the format from these.
    File {
        key: &'static str,
        place: Place,
    },
    Command(CommandLine),
}

/// The key whose format is told from the file itself.
pub const ANY_FORMAT: &str = "file";

table! {
    TaskKeys {
        /// A file or folder in any of the known formats, which is told from its place and shape.
        file: Option<Place>,
        /// A directory of Markdown files with YAML front matter, one task each.
        dir: Option<Place>,
        /// A Markdown file of `- [ ] text` lines.
        checklist: Option<Place>,
        /// A JSON file: a list of tasks, an object with one under `backlog`, or one task a line.
        backlog: Option<Place>,
        /// A command that prints the same JSON.
        command: Option<CommandLine>,
        /// `"strict"` never passes over a step, and `"ranked"` picks the best that is ready. Default: by the format.
        #[cfg_attr(test, schemars(with = "super::editor::Order"))]
        order: Option<Order>,
    }
}

impl<'de> Deserialize<'de> for TasksTable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let keys = TaskKeys::deserialize(deserializer)?;
        let file = |key, place: Option<Place>| place.map(|place| TaskSource::File { key, place });
        let sources = [
            file(ANY_FORMAT, keys.file),
            file("dir", keys.dir),
            file("checklist", keys.checklist),
            file("backlog", keys.backlog),
            keys.command.map(TaskSource::Command),
        ];
        let mut given = sources.into_iter().flatten();
        let source = given.next();
        let has_several = given.next().is_some();
        let is_empty = source.is_none() && keys.order.is_none();
        if has_several || is_empty {
            return Err(de::Error::custom("[tasks] takes exactly one of file, dir, checklist, backlog and command"));
        }
        Ok(Self { source, order: keys.order })
    }
}

impl Layer for TasksTable {
    fn anchor(&mut self, dir: &Path) {
        match &mut self.source {
            Some(TaskSource::File { place, .. }) => place.anchor(dir),
            Some(TaskSource::Command(command)) => command.anchor(dir),
            None => {}
        }
    }
}

table! {
    LaneTable {
        /// Of the open lanes, the one with the highest score is picked.
        score: Option<f64>,
        /// What the agent is told when the lane is picked.
        prompt: Option<String>,
        /// A timer that does this work. The lane is unavailable while the timer's artifact is fresh.
        covered_by: Option<CoveredBy>,
        /// The lane is unavailable while this command fails.
        available_if: Option<CommandLine>,
    }
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a table with unit, artifact and fresh_for")]
pub struct CoveredBy {
    /// The timer's name. It is only a label.
    pub unit: Option<String>,
    /// The path or glob of the file that the timer writes.
    pub artifact: String,
    /// How old the artifact may be and still cover the lane.
    pub fresh_for: Period,
    /// Where a relative artifact starts. It is kept apart, since it is never a glob.
    #[serde(skip)]
    pub dir: PathBuf,
}

impl CoveredBy {
    pub fn unit(&self) -> &str {
        self.unit.as_deref().unwrap_or("its timer")
    }
}

impl Layer for CoveredBy {
    fn anchor(&mut self, dir: &Path) {
        self.dir = dir.into();
        if let Some(rest) = self.artifact.strip_prefix("~/")
            && let Some(home) = super::home()
        {
            self.artifact = rest.into();
            self.dir = home;
        }
    }
}

table! {
    SelectorTable {
        /// How long a claim lasts. Default: `"60m"`.
        ttl: Option<Period>,
        /// The rest after a dry pass. It doubles each time. Default: `"30m"`.
        cool_down: Option<Length>,
        /// The longest such rest. Default: `"24h"`.
        max_cool_down: Option<Length>,
        /// What being the last pick costs a lane's score. Default: 2.
        recency_penalty: Option<f64>,
    }
}

impl LaneTable {
    fn check(&self, name: &str) -> Result<(), Fault> {
        if name.is_empty() || name.starts_with('-') || name.contains(char::is_control) {
            return fault(&[], "a lane's name may not be empty, start with `-` or hold a control character");
        }
        if self.score.is_some_and(|score| !score.is_finite()) {
            return fault(&["score"], "this must be an ordinary number");
        }
        if self.covered_by.as_ref().is_some_and(|cover| cover.artifact.is_empty()) {
            return fault(&["covered_by"], "the artifact is empty; name the file that the timer writes");
        }
        Ok(())
    }
}

impl Config {
    pub(super) fn check_work(&self) -> Result<(), Fault> {
        for (name, lane) in &self.lane {
            lane.check(name).map_err(|fault| fault.within(&["lane", name]))?;
        }
        if self.selector.recency_penalty.is_some_and(|penalty| !(0.0..f64::MAX).contains(&penalty)) {
            return fault(&["selector", "recency_penalty"], "this must be a number of 0 or more");
        }
        Ok(())
    }

    pub fn task_source(&self) -> Option<&TaskSource> {
        self.tasks.as_ref()?.source.as_ref()
    }

    /// `None` also for tasks that a command prints.
    pub fn task_file(&self) -> Option<&Path> {
        match self.task_source()? {
            TaskSource::File { place, .. } => Some(&place.0),
            TaskSource::Command(_) => None,
        }
    }

    /// In place of the config's own source. Its order stays.
    pub fn take_tasks_from(&mut self, path: PathBuf) {
        self.tasks.get_or_insert_default().source = Some(TaskSource::File { key: ANY_FORMAT, place: Place(path) });
    }

    pub fn has_tasks(&self) -> bool {
        self.task_source().is_some()
    }

    /// Whether there is anything to pick from.
    pub fn has_work(&self) -> bool {
        self.has_tasks() || !self.lane.is_empty()
    }

    pub fn has_covered_lane(&self) -> bool {
        self.lane.values().any(|lane| lane.covered_by.is_some())
    }

    pub fn has_tripwires(&self) -> bool {
        self.has_work() || self.drift.is_some()
    }

    pub fn select_policy(&self) -> SelectPolicy {
        let set = &self.selector;
        let default = SelectPolicy::default();
        SelectPolicy {
            cool_down: set.cool_down.map_or(default.cool_down, |length| length.0),
            max_cool_down: set.max_cool_down.map_or(default.max_cool_down, |length| length.0),
            recency_penalty: set.recency_penalty.unwrap_or(default.recency_penalty),
        }
    }

    pub fn ttl(&self) -> Span {
        self.selector.ttl.map_or(DEFAULT_TTL, |ttl| ttl.0)
    }
}
