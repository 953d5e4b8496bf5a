//! What the command line and the config ask of one `run`, beyond its policy.

use super::TreeCommand;
use crate::base::time::Span;
use crate::gate::fallback::CommandName;
use crate::review::OnBroken;

#[derive(Clone, Debug, Default)]
pub struct RunPlan {
    pub iterations: Option<u64>,
    /// One iteration, which is skipped where it would have to wait.
    pub once: bool,
    /// The loop's own command, and then its fallbacks.
    pub commands: Vec<CommandName>,
    /// The user's `reclaim` commands, as they were written.
    pub reclaim: Vec<String>,
    pub has_done_when: bool,
    /// Finish once no task is open, and the check passes.
    pub until_done: bool,
    /// Says which of the operator's open tasks are not in the loop's copy of the backlog.
    pub tasks_left_out: Option<String>,
    /// The user's check, as it was written.
    pub verify: Option<String>,
    pub on_broken: OnBroken,
    /// Zero is never.
    pub max_attempts: u32,
    pub has_after_command: bool,
    pub has_progress_command: bool,
    /// The project has tasks or lanes to claim.
    pub has_work: bool,
    pub has_tasks_command: bool,
    /// Those that the user has set.
    pub tree_commands: Vec<TreeCommand>,
    pub kill_grace: Span,
    pub timeouts: JobTimeouts,
    /// There is a terminal on which a wait can be counted down.
    pub shows_countdown: bool,
}

/// How long each kind of job may take. Time for which it is frozen does not count.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobTimeouts {
    /// For one command of the user's.
    pub command: Span,
    pub survey: Span,
    /// For claiming, and for settling.
    pub claims: Span,
    /// For looking at the work, and for undoing it.
    pub git: Span,
    pub verify: Span,
    pub launch: Span,
    pub diagnosis: Span,
}
