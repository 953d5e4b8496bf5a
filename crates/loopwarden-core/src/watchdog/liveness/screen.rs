//! What a screen says of the agent's life.

use super::Liveness;
use crate::agent::screen::{Kind, ScreenHistory, ScreenReading};
use crate::base::sign::Sign;
use crate::base::source::Source;
use crate::base::time::{Awake, Span};
use crate::base::timing::Timing;
use crate::watchdog::question::{Question, QuestionKind};

/// The first look this soon after a `stop` may show what was written before it.
const LAST_WORDS: Span = Span::mins(2);
/// A hook reports a dialog a moment before the screen shows it.
const DIALOG_DRAWN: Span = Span::secs(2);

impl Liveness {
    pub fn screen(&self) -> &ScreenHistory {
        &self.screen
    }

    /// For a command that starts on a blank screen, where even last time's output is news.
    pub fn forget_screen(&mut self) {
        self.screen = ScreenHistory::blank();
        self.stamps.remove(&Source::WorkTree);
    }

    pub fn expect_redraw(&mut self, until: Awake) {
        self.screen.expect_redraw(until);
    }

    /// Takes in a screen, and says what progress it shows. `is_attended` is whether a person could answer there.
    pub fn read_screen(
        &mut self,
        screen: &ScreenReading,
        is_attended: bool,
        timing: &Timing,
        clock: Awake,
    ) -> Option<Sign> {
        if self.is_gone() {
            return None;
        }
        let was_busy = self.screen.kind == Kind::Busy;
        // Some shells' prompts look like a client's.
        let agent_to_keep = self.is_at_shell().then(|| self.screen.agent.clone());
        let lately = clock - timing.hang_after.divided_by(2);
        let news = self.screen.observe(screen, clock, timing.tick, lately);
        self.shows_background = screen.has_background && screen.kind != Kind::Busy;
        if let Some(agent) = agent_to_keep {
            self.screen.agent = agent;
        }
        self.read_question(screen, is_attended, timing, clock);

        let Some(stopped) = &mut self.stopped else { return news };
        let Some(stopped_at) = stopped.winding_down else { return news };
        if screen.kind != Kind::Busy {
            stopped.winding_down = None;
        }
        if was_busy || clock.since(stopped_at) <= LAST_WORDS { None } else { news }
    }

    fn read_question(&mut self, screen: &ScreenReading, is_attended: bool, timing: &Timing, clock: Awake) {
        let shown = match screen.kind {
            // Where nobody can answer, a question is one more way to hang.
            _ if !is_attended => None,
            Kind::Dialog => Some(QuestionKind::Dialog),
            Kind::Auth => Some(QuestionKind::Account),
            Kind::FullContext => Some(QuestionKind::FullContext),
            Kind::Busy | Kind::Idle | Kind::Limit | Kind::Error | Kind::Unknown => None,
        };
        if let Some(kind) = shown {
            self.question = Some(match &self.question {
                Some(known) => {
                    let is_recurring = known.is_recurring && known.kind == Some(kind);
                    Question { is_recurring, ..Question::new(kind, &screen.evidence, known.since) }
                }
                None => self.raise_question(kind, &screen.evidence, clock),
            });
            return;
        }
        let Some(question) = &self.question else { return };
        let works_again = screen.kind == Kind::Busy && clock.since(question.since) > DIALOG_DRAWN;
        if works_again || !question.from_client {
            self.note_answer(timing, clock);
        }
    }

    /// A screen that does not change is not read again, but it too shows that the turn which stopped is over.
    pub fn notice_turn_end(&mut self, clock: Awake) {
        let Some(stopped) = &mut self.stopped else { return };
        let has_time_passed = stopped.winding_down.is_some_and(|since| clock > since);
        if has_time_passed && self.screen.kind != Kind::Busy {
            stopped.winding_down = None;
        }
    }

    /// What the screen shows of a hang.
    pub(super) fn screen_excerpt(&self) -> String {
        self.screen.repeated(self.silent_from).unwrap_or_else(|| self.screen.evidence.clone())
    }

    /// Whether keys would reach an agent that waits for them.
    pub fn may_be_typed_at(&self) -> bool {
        let shows_prompt = !self.screen.is_empty() && !self.screen.refuses_keys;
        shows_prompt && !self.screen.resumes && self.question.is_none() && !self.is_at_shell()
    }
}
