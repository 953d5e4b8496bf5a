//! Declared naps.

use serde::{Deserialize, Serialize};

use super::step::Cx;
use super::time::{Awake, Span, Wall};
use super::{Effect, Event, LoopName};

/// Between the loop's name and the epoch in a sentinel's file name.
pub const INFIX: &str = "-quiet-until-";

/// A file name is `<loop>-quiet-until-<epoch seconds>`, or it is no sentinel.
pub fn parse_sentinel(file_name: &str) -> Option<(&str, i64)> {
    let (name, digits) = file_name.rsplit_once(INFIX)?;
    let valid = !digits.is_empty() && digits.bytes().all(|b| b.is_ascii_digit());
    // Too many digits to hold is still a number, and far too late.
    valid.then(|| (name, digits.parse().unwrap_or(i64::MAX)))
}

/// The sentinel that lasts at least until `until`.
pub fn sentinel_name(name: &LoopName, until: Wall) -> String {
    format!("{name}{INFIX}{}", (until + Span(999)).seconds())
}

/// Whether a window that ends at `until` may be honoured. Epochs are rounded up, so one second over is allowed.
pub fn within_reach(until: Wall, now: Wall, max_quiet: Span) -> bool {
    until.since(now) <= max_quiet + Span::secs(1)
}

const MOST_REFUSED: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quiet {
    /// The end of the sentinels' window.
    until: Option<Wall>,
    /// The end of the window that the client itself has announced, and why.
    announced: Option<(Wall, String)>,
    pub(super) reason: String,
    /// When the last window ended.
    pub(super) ended: Option<Awake>,
    /// Sentinels that once reached too far. They would otherwise come within reach as time passes.
    refused: Vec<i64>,
}

impl Quiet {
    pub(super) fn sentinels(&mut self, epochs: &[i64], cx: &mut Cx) {
        self.refused.retain(|epoch| epochs.contains(epoch));
        let (mut latest, mut lapsed) = (None, None);
        for &epoch in epochs {
            let until = Wall::from_seconds(epoch);
            let refused = self.refused.contains(&epoch);
            if until <= cx.now {
                lapsed = lapsed.max(Some(epoch));
                if !refused {
                    self.ended = self.ended.max(Some(cx.clock_at(until)));
                }
            } else if within_reach(until, cx.now, cx.timing.max_quiet) && !refused {
                latest = latest.max(Some(until));
            } else if !refused && self.refused.len() < MOST_REFUSED {
                self.refused.push(epoch);
                cx.record(Event::Warning { message: refusal(epoch, cx.timing.max_quiet) });
            }
        }
        if latest.is_none() {
            self.close(cx);
        }
        self.until = latest;
        self.reason.clear();
        cx.effects.extend(lapsed.map(Effect::Reap));
    }

    /// The end of the open window.
    pub fn until(&self) -> Option<Wall> {
        self.until.max(self.announced.as_ref().map(|(until, _)| *until))
    }

    pub(super) fn settle(&mut self, announced: Option<(Wall, &str)>, cx: &Cx) {
        let before = std::mem::replace(&mut self.announced, announced.map(|(until, why)| (until, why.into())));
        if let Some((until, _)) = before.filter(|_| announced.is_none()) {
            self.ended = self.ended.max(Some(cx.clock_at(until.min(cx.now))));
        }
        if self.until.is_some_and(|until| until <= cx.now) {
            self.close(cx);
        }
    }

    fn close(&mut self, cx: &Cx) {
        if let Some(until) = self.until.take() {
            self.ended = self.ended.max(Some(cx.clock_at(until.min(cx.now))));
        }
    }

    pub(super) fn describe(&self, now: Wall) -> Option<String> {
        let left = self.until()?.since(now);
        if let Some((_, why)) = self.announced.as_ref().filter(|(until, _)| Some(*until) > self.until) {
            return Some(format!("{why}, for {left} more"));
        }
        let why = if self.reason.is_empty() { String::new() } else { format!(": {}", self.reason) };
        Some(format!("a declared nap, for {left} more{why}"))
    }

    pub(super) fn warnings(&self, max_quiet: Span) -> impl Iterator<Item = String> {
        self.refused.iter().map(move |epoch| refusal(*epoch, max_quiet))
    }
}

fn refusal(epoch: i64, max_quiet: Span) -> String {
    let hint = if epoch > 100_000_000_000 { "; the epoch is in seconds, not milliseconds" } else { "" };
    format!("ignoring the quiet sentinel for {epoch}: it reaches further than max_quiet ({max_quiet}){hint}")
}
