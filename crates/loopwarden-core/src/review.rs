//! Was the work good? What the user's check says, and what in an iteration's changes needs a person.

mod baseline;
mod briefing;
pub mod changes;
mod concern;
mod deleted_tasks;
mod evidence;
pub mod lost_work;
mod output;
mod protected;
mod standing;
mod ticks;
mod verify;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use self::baseline::{FormerVerify, PendingEdit};
use self::briefing::LastIteration;
pub use self::concern::{Concern, ConcernKind};
pub(crate) use self::deleted_tasks::deleted_tasks;
pub use self::evidence::WorkEvidence;
pub use self::output::telling_end;
use self::verify::Verify;
pub use self::verify::{VerifyFailure, VerifyResult, VerifyRun, VerifyStatus};
use crate::base::text::some_of;
use crate::base::time::{Span, Wall};
use crate::select::{ClosedTask, ParkedTask};

/// An iteration that returns the work to a state from this many iterations has gone in a circle.
const REMEMBERED_ITERATIONS: usize = 20;
/// One is a plain revert.
const CIRCLES_BEFORE_NOTICE: u32 = 2;
const MOST_CONCERNS: usize = 40;
/// A suspicion is for the morning's report.
const SUSPICION_LASTS: Span = Span::hours(24);

/// What to do after an iteration that has broken something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnBroken {
    /// Go on, and tell the next iteration.
    #[default]
    Repair,
    Undo,
    Stop,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    verify: Option<Verify>,
    verify_edit: Option<PendingEdit>,
    former_verify: Option<FormerVerify>,
    /// The protected files that came as others were deleted. They may be those, renamed, and must be free to go back.
    new_names: Vec<String>,
    /// The fingerprints of the work before and after each recent iteration.
    recent_work: VecDeque<(u64, u64)>,
    /// The iterations in a row that have returned it to one of those.
    circles: u32,
    concerns: Vec<Concern>,
    parked: Vec<ParkedTask>,
    last: LastIteration,
    /// The iterations that have ended with something broken, since nothing was. `resume` starts it again.
    broken_iterations: u32,
    /// The task of the last iteration that changed more than the backlog.
    last_built_for: Option<String>,
    /// Why `--until-done` gave up.
    stuck: Option<String>,
}

/// What the review of one iteration says of its outcome.
#[derive(Debug, Default)]
pub(crate) struct Assessment {
    pub verify: Option<VerifyResult>,
    /// Why the iteration is `broken`.
    pub breakage: Option<String>,
    /// It has only returned the work to an earlier state.
    pub is_circle: bool,
    /// What the operator has not been told yet.
    pub news: Vec<Concern>,
}

impl Review {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn assess(&mut self, iteration: u64, work: &WorkEvidence, now: Wall) -> Assessment {
        let mut assessment = Assessment { is_circle: self.note_fingerprints(work), ..Assessment::default() };
        let concern = |kind| Concern { iteration, at: now, kind };
        self.last = LastIteration { measured: work.fingerprints.map(|_| iteration), ..LastIteration::default() };
        if let Some(edit) = work.verify_edit.clone() {
            self.verify_edit = Some(PendingEdit { iteration, edit });
        }

        if let Some(verify) = &mut self.verify {
            assessment.verify = verify.note_iteration(iteration, work);
            if assessment.verify.is_some() {
                assessment.breakage = verify.breakage();
            }
        }
        if assessment.verify == Some(VerifyResult::Broke) {
            self.last.broke = assessment.breakage.clone();
        }
        let damage = self.note_protected(&work.protected);
        if !damage.is_empty() {
            assessment.breakage = Some(concern::describe_damage(&damage));
            self.last.broke = assessment.breakage.clone();
        }
        for kind in damage {
            self.add(concern(kind));
        }

        if let Some(lost) = &work.lost {
            assessment.news.push(concern(ConcernKind::LostWork(lost.clone())));
        }
        // What is broken has been said already.
        if assessment.breakage.is_none() {
            let is_fixed = assessment.verify == Some(VerifyResult::Fixed);
            assessment.news.extend(work.suspicion_about_tests(is_fixed).map(concern));
        }
        self.circles = if assessment.is_circle { self.circles.saturating_add(1) } else { 0 };
        if self.circles == CIRCLES_BEFORE_NOTICE {
            assessment.news.push(concern(ConcernKind::Circling));
        }
        for news in &assessment.news {
            self.add(news.clone());
        }
        self.broken_iterations = if self.breakage().is_some() { self.broken_iterations.saturating_add(1) } else { 0 };
        assessment
    }

    /// Returns whether the work has changed, but only back to an earlier state.
    fn note_fingerprints(&mut self, work: &WorkEvidence) -> bool {
        let Some((before, after)) = work.fingerprints else { return false };
        let is_known =
            self.recent_work.iter().any(|(then_before, then_after)| [*then_before, *then_after].contains(&after));
        self.recent_work.push_back((before, after));
        if self.recent_work.len() > REMEMBERED_ITERATIONS {
            self.recent_work.pop_front();
        }
        before != after && is_known
    }

    /// Returns the suspicion, if they were closed with nothing built.
    pub(crate) fn note_closed(
        &mut self,
        iteration: u64,
        closed: &[ClosedTask],
        only_backlog_changed: bool,
        now: Wall,
    ) -> Option<Concern> {
        self.note_ticks_reviewed(closed);
        if !only_backlog_changed {
            return None;
        }
        // The work may have been done in one iteration, and ticked in the next.
        let unbuilt = closed.iter().find(|task| self.last_built_for.as_ref() != Some(&task.id))?;
        let concern = Concern { iteration, at: now, kind: ConcernKind::ClosedWithoutWork { task: unbuilt.name() } };
        self.add(concern.clone());
        Some(concern)
    }

    /// Returns the suspicion, unless one like it stands. Some agents delete each task that they finish.
    pub(crate) fn note_deleted(&mut self, iteration: u64, ids: &[String], now: Wall) -> Option<Concern> {
        let is_known = self.concerns.iter().any(|concern| matches!(concern.kind, ConcernKind::DeletedTasks { .. }));
        let concern = Concern { iteration, at: now, kind: ConcernKind::DeletedTasks { tasks: some_of(ids) } };
        self.add(concern.clone());
        (!is_known).then_some(concern)
    }

    pub(crate) fn note_built_for(&mut self, task: &str) {
        self.last_built_for = Some(task.into());
    }

    fn add(&mut self, concern: Concern) {
        self.concerns.push(concern);
        if self.concerns.len() > MOST_CONCERNS {
            let least = self.concerns.iter().position(|concern| concern.kind.is_suspicion());
            self.concerns.remove(least.unwrap_or(0));
        }
    }

    /// Returns those that are newly parked.
    pub(crate) fn note_parked(&mut self, parked: &[ParkedTask]) -> Vec<ParkedTask> {
        let is_new = |task: &&ParkedTask| self.parked.iter().all(|known| known.id != task.id);
        let news = parked.iter().filter(is_new).cloned().collect();
        self.parked = parked.to_vec();
        news
    }

    /// The work is as it was before that iteration.
    pub(crate) fn note_undone(&mut self, iteration: u64) {
        self.concerns.retain(|concern| concern.iteration != iteration);
        let is_last = self.last.measured.take_if(|last| *last == iteration).is_some();
        if let Some(verify) = &mut self.verify {
            self.last.undone_failure = verify.note_undone(iteration, is_last);
        }
        self.last.undone = Some(iteration);
        // The agent did not go back, so a second try is no circle.
        if is_last {
            self.recent_work.pop_back();
            self.circles = 0;
        }
    }

    /// Follows [`Self::note_undone`], if some of what came with that iteration stays.
    pub(crate) fn note_partly_undone(&mut self, iteration: u64) {
        if let Some(verify) = &mut self.verify {
            verify.note_partly_undone(iteration);
        }
    }

    /// A ref reaches this commit again.
    pub(crate) fn note_recovered(&mut self, head: &str) {
        self.concerns.retain(|concern| concern.kind.lost_work().is_none_or(|lost| lost.head != head));
    }

    pub(crate) fn set_stuck(&mut self, why: Option<String>) {
        self.stuck = why;
    }

    /// The operator has seen all this, and says to go on.
    pub(crate) fn acknowledge(&mut self) {
        self.concerns.clear();
        self.accept_verify_edit();
        self.parked.clear();
        self.broken_iterations = 0;
        self.stuck = None;
    }

    /// That is paged, even if the operator has said to go on since the break.
    pub(crate) fn note_ending_on_break(&mut self) {
        self.broken_iterations = self.broken_iterations.max(1);
    }

    pub(crate) fn forget_old_suspicions(&mut self, now: Wall) {
        self.concerns.retain(|concern| !concern.kind.is_suspicion() || now.since(concern.at) < SUSPICION_LASTS);
    }
}
