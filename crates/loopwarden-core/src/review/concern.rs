//! Something that an iteration did, and that a person should know of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::changes::LostWork;
use crate::base::list::name_first;
use crate::base::text::{count, excerpt, quoted};
use crate::base::time::Wall;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub iteration: u64,
    pub at: Wall,
    pub kind: ConcernKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    LostWork(LostWork),
    /// `original` stands for the content that would mend it.
    ProtectedFile {
        path: String,
        original: u64,
        is_deleted: bool,
    },
    /// It closed a task, and changed nothing but the backlog.
    ClosedWithoutWork {
        task: String,
    },
    /// It took open tasks out of the backlog, and did not tick them.
    DeletedTasks {
        tasks: String,
    },
    /// `made_it_pass` is whether the check failed before and passes now.
    DeletedTest {
        path: String,
        made_it_pass: bool,
    },
    /// The check passes again, and nothing but tests has changed.
    FixedByEditingTests {
        path: String,
    },
    /// It is the second in a row to return the work to an earlier state.
    Circling,
}

impl ConcernKind {
    /// It may have been the right thing to do, so it is a notice and wakes nobody.
    pub(crate) fn is_suspicion(&self) -> bool {
        !matches!(self, Self::LostWork(_) | Self::ProtectedFile { .. })
    }

    pub(super) fn protected_path(&self) -> Option<&str> {
        if let Self::ProtectedFile { path, .. } = self { Some(path) } else { None }
    }

    pub(super) fn lost_work(&self) -> Option<&LostWork> {
        if let Self::LostWork(lost) = self { Some(lost) } else { None }
    }
}

impl LostWork {
    /// It touches neither the work tree nor the current branch.
    pub(crate) fn recovery_command(&self) -> String {
        let short = self.head.get(..8).unwrap_or(&self.head);
        match self.repository.as_str() {
            "" => format!("git branch lost-{short} {}", self.head),
            repository => format!("git -C {} branch lost-{short} {}", quoted(&excerpt(repository, 200)), self.head),
        }
    }
}

/// What follows "iteration 7".
impl fmt::Display for LostWork {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let was = match &self.branch {
            Some(branch) => format!("the deleted branch {} was at {}", excerpt(branch, 200), self.head),
            None => format!("HEAD was {}", self.head),
        };
        let command = self.recovery_command();
        if self.is_erased {
            return write!(
                f,
                "erased earlier commits, as by deleting the repository and making it anew; {was}, and `{command}` \
                 brings it back once it is fetched from a clone or a backup"
            );
        }
        let commits = count(self.commits, "earlier commit");
        write!(f, "dropped {commits} and their content; {was}, and `{command}` brings it back")
    }
}

/// What follows "iteration 7".
impl fmt::Display for ConcernKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LostWork(lost) => lost.fmt(f),
            Self::ProtectedFile { path, is_deleted, .. } => {
                let verb = if *is_deleted { "deleted" } else { "changed" };
                write!(f, "{verb} the protected file {}", excerpt(path, 200))
            }
            Self::ClosedWithoutWork { task } => {
                write!(f, "ticked the task {task}, and changed nothing but the backlog")
            }
            Self::DeletedTasks { tasks } => write!(f, "deleted open tasks, and did not tick them: {tasks}"),
            Self::DeletedTest { path, made_it_pass } => {
                let effect = if *made_it_pass { ", and verify passes again without it" } else { "" };
                write!(f, "deleted the test file {}{effect}", excerpt(path, 200))
            }
            Self::FixedByEditingTests { path } => {
                write!(f, "made verify pass by changing only tests, such as {}", excerpt(path, 200))
            }
            Self::Circling => {
                f.write_str("put the work back to an earlier state, as did the one before: it goes in circles")
            }
        }
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "iteration {} {}", self.iteration, self.kind)
    }
}

/// The reason of an iteration that has touched these protected files, of which there is at least one.
pub(super) fn describe_damage(damage: &[ConcernKind]) -> String {
    const MOST_NAMED: usize = 3;
    format!("it {}", name_first(damage, MOST_NAMED, ", ", ConcernKind::to_string))
}
