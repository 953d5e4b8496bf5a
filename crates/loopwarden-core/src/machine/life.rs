//! Signs of life, and the verdict when there are none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::screen::{Kind, Memory, Sight, Stir};
use super::step::Cx;
use super::text::excerpt;
use super::time::{Awake, Span};
use super::{Role, Source, State};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Life {
    /// Where the silence begins: the start or the last progress, moved on by time that does not count.
    silent_from: Awake,
    /// No hang begins before this.
    grace_until: Awake,
    pub last_progress: Option<(Source, Awake)>,
    children_busy: Option<Awake>,
    stamps: BTreeMap<Source, u64>,
    pub screen: Memory,
    pub presence: Presence,
    /// Since when the pane has held nothing but a shell.
    pub at_shell: Option<Awake>,
    pub question: Option<Question>,
    pub stopped: Option<Stopped>,
    pub hang: Option<Hang>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Presence {
    #[default]
    Present,
    Gone(String),
    Unreadable {
        why: String,
        since: Awake,
    },
}

/// Something that only a person can answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    pub text: String,
    pub since: Awake,
    /// The client said so itself, which outweighs a screen that we may not know how to read.
    #[serde(default)]
    pub heard: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stopped {
    pub reason: String,
    /// An agent that stops itself still finishes its turn. Until then, new output does not start it again.
    winding_down: Option<Awake>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Hang {
    Frozen,
    SpinnerOnly,
    Repeating,
    Idle,
    Overslept,
}

pub(super) const SCREEN_SHOWS: &str = "; the screen shows: ";
/// The first look this soon after a `stop` may show what was written before it.
const LAST_WORDS: Span = Span::mins(2);

/// A hook reports a dialog a moment before the screen shows it.
const DIALOG_DRAWN: Span = Span::secs(2);

impl Life {
    /// Silence counts from now.
    pub fn start(&mut self, cx: &Cx) {
        self.silent_from = cx.clock;
        self.hang = None;
        self.question = None;
        self.children_busy = None;
        if cx.role == Role::Runner {
            self.stopped = None;
            self.presence = Presence::Present;
        }
    }

    /// For a command that starts on a blank screen, where even last time's output is news.
    pub fn forget_screen(&mut self) {
        self.screen = Memory::blank();
        self.stamps.remove(&Source::WorkTree);
    }

    /// Takes time out of the silence.
    pub fn excuse(&mut self, time: Span, clock: Awake) {
        self.silent_from = (self.silent_from + time).min(clock);
        if self.grace_until > clock - time {
            self.grace_until = self.grace_until + time;
        }
    }

    pub fn allow(&mut self, grace: Span, cx: &Cx) {
        self.grace_until = self.grace_until.max(cx.clock + grace);
    }

    pub fn progress(&mut self, source: Source, cx: &Cx) {
        self.silent_from = cx.clock;
        self.last_progress = Some((source, cx.clock));
        self.hang = None;
        self.stopped = None;
    }

    pub fn stop(&mut self, reason: String, cx: &Cx) {
        self.stopped = Some(Stopped { reason, winding_down: Some(cx.clock) });
        self.hang = None;
        self.question = None;
    }

    /// A screen that does not change is not read again, but it too shows that the turn which stopped is over.
    pub fn notice_turn_end(&mut self, cx: &Cx) {
        if let Some(stopped) = self.stopped.as_mut().filter(|_| self.screen.kind != Kind::Busy) {
            stopped.winding_down.take_if(|since| cx.clock > *since);
        }
    }

    /// The first value only sets the mark: a file left by an earlier run says nothing about this one.
    pub fn stamp_changed(&mut self, source: Source, value: u64) -> bool {
        self.stamps.insert(source, value).is_some_and(|last| last != value)
    }

    pub fn past_stamp(&mut self, source: Source, value: u64, at: Awake) {
        if self.stamp_changed(source, value) && self.last_progress.is_none_or(|(_, last)| last < at) {
            (self.silent_from, self.last_progress) = (self.silent_from.max(at), Some((source, at)));
        }
    }

    pub fn heartbeat(&self) -> Option<u64> {
        self.stamps.get(&Source::Heartbeat).copied()
    }

    pub fn lacks_heartbeat(&self) -> bool {
        self.heartbeat() == Some(0)
    }

    pub fn children_busy(&mut self, cx: &Cx) {
        self.children_busy = Some(cx.clock);
    }

    pub fn present(&mut self, cx: &Cx) {
        self.at_shell = None;
        match std::mem::take(&mut self.presence) {
            Presence::Gone(_) => self.start(cx),
            // What `run` could not read was held up by `run` itself.
            Presence::Unreadable { since, .. } if cx.role == Role::Runner => {
                self.excuse(cx.clock.since(since), cx.clock)
            }
            Presence::Unreadable { .. } | Presence::Present => {}
        }
    }

    pub fn at_shell(&mut self, cx: &Cx) {
        let since = self.at_shell.unwrap_or(cx.clock);
        // A shell loop is between commands for a moment; and a pane where no agent ever ran is only idle.
        match self.screen.agent.clone() {
            Some(agent) if cx.clock.since(since) >= cx.timing.tick.times(2) => {
                self.gone(&format!("{agent} has exited, and its pane is back at a shell"));
            }
            _ => self.present(cx),
        }
        self.at_shell = Some(since);
    }

    pub fn gone(&mut self, why: &str) {
        self.presence = Presence::Gone(excerpt(why, 300));
        self.hang = None;
        self.question = None;
    }

    pub fn unreadable(&mut self, why: &str, cx: &Cx) {
        let since = match self.presence {
            Presence::Unreadable { since, .. } => since,
            Presence::Present | Presence::Gone(_) => cx.clock,
        };
        self.presence = Presence::Unreadable { why: excerpt(why, 300), since };
    }

    /// Takes in a screen, and says whether it shows progress.
    pub fn see(&mut self, sight: &Sight, unattended: bool, cx: &Cx) -> bool {
        if matches!(self.presence, Presence::Gone(_)) {
            return false;
        }
        let was_busy = self.screen.kind == Kind::Busy;
        // Some shells' prompts look like a client's.
        let known = self.at_shell.map(|_| self.screen.agent.clone());
        let news = self.screen.absorb(sight, cx.clock, cx.timing.tick);
        if let Some(agent) = known {
            self.screen.agent = agent;
        }
        // Where nobody can answer, a question is one more way to hang.
        if matches!(sight.kind, Kind::Dialog | Kind::Auth) && !unattended {
            let since = self.question.as_ref().map_or(cx.clock, |question| question.since);
            let what = if sight.kind == Kind::Dialog { "a dialog is waiting" } else { "the account needs attention" };
            self.question = Some(Question { text: format!("{what}: {}", sight.evidence), since, heard: false });
        } else if self
            .question
            .as_ref()
            .is_some_and(|asked| !asked.heard || sight.kind == Kind::Busy && cx.clock.since(asked.since) > DIALOG_DRAWN)
        {
            self.answered(cx);
        }
        if let Some(stopped) = &mut self.stopped
            && let Some(since) = stopped.winding_down
        {
            stopped.winding_down = (sight.kind == Kind::Busy).then_some(since);
            return news && !was_busy && cx.clock.since(since) > LAST_WORDS;
        }
        news
    }

    pub fn answered(&mut self, cx: &Cx) {
        if self.question.take().is_some() {
            self.allow(cx.timing.wake_grace(), cx);
        }
    }

    pub fn silence(&self, clock: Awake) -> Span {
        clock.since(self.silent_from)
    }

    pub fn hang_reason(&self, clock: Awake) -> Option<String> {
        let silence = self.silence(clock);
        let (label, detail) = match self.hang? {
            Hang::Frozen if self.lacks_heartbeat() => ("frozen", "its heartbeat file does not exist"),
            Hang::Frozen if self.screen.is_empty() => ("frozen", "no sign of life"),
            Hang::Frozen => ("frozen", "the output has not changed"),
            Hang::SpinnerOnly => ("spinner only", "nothing moves but a spinner or a clock"),
            Hang::Repeating => ("repeating", "the same text comes over and over"),
            Hang::Idle => ("idle", "it waits at its prompt and declared no nap"),
            Hang::Overslept => ("overslept", "its quiet window has ended and it has not woken"),
        };
        let evidence = match self.screen.evidence.as_str() {
            "" => String::new(),
            evidence => format!("{SCREEN_SHOWS}{evidence}"),
        };
        Some(format!("{label}: no progress for {silence}; {detail}{evidence}"))
    }
}

impl State {
    /// When the silence becomes a hang, if nothing happens first.
    pub(super) fn hang_deadline(&self) -> Awake {
        let (life, timing) = (&self.life, &self.timing);
        // Busy children buy time, but a process that spins for ever must not buy all of it.
        let children = life.children_busy.map(|at| at.min(life.silent_from + timing.hang_after));
        let silent_from = children.map_or(life.silent_from, |at| at.max(life.silent_from));
        let after_nap = self.quiet.ended.map(|ended| ended + timing.wake_grace());
        (silent_from + timing.hang_after).max(life.grace_until).max(after_nap.unwrap_or_default())
    }

    pub(super) fn judge(&mut self, cx: &Cx) {
        let life = &self.life;
        let excused = self.paused.is_some()
            || life.stopped.is_some()
            || life.question.is_some()
            || self.limits.active.is_some()
            || self.quiet.until().is_some();
        let expected = match cx.role {
            Role::Runner => self.run.is_live(),
            Role::Watcher => true,
            Role::Bystander => false,
        };
        if excused {
            self.life.hang = None;
        } else if expected
            && life.hang.is_none()
            && life.presence == Presence::Present
            && cx.clock >= self.hang_deadline()
        {
            self.life.hang = Some(self.kind_of_hang());
        }
    }

    fn kind_of_hang(&self) -> Hang {
        let life = &self.life;
        let overslept = self.quiet.ended.is_some_and(|ended| ended > life.silent_from);
        // Only the later half of the silence says how it is stuck now.
        let lately = life.silent_from + self.timing.hang_after.divided_by(2);
        match (life.screen.kind, life.screen.stir_since(lately)) {
            (kind, _) if overslept && kind != Kind::Busy => Hang::Overslept,
            (Kind::Idle | Kind::Error | Kind::Limit, _) => Hang::Idle,
            (_, Stir::Repeats) => Hang::Repeating,
            (_, Stir::Noise) => Hang::SpinnerOnly,
            (_, Stir::None) => Hang::Frozen,
        }
    }
}
