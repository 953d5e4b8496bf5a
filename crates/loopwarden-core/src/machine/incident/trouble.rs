//! Which of a loop's conditions deserve a page.

use super::{Cause, Trouble};
use crate::machine::disk::Tier;
use crate::machine::gate::Hold;
use crate::machine::step::Cx;
use crate::machine::{Role, State};

impl State {
    pub(in crate::machine) fn troubles(&self, cx: &Cx) -> Vec<Trouble> {
        let mut troubles = Vec::new();
        let mut add =
            |cause, summary: Option<String>| troubles.extend(summary.map(|summary| Trouble { cause, summary }));
        let joined = |lines: Vec<String>| (!lines.is_empty()).then(|| lines.join("; "));
        let (life, open) = (&self.life, |cause| self.incidents.is_open(cause));

        add(Cause::Overdue, self.overdue());
        // A loop that a timer starts is stopped between its runs, and its halt must outlast that.
        let timed = self.timing.expect_every.is_some() || cx.role == Role::Runner;
        let mut holds = self.holds(cx.now);
        // The agent's chance to mend a drift does not resolve one that has been paged.
        if open(Cause::Drift) && !holds.iter().any(|(hold, _)| *hold == Hold::Drift) {
            holds.extend(self.tripwires.drifts(true).map(|why| (Hold::Drift, why.to_owned())));
        }
        for (hold, cause) in [
            (Hold::Disk, Cause::Disk),
            (Hold::Drift, Cause::Drift),
            (Hold::Gridlock, Cause::Gridlock),
            (Hold::Budget, Cause::Budget),
        ] {
            if life.stopped.is_none() || timed || open(cause) {
                add(cause, joined(holds.iter().filter(|(own, _)| *own == hold).map(|(_, why)| why.clone()).collect()));
            }
        }
        // A notice is given once, however many runs of a timer see its cause.
        let wires = &self.tripwires;
        let notices = [
            (Cause::Flapping, self.disk.flap_warning()),
            (Cause::DiskLow, joined(self.disk.reasons(Tier::Warn))),
            (Cause::DriftWarning, joined(wires.drifts(false).map(str::to_owned).collect())),
            (Cause::Decisions, wires.gridlock(false).map(str::to_owned)),
            (Cause::TimerQuiet, joined(wires.quiet_timers().into())),
        ];
        for (cause, summary) in notices.into_iter().filter(|(cause, _)| life.stopped.is_none() || open(*cause)) {
            add(cause, summary);
        }
        if life.stopped.is_some() {
            // What the last run ended on stands until another run says otherwise.
            let standing = [
                (Cause::Hung, self.run.last_hang.clone()),
                (Cause::NeedsHuman, self.run.account.clone()),
                (Cause::Breaker, self.run.brakes.breaker.reason(cx.now)),
            ];
            standing.into_iter().filter(|(cause, _)| open(*cause)).for_each(|(cause, summary)| add(cause, summary));
            return troubles;
        }
        add(Cause::Breaker, self.ladder.breaker.reason(cx.now).or_else(|| self.run.brakes.breaker.reason(cx.now)));
        add(Cause::Limited, self.limits.active.as_ref().map(|limit| limit.evidence.clone()));
        add(Cause::Unknown, self.unknown().filter(|(_, time)| *time >= cx.timing.unknown_after).map(|(why, _)| why));
        let waiting =
            life.question.as_ref().filter(|question| cx.clock.since(question.since) >= cx.timing.prompt_after);
        add(Cause::NeedsHuman, waiting.map(|question| question.text.clone()).or_else(|| self.run.account.clone()));

        // Only real progress proves that a restart helped, and a failed probe proves nothing.
        let unproven = |cause| {
            let why = match self.unknown() {
                Some((why, _)) => Some(why),
                None => self.ladder.unproven.then(|| "no progress since the restart".into()),
            };
            why.filter(|_| open(cause))
        };
        add(Cause::Dead, self.death().or_else(|| unproven(Cause::Dead)));
        let paging = self.ladder.paging || self.run.is_running();
        let hang = life.hang_reason(cx.clock).filter(|_| paging);
        add(Cause::Hung, hang.or_else(|| self.run.last_hang.clone()).or_else(|| unproven(Cause::Hung)));
        troubles
    }
}
