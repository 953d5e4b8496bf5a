//! The processes of `run` that are, or may come to be, out of its hands.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::list::name_first;
use crate::base::process::Process;
use crate::base::text::excerpt;

const MOST_STORED: usize = 20;
const MOST_NAMED: usize = 3;
const LONGEST_NAME: usize = 32;

/// Enough to find an agent's processes once its `run` and its keeper are gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentIdentity {
    pub run: Process,
    /// A pid and a start time mean nothing after a reboot.
    pub boot: u64,
    /// It is in the environment of the command, and so of what that starts.
    pub mark: String,
    /// The command itself, once it has started.
    pub leader: Option<Process>,
}

impl AgentIdentity {
    pub fn new(run: Process, boot: u64) -> Self {
        let mark = format!("{}-{}-{boot:x}", run.pid, run.started);
        Self { run, boot, mark, leader: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamedProcess {
    pub process: Process,
    pub name: String,
}

impl fmt::Display for NamedProcess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pid {} ({})", self.process.pid, excerpt(&self.name, LONGEST_NAME))
    }
}

/// A process that runs on, though it was to be frozen or killed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Survivor {
    pub who: NamedProcess,
    pub cause: SurvivalCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SurvivalCause {
    NotPermitted,
    OutlivesKill,
}

impl fmt::Display for Survivor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.cause {
            SurvivalCause::NotPermitted => "cannot be signalled: not permitted, as for another user's process",
            SurvivalCause::OutlivesKill => "outlives SIGKILL: it is stuck in the kernel",
        };
        write!(f, "{} {cause}", self.who)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessFact {
    /// It is stored before the command starts, so that no moment is left in which a kill would lose the agent.
    AgentExpected(AgentIdentity),
    AgentStarted(Process),
    AgentGone,
    /// What lives of an agent whose `run` is gone.
    OrphansSeen(Vec<NamedProcess>),
    OrphansEnded(Vec<NamedProcess>),
    /// No new agent may start beside these.
    OrphansSurvive(Vec<Survivor>),
    /// The loop goes on beside these.
    ChildrenSurvive(Vec<Survivor>),
    SurvivorsGone(Vec<Process>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Processes {
    /// For as long as any process of the agent may live.
    agent: Option<AgentIdentity>,
    /// `None` until somebody has looked.
    orphans: Option<Vec<NamedProcess>>,
    surviving_orphans: Vec<Survivor>,
    surviving_children: Vec<Survivor>,
}

impl Processes {
    pub fn agent(&self) -> Option<&AgentIdentity> {
        self.agent.as_ref()
    }

    pub fn survivors(&self) -> impl Iterator<Item = Process> {
        self.surviving_orphans.iter().chain(&self.surviving_children).map(|survivor| survivor.who.process)
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Returns a warning for the journal, if the fact is news.
    pub(crate) fn note(&mut self, fact: &ProcessFact) -> Option<String> {
        match fact {
            ProcessFact::AgentExpected(agent) => self.set_agent(Some(agent.clone())),
            ProcessFact::AgentStarted(leader) => self.agent.as_mut()?.leader = Some(*leader),
            ProcessFact::AgentGone => self.set_agent(None),
            ProcessFact::OrphansSeen(orphans) if orphans.is_empty() => self.set_agent(None),
            ProcessFact::OrphansSeen(orphans) => self.orphans = self.agent.is_some().then(|| first_few(orphans)),
            ProcessFact::OrphansEnded(ended) => {
                return Some(format!("ended the agent that was left running: {}", list(ended, ", ")?));
            }
            ProcessFact::OrphansSurvive(survivors) => {
                let known = std::mem::replace(&mut self.surviving_orphans, first_few(survivors));
                return if known == self.surviving_orphans { None } else { self.describe_surviving_orphans() };
            }
            ProcessFact::ChildrenSurvive(survivors) => return self.add_surviving_children(survivors),
            ProcessFact::SurvivorsGone(gone) => {
                self.surviving_orphans.retain(|survivor| !gone.contains(&survivor.who.process));
                self.surviving_children.retain(|survivor| !gone.contains(&survivor.who.process));
            }
        }
        None
    }

    fn set_agent(&mut self, agent: Option<AgentIdentity>) {
        self.agent = agent;
        self.orphans = None;
        self.surviving_orphans.clear();
    }

    fn add_surviving_children(&mut self, survivors: &[Survivor]) -> Option<String> {
        let mut news = first_few(survivors);
        news.retain(|survivor| !self.surviving_children.contains(survivor));
        self.surviving_children.splice(..0, news.iter().cloned());
        self.surviving_children.truncate(MOST_STORED);
        describe_children(&news)
    }

    /// The operator knows of them, and lets them run.
    pub(crate) fn accept_surviving_children(&mut self) {
        self.surviving_children.clear();
    }

    pub(crate) fn describe_surviving_children(&self) -> Option<String> {
        describe_children(&self.surviving_children)
    }

    pub(crate) fn describe_surviving_orphans(&self) -> Option<String> {
        Some(format!("no agent starts while the last one lives: {}", list(&self.surviving_orphans, "; ")?))
    }

    /// For a loop whose `run` is gone.
    pub(crate) fn describe_orphans(&self) -> Option<String> {
        match &self.orphans {
            Some(orphans) => Some(format!("its agent runs on unsupervised: {}", list(orphans, ", ")?)),
            None => Some(format!("its agent, pid {}, may still be running", self.agent.as_ref()?.leader?.pid)),
        }
    }
}

fn describe_children(survivors: &[Survivor]) -> Option<String> {
    Some(format!("a process that the loop started runs on: {}", list(survivors, "; ")?))
}

fn first_few<T: Clone>(items: &[T]) -> Vec<T> {
    items.iter().take(MOST_STORED).cloned().collect()
}

/// `None` if there are none.
fn list(items: &[impl fmt::Display], separator: &str) -> Option<String> {
    if items.is_empty() { None } else { Some(name_first(items, MOST_NAMED, separator, ToString::to_string)) }
}
