//! Which loops a view is about.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use loopwarden_core::base::name::LoopName;

use super::names;
use crate::context::Context;
use crate::drive::report::project;
use crate::view::snapshot::Selection;

#[derive(clap::Args)]
pub struct ProjectFlag {
    /// Show only one project's loops: this one's, or those of the project in DIR
    #[arg(long, value_name = "DIR")]
    project: Option<Option<PathBuf>>,
}

pub struct Scope<'a> {
    pub context: Context,
    only: Option<&'a LoopName>,
    is_one_project: bool,
}

impl<'a> Scope<'a> {
    pub fn new(context: &Context, only: Option<&'a LoopName>, flag: &ProjectFlag) -> Result<Self> {
        let context = project::enter(context, flag.project.as_ref().and_then(Option::as_deref))?;
        Ok(Self { context, only, is_one_project: flag.project.is_some() })
    }

    /// Those that exist now.
    pub fn names(&self) -> Result<BTreeSet<LoopName>> {
        let names = names(&self.context, self.only)?;
        if !self.is_one_project {
            return Ok(names);
        }
        let own = project::loops(&self.context);
        if let Some(name) = self.only {
            ensure!(own.contains(name), "`{name}` is not a loop of the project {}", self.context.project.display());
        }
        Ok(&names & &own)
    }

    pub fn selection(&self) -> Selection {
        match self.only {
            Some(name) => Selection::Loop(name.clone()),
            None if self.is_one_project => Selection::Project(self.context.project.clone()),
            None => Selection::All,
        }
    }
}
