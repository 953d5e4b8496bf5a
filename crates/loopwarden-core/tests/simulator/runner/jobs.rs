//! What the simulated shell makes of each job.

use loopwarden_core::base::time::Span;
use loopwarden_core::gate::disk::DiskFinding;
use loopwarden_core::gate::fallback::OWN;
use loopwarden_core::gate::survey::Survey;
use loopwarden_core::review::VerifyFailure;
use loopwarden_core::review::changes::{Changes, LostWork};
use loopwarden_core::run::{Job, JobEnd, JobId, JobValue, RunEvent};
use loopwarden_core::step::Fact;

use super::Run;
use crate::referee::Referee;
use crate::world::World;

/// A job that takes minutes, and may outlast its timeout.
pub struct SlowJob {
    pub id: JobId,
    pub job: Job,
    minutes_left: u32,
    pub is_frozen: bool,
    pub began_in_halt: bool,
}

fn verdict(failure: Option<&str>) -> JobEnd {
    let failure = failure.map(|how| VerifyFailure { how: how.into(), output: String::new() });
    JobEnd::Passed(JobValue::Verified { failure, not_started: None })
}

/// Zero for a job that ends within this tick.
fn minutes_for(job: &Job, world: &mut World) -> u32 {
    match job {
        Job::Survey | Job::Launch(_) | Job::Diagnose(_) | Job::EndOrphans(_) => 0,
        Job::Reclaim(_) => world.draw(1, 3),
        // A baseline that fails by chance would excuse all that is broken after it.
        Job::Verify { iteration: None } => world.draw(0, 3),
        Job::Verify { .. } if world.strikes(2) => world.draw(1, 3),
        _ if world.strikes(14) => world.draw(1, 7),
        _ => 0,
    }
}

impl Run {
    pub(super) fn start_job(&mut self, id: JobId, job: Job, world: &mut World, referee: &mut Referee) {
        self.check_job_start(&job, referee);
        if let Job::KeepLease(claim) = job {
            self.process.lease = Some((id, claim));
            return;
        }
        let minutes_left = minutes_for(&job, world);
        if minutes_left == 0 {
            return self.end_job(id, job, world, referee);
        }
        if matches!(job, Job::Reclaim(_)) && !world.strikes(2) {
            referee.note("reclaim");
            world.pressure = world.pressure.min(minutes_left);
        }
        referee.tell(format!("{} takes {minutes_left} minutes for {}", self.seat.name, name_of(&job)));
        let began_in_halt = self.seat.must_halt();
        self.process.jobs.push(SlowJob { id, job, minutes_left, is_frozen: false, began_in_halt });
    }

    pub(super) fn let_jobs_work(&mut self, world: &mut World, referee: &mut Referee) {
        for job in self.process.jobs.iter_mut().filter(|job| !job.is_frozen) {
            job.minutes_left -= 1;
        }
        let ended: Vec<SlowJob> = self.process.jobs.extract_if(.., |job| job.minutes_left == 0).collect();
        for SlowJob { id, job, .. } in ended {
            self.end_job(id, job, world, referee);
        }
    }

    pub(super) fn expire_verify(&mut self, id: JobId, referee: &mut Referee) {
        referee.note("verify-times-out");
        self.process.jobs.retain(|job| job.id != id);
        self.process.events.push_back(RunEvent::JobEnded(id, verdict(Some("it did not end in time"))));
    }

    fn end_job(&mut self, id: JobId, job: Job, world: &mut World, referee: &mut Referee) {
        let end = match job {
            Job::DoneWhen => JobEnd::Failed("exit status: 1".into()),
            Job::EndOrphans(_) => JobEnd::Passed(JobValue::Orphans { ended: Vec::new(), survivors: Vec::new() }),
            Job::Survey => JobEnd::Passed(self.survey(world)),
            Job::Claim(request) => JobEnd::Passed(self.claim(*request, world, referee)),
            Job::LookAtWork(lost) => {
                let recovered = lost.into_iter().filter(|_| !self.truth.has_lost_commits).map(|lost| lost.head);
                JobEnd::Passed(JobValue::Look { has_uncommitted: false, recovered: recovered.collect() })
            }
            Job::MeasureProgress => JobEnd::Passed(JobValue::Measurement(self.minutes_worked)),
            Job::RecordWork { iteration } => JobEnd::Passed(JobValue::Changes(self.changes(iteration, world).into())),
            Job::Verify { iteration } => {
                let is_flaky = iteration.is_some() && world.strikes(20);
                let fails = world.project.checkout(self.place).is_broken || is_flaky;
                verdict(fails.then_some("exit 1"))
            }
            Job::Undo { .. } => self.undo(world, referee),
            Job::Launch(launch) if world.broken_command > 0 => {
                self.allowance.has_fallback_failed |= launch.command != OWN;
                JobEnd::NotStarted("no such file".into())
            }
            Job::Launch(launch) => JobEnd::Passed(self.launch(launch, world, referee)),
            Job::Settle(settle) => JobEnd::Passed(self.settle(&settle, world, referee)),
            Job::Diagnose(_) => {
                self.process.events.push_back(RunEvent::Found(Fact::Diagnosed(vec![DiskFinding::SearchUnfinished])));
                JobEnd::Passed(JobValue::Nothing)
            }
            // It pushes, and so needs the network.
            Job::After if world.is_offline() => JobEnd::Failed("exit status: 128".into()),
            Job::After | Job::Reclaim(_) => JobEnd::Passed(JobValue::Nothing),
            Job::KeepLease(_) | Job::TreeCommand(_) => unreachable!("{job:?}"),
        };
        self.process.events.push_back(RunEvent::JobEnded(id, end));
    }

    fn survey(&mut self, world: &World) -> JobValue {
        let work = world.read_work(self.place);
        self.surveyed_sweep = world.swept;
        let project_fault = (world.missing_project > 0).then(|| "it is gone".into());
        let survey = Survey { quiet_timers: work.quiet_timers(world.now.wall), project_fault, ..Survey::default() };
        JobValue::Survey { survey: Box::new(survey), work: Ok(Box::new(work)), next_in: Span::mins(1) }
    }

    /// What changes in a checkout that two loops share says nothing about either.
    fn changes(&self, iteration: u64, world: &World) -> Changes {
        let Some(agent) = self.process.agent.as_ref().filter(|_| world.project.has_worktrees) else {
            return Changes::default();
        };
        let lost = LostWork { head: format!("{iteration:040}"), commits: 1, ..LostWork::default() };
        Changes {
            fingerprints: Some((self.checkout_before.content, world.project.checkout(self.place).content)),
            has_committed: agent.has_committed,
            lost: agent.has_dropped_commits.then_some(lost),
            ..Changes::default()
        }
    }

    fn undo(&mut self, world: &mut World, referee: &Referee) -> JobEnd {
        if world.strikes(8) {
            return JobEnd::Failed("a file has been edited since".into());
        }
        world.project.restore(self.place, &self.checkout_before);
        if world.strikes(4) {
            world.project.checkout_mut(self.place).content = u64::from(referee.minute) << 32;
            return JobEnd::Passed(JobValue::PartlyUndone("an ignored file stays".into()));
        }
        JobEnd::Passed(JobValue::Nothing)
    }
}

fn name_of(job: &Job) -> &'static str {
    match job {
        Job::Claim(_) => "claiming",
        Job::Settle(_) => "settling",
        Job::Verify { .. } => "verify",
        Job::Undo { .. } => "an undo",
        Job::Reclaim(_) => "reclaim",
        Job::LookAtWork(_) | Job::RecordWork { .. } => "git",
        _ => "a command",
    }
}
