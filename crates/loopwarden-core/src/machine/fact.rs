//! What a driver can report.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::client::Said;
use super::disk::Volume;
use super::iteration::Ending;
use super::screen::Sight;
use super::supervisor::Post;
use super::time::Span;
use super::tripwire;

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
    Explained(Vec<String>),
    /// The caller, a hook, has no time to explain the halt that it found.
    ExplainLater,
    Survey(tripwire::Survey),
    /// The stored state was damaged, and what it said of the disk cannot be trusted.
    StateDamaged {
        detail: String,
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
    Said(Said),
    Progress(Source),
    /// A fingerprint of something whose change is progress. Zero is a file that does not exist.
    Stamp {
        source: Source,
        value: u64,
    },
    /// A change that was seen this long ago, while the loop [could rest](super::State::can_rest).
    PastStamp {
        source: Source,
        value: u64,
        ago: Span,
    },
    /// The screen. Traces store the text that it was read from instead.
    #[serde(skip)]
    Screen(Box<Sight>),
    /// The pane, process or heartbeat could be probed.
    Present,
    /// Nothing runs in the pane but a shell.
    AtShell,
    Gone(String),
    Unreadable(String),
    /// The agent's child processes are using the processor.
    BusyChildren,

    /// Who the caller is.
    Supervising(Post),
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
    Ended(Ending),
    /// `run --once` found the gate closed or no work.
    Skipped(String),
    /// `run` is about to exit.
    Finished(String),
    RestartFailed(String),
    /// Something went wrong that changes no verdict, but belongs in the journal.
    Warning(String),
}

impl Fact {
    /// Whether saying it again changes nothing, so that a trace can leave the repeats out.
    pub fn is_standing(&self) -> bool {
        use Fact::*;
        if let Survey(survey) = self {
            return survey.repairs.is_empty();
        }
        matches!(
            self,
            NoWork(_)
                | Sentinels(_)
                | NapReason(_)
                | Stamp { .. }
                | Present
                | AtShell
                | Gone(_)
                | Unreadable(_)
                | Supervising(_)
                | SupervisorChecked { .. }
        )
    }
}

/// Where a sign of life came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Output,
    Beat,
    Heartbeat,
    WorkTree,
    Client,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Output => "new output",
            Self::Client => "work reported by the client",
            Self::Beat => "a beat",
            Self::Heartbeat => "a heartbeat",
            Self::WorkTree => "a change in the work tree",
        })
    }
}
