//! The record of the work: what each iteration changed, and how to take it back. docs/review.md has the bounds.

mod committed;
mod compare;
pub mod diff;
mod entry;
mod git;
mod keep;
mod leftovers;
mod look;
mod lost;
mod objects;
mod own;
mod paths;
mod protected;
mod reflog;
mod restore;
mod status;
pub mod stored;
#[cfg(test)]
mod tests;
pub mod undo;
mod work_file;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Wall;
use loopwarden_core::review::changes::{Changes, FileChange};

use self::compare::compare;
use self::entry::Entry;
use self::git::Repository;
use self::leftovers::Leftovers;
use self::look::{Look, RepositoryLook, WorkReader};
pub use self::lost::is_reachable;
use self::own::CommitTracer;
use self::paths::PathRules;
use self::protected::ProtectedFiles;
use self::stored::{Coverage, PathChange, Record, RepositoryChange};
use crate::store::Store;
use crate::store::records::RecordStore;
use crate::sys;
use crate::sys::command::Commands;

/// For this long, the look after one step serves as the look before the next. It covers the default `interval`. In a
/// longer rest a person has time for an edit, which must not pass for the next iteration's.
const FRESH_FOR: Duration = Duration::from_millis(1500);

pub struct RecordSettings {
    pub project: PathBuf,
    pub store: Store,
    pub name: LoopName,
    pub ignore: Vec<String>,
    pub protect: Vec<String>,
    /// The state and signal directories.
    pub own_dirs: Vec<PathBuf>,
}

/// There is one for each `run`.
pub struct WorkRecorder {
    name: LoopName,
    records: RecordStore,
    reader: WorkReader,
    leftovers: Leftovers,
    last_look: Option<LastLook>,
    /// The work before the iteration that is under way, and when that began.
    started: Option<(Arc<Work>, Wall)>,
    /// The last iteration that was recorded.
    restorable: Option<Restorable>,
    before_verify: Option<Arc<Work>>,
    written_since_pruning: u64,
    has_seen_git: bool,
}

/// What could be seen of the work.
enum Work {
    InGit(Look),
    OutsideGit(ProtectedFiles),
    /// For this reason.
    Unreadable(String),
}

#[derive(Clone)]
struct Restorable {
    iteration: u64,
    before: Arc<Work>,
    began: Wall,
}

struct LastLook {
    work: Arc<Work>,
    taken: Instant,
    /// An `undo` between two iterations is not the work of the second.
    last_undo: Option<SystemTime>,
}

impl WorkRecorder {
    pub fn new(settings: RecordSettings) -> Self {
        let records = settings.store.records(&settings.name);
        Self {
            reader: WorkReader::new(PathRules::new(&settings)),
            leftovers: Leftovers::load(&records),
            name: settings.name,
            records,
            last_look: None,
            started: None,
            restorable: None,
            before_verify: None,
            written_since_pruning: 0,
            has_seen_git: false,
        }
    }

    /// Looks at the work before an iteration, unless the last look is fresh. Returns whether any is uncommitted.
    pub fn before(&mut self, commands: &Commands) -> bool {
        let work = self.fresh_look(commands);
        self.keep(&work);
        let has_uncommitted =
            matches!(&*work, Work::InGit(look) if look.repositories.values().any(RepositoryLook::has_uncommitted));
        self.started = Some((work, sys::wall()));
        self.restorable = None;
        has_uncommitted
    }

    /// Looks again, stores the record of the iteration, and says what changed.
    pub fn after(&mut self, iteration: u64, last_words: Option<String>, commands: &Commands) -> Changes {
        let not_looked_at = || (Arc::new(Work::Unreadable("it was not looked at".into())), sys::wall());
        let (before, began) = self.started.take().unwrap_or_else(not_looked_at);
        let after = self.look(commands);
        self.keep(&after);
        let mut record = Record::new(iteration, self.reader.rules.project.clone(), last_words, Coverage::Unreadable);
        let changes = match (&*before, &*after) {
            (Work::InGit(before), Work::InGit(after)) => self.measure(before, after, began, &mut record, commands),
            (Work::OutsideGit(before), _) => {
                // The iteration may have run `git init`.
                let after = match &*after {
                    Work::OutsideGit(files) => files.clone(),
                    _ => ProtectedFiles::find(&mut self.reader),
                };
                let paths = before.changes_until(&after, &mut self.reader);
                let files = self.file_changes(&paths);
                record.coverage = Coverage::OutsideGit;
                record.repositories.push(RepositoryChange { paths, ..RepositoryChange::default() });
                Changes { files, ..Changes::default() }
            }
            _ => Changes::default(),
        };
        record.fingerprint = changes.fingerprints.map(|(_, after)| after);
        self.restorable = Some(Restorable { iteration, before, began });
        self.save(&record);
        changes
    }

    /// Looks at the work just before the user's check runs, unless the last look is fresh.
    pub fn before_verify(&mut self, commands: &Commands) {
        self.before_verify = Some(self.fresh_look(commands));
    }

    /// What the check wrote is left out of later fingerprints, for as long as it keeps that content.
    pub fn after_verify(&mut self, commands: &Commands) {
        let before = self.before_verify.take();
        let after = self.look(commands);
        let (Some(Work::InGit(before)), Work::InGit(after)) = (before.as_deref(), &*after) else { return };
        let leftovers = self.leftovers.after_verify(before, after);
        if leftovers != self.leftovers {
            leftovers.save(&self.records);
            self.leftovers = leftovers;
        }
    }

    /// Why the last look saw nothing, if it did not.
    pub fn fault(&self) -> Option<String> {
        match &*self.last_look.as_ref()?.work {
            Work::Unreadable(why) => Some(why.clone()),
            Work::InGit(_) | Work::OutsideGit(_) => None,
        }
    }

    /// Something else may have changed the work since the last look.
    pub fn forget_look(&mut self) {
        self.last_look = None;
    }

    /// For an iteration whose changes cannot be told from another loop's.
    pub fn note_unmeasured(&mut self, iteration: u64, last_words: Option<String>) {
        self.started = None;
        self.restorable = None;
        self.forget_look();
        self.save(&Record::new(iteration, self.reader.rules.project.clone(), last_words, Coverage::Shared));
    }

    fn fresh_look(&mut self, commands: &Commands) -> Arc<Work> {
        if let Some(last) = &self.last_look
            && last.taken.elapsed() < FRESH_FOR
            && last.last_undo == self.records.last_undo()
            && !matches!(*last.work, Work::Unreadable(_))
        {
            return last.work.clone();
        }
        self.look(commands)
    }

    fn look(&mut self, commands: &Commands) -> Arc<Work> {
        let last_undo = self.records.last_undo();
        let work = Arc::new(match self.reader.look(commands) {
            Ok(Some(look)) => Work::InGit(look),
            Ok(None) if self.has_seen_git => Work::Unreadable("the project is no longer in a git repository".into()),
            Ok(None) => Work::OutsideGit(ProtectedFiles::find(&mut self.reader)),
            Err(error) => Work::Unreadable(format!("git cannot read the project: {error}")),
        });
        self.has_seen_git |= matches!(*work, Work::InGit(_));
        self.last_look = Some(LastLook { work: work.clone(), taken: Instant::now(), last_undo });
        work
    }

    fn keep(&mut self, work: &Work) {
        if let Work::InGit(look) = work {
            self.written_since_pruning += keep::keep_uncommitted(look, &self.reader.rules.project, &self.records);
        }
    }

    /// Fills in the record, and gives the changes.
    fn measure(
        &mut self,
        before: &Look,
        after: &Look,
        began: Wall,
        record: &mut Record,
        commands: &Commands,
    ) -> Changes {
        let fingerprints = Some((before.fingerprint(&self.leftovers), after.fingerprint(&self.leftovers)));
        let mut changes = Changes { fingerprints, ..Changes::default() };
        let changed = compare(before, after, &mut self.reader, &self.records, commands);
        if changed.is_ok() {
            record.coverage = Coverage::Complete;
        }
        let mut histories_kept = BTreeSet::new();
        let mut touched = Vec::new();
        for (repository, mut change) in changed.unwrap_or_default() {
            // Verify and `protect` go by all that differs, whoever made it.
            changes.files.extend(self.file_changes(&change.paths));
            touched.extend(change.paths.iter().map(|path| (path.path.clone(), path.after.clone())));
            let tracer = self.tracer(&repository, before, after, began);
            if tracer.keep_own_changes(&mut change) {
                histories_kept.insert(change.dir.clone());
            }
            let has_head_changed = tracer.before.committed.fingerprint != tracer.after.committed.fingerprint;
            changes.has_committed |= has_head_changed && !change.commits.is_empty();
            // The record is of use without these details.
            let _ = diff::count_lines(&mut change.paths, &repository, &self.records);
            record.repositories.push(change);
        }
        let search = lost::Search { before, after, began, touched, histories_kept, rules: &self.reader.rules };
        changes.lost = search.find(commands);
        changes
    }

    fn tracer<'a>(
        &'a self,
        repository: &'a Repository,
        before: &'a Look,
        after: &'a Look,
        began: Wall,
    ) -> CommitTracer<'a> {
        let before = &before.repositories[&repository.dir];
        let after = &after.repositories[&repository.dir];
        CommitTracer { repository, before, after, began, rules: &self.reader.rules, records: &self.records }
    }

    fn file_changes(&self, paths: &[PathChange]) -> Vec<FileChange> {
        paths.iter().filter(|path| path.kind().is_some()).map(|path| self.file_change(path)).collect()
    }

    fn file_change(&self, change: &PathChange) -> FileChange {
        FileChange {
            path: change.path.to_string_lossy().into(),
            before: change.before.work.as_ref().map(Entry::number),
            after: change.after.work.as_ref().map(Entry::number),
            is_protected: self.reader.rules.is_protected(&change.path),
        }
    }

    /// A record that cannot be written is skipped.
    fn save(&mut self, record: &Record) {
        self.written_since_pruning += record.save(&self.records).unwrap_or(0);
        if self.records.is_pruning_due(record.iteration, self.written_since_pruning) {
            self.records.prune(self.blobs_in_use());
            self.written_since_pruning = 0;
        }
    }

    fn blobs_in_use(&self) -> BTreeSet<String> {
        let before = self.restorable.as_ref().map(|restorable| &restorable.before);
        let after = self.last_look.as_ref().map(|last| &last.work);
        let mut ids = BTreeSet::new();
        for work in before.into_iter().chain(after) {
            if let Work::InGit(look) = &**work {
                let entries = look.uncommitted().filter_map(|(_, versions)| versions.uncommitted());
                ids.extend(entries.map(|entry| entry.id.clone()));
            }
        }
        ids
    }
}
