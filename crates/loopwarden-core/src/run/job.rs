//! A job is anything slow. It runs off the supervising thread, and ends in one event.

use super::{ClaimRequest, JobTimeouts, Settle, TreeCommand};
use crate::base::time::{Span, Wall};
use crate::gate::disk::DiagnosisRequest;
use crate::gate::survey::Survey;
use crate::iteration::{AgentIdentity, NamedProcess, Survivor};
use crate::review::VerifyFailure;
use crate::review::changes::{Changes, LostWork};
use crate::select::{ClosedTask, ParkedTask, Pick, Remaining, Work};

/// Apart from the user's `kill` command.
const TIME_TO_END_ORPHANS: Span = Span::secs(30);
/// Deleting a large build takes longer than other commands.
const TIME_TO_RECLAIM: Span = Span::mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId(pub(super) u64);

#[derive(Debug)]
pub enum Job {
    EndOrphans(EndOrphans),
    DoneWhen,
    /// Read the tasks, the lanes and the dashboards.
    Survey,
    /// Run the user's `reclaim` command in this place.
    Reclaim(usize),
    Claim(Box<ClaimRequest>),
    /// Renew the claim until cancelled. It fails if the lease is lost.
    KeepLease(HeldClaim),
    /// Look at the work before an iteration, and at whether these commits are still lost.
    LookAtWork(Vec<LostWork>),
    /// Look again, and store what the iteration has changed.
    RecordWork {
        iteration: u64,
    },
    /// Run the user's `progress` command.
    MeasureProgress,
    /// Run the user's check, after an iteration or as the baseline.
    Verify {
        iteration: Option<u64>,
    },
    Undo {
        iteration: u64,
    },
    Launch(Launch),
    TreeCommand(TreeCommand),
    Settle(Box<Settle>),
    /// Run the user's `after` command.
    After,
    /// Find what fills the disk, and run `on_halt`.
    Diagnose(DiagnosisRequest),
}

/// End whatever lives of an agent that no keeper holds.
#[derive(Debug)]
pub struct EndOrphans {
    pub agent: AgentIdentity,
    /// Between SIGTERM and SIGKILL.
    pub grace: Span,
    /// Only the first try runs the user's `kill` command.
    pub is_first_try: bool,
}

#[derive(Clone, Debug)]
pub struct HeldClaim {
    pub pick: Pick,
    /// When it was asked for.
    pub since: Wall,
}

/// What the command is started for.
#[derive(Debug)]
pub struct Launch {
    pub iteration: u64,
    /// Its place among the loop's own command and its fallbacks.
    pub command: usize,
    pub pick: Option<Pick>,
    /// The paragraphs that follow the user's prompt.
    pub additions: Vec<String>,
}

#[derive(Debug)]
pub enum JobEnd {
    Passed(JobValue),
    /// With its exit status and last words, if it was a command.
    Failed(String),
    /// A service did not answer, and may well do so later.
    Unreachable(String),
    TimedOut(Span),
    NotStarted(String),
}

#[derive(Debug)]
pub enum JobValue {
    Nothing,
    Orphans {
        ended: Vec<NamedProcess>,
        survivors: Vec<Survivor>,
    },
    Survey {
        survey: Box<Survey>,
        /// Or why the tasks could not be read.
        work: Result<Box<Work>, String>,
        next_in: Span,
    },
    Claim {
        claimed: Claimed,
        /// What is wrong with the backlog.
        warnings: Vec<String>,
        parked: Vec<ParkedTask>,
        remaining: Remaining,
    },
    Settled {
        closed: Vec<ClosedTask>,
        /// The ids of the open tasks that are gone.
        deleted: Vec<String>,
        parked: Vec<ParkedTask>,
        remaining: Remaining,
    },
    /// `recovered` holds the lost commits that a ref reaches again.
    Look {
        has_uncommitted: bool,
        recovered: Vec<String>,
    },
    Changes(Box<Changes>),
    /// An undo has left this.
    PartlyUndone(String),
    /// A number that stands for what `progress` has printed.
    Measurement(u64),
    /// `not_started` is set too if it failed because its program could not be run.
    Verified {
        failure: Option<VerifyFailure>,
        not_started: Option<String>,
    },
    /// It is `attended` if a person could answer a dialog there.
    Launched {
        attended: bool,
    },
}

#[derive(Debug)]
pub enum Claimed {
    Work(HeldClaim),
    /// For this reason.
    Nothing(String),
}

impl JobEnd {
    /// Why it did not pass, if it did not.
    pub(super) fn failure(&self) -> Option<String> {
        match self {
            Self::Passed(_) => None,
            Self::Failed(why) | Self::Unreachable(why) | Self::NotStarted(why) => Some(why.clone()),
            Self::TimedOut(timeout) => Some(format!("no answer within {timeout}")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum JobKind {
    EndOrphans,
    DoneWhen,
    Survey,
    Reclaim,
    Claim,
    KeepLease,
    LookAtWork,
    RecordWork,
    MeasureProgress,
    Verify,
    Undo,
    Launch,
    TreeCommand(TreeCommand),
    Settle,
    After,
    Diagnose,
}

/// What becomes of a job when `run` is told to end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OnSignal {
    Cancel,
    /// It would leave something half done, so it gets `kill_grace` to finish.
    Hurry,
    /// Ending cleanly depends on it.
    Keep,
}

impl Job {
    pub(super) fn kind(&self) -> JobKind {
        match self {
            Self::EndOrphans(_) => JobKind::EndOrphans,
            Self::DoneWhen => JobKind::DoneWhen,
            Self::Survey => JobKind::Survey,
            Self::Reclaim(_) => JobKind::Reclaim,
            Self::Claim(_) => JobKind::Claim,
            Self::KeepLease(_) => JobKind::KeepLease,
            Self::LookAtWork(_) => JobKind::LookAtWork,
            Self::RecordWork { .. } => JobKind::RecordWork,
            Self::MeasureProgress => JobKind::MeasureProgress,
            Self::Verify { .. } => JobKind::Verify,
            Self::Undo { .. } => JobKind::Undo,
            Self::Launch(_) => JobKind::Launch,
            Self::TreeCommand(command) => JobKind::TreeCommand(*command),
            Self::Settle(_) => JobKind::Settle,
            Self::After => JobKind::After,
            Self::Diagnose(_) => JobKind::Diagnose,
        }
    }
}

impl JobKind {
    pub fn timeout(self, timeouts: &JobTimeouts) -> Span {
        match self {
            Self::DoneWhen | Self::MeasureProgress | Self::After | Self::TreeCommand(_) => timeouts.command,
            Self::EndOrphans => timeouts.command + TIME_TO_END_ORPHANS,
            Self::Survey => timeouts.survey,
            Self::Reclaim => timeouts.command.max(TIME_TO_RECLAIM),
            Self::Claim => timeouts.claims,
            Self::Settle => timeouts.claims + timeouts.command,
            Self::KeepLease => Span(u64::MAX),
            Self::LookAtWork | Self::RecordWork | Self::Undo => timeouts.git,
            Self::Verify => timeouts.verify,
            Self::Launch => timeouts.launch,
            Self::Diagnose => timeouts.diagnosis,
        }
    }

    pub fn on_signal(self) -> OnSignal {
        match self {
            Self::DoneWhen
            | Self::Survey
            | Self::Reclaim
            | Self::Claim
            | Self::LookAtWork
            | Self::MeasureProgress
            | Self::Verify
            | Self::After
            | Self::Diagnose => OnSignal::Cancel,
            Self::Launch | Self::RecordWork | Self::Undo | Self::Settle => OnSignal::Hurry,
            Self::EndOrphans | Self::KeepLease | Self::TreeCommand(_) => OnSignal::Keep,
        }
    }

    /// Whether its processes may be an agent, a build or a test suite, any of which can fill the disk.
    pub fn may_fill_disk(self) -> bool {
        matches!(self, Self::EndOrphans | Self::DoneWhen | Self::MeasureProgress | Self::Verify | Self::After)
    }
}
