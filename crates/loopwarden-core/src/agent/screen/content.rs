//! Sifting a body: which lines could be progress, and which of them are tool calls.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::layout::Layout;
use super::line::{self, Line};
use super::profile::{Key, Profile};
use super::{fault, hash_all};
use crate::base::volatile::steady_words;

/// A line that holds this much of the nudge's start is its echo.
const NUDGE_HEAD: usize = 16;
/// Where tool calls cannot be told from prose, a reply to our nudge of no more lines than this is mere words.
const SHORT_REPLY: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    Prose,
    /// Of a command or a tool, or of we know not what.
    Output,
    /// Part of a whole [`Call`], which is new or not as one.
    Call,
}

/// A line that is not noise.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Row {
    /// Its index in the body.
    pub line: usize,
    /// Without what the profile calls volatile.
    pub text: String,
    /// Its letters and digits, without ids and counters.
    pub letters: String,
    pub hash: u32,
    pub origin: Origin,
    /// It belongs to a message or a call of a known client, which adds to those and never draws over them.
    pub is_settled: bool,
}

/// A tool call with its output.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub name: String,
    pub digest: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Content {
    pub rows: Vec<Row>,
    pub calls: Vec<Call>,
    /// Of each line that stands for calls which it does not show, together with the words before it.
    pub summaries: Vec<u32>,
    /// Stands for the reply in the last turn that has ended, if that turn made no call.
    pub empty_turn: Option<u32>,
    /// Of the lines that are noise only by the line above them, which will scroll away first.
    pub noise: Vec<u32>,
    /// For each line of the body that is noise, its index and why.
    pub dropped: Vec<(usize, Dropped)>,
    /// Changes with the number of an iteration.
    counters: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dropped {
    By(Key),
    ApiError,
    /// It goes on from a line that is noise.
    Continued,
    Echo,
    /// Nothing is left of it without its ids, times and symbols.
    Empty,
}

impl Content {
    pub fn of(layout: &Layout, nudge: &str) -> Self {
        let mut sifter = Sifter::new(layout, nudge);
        for at in 0..layout.body.len() {
            sifter.take(at);
        }
        sifter.finish()
    }

    /// Stands for these of its rows, and for its counters.
    pub fn digest(&self, rows: &[&Row]) -> u64 {
        hash_all(rows.iter().map(|row| row.letters.as_str())) ^ self.counters
    }
}

/// The call whose lines are being read.
struct OpenCall {
    line: usize,
    first_row: usize,
    letters: String,
    has_output: bool,
}

/// The turn whose lines are being read.
#[derive(Default)]
struct Turn {
    is_start_shown: bool,
    has_call: bool,
    reply: Option<u32>,
}

struct Sifter<'a> {
    layout: &'a Layout<'a>,
    profile: &'a Profile,
    nudge: String,
    content: Content,
    call: Option<OpenCall>,
    turn: Turn,
    /// That of the lines outside any call. Until a message starts, they may be the end of a tool's output.
    origin: Origin,
    is_in_message: bool,
    is_in_noise: bool,
    api_error_ends: usize,
    /// The first row after the last echo of our nudge.
    reply_starts: Option<usize>,
}

impl<'a> Sifter<'a> {
    fn new(layout: &'a Layout<'a>, nudge: &str) -> Self {
        Self {
            layout,
            profile: layout.profile,
            nudge: squeeze(nudge),
            content: Content::default(),
            call: None,
            turn: Turn::default(),
            origin: Origin::Output,
            is_in_message: false,
            is_in_noise: false,
            api_error_ends: 0,
            reply_starts: None,
        }
    }

    fn take(&mut self, at: usize) {
        let line = &self.layout.body[at];
        self.follow_structure(at);
        let squeezed = squeeze(line.text);
        if starts_echo(&squeezed, &self.nudge) {
            self.reply_starts = Some(self.content.rows.len());
        }
        let noise = self.noise_at(at);
        self.is_in_noise = noise.is_some();
        if noise == Some(Dropped::Continued) {
            self.content.noise.push(self.row_at(at).hash);
        }
        let dropped = noise.or(is_echo(&squeezed, &self.nudge).then_some(Dropped::Echo));
        match dropped {
            Some(why) => self.content.dropped.push((at, why)),
            None => self.keep(at),
        }
    }

    /// Notes where calls, messages and turns start and end.
    fn follow_structure(&mut self, at: usize) {
        let profile = self.profile;
        if !profile.has_blocks() && !profile.knows(Key::ToolCall) {
            return;
        }
        let line = &self.layout.body[at];
        let is = |key| line.is(key, profile);
        let is_in_output = self.call.as_ref().is_some_and(|call| is_beneath(line, &self.layout.body[call.line]));
        if is(Key::ToolCall) {
            self.close_call();
            self.call = Some(OpenCall {
                line: at,
                first_row: self.content.rows.len(),
                letters: String::new(),
                has_output: false,
            });
            self.turn.has_call = true;
        } else if is(Key::ToolSummary) && (line.is_after_gap || !is_in_output) {
            self.close_call();
            let words_before = self.content.rows.last().map_or(0, |row| row.hash);
            let letters = steady_letters(line.text);
            self.content.summaries.push(xxh3_64_with_seed(letters.as_bytes(), words_before.into()) as u32);
            self.turn.has_call = true;
            self.is_in_message = false;
        } else if is(Key::Finished) || is(Key::Input) && !(is_in_output && line.is_indented()) {
            self.close_call();
            self.end_turn();
        } else if is(Key::Message) || self.call.is_some() && !is_in_output {
            self.close_call();
            self.is_in_message = is(Key::Message);
        } else if self.may_be_unknown_call(line) {
            self.is_in_message = false;
            self.turn.has_call = true;
            self.origin = Origin::Output;
            return;
        } else {
            return;
        }
        if profile.knows(Key::ToolCall) {
            self.origin = Origin::Prose;
        }
    }

    /// A client may change how it shows a call, or be another that only looks like it. Its work must not pass for words.
    fn may_be_unknown_call(&self, line: &Line) -> bool {
        let is_known = [Key::Notice, Key::Noise, Key::Spinner].into_iter().any(|key| line.is(key, self.profile));
        self.profile.has_blocks() && self.call.is_none() && line.is_after_gap && !line.is_indented() && !is_known
    }

    fn close_call(&mut self) {
        let Some(call) = self.call.take() else { return };
        if !call.has_output {
            return;
        }
        for row in &mut self.content.rows[call.first_row..] {
            row.origin = Origin::Call;
        }
        let name = line::without_marker(self.layout.body[call.line].text).into();
        self.content.calls.push(Call { name, digest: xxh3_64(call.letters.as_bytes()) as u32 });
    }

    fn end_turn(&mut self) {
        let turn = std::mem::replace(&mut self.turn, Turn { is_start_shown: true, ..Turn::default() });
        self.is_in_message = false;
        if turn.has_call {
            self.content.empty_turn = None;
        } else if turn.is_start_shown && turn.reply.is_some() && self.profile.knows(Key::ToolCall) {
            self.content.empty_turn = turn.reply;
        }
    }

    fn noise_at(&mut self, at: usize) -> Option<Dropped> {
        let profile = self.profile;
        let lines = &self.layout.body[at..];
        let line = &lines[0];
        if fault::api_error(lines, profile).is_some() {
            self.api_error_ends = at + fault::message_length(lines, profile);
            return Some(Dropped::ApiError);
        }
        // A wrapped tip, prompt or banner goes on in the indented lines beneath it.
        let is_in_block = profile.has_blocks() && !line.is_after_gap && !line.starts_block(profile);
        if at < self.api_error_ends || self.is_in_noise && is_in_block && self.call.is_none() {
            return Some(Dropped::Continued);
        }
        let first_match = |keys: &[Key], text| keys.iter().copied().find(|key| profile.matches(*key, text));
        let message = line::without_marker(line.text);
        // From a client, an error is a failed turn. From a build or a tool, it is the work itself.
        let is_from_client = profile.client().is_some() && self.call.is_none();
        let key = first_match(&[Key::Noise, Key::Input, Key::Spinner, Key::Finished], line.text)
            .or_else(|| first_match(&[Key::Limit, Key::Auth, Key::FullContext], line::without_lead(message)))
            .or_else(|| first_match(if is_from_client { &[Key::Error] } else { &[] }, message));
        key.map(Dropped::By)
    }

    fn row_at(&self, at: usize) -> Row {
        let text = self.profile.erase(Key::Volatile, self.layout.body[at].text).into_owned();
        let letters = steady_letters(&self.profile.erase(Key::Counter, &text));
        let origin = if self.call.is_some() { Origin::Output } else { self.origin };
        let is_settled = self.is_in_message || self.call.is_some();
        Row { line: at, hash: hash_of(&letters), text, letters, origin, is_settled }
    }

    fn keep(&mut self, at: usize) {
        let row = self.row_at(at);
        let has_counter = self.profile.matches(Key::Counter, &row.text);
        if let Some(call) = &mut self.call {
            // In a tool's output, any number may be the answer that moves.
            call.letters += &if has_counter { steady_letters(&row.text) } else { row.letters.clone() };
            call.has_output |= at > call.line;
        } else if has_counter && !self.profile.matches(Key::Tokens, &row.text) {
            self.content.counters = xxh3_64(row.text.as_bytes());
        }
        if row.letters.is_empty() && !has_counter {
            return self.content.dropped.push((at, Dropped::Empty));
        }
        let is_unmarked_message = !self.profile.has_blocks() && row.origin == Origin::Prose;
        if (self.is_in_message || is_unmarked_message) && self.call.is_none() {
            let so_far = self.turn.reply.unwrap_or(0);
            self.turn.reply = Some(xxh3_64_with_seed(row.letters.as_bytes(), so_far.into()) as u32);
        }
        self.content.rows.push(row);
    }

    fn finish(mut self) -> Content {
        self.close_call();
        if self.layout.is_plain() {
            self.keep_numbers_of_count();
        }
        let reply = self.reply_starts.map_or(&mut [][..], |start| &mut self.content.rows[start..]);
        if reply.len() <= SHORT_REPLY && !self.profile.knows(Key::ToolCall) {
            for row in reply {
                row.origin = Origin::Prose;
            }
        }
        let empty = self.content.rows.extract_if(.., |row| row.letters.is_empty());
        self.content.dropped.extend(empty.map(|row| (row.line, Dropped::By(Key::Counter))));
        self.content
    }

    /// A command that prints nothing but `pass 12`, or ends in `pass 12 of 900` or its tokens, counts its own work.
    fn keep_numbers_of_count(&mut self) {
        let rows = &mut self.content.rows;
        let Some(last) = rows.last() else { return };
        let has_total = last.text.contains('/') || last.text.contains(" of ");
        let is_all_it_prints = self.content.dropped.is_empty() && rows.iter().all(|row| row.hash == last.hash);
        let is_heading = !last.text.starts_with(char::is_alphanumeric);
        let is_count = has_total || is_all_it_prints && !is_heading || self.profile.matches(Key::Tokens, &last.text);
        let hash = last.hash;
        let start = rows.iter().position(|row| row.hash == hash).unwrap_or(0);
        if is_count && rows[start..].iter().all(|row| row.hash == hash) {
            for row in &mut rows[start..] {
                row.letters = steady_letters(&row.text);
                row.hash = hash_of(&row.letters);
            }
        }
    }
}

/// Whether a line is part of the output of the call on `head`.
fn is_beneath(line: &Line, head: &Line) -> bool {
    if head.is_boxed { line.continues_box } else { !line.is_after_gap || line.indent > head.indent }
}

fn hash_of(letters: &str) -> u32 {
    xxh3_64(letters.as_bytes()) as u32
}

/// The first part of the nudge may follow a prompt sign of a few letters.
fn starts_echo(letters: &str, nudge: &str) -> bool {
    !nudge.is_empty() && letters.contains(nudge.get(..NUDGE_HEAD).unwrap_or(nudge))
}

/// Whether a line is the nudge, or a wrapped part of it.
fn is_echo(letters: &str, nudge: &str) -> bool {
    let is_number = letters.bytes().all(|byte| byte.is_ascii_digit());
    starts_echo(letters, nudge) || !is_number && nudge.contains(letters)
}

/// Spinners, bullets, rules and the places where lines wrap all fall away.
pub(super) fn squeeze(text: &str) -> String {
    let mut letters = String::with_capacity(text.len());
    letters.extend(text.chars().filter(|c| c.is_alphanumeric()));
    letters
}

/// The letters and digits that are not in an id or a time. A date with no time of day is what a backfill counts in.
pub(super) fn steady_letters(text: &str) -> String {
    let is_date = |word: &&str| word.len() == "2026-01-31".len() && word.split('-').map(str::len).eq([4, 2, 2]);
    let dated = if text.contains('-') { text } else { "" };
    let dates = dated.split(|c: char| !c.is_ascii_digit() && c != '-').filter(is_date);
    let mut letters = String::with_capacity(text.len());
    for word in steady_words(text).chain(dates) {
        letters.extend(word.chars().filter(|c| c.is_alphanumeric()));
    }
    letters
}
