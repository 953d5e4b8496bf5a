//! What is remembered of a loop's own worktree, beside it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use loopwarden_core::base::name::LoopName;
use serde::{Deserialize, Serialize};

use super::{Store, private};

const VERSION: u32 = 1;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct WorktreeOrigin {
    v: u32,
    /// The top of the operator's checkout. It still names the project once the worktree is gone.
    pub checkout: PathBuf,
    /// The ids of the checkout's open tasks that the worktree has had. Its agent may have deleted or reworded them.
    pub given_tasks: BTreeSet<String>,
}

impl WorktreeOrigin {
    pub fn new(checkout: PathBuf, given_tasks: BTreeSet<String>) -> Self {
        Self { v: VERSION, checkout, given_tasks }
    }
}

impl Store {
    fn origin_file(&self, name: &LoopName) -> PathBuf {
        self.dir.join(format!("worktrees/.{name}.json"))
    }

    pub fn worktree_origin(&self, name: &LoopName) -> Option<WorktreeOrigin> {
        let origin: WorktreeOrigin = serde_json::from_slice(&fs::read(self.origin_file(name)).ok()?).ok()?;
        (origin.v == VERSION).then_some(origin)
    }

    /// A loop can work without it, so a failure is ignored.
    pub fn save_worktree_origin(&self, name: &LoopName, origin: &WorktreeOrigin) {
        if self.worktree_origin(name).as_ref() != Some(origin)
            && let Ok(json) = serde_json::to_vec(origin)
            && let Ok(mut file) = private().write(true).create(true).truncate(true).open(self.origin_file(name))
        {
            let _ = file.write_all(&json);
        }
    }

    pub fn forget_worktree(&self, name: &LoopName) {
        let _ = fs::remove_file(self.origin_file(name));
    }
}
