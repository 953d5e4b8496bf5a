//! An agent in a pane: what it really does, and what its screen and its hooks show of that.

use loopwarden_core::agent::event::{Call, ClientEvent, Failure};
use loopwarden_core::alert::Cause;
use loopwarden_core::base::time::{Span, Wall};

use super::{HANG_AFTER, WAKE_GRACE};
use crate::referee::Referee;
use crate::world::World;

/// The default of `prompt_after`, in minutes.
const PROMPT_AFTER: u32 = 1;
/// The error must have come, gone and come back; and a watcher that was down may have missed some of that.
const FLICKER_BOUND: u32 = 18;
const MINUTES_TO_START: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doing {
    Work,
    Nap,
    /// A nap from which it does not wake.
    Oversleep,
    Limit,
    Dialog,
    Spinner,
    Frozen,
    Repeating,
    /// These three are only seen through its hooks.
    Ring,
    Poll,
    /// A login error after each prompt.
    Flicker,
    /// A long build, which prints nothing and keeps the processor busy.
    Build,
    Crash,
    /// It has exited, and left the pane at a shell.
    Shell,
    Stop,
}

pub struct Agent {
    pub doing: Doing,
    /// The minutes that are left of it, once `until` has passed.
    left: u32,
    pub until: Wall,
    pub steps_done: u32,
    /// The minutes until the next step of work.
    thinking: u32,
    pub sentinels: Vec<i64>,
}

impl Agent {
    pub fn new() -> Self {
        Self { doing: Doing::Work, left: 15, until: Wall::EPOCH, steps_done: 0, thinking: 0, sentinels: Vec::new() }
    }

    /// After a nudge that has helped, or a restart.
    pub fn go_back_to_work(&mut self, world: &mut World) {
        self.doing = Doing::Work;
        self.left = world.draw(15, 60);
        self.until = Wall::EPOCH;
        self.thinking = MINUTES_TO_START;
    }

    pub fn open_dialog(&mut self, world: &mut World) {
        self.doing = Doing::Dialog;
        self.left = world.draw(2, 30);
        self.steps_done += 1;
    }

    pub fn live(&mut self, is_watched: bool, world: &mut World, referee: &mut Referee) {
        if world.now.wall >= self.until {
            self.left = self.left.saturating_sub(1);
            self.until = Wall::EPOCH;
        }
        if self.left == 0 && (self.doing != Doing::Work || world.is_morning) {
            self.doing = Doing::Work;
            self.left = world.draw(15, 60);
            self.thinking = 0;
        } else if self.left == 0 && is_watched {
            self.leave_work(world, referee);
        }
        if self.doing == Doing::Work && self.thinking == 0 {
            // Now and then a step takes nearly as long as a hang.
            let longest = if world.strikes(15) { HANG_AFTER - 2 } else { 4 };
            self.steps_done += 1;
            self.thinking = world.draw(1, longest);
        }
        self.thinking = self.thinking.saturating_sub(1);
    }

    fn leave_work(&mut self, world: &mut World, referee: &mut Referee) {
        use Doing::*;
        let choices = [
            Nap, Nap, Nap, Oversleep, Limit, Dialog, Spinner, Frozen, Repeating, Ring, Poll, Flicker, Build, Crash,
            Shell, Stop,
        ];
        self.doing = choices[world.draw(0, choices.len() as u32 - 1) as usize];
        referee.note(&format!("{:?}", self.doing));
        if matches!(self.doing, Nap | Oversleep | Limit) {
            self.until = world.now.wall + Span::mins(world.draw(10, 150).into());
        }
        if matches!(self.doing, Nap | Oversleep) {
            self.sentinels.push(self.until.seconds());
        }
        self.left = match self.doing {
            Nap | Limit => world.draw(1, WAKE_GRACE - 1),
            Build => world.draw(2, 2 * HANG_AFTER - 2),
            _ => world.draw(2, 90),
        };
        self.steps_done += 1;
    }

    pub fn screen(&self, minute: u32, last: &str) -> String {
        let steps = self.steps_done.saturating_sub(1)..=self.steps_done;
        let body: String = steps.map(|step| format!("● Update(part{step}.rs)\n  ⎿  Added 3 lines\n\n")).collect();
        let (rule, glyph) = ("─".repeat(40), ['·', '✢', '✶', '✻'][minute as usize % 4]);
        let spinner = format!("{glyph} Pondering… ({}m {}s · ↓ 50 tokens)\n", minute, minute * 7 % 60);
        let framed = |status: &str, footer: &str| format!("{body}{status}\n{rule}\n❯ \n{rule}\n  {footer}\n");
        match self.doing {
            Doing::Work | Doing::Spinner | Doing::Ring | Doing::Poll | Doing::Flicker | Doing::Build => {
                framed(&spinner, "esc to interrupt")
            }
            Doing::Frozen => framed("✻ Pondering… (3s)\n", "esc to interrupt"),
            Doing::Repeating => {
                framed(&("● Let me try that again.\n\n".repeat(1 + minute as usize % 3) + &spinner), "esc to interrupt")
            }
            Doing::Dialog => format!("{body}{rule}\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n Esc to cancel\n"),
            Doing::Limit if self.until == Wall::EPOCH => last.into(),
            Doing::Limit => {
                let (hour, minute) = (self.until.seconds() / 3600 % 24, self.until.seconds() / 60 % 60);
                let clock = format!("{}:{minute:02}{}", (hour + 11) % 12 + 1, if hour < 12 { "am" } else { "pm" });
                framed(&format!("  ⎿  You've hit your limit · resets {clock} (UTC)\n"), "? for shortcuts")
            }
            Doing::Nap | Doing::Oversleep | Doing::Stop | Doing::Crash | Doing::Shell => framed("", "? for shortcuts"),
        }
    }

    pub fn hooks(&self, minute: u32, last: Doing) -> Vec<ClientEvent> {
        let first_input = u64::from(self.steps_done) << 8;
        let call = |input: u64, result: u64| {
            let id = u64::from(minute) << 32 | input;
            let call = Call { id, tool: "Bash".into(), input: Some(input), ..Call::default() };
            [
                ClientEvent::Call(call.clone()),
                ClientEvent::ToolStarts { id, timeout: None, refusable: false },
                ClientEvent::Call(Call { result: Some(result), ..call }),
                ClientEvent::ToolEnds { id, ok: true },
            ]
        };
        match (self.doing, last) {
            (Doing::Ring, _) => (0..=u64::from(self.steps_done % 5)).flat_map(|n| call(first_input + n, 0)).collect(),
            (Doing::Poll, _) => call(first_input, minute.into()).into(),
            (Doing::Flicker, _) if minute.is_multiple_of(2) => vec![ClientEvent::TurnStarts],
            (Doing::Flicker, _) => vec![ClientEvent::Fails(Failure::Account("401".into()))],
            // It has broken out.
            (_, Doing::Ring | Doing::Flicker) => call(first_input + 99, 0).into(),
            _ => Vec::new(),
        }
    }

    pub fn is_in_its_last_nap(&self) -> bool {
        self.doing == Doing::Oversleep && self.until != Wall::EPOCH
    }

    /// What is really wrong, and the minutes within which that must be paged.
    pub fn fault(&self) -> Option<(Cause, u32)> {
        match self.doing {
            Doing::Oversleep if self.is_in_its_last_nap() => None,
            Doing::Spinner | Doing::Frozen | Doing::Repeating | Doing::Ring | Doing::Oversleep => {
                Some((Cause::Hung, HANG_AFTER))
            }
            Doing::Dialog => Some((Cause::NeedsHuman, PROMPT_AFTER)),
            Doing::Flicker => Some((Cause::NeedsHuman, FLICKER_BOUND)),
            Doing::Crash => Some((Cause::Dead, 0)),
            Doing::Shell => Some((Cause::Dead, 2)),
            Doing::Work | Doing::Poll | Doing::Build | Doing::Nap | Doing::Limit | Doing::Stop => None,
        }
    }
}
