//! When a `run` loop may work, and with which command: its hours, its account's quota, and its fallback.

use jiff::tz::TimeZone;
use loopwarden_core::agent::event::{ClientEvent, Failure, UsageWindow};
use loopwarden_core::alert::Cause;
use loopwarden_core::base::time::{Span, Wall};
use loopwarden_core::gate::fallback::{CommandName, OWN};
use loopwarden_core::gate::hours::LocalHours;
use loopwarden_core::step::Fact;
use serde_json::json;

use crate::referee::Referee;
use crate::world::World;

/// A limit is waited out with up to a minute of jitter, and a tick.
const LATE_RETURN: Span = Span::mins(2);

pub struct Allowance {
    /// The one hour of the day, in UTC, in which it may not start.
    hour_off: Option<i64>,
    hours: Option<LocalHours>,
    has_fallback: bool,
    /// When it was last tried.
    pub has_fallback_failed: bool,
    /// The reset of the limit or the low quota that its own command has last told of.
    reset: Option<Wall>,
    /// The clock has shown that time, though it may have been set back since.
    has_reset_passed: bool,
    has_met_trouble: bool,
}

impl Allowance {
    pub fn new(world: &mut World) -> Self {
        let hour_off = world.strikes(3).then(|| i64::from(world.draw(0, 5)));
        let hours = hour_off.map(|hour| LocalHours {
            hours: vec![format!("{}:00-{hour}:00", hour + 1)].try_into().unwrap(),
            zone: TimeZone::UTC,
        });
        Self {
            hour_off,
            hours,
            has_fallback: world.strikes(2),
            has_fallback_failed: false,
            reset: None,
            has_reset_passed: false,
            has_met_trouble: false,
        }
    }

    pub fn commands(&self) -> Vec<CommandName> {
        let programs = ["own", "other"].into_iter().take(1 + usize::from(self.has_fallback));
        programs.map(|program| CommandName { program: program.into(), line: program.into(), account: None }).collect()
    }

    pub fn begin_tick(&mut self, world: &mut World) {
        world.policy.hours.clone_from(&self.hours);
        world.policy.timing.quota_reserve = Some(20.0);
        self.has_reset_passed |= self.reset.is_some_and(|reset| world.now.wall >= reset);
    }

    fn is_outside_hours(&self, now: Wall) -> bool {
        self.hour_off == Some(now.seconds() / 3600 % 24)
    }

    pub fn may_avoid_own_command(&self, now: Wall) -> bool {
        self.reset.is_some_and(|reset| now < reset + LATE_RETURN)
    }

    pub fn may_wait(&self, now: Wall) -> bool {
        let has_other_command = self.has_fallback && !self.has_fallback_failed;
        self.is_outside_hours(now) || !has_other_command && self.may_avoid_own_command(now)
    }

    pub fn justifies(&self, cause: Cause) -> bool {
        self.has_met_trouble
            && match cause {
                Cause::Limited => true,
                Cause::Fallback => self.has_fallback,
                Cause::Quota => !self.has_fallback,
                _ => false,
            }
    }

    /// Returns what the command in this place will say.
    pub fn launch(&mut self, place: usize, world: &mut World, referee: &mut Referee) -> Vec<ClientEvent> {
        let now = world.now.wall;
        referee.expect(!self.is_outside_hours(now), "no iteration starts outside its hours", || now.to_string());
        if self.is_outside_hours(now + Span::mins(20)) {
            referee.note("hours-end");
        }
        let is_own_spent = self.reset.is_some() && !self.has_reset_passed;
        let is_right = if place == OWN { !is_own_spent } else { self.may_avoid_own_command(now) };
        referee.expect(is_right, "the first command that may work is used", || format!("command {place}"));
        if place != OWN {
            referee.note("fallback");
            self.has_fallback_failed = false;
            return Vec::new();
        }
        let resets = Some(now + Span::mins(world.draw(10, 120).into()));
        if world.strikes(40) {
            return vec![ClientEvent::Fails(Failure::Limit {
                evidence: "limit".into(),
                until: resets,
                resumes: false,
            })];
        }
        let used = if world.strikes(40) { 0.9 } else { 0.5 };
        vec![ClientEvent::Usage(vec![UsageWindow { name: "five_hour".into(), used, resets }])]
    }

    /// Now and then another loop has found the week's quota low.
    pub fn shared_reading(&mut self, world: &mut World) -> Option<Fact> {
        if !world.strikes(1500) {
            return None;
        }
        let now = world.now.wall;
        let reset = now + Span::mins(world.draw(10, 120).into());
        let reading = json!([{ "window": "seven_day", "left_percent": 10.0, "resets_at": reset, "read_at": now }]);
        self.note_reset(Some(reset));
        Some(Fact::SharedUsage { command: OWN, usage: serde_json::from_value(reading).unwrap() })
    }

    /// An iteration that is ended from outside proves nothing of the limit that it had met, and `resume` lifts it.
    pub fn allow_another_try(&mut self) {
        self.has_reset_passed = true;
    }

    /// The loop can only go by what it has been told.
    pub fn note_said(&mut self, said: &mut [ClientEvent], now: Wall) {
        let reset = match said {
            [ClientEvent::Fails(Failure::Limit { until, .. })] => {
                // No service names a reset that has passed, though the machine may have slept since the start.
                *until = (*until).max(Some(now + Span::mins(5)));
                *until
            }
            [ClientEvent::Usage(windows)] if windows[0].used > 0.8 => windows[0].resets,
            _ => return,
        };
        self.note_reset(reset);
    }

    fn note_reset(&mut self, reset: Option<Wall>) {
        self.reset = self.reset.max(reset);
        self.has_reset_passed = self.reset != reset;
        self.has_met_trouble = true;
    }
}
