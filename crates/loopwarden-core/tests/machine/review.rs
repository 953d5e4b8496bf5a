//! Was the work good? The steps that these tests share, through the `run` state machine.

mod changes;
mod lost_work;
mod on_broken;
mod tasks;
mod verify;

use loopwarden_core::alert::{Cause, Page, PagePhase};
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::review::changes::{Changes, FileChange};
use loopwarden_core::review::{VerifyFailure, VerifyResult};
use loopwarden_core::run::{Job, JobValue, RunPlan};
use loopwarden_core::select::{Attempt, ClosedTask, ParkedTask, Remaining, Settlement};
use loopwarden_core::step::{Effect, Event};

use crate::shell::{Shell, plan};

const PASS: bool = true;
const FAIL: bool = false;

fn verified() -> RunPlan {
    RunPlan { verify: Some("make check".into()), ..plan() }
}

/// A commit that takes the work from one state to another.
fn commit(before: u64, after: u64) -> Changes {
    Changes { fingerprints: Some((before, after)), has_committed: true, ..Changes::default() }
}

fn file(path: &str, before: Option<u64>, after: Option<u64>) -> FileChange {
    FileChange { path: path.into(), before, after, is_protected: false }
}

impl Shell {
    #[track_caller]
    fn verify(&mut self, passes: bool) {
        let failure = (!passes).then(|| VerifyFailure { how: "exit 1".into(), output: "1 test ``` failed".into() });
        self.pass_job("Verify", JobValue::Verified { failure, not_started: None });
    }

    #[track_caller]
    fn baseline(&mut self, passes: bool) {
        self.survey();
        self.verify(passes);
    }

    /// One iteration, up to the start of the check. Returns what was added to its prompt.
    #[track_caller]
    fn work_until_verify(&mut self, code: i32, changes: Changes) -> String {
        self.survey();
        let prompt = self.launch();
        self.end_command(code);
        self.record(changes);
        prompt
    }

    /// Likewise, with the runs of the check after it, and the rest.
    #[track_caller]
    fn work(&mut self, code: i32, changes: Changes, verdicts: &[bool]) -> String {
        let prompt = self.work_until_verify(code, changes);
        for passes in verdicts {
            self.verify(*passes);
        }
        assert!(!self.running_jobs().contains(&"Verify".into()));
        self.wait("20s");
        prompt
    }

    fn judged(&self) -> Vec<(Outcome, Option<VerifyResult>)> {
        let judgement = |(_, effect): &(_, Effect)| match effect {
            Effect::Record(Event::Iteration { outcome, verify, .. }) => Some((*outcome, *verify)),
            _ => None,
        };
        self.night.effects.iter().filter_map(judgement).collect()
    }

    fn outcomes(&self) -> Vec<Outcome> {
        self.judged().into_iter().map(|(outcome, _)| outcome).collect()
    }

    fn paged(&self) -> Vec<&Page> {
        let pages = self
            .night
            .effects
            .iter()
            .filter_map(|(_, effect)| if let Effect::Page(page) = effect { Some(page) } else { None });
        pages.filter(|page| page.event != PagePhase::Resolved).collect()
    }

    fn causes(&self) -> Vec<Cause> {
        self.paged().iter().map(|page| page.cause).collect()
    }

    /// The same loop under a new `run`.
    fn restart(self, plan: RunPlan) -> Self {
        assert!(self.ending.is_some());
        Self::start_in(self.night, plan)
    }

    #[track_caller]
    fn settle_tasks(&mut self, closed: &[&str], parked: &[&str], remaining: Remaining) -> (Settlement, Attempt) {
        let closed = closed.iter().map(|id| ClosedTask {
            id: (*id).into(),
            title: String::new(),
            place: Some("TODO.md".into()),
        });
        let parked = parked.iter().map(|id| ParkedTask {
            id: (*id).into(),
            title: String::new(),
            attempts: 5,
            last_reason: "noop".into(),
        });
        let value =
            JobValue::Settled { closed: closed.collect(), deleted: Vec::new(), parked: parked.collect(), remaining };
        match self.pass_job("Settle", value) {
            Job::Settle(settle) => (settle.settlement, settle.attempt.unwrap()),
            job => panic!("{job:?}"),
        }
    }

    #[track_caller]
    fn work_on_task(&mut self, code: i32, changes: Changes) {
        self.survey();
        self.claim();
        self.launch();
        self.end_command(code);
        self.record(changes);
    }
}
