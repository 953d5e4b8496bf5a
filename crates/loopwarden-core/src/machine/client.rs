//! What the agent's client says of itself, through its hooks and its JSON output.

mod hook;
mod stream;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use self::hook::{Heard, hear_gptme, hear_hook};
pub use self::stream::hear_line;
use super::gate::Hold;
use super::life::Question;
use super::quiet::within_reach;
use super::screen::{Kind, Zones, banner_kind};
use super::step::{Cx, progress};
use super::text::{excerpt, mask};
use super::time::{Span, Wall};
use super::{Effect, Source, State};

/// One statement by the client. It never holds a prompt or a tool's content, since traces store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    TurnStarts,
    /// The model has produced something.
    Output,
    ToolStarts {
        id: u64,
        timeout: Option<Span>,
        refusable: bool,
    },
    ToolEnds {
        id: u64,
        ok: bool,
    },
    ToolDenied,
    /// No tool is running any more. A denied one has no end of its own.
    NoTools,
    /// It has scheduled one more wake-up.
    WakesAt(Wall),
    /// The next of all its wake-ups.
    NextWake(Option<Wall>),
    /// It has ended its own loop.
    StopsLoop,
    Asks(String),
    TurnEnds,
    Interrupted,
    Fails(Failure),
    /// How many tasks it runs in the background.
    Background(usize),
    /// The result of a headless turn.
    Result(Report),
    /// Tokens beyond those reported so far.
    Used(Tokens),
    SessionEnds {
        deliberate: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Limit {
        evidence: String,
        until: Option<Wall>,
        resumes: bool,
    },
    /// A login or a balance.
    Account(String),
    Error(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub ok: bool,
    /// A running total for the process, in US dollars.
    pub cost: Option<f64>,
    /// Its prompt, or at least one tool call, was refused.
    pub denied: bool,
}

/// What is needed to make sense of a client's words.
pub struct Ear<'a> {
    pub now: Wall,
    pub zones: &'a dyn Zones,
    /// Values that must not be stored. It is called only when there is text to store.
    pub secrets: &'a dyn Fn() -> Vec<String>,
}

impl Ear<'_> {
    fn keep(&self, text: &str, limit: usize) -> String {
        let start = text.char_indices().nth(16 * limit).map_or(text, |(end, _)| &text[..end]);
        excerpt(&mask(start, &(self.secrets)()), limit)
    }

    /// The kind of a failed turn, from its message and the HTTP status if that is known.
    fn failure(&self, message: &str, status: Option<u64>) -> Failure {
        let evidence = self.keep(message, 200);
        let mentions =
            |code: &str| status.is_none() && evidence.split(|c: char| !c.is_alphanumeric()).any(|word| word == code);
        let throttled = status == Some(429)
            || mentions("429")
            || status.is_none() && evidence.to_lowercase().contains("rate limit");
        match banner_kind(message, self.now, self.zones) {
            (Kind::Auth, _) => Failure::Account(evidence),
            (Kind::Limit, until) => Failure::Limit { evidence, until, resumes: false },
            (_, until) if throttled => Failure::Limit { evidence, until, resumes: false },
            _ if matches!(status, Some(401..=403)) || mentions("401") => Failure::Account(evidence),
            _ => Failure::Error(evidence),
        }
    }
}

fn tool_id(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

const MOST_TOOLS: usize = 32;

/// What the client has said so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Voice {
    /// The running tools that declared a timeout, and when that passes.
    tools: Vec<(u64, Wall)>,
    wake: Option<Wall>,
    /// A pending wake-up excuses no silence in the middle of a turn.
    napping: bool,
    /// It has stopped its loop, and is finishing that turn.
    stopping: bool,
    pub(super) background: usize,
    /// Whether it is in a turn, once it has said either.
    pub(super) busy: Option<bool>,
}

impl Voice {
    /// The end of the silence that the client has announced, and why.
    pub(super) fn window(&mut self, now: Wall) -> Option<(Wall, &'static str)> {
        self.tools.retain(|(_, until)| *until > now);
        self.wake.take_if(|wake| *wake <= now);
        let tool = self.tools.iter().map(|(_, until)| (*until, "a tool call is within its timeout")).max();
        tool.max(self.wake.filter(|_| self.napping).map(|wake| (wake, "the client has scheduled its wake-up")))
    }

    /// An agent that runs `stop` itself still reports the end of that tool call, and of its turn.
    pub(super) fn stop_within_turn(&mut self) {
        self.stopping = self.busy == Some(true);
    }

    pub(super) fn cancel_wake(&mut self) {
        self.wake = None;
    }

    /// Whether a headless client that has given a result means to go on.
    pub(super) fn has_plans(&self) -> bool {
        self.wake.is_some() || self.background > 0
    }
}

impl State {
    /// Why tool calls are refused, if they are. Drift and gridlock are for the agent to work on, so they refuse none.
    fn refusal(&self, now: Wall) -> Option<String> {
        let holds =
            self.holds(now).into_iter().filter(|(hold, _)| matches!(hold, Hold::Disk | Hold::Paused | Hold::Budget));
        let reasons: Vec<String> = holds.map(|(_, why)| why).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }

    pub(super) fn hear(&mut self, said: &Said, cx: &mut Cx) {
        let in_reach = |until: &Wall| within_reach(*until, cx.now, cx.timing.max_quiet);
        // Under `run`, the end of one client is only the end of an iteration.
        let by_run = self.runner().is_some();
        let voice = &mut self.voice;
        match said {
            Said::TurnStarts => {
                (voice.napping, voice.stopping, voice.busy) = (false, false, Some(true));
                self.life.answered(cx);
                self.run.reopen();
            }
            Said::Output => self.heard_progress(cx),
            Said::ToolStarts { id, timeout, refusable } => {
                if let Some(why) = self.refusal(cx.now).filter(|_| *refusable) {
                    self.run.tally.refused = true;
                    return cx.effects.push(Effect::Refuse(why));
                }
                let voice = &mut self.voice;
                (voice.napping, voice.busy) = (false, Some(true));
                voice.tools.retain(|(own, _)| own != id);
                voice.tools.extend(timeout.map(|timeout| (*id, cx.now + timeout)).filter(|(_, until)| in_reach(until)));
                voice.tools.drain(..voice.tools.len().saturating_sub(MOST_TOOLS));
                self.heard_progress(cx);
            }
            Said::ToolEnds { id, ok } => {
                voice.tools.retain(|(own, _)| own != id);
                self.run.tally.tool_worked |= ok;
                self.heard_progress(cx);
            }
            Said::ToolDenied => self.run.tally.tool_denied = true,
            Said::NoTools => voice.tools.clear(),
            Said::WakesAt(wake) => {
                voice.wake = voice.wake.into_iter().chain(Some(*wake).filter(in_reach)).min();
                voice.napping = true;
            }
            Said::NextWake(wake) => {
                voice.wake = wake.filter(in_reach);
                // Stopping a self-paced loop does not cancel a cron.
                voice.stopping &= wake.is_none();
            }
            Said::StopsLoop => {
                (voice.wake, voice.stopping) = (None, !by_run);
                if !by_run {
                    self.life.stop("the agent stopped its loop".into(), cx);
                }
            }
            // With no terminal, the client answers its own question with a no.
            Said::Asks(_) if self.run.is_unattended() => {}
            Said::Asks(text) => self.ask(format!("a dialog is waiting: {text}"), cx),
            Said::TurnEnds => {
                voice.tools.clear();
                (voice.napping, voice.busy) = (true, Some(false));
                // A hook's word may arrive after the stream's result for the same turn.
                let result = self.run.tally.result.take();
                self.heard_progress(cx);
                (self.run.tally.result, self.voice.stopping) = (result, false);
            }
            Said::Interrupted => {
                voice.tools.clear();
                voice.busy = Some(false);
                self.life.answered(cx);
            }
            Said::Fails(failure) => {
                voice.tools.clear();
                (voice.napping, voice.busy) = (true, Some(false));
                self.run.tally.failure = Some(failure.clone());
                match failure {
                    Failure::Limit { evidence, until, resumes } => self.limits.hit(evidence, *until, *resumes, cx),
                    Failure::Account(text) if !self.run.is_unattended() => {
                        self.ask(format!("the account needs attention: {text}"), cx)
                    }
                    Failure::Account(_) | Failure::Error(_) => {}
                }
            }
            Said::Background(tasks) => voice.background = *tasks,
            Said::Result(report) => {
                voice.tools.clear();
                (voice.napping, voice.busy) = (true, Some(false));
                self.run.report(report, cx);
            }
            Said::Used(tokens) => self.run.tally.add(*tokens),
            Said::SessionEnds { deliberate } => {
                *voice = Voice { busy: Some(false), ..Voice::default() };
                self.life.answered(cx);
                if *deliberate && !by_run {
                    self.life.stop("the client was exited".into(), cx);
                }
            }
        }
    }

    fn ask(&mut self, text: String, cx: &Cx) {
        self.life.question.get_or_insert(Question { text, since: cx.clock, heard: true }).heard = true;
    }

    fn heard_progress(&mut self, cx: &mut Cx) {
        let stopped = self.life.stopped.take().filter(|_| self.voice.stopping);
        self.life.answered(cx);
        self.limits.lift();
        self.run.reopen();
        progress(self, Source::Client, cx);
        self.life.stopped = stopped;
    }
}
