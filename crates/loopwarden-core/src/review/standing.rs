//! Where the work stands: what is broken, lost or parked, for the status, the pages and `--until-done`.

use super::changes::LostWork;
use super::verify::Verify;
use super::{Concern, Review, VerifyStatus};
use crate::base::list::join_clauses;
use crate::select::ParkedTask;

/// The agent may well mend what it has broken, so nobody is woken before it has had this many iterations.
const BROKEN_ITERATIONS_BEFORE_PAGE: u32 = 3;

impl Review {
    pub(crate) fn verify_status(&self, is_abandoned: bool) -> Option<VerifyStatus> {
        self.verify.as_ref().map(|verify| verify.status(is_abandoned))
    }

    /// Whether the check must run before the next iteration, or that one would be blamed for an undo.
    pub(crate) fn is_verify_outdated(&self) -> bool {
        self.verify.as_ref().is_some_and(Verify::is_outdated)
    }

    /// Whether a failure now would be a fresh one.
    pub(crate) fn is_verify_passing(&self) -> bool {
        self.verify.as_ref().is_some_and(|verify| verify.failure().is_none())
    }

    pub(crate) fn has_verify_ever_passed(&self, command: &str) -> bool {
        self.verify.as_ref().is_some_and(|verify| verify.has_ever_passed(command))
    }

    /// Why the work cannot be called done, whatever the backlog says.
    pub(crate) fn why_not_done(&self) -> Option<String> {
        self.breakage().or_else(|| Some(self.verify.as_ref()?.failure()?.describe()))
    }

    /// What an iteration of this loop has broken, and none has mended.
    pub(crate) fn breakage(&self) -> Option<String> {
        let of_verify = self.verify.as_ref().and_then(Verify::breakage);

        join_clauses(of_verify.into_iter().chain(self.damage_to_protected().map(Concern::to_string)))
    }

    fn damage_to_protected(&self) -> impl Iterator<Item = &Concern> {
        self.concerns.iter().filter(|concern| concern.kind.protected_path().is_some())
    }

    pub(crate) fn first_breaking_iteration(&self) -> Option<u64> {
        let of_verify = self.verify.as_ref().and_then(Verify::broken_by);
        let of_protected = self.damage_to_protected().map(|concern| concern.iteration);
        of_protected.chain(of_verify).chain(self.iteration_that_edited_verify()).min()
    }

    /// Why the last iteration is the one that broke something, if it is.
    pub(crate) fn broken_by_last(&self) -> Option<&str> {
        self.last.broke.as_deref()
    }

    /// The breakage, once it is worth a page: it has lasted, or no iteration will follow to mend it.
    pub(crate) fn lasting_breakage(&self, has_ended: bool) -> Option<String> {
        let enough = if has_ended { 1 } else { BROKEN_ITERATIONS_BEFORE_PAGE };
        if self.broken_iterations >= enough { self.breakage() } else { None }
    }

    /// What a `broken` page says. `breakage` is that of the work, if it is worth a page.
    pub(crate) fn describe_broken(&self, breakage: Option<String>, is_paged: bool) -> Option<String> {
        let unchecked = if is_paged { self.describe_unchecked_break() } else { None };
        join_clauses([self.describe_verify_edit(), breakage, unchecked].into_iter().flatten())
    }

    pub(crate) fn lost_work(&self) -> Vec<LostWork> {
        self.concerns.iter().filter_map(|concern| concern.kind.lost_work().cloned()).collect()
    }

    pub(crate) fn describe_lost_work(&self) -> Option<String> {
        let lost = self.concerns.iter().rev().filter(|concern| concern.kind.lost_work().is_some());
        join_clauses(lost.map(Concern::to_string))
    }

    pub(crate) fn describe_parked(&self) -> Option<String> {
        join_clauses(self.parked.iter().map(ParkedTask::to_string))
    }

    pub(crate) fn name_parked(&self) -> Option<String> {
        join_clauses(self.parked.iter().map(|task| format!("the task `{}` is parked", task.id)))
    }

    pub(crate) fn stuck(&self) -> Option<&str> {
        self.stuck.as_deref()
    }

    /// Everything about the work that the operator should look at, one sentence each.
    pub(crate) fn concerns(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.stuck.clone());
        sentences.extend(self.describe_verify_edit());
        sentences.extend(self.describe_unchecked_break());
        sentences.extend(self.verify.as_ref().and_then(Verify::describe_failure));
        sentences.extend(self.parked.iter().map(ParkedTask::to_string));
        sentences.extend(self.concerns.iter().map(Concern::to_string));
        sentences
    }
}
