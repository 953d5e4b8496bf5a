//! Gathering a [`Report`].

mod changes;
mod history;
pub mod iteration;
pub mod project;
mod tasks;

use std::collections::BTreeSet;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::text::{excerpt, quoted};
use loopwarden_core::base::time::Wall;
use loopwarden_core::select::{Backlog, Ledger};

use crate::backlog::Read;
use crate::config::{default_state_dir, variable};
use crate::context::Context;
use crate::probe::branch::{branch_of_work, other_branch_with};
use crate::view::report::achieved::Achieved;
use crate::view::report::{Claim, Decision, Report};
use crate::view::snapshot::Selection;
use crate::view::snapshot::Snapshot;
use crate::{backlog, sys};

const LONGEST_ID: usize = 200;
const LONGEST_TEXT: usize = 300;
/// Reading more would make the report of a month slow. Each loop gets an equal share.
const MOST_RECORDS: usize = 4000;

impl Report {
    /// `names` are the loops of `selection` that exist. It changes nothing.
    pub fn of(context: &Context, selection: Selection, names: BTreeSet<LoopName>, from: Wall, lists_all: bool) -> Self {
        let (status, ledger) = Snapshot::with_ledger(context, names.clone());
        // The journal also has the loops that have been forgotten.
        let only = if matches!(selection, Selection::All) { None } else { Some(&names) };
        let mut report = Self::of_loops(context, Snapshot { selection, ..status }, only, from, lists_all);
        match ledger {
            Some(Ok(ledger)) => report.claims = live_claims(&ledger, report.to),
            Some(Err(error)) => report.status.errors.push(format!("{error:#}")),
            None => {}
        }
        if context.config.has_work() {
            match backlog::read(&context.config, &context.project, &context.config.commands()) {
                Ok(Read { backlog, warnings }) => {
                    report.add_titles(&backlog, &project::loops(context));
                    report.decisions = waiting_decisions(&backlog, report.to);
                    report.backlog_faults = [warnings, backlog.faults()].concat();
                }
                Err(error) => report.status.errors.push(format!("{error:#}")),
            }
        }
        report
    }

    /// The journal has the titles of the tasks that were closed or parked, and only the backlog has the others.
    fn add_titles(&mut self, backlog: &Backlog, its_loops: &BTreeSet<LoopName>) {
        for status in self.status.loops.iter().filter(|status| its_loops.contains(&status.name)) {
            let Some(history) = self.history.loops.get_mut(status.name.as_str()) else { continue };
            let Achieved { iterations, titles, .. } = &mut history.achieved;
            for id in iterations.iter().flat_map(|past| &past.pick).chain(&status.pick) {
                if !titles.contains_key(id)
                    && let Some(task) = backlog.task(id)
                {
                    titles.insert(task.id, task.title);
                }
            }
        }
        for claim in &mut self.claims {
            claim.title = backlog.task(&claim.id).map(|task| task.title);
        }
    }

    /// Without the tasks and lanes of the context's project, which need not be this loop's.
    pub fn of_one_loop(context: &Context, name: &LoopName, from: Wall) -> Self {
        // A loop that has been forgotten is only in the journal.
        let existing = Snapshot::names(context).take(name);
        let selection = Selection::Loop(name.clone());
        let status = Snapshot { lanes: Vec::new(), outbox: Vec::new(), selection, ..Snapshot::of(context, existing) };
        Self::of_loops(context, status, Some(&[name.clone()].into()), from, false)
    }

    fn of_loops(
        context: &Context,
        status: Snapshot,
        only: Option<&BTreeSet<LoopName>>,
        from: Wall,
        lists_all: bool,
    ) -> Self {
        let to = sys::wall().whole();
        let from = from.whole().min(to);
        let mut history = history::read(&context.store, only, &status, from, to);
        let busy_loops = history.loops.values().filter(|record| !record.achieved.iterations.is_empty()).count();
        let most_records = if lists_all { usize::MAX } else { MOST_RECORDS / busy_loops.max(1) };
        for (name, record) in &mut history.loops {
            let Ok(name) = name.parse() else { continue };
            let own_status = status.loops.iter().find(|status| status.name == name);
            record.achieved.verify = own_status.and_then(|status| status.verify.clone());
            add_work(&mut record.achieved, context, &name, most_records);
        }
        Self {
            host: context.config.host(),
            from,
            to,
            status,
            history,
            claims: Vec::new(),
            decisions: Vec::new(),
            backlog_faults: Vec::new(),
            lists_all,
            state_flag: state_flag(context),
        }
    }
}

/// Empty, unless only `--state-dir` has led to this state directory.
fn state_flag(context: &Context) -> String {
    let configured = || context.config.state_dir.clone().map(|dir| dir.0);
    let usual = variable("LOOPWARDEN_STATE_DIR").or_else(configured).or_else(default_state_dir);
    let dir = context.store.dir();
    if usual.as_deref() == Some(dir) {
        String::new()
    } else {
        format!(" --state-dir {}", quoted(&dir.to_string_lossy()))
    }
}

/// What the loop's state, its records and git add to the journal.
fn add_work(achieved: &mut Achieved, context: &Context, name: &LoopName, most_records: usize) {
    let state = context.state_of(name);
    let records = context.store.records(name);
    let commands = context.config.commands();
    achieved.project = project::of(context, name, &state).map(|project| project.to_string_lossy().into());
    achieved.running_iteration = iteration::running_iteration(&state);
    achieved.changes = changes::read(&records, &achieved.iterations, most_records, &commands);
    if let Some(top) = project::checkout(&context.store, name, &state) {
        let commits = achieved.changes.own_commit_ids();
        achieved.branch = branch_of_work(&top, commits.last().copied(), &commands);
        achieved.is_head_detached = achieved.branch.is_none() && !commits.is_empty();
        if let Some(branch) = &achieved.branch
            && let [first, _, ..] = commits[..]
        {
            achieved.earlier_branch = other_branch_with(&top, first, branch, &commands);
        }
    }
    achieved.tasks_closed.retain(|task| !(task.can_be_shown && records.is_undone(task.iteration)));
}

fn live_claims(ledger: &Ledger, now: Wall) -> Vec<Claim> {
    let claims = ledger.live(now).map(|(key, holder, left)| Claim {
        id: key.id.clone(),
        title: None,
        holder: holder.name.clone(),
        until: (now + left).whole(),
    });
    claims.collect()
}

fn waiting_decisions(backlog: &Backlog, now: Wall) -> Vec<Decision> {
    let decisions = backlog.each().filter(|task| backlog.awaits_decision(task, now)).map(|task| Decision {
        id: excerpt(&task.id, LONGEST_ID),
        title: excerpt(&task.title, LONGEST_TEXT),
        waiting_for: task.waiting_for.as_deref().map(|what| excerpt(what, LONGEST_TEXT)),
    });
    decisions.collect()
}
