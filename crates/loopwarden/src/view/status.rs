//! The loops as a table, and one loop explained.

use std::collections::BTreeSet;

use loopwarden_core::alert::outbox::Undelivered;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::role::Role;
use loopwarden_core::base::text::{count, plain};
use loopwarden_core::base::time::Span;
use loopwarden_core::state::Condition;
use loopwarden_core::status::Status;

use super::layout::{hanging, indented};
use super::snapshot::Snapshot;
use super::{gate, local};
use crate::sys;
use crate::sys::console::{Colour, paint};

/// A longer name gets a line of its own.
const NAME_COLUMN: usize = 20;
const STATE_COLUMN: usize = 11;
const AGE_COLUMN: usize = 6;
const LABEL_COLUMN: usize = 12;
const REMARK_INDENT: usize = 4;

const MOST_LINES_OF_REASON: usize = 2;
const MOST_LINES_OF_TROUBLE: usize = 4;
const MOST_LINES_OF_REMARK: usize = 3;
const MOST_LINES_OF_CHANNEL: usize = 5;

pub fn outbox(snapshot: &Snapshot) -> String {
    snapshot.outbox.iter().map(|channel| hanging("", 2, &undelivered(channel), MOST_LINES_OF_CHANNEL)).collect()
}

pub fn undelivered(channel: &Undelivered) -> String {
    let mut counts = Vec::new();
    if let Some(oldest) = channel.oldest {
        counts.push(format!("{} undelivered since {}", count(channel.pending, "page"), local(oldest)));
    }
    if channel.lost > 0 {
        counts.push(format!("{} dropped", count(channel.lost, "page")));
    }
    let why =
        channel.error.as_deref().unwrap_or("`run`, `watch` or `gate` sends it, under a config that has this channel");
    if counts.is_empty() {
        return plain(&format!("{}: {why}", channel.channel));
    }
    plain(&format!("{}: {}: {why}", channel.channel, counts.join(", ")))
}

pub fn trouble_first(loops: &[Status]) -> Vec<&Status> {
    let mut loops: Vec<&Status> = loops.iter().collect();
    loops.sort_by_key(|status| (!status.needs_attention, status.warnings.is_empty()));
    loops
}

fn painted_state(status: &Status, width: usize) -> String {
    let colour = match status.state {
        _ if status.needs_attention => Colour::Red,
        Condition::Working | Condition::Idle | Condition::Quiet => Colour::Green,
        _ => Colour::Yellow,
    };
    paint(colour, &format!("{:width$}", status.state))
}

pub fn age(status: &Status) -> Span {
    sys::wall().whole().since(status.since)
}

pub fn why(status: &Status) -> String {
    match status.until {
        Some(until) => format!("until {}: {}", local(until), status.reason),
        None => status.reason.clone(),
    }
}

/// What else holds, beside the headline.
pub fn remarks(status: &Status) -> impl Iterator<Item = String> {
    other_conditions(status).into_iter().chain(further_concerns(status)).chain(warnings_and_findings(status))
}

/// A loop that ends as stuck has the same sentence as its reason and as a concern.
fn further_concerns(status: &Status) -> impl Iterator<Item = String> {
    status.concerns.iter().filter(|concern| !status.reason.contains(*concern)).cloned()
}

/// For a loop that works in a linked worktree.
pub fn branch(status: &Status) -> Option<String> {
    let branch = status.branch.as_ref()?;
    let name = branch.name.as_deref().unwrap_or("a detached HEAD");
    Some(match branch.ahead {
        Some(ahead) => format!("on {name}, {} ahead of the main checkout", count(ahead, "commit")),
        None => format!("on {name}"),
    })
}

/// The outcome of the last iteration, if the loop has stopped and that was a failure.
pub fn failure_before_end(status: &Status) -> Option<Outcome> {
    status.last_outcome.filter(|outcome| outcome.is_failure() && status.state == Condition::Stopped)
}

fn other_conditions(status: &Status) -> Vec<String> {
    let mut lines = Vec::new();
    for (condition, reason) in status.conditions.iter().zip(&status.reasons).skip(1) {
        if *reason != status.reason {
            lines.push(format!("also {condition}: {reason}"));
        }
    }
    if let Some(outcome) = failure_before_end(status) {
        let verb = if outcome == Outcome::Broken { "was " } else { "" };
        lines.push(format!("also: its last iteration {verb}{outcome}"));
    }
    lines
}

fn warnings_and_findings(status: &Status) -> impl Iterator<Item = String> {
    let warnings = status.warnings.iter().map(|warning| format!("warning: {warning}"));
    let findings = status.disk.iter().flat_map(|disk| disk.diagnosis.iter().cloned());
    warnings.chain(findings)
}

pub fn table(loops: &[Status]) -> String {
    let lengths = loops.iter().map(|status| status.name.as_str().len());
    let name_width = lengths.filter(|length| *length <= NAME_COLUMN).fold("LOOP".len(), usize::max);
    let mut text = format!("{:name_width$}  {:STATE_COLUMN$}  {:AGE_COLUMN$}  WHY\n", "LOOP", "STATE", "FOR");
    // Loops on one volume all have the same to say about it.
    let mut shown = BTreeSet::new();
    for status in trouble_first(loops) {
        text += &row(status, name_width);
        let quota = status.quota.as_ref().map(|quota| format!("quota: {}", quota.summary));
        let unchecked = status.verify.iter().filter(|verify| verify.passing.is_none());
        let of_work = further_concerns(status).chain(unchecked.map(|verify| verify.describe().into()));
        for remark in other_conditions(status).into_iter().chain(of_work).chain(branch(status)).chain(quota) {
            text += &indented(REMARK_INDENT, &remark, MOST_LINES_OF_REMARK);
        }
        for remark in warnings_and_findings(status) {
            if !shown.contains(&remark) {
                text += &indented(REMARK_INDENT, &remark, MOST_LINES_OF_REMARK);
                shown.insert(remark);
            }
        }
    }
    text
}

fn row(status: &Status, name_width: usize) -> String {
    let name = status.name.as_str();
    let name_cell =
        if name.len() > name_width { format!("{name}\n{:name_width$}", "") } else { format!("{name:name_width$}") };
    let state_cell = painted_state(status, STATE_COLUMN);
    let lead = format!("{name_cell}  {state_cell}  {:AGE_COLUMN$}  ", age(status).to_string());
    let indent = name_width + STATE_COLUMN + AGE_COLUMN + 3 * "  ".len();
    let most_lines = if status.needs_attention { MOST_LINES_OF_TROUBLE } else { MOST_LINES_OF_REASON };
    hanging(&lead, indent, &why(status), most_lines)
}

/// The evidence, the timers, and what would change the verdict.
pub fn explain(status: &Status) -> String {
    let state = painted_state(status, 0);
    let mut text = format!("{}\n  {state} for {}, since {}\n\n", status.name, age(status), local(status.since));
    text += &labelled("Evidence", [why(status)].into_iter().chain(remarks(status)));
    text += &labelled("Timers", timers(status));
    text += &labelled("Changed by", [status.would_change.clone()]);
    text += &labelled("Progress", [progress(status)]);
    if status.iteration > 0 || status.notes > 0 {
        text += &labelled("Work", [work(status)]);
    }
    text += &labelled("Branch", branch(status).into_iter().chain(status.branch.iter().map(|own| own.worktree.clone())));
    text += &labelled("Quota", status.quota.iter().map(|quota| quota.summary.clone()));
    text += &labelled("Disk", status.disk.iter().flat_map(|disk| &disk.volumes).filter_map(gate::volume));
    text += &labelled("Held by", [supervisor(status)]);
    if let Some(next) = &status.special_next {
        // On one line whatever its length, so that it can be copied.
        text += &format!("{:LABEL_COLUMN$}{}\n", "Next", plain(next));
    }
    text
}

/// The label stands beside the first line only.
fn labelled(label: &str, lines: impl IntoIterator<Item = String>) -> String {
    let mut text = String::new();
    for (index, line) in lines.into_iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        text += &hanging(&format!("{label:LABEL_COLUMN$}"), LABEL_COLUMN, &line, usize::MAX);
    }
    text
}

fn timers(status: &Status) -> Vec<String> {
    if status.timers.is_empty() {
        return vec!["none is running".into()];
    }
    status.timers.iter().map(|timer| format!("in {}: {}", Span::secs(timer.seconds), timer.what)).collect()
}

fn progress(status: &Status) -> String {
    match status.seconds_since_progress {
        Some(seconds) => format!("{} ago", Span::secs(seconds)),
        None => "none seen".into(),
    }
}

fn work(status: &Status) -> String {
    let mut text = format!("iteration {}", status.iteration);
    if let Some(pick) = &status.pick {
        text += &format!(" on {pick}");
    }
    if let Some(outcome) = status.last_outcome {
        text += &format!("; the last was {outcome}");
    }
    if let Some(verify) = &status.verify {
        text += &format!("; {}", verify.describe());
    }
    if status.cost_usd_24h > 0.0 {
        text += &format!("; ${:.2} in 24 hours", status.cost_usd_24h);
    }
    if status.notes > 0 {
        text += &format!("; {} waiting", count(status.notes, "note"));
    }
    text
}

fn supervisor(status: &Status) -> String {
    match status.supervisor {
        Some(_) if status.is_supervisor_gone => {
            format!("nobody; its supervisor is gone, and last looked at {}", local(status.observed_at))
        }
        Some(Role::Runner) => format!("`run`, which last looked at {}", local(status.observed_at)),
        Some(_) => format!("`watch`, which last looked at {}", local(status.observed_at)),
        None => "neither `run` nor `watch`".into(),
    }
}
