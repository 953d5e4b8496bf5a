//! The loop's own command and its fallbacks: which of them can work now.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::quota::{ReserveOutlook, Usage};
use super::{Finding, GateInputs, Level, Tripwire};
use crate::alert::Cause;
use crate::base::time::{Span, Wall};
use crate::base::timing::Timing;

/// It only says that a fallback is in use. Where no command is left, the limit or the reserve holds the gate.
pub(super) const TRIPWIRE: Tripwire = Tripwire::warning(check);

/// The place of the loop's own command. Its fallbacks follow in their order.
pub const OWN: usize = 0;
/// A command that has named no reset is tried again after this, and then after twice as long.
const FIRST_RETRY: Span = Span::mins(5);
const LONGEST_RETRY: Span = Span::hours(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    /// It may be empty, for a loop with one command of which nothing is known.
    list: Vec<Command>,
    /// The one that runs, or ran last.
    current: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Command {
    name: CommandName,
    /// It stays after its time is up, until an iteration of this command ends otherwise.
    setback: Option<Setback>,
    usage: Usage,
    has_reported_usage: bool,
    has_worked: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommandName {
    /// For pages, which must not carry its arguments.
    pub program: String,
    /// For the journal.
    pub line: String,
    /// It stands for the account whose usage it reads.
    pub account: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Setback {
    kind: SetbackKind,
    until: Wall,
    in_a_row: u32,
}

/// Why a command has failed, where another need not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SetbackKind {
    Limit,
    Account,
    Outage,
    /// Any other failure of a fallback, which may never have been tried before.
    Failure,
}

impl fmt::Display for SetbackKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Limit => "is at its usage limit",
            Self::Account => "needs a login or a payment",
            Self::Outage => "has an outage",
            Self::Failure => "fails",
        })
    }
}

impl Command {
    fn setback(&self, now: Wall) -> Option<Setback> {
        self.setback.filter(|setback| now < setback.until)
    }

    /// Until when it is not worth a try, for a limit or the reserve.
    fn held_until(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        let limit = self.setback(now).filter(|setback| setback.kind == SetbackKind::Limit);
        let reserve = self.usage.short_until(timing, now);
        limit.map(|limit| limit.until).max(reserve)
    }

    /// `None` if it is ready now.
    fn ready_at(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        self.setback(now).map(|setback| setback.until).max(self.held_until(timing, now))
    }

    fn is_ready(&self, timing: &Timing, now: Wall) -> bool {
        self.ready_at(timing, now).is_none()
    }

    fn reserve_outlook(&self) -> ReserveOutlook {
        if self.has_reported_usage {
            ReserveOutlook::Kept
        } else if self.has_worked {
            ReserveOutlook::NotKept
        } else {
            ReserveOutlook::Unknown
        }
    }

    fn reports_no_usage(&self) -> bool {
        self.reserve_outlook() == ReserveOutlook::NotKept
    }
}

impl Commands {
    pub(crate) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn has_fallbacks(&self) -> bool {
        self.list.len() > 1
    }

    pub fn current(&self) -> usize {
        self.current
    }

    pub(crate) fn is_on_fallback(&self) -> bool {
        self.current != OWN
    }

    /// What is known of a command stays for as long as it keeps its place.
    pub(crate) fn set_names(&mut self, names: &[CommandName]) {
        self.list.resize_with(names.len(), Command::default);
        for (command, name) in self.list.iter_mut().zip(names) {
            if command.name != *name {
                *command = Command { name: name.clone(), ..Command::default() };
            }
        }
        if self.current >= names.len() {
            self.current = OWN;
        }
    }

    /// The first that is ready. Failing that, a login or an outage is tried again, as in a loop with no fallback.
    pub fn choose(&self, timing: &Timing, now: Wall) -> usize {
        let ready = self.list.iter().position(|command| command.is_ready(timing, now));
        let worth_a_try = || self.list.iter().position(|command| command.held_until(timing, now).is_none());
        ready.or_else(worth_a_try).unwrap_or(OWN)
    }

    pub(crate) fn note_choice(&mut self, place: usize) {
        self.current = if place < self.list.len() { place } else { OWN };
    }

    /// `None` unless there is a choice.
    pub(crate) fn current_line(&self) -> Option<String> {
        if !self.has_fallbacks() {
            return None;
        }
        Some(self.list.get(self.current)?.name.line.clone())
    }

    /// The program of the current command, if that is a fallback.
    pub(crate) fn current_fallback(&self) -> Option<&str> {
        if !self.is_on_fallback() {
            return None;
        }
        Some(&self.list.get(self.current)?.name.program)
    }

    /// Whether another would take over, if the current one could not go on.
    pub(crate) fn has_other_ready(&self, timing: &Timing, now: Wall) -> bool {
        self.list.iter().enumerate().any(|(place, command)| place != self.current && command.is_ready(timing, now))
    }

    /// When the loop's own command may be tried again, if it may not now.
    pub(crate) fn own_returns_at(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        self.list.first()?.ready_at(timing, now)
    }

    fn get_or_add(&mut self, place: usize) -> Option<&mut Command> {
        if self.list.is_empty() {
            self.list.push(Command::default());
        }
        self.list.get_mut(place)
    }

    pub fn usage(&self, place: usize) -> Option<&Usage> {
        self.list.get(place).map(|command| &command.usage)
    }

    pub(crate) fn own_usage(&self) -> Usage {
        self.usage(OWN).cloned().unwrap_or_default()
    }

    pub(crate) fn note_own_reading(&mut self, usage: &Usage, now: Wall) {
        if let Some(command) = self.get_or_add(self.current) {
            command.has_reported_usage = true;
            command.usage.merge(usage, now);
        }
    }

    /// A command that works and reports nothing is not the client that the others have read.
    pub(crate) fn note_shared_reading(&mut self, place: usize, usage: &Usage, now: Wall) {
        if let Some(command) = self.get_or_add(place).filter(|command| !command.reports_no_usage()) {
            command.usage.merge(usage, now);
        }
    }

    pub(crate) fn exhausted_until(&self, now: Wall) -> Option<Wall> {
        self.usage(self.current)?.exhausted_until(now)
    }

    /// The current command has got to the end of an iteration, with no setback.
    pub(crate) fn note_work(&mut self, has_ended_well: bool) {
        let Some(command) = self.list.get_mut(self.current) else { return };
        command.setback = None;
        command.has_worked |= has_ended_well;
        if command.reports_no_usage() {
            command.usage = Usage::default();
        }
    }

    pub(crate) fn note_setback(&mut self, kind: SetbackKind, until: Option<Wall>, now: Wall) {
        let Some(command) = self.list.get_mut(self.current) else { return };
        let earlier = command.setback.map_or(0, |setback| setback.in_a_row);
        let until = until.unwrap_or(now + FIRST_RETRY.doubled(earlier).min(LONGEST_RETRY));
        command.setback = Some(Setback { kind, until, in_a_row: earlier.saturating_add(1) });
    }

    pub(crate) fn forget_setbacks(&mut self) {
        for command in &mut self.list {
            command.setback = None;
        }
    }

    /// When the first of them is ready, as far as is known.
    pub(crate) fn first_ready_at(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        self.list.iter().map(|command| command.ready_at(timing, now).unwrap_or(now)).min()
    }

    /// If limits and the reserve leave no command to try: when the first is free again.
    pub(super) fn all_held_until(&self, timing: &Timing, now: Wall) -> Option<Wall> {
        self.list.iter().map(|command| command.held_until(timing, now)).min().flatten()
    }

    pub(super) fn describe_shortage(&self, timing: &Timing, now: Wall) -> Option<String> {
        self.list.iter().find_map(|command| command.usage.describe_shortage(timing, now))
    }

    /// If the loop has a reserve that its own command cannot keep.
    pub(crate) fn reserve_warning(&self, timing: &Timing) -> Option<String> {
        let own = self.list.first()?;
        if timing.quota_reserve.is_some() { own.reserve_outlook().warning() } else { None }
    }
}

fn check(inputs: &GateInputs) -> Vec<Finding> {
    let GateInputs { commands, timing, now, .. } = *inputs;
    let [own, fallbacks @ ..] = &commands.list[..] else { return Vec::new() };
    let Some(fallback) = fallbacks.iter().find(|command| command.is_ready(timing, now)) else { return Vec::new() };
    let (why, until) = match (own.usage.short_until(timing, now), own.setback) {
        (Some(until), _) => ("is under its quota_reserve".to_owned(), until),
        (None, Some(setback)) => (setback.kind.to_string(), setback.until),
        (None, None) => return Vec::new(),
    };
    let (own, fallback) = (&own.name.program, &fallback.name.program);
    let evidence = if now < until {
        format!("{own} {why}, so iterations use the fallback {fallback}; it is tried again in {}", until.since(now))
    } else {
        format!("{own} is tried again, and the fallback {fallback} takes over if it still {why}")
    };
    vec![Finding::new(Level::Warning, evidence).paged_as(Cause::Fallback)]
}
