//! Reading the journal into a [`History`].

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use loopwarden_core::alert::Cause;
use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::time::Wall;
use loopwarden_core::review::VerifyResult;
use loopwarden_core::state::Condition;
use loopwarden_core::status::Status;
use loopwarden_core::step::TaskStatus;
use serde::Deserialize;

use super::tasks::Progress;
use crate::store::Store;
use crate::view::report::achieved::{Ending, PastIteration};
use crate::view::report::history::{Curve, History, Incident, LoopHistory};
use crate::view::snapshot::Snapshot;

/// The fields of all events in one, which is several times quicker to read than a tagged enum.
#[derive(Deserialize)]
struct Line<'a> {
    at: Wall,
    #[serde(rename = "loop")]
    name: &'a str,
    event: Kind,
    state: Option<Condition>,
    from: Option<Condition>,
    outcome: Option<Outcome>,
    iteration: Option<u64>,
    #[serde(borrow, default)]
    reason: Cow<'a, str>,
    duration: Option<f64>,
    verify: Option<VerifyResult>,
    broken_since: Option<u64>,
    cost_usd: Option<f64>,
    title: Option<String>,
    status: Option<TaskStatus>,
    ending: Option<String>,
    exit_code: Option<i32>,
    pick: Option<String>,
    id: Option<String>,
    cause: Option<Cause>,
    summary: Option<String>,
    since: Option<Wall>,
    action: Option<String>,
    #[serde(default)]
    findings: Vec<String>,
    volume: Option<String>,
    free: Option<u64>,
    halt_below: Option<u64>,
    warn_below: Option<u64>,
    #[serde(default)]
    halted: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    State,
    Start,
    Iteration,
    Task,
    End,
    Space,
    Action,
    Diagnosis,
    Firing,
    Reminder,
    Notice,
    Resolved,
    /// The report has no use for it, or a later release wrote it.
    #[serde(other)]
    Other,
}

impl LoopHistory {
    /// A clock that was set back must not make time run backwards here.
    fn enter(&mut self, state: Condition, at: Wall, from: Wall) {
        let at = at.max(self.states.last().map_or(from, |(start, _)| *start));
        if at == from {
            self.states.clear();
        }
        if self.states.last().is_none_or(|(_, last)| *last != state) {
            self.states.push((at, state));
        }
    }
}

fn entry<'m, T: Default>(map: &'m mut BTreeMap<String, T>, key: &str) -> &'m mut T {
    if !map.contains_key(key) {
        map.insert(key.into(), T::default());
    }
    map.get_mut(key).expect("it has just been inserted")
}

pub fn read(store: &Store, only: Option<&BTreeSet<LoopName>>, snapshot: &Snapshot, from: Wall, to: Wall) -> History {
    let mut builder = HistoryBuilder::new(from);
    let mut journal = store.journal_since(from);
    let mut first_line_at = None;
    let only: Option<BTreeSet<&str>> = only.map(|names| names.iter().map(LoopName::as_str).collect());
    journal.read(|line| {
        let Ok(line) = serde_json::from_slice::<Line>(line) else { return };
        if first_line_at.is_none() {
            first_line_at = Some(line.at);
        }
        if line.event == Kind::Space || only.as_ref().is_none_or(|names| names.contains(line.name)) {
            builder.add(Line { at: line.at.min(to), ..line });
        }
    });
    let mut history = builder.history;
    if journal.has_lost_its_start {
        history.cut_at = first_line_at.filter(|first| *first > from);
    }
    drop_what_is_past(&mut history, snapshot, from);
    for status in &snapshot.loops {
        entry(&mut history.loops, status.name.as_str()).enter(status.state, state_start(status).min(to), from);
    }
    add_latest_readings(&mut history.volumes, snapshot, from, to);
    history
}

/// What had ended by `from`, and what a loop that has been forgotten left open before then.
fn drop_what_is_past(history: &mut History, snapshot: &Snapshot, from: Wall) {
    let exists = |name: &str| snapshot.loops.iter().any(|status| status.name.as_str() == name);
    history.incidents.retain(|incident| match incident.resolved {
        Some(end) => end >= from,
        None if incident.is_notice => incident.since >= from,
        None => incident.since >= from || exists(&incident.name),
    });
    history.loops.retain(|name, record| exists(name) || record.states.len() > 1 || record.tally.iterations() > 0);
}

fn state_start(status: &Status) -> Wall {
    match status.state {
        // A supervisor that died could not record it.
        Condition::Unknown | Condition::Dead => status.observed_at.min(status.since),
        _ => status.since,
    }
}

fn add_latest_readings(curves: &mut BTreeMap<String, Curve>, snapshot: &Snapshot, from: Wall, to: Wall) {
    for disk in snapshot.disks().into_iter().filter(|disk| (from..=to).contains(&disk.read_at)) {
        for volume in &disk.volumes {
            if let Some(curve) = curves.get_mut(volume.name())
                && let Some(bytes) = volume.bytes
                && curve.free.last().is_some_and(|(last, _)| *last < disk.read_at)
            {
                curve.free.push((disk.read_at, bytes.free));
            }
        }
    }
}

struct HistoryBuilder {
    history: History,
    from: Wall,
    /// Indexes into `incidents`.
    incident_by_id: HashMap<String, usize>,
    latest_incident_by_loop: HashMap<String, usize>,
    /// An action is recorded just before the page that explains it.
    last_action_by_loop: HashMap<String, (Wall, String)>,
    is_halted_by_volume: HashMap<String, bool>,
    progress_by_loop: BTreeMap<String, Progress>,
}

impl HistoryBuilder {
    fn new(from: Wall) -> Self {
        Self {
            history: History::default(),
            from,
            incident_by_id: HashMap::new(),
            latest_incident_by_loop: HashMap::new(),
            last_action_by_loop: HashMap::new(),
            is_halted_by_volume: HashMap::new(),
            progress_by_loop: BTreeMap::new(),
        }
    }

    fn add(&mut self, line: Line) {
        match line.event {
            Kind::State => self.add_state(&line),
            Kind::Start => self.add_start(&line),
            Kind::Iteration => self.add_iteration(line),
            Kind::Task => self.add_task(line),
            Kind::End => self.add_end(line),
            Kind::Space => self.add_space(line),
            Kind::Action => self.add_action(line),
            Kind::Diagnosis => self.add_diagnosis(line),
            Kind::Firing | Kind::Reminder | Kind::Notice | Kind::Resolved => self.add_page(line),
            Kind::Other => {}
        }
    }

    fn add_state(&mut self, line: &Line) {
        let record = entry(&mut self.history.loops, line.name);
        if let Some(before) = line.from
            && record.states.is_empty()
        {
            record.enter(before, self.from, self.from);
        }
        if let Some(state) = line.state {
            record.enter(state, line.at, self.from);
        }
    }

    fn add_start(&mut self, line: &Line) {
        entry(&mut self.history.loops, line.name).achieved.ending = None;
        self.note_number(line.name, line.iteration.unwrap_or_default(), true);
    }

    /// A number that does not rise shows that the loop's state was lost, and the old numbers mean nothing any more.
    fn note_number(&mut self, name: &str, iteration: u64, is_start: bool) {
        let progress = entry(&mut self.progress_by_loop, name);
        let has_restarted = progress.latest.is_some_and(|latest| iteration < latest || is_start && iteration == latest);
        progress.latest = Some(iteration);
        if !has_restarted {
            return;
        }
        progress.broken_by = None;
        let achieved = &mut entry(&mut self.history.loops, name).achieved;
        for past in achieved.iterations.iter_mut().rev().take_while(|past| past.can_be_shown) {
            past.can_be_shown = false;
        }
        for task in achieved.tasks_closed.iter_mut().chain(&mut achieved.tasks_parked) {
            task.can_be_shown = false;
        }
        for incident in self.history.incidents.iter_mut().filter(|incident| incident.name == name) {
            incident.iteration = None;
        }
    }

    fn add_iteration(&mut self, line: Line) {
        let Some(outcome) = line.outcome else { return };
        let is_in_period = line.at >= self.from;
        if is_in_period {
            entry(&mut self.history.loops, line.name).tally.add_iteration(outcome, line.cost_usd);
            if let Some(pick) = &line.pick {
                entry(&mut self.history.picks, pick).add_iteration(outcome, line.cost_usd);
            }
        }
        if outcome == Outcome::Skipped {
            return;
        }
        let past = PastIteration {
            iteration: line.iteration.unwrap_or_default(),
            at: line.at,
            outcome,
            reason: line.reason.into(),
            verify: line.verify,
            pick: line.pick,
            duration: line.duration.unwrap_or_default(),
            cost_usd: line.cost_usd,
            can_be_shown: true,
        };
        self.note_number(line.name, past.iteration, false);
        entry(&mut self.progress_by_loop, line.name).add_iteration(&past, line.broken_since);
        if is_in_period {
            entry(&mut self.history.loops, line.name).achieved.iterations.push(past);
        }
    }

    fn add_task(&mut self, line: Line) {
        let Line { id: Some(id), status: Some(status), iteration: Some(iteration), .. } = line else { return };
        let task = entry(&mut self.progress_by_loop, line.name).task(id, line.title.unwrap_or_default(), iteration);
        let achieved = &mut entry(&mut self.history.loops, line.name).achieved;
        achieved.titles.insert(task.id.clone(), task.title.clone());
        if line.at >= self.from {
            achieved.add_task(task, status);
        }
    }

    fn add_end(&mut self, line: Line) {
        let Line { ending: Some(ending), at, reason, exit_code, .. } = line else { return };
        let ending = Ending { at, ending, reason: reason.into(), exit_code };
        entry(&mut self.history.loops, line.name).achieved.ending = Some(ending);
    }

    fn add_space(&mut self, line: Line) {
        let Some(volume) = line.volume else { return };
        let curve = entry(&mut self.history.volumes, &volume);
        let Line { free: Some(free), halt_below: Some(halt_below), warn_below: Some(warn_below), at, .. } = line else {
            return;
        };
        curve.halt_below = halt_below;
        curve.warn_below = warn_below;
        if at <= self.from {
            curve.free.clear();
        }
        let earliest = curve.free.last().map_or(self.from, |(last, _)| *last);
        curve.free.push((at.max(earliest), free));
        let was_halted = self.is_halted_by_volume.insert(volume, line.halted).unwrap_or(false);
        if line.halted && !was_halted && at >= self.from {
            curve.halts.push(at);
        }
    }

    fn latest_incident(&mut self, name: &str) -> Option<&mut Incident> {
        let index = *self.latest_incident_by_loop.get(name)?;
        Some(&mut self.history.incidents[index])
    }

    fn add_action(&mut self, line: Line) {
        let Some(action) = line.action else { return };
        if let Some(incident) = self.latest_incident(line.name)
            && incident.resolved.is_none()
        {
            incident.actions.push(action);
        } else {
            self.last_action_by_loop.insert(line.name.into(), (line.at, action));
        }
    }

    fn add_diagnosis(&mut self, line: Line) {
        if let Some(incident) = self.latest_incident(line.name)
            && incident.cause == Cause::Disk
        {
            incident.findings = line.findings;
        }
    }

    fn add_page(&mut self, line: Line) {
        let Line { id: Some(id), cause: Some(cause), since: Some(since), summary: Some(evidence), .. } = line else {
            return;
        };
        let index = match self.incident_by_id.get(&id) {
            Some(index) => *index,
            None => {
                let incident = Incident {
                    id,
                    name: line.name.into(),
                    cause,
                    severity: cause.severity(),
                    is_notice: line.event == Kind::Notice,
                    since,
                    resolved: None,
                    evidence,
                    actions: Vec::new(),
                    findings: Vec::new(),
                    iteration: self.progress_by_loop.get(line.name).and_then(|progress| progress.explaining(cause)),
                };
                self.open_incident(incident, line.at)
            }
        };
        self.history.incidents[index].resolved = (line.event == Kind::Resolved).then_some(line.at);
        if line.event == Kind::Firing {
            self.latest_incident_by_loop.insert(line.name.into(), index);
        }
    }

    /// Returns its index.
    fn open_incident(&mut self, mut incident: Incident, paged_at: Wall) -> usize {
        let last_action = self.last_action_by_loop.remove(&incident.name);
        if let Some((acted_at, action)) = last_action
            && acted_at == paged_at
            && !incident.is_notice
        {
            incident.actions.push(action);
        }
        let index = self.history.incidents.len();
        self.incident_by_id.insert(incident.id.clone(), index);
        self.history.incidents.push(incident);
        index
    }
}
