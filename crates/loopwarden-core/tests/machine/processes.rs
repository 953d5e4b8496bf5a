//! `run` and the processes that resist it: orphans, survivors, and writers that outstay a halt.

use loopwarden_core::base::process::Process;
use loopwarden_core::base::role::Role;
use loopwarden_core::iteration::{Exit, NamedProcess, ProcessFact, SurvivalCause, Survivor};
use loopwarden_core::run::{JobEnd, JobValue, LoopView, RunEvent, RunPlan, TreeAction};
use loopwarden_core::state::Condition;
use loopwarden_core::step::Fact;

use crate::night::{Night, span};
use crate::shell::{SIGTERM, Shell, plan};

const AGENT: Process = Process { pid: 77, started: 5 };

fn agent() -> NamedProcess {
    NamedProcess { process: AGENT, name: "claude".into() }
}

fn survivors(cause: SurvivalCause) -> Vec<Survivor> {
    vec![Survivor { who: agent(), cause }]
}

fn running(night: Night) -> Shell {
    let mut shell = Shell::start_in(night, plan());
    shell.survey();
    shell.launch();
    shell.tell(RunEvent::Found(Fact::Processes(ProcessFact::AgentStarted(AGENT))));
    shell
}

/// A loop whose `run` was killed in the middle of an iteration.
fn abandoned() -> Night {
    running(Night::new(Role::Runner)).night
}

fn causes(night: &Night) -> Vec<String> {
    night.pages().iter().map(|page| page.split_once(' ').unwrap().1.into()).collect()
}

fn is_in_control(shell: &Shell) -> bool {
    shell.runner.is_in_control(LoopView { state: &shell.night.state, policy: &shell.night.policy })
}

#[test]
fn the_mark_is_stored_before_the_launch_and_forgotten_with_the_tree() {
    let mut shell = Shell::start(plan());
    shell.survey();
    shell.look();
    assert_eq!(shell.running_jobs(), ["Launch"]);
    assert!(shell.night.state.run.processes.agent().is_some());
    shell.pass_job("Launch", JobValue::Launched { attended: false });
    shell.exit(0);
    assert_eq!(shell.night.state.run.processes.agent(), None);
}

#[test]
fn a_dead_loop_names_the_orphans_that_a_look_finds() {
    for (orphans, end) in [(vec![agent()], "runs on unsupervised: pid 77 (claude)"), (vec![], "did not finish")] {
        let mut night = abandoned();
        let seen = Fact::Processes(ProcessFact::OrphansSeen(orphans));
        night.tell_as(Role::Bystander, &[Fact::SupervisorChecked { alive: false }, seen]);
        assert_eq!(night.status().state, Condition::Dead);
        assert!(night.status().reason.ends_with(end), "{}", night.status().reason);
    }
}

#[test]
fn nothing_starts_beside_an_orphan_and_one_that_stays_pages_once() {
    let mut shell = Shell::start_in(abandoned(), RunPlan { has_done_when: true, ..plan() });
    for _ in 0..3 {
        assert_eq!(shell.running_jobs(), ["EndOrphans"]);
        let survivors = survivors(SurvivalCause::NotPermitted);
        shell.pass_job("EndOrphans", JobValue::Orphans { ended: Vec::new(), survivors });
        shell.wait("3s");
    }
    assert_eq!(shell.night.status().state, Condition::NeedsHuman);
    assert!(!is_in_control(&shell));

    shell.pass_job("EndOrphans", JobValue::Orphans { ended: vec![agent()], survivors: Vec::new() });
    assert_eq!(shell.running_jobs(), ["DoneWhen"]);
    assert_eq!(causes(&shell.night), ["firing orphan", "resolved orphan"]);
    assert!(is_in_control(&shell));
}

#[test]
fn once_starts_nothing_when_it_cannot_tell_whether_the_orphan_lives() {
    let mut shell = Shell::start_in(abandoned(), RunPlan { once: true, ..plan() });
    shell.end_job("EndOrphans", JobEnd::NotStarted("no thread".into()));
    assert!(shell.ending.is_some() && shell.running_jobs().is_empty());
    assert!(shell.night.state.run.processes.agent().is_some());
}

#[test]
fn a_child_that_outlives_its_kill_pages_until_it_is_gone_or_accepted() {
    for end in [Fact::Processes(ProcessFact::SurvivorsGone(vec![AGENT])), Fact::Resume { watched: vec!["/".into()] }] {
        let mut shell = running(Night::new(Role::Runner));
        shell.tell(RunEvent::Exited(Exit { exit_code: Some(0), ..Exit::default() }));
        shell.wait("3s");
        shell.tell(RunEvent::NotKilled(survivors(SurvivalCause::OutlivesKill)));
        shell.wait("5s");
        shell.record(Default::default());
        shell.wait("2s");
        assert_eq!(shell.running_jobs(), ["Survey"]);
        shell.order(end);
        assert_eq!(causes(&shell.night), ["firing survivor", "resolved survivor"]);
    }
}

#[test]
fn a_command_that_outlives_its_kill_gets_no_twin() {
    let mut shell = running(Night::new(Role::Runner));
    shell.order(Fact::Handoff);
    shell.wait("16s");
    shell.tell(RunEvent::NotKilled(survivors(SurvivalCause::OutlivesKill)));
    shell.wait("10s");
    shell.record(Default::default());
    shell.wait("5s");
    assert_eq!(shell.running_jobs(), ["EndOrphans"]);
    assert_eq!(causes(&shell.night), ["firing orphan"]);
}

#[test]
fn a_writer_that_cannot_be_frozen_pages() {
    let mut shell = running(Night::new(Role::Runner));
    shell.tell(RunEvent::NotFrozen(survivors(SurvivalCause::NotPermitted)));
    assert_eq!(causes(&shell.night), ["firing survivor"]);
}

#[test]
fn a_halt_ends_every_kind_of_grace() {
    let beginnings: [fn(&mut Shell); 3] = [
        |shell| shell.wait("3s"),
        |shell| shell.tell(RunEvent::Signal(SIGTERM)),
        |shell| shell.tell(RunEvent::Exited(Exit::default())),
    ];
    for begin_ending in beginnings {
        let mut night = Night::new(Role::Runner);
        night.policy.timing.tick = span("100ms");
        night.policy.timing.hang_after = span("3s");
        let mut shell = running(night);
        begin_ending(&mut shell);
        shell.wait("500ms");
        assert_eq!(shell.tree.last(), Some(&TreeAction::Thaw));
        shell.free = "1MB";
        shell.wait("200ms");
        assert_eq!(shell.tree.last(), Some(&TreeAction::Kill));
    }
}
