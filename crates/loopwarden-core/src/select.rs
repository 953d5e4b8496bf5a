//! What should the loop work on?
//!
//! A [`Backlog`] says which tasks are ready and a [`Lane`] whether it is open. Together they are the [`Work`] on
//! offer, from which a project's [`Ledger`] of claims and cool-downs leaves one to pick.

mod attempts;
mod backlog;
mod branches;
mod choose;
mod claim;
mod cool_down;
mod lane;
mod ledger;
mod offer;
mod packed;
mod policy;
mod prompt;
mod rank;
mod ranking;
mod remaining;
mod requirements;
mod task;
mod waiting;

pub use self::attempts::{Attempt, Attempts, ClosedTask, ParkedTask};
pub use self::backlog::{Backlog, Order};
pub use self::branches::{FinishedTasks, Worktree};
pub use self::choose::{Candidate, Choice, Pick, Work};
pub use self::claim::{Claim, Holder, Key, Kind, Lease};
pub use self::cool_down::Settlement;
pub use self::lane::{Artifact, Cover, Coverage, Lane};
pub use self::ledger::Ledger;
pub use self::packed::TaskList;
pub use self::policy::SelectPolicy;
pub use self::rank::MEDIUM_RANK;
pub use self::ranking::Ranking;
pub use self::remaining::Remaining;
pub use self::task::{Task, TaskState};
pub use self::waiting::Release;
