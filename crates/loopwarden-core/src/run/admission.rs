//! Before each iteration: wait for the gate, and for work to claim.

use std::collections::BTreeSet;

use super::job::JobKind;
use super::{ClaimRequest, Claimed, Ending, Job, JobEnd, JobValue, LoopView, Next, Phase, RunError, Runner};
use crate::base::time::{Span, Wall};
use crate::gate::unreadable::Subject;
use crate::gate::{Findings, Hold};
use crate::select::{Remaining, Work};
use crate::status::holds;
use crate::step::Fact;

/// After a survey that did not come back.
const SURVEY_RETRY: Span = Span::secs(5);
const MOST_WARNINGS: usize = 20;

/// One wait for an iteration.
#[derive(Default)]
pub(super) struct Wait {
    /// `None` until the first survey of this wait has ended.
    next_survey: Option<Span>,
    /// What a survey has just found. Work is only ever claimed from a fresh reading.
    fresh_work: Option<Result<Box<Work>, String>>,
    was_gate_closed: bool,
    /// An iteration is to run though there is no task for it.
    needs_repair: bool,
    /// What has just kept an iteration from starting, though the gate was open.
    obstacle: Option<Obstacle>,
    /// What has been said during this wait, so that it is said once.
    told: Option<ObstacleKind>,
    warned: BTreeSet<String>,
}

struct Obstacle {
    kind: ObstacleKind,
    reason: String,
}

#[derive(Clone, PartialEq)]
enum ObstacleKind {
    Gate(Vec<Hold>),
    NoWork,
    Unreadable,
}

impl Wait {
    /// The next iteration needs a survey of its own.
    pub fn forget_survey(&mut self) {
        self.next_survey = None;
    }
}

impl Runner {
    pub(super) fn wait_for_admission(&mut self, view: LoopView) {
        // The state that it would find later knows nothing of this `run`.
        if view.state.unreadable.has(Subject::State) && !self.plan.once {
            let why = view.state.hold(Hold::Unreadable, view.state.now());
            self.give_up(RunError::CannotStep(why.unwrap_or_default()));
        }
        if let Some(ending) = self.ending_that_applies(view) {
            return self.finish(ending, view);
        }
        let Some(next_survey) = self.wait.next_survey else { return self.survey() };
        if self.reclaim_if_due(view) {
            return;
        }
        let findings = holds::findings(view.state, view.state.now());
        let gate_reason = findings.reason(|_| true);
        let has_just_opened = self.wait.was_gate_closed && gate_reason.is_none();
        self.wait.was_gate_closed = gate_reason.is_some();

        let fresh_work = self.wait.fresh_work.take();
        let mut obstacle = self.wait.obstacle.take();
        if let Some(reason) = gate_reason {
            let holds = findings.halted_by();
            if self.plan.until_done && holds == [Hold::Gridlock] {
                return self.finish(Ending::Stuck(reason), view);
            }
            obstacle = Some(Obstacle { kind: ObstacleKind::Gate(holds), reason });
        } else if let Some(work) = fresh_work {
            return self.admit(work, view);
        }
        match obstacle {
            // Its next readings will open the gate.
            Some(_) if view.state.disk.is_recovering_after_reclaim(view.state.iteration) => {}
            Some(obstacle) if self.plan.once => return self.skip(obstacle),
            Some(obstacle) => self.tell_once(obstacle),
            None => {}
        }
        if has_just_opened || self.now >= next_survey {
            self.survey();
        }

        if self.plan.shows_countdown {
            self.count_down_wait(&findings, next_survey, view.state.now());
        }
    }

    fn count_down_wait(&mut self, findings: &Findings, next_survey: Span, now: Wall) {
        let reasons = findings.reasons(|_| true);
        let reason = reasons.first().map_or("no work to claim", String::as_str);
        match findings.lapse_at(|_| true) {
            Some(reopens_at) => self.count_down("the next try is in", reopens_at.since(now), Some(reason)),
            None => self.count_down("looking again within", next_survey - self.now, Some(reason)),
        }
    }

    fn survey(&mut self) {
        if !self.jobs.has(JobKind::Survey) {
            self.start_job(Job::Survey);
        }
    }

    pub(super) fn note_survey(&mut self, end: JobEnd) {
        if let JobEnd::Passed(JobValue::Survey { survey, work, next_in }) = end {
            self.facts.push(Fact::Survey(*survey));
            self.wait.fresh_work = Some(work);
            self.wait.next_survey = Some(self.now + next_in);
        } else {
            let why = end.failure().unwrap_or_default();
            self.note_unreadable(format!("the tasks and tripwires could not be read: {why}"));
            self.wait.next_survey = Some(self.now + SURVEY_RETRY);
        }
    }

    fn admit(&mut self, work: Result<Box<Work>, String>, view: LoopView) {
        match work {
            _ if !self.has_baseline || view.state.review.is_verify_outdated() => self.begin_baseline(),
            _ if !self.plan.has_work => {
                self.note_remaining(&Remaining::Nothing, view);
                self.begin_preparing(view);
            }
            Ok(work) => {
                self.phase = Phase::Claiming;
                let to_reopen = view.state.review.tasks_to_reopen().to_vec();
                let request = ClaimRequest { work: *work, only_for_tasks: self.plan.until_done, to_reopen };
                self.start_job(Job::Claim(Box::new(request)));
            }
            Err(why) => {
                self.note_failed_claim(why);
                self.step();
            }
        }
    }

    pub(super) fn note_claim(&mut self, end: JobEnd, view: LoopView) {
        match end {
            JobEnd::Passed(JobValue::Claim { claimed, warnings, parked, remaining }) => {
                self.warn_once(warnings);
                self.facts.extend([Fact::Present, Fact::Parked(parked)]);
                self.note_remaining(&remaining, view);
                match claimed {
                    Claimed::Work(claim) => self.hold_claim(claim),
                    // Unless the loop is over now, the check fails, and an iteration is to see to that.
                    Claimed::Nothing(_) if self.plan.until_done && remaining == Remaining::Nothing => {
                        self.repairs += 1;
                        self.wait.needs_repair = true;
                    }
                    Claimed::Nothing(reason) => {
                        self.facts.push(Fact::NoWork(reason.clone()));
                        self.wait.obstacle = Some(Obstacle { kind: ObstacleKind::NoWork, reason });
                    }
                }
            }
            JobEnd::Failed(why) => self.note_failed_claim(why),
            end => self.note_unreadable(end.failure().unwrap_or_default()),
        }
    }

    /// Whether `run` has only just been started, so that a fault is probably a mistake in its set-up.
    pub(super) fn is_first_try(&self) -> bool {
        self.turns == 0 && self.wait.told.is_none()
    }

    fn note_failed_claim(&mut self, why: String) {
        if self.is_first_try() {
            self.give_up(RunError::CannotClaim(why));
        } else {
            self.note_unreadable(why);
        }
    }

    /// An agent may be half way through writing the file, or etcd may be electing a leader.
    fn note_unreadable(&mut self, reason: String) {
        self.facts.push(Fact::Unreadable(reason.clone()));
        self.wait.obstacle = Some(Obstacle { kind: ObstacleKind::Unreadable, reason });
    }

    pub(super) fn after_claim(&mut self, view: LoopView) {
        let found_no_work = self.wait.obstacle.as_ref().is_some_and(|obstacle| obstacle.kind == ObstacleKind::NoWork);
        let needs_repair = std::mem::take(&mut self.wait.needs_repair);
        if self.iteration.claim.is_some() || needs_repair {
            self.begin_preparing(view);
        } else if found_no_work {
            self.check_done(Next::Wait, view);
        } else if self.signal.is_some() {
            self.release_cancelled_claim();
        } else {
            self.go_on(Next::Wait, view);
        }
    }

    fn skip(&mut self, obstacle: Obstacle) {
        self.turns += 1;
        self.report([Fact::Skipped(obstacle.reason)]);
    }

    fn tell_once(&mut self, Obstacle { kind, reason }: Obstacle) {
        if self.wait.told.as_ref() == Some(&kind) {
            return;
        }
        self.say(match kind {
            ObstacleKind::Gate(_) => format!("waiting at the gate: {reason}"),
            ObstacleKind::NoWork | ObstacleKind::Unreadable => format!("waiting: {reason}"),
        });
        self.wait.told = Some(kind);
    }

    fn warn_once(&mut self, warnings: Vec<String>) {
        for warning in warnings.into_iter().take(MOST_WARNINGS) {
            let is_new = self.wait.warned.insert(warning.clone());
            if is_new {
                self.warn(warning);
            }
        }
    }
}
