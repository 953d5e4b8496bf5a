//! Taking an iteration back for `on_broken = "undo"`.

use anyhow::{Result, bail, ensure};
use loopwarden_core::base::text::some_of;

use super::compare::compare;
use super::stored::{Coverage, Record};
use super::undo::{Undo, take_back};
use super::{Restorable, Work, WorkRecorder};
use crate::sys::command::Commands;

impl WorkRecorder {
    /// Returns what stays, unless the work is now as it was before the iteration.
    pub fn restore(&mut self, iteration: u64, commands: &Commands) -> Result<Option<String>> {
        let record = match self.restorable.clone().filter(|last| last.iteration == iteration) {
            Some(last) => self.changes_since(&last, commands),
            None => self.record_of_earlier_run(iteration, commands),
        };
        self.forget_look();
        let done = match take_back(&record?, &self.name, &self.records, commands)? {
            Undo::Refused(refusal) => bail!("{refusal}"),
            Undo::Done(done) => done,
        };
        let left: Vec<_> = done.left.iter().map(|path| path.to_string_lossy()).collect();
        ensure!(left.is_empty(), "all was put back but these, which were not kept: {}", some_of(&left));
        let what_stays = if done.keeps_other_commits {
            Some("the commits that it did not make stay".to_owned())
        } else if !done.outside.is_empty() {
            Some(format!("its changes outside the project's directory stay: {}", some_of(&done.outside)))
        } else {
            None
        };
        match what_stays {
            Some(what_stays) if done.files.is_empty() => bail!("there is nothing to take back, and {what_stays}"),
            what_stays => Ok(what_stays),
        }
    }

    /// That `run` had to end before it could check. If anything has changed since, the break may be the operator's.
    fn record_of_earlier_run(&mut self, iteration: u64, commands: &Commands) -> Result<Record> {
        let record = Record::load(&self.records, iteration)?;
        if let (Some(then), Work::InGit(now)) = (record.fingerprint, &*self.fresh_look(commands)) {
            ensure!(
                now.fingerprint(&self.leftovers) == then,
                "the work has changed since it ended, and that may be what verify fails on"
            );
        }
        Ok(record)
    }

    /// For the iteration that has just ended. They include what verify has written since.
    fn changes_since(&mut self, last: &Restorable, commands: &Commands) -> Result<Record> {
        let now = self.look(commands);
        self.keep(&now);
        let (before, now) = match (&*last.before, &*now) {
            (Work::InGit(before), Work::InGit(now)) => (before, now),
            (Work::OutsideGit(_), _) => bail!("taking an iteration back needs git"),
            _ => bail!("git could not read the project"),
        };
        let mut record = Record::new(last.iteration, self.reader.rules.project.clone(), None, Coverage::Complete);
        for (repository, mut change) in compare(before, now, &mut self.reader, &self.records, commands)? {
            self.tracer(&repository, before, now, last.began).keep_own_changes(&mut change);
            record.repositories.push(change);
        }
        Ok(record)
    }
}
