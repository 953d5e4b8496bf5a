//! One iteration as HTML, of a bounded size.

use askama::Template;
use loopwarden_core::base::outcome::Outcome;
use loopwarden_core::base::text::{count, excerpt, mask, plain};
use loopwarden_core::review::{VerifyResult, telling_end};
use serde::de::DeserializeOwned;

use super::{ShownIteration, in_repository};
use crate::record::stored::Coverage;
use crate::view::page::{Frame, Refresh, iteration_path, loop_path};
use crate::view::{local, words};

const REFRESH_SECONDS: u32 = 2;
const LONGEST_LINE: usize = 1000;
/// A longer output of verify is summed up first.
const LONGEST_WITHOUT_GIST: usize = 6000;
const GAP: &str = "[...]\n";

/// How much of an iteration is shown.
#[derive(Clone, Copy)]
pub struct Size {
    /// Of each of the diff, the log and the output of verify, in bytes.
    pub text: usize,
    pub most_listed: usize,
    is_unfolded: bool,
}

impl Size {
    pub const OWN_PAGE: Self = Self { text: 64 << 10, most_listed: 200, is_unfolded: true };
    pub const IN_REPORT: Self = Self { text: 10 << 10, most_listed: 20, is_unfolded: false };
}

/// Plain text that may lack a part.
pub struct Output {
    pub text: String,
    pub is_cut: bool,
}

#[derive(Template)]
#[template(path = "detail.html")]
pub struct Detail {
    shown: ShownIteration,
    size: Size,
    /// As in a report.
    state_flag: String,
    verify_output: Option<Output>,
    /// The part of a long output that says what is wrong.
    verify_gist: Option<String>,
    diff: Option<Output>,
    log: Option<Output>,
}

#[derive(Template)]
#[template(path = "iteration.html")]
struct Page<'a> {
    frame: Frame,
    detail: &'a Detail,
    /// The loop's latest iteration.
    last: u64,
}

struct List {
    title: String,
    lines: Vec<(String, String)>,
    left_out: usize,
}

impl Output {
    /// Its start and its end, in about `room` bytes. The end gets most of them.
    fn within(self, room: usize) -> Self {
        let text = plain(&self.text);
        if text.len() <= room {
            return Self { text, ..self };
        }
        let head = &text[..text.floor_char_boundary(room / 4)];
        let tail = &text[text.ceil_char_boundary(text.len() - (room - room / 4))..];
        let whole_lines_of_head = head.rsplit_once('\n').map_or(head, |(lines, _)| lines);
        let whole_lines_of_tail = tail.trim_end().split_once('\n').map_or(tail, |(_, lines)| lines);
        Self { text: format!("{whole_lines_of_head}\n{GAP}{whole_lines_of_tail}"), is_cut: true }
    }

    /// Each line with its CSS class.
    fn diff_lines(&self) -> Vec<(&'static str, &str)> {
        let mut is_in_hunk = false;
        let mut lines = Vec::new();
        for line in self.text.lines() {
            let starts_file = line.starts_with("diff ");
            is_in_hunk = !starts_file && (is_in_hunk || line.starts_with("@@"));
            let class = match line.chars().next() {
                _ if starts_file => "file",
                Some('+') if is_in_hunk => "added",
                Some('-') if is_in_hunk => "removed",
                Some(' ') => "",
                _ => "note",
            };
            lines.push((class, line));
        }
        lines
    }
}

/// The journal's word as a type, unless a later release wrote it.
fn typed<T: DeserializeOwned>(word: &Option<String>) -> Option<T> {
    serde_json::from_value(word.as_deref()?.into()).ok()
}

impl Detail {
    /// `diff` is no longer than `size` allows.
    pub fn new(
        shown: ShownIteration,
        size: Size,
        state_flag: String,
        diff: Option<Output>,
        log: Option<Output>,
        verify_output: Option<Output>,
    ) -> Self {
        let long_output = verify_output.as_ref().filter(|output| output.text.len() > LONGEST_WITHOUT_GIST);
        Self {
            shown,
            size,
            state_flag,
            verify_gist: long_output.map(|output| telling_end(&output.text, &[])),
            verify_output: verify_output.map(|output| output.within(size.text)),
            diff: diff.map(|diff| Output { text: plain(&diff.text), ..diff }),
            log: log.map(|log| log.within(size.text)),
        }
    }

    /// For a file, which may be passed on.
    pub fn mask_secrets(&mut self, secrets: &[String]) {
        let outputs = [&mut self.verify_output, &mut self.diff, &mut self.log];
        let texts = outputs.into_iter().flatten().map(|output| &mut output.text);
        for text in texts.chain(&mut self.verify_gist) {
            *text = mask(text, secrets);
        }
    }

    pub fn page(&self, last: u64) -> String {
        let refresh = self.is_running().then_some(Refresh { script: "/live.js", seconds: REFRESH_SECONDS });
        let frame = Frame { title: format!("{}: {}", self.name(), self.headline()), refresh };
        Page { frame, detail: self, last }.to_string()
    }

    pub fn name(&self) -> &str {
        self.shown.name.as_str()
    }

    fn number(&self) -> u64 {
        self.shown.event.iteration
    }

    pub fn is_of(&self, name: &str, iteration: u64) -> bool {
        self.name() == name && self.number() == iteration
    }

    /// Its anchor in a report.
    pub fn id(&self) -> String {
        format!("iteration-{}-of-{}", self.number(), self.name())
    }

    fn is_running(&self) -> bool {
        self.shown.event.running
    }

    fn outcome(&self) -> Option<Outcome> {
        typed(&self.shown.event.outcome)
    }

    fn verify(&self) -> Option<VerifyResult> {
        typed(&self.shown.event.verify)
    }

    fn is_failure(&self) -> bool {
        self.outcome().is_some_and(Outcome::is_failure)
    }

    pub fn headline(&self) -> String {
        match self.outcome() {
            _ if self.is_running() => format!("Iteration {} is running", self.number()),
            Some(outcome) => format!("Iteration {} {}", self.number(), words::what_it_did(outcome, self.verify())),
            None => format!("Iteration {}", self.number()),
        }
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let ShownIteration { event, undone, note, files, record, .. } = &self.shown;
        let outcome = self.outcome().map(|outcome| format!("{outcome}: {}", words::meaning_of_outcome(outcome)));
        let has_changed_nothing = files.is_empty() && *record == Some(Coverage::Complete);
        let facts = [
            ("Outcome", outcome.or(event.outcome.clone())),
            ("Why", event.reason.clone()),
            ("Verify", self.verify().map(|result| words::verify_result(result).into())),
            ("Task", event.pick.as_ref().map(|id| words::task(id, event.title.as_deref()))),
            ("Command", event.command.clone()),
            ("Ended", event.at.map(local)),
            ("Took", event.duration.map(words::duration)),
            ("Cost", event.cost_usd.map(words::dollars)),
            ("Changes", has_changed_nothing.then(|| "no file changed".into())),
            ("Undone", undone.then(|| "its changes have been taken back".into())),
            ("Note", note.clone()),
        ];
        facts.into_iter().filter_map(|(label, value)| Some((label, excerpt(&value?, LONGEST_LINE)))).collect()
    }

    fn last_words(&self) -> Option<String> {
        self.shown.last_words.as_deref().map(|words| plain(words.trim()))
    }

    /// The commits and the files.
    fn lists(&self) -> Vec<List> {
        let ShownIteration { commits, files, .. } = &self.shown;
        let commits = commits.iter().map(|commit| {
            (commit.subject.clone(), format!("{}{}", words::short_id(&commit.id), in_repository(&commit.repository)))
        });
        let files = files.iter().map(|file| (file.path.clone(), format!("{}{}", file.kind(), file.detail())));
        let lists = [self.list("commit", commits), self.list("file", files)];
        lists.into_iter().filter(|list| !list.lines.is_empty()).collect()
    }

    fn list(&self, noun: &str, all: impl ExactSizeIterator<Item = (String, String)>) -> List {
        let total = all.len();
        let tidy = |(head, text): (String, String)| (excerpt(&head, LONGEST_LINE), excerpt(&text, LONGEST_LINE));
        let lines: Vec<_> = all.take(self.size.most_listed).map(tidy).collect();
        List { title: count(total, noun), left_out: total - lines.len(), lines }
    }

    fn command(&self, flag: &str) -> String {
        format!("loopwarden show {} {flag} --loop {}{}", self.number(), self.name(), self.state_flag)
    }
}
