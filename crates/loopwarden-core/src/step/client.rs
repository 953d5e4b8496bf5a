//! Which parts of the state each statement by the client concerns.

use super::{Effect, Step};
use crate::agent::event::{ClientEvent, Failure, Report};
use crate::base::sign::Sign;
use crate::base::source::Source;
use crate::status::holds;
use crate::watchdog::question::QuestionKind;
use crate::watchdog::repeats::Repeats;

impl Step<'_> {
    pub(super) fn route_client_event(&mut self, event: &ClientEvent) {
        if let ClientEvent::ToolStarts { refusable: true, .. } = event
            && let Some(why) = holds::refusal(self.state, self.time.wall)
        {
            self.state.run.tally.note_our_refusal();
            self.effects.push(Effect::Refuse(why));
            return;
        }
        // Under `run`, the end of one client is only the end of an iteration.
        let ends_loop = self.state.runner().is_none();
        let clock = self.time.clock;
        match event {
            ClientEvent::TurnStarts => {
                self.note_answer();
                self.state.run.forget_result();
            }
            ClientEvent::Output => {
                self.state.run.forget_result();
                self.client_goes_on(Some(Sign::Words));
            }
            ClientEvent::Call(call) => self.state.liveness.repeats.note_call(call, clock),
            ClientEvent::ToolStarts { id, .. } => {
                self.state.run.forget_result();
                let is_new = self.state.liveness.repeats.start(*id);
                self.client_goes_on(is_new.then_some(Sign::Work));
                // Or each call of a ring would excuse the silence anew, with its timeout.
                if !is_new && self.state.liveness.ring(&self.timing, clock).is_some() {
                    let untimed = ClientEvent::ToolStarts { id: *id, timeout: None, refusable: false };
                    return self.update_client(&untimed);
                }
            }
            ClientEvent::ToolEnds { id, ok } => {
                self.state.run.tally.note_tool_end(*ok);
                self.state.run.forget_result();
                let is_new = self.state.liveness.repeats.end(*id);
                self.client_goes_on(is_new.then_some(Sign::Work));
            }
            ClientEvent::TurnEnds => {
                self.state.run.note_turn_end();
                self.client_goes_on(Some(Sign::Words));
                self.state.liveness.repeats.end_turn(clock);
            }
            ClientEvent::Background(0) if self.state.client.has_background() => {
                self.state.run.note_background_end(clock)
            }
            // An agent that naps between its looks is waiting, however often it finds the same.
            ClientEvent::WakesAt(_) | ClientEvent::NextWake(Some(_)) => {
                self.state.liveness.repeats = Repeats::default()
            }
            ClientEvent::ToolDenied => self.state.run.tally.note_tool_denied(),
            ClientEvent::StopsLoop => {
                self.state.client.set_finishing_last_turn(ends_loop);
                if ends_loop {
                    self.state.liveness.stop("the agent stopped its loop".into(), self.time.clock);
                }
            }
            ClientEvent::Asks(text) => self.note_question(QuestionKind::Dialog, text),
            ClientEvent::Interrupted => self.note_answer(),
            ClientEvent::Fails(failure) => self.note_failure(failure),
            ClientEvent::Result(report) => {
                // A hook has told of the same turn's end, if there is one.
                if report.ok && self.state.client.is_in_turn() {
                    self.state.liveness.repeats.end_turn(clock);
                }
                self.state.run.note_result(report, self.time);
            }
            ClientEvent::Used(tokens) => self.state.run.tally.add_tokens(*tokens),
            ClientEvent::Spent(dollars) => {
                let total = self.state.client.add_cost(*dollars);
                self.note_total_cost(total);
            }
            ClientEvent::TotalCost(total) => self.note_total_cost(*total),
            ClientEvent::SessionEnds { deliberate } => {
                self.note_answer();
                if *deliberate && ends_loop {
                    self.state.liveness.stop("the client was exited".into(), self.time.clock);
                }
            }
            ClientEvent::Overage(is_paying) => self.note_overage(*is_paying),
            ClientEvent::Usage(windows) => self.note_usage(windows),
            ClientEvent::NoTools | ClientEvent::NextWake(None) | ClientEvent::Background(_) => {}
        }
        self.update_client(event);
    }

    fn update_client(&mut self, event: &ClientEvent) {
        let state = &mut *self.state;
        let had_background = state.client.has_background();
        state.client.update(event, self.time.wall, self.timing.max_quiet);
        state.liveness.set_waiting_for_background(state.client.waits_for_background());
        if had_background && !state.client.waits_for_background() {
            self.allow_time_to_wake_from_background(event);
        }
    }

    /// Its silence may be far beyond `hang_after` by now.
    fn allow_time_to_wake_from_background(&mut self, event: &ClientEvent) {
        let is_waking = matches!(event, ClientEvent::Background(0) | ClientEvent::TurnStarts);
        if is_waking && self.state.liveness.ring(&self.timing, self.time.clock).is_none() {
            self.allow_time_to_wake();
        }
    }

    /// The model has answered. `sign` is `None` if it has only repeated itself.
    fn client_goes_on(&mut self, sign: Option<Sign>) {
        self.note_answer();
        self.state.liveness.note_error_healed(&self.timing, self.time.clock);
        self.state.limits.lift();
        self.state.run.tally.forget_limit();
        if let Some(sign) = sign {
            self.note_sign(Source::Client, sign);
        }
        if !self.state.client.is_finishing_last_turn() {
            self.state.liveness.cancel_stop();
        }
    }

    /// A run takes its cost from a result, but the turn goes on after this one.
    fn note_total_cost(&mut self, total: f64) {
        let run = &mut self.state.run;
        if run.is_running() {
            run.note_result(&Report { cost: Some(total), ..Report::default() }, self.time);
            run.forget_result();
        }
    }

    fn note_failure(&mut self, failure: &Failure) {
        self.state.run.tally.note_failure(failure);
        match failure {
            Failure::Limit { evidence, until, resumes } => {
                self.state.limits.hit(evidence, *until, *resumes, self.time.wall);
            }
            Failure::Account(text) => self.note_question(QuestionKind::Account, text),
            Failure::FullContext(text) => self.note_question(QuestionKind::FullContext, text),
            Failure::Error(_) => {}
        }
    }

    fn note_question(&mut self, kind: QuestionKind, text: &str) {
        let is_attended = !self.state.run.is_unattended();
        self.state.liveness.note_question(kind, text, is_attended, self.time.clock);
    }

    fn note_answer(&mut self) {
        self.state.liveness.note_answer(&self.timing, self.time.clock);
    }
}
