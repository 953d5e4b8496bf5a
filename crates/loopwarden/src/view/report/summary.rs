//! What one loop has achieved, in words.

use loopwarden_core::base::text::{count, excerpt};
use loopwarden_core::review::VerifyResult;
use loopwarden_core::state::Condition;
use loopwarden_core::status::Status;

use super::Report;
use super::achieved::{Achieved, Changes, Commit, File, PastIteration, Task};
use super::history::LoopHistory;
use super::list::{Item, LONGEST_LINE, Link, Section};
use crate::record::stored::LineCounts;
use crate::view::{minute, status, words};

const LONGEST_NAME: usize = 100;

pub struct LoopSummary {
    pub name: String,
    pub state: String,
    pub meaning_of_state: &'static str,
    pub needs_attention: bool,
    /// Whole sentences.
    pub facts: Vec<Item>,
    pub closed: Section,
    pub parked: Section,
    pub failures: Section,
    pub commits: Section,
    pub files: Section,
}

impl LoopSummary {
    /// Each list has at most `most` items.
    pub fn of(report: &Report, name: &str, record: &LoopHistory, most: usize) -> Self {
        let status = report.status_of(name);
        let achieved = &record.achieved;
        let Achieved { tasks_closed, tasks_parked, changes, .. } = achieved;
        let failures = achieved.failures().map(|past| iteration_item(name, achieved, past));
        Self {
            name: excerpt(name, LONGEST_NAME),
            state: status.map_or("forgotten".into(), |status| words::state(status.state)),
            meaning_of_state: status.map_or("only its log is left", |status| words::meaning_of_state(status.state)),
            needs_attention: status.is_some_and(|status| status.needs_attention),
            facts: facts(name, record, status),
            closed: Section::new("Tasks closed", most, tasks_closed.iter().map(|task| task_item(name, task))),
            parked: Section::new("Tasks parked", most, tasks_parked.iter().map(|task| task_item(name, task))),
            failures: Section::new("What went wrong", most, failures),
            commits: Section::new("Commits", most, changes.commits.iter().map(|commit| commit_item(name, commit))),
            files: Section::new("Files changed", most, changes.files.iter().map(|file| file_item(name, file))),
        }
    }

    /// Those that are not empty.
    pub fn lists(&self) -> Vec<&Section> {
        let all = [&self.closed, &self.parked, &self.failures, &self.commits, &self.files];
        all.into_iter().filter(|section| !section.items.is_empty()).collect()
    }
}

fn sentence(text: impl AsRef<str>) -> Item {
    Item::new(format!("{}.", text.as_ref().trim_end_matches('.')), "")
}

fn facts(name: &str, record: &LoopHistory, status: Option<&Status>) -> Vec<Item> {
    let achieved = &record.achieved;
    let mut facts = Vec::from_iter(ending_or_activity(name, achieved, status));
    facts.extend(verify(name, achieved));
    facts.extend(size_of(&achieved.changes).map(sentence));
    facts.extend(place_of_work(achieved, status).map(|place| sentence(format!("The work is {place}"))));
    facts.extend(achieved.earlier_branch.iter().map(|branch| sentence(format!("Earlier commits are on {branch}"))));
    if record.tally.iterations() > 0 {
        let iterations = count(record.tally.iterations(), "iteration");
        facts.push(sentence(format!("{iterations}: {}", record.tally.describe_with_cost())));
    }
    let quota = status.and_then(|status| status.quota.as_ref());
    facts.extend(quota.map(|quota| sentence(format!("Quota: {}", quota.summary))));
    facts.extend(caveats(&achieved.changes).into_iter().map(sentence));
    for (index, fact) in facts.iter_mut().enumerate() {
        fact.key = index.to_string();
    }
    facts
}

fn place_of_work(achieved: &Achieved, status: Option<&Status>) -> Option<String> {
    if let Some(status) = status
        && let Some(linked) = &status.branch
    {
        return Some(format!("{}, in {}", status::branch(status)?, linked.worktree));
    }
    match &achieved.branch {
        Some(branch) => Some(format!("on {branch}")),
        None if achieved.is_head_detached => {
            Some("on no branch, since HEAD is detached; `git branch NAME` keeps it".into())
        }
        None => None,
    }
}

/// How it ended, or else what it is doing.
fn ending_or_activity(name: &str, achieved: &Achieved, status: Option<&Status>) -> Option<Item> {
    if let Some(iteration) = achieved.running_iteration {
        let pick =
            status.and_then(|status| status.pick.as_ref()).map(|pick| format!(" on {}", achieved.name_of_pick(pick)));
        let running = sentence(format!("Iteration {iteration} is running{}", pick.unwrap_or_default()));
        return Some(Item { link: Some(Link::Iteration(name.into(), iteration)), ..running });
    }
    let is_supervised = status.is_some_and(|status| status.supervisor.is_some());
    let text = match (&achieved.ending, status) {
        (Some(ending), _) if !is_supervised => format!("Ended at {}: {}", minute(ending.at), ending.reason),
        (_, Some(status)) if status.state == Condition::Stopped => {
            format!("Ended at {}: {}", minute(status.since), status.reason)
        }
        (_, Some(status)) => format!("Now: {}", status::why(status)),
        (_, None) => return None,
    };
    Some(sentence(text))
}

fn verify(name: &str, achieved: &Achieved) -> Option<Item> {
    let Some(verify) = &achieved.verify else {
        return if achieved.changes.files.is_empty() {
            None
        } else {
            Some(sentence("No verify has checked this work"))
        };
    };
    let command = excerpt(&verify.command, LONGEST_NAME);
    let mut fact = match (verify.passing, verify.broken_by) {
        (Some(true), _) => sentence(format!("Verify passes ({command})")),
        (None, _) => sentence(format!("Verify has not checked the latest changes; run it yourself ({command})")),
        (Some(false), Some(iteration)) => Item {
            link: Some(Link::Iteration(name.into(), iteration)),
            ..sentence(format!("Verify fails ({command}), and iteration {iteration} broke it"))
        },
        (Some(false), None) => sentence(format!("Verify fails ({command}), as it did before the first iteration")),
    };
    fact.is_trouble = verify.passing == Some(false);
    Some(fact)
}

fn size_of(changes: &Changes) -> Option<String> {
    if changes.files.is_empty() {
        return None;
    }
    let LineCounts { added, removed } = changes.lines;
    let commits = if changes.commits.is_empty() { "no commit".into() } else { count(changes.commits.len(), "commit") };
    let files = count(changes.files.len(), "file");
    Some(format!("{files} changed, with {} added and {removed} removed; {commits}", count(added, "line")))
}

/// What the counts leave out.
fn caveats(changes: &Changes) -> Vec<String> {
    let mut caveats = Vec::new();
    match changes.undone_iterations[..] {
        [] => {}
        [only] => caveats.push(format!("Not counted: iteration {only}, which was undone")),
        ref several => caveats.push(format!("Not counted: {} iterations that were undone", several.len())),
    }
    if changes.dropped_commits > 0 {
        let commits = count(changes.dropped_commits, "commit");
        caveats.push(format!("Not counted: {commits} that no branch has any more, as after an amend or a reset"));
    }
    if changes.has_files_of_others {
        caveats.push("The files include changes that came with a pull, a merge or a change of branch".into());
    }
    if changes.is_outside_git {
        caveats.push("The project is not in git, so its changes are not known".into());
    } else if changes.uncounted_iterations > 0 {
        let iterations = count(changes.uncounted_iterations, "iteration");
        caveats.push(format!("Not counted: the commits and files of {iterations}, too old or not recorded"));
    }
    caveats
}

fn time_and_cost(seconds: f64, cost: Option<f64>) -> String {
    let time = words::duration(seconds);
    match cost {
        Some(cost) => format!("{time}, {}", words::dollars(cost)),
        None => time,
    }
}

fn task_item(name: &str, task: &Task) -> Item {
    let effort = task.effort;
    let text = match effort.iterations {
        0 => format!("in passing, by iteration {}", task.iteration),
        iterations => {
            format!("{}, {}", count(iterations, "iteration"), time_and_cost(effort.duration, effort.cost_usd))
        }
    };
    let title = if task.title.trim().is_empty() { &task.id } else { &task.title };
    Item { link: task.can_be_shown.then(|| Link::Iteration(name.into(), task.iteration)), ..Item::new(title, text) }
}

pub fn iteration_item(name: &str, achieved: &Achieved, past: &PastIteration) -> Item {
    let head = format!("Iteration {} {}", past.iteration, words::what_it_did(past.outcome, past.verify));
    let mut item = Item::new(head, &past.reason);
    let mut about = vec![format!("ended at {}", minute(past.at)), time_and_cost(past.duration, past.cost_usd)];
    about.extend(past.pick.as_ref().map(|pick| format!("on {}", achieved.name_of_pick(pick))));
    about.extend(what_came_of(achieved, past));
    item.more.push(excerpt(&about.join("; "), LONGEST_LINE));
    item.link = past.can_be_shown.then(|| Link::Iteration(name.into(), past.iteration));
    item.is_trouble = past.is_failure();
    item
}

fn what_came_of(achieved: &Achieved, past: &PastIteration) -> Option<String> {
    if !past.can_be_shown {
        return None;
    }
    if achieved.changes.undone_iterations.binary_search(&past.iteration).is_ok() {
        return Some("undone".into());
    }
    if past.verify != Some(VerifyResult::Broke) {
        return None;
    }
    let iterations = &achieved.iterations;
    let later = iterations.partition_point(|other| !other.can_be_shown || other.iteration <= past.iteration);
    let is_news = |result| result != VerifyResult::StillFailing;
    let next_verdict = iterations[later..].iter().find(|other| other.verify.is_some_and(is_news))?;
    (next_verdict.verify == Some(VerifyResult::Fixed)).then(|| format!("fixed by iteration {}", next_verdict.iteration))
}

fn commit_item(name: &str, commit: &Commit) -> Item {
    let id = words::short_id(&commit.id);
    let text = if commit.repository.is_empty() { id.into() } else { format!("{id} in {}", commit.repository) };
    let subject = if commit.subject.trim().is_empty() { "(no subject)" } else { &commit.subject };
    Item { link: Some(Link::Iteration(name.into(), commit.iteration)), key: id.into(), ..Item::new(subject, text) }
}

fn file_item(name: &str, file: &File) -> Item {
    let lines = file.lines.map(|LineCounts { added, removed }| format!("+{added} -{removed}"));
    Item {
        link: Some(Link::Iteration(name.into(), file.iteration)),
        ..Item::new(&file.path, lines.unwrap_or_default())
    }
}
