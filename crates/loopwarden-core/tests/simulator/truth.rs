//! What has really happened to a `run` loop, and so which pages are justified.

use loopwarden_core::alert::Cause;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::run::Ending;

pub const SIGHUP: i32 = 1;
pub const SIGTERM: i32 = 15;
pub const MAX_ATTEMPTS: u32 = 3;

#[derive(Default)]
pub struct Truth {
    /// In a row: the iterations that have hung, and those that have hung, failed verify or could not start.
    pub hangs: u32,
    pub failures: u32,
    /// In a row, of the work and of the `after` command.
    pub failed_looks: u32,
    pub failed_afters: u32,
    /// How its last process ended, until another has started an iteration.
    pub ending: Option<Ending>,
    /// That process was a `run --once`.
    was_of_timer: bool,
    /// The pages for the ending of such a run stand until an iteration has gone well.
    pub standing_pages: &'static [Cause],
    /// A process has ended on one of those hangs.
    pub has_ended_on_hang: bool,
    /// Its process has died without an ending.
    pub is_dead: bool,
    /// As of the last survey.
    pub is_project_gone: bool,
    pub is_timer_quiet: bool,
    /// The last claim was given up on.
    pub is_ledger_silent: bool,
    /// When it was last run.
    pub has_verify_failed: bool,
    pub has_lost_commits: bool,
    /// It only learns that they are back when it next looks at the work.
    pub knows_of_lost_commits: bool,
    /// Its agent has sent a message, or has paused its own loop.
    pub has_agent_spoken: bool,
    /// As of the last that the ledger has said.
    pub has_parked_task: bool,
    pub has_deleted_task: bool,
}

impl Truth {
    pub fn note_ending(&mut self, ending: &Ending, is_of_timer: bool) {
        self.has_ended_on_hang |= matches!(ending, Ending::Count { last: Some(Outcome::Hung), .. });
        self.ending = Some(ending.clone());
        self.was_of_timer = is_of_timer;
        self.standing_pages = if is_of_timer { self.pages_for_ending() } else { &[] };
    }

    pub fn forget_hangs(&mut self) {
        self.hangs = 0;
        self.has_ended_on_hang = false;
    }

    /// The pages of which one must tell of its ending. There are none if the operator has asked for that ending.
    pub fn pages_for_ending(&self) -> &'static [Cause] {
        match &self.ending {
            None | Some(Ending::Signal(SIGTERM) | Ending::Stopped { .. }) => &[],
            Some(Ending::Count { last: Some(Outcome::Hung), .. }) => &[Cause::Hung, Cause::Breaker, Cause::Broken],
            // The breaker counts a timer's failures across its runs.
            Some(Ending::Count { last, .. }) if self.was_of_timer || !last.is_some_and(Outcome::is_failure) => &[],
            Some(Ending::Count { .. } | Ending::CountOnBadExit { .. }) => {
                &[Cause::Ended, Cause::Hung, Cause::Breaker, Cause::Broken]
            }
            Some(Ending::Signal(_) | Ending::Error(_)) => &[Cause::Ended],
            Some(Ending::Done(_)) => &[Cause::Done],
            Some(Ending::Stuck(_)) => &[Cause::Stuck],
            Some(Ending::Broken(_)) => &[Cause::Broken, Cause::Breaker],
            Some(Ending::OutOfTime(_) | Ending::OverBudget(_)) => &[Cause::Budget],
        }
    }

    pub fn justifies(&self, cause: Cause) -> bool {
        match cause {
            Cause::Hung => self.hangs >= 2 || self.has_ended_on_hang || self.standing_pages.contains(&cause),
            Cause::Breaker => self.failures >= 3,
            Cause::Ended | Cause::Budget | Cause::Done | Cause::Stuck => {
                self.pages_for_ending().contains(&cause) || self.standing_pages.contains(&cause)
            }
            Cause::Dead => self.is_dead,
            Cause::Unreadable => self.is_project_gone || self.failed_looks >= 2,
            Cause::TimerQuiet => self.is_timer_quiet,
            Cause::Unknown => self.is_ledger_silent,
            Cause::Broken => self.has_verify_failed,
            Cause::LostWork => self.knows_of_lost_commits,
            Cause::Parked => self.has_parked_task,
            Cause::SuspectWork => self.has_deleted_task,
            Cause::After => self.failed_afters >= 3,
            Cause::Message | Cause::PausedItself => self.has_agent_spoken,
            _ => false,
        }
    }
}
