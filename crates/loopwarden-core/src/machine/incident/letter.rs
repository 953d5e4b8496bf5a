//! A page with all that a person needs to act on it from a phone.

use serde::{Deserialize, Serialize};

use super::{Cause, Page, Phase, Severity};
use crate::machine::life::SCREEN_SHOWS;
use crate::machine::text::{count, excerpt, quoted, some_of};
use crate::machine::time::Wall;
use crate::machine::{LoopName, State};

const LONGEST_SUMMARY: usize = 800;

/// The stored form of this is a released format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    pub event: Phase,
    /// The same for an incident's firing, reminders and resolution.
    pub id: String,
    /// Never empty. There are several if they share the root cause.
    pub loops: Vec<LoopName>,
    pub cause: Cause,
    pub summary: String,
    pub since: Wall,
    pub at: Wall,
    /// What loopwarden has done about it.
    pub did: Option<String>,
    /// The command to run next.
    pub next: Option<String>,
    /// What the cause belongs to, if that is not the loop: a volume, a tmux server, a project or an account.
    pub root: Option<String>,
}

impl Page {
    pub fn id(&self, name: &LoopName) -> String {
        // Two messages in one second are still two.
        let moment = if self.cause == Cause::Message { self.since.0 } else { self.since.seconds() };
        format!("{name}:{}:{moment}", self.cause)
    }
}

impl Letter {
    pub fn severity(&self) -> Severity {
        self.cause.severity()
    }

    /// Such as `hung: agent0 on build-7`.
    pub fn title(&self, host: &str) -> String {
        let phase = match self.event {
            Phase::Firing | Phase::Notice => "",
            Phase::Reminder => "still ",
            Phase::Resolved => "resolved ",
        };
        let who = match &self.loops[..] {
            few @ ([_] | [_, _] | [_, _, _]) => some_of(&few.iter().map(LoopName::as_str).collect::<Vec<_>>()),
            many => count(many.len(), "loop"),
        };
        format!("{phase}{}: {who} on {host}", self.cause)
    }

    /// The summary, less whatever it quotes from the agent's screen or hooks.
    pub fn summary_without_excerpt(&self) -> &str {
        let before = |mark: &str| self.summary.split(mark).next().unwrap_or_default();
        match self.cause {
            _ if self.event == Phase::Resolved => &self.summary,
            Cause::Hung => before(SCREEN_SHOWS),
            Cause::NeedsHuman => before(": "),
            Cause::Breaker => before(" ("),
            Cause::Limited => "a usage limit has been reached",
            _ => &self.summary,
        }
    }
}

impl State {
    /// For a page of the step that has just been taken.
    pub fn letter(&self, name: &LoopName, page: &Page) -> Letter {
        let open = page.event != Phase::Resolved;
        Letter {
            event: page.event,
            id: page.id(name),
            loops: vec![name.clone()],
            cause: page.cause,
            summary: excerpt(&page.summary, LONGEST_SUMMARY),
            since: page.since.whole(),
            at: self.clock.last.unwrap_or_default().wall.whole(),
            did: self.did(page.cause).filter(|_| open),
            next: open.then(|| self.remedy(name, page.cause)),
            root: self.root(page).map(|root| format!("{} {root}", page.cause)),
        }
    }

    fn did(&self, cause: Cause) -> Option<String> {
        let restarts = self.ladder.tried();
        Some(match cause {
            Cause::Disk if self.run.is_frozen() => "froze the command; it thaws when space returns".into(),
            Cause::Disk => "closed the gate; it opens when space returns".into(),
            Cause::Drift | Cause::Gridlock | Cause::Budget => "closed the gate".into(),
            Cause::Breaker => "stopped trying for a while".into(),
            Cause::Hung if self.runner().is_some() => "ended the iteration".into(),
            Cause::Hung | Cause::Dead if restarts > 0 => format!("tried {}", count(restarts, "restart")),
            Cause::Hung if self.ladder.nudged => "nudged it, which has not helped".into(),
            Cause::Hung | Cause::Dead => "nothing so far".into(),
            Cause::NeedsHuman => "nothing; it never answers for you".into(),
            Cause::Unknown => "nothing; it never acts on a failed probe".into(),
            _ => return None,
        })
    }

    /// The command that a person would run first.
    pub fn remedy(&self, name: &LoopName, cause: Cause) -> String {
        match (cause, self.post().and_then(|post| post.pane.as_ref())) {
            (Cause::Hung | Cause::NeedsHuman, Some(pane)) => {
                let socket = pane.socket.as_ref().map(|socket| format!(" -S {}", quoted(socket))).unwrap_or_default();
                let target = pane.pinned.map_or_else(|| pane.target.clone(), |(_, id)| format!("%{id}"));
                format!("tmux{socket} attach -t {}", quoted(&target))
            }
            (Cause::Breaker, _) => format!("loopwarden resume --loop {name}"),
            (Cause::Hung | Cause::Dead | Cause::Overdue, _) => format!("loopwarden log --loop {name} -n 20"),
            _ => format!("loopwarden status {name}"),
        }
    }

    fn root(&self, page: &Page) -> Option<String> {
        match page.cause {
            Cause::Disk | Cause::DiskLow | Cause::Flapping => self.disk.worst_volume().map(str::to_owned),
            Cause::Drift | Cause::DriftWarning | Cause::Gridlock | Cause::Decisions | Cause::TimerQuiet => {
                Some(self.tripwires.project().into())
            }
            // The first clause names the pane if the fault is the pane's own, and else the server or the watcher.
            Cause::Dead | Cause::Unknown => {
                let socket = self.post()?.pane.as_ref()?.socket.as_deref().unwrap_or_default();
                let fault = page.summary.split([',', ';']).next().unwrap_or_default();
                (!self.is_at_shell()).then(|| format!("{socket} {fault}"))
            }
            Cause::Limited => Some(self.limits.active.as_ref()?.until?.whole().to_string()),
            _ => None,
        }
    }

    fn is_at_shell(&self) -> bool {
        self.life.at_shell.is_some()
    }
}
