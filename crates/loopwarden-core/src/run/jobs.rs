//! The jobs that are under way, and their deadlines.

use super::job::{JobId, JobKind, OnSignal};
use crate::base::time::Span;

/// For a job whose time is up to end its command and report.
const TIME_TO_EXPIRE: Span = Span::secs(10);

#[derive(Default)]
pub(super) struct Jobs {
    running: Vec<RunningJob>,
    started: u64,
}

pub(super) struct RunningJob {
    pub id: JobId,
    pub kind: JobKind,
    pub timeout: Span,
    deadline: Span,
    /// While it is frozen: the time that it had left.
    left_when_frozen: Option<Span>,
    pub is_expiring: bool,
}

impl RunningJob {
    pub fn is_frozen(&self) -> bool {
        self.left_when_frozen.is_some()
    }
}

impl Jobs {
    pub fn add(&mut self, kind: JobKind, timeout: Span, now: Span) -> JobId {
        self.started += 1;
        let id = JobId(self.started);
        self.running.push(RunningJob {
            id,
            kind,
            timeout,
            deadline: now + timeout,
            left_when_frozen: None,
            is_expiring: false,
        });
        id
    }

    pub fn has(&self, kind: JobKind) -> bool {
        self.has_any(|running| running == kind)
    }

    pub fn has_any(&self, which: impl Fn(JobKind) -> bool) -> bool {
        self.running.iter().any(|job| which(job.kind))
    }

    pub fn deadline(&self) -> Option<Span> {
        self.running.iter().map(|job| job.deadline).min()
    }

    pub fn remove(&mut self, id: JobId) -> Option<JobKind> {
        let index = self.running.iter().position(|job| job.id == id)?;
        Some(self.running.remove(index).kind)
    }

    pub fn remove_all(&mut self, which: impl Fn(JobKind) -> bool) -> Vec<JobId> {
        self.running.extract_if(.., |job| which(job.kind)).map(|job| job.id).collect()
    }

    pub fn remove_overdue(&mut self, now: Span) -> Vec<RunningJob> {
        self.running.extract_if(.., |job| now >= job.deadline).collect()
    }

    /// Takes back a job that is overdue, for just long enough to hear from it.
    pub fn expire(&mut self, job: RunningJob, now: Span) {
        self.running.push(RunningJob { deadline: now + TIME_TO_EXPIRE, is_expiring: true, ..job });
    }

    /// Leaves the jobs that must hurry no more than `time`.
    pub fn hurry(&mut self, time: Span, now: Span) {
        for job in &mut self.running {
            if job.kind.on_signal() == OnSignal::Hurry && job.deadline > now + time {
                job.deadline = now + time;
                job.timeout = time;
            }
        }
    }

    /// For time in which this whole process stood still.
    pub fn postpone(&mut self, time: Span) {
        for job in &mut self.running {
            job.deadline = job.deadline + time;
        }
    }

    pub fn has_frozen(&self) -> bool {
        self.running.iter().any(|job| job.is_frozen())
    }

    /// Returns the jobs that must be frozen now. Each times out if it is not thawed within `max_frozen`.
    pub fn freeze(&mut self, max_frozen: Span, now: Span) -> Vec<JobId> {
        let mut frozen = Vec::new();
        for job in &mut self.running {
            if job.kind.may_fill_disk() && !job.is_frozen() && !job.is_expiring {
                job.left_when_frozen = Some(job.deadline - now);
                job.deadline = now + max_frozen;
                frozen.push(job.id);
            }
        }
        frozen
    }

    /// Returns the jobs that must be thawed now.
    pub fn thaw(&mut self, now: Span) -> Vec<JobId> {
        let mut thawed = Vec::new();
        for job in &mut self.running {
            if let Some(left) = job.left_when_frozen.take() {
                job.deadline = now + left;
                thawed.push(job.id);
            }
        }
        thawed
    }
}
