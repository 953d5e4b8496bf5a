//! What a page can be about.

use serde::{Deserialize, Serialize};

use crate::base::word::display_as_in_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Disk,
    DiskLow,
    Flapping,
    Drift,
    /// A drift that only warns.
    DriftWarning,
    Gridlock,
    /// Gridlock, with a lane still open.
    Decisions,
    TimerQuiet,
    Budget,
    Breaker,
    Unknown,
    Dead,
    NeedsHuman,
    Limited,
    Hung,
    Overdue,
    /// From `notify TEXT`.
    Message,
    /// From `notify --test`.
    Test,
    /// An iteration has broken verify or touched a protected file, and none has mended it.
    Broken,
    LostWork,
    /// An agent cannot be ended, so no other starts.
    Orphan,
    /// A process that the loop started cannot be frozen or ended.
    Survivor,
    Parked,
    /// `--until-done` has only tasks left that need a person.
    Stuck,
    /// A task ticked with nothing built, a test deleted, or work that goes in circles.
    SuspectWork,
    Done,
    /// `run` has ended on an error, a lost terminal or failures.
    Ended,
    /// The project, its repository or the loop's state cannot be read.
    Unreadable,
    /// The `after` command keeps failing.
    After,
    /// A git that was killed has left its `index.lock`.
    StaleLock,
    Memory,
    /// The loop waits, to keep its `quota_reserve`.
    Quota,
    Overage,
    /// Another command has taken over.
    Fallback,
    /// The agent has paused its own loop.
    PausedItself,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing, but nobody has to get up for it.
    #[serde(alias = "info")]
    Notice,
    /// A person is needed, but the loop is doing no harm and can wait.
    #[serde(alias = "page")]
    Warning,
    /// The loop is down.
    #[serde(alias = "error")]
    Critical,
}

/// What a cause belongs to. Loops that meet it in the same place make one page.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scope {
    Loop,
    Volume,
    Project,
    /// The tmux server or the watcher, unless the fault is the pane's own.
    Server,
    Account,
    Machine,
}

impl Cause {
    fn row(self) -> (Severity, Scope) {
        use Severity::{Critical, Notice, Warning};
        match self {
            Self::Disk => (Critical, Scope::Volume),
            Self::DiskLow => (Notice, Scope::Volume),
            Self::Flapping => (Notice, Scope::Volume),
            Self::Drift => (Warning, Scope::Project),
            Self::DriftWarning => (Notice, Scope::Project),
            Self::Gridlock => (Warning, Scope::Project),
            Self::Decisions => (Notice, Scope::Project),
            Self::TimerQuiet => (Notice, Scope::Project),
            Self::Budget => (Warning, Scope::Loop),
            Self::Breaker => (Critical, Scope::Loop),
            Self::Unknown => (Warning, Scope::Server),
            Self::Dead => (Critical, Scope::Server),
            Self::NeedsHuman => (Critical, Scope::Loop),
            Self::Limited => (Notice, Scope::Account),
            Self::Hung => (Critical, Scope::Loop),
            Self::Overdue => (Warning, Scope::Loop),
            Self::Message => (Warning, Scope::Loop),
            Self::Test => (Warning, Scope::Loop),
            Self::Broken => (Warning, Scope::Loop),
            Self::LostWork => (Warning, Scope::Loop),
            Self::Orphan => (Critical, Scope::Loop),
            Self::Survivor => (Warning, Scope::Loop),
            Self::Parked => (Warning, Scope::Loop),
            Self::Stuck => (Warning, Scope::Loop),
            Self::SuspectWork => (Notice, Scope::Loop),
            Self::Done => (Notice, Scope::Loop),
            Self::Ended => (Critical, Scope::Loop),
            Self::StaleLock => (Warning, Scope::Loop),
            Self::Memory => (Critical, Scope::Machine),
            Self::Quota => (Notice, Scope::Loop),
            Self::Overage => (Notice, Scope::Loop),
            Self::PausedItself => (Notice, Scope::Loop),
            Self::Fallback => (Notice, Scope::Loop),
            Self::After => (Warning, Scope::Loop),
            Self::Unreadable => (Warning, Scope::Loop),
        }
    }

    pub fn severity(self) -> Severity {
        self.row().0
    }

    pub(crate) fn scope(self) -> Scope {
        self.row().1
    }

    /// Whether it belongs to the machine, a volume or a project, so that loops which meet it together have met the same thing.
    pub fn is_shared(self) -> bool {
        matches!(self.scope(), Scope::Machine | Scope::Volume | Scope::Project)
    }

    /// Whether it is about the work, which stays as it is when the loop ends.
    pub(crate) fn is_of_the_work(self) -> bool {
        matches!(self, Self::Broken | Self::LostWork | Self::Parked | Self::Stuck | Self::After)
    }

    /// Whether it is about a process that runs on, whatever becomes of the loop.
    pub(crate) fn is_of_a_process(self) -> bool {
        matches!(self, Self::Orphan | Self::Survivor)
    }

    /// A notice is given once. It has no reminders and no resolution.
    pub(crate) fn is_notice(self) -> bool {
        self.severity() == Severity::Notice
    }
}

display_as_in_json!(Cause);

display_as_in_json!(Severity);
