//! The sentence that a report opens with.

use std::collections::BTreeSet;

use loopwarden_core::base::text::count;
use loopwarden_core::state::Condition;

use super::achieved::Achieved;
use super::{Report, sections};
use crate::view::snapshot::Selection;
use crate::view::words;

/// Such as `2 tasks closed and 3 commits made in 5 iterations, for $1.20; verify passes.`
pub fn of(report: &Report) -> String {
    let mut clauses = vec![work(report)];
    clauses.extend(verify(report));
    match sections::needs_you(report).total() {
        0 => {}
        1 => clauses.push("1 thing needs you".into()),
        things => clauses.push(format!("{things} things need you")),
    }
    clauses.join("; ") + "."
}

fn sum(report: &Report, amount: fn(&Achieved) -> usize) -> usize {
    report.history.loops.values().map(|record| amount(&record.achieved)).sum()
}

fn work(report: &Report) -> String {
    let total = report.history.total();
    if total.iterations() == 0 {
        return states(report);
    }
    let iterations = count(total.iterations(), "iteration");
    let results = results(report);
    let is_all_counted =
        sum(report, |achieved| achieved.changes.uncounted_iterations + achieved.changes.undone_iterations.len()) == 0;
    let mut text = if !results.is_empty() {
        format!("{} in {iterations}", results.join(" and "))
    } else if is_all_counted {
        format!("No file changed in {iterations}")
    } else {
        format!("{iterations} ran")
    };
    if let Some(cost) = total.cost() {
        text += &format!(", for {cost}");
    }
    match sum(report, |achieved| achieved.failures().count()) {
        0 => text,
        failures => format!("{text}; {} went wrong", count(failures, "iteration")),
    }
}

/// A loop under `watch` has no iterations.
fn states(report: &Report) -> String {
    match &report.status.loops[..] {
        [] if matches!(report.status.selection, Selection::All) => "No loop has run".into(),
        [] => "No such loop has run".into(),
        [only] => format!("The loop {} is {}", only.name, words::state(only.state)),
        loops => {
            let states: BTreeSet<Condition> = loops.iter().map(|status| status.state).collect();
            let in_state = |state| loops.iter().filter(|status| status.state == state).count();
            let counts = states.into_iter().map(|state| format!("{} {}", in_state(state), words::state(state)));
            format!("{}: {}", count(loops.len(), "loop"), counts.collect::<Vec<_>>().join(", "))
        }
    }
}

fn results(report: &Report) -> Vec<String> {
    let tasks = sum(report, |achieved| achieved.tasks_closed.len());
    let commits = sum(report, |achieved| achieved.changes.commits.len());
    let files = sum(report, |achieved| achieved.changes.files.len());
    let or_more = if sum(report, |achieved| achieved.changes.uncounted_iterations) > 0 { " or more" } else { "" };
    let mut results = Vec::new();
    if tasks > 0 {
        results.push(format!("{} closed", count(tasks, "task")));
    }
    if commits > 0 {
        results.push(format!("{}{or_more} made", count(commits, "commit")));
    } else if files > 0 {
        results.push(format!("{}{or_more} changed", count(files, "file")));
    }
    results
}

fn verify(report: &Report) -> Option<String> {
    let loops = &report.status.loops;
    let checked: Vec<_> = loops.iter().filter_map(|status| Some((&status.name, status.verify.as_ref()?))).collect();
    let failing: Vec<_> = checked.iter().filter(|(_, verify)| verify.passing == Some(false)).collect();
    let outdated = checked.iter().find(|(_, verify)| verify.passing.is_none());
    Some(match failing[..] {
        [] if checked.is_empty() => return None,
        [] if let Some((_, verify)) = outdated => verify.describe().into(),
        [] if checked.len() == loops.len() => "verify passes".into(),
        [] => format!("verify passes in {} of {} loops, and the rest have none", checked.len(), loops.len()),
        [(name, _)] if loops.len() > 1 => format!("verify fails in {name}"),
        [(_, verify)] => match verify.broken_by {
            Some(iteration) => format!("verify fails since iteration {iteration}"),
            None => "verify fails".into(),
        },
        _ => format!("verify fails in {}", count(failing.len(), "loop")),
    })
}
