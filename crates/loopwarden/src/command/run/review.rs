//! The jobs that look at the work, check it, and take it back.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{env, fs};

use loopwarden_core::base::text::excerpt;
use loopwarden_core::review::changes::{Changes, LostWork, VerifyEdit};
use loopwarden_core::review::{VerifyFailure, telling_end};
use loopwarden_core::run::{JobEnd, JobValue};

use super::progress::is_shared;
use super::run_context::RunContext;
use crate::command::hook::secrets_in_environment;
use crate::config::{self, Config, LoopTable};
use crate::record;
use crate::store::output::OutputLog;
use crate::sys::command::{CommandLine, Commands, JobControl, Variables, run_logged};
use crate::sys::console::say;
use crate::sys::locked;

/// Of the check's output, this much is searched for what went wrong.
const SEARCHED_OUTPUT: usize = 1 << 20;
/// How a shell exits when it finds no such program, or may not run it.
const SHELL_CANNOT_RUN: [i32; 2] = [127, 126];

/// What the config files would give the next `run`.
pub struct Configured {
    verify: Option<String>,
    has_loop_table: bool,
}

impl Configured {
    /// `None` also for a loop without verify, which has none to lose.
    fn read(RunContext { context, name, settings, .. }: &RunContext) -> Option<Self> {
        settings.keys.verify.as_ref()?;
        let file = match &context.named_config {
            Some(file) => Some(file.clone()),
            None => config::discover(&env::current_dir().ok()?).ok()?,
        };
        let config = Config::load(file.as_deref()).ok()?;
        let verify = config.settings(name, &LoopTable::default()).keys.verify;
        Some(Self {
            verify: verify.as_ref().map(CommandLine::as_written),
            has_loop_table: config.r#loop.contains_key(name),
        })
    }

    fn edit_until(self, after: Self) -> Option<VerifyEdit> {
        let drops_loop = self.has_loop_table && !after.has_loop_table;
        (self.verify != after.verify).then_some(VerifyEdit { command: after.verify, drops_loop })
    }
}

/// What changes in a work tree that another loop shares says nothing about this one.
fn shares_work_tree(RunContext { context, name, .. }: &RunContext) -> bool {
    is_shared(&context.store, name, &context.project)
}

pub fn look(run: &RunContext, lost: Vec<LostWork>, commands: &Commands) -> JobEnd {
    let is_shared = shares_work_tree(run);
    let mut work = locked(&run.work);
    work.was_shared = is_shared;
    work.configured = Configured::read(run);
    let has_uncommitted = !is_shared && work.recorder.before(commands);
    if let Some(why) = work.recorder.fault().filter(|_| !is_shared) {
        return JobEnd::Failed(why);
    }
    let recovered = lost.into_iter().filter(|lost| record::is_reachable(&run.context.project, lost, commands));
    JobEnd::Passed(JobValue::Look { has_uncommitted, recovered: recovered.map(|lost| lost.head).collect() })
}

pub fn record(run: &RunContext, iteration: u64, last_words: Option<String>, commands: &Commands) -> JobEnd {
    let mut work = locked(&run.work);
    let verify_edit = work.configured.take().and_then(|before| before.edit_until(Configured::read(run)?));
    if work.was_shared || shares_work_tree(run) {
        work.recorder.note_unmeasured(iteration, last_words);
        return JobEnd::Passed(JobValue::Changes(Box::new(Changes { verify_edit, ..Changes::default() })));
    }
    let changes = work.recorder.after(iteration, last_words, commands);
    match work.recorder.fault() {
        Some(why) => JobEnd::Failed(why),
        None => JobEnd::Passed(JobValue::Changes(Box::new(Changes { verify_edit, ..changes }))),
    }
}

pub fn undo(run: &RunContext, iteration: u64, commands: &Commands) -> JobEnd {
    let restored = locked(&run.work).recorder.restore(iteration, commands);
    if let Some(copies) = run.context.store.records(&run.name).overwritten_dir(iteration) {
        say!("{}: the files that the undo overwrote or deleted are copied to {}", run.name, copies.display());
    }
    match restored {
        Ok(None) => JobEnd::Passed(JobValue::Nothing),
        Ok(Some(what_stays)) => JobEnd::Passed(JobValue::PartlyUndone(what_stays)),
        Err(error) => JobEnd::Failed(format!("{error:#}")),
    }
}

/// `iteration` is `None` for the baseline. The runner keeps the time, and cancels `job` when it is up.
pub fn verify(
    run: &RunContext,
    iteration: Option<u64>,
    mut variables: Variables,
    job: &JobControl,
    commands: &Commands,
) -> JobEnd {
    let Some(line) = &run.settings.keys.verify else { return JobEnd::NotStarted("it is not set".into()) };
    if let Some(iteration) = iteration {
        variables.push(("LOOPWARDEN_ITERATION", iteration.to_string().into()));
    }
    let mut log = open_log(run, iteration);
    let mut output = VecDeque::new();
    locked(&run.work).recorder.before_verify(commands);
    let result = run_logged(line, &variables, job, |bytes| {
        log.write(bytes);
        output.extend(bytes);
        let excess = output.len().saturating_sub(SEARCHED_OUTPUT);
        output.drain(..excess);
    });
    locked(&run.work).recorder.after_verify(commands);

    let output = telling_end(&String::from_utf8_lossy(output.make_contiguous()), &secrets_in_environment());
    let (how, not_started) = match result {
        Ok(Some(status)) if status.success() => {
            return JobEnd::Passed(JobValue::Verified { failure: None, not_started: None });
        }
        Ok(Some(status)) => (describe(status), why_not_started(status, &output)),
        Ok(None) => (format!("it did not end within verify_timeout, {}", run.settings.verify_timeout()), None),
        Err(error) => (error.to_string(), Some(error.to_string())),
    };
    JobEnd::Passed(JobValue::Verified { failure: Some(VerifyFailure { how, output }), not_started })
}

fn open_log(RunContext { context, name, settings, .. }: &RunContext, iteration: Option<u64>) -> OutputLog {
    let Some(iteration) = iteration else {
        return OutputLog::create(&context.store.baseline_log_path(name), settings.log_size());
    };
    let path = context.store.verify_log_path(name, iteration);
    // If a second run passes, the first is all that shows which test is flaky.
    let _ = fs::rename(&path, path.with_extension("first.log"));
    OutputLog::create(&path, settings.log_size())
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exit {code}"),
        None => format!("ended by signal {}", status.signal().unwrap_or_default()),
    }
}

fn why_not_started(status: ExitStatus, output: &str) -> Option<String> {
    let code = status.code().filter(|code| SHELL_CANNOT_RUN.contains(code))?;
    Some(match output.lines().next_back() {
        Some(complaint) => format!("{} (exit {code})", excerpt(complaint, 200)),
        None => format!("exit {code}, which a shell gives for a program that it cannot run"),
    })
}
