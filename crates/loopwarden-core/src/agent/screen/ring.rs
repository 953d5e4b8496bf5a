//! An agent that goes round on its screen: the same tool calls, the same text, or turns with no call.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::content::{Content, Row};
use crate::base::hashes::Hashes;
use crate::base::sign::Sign;
use crate::base::text::{count, excerpt, mask};
use crate::base::time::Awake;

/// Anybody looks at a file or runs the tests twice.
pub(crate) const REPEATS_IN_A_RING: u32 = 3;
const MOST_NAMED: usize = 3;
const LONGEST_NAME: usize = 80;
const MOST_SHOWN_CALLS: usize = 32;
/// Fewer rows than this repeat by chance.
const FEWEST_ROWS: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ScreenRing {
    /// Of recent calls, each with its output.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    seen: Hashes,
    /// The calls on the last screen, in order.
    shown: Vec<u32>,
    /// Since the last work.
    calls: Tally,
    empty_turns: u32,
    last_empty_turn: Option<u32>,
    /// Since the last news of any kind.
    text: Tally,
    last_at: Option<Awake>,
    /// The screen holds little else, so a further round may change nothing on it.
    fills_screen: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    total: u32,
    /// The first few, and how often each has been seen to come.
    named: Vec<(String, u32)>,
}

impl Tally {
    /// `shown` is how often it stands on the screen, which may be more than we saw come.
    fn add(&mut self, text: &str, shown: usize) {
        self.total = self.total.saturating_add(1);
        let name = excerpt(&mask(text, &[]), LONGEST_NAME);
        let has_room = self.named.len() < MOST_NAMED;
        match self.named.iter_mut().find(|(known, _)| *known == name) {
            Some((_, times)) => *times = times.saturating_add(1).max(shown as u32),
            None if has_room => self.named.push((name, shown.max(2) as u32)),
            None => {}
        }
    }

    fn is_ring(&self) -> bool {
        self.total >= REPEATS_IN_A_RING
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |(name, times): &(String, u32)| format!("{name} at least {}", count(*times, "time"));
        f.write_str(&self.named.iter().map(describe).collect::<Vec<_>>().join(", "))?;
        let named: u32 = self.named.iter().map(|(_, times)| times).fold(0, |sum, times| times.saturating_add(sum));
        if self.total > named {
            write!(f, ", and {}", count(self.total - named, "other repeat"))?;
        }
        Ok(())
    }
}

impl fmt::Display for ScreenRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.calls.is_ring() || self.fills_screen && self.calls.total > 0 {
            self.calls.fmt(f)
        } else if self.text.is_ring() || self.fills_screen {
            self.text.fmt(f)
        } else {
            write!(f, "{} in a row with no tool call", count(self.empty_turns, "turn"))
        }
    }
}

impl ScreenRing {
    pub fn is_turning(&self, since: Awake) -> bool {
        let is_ring = self.calls.is_ring() || self.text.is_ring() || self.empty_turns >= REPEATS_IN_A_RING;
        self.fills_screen || is_ring && self.last_at.is_some_and(|at| at >= since)
    }

    pub fn has_new_call(&self, content: &Content) -> bool {
        digests(content).any(|digest| !self.seen.contains(digest))
    }

    /// Takes in a screen whose body has changed. `rows` are those of its rows that will last.
    pub fn follow(
        &mut self,
        content: &Content,
        rows: &[&Row],
        news: Option<Sign>,
        is_further_round: bool,
        clock: Awake,
    ) {
        self.seen.make_newest(&digests(content).collect::<Vec<_>>());
        let added_calls = self.take_calls(content);
        let is_further_empty_turn = content.empty_turn.is_some() && content.empty_turn != self.last_empty_turn;
        self.last_empty_turn = content.empty_turn;
        if news.is_some() {
            self.text = Tally::default();
        }
        if news == Some(Sign::Work) {
            self.calls = Tally::default();
            self.empty_turns = 0;
        } else {
            for call in &content.calls[content.calls.len() - added_calls..] {
                self.calls.add(&call.name, content.calls.iter().filter(|other| other.digest == call.digest).count());
            }
            self.empty_turns = self.empty_turns.saturating_add(is_further_empty_turn.into());
        }
        // A line such as `Ran 1 shell command` is the same for any command.
        let hides_calls = !content.summaries.is_empty();
        self.fills_screen = !hides_calls && is_periodic(rows);
        let is_repeat = is_further_round && !hides_calls;
        if is_repeat || self.fills_screen && self.text.total == 0 {
            self.count_text(rows);
        }
        if is_repeat || added_calls > 0 || is_further_empty_turn {
            self.last_at = Some(clock);
        }
    }

    /// Returns how many calls have been added at the end since the last screen.
    fn take_calls(&mut self, content: &Content) -> usize {
        let first = content.calls.len().saturating_sub(MOST_SHOWN_CALLS);
        let now: Vec<u32> = content.calls[first..].iter().map(|call| call.digest).collect();
        // The last call may still be printing, and its bullet may blink.
        let settled = &self.shown[..self.shown.len().saturating_sub(1)];
        if self.shown.ends_with(&now) || settled.ends_with(&now) {
            return 0;
        }
        let was_shown = |kept: &usize| self.shown.ends_with(&now[..*kept]) || settled.ends_with(&now[..*kept]);
        let added = now.len() - (0..now.len()).rfind(was_shown).unwrap_or(0);
        self.shown = now;
        added
    }

    /// Names the round by the longest of its last rows, since the very last is often a mere `ok`.
    fn count_text(&mut self, rows: &[&Row]) {
        let Some(row) = rows.iter().rev().take(MOST_NAMED).max_by_key(|row| row.letters.len()) else { return };
        self.text.add(&row.text, rows.iter().filter(|other| other.hash == row.hash).count());
    }
}

fn digests(content: &Content) -> impl Iterator<Item = u32> {
    content.calls.iter().map(|call| call.digest).chain(content.summaries.iter().copied())
}

/// Whether most of the rows are one run of rows, over and over. A header or a status line may stand apart.
fn is_periodic(rows: &[&Row]) -> bool {
    let repeats_after = |period: usize| {
        let repeated = rows.iter().zip(&rows[period..]).filter(|(row, later)| row.hash == later.hash).count();
        // While a message from before the run is in sight, a further round would still show.
        let has_scrolled = !rows[0].is_settled || rows[0].hash == rows[period].hash;
        has_scrolled && repeated >= period && (repeated + period) * 4 >= rows.len() * 3
    };
    rows.len() >= FEWEST_ROWS && (1..=rows.len() / 2).any(repeats_after)
}
