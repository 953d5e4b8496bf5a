//! The loops, as a table.

use crate::drive::snapshot::Snapshot;
use loopwarden_core::machine::outbox::Undelivered;
use loopwarden_core::machine::text::{count, plain};
use loopwarden_core::machine::{Condition, Status};

use super::console::{Colour, paint};
use super::local;
use crate::sys;

/// Trouble first.
pub fn render(snapshot: &Snapshot) -> String {
    table(&snapshot.loops) + &snapshot.outbox.iter().map(|channel| undelivered(channel) + "\n").collect::<String>()
}

pub fn undelivered(channel: &Undelivered) -> String {
    let waiting =
        channel.oldest.map(|oldest| format!("{} undelivered since {}", count(channel.pending, "page"), local(oldest)));
    let lost = (channel.lost > 0).then(|| format!("{} dropped", count(channel.lost, "page")));
    let why = channel.error.as_deref().unwrap_or("`run`, `watch` or `gate` will send it");
    plain(&format!("{}: {}: {why}", channel.channel, waiting.into_iter().chain(lost).collect::<Vec<_>>().join(", ")))
}

fn table(loops: &[Status]) -> String {
    if loops.is_empty() {
        return "No loops yet. Start one with `loopwarden run -- CMD`.\n".into();
    }
    let mut loops: Vec<&Status> = loops.iter().collect();
    loops.sort_by_key(|status| !status.needs_attention);
    let width = loops.iter().map(|status| status.name.as_str().len()).max().unwrap_or(0).max(4);
    let mut text = format!("{:width$}  {:11}  {:6}  WHY\n", "LOOP", "STATE", "FOR");
    for status in loops {
        let colour = match status.state {
            _ if status.needs_attention => Colour::Red,
            Condition::Working | Condition::Idle | Condition::Quiet => Colour::Green,
            _ => Colour::Yellow,
        };
        let state = paint(colour, &format!("{:11}", status.state));
        let age = sys::wall().whole().since(status.since).to_string();
        let until = status.until.map(|until| format!("until {}: ", local(until))).unwrap_or_default();
        text += &format!("{:width$}  {state}  {age:6}  {until}{}\n", status.name, plain(&status.reason));

        let others = status
            .conditions
            .iter()
            .zip(&status.reasons)
            .skip(1)
            .map(|(condition, reason)| format!("also {condition}: {reason}"));
        let warnings = status.warnings.iter().map(|warning| format!("warning: {warning}"));
        let diagnosis = status.disk.iter().flat_map(|disk| disk.diagnosis.iter().cloned());
        text.extend(others.chain(warnings).chain(diagnosis).map(|line| format!("{:width$}  {}\n", "", plain(&line))));
    }
    text
}
