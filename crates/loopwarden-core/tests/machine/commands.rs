//! The quota reserve, paid overage and fallbacks.

use loopwarden_core::agent::event::{ClientEvent, Failure, Report, UsageWindow};
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::role::Role;
use loopwarden_core::gate::Hold;
use loopwarden_core::gate::fallback::CommandName;
use loopwarden_core::gate::overage::OnOverage;
use loopwarden_core::run::{Job, JobValue, RunEvent, RunPlan, TreeAction};
use loopwarden_core::state::Condition;
use loopwarden_core::step::{Effect, Event, Fact};

use crate::night::{Night, span};
use crate::shell::{Shell, plan};

fn start(programs: &[&str], configure: impl FnOnce(&mut Night)) -> Shell {
    let name =
        |program: &&str| CommandName { program: (*program).into(), line: format!("{program} -p"), account: None };
    let mut night = Night::new(Role::Runner);
    configure(&mut night);
    Shell::start_in(night, RunPlan { commands: programs.iter().map(name).collect(), ..plan() })
}

fn keep_a_fifth(night: &mut Night) {
    night.policy.timing.quota_reserve = Some(20.0);
}

impl Shell {
    /// Returns the place of the command that ran.
    #[track_caller]
    fn turn(&mut self, said: &[ClientEvent], code: i32) -> usize {
        self.survey();
        self.look();
        let Job::Launch(launch) = self.pass_job("Launch", JobValue::Launched { attended: false }) else { panic!() };
        for event in said {
            self.tell(RunEvent::Found(Fact::Said(event.clone())));
        }
        self.exit(code);
        self.wait("1s");
        launch.command
    }

    fn used(&self, name: &str, used: f64, resets_in: &str) -> ClientEvent {
        let resets = Some(self.night.now.wall + span(resets_in));
        ClientEvent::Usage(vec![UsageWindow { name: name.into(), used, resets }])
    }

    fn limit(&self, resets_in: &str) -> ClientEvent {
        let until = Some(self.night.now.wall + span(resets_in));
        ClientEvent::Fails(Failure::Limit { evidence: "limit reached".into(), until, resumes: false })
    }

    /// Nothing starts for this long, and then the gate is open.
    #[track_caller]
    fn is_held_for(&mut self, hold: Hold, time: &str) {
        self.survey();
        self.night.sleep(time);
        self.night.now.wall = self.night.now.wall - span("5s");
        self.wait("1s");
        assert_eq!((self.night.verdict().halted_by, self.running_jobs()), (vec![hold], vec![]));
        self.wait("4s");
    }

    fn told(&self) -> Vec<String> {
        self.night.pages().iter().map(|page| page.split_once(' ').unwrap().1.into()).collect()
    }
}

#[test]
fn the_reserve_holds_the_gate_until_the_last_low_window_resets() {
    let mut shell = start(&["claude"], keep_a_fifth);
    shell.turn(&[shell.used("five_hour", 0.8, "1h")], 0);
    shell.turn(&[shell.used("seven_day", 0.85, "3h"), shell.used("five_hour", 0.9, "1h")], 0);
    let status = shell.night.status();
    let reason =
        "under the quota_reserve of 20%: 15% of the seven_day window is left, and it resets in 2h59m (read 1s ago)";
    assert_eq!((status.reason.as_str(), status.needs_attention), (reason, false));
    assert_eq!(status.quota.unwrap().seconds_since_reading, Some(1));
    shell.is_held_for(Hold::Quota, "3h");
    shell.turn(&[], 0);
    assert_eq!(shell.told(), ["notice quota"]);
}

#[test]
fn another_loops_reading_holds_this_one_unless_its_command_reports_none() {
    let mut other = start(&["claude"], |_| ());
    other.turn(&[other.used("five_hour", 0.9, "1h")], 0);
    assert_eq!((other.night.status().quota, other.night.verdict().halted_by), (None, vec![]));
    let shared = Fact::SharedUsage { command: 0, usage: other.night.state.commands.usage(0).unwrap().clone() };

    let mut same = start(&["claude"], keep_a_fifth);
    same.night.pass("1m");
    same.order(shared.clone());
    assert_eq!(same.night.verdict().halted_by, [Hold::Quota]);

    let mut script = start(&["agent.sh"], keep_a_fifth);
    script.turn(&[], 0);
    script.order(shared);
    assert_eq!(script.night.verdict().halted_by, []);
    assert!(script.night.status().warnings[0].starts_with("quota_reserve cannot be kept"));
}

#[test]
fn paid_overage_is_one_notice_however_long_it_lasts() {
    let mut shell = start(&["claude"], |_| ());
    shell.turn(&[ClientEvent::Overage(false)], 0);
    for _ in 0..3 {
        shell.turn(&[ClientEvent::Overage(true)], 0);
        shell.night.pass("20m");
    }
    assert_eq!((shell.told(), shell.tree.len()), (vec!["notice overage".into()], 0));
}

#[test]
fn overage_that_is_to_be_waited_for_ends_the_iteration_on_a_limit() {
    let mut shell = start(&["claude"], |night| night.policy.on_overage = OnOverage::Wait);
    shell.turn(&[shell.used("five_hour", 1.0, "2h"), ClientEvent::Overage(true)], 143);
    assert_eq!(shell.tree[0], TreeAction::Terminate);
    let status = shell.night.status();
    assert_eq!((status.state, status.last_outcome), (Condition::Limited, Some(Outcome::Limited)));
    shell.is_held_for(Hold::Limit, "2h");
    shell.turn(&[], 0);
    assert_eq!(shell.night.status().last_outcome, Some(Outcome::Completed));
}

#[test]
fn a_fallback_takes_over_for_each_kind_of_setback_and_gives_the_night_back() {
    let fails = |failure| Some(ClientEvent::Fails(failure));
    for setback in
        [None, fails(Failure::Account("401".into())), fails(Failure::Error("API Error: 529 Overloaded".into()))]
    {
        let mut shell = start(&["claude", "codex"], |night| night.policy.run.max_failures = 1);
        assert_eq!(shell.turn(&[setback.unwrap_or(shell.limit("5m"))], 1), 0);
        assert_eq!([shell.turn(&[], 0), shell.turn(&[], 0)], [1, 1]);
        let status = shell.night.status();
        assert!(status.warnings[0].contains("so iterations use the fallback codex") && !status.needs_attention);
        shell.night.sleep("5m");
        shell.wait("1s");
        assert_eq!(shell.turn(&[], 0), 0);
        assert_eq!(shell.night.status().warnings, [""; 0]);
        assert!(shell.told().contains(&"notice fallback".into()), "{:?}", shell.told());
        assert!(shell.told().iter().all(|cause| cause.starts_with("notice")), "{:?}", shell.told());

        let command = |(_, effect): &(_, Effect)| match effect {
            Effect::Record(Event::Iteration { command, .. }) => command.clone(),
            _ => None,
        };
        let commands: Vec<String> = shell.night.effects.iter().filter_map(command).collect();
        assert_eq!(commands, ["claude -p", "codex -p", "codex -p", "claude -p"]);
    }
}

#[test]
fn an_ordinary_failure_is_not_handed_over() {
    let mut shell = start(&["claude", "codex"], |_| ());
    assert_eq!([shell.turn(&[], 1), shell.turn(&[], 0)], [0, 0]);
}

#[test]
fn with_every_command_spent_the_loop_waits_for_the_first_reset() {
    let mut shell = start(&["claude", "codex", "gemini"], keep_a_fifth);
    assert_eq!(shell.turn(&[shell.used("five_hour", 0.9, "3h")], 0), 0);
    assert_eq!(shell.turn(&[shell.limit("1h")], 1), 1);
    assert_eq!(shell.turn(&[shell.limit("2h")], 1), 2);
    assert_eq!(shell.night.state.reopens_in(shell.night.now.wall), Some(span("59m58s")));
    shell.night.sleep("1h");
    shell.wait("1s");
    assert_eq!(shell.turn(&[], 0), 1);
}

#[test]
fn a_login_that_no_command_gets_past_pages() {
    let mut shell = start(&["claude", "codex"], |_| ());
    let logged_out = [ClientEvent::Fails(Failure::Account("401".into()))];
    assert_eq!([shell.turn(&logged_out, 1), shell.turn(&logged_out, 1)], [0, 1]);
    assert!(shell.told().contains(&"firing needs_human".into()));
}

#[test]
fn the_budget_covers_a_fallback_as_far_as_it_reports_cost() {
    let costs = |dollars| ClientEvent::Result(Report { ok: true, cost: Some(dollars), denied: false });
    let mut shell = start(&["claude", "codex"], |night| night.policy.timing.max_cost = Some(5.0));
    shell.turn(&[costs(3.0)], 0);
    shell.turn(&[shell.limit("1h")], 1);
    shell.turn(&[], 0);
    assert_eq!(shell.ending, None);
    assert_eq!(shell.turn(&[costs(3.0)], 0), 1);
    assert_eq!(shell.exit_code(), Some(1));
}

#[test]
fn a_fallback_that_fails_gives_way_to_the_next_and_its_breaker_ends_with_the_limit() {
    let mut shell = start(&["claude", "codex", "gemini"], |night| night.policy.run.max_failures = 1);
    assert_eq!([shell.turn(&[shell.limit("4m")], 1), shell.turn(&[], 1), shell.turn(&[], 1)], [0, 1, 2]);
    assert!(shell.night.verdict().reasons[0].contains("the last: the fallback gemini: exit 1"));
    shell.night.sleep("4m");
    shell.wait("1s");
    assert_eq!(shell.turn(&[], 0), 0);
    assert_eq!(shell.told(), ["notice fallback", "firing breaker", "resolved breaker"]);
}

#[test]
fn a_fallback_takes_over_from_overage_that_is_to_be_waited_for() {
    let mut shell = start(&["claude", "codex"], |night| night.policy.on_overage = OnOverage::Wait);
    assert_eq!(shell.turn(&[shell.used("five_hour", 1.0, "2h"), ClientEvent::Overage(true)], 143), 0);
    assert_eq!(shell.night.status().last_outcome, Some(Outcome::Limited));
    assert_eq!(shell.turn(&[], 0), 1);
}
