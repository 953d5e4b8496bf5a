//! Picking a client's JSON events out of the command's output, and showing them to people.

use std::collections::VecDeque;

use loopwarden_core::agent::clients::{ParseContext, Parser, last_words};
use loopwarden_core::agent::event::ClientEvent;
use loopwarden_core::agent::screen::Profiles;
use memchr::{memchr, memmem};

use crate::command::hook::{parse_context, secrets_in_environment};
use crate::view::stream::Readable;

/// A longer line passes through unread.
const LONGEST_LINE: usize = 4 << 20;
/// After this many lines that only looked like events, the output is taken to be something else.
const MOST_MISSES: u32 = 1000;
/// Between two steps. Beyond the first, only what decides the outcome is kept.
const MOST_ROUTINE_EVENTS: usize = 1024;
const MOST_EVENTS: usize = 16_384;
/// The agent's last words are looked for in this many lines, each no longer than that.
const MOST_RECENT_LINES: usize = 64;
const LONGEST_RECENT_LINE: usize = 32 << 10;

pub struct StreamParser {
    profiles: Profiles,
    /// The name of the loop's profile.
    agent: String,
    secrets: Vec<String>,
    line: Vec<u8>,
    /// We are within a line that is no event.
    is_skipping: bool,
    /// `None` if the output is passed on raw.
    readable: Option<Readable>,
    /// So much of `line` has been shown as it is.
    shown: usize,
    /// We are within an event that is too long to read, and would flood the terminal.
    is_hiding: bool,
    misses: u32,
    is_client_stream: bool,
    events: Vec<ClientEvent>,
    recent_lines: VecDeque<Vec<u8>>,
}

impl StreamParser {
    pub fn new(profiles: Profiles, agent: &str, is_readable: bool) -> Self {
        Self {
            profiles,
            agent: agent.into(),
            line: Vec::new(),
            is_skipping: false,
            secrets: secrets_in_environment(),
            readable: is_readable.then(Readable::default),
            shown: 0,
            is_hiding: false,
            misses: 0,
            is_client_stream: false,
            events: Vec::new(),
            recent_lines: VecDeque::new(),
        }
    }

    /// Once the output is known to be a stream, returns what else it held.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Option<Vec<u8>> {
        let mut other_lines = Vec::new();
        while !bytes.is_empty() && (self.is_client_stream || self.misses < MOST_MISSES) {
            if self.line.is_empty() && bytes[0] != b'{' {
                self.is_skipping = true;
            }
            // A flood of short lines is passed over in one search.
            let is_in_flood = self.is_skipping && !self.is_hiding;
            let line_feed = if is_in_flood { memmem::find(bytes, b"\n{") } else { memchr(b'\n', bytes) };
            let (piece, rest) = bytes.split_at(line_feed.map_or(bytes.len(), |index| index + 1));
            bytes = rest;
            if !self.is_skipping && self.line.len() + piece.len() > LONGEST_LINE {
                self.give_up_line();
            }
            if self.is_skipping {
                self.skip(piece, &mut other_lines);
                continue;
            }
            self.line.extend_from_slice(piece);
            if line_feed.is_some() {
                self.parse_line();
            }
        }
        self.show_as_it_is(bytes);
        self.is_client_stream.then_some(other_lines)
    }

    /// The last line may have no end.
    pub fn finish(&mut self) {
        if !self.line.is_empty() {
            self.parse_line();
        }
        if let Some(readable) = &mut self.readable {
            readable.end_line();
        }
    }

    /// What people are to see of the output since the last call. `None` if they see it raw.
    pub fn take_readable(&mut self) -> Option<Vec<u8>> {
        self.readable.as_mut().map(Readable::take)
    }

    /// For a line that has been unfinished for a while. Outside a client's stream, it may be a question to a person.
    pub fn show_unfinished_line(&mut self) {
        if let Some(readable) = &mut self.readable
            && !self.is_client_stream
        {
            readable.add_other(&self.line[self.shown..]);
            self.shown = self.line.len();
        }
    }

    fn show_as_it_is(&mut self, bytes: &[u8]) {
        if let Some(readable) = &mut self.readable {
            readable.add_other(bytes);
        }
    }

    fn give_up_line(&mut self) {
        self.show_unfinished_line();
        if let Some(readable) = &mut self.readable
            && self.is_client_stream
        {
            readable.add_line("[loopwarden left out a line of more than 4 MiB]");
            self.is_hiding = true;
        }
        self.line = Vec::new();
        self.shown = 0;
        self.is_skipping = true;
    }

    fn skip(&mut self, piece: &[u8], other_lines: &mut Vec<u8>) {
        if self.is_client_stream {
            other_lines.extend_from_slice(piece);
        }
        if !self.is_hiding {
            self.show_as_it_is(piece);
        }
        self.is_skipping = !piece.ends_with(b"\n");
        self.is_hiding &= self.is_skipping;
    }

    fn parse_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let shown = std::mem::take(&mut self.shown);
        let profile_of = |client: &str| self.profiles.for_messages(&self.agent, client);
        let context = ParseContext { secrets: &|| self.secrets.clone(), ..parse_context() };
        let events = Parser { context: &context, profile_of: &profile_of }.line(&line);
        match (&events, &mut self.readable) {
            (Some(events), Some(readable)) if shown == 0 => readable.add_event(&line, events),
            _ => self.show_as_it_is(&line[shown..]),
        }
        let Some(events) = events else {
            self.misses = self.misses.saturating_add(1);
            return;
        };
        self.is_client_stream = true;
        for event in events {
            self.keep(event);
        }
        if line.len() <= LONGEST_RECENT_LINE {
            self.recent_lines.push_back(line);
        }
        if self.recent_lines.len() > MOST_RECENT_LINES {
            self.recent_lines.pop_front();
        }
    }

    pub fn last_words(&self) -> Option<String> {
        last_words(self.recent_lines.iter().map(Vec::as_slice))
    }

    fn keep(&mut self, event: ClientEvent) {
        let room = match event {
            ClientEvent::Output if self.events.last() == Some(&ClientEvent::Output) => return,
            ClientEvent::Output
            | ClientEvent::Call(_)
            | ClientEvent::ToolStarts { .. }
            | ClientEvent::ToolEnds { .. }
            | ClientEvent::TurnStarts => MOST_ROUTINE_EVENTS,
            _ => MOST_EVENTS,
        };
        if self.events.len() < room {
            self.events.push(event);
        }
    }

    pub fn take_events(&mut self) -> Vec<ClientEvent> {
        std::mem::take(&mut self.events)
    }

    pub fn is_client_stream(&self) -> bool {
        self.is_client_stream
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parser() -> StreamParser {
        StreamParser::new(Profiles::new(&Default::default()), "auto", true)
    }

    fn shown(output: &[u8], read_size: usize) -> String {
        let mut parser = parser();
        for chunk in output.chunks(read_size) {
            parser.feed(chunk);
        }
        parser.finish();
        String::from_utf8(parser.take_readable().unwrap()).unwrap()
    }

    const WORDS: &str = r#"{"type":"item.completed","item":{"type":"agent_message","text":"one\ntwo"}}"#;

    #[test]
    fn a_stream_reads_the_same_wherever_the_reads_happen_to_split() {
        let output = format!("hello\r\n{WORDS}\r\n{{broken\r\n{WORDS}");
        for size in 1..output.len() {
            assert_eq!(shown(output.as_bytes(), size), "hello\r\none\r\ntwo\r\n{broken\r\none\r\ntwo\r\n", "{size}");
        }
    }

    #[test]
    fn output_that_is_no_stream_passes_whole() {
        let many_misses = "{\"mine\":1}\n".repeat(2 * MOST_MISSES as usize);
        let long_line = format!("{{{}\nafter", "a".repeat(LONGEST_LINE));
        for output in [&many_misses, &long_line, "\x1b[31m{\n{ no end"] {
            assert!(shown(output.as_bytes(), 5000) == output, "{output:.20}");
        }
        let mut parser = parser();
        parser.feed(b"{y/n}? ");
        parser.show_unfinished_line();
        assert_eq!(parser.take_readable().unwrap(), b"{y/n}? ");
        parser.feed(b"y\n");
        assert_eq!(parser.take_readable().unwrap(), b"y\n");
    }

    #[test]
    fn an_event_that_is_too_long_to_read_is_left_out() {
        let output = format!("{WORDS}\n{{{}\nafter\n", "a".repeat(LONGEST_LINE + 70_000));
        assert_eq!(
            shown(output.as_bytes(), 60_000),
            "one\ntwo\n[loopwarden left out a line of more than 4 MiB]\nafter\n"
        );
    }

    #[test]
    fn a_flood_of_tool_calls_is_not_kept_and_the_result_after_it_is() {
        let call = r#"{"type":"item.completed","item":{"id":"1","type":"command_execution","command":"ls"}}"#;
        let mut parser = parser();
        parser.feed(format!("{call}\n").repeat(MOST_ROUTINE_EVENTS).as_bytes());
        parser.feed(b"{\"type\":\"result\",\"subtype\":\"success\"}\n");
        let after_the_flood = parser.take_events().split_off(MOST_ROUTINE_EVENTS);
        assert!(matches!(after_the_flood[..], [ClientEvent::Result(_)]), "{after_the_flood:?}");
    }

    #[test]
    fn events_are_found_wherever_the_reads_happen_to_split() {
        let output = b"hello {\"type\":\"turn.started\"}\n{\"type\":\"turn.started\"}\r\n\n{broken\ntext\n{\"type\":\"stream_event\"}\n";
        for size in 1..output.len() {
            let mut parser = parser();
            let mut other_lines = Vec::new();
            for chunk in output.chunks(size) {
                other_lines.extend(parser.feed(chunk).unwrap_or_default());
            }
            assert!(parser.is_client_stream(), "{size}");
            assert_eq!(parser.take_events(), [ClientEvent::TurnStarts, ClientEvent::Output], "{size}");
            assert_eq!(other_lines, b"\ntext\n", "{size}");
        }
    }
}
