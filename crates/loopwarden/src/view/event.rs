//! Events and pages, in words.

use loopwarden_core::alert::{Page, PagePhase};
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::time::Wall;
use loopwarden_core::gate::disk::Tier;
use loopwarden_core::state::Condition;
use loopwarden_core::step::{Action, Event, TaskStatus};
use serde::{Deserialize, Serialize};

use super::local;
use super::words;

/// A page with the id that its firing, reminders and resolution share.
#[derive(Serialize)]
pub struct Paged<'a> {
    id: String,
    #[serde(flatten)]
    page: &'a Page,
}

impl<'a> Paged<'a> {
    pub fn new(name: &LoopName, page: &'a Page) -> Self {
        Self { id: page.id(name), page }
    }
}

/// Whether a command that plays this role says so on stderr. Trouble is left to its page.
pub fn is_news(event: &Event, role: Role) -> bool {
    match event {
        Event::Warning { .. } => true,
        _ if role == Role::Bystander => false,
        Event::State { state, from, .. } => is_change_news(*from, *state, role),
        Event::Action { action, .. } => Action::named(action) != Some(Action::End),
        Event::Task { status, .. } => *status == TaskStatus::Closed,
        Event::Disk { .. } | Event::Start { .. } | Event::End { .. } => false,
        _ => true,
    }
}

fn is_change_news(from: Option<Condition>, to: Condition, role: Role) -> bool {
    let is_ordinary = |state| matches!(state, Condition::Idle | Condition::Working);
    let is_waiting = |state| matches!(state, Condition::Quiet | Condition::NeedsHuman);
    if is_ordinary(to) && from.is_some_and(is_ordinary) {
        return false;
    }
    let is_back_at_work = to == Condition::Working && from.is_some_and(is_waiting);
    is_waiting(to) || is_back_at_work || role == Role::Watcher
}

pub fn describe(event: &Event) -> String {
    match event {
        Event::State { state, reason, until: Some(until), .. } => format!("{state} until {}: {reason}", local(*until)),
        Event::State { state, reason, .. } => format!("{state}: {reason}"),
        Event::Disk { tier, reason, .. } => match tier {
            Tier::Ok => format!("disk ok: {reason}"),
            Tier::Warn => format!("disk low: {reason}"),
            Tier::Halt => format!("disk halt: {reason}"),
        },
        Event::Diagnosis { findings } => format!("what fills the disk:\n  {}", findings.join("\n  ")),
        Event::Start { iteration, pick: Some(pick) } => format!("iteration {iteration} starts on {pick}"),
        Event::Start { iteration, pick: None } => format!("iteration {iteration} starts"),
        Event::Iteration { iteration, outcome, reason, duration, cost_usd, verify, .. } => {
            let cost = cost_usd.map(|cost| format!(" and ${cost:.2}")).unwrap_or_default();
            let verify = verify.map(|result| format!("; verify: {result}").replace('_', " ")).unwrap_or_default();
            format!("iteration {iteration} {outcome} after {}{cost} ({reason}){verify}", words::duration(*duration))
        }
        Event::Task { id, status: TaskStatus::Closed, .. } => format!("the task `{id}` is closed"),
        Event::Task { id, status: TaskStatus::Parked, .. } => format!("the task `{id}` is parked"),
        Event::End { ending, reason, exit_code, .. } => format!("end ({ending}, exit {exit_code}): {reason}"),
        Event::Action { action, reason } => format!("{action}: {reason}"),
        Event::Warning { message } => format!("warning: {message}"),
    }
}

pub fn describe_page(page: &Page) -> String {
    let label = match page.event {
        PagePhase::Firing => "PAGE",
        PagePhase::Reminder => "PAGE again",
        PagePhase::Resolved => "resolved",
        PagePhase::Notice => "notice",
    };
    format!("{label} {}: {}", page.cause, page.summary)
}

/// The fields that every line of the journal has.
#[derive(Deserialize)]
pub struct Head {
    pub at: Wall,
    #[serde(rename = "loop")]
    pub name: String,
    pub event: String,
}

/// A line of the journal. One from a later release shows at least its kind.
pub fn describe_line(head: &Head, line: &[u8]) -> String {
    let event = serde_json::from_slice(line).map(|event| describe(&event));
    let text = event.or_else(|_| serde_json::from_slice(line).map(|page| describe_page(&page)));
    format!("{}  {}  {}", local(head.at), head.name, text.as_deref().unwrap_or(&head.event))
}
