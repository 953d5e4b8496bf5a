//! Which parts of the state each fact concerns.

use super::{Effect, Fact, Step};
use crate::agent::screen::ScreenReading;
use crate::alert::Cause;
use crate::base::role::Role;
use crate::base::sign::Sign;
use crate::base::source::Source;
use crate::base::text::excerpt;
use crate::base::units::Invalid;
use crate::gate::overage::OnOverage;
use crate::gate::survey::Survey;
use crate::gate::unreadable::Subject;
use crate::iteration::ProcessFact;
use crate::review::WorkEvidence;
use crate::state::SupervisorInfo;
use crate::watchdog::ladder::Ladder;
use crate::watchdog::liveness::Liveness;
use crate::watchdog::quiet::QuietEffect;

/// The reason that the operator gave, or nothing.
fn given(reason: Option<&str>) -> String {
    excerpt(reason.unwrap_or_default(), 200)
}

impl Step<'_> {
    pub(super) fn route(&mut self, fact: &Fact) {
        let state = &mut *self.state;
        let clock = self.time.clock;
        match fact {
            Fact::Iteration => self.count_iteration(),
            Fact::Disk { volumes, paced } => self.read_disk(volumes, *paced),
            Fact::Diagnosed(findings) => {
                let news = state.disk.note_diagnosis(findings);
                self.record_diagnosis(news);
            }
            Fact::Explained(sentences) => {
                let news = state.disk.note_untyped_diagnosis(sentences);
                self.record_diagnosis(news);
            }
            Fact::ExplainLater => state.disk.diagnose_later(),
            Fact::ReclaimCommands(lines) => state.disk.name_reclaim_commands(lines),
            Fact::ReclaimStarts(place) => state.disk.note_reclaim_start(*place),
            Fact::ReclaimBlocked(is_blocked) => state.disk.set_reclaim_blocked(*is_blocked),
            Fact::ReclaimEnded(failure) => self.note_reclaim_end(failure.as_deref()),
            Fact::Memory { reading, paced } => self.read_memory(reading, *paced),
            Fact::SharedUsage { command, usage } => state.commands.note_shared_reading(*command, usage, self.time.wall),
            Fact::Survey(survey) => self.read_survey(survey),
            Fact::StateDamaged { detail } => self.note_damage(detail),
            Fact::Read { subject, fault } => self.note_reading(*subject, fault.as_deref()),

            Fact::Pause { reason } => state.paused = Some(given(reason.as_deref())),
            Fact::Resume { watched } => self.resume(watched),
            Fact::Stop { reason } => self.stop(given(reason.as_deref())),
            Fact::PausedFromInside(what) => self.give_notice(Cause::PausedItself, excerpt(what, 300)),
            Fact::Tell(note) => {
                if let Err(Invalid(why)) = state.inbox.put(note) {
                    self.warn(why);
                }
            }
            Fact::TakeNotes(most) => self.take_notes(*most),
            Fact::Message(text) => match state.messages.send(text, self.time) {
                Ok(page) => self.effects.push(Effect::Page(page)),
                Err(why) => self.effects.push(Effect::Refuse(why)),
            },
            Fact::Handoff => state.ladder.set_restart_wanted(true),

            Fact::Sentinels(epochs) => self.read_sentinels(epochs),
            Fact::NapReason(reason) => state.quiet.note_reason(reason),
            Fact::Said(event) => self.route_client_event(event),
            Fact::Progress(source) => self.progress(*source, Sign::Work),
            Fact::Stamp { source, value } => {
                let has_changed = state.liveness.note_stamp(*source, *value);
                if has_changed {
                    self.progress(*source, Sign::Work);
                }
            }
            Fact::PastStamp { source, value, ago } => state.liveness.note_past_stamp(*source, *value, clock - *ago),
            Fact::Screen(screen) => self.read_screen(screen),
            Fact::Present => self.note_present(),
            Fact::AtShell => state.liveness.note_at_shell(self.role, self.timing.tick, clock),
            Fact::Gone(why) => state.liveness.note_gone(why),
            Fact::Unreadable(why) => state.liveness.note_unreadable(why, clock),
            Fact::FaultIn(scope) => state.liveness.note_fault_scope(*scope),
            Fact::BusyChildren => state.liveness.note_busy_children(clock),

            Fact::Supervising(info) => self.identify_supervisor(info),
            Fact::Unwatched => self.unwatch(),
            Fact::SupervisorChecked { alive } => {
                if let Some(supervisor) = &mut state.supervisor {
                    supervisor.note_check(*alive, self.timing.tick, clock);
                }
            }
            // These two bear on the decisions that follow the facts.
            Fact::SecondLook | Fact::Forgotten => {}

            Fact::Commands(names) => state.commands.set_names(names),
            Fact::CommandChosen(place) => state.commands.note_choice(*place),
            Fact::Picked(id) => state.run.note_pick(id),
            Fact::NoWork(why) => state.run.note_no_work(why),
            Fact::Started { attended } => self.start_iteration(*attended),
            Fact::LeaseLost(why) => self.interrupt_iteration(why),
            Fact::Suspended(suspended) => state.run.note_suspended(*suspended),
            Fact::Exited => state.run.note_exit(),
            Fact::Processes(fact) => self.note_processes(fact),
            Fact::Ended(exit) => self.end_iteration(exit, &WorkEvidence::default()),
            Fact::Judged { exit, work } => self.end_iteration(exit, work),
            Fact::Baseline(run) => self.note_baseline(run.as_ref()),
            Fact::TasksReviewed { closed, only_backlog_changed, built_for } => {
                self.note_reviewed_tasks(closed, *only_backlog_changed, built_for.as_deref());
            }
            Fact::Parked(parked) => self.note_parked(parked),
            Fact::Undone { iteration } => self.note_undone(*iteration),
            Fact::AfterEnded(failure) => {
                if let Some(warning) = state.run.after.note(failure.as_deref()) {
                    self.warn(warning);
                }
            }
            Fact::PartlyUndone { iteration, what_stays } => self.note_partly_undone(*iteration, what_stays),
            Fact::TasksDeleted(ids) => self.note_deleted_tasks(ids),
            Fact::WorkRecovered(head) => state.review.note_recovered(head),
            Fact::RunEnds(end) => self.note_run_end(end),
            Fact::Skipped(why) => self.skip_iteration(why),
            Fact::Finished(why) => self.finish_run(why),
            Fact::RestartFailed(why) => {
                state.ladder.note_failed_restart();
                self.warn(format!("the restart command failed: {}", excerpt(why, 300)));
            }
            Fact::Warning(message) => self.warn(excerpt(message, 300)),
        }
    }

    fn note_damage(&mut self, detail: &str) {
        self.state.disk.distrust();
        if self.is_first {
            self.warn(format!("{detail}; none of it could be read, so any pause is over, and max_cost counts from $0"));
        } else {
            self.warn(detail.into());
        }
    }

    fn count_iteration(&mut self) {
        let state = &mut *self.state;
        state.iteration = state.iteration.saturating_add(1);
        state.last_run = Some(self.time.clock);
        // A loop that nobody watches shows that it has started again by asking the gate.
        if state.supervisor.is_none() {
            state.liveness.cancel_stop();
        }
    }

    fn note_processes(&mut self, fact: &ProcessFact) {
        let state = &mut *self.state;
        // Not when it has started, since by then the new agent may have written, or asked for a restart itself.
        if matches!(fact, ProcessFact::AgentExpected(_)) {
            state.ladder.set_restart_wanted(false);
            state.disk.note_iteration_ahead(state.iteration, self.time.clock);
            state.memory.note_iteration_ahead();
        }
        if let Some(warning) = state.run.processes.note(fact) {
            self.warn(warning);
        }
    }

    fn read_survey(&mut self, survey: &Survey) {
        let repairs = self.state.tripwires.read(survey);
        for repair in repairs {
            self.warn(excerpt(repair, 300));
        }
        if self.role == Role::Runner {
            self.note_reading(Subject::Project, survey.project_fault.as_deref());
            self.note_reading(Subject::Index, survey.stale_lock.as_deref());
            self.note_reading(Subject::Prompt, survey.prompt_fault.as_deref());
        }
    }

    /// The other subjects are paged at once.
    fn note_reading(&mut self, subject: Subject, fault: Option<&str>) {
        let is_news = self.state.unreadable.note(subject, fault);
        if let Some(fault) = fault
            && is_news
            && matches!(subject, Subject::Prompt | Subject::Repository | Subject::Index)
        {
            self.warn(excerpt(fault, 400));
        }
    }

    fn resume(&mut self, watched_paths: &[String]) {
        if self.state.paused.is_some() {
            self.allow_time_to_wake();
        }
        let state = &mut *self.state;
        state.paused = None;
        state.disk.forget_all_but(watched_paths);
        state.ladder.reset();
        state.run.brakes.reset();
        state.run.processes.accept_surviving_children();
        state.tripwires.give_another_chance();
        state.limits.lift();
        state.run.tally.reset_limit(self.time.wall);
        state.commands.forget_setbacks();
        if state.on_overage == OnOverage::Wait {
            state.overage = None;
        }
        state.review.acknowledge();
        // Or the failure that a timer's run once ended on would be paged as soon as the breaker has closed.
        if !state.liveness.is_stopped() {
            state.aftermath.unasked.take_if(|ending| ending.last_failure.is_some());
        }
        state.run.after.note(None);
    }

    fn take_notes(&mut self, most: usize) {
        let notes = self.state.inbox.take(most);
        if self.role == Role::Runner {
            self.state.run.keep_notes(&notes);
        }
        self.effects.push(Effect::Deliver(notes));
    }

    fn read_sentinels(&mut self, epochs: &[i64]) {
        for effect in self.state.quiet.read_sentinels(epochs, self.timing.max_quiet, self.time) {
            match effect {
                QuietEffect::Refused(why) => self.warn(why),
                QuietEffect::Lapsed(epoch) => self.effects.push(Effect::Reap(epoch)),
            }
        }
    }

    fn read_screen(&mut self, screen: &ScreenReading) {
        let kind_before = self.state.screen().kind;
        let is_attended = !self.state.run.is_unattended();
        if let Some(sign) = self.state.liveness.read_screen(screen, is_attended, &self.timing, self.time.clock) {
            self.progress(Source::Output, sign);
        }
        let tries_again = self.state.limits.read_screen(screen, kind_before, self.role, self.time.wall);
        if tries_again {
            self.allow(self.timing.hang_after);
        }
        if screen.wake_cancelled {
            self.state.client.cancel_wake();
        }
        for event in screen.said() {
            self.route_client_event(&event);
        }
    }

    fn note_present(&mut self) {
        // A command whose output `run` could not pass on was held up by `run` itself.
        if self.role == Role::Runner && self.state.run.is_running() {
            self.state.liveness.excuse_unreadable(self.time.clock);
        }
        self.state.liveness.note_present(self.role, self.time.clock);
    }

    fn identify_supervisor(&mut self, info: &SupervisorInfo) {
        let Some(supervisor) = &mut self.state.supervisor else { return };
        let is_successor = supervisor.post.process != info.process;
        if supervisor.post != *info {
            supervisor.post = info.clone();
        }
        if is_successor && self.role == Role::Runner {
            self.begin_supervision();
        }
    }

    fn unwatch(&mut self) {
        let state = &mut *self.state;
        if state.supervisor_role() == Some(Role::Watcher) {
            state.supervisor = None;
        }
        state.liveness = Liveness::default();
        state.ladder = Ladder::default();
    }
}
