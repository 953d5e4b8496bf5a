//! What iterations take of the disk, and the commands that get it back.

use loopwarden_core::run::{Job, JobEnd, JobValue, RunPlan};
use loopwarden_core::step::{Effect, Event, Fact};

use crate::shell::{Shell, plan};

fn reclaiming() -> Shell {
    Shell::start(RunPlan { reclaim: vec!["cargo clean".into(), "docker system prune".into()], ..plan() })
}

impl Shell {
    #[track_caller]
    fn fill_to(&mut self, free: &'static str) {
        self.survey();
        self.launch();
        self.wait("10m");
        self.free = free;
        self.exit(0);
        self.wait("1s");
    }

    /// Returns the place of the command that ran.
    #[track_caller]
    fn reclaim_to(&mut self, free: &'static str) -> usize {
        self.survey();
        self.free = free;
        let Job::Reclaim(place) = self.pass_job("Reclaim", JobValue::Nothing) else { panic!() };
        place
    }

    fn journal<T>(&self, wanted: impl Fn(&Event) -> Option<T>) -> Vec<T> {
        let pick = |(_, effect): &(_, Effect)| if let Effect::Record(event) = effect { wanted(event) } else { None };
        self.night.effects.iter().filter_map(pick).collect()
    }

    fn reclaimed(&self) -> Vec<String> {
        self.journal(|event| match event {
            Event::Action { action, reason } if action == "reclaim" => Some(reason.clone()),
            _ => None,
        })
    }
}

#[test]
fn each_iteration_records_its_fall_and_a_warning_and_a_halt_draw_on_that() {
    let mut shell = Shell::start(plan());
    for free in ["100GB", "101GB", "41GB", "41GB", "5GB"] {
        shell.fill_to(free);
    }
    let gigabytes = |event: &Event| match event {
        Event::Iteration { disk_used, .. } => Some(disk_used.unwrap() / 1_000_000_000),
        _ => None,
    };
    assert_eq!(shell.journal(gigabytes), [0, -1, 60, 0, 36]);
    let warning = &shell.night.verdict().warnings[0];
    assert!(
        warning.ends_with("(29.8 GiB an iteration) it reaches the halt line in about 53s, or 1 iteration"),
        "{warning}"
    );

    shell.survey();
    shell.launch();
    shell.free = "1GB";
    shell.wait("5s");
    let reason = &shell.night.verdict().reasons[0];
    assert!(
        reason.ends_with("during iteration 3 (55.9 GiB), iteration 5 (33.5 GiB), iteration 6 (3.7 GiB)"),
        "{reason}"
    );
}

#[test]
fn the_commands_run_in_order_until_the_disk_is_clear_and_one_that_freed_nothing_waits() {
    let mut shell = reclaiming();
    shell.fill_to("4GiB");
    assert_eq!([shell.reclaim_to("4GiB"), shell.reclaim_to("50GiB")], [0, 1]);
    let journal =
        ["`cargo clean` freed nothing, and is not run again for 30m", "`docker system prune` freed 46.0 GiB on /"];
    assert_eq!(shell.reclaimed(), journal);
    shell.fill_to("4GiB");
    assert_eq!(shell.reclaim_to("500GB"), 1);
    shell.fill_to("499GB");
    shell.fill_to("4GiB");
    assert_eq!(shell.reclaim_to("50GiB"), 0);
    shell.survey();
    assert_eq!((shell.running_jobs(), shell.night.pages()), (vec!["LookAtWork".into()], vec![]));
}

#[test]
fn a_disk_that_stays_low_is_told_of_and_the_loop_goes_on() {
    let mut shell = reclaiming();
    shell.fill_to("4GiB");
    shell.survey();
    shell.end_job("Reclaim", JobEnd::Failed("exit status: 101".into()));
    shell.reclaim_to("4GiB");
    assert!(shell.reclaimed()[0].ends_with("it failed: exit status: 101"));
    assert_eq!(shell.night.pages(), ["10m notice disk_low"]);
    shell.fill_to("4GiB");
    shell.survey();
    assert_eq!(shell.running_jobs(), ["LookAtWork"]);
}

#[test]
fn steady_growth_is_reclaimed_before_it_jumps_the_warning_line_but_one_large_build_is_not() {
    let mut steady = reclaiming();
    for free in ["70GB", "40GB", "10GB"] {
        steady.fill_to(free);
    }
    steady.survey();
    assert_eq!(steady.running_jobs(), ["Reclaim"]);

    let mut one_build = reclaiming();
    one_build.fill_to("10GB");
    one_build.survey();
    assert_eq!(one_build.running_jobs(), ["LookAtWork"]);
}

#[test]
fn nothing_is_reclaimed_in_a_pause() {
    let mut shell = reclaiming();
    shell.order(Fact::Pause { reason: None });
    shell.free = "4GiB";
    shell.survey();
    shell.wait("2s");
    assert_eq!(shell.running_jobs(), [""; 0]);
}

#[test]
fn a_halt_between_iterations_is_paged_only_if_no_command_clears_it() {
    for (left, pages) in [("50GiB", 0), ("1GiB", 1)] {
        let mut shell = Shell::start(RunPlan { reclaim: vec!["cargo clean".into()], once: true, ..plan() });
        shell.free = "1GiB";
        shell.wait("1s");
        shell.reclaim_to(left);
        shell.survey();
        assert_eq!(shell.night.pages().len(), pages, "{:?}", shell.night.pages());
        shell.wait("6s");
        assert_eq!(shell.night.state.run.last.is_some(), pages == 1);
    }
}

#[test]
fn a_halt_that_freezes_the_baseline_is_paged_since_nothing_can_be_reclaimed_meanwhile() {
    let mut shell = Shell::start(RunPlan { reclaim: vec!["make clean".into()], verify: Some("make".into()), ..plan() });
    shell.survey();
    shell.free = "1MB";
    shell.wait("10s");
    assert_eq!(shell.frozen_jobs.len(), 1);
    assert!(shell.night.pages()[0].ends_with("firing disk"), "{:?}", shell.night.pages());
}
