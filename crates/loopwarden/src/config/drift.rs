//! The keys of a `[[drift]]` table.

use std::path::Path;

use loopwarden_core::base::pattern::Finder;
use serde::Deserialize;

use super::Config;
use super::check::{Fault, fault};
use super::schema::table;
use super::value::{Layer, Place};
use crate::sys::command::CommandLine;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OnDrift {
    Halt,
    Warn,
}

impl Layer for OnDrift {}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a [[drift]] table")]
pub struct DriftTable {
    /// What messages call this number.
    pub name: String,
    /// Where the true number is found.
    pub truth: NumberTable,
    /// Where the number is shown.
    pub shown: NumberTable,
    /// Whether a wrong number in a file is rewritten. Default: `false`.
    #[serde(default)]
    pub repair: bool,
    /// What a mismatch does. Default: the top-level `on_drift`.
    pub on_drift: Option<OnDrift>,
}

impl Layer for DriftTable {
    fn anchor(&mut self, dir: &Path) {
        self.truth.anchor(dir);
        self.shown.anchor(dir);
    }
}

table! {
    /// Where a number is found.
    NumberTable {
        /// The number is a count of these tasks.
        tasks: Option<Tally>,
        /// The number is in this file.
        file: Option<Place>,
        /// The number is in this command's output.
        command: Option<CommandLine>,
        /// The number is the value at this JSON pointer.
        json: Option<String>,
        /// The number is the first group of this pattern's first match.
        pattern: Option<String>,
    }
}

#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Tally {
    Open,
    Ready,
    Active,
    Waiting,
    Decisions,
    Done,
    Total,
}

impl Layer for Tally {}

impl NumberTable {
    fn check(&self, has_tasks: bool) -> Result<(), String> {
        let sources = [self.tasks.is_some(), self.file.is_some(), self.command.is_some()];
        if sources.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Err("give exactly one of tasks, file and command".into());
        }
        if self.tasks.is_some() && (self.json.is_some() || self.pattern.is_some()) {
            return Err("a count of tasks takes no json or pattern".into());
        }
        if self.tasks.is_some() && !has_tasks {
            return Err("this counts tasks, but there is no [tasks] table".into());
        }
        if self.json.is_some() && self.pattern.is_some() {
            return Err("give json or pattern, not both".into());
        }
        if self.json.as_ref().is_some_and(|pointer| !pointer.is_empty() && !pointer.starts_with('/')) {
            return Err("json is a pointer, like \"/loop/iteration\"".into());
        }
        if let Some(pattern) = &self.pattern {
            Finder::new(pattern).map_err(|error| error.0)?;
        }
        Ok(())
    }
}

impl DriftTable {
    fn check(&self, has_tasks: bool) -> Result<(), Fault> {
        if let Err(message) = self.truth.check(has_tasks) {
            return fault(&["truth"], message);
        }
        if let Err(message) = self.shown.check(has_tasks) {
            return fault(&["shown"], message);
        }
        if self.repair && self.shown.file.is_none() {
            return fault(&["repair"], "only a number that is shown in a file can be repaired");
        }
        Ok(())
    }
}

impl Config {
    pub(super) fn check_drift(&self) -> Result<(), Fault> {
        for (index, drift) in self.drift.iter().flatten().enumerate() {
            drift.check(self.has_tasks()).map_err(|fault| fault.within(&["drift", &index.to_string()]))?;
        }
        Ok(())
    }
}
