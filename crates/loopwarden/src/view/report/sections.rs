//! A report's lists, in words. Text, Markdown and HTML are all laid out from these.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use loopwarden_core::alert::Cause;
use loopwarden_core::alert::outbox::Undelivered;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::{count, excerpt};
use loopwarden_core::state::Condition;
use loopwarden_core::status::Status;
use loopwarden_core::step::Action;

use super::history::{Incident, LoopHistory};
use super::list::{Item, LONGEST_LINE, Link, Section};
use super::{Decision, Report};
use crate::store::outbox;
use crate::view::{minute, status, words};

const LONGEST_FINDING: usize = 300;
/// More loops than this are counted in a sentence, and not named.
const MOST_NAMED: usize = 4;

pub fn needs_you(report: &Report) -> Section {
    let snapshot = &report.status;
    let loops = status::trouble_first(&snapshot.loops).into_iter().filter(|status| needs_person(status));
    let loops = loops.map(troubled_loop_item);
    let channels = snapshot.outbox.iter().filter(|channel| channel.error.is_some());
    let channels = channels.map(|channel| channel_item(channel, &snapshot.channels));
    let errors = snapshot.errors.iter().map(|error| Item::new("Could not be read", error));
    let decisions = report.decisions.iter().map(decision_item);
    let faults = report.backlog_faults.iter().map(|fault| Item::new("Mend the backlog", fault));
    let messages = report.history.incidents.iter().rev().filter(|incident| incident.cause == Cause::Message);
    let messages = messages.map(message_item);
    let all = loops.chain(channels).chain(errors).chain(decisions).chain(messages).chain(faults);
    Section::new("Needs you", report.most_items(), all)
}

/// Only a delivery shows that a channel has recovered, and with nothing to send there is none.
fn channel_item(channel: &Undelivered, configured: &[String]) -> Item {
    let is_outbox = channel.channel == outbox::ITSELF;
    let is_past = channel.pending == 0 && !is_outbox;
    let head = if is_past { "Pages were dropped earlier" } else { "Pages are not arriving" };
    let mut item = Item::new(head, status::undelivered(channel));
    if configured.contains(&channel.channel) {
        item.more.push("This message goes once the channel delivers a page or passes a test.".into());
        item.next = Some("loopwarden notify --test".into());
    } else if !is_outbox {
        item.more.push("This config has no such channel. If no other has, drop its pages.".into());
        item.next = Some("loopwarden notify --clear".into());
    }
    item
}

fn named_or_counted(names: &[&str]) -> String {
    if names.len() <= MOST_NAMED { names.join(", ") } else { count(names.len(), "loop") }
}

fn needs_person(status: &Status) -> bool {
    let has_ended_in_trouble = status.state == Condition::Stopped && status.next.is_some();
    status.needs_attention || has_ended_in_trouble || !status.concerns.is_empty()
}

/// For when that list is empty. It must not pass for a claim that the work is good.
pub fn all_clear(report: &Report) -> String {
    let ended_badly = report.status.loops.iter().filter(|status| status::failure_before_end(status).is_some());
    let ended_badly: Vec<&str> = ended_badly.map(|status| status.name.as_str()).collect();
    if !ended_badly.is_empty() {
        return format!(
            "No loop is waiting for you, but the last iteration of {} went wrong.",
            named_or_counted(&ended_badly)
        );
    }
    let is_unchecked = |(name, record): &(&String, &LoopHistory)| {
        report.status_of(name).is_some_and(|status| match &status.verify {
            Some(verify) => verify.passing.is_none(),
            None => record.tally.outcomes.contains_key(&Outcome::Productive),
        })
    };
    let unchecked: Vec<&str> =
        report.history.loops.iter().filter(is_unchecked).map(|(name, _)| name.as_str()).collect();
    if unchecked.is_empty() {
        return "Nothing needs you.".into();
    }
    let loops = excerpt(&named_or_counted(&unchecked), LONGEST_LINE);
    format!("Nothing needs you, as far as can be told: no verify has checked the latest work of {loops}.")
}

fn troubled_loop_item(status: &Status) -> Item {
    let head = format!("{} is {} ({})", status.name, words::state(status.state), status::age(status));
    let name = status.name.to_string();
    let link = match status.verify.as_ref().and_then(|verify| verify.broken_by) {
        Some(iteration) => Link::Iteration(name.clone(), iteration),
        None => Link::Loop(name.clone()),
    };
    Item {
        link: Some(link),
        key: name,
        more: status::remarks(status).map(|remark| excerpt(&remark, LONGEST_LINE)).collect(),
        next: status.next.as_deref().map(|next| excerpt(next, LONGEST_LINE)),
        ..Item::new(head, status::why(status))
    }
}

fn decision_item(decision: &Decision) -> Item {
    let head = format!("Decide {}", decision.id);
    match &decision.waiting_for {
        Some(what) => Item::new(head, format!("{} (waiting for {what})", decision.title)),
        None => Item::new(head, &decision.title),
    }
}

fn message_item(message: &Incident) -> Item {
    let head = format!("{} wrote at {}", message.name, minute(message.since));
    Item { link: Some(link_to(message)), ..Item::new(head, &message.evidence) }
}

pub fn incidents(report: &Report) -> Section {
    let groups = report.history.incident_groups();
    Section::new("Incidents", report.most_items(), groups.iter().map(|group| incident_item(group)))
}

fn link_to(incident: &Incident) -> Link {
    match incident.iteration {
        Some(iteration) => Link::Iteration(incident.name.clone(), iteration),
        None => Link::Loop(incident.name.clone()),
    }
}

fn incident_item(group: &[&Incident]) -> Item {
    let first = group[0];
    let names: Vec<&str> = group.iter().map(|incident| incident.name.as_str()).collect();
    let cause = words::cause(first.cause);
    let head = format!("{} {cause}: {}, {}", minute(first.since), named_or_counted(&names), describe_end(group));
    let mut item = Item::new(head, &first.evidence);
    item.link = Some(link_to(first));
    item.key = excerpt(&first.id, LONGEST_LINE);
    if names.len() > MOST_NAMED {
        item.more.push(excerpt(&format!("Loops: {}", names.join(", ")), usize::MAX));
    }
    if !first.actions.is_empty() {
        item.more.push(excerpt(&format!("Done: {}", describe_actions(&first.actions)), LONGEST_LINE));
    }
    item.more.extend(first.findings.iter().map(|finding| excerpt(finding, LONGEST_FINDING)));
    item
}

fn describe_end(group: &[&Incident]) -> String {
    let first = group[0];
    if first.is_notice {
        return "a notice".into();
    }
    if group.iter().any(|incident| incident.resolved.is_none()) {
        return "still open".into();
    }
    let end = group.iter().filter_map(|incident| incident.resolved).fold(first.since, Ord::max);
    format!("over after {}", end.since(first.since))
}

/// Each kind once, with how often it was taken.
fn describe_actions(actions: &[String]) -> String {
    let describe = |action: &String| {
        let words = if Action::named(action) == Some(Action::End) { "end the iteration" } else { action };
        match actions.iter().filter(|other| *other == action).count() {
            1 => words.into(),
            times => format!("{words} ×{times}"),
        }
    };
    let mut seen = BTreeSet::new();
    actions.iter().filter(|action| seen.insert(*action)).map(describe).collect::<Vec<String>>().join(", ")
}

/// The most productive first.
pub fn work(report: &Report) -> Section {
    let mut picks: Vec<_> = report.history.picks.iter().collect();
    picks.sort_by_key(|(_, tally)| Reverse(tally.outcomes.get(&Outcome::Productive).copied()));
    let items = picks
        .into_iter()
        .map(|(id, tally)| Item::new(words::task(id, report.history.title_of(id)), tally.describe_with_cost()));
    Section::new("Iterations by task", report.most_items(), items)
}

pub fn lanes(report: &Report) -> Section {
    let lanes = report.status.lanes.iter().map(|lane| {
        let head = format!("{}: {}", lane.lane, lane.covered_or_open());
        Item::new(head, &lane.reason)
    });
    let claims = report.claims.iter().map(|claim| {
        Item::new(
            format!("{}: claimed", words::task(&claim.id, claim.title.as_deref())),
            format!("by {} until {}", claim.holder, minute(claim.until)),
        )
    });
    Section::new("Lanes and claims", report.most_items(), lanes.chain(claims))
}

pub fn free_space(report: &Report) -> Section {
    let volumes = report.history.volumes.iter().map(|(volume, curve)| Item::new(volume, curve.describe()));
    Section::new("Free space", report.most_items(), volumes)
}
