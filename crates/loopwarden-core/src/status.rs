//! Reading a loop's state: what holds for it, which pages are due, and when it next needs a look.

pub(crate) mod conditions;
mod deadline;
pub(crate) mod holds;
mod notification;
mod outlook;
mod summary;
pub(crate) mod trouble;

pub(crate) use self::deadline::longest_rest;
pub use self::deadline::{MOST_LOOPS_WITHOUT_REST, Pacing, TICKS_IN_ROUND, next_deadline, round};
pub use self::outlook::Timer;
pub use self::summary::{Branch, Status};
use crate::alert::{Cause, Notification, Page};
use crate::base::name::LoopName;
use crate::base::time::{Span, Wall};
use crate::gate::{Gate, Hold};
use crate::iteration::RunPolicy;
use crate::state::{Condition, State};

impl State {
    /// The loop as of its last step.
    pub fn status(&self, name: &LoopName) -> Status {
        summary::status(self, name)
    }

    pub fn conditions(&self, now: Wall) -> Vec<Condition> {
        conditions::rows(self, &holds::findings(self, now), now).iter().map(|row| row.condition).collect()
    }

    pub fn gate(&self, name: &LoopName, saved: bool, now: Wall) -> Gate {
        holds::gate(self, &holds::findings(self, now), name, saved)
    }

    pub fn halted_by(&self, now: Wall) -> Vec<Hold> {
        holds::findings(self, now).halted_by()
    }

    /// The evidence for one hold, if it holds.
    pub fn hold(&self, wanted: Hold, now: Wall) -> Option<String> {
        holds::first_reason(self, wanted, now)
    }

    pub fn warnings(&self) -> Vec<String> {
        holds::warnings(self, &holds::findings(self, self.now()))
    }

    /// How long until every hold that lapses by itself has done so.
    pub fn reopens_in(&self, now: Wall) -> Option<Span> {
        holds::findings(self, now).lapse_at(|_| true).map(|at| at.since(now))
    }

    /// For a page of the step that has just been taken.
    pub fn notification(&self, name: &LoopName, page: &Page) -> Notification {
        notification::notification(self, name, page)
    }

    /// The command that a person would run first.
    pub fn remedy(&self, name: &LoopName, cause: Cause) -> String {
        notification::remedy(self, name, cause)
    }

    /// Why this `run` must end, if `max_time` has passed.
    pub fn out_of_time(&self, policy: &RunPolicy) -> Option<String> {
        self.run.out_of_time(policy, self.clock.reading)
    }

    /// Whether a hang is near enough to be worth a look at the child processes.
    pub fn is_long_silent(&self) -> bool {
        self.liveness.silence(self.clock.reading) >= self.timing.hang_after.divided_by(3)
    }
}
