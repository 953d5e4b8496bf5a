//! An agent that moves without advancing: tool calls that it has made before, and turns in which it makes none.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::agent::event::Call;
use crate::agent::screen::REPEATS_IN_A_RING;
use crate::base::hashes::Hashes;
use crate::base::list::keep_last;
use crate::base::text::count;
use crate::base::time::Awake;

const EMPTY_TURNS_IN_A_RING: u32 = 2;
const MOST_UNDER_WAY: usize = 32;
const MOST_NAMED: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Repeats {
    /// Of the inputs of recent calls, and of each input with its result.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    seen: Hashes,
    under_way: Vec<CallUnderWay>,
    /// What there has been since the last new call.
    since_news: Ring,
    has_called_in_turn: bool,
    /// Of the last repeat or empty turn.
    last_at: Option<Awake>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct CallUnderWay {
    id: u64,
    input: u64,
    name: String,
    is_new: bool,
}

/// What an agent has done over and over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ring {
    /// The calls whose input and result were not new.
    pub calls: u32,
    /// The first few of those, and how often each has come.
    pub named: Vec<(String, u32)>,
    /// The turns in a row that have ended with no tool call.
    pub empty_turns: u32,
}

impl Ring {
    fn is_ring(&self) -> bool {
        self.calls >= REPEATS_IN_A_RING || self.empty_turns >= EMPTY_TURNS_IN_A_RING
    }

    fn add_call(&mut self, name: String) {
        self.calls = self.calls.saturating_add(1);
        let has_room = self.named.len() < MOST_NAMED;
        match self.named.iter_mut().find(|(known, _)| *known == name) {
            Some((_, times)) => *times = times.saturating_add(1),
            None if has_room => self.named.push((name, 1)),
            None => {}
        }
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.calls >= REPEATS_IN_A_RING
    }

    /// The calls by name, which may quote the agent.
    pub(crate) fn list(&self) -> String {
        let mut named = self.named.clone();
        named.sort_by_key(|(_, times)| Reverse(*times));
        let mut parts: Vec<String> =
            named.iter().map(|(name, times)| format!("{name} {}", count(*times, "time"))).collect();
        let others = self.calls.saturating_sub(named.iter().map(|(_, times)| times).sum());
        if others > 0 {
            parts.push(format!("and {others} more"));
        }
        parts.join(", ")
    }
}

impl fmt::Display for Ring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_calls() {
            write!(f, "{} in a row had the same input and result as earlier ones", count(self.calls, "tool call"))
        } else {
            write!(f, "{} in a row have ended with no tool call", count(self.empty_turns, "turn"))
        }
    }
}

fn name_of(call: &Call) -> String {
    if call.subject.is_empty() { call.tool.clone() } else { format!("{}({})", call.tool, call.subject) }
}

impl Repeats {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The [`start`](Self::start) or [`end`](Self::end) that follows says whether it was news.
    pub fn note_call(&mut self, call: &Call, clock: Awake) {
        let started = self.under_way.extract_if(.., |known| known.id == call.id).last();
        let (input, name) = match (call.input, started) {
            (Some(input), _) => (input, name_of(call)),
            (None, Some(started)) => (started.input, started.name),
            (None, None) => return,
        };
        let hash = call.result.map_or(input, |result| xxh3_64_with_seed(&result.to_le_bytes(), input)) as u32;
        let is_new = !self.seen.contains(hash);
        self.seen.make_newest(&[hash]);
        if call.result.is_some() && !is_new {
            self.since_news.add_call(name.clone());
            self.last_at = Some(clock);
        }
        self.under_way.push(CallUnderWay { id: call.id, input, name, is_new });
        keep_last(&mut self.under_way, MOST_UNDER_WAY);
    }

    /// Returns whether the call is new. One that was not noted is taken to be.
    pub fn start(&mut self, id: u64) -> bool {
        self.has_called_in_turn = true;
        self.since_news.empty_turns = 0;
        self.under_way.iter().find(|call| call.id == id).is_none_or(|call| call.is_new)
    }

    /// Returns whether its result is new.
    pub fn end(&mut self, id: u64) -> bool {
        let is_new = self.start(id);
        self.under_way.retain(|call| call.id != id);
        is_new
    }

    pub fn end_turn(&mut self, clock: Awake) {
        self.under_way.clear();
        if !std::mem::take(&mut self.has_called_in_turn) {
            self.since_news.empty_turns = self.since_news.empty_turns.saturating_add(1);
            self.last_at = Some(clock);
        }
    }

    /// Work has been seen, here or elsewhere. Unless it `is_news`, it may be no more than the trace of a repeat.
    pub fn note_work(&mut self, is_news: bool) {
        self.since_news.empty_turns = 0;
        self.has_called_in_turn = true;
        if is_news {
            self.since_news = Ring::default();
            self.last_at = None;
        }
    }

    /// `None` unless it was still going round at `since`.
    pub fn ring(&self, since: Awake) -> Option<&Ring> {
        let is_recent = self.last_at.is_some_and(|at| at >= since);
        (is_recent && self.since_news.is_ring()).then_some(&self.since_news)
    }
}
