//! What a driver can report.

use serde::{Deserialize, Serialize};

use crate::agent::event::ClientEvent;
use crate::agent::screen::ScreenReading;
use crate::base::ending::EndingKind;
use crate::base::source::Source;
use crate::base::time::Span;
use crate::gate::disk::{DiskFinding, Volume};
use crate::gate::fallback::CommandName;
use crate::gate::memory::MemoryReading;
use crate::gate::quota::Usage;
use crate::gate::survey::Survey;
use crate::gate::unreadable::Subject;
use crate::iteration::{Exit, ProcessFact};
use crate::review::{VerifyRun, WorkEvidence};
use crate::select::{ClosedTask, ParkedTask};
use crate::state::{State, SupervisorInfo};
use crate::watchdog::liveness::FaultScope;

/// One thing seen or done. Traces store facts, so a variant keeps its name and meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// The loop asks whether it may run once more.
    Iteration,
    /// Free space. A `paced` reading is one that nobody asked for; those confirm a recovery once per tick at most.
    Disk {
        volumes: Vec<Volume>,
        paced: bool,
    },
    /// What fills the disk, in answer to [`Effect::Explain`](super::Effect::Explain).
    Diagnosed(Vec<DiskFinding>),
    /// The same as sentences, which is how traces of the first release have it.
    Explained(Vec<String>),
    /// The caller, a hook, has no time to explain the halt that it found.
    ExplainLater,
    /// The user's `reclaim` commands, as they were written.
    ReclaimCommands(Vec<String>),
    /// The one in this place is about to run.
    ReclaimStarts(usize),
    /// Why it failed, if it did.
    ReclaimEnded(Option<String>),
    /// Whether a frozen job keeps those commands from running.
    ReclaimBlocked(bool),
    /// Or why it could not be read. It is `paced` as a reading of the disk is.
    Memory {
        reading: Result<MemoryReading, String>,
        paced: bool,
    },
    /// What any loop has last read of the account that the command in this place uses.
    SharedUsage {
        command: usize,
        usage: Usage,
    },
    Survey(Survey),
    /// The stored state was damaged, and what it said of the disk cannot be trusted.
    StateDamaged {
        detail: String,
    },
    /// What is wrong with something that the loop depends on, or that nothing is.
    Read {
        subject: Subject,
        fault: Option<String>,
    },

    Pause {
        reason: Option<String>,
    },
    /// `watched` lists the paths that are still configured. A halt on any other is forgotten.
    Resume {
        watched: Vec<String>,
    },
    Stop {
        reason: Option<String>,
    },
    /// The `pause` that follows is not the operator's.
    PausedFromInside(String),
    Tell(String),
    /// The agent wants to page its operator.
    Message(String),
    /// Somebody takes this many of the oldest notes in the inbox, to give them to the agent.
    TakeNotes(usize),
    /// A planned restart is wanted.
    Handoff,

    /// The epochs of all of this loop's quiet sentinels.
    Sentinels(Vec<i64>),
    /// The note in the latest sentinel.
    NapReason(String),
    Said(ClientEvent),
    Progress(Source),
    /// A fingerprint of something whose change is progress. Zero is a file that does not exist.
    Stamp {
        source: Source,
        value: u64,
    },
    /// A change that was seen this long ago, while the loop was resting.
    PastStamp {
        source: Source,
        value: u64,
        ago: Span,
    },
    /// The screen. Traces store the text that it was read from instead.
    #[serde(skip)]
    Screen(Box<ScreenReading>),
    /// The pane, process or heartbeat could be probed.
    Present,
    /// Nothing runs in the pane but a shell.
    AtShell,
    Gone(String),
    Unreadable(String),
    /// Where the fault lies, after a [`Gone`](Self::Gone) or an [`Unreadable`](Self::Unreadable) about a pane.
    FaultIn(FaultScope),
    /// The agent's child processes are using the processor.
    BusyChildren,

    /// Who the caller is.
    Supervising(SupervisorInfo),
    /// The watcher no longer watches this loop.
    Unwatched,
    /// Its state is about to be deleted.
    Forgotten,
    /// This observation answers [`Effect::LookAgain`](super::Effect::LookAgain).
    SecondLook,
    /// Somebody has looked for the supervisor's process.
    SupervisorChecked {
        alive: bool,
    },

    /// `run` has started its command. It is `attended` if a person could answer a dialog there.
    Started {
        attended: bool,
    },
    /// The loop's own command, and then its fallbacks.
    Commands(Vec<CommandName>),
    /// The place of the one that the next iteration runs.
    CommandChosen(usize),
    /// The task or lane that the next iteration is for.
    Picked(String),
    /// `run` waits, for this reason.
    NoWork(String),
    /// Why the work that the iteration is doing is no longer its own.
    LeaseLost(String),
    /// `run` has frozen its command on the operator's Ctrl-Z, or has gone on.
    Suspended(bool),
    /// The command itself has exited. What it left behind is being ended, which is no hang.
    Exited,
    /// Who the agent is, and what is out of the hands of `run`.
    Processes(ProcessFact),
    /// The iteration is over, and nothing is known of its work but what `Exit` says.
    Ended(Exit),
    /// Likewise, with its work looked at.
    Judged {
        exit: Exit,
        work: Box<WorkEvidence>,
    },
    /// What the user's check said before the first iteration. `None` if the loop has none.
    Baseline(Option<VerifyRun>),
    /// What the last iteration did to the backlog. `built_for` is its task, if it changed more than that.
    TasksReviewed {
        closed: Vec<ClosedTask>,
        only_backlog_changed: bool,
        built_for: Option<String>,
    },
    /// All the tasks that are parked now.
    Parked(Vec<ParkedTask>),
    /// The changes of this iteration have been taken back.
    Undone {
        iteration: u64,
    },
    /// Why the `after` command failed, if it did.
    AfterEnded(Option<String>),
    /// Likewise, but `what_stays` of that which came with it.
    PartlyUndone {
        iteration: u64,
        what_stays: String,
    },
    /// The last iteration has taken these open tasks out of the backlog.
    TasksDeleted(Vec<String>),
    /// A ref reaches this lost commit again.
    WorkRecovered(String),
    /// `run --once` found the gate closed or no work.
    Skipped(String),
    /// Why `run` is about to exit.
    RunEnds(RunEnd),
    /// `run` is about to exit.
    Finished(String),
    RestartFailed(String),
    /// Something went wrong that changes no verdict, but belongs in the journal.
    Warning(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    pub ending: EndingKind,
    pub reason: String,
    pub exit_code: u8,
    pub iterations: u64,
    /// The night in a line, if it is done.
    pub summary: Option<String>,
    pub nature: EndingNature,
    /// It was a `run --once`.
    pub is_of_timer: bool,
}

/// What an ending means for the operator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndingNature {
    /// By `stop`.
    Stopped,
    /// By a signal that a person or a service manager sends.
    Signalled,
    /// It has run its iterations, and the last went well.
    Counted,
    /// Likewise, but the last went wrong.
    Failing,
    /// It is done, or a page of its own says why it ends.
    Explained,
    /// The work is broken, and `on_broken` is `stop`.
    Broken,
    /// `--until-done` has given up.
    Stuck,
    OutOfTime,
    /// By an error or a lost terminal.
    Unexpected,
}

impl Fact {
    /// Whether saying it again changes nothing, so that a trace can leave the repeats out.
    pub fn is_standing(&self) -> bool {
        match self {
            Self::Survey(survey) => survey.repairs.is_empty(),
            Self::NoWork(_)
            | Self::SharedUsage { .. }
            | Self::Parked(_)
            | Self::Processes(ProcessFact::OrphansSeen(_) | ProcessFact::OrphansSurvive(_))
            | Self::Sentinels(_)
            | Self::NapReason(_)
            | Self::Stamp { .. }
            | Self::Present
            | Self::AtShell
            | Self::Gone(_)
            | Self::Unreadable(_)
            | Self::FaultIn(_)
            | Self::Supervising(_)
            | Self::SupervisorChecked { .. } => true,
            _ => false,
        }
    }

    /// Whether a resting loop can do without a step for this. The watcher knows when a survey has changed.
    pub fn can_wait(&self, state: &State) -> bool {
        match self {
            Self::Screen(screen) => state.screen().is_no_news(screen),
            Self::Survey(_) => true,
            _ => false,
        }
    }

    /// Adds a reading of the disk to the facts of one step.
    pub fn add_disk_reading(facts: &mut Vec<Self>, volumes: Vec<Volume>, paced: bool) {
        // A halt belongs to the iteration that found it, and a tool call is judged by the new reading.
        let place = if facts.first() == Some(&Self::Iteration) { 1 } else { 0 };
        facts.insert(place, Self::Disk { volumes, paced });
    }
}
