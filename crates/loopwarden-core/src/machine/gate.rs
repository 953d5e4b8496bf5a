//! May the loop run?

use serde::Serialize;

use super::disk::{DiskReport, Tier};
use super::time::Wall;
use super::{LoopName, State};

/// Something that closes the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    Disk,
    Drift,
    Gridlock,
    Budget,
    Breaker,
    Paused,
    Limit,
}

impl Hold {
    /// The others close the gate too, but nothing is wrong.
    pub fn is_tripwire(self) -> bool {
        !matches!(self, Self::Paused | Self::Limit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Running,
    Halted,
}

/// The gate's answer, as `gate --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    #[serde(rename = "loop")]
    pub name: LoopName,
    pub verdict: Verdict,
    pub iteration: u64,
    pub halted_by: Vec<Hold>,
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
    pub saved: bool,
    pub disk: Option<DiskReport>,
}

impl State {
    /// Each hold with its evidence. A hold can have several lines.
    pub(super) fn holds(&self, now: Wall) -> Vec<(Hold, String)> {
        let mut holds: Vec<_> = self.disk.reasons(Tier::Halt).into_iter().map(|why| (Hold::Disk, why)).collect();
        holds.extend(self.tripped());
        holds.extend(self.run.brakes.over_budget(self.timing.max_cost, now).map(|why| (Hold::Budget, why)));
        for breaker in [&self.ladder.breaker, &self.run.brakes.breaker] {
            holds.extend(breaker.blocks_until(now).and(breaker.reason(now)).map(|why| (Hold::Breaker, why)));
        }
        holds.extend(self.pause_reason().map(|why| (Hold::Paused, why)));
        if let Some(limit) = self.limits.active.as_ref().filter(|limit| now < limit.retry_at()) {
            let why = format!("usage limit, next try in {}: {}", limit.retry_at().since(now), limit.evidence);
            holds.push((Hold::Limit, why));
        }
        holds
    }

    pub(super) fn pause_reason(&self) -> Option<String> {
        self.paused.as_deref().map(|note| match note {
            "" => "paused until `loopwarden resume`".into(),
            note => format!("paused until `loopwarden resume`: {note}"),
        })
    }

    /// The evidence for one hold, if it holds.
    pub fn hold(&self, wanted: Hold, now: Wall) -> Option<String> {
        self.holds(now).into_iter().find(|(hold, _)| *hold == wanted).map(|(_, why)| why)
    }

    pub fn halted_by(&self, now: Wall) -> Vec<Hold> {
        let mut holds: Vec<Hold> = self.holds(now).into_iter().map(|(hold, _)| hold).collect();
        holds.dedup();
        holds
    }

    pub(super) fn is_halted(&self, now: Wall) -> bool {
        self.holds(now).iter().any(|(hold, _)| hold.is_tripwire())
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.disk.reasons(Tier::Warn);
        warnings.extend(self.disk.flap_warning());
        if self.run.is_frozen() && self.runner().is_some() {
            warnings.push("its command is frozen, and keeps any deleted file that it has open; `loopwarden restart` ends the iteration".into());
        }
        warnings.extend(self.tripwire_warnings());
        warnings.extend(self.quiet.warnings(self.timing.max_quiet));
        warnings
    }

    pub fn gate(&self, name: &LoopName, saved: bool, now: Wall) -> Gate {
        let halted_by = self.halted_by(now);
        Gate {
            name: name.clone(),
            verdict: if halted_by.is_empty() { Verdict::Running } else { Verdict::Halted },
            iteration: self.iteration,
            halted_by,
            reasons: self.holds(now).into_iter().map(|(_, why)| why).collect(),
            warnings: self.warnings(),
            saved,
            disk: self.disk.report(),
        }
    }
}
