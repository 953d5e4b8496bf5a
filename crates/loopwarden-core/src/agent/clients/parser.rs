//! Putting a hook's payload, or a line of output, to each client in turn.

use std::sync::LazyLock;

use super::hook::Hook;
use super::object::{self, Object};
use super::{CLIENTS, Client, MessageReader, ParseContext, ParsedHook, ProfileOf};
use crate::agent::event::ClientEvent;
use crate::agent::screen::{Profile, Profiles};

/// Text that the agent has addressed to its user.
#[derive(Clone, Debug, PartialEq)]
pub struct Words {
    pub text: String,
    /// It is one piece of a message that comes in several lines.
    pub is_piece: bool,
}

/// Parses what any client says.
pub struct Parser<'a> {
    pub context: &'a ParseContext<'a>,
    pub profile_of: ProfileOf<'a>,
}

impl Parser<'_> {
    /// The `caller`, if it is known, is tried first. An event that is not known says nothing.
    pub fn hook(&self, payload: &[u8], caller: Option<&Client>) -> Result<ParsedHook, serde_json::Error> {
        let text = object::decode(payload);
        let payload = Object::parse(&text)?;
        let mut clients = caller.into_iter().chain(CLIENTS);
        if let Some(parsed) = clients.find_map(|client| (client.parse_hook)(&payload, &self.reader_for(client))) {
            return Ok(parsed);
        }
        // It is either an unknown event, or no hook's payload at all.
        Hook::read(&payload)?;
        Ok(ParsedHook::default())
    }

    /// `None` if the line is no event of a client's. An event may well say nothing.
    pub fn line(&self, line: &[u8]) -> Option<Vec<ClientEvent>> {
        let text = object::decode(line);
        let line = Object::parse(&text).ok()?;
        CLIENTS.iter().find_map(|client| (client.parse_line)(&line, &self.reader_for(client)))
    }

    fn reader_for(&self, client: &Client) -> MessageReader<'_> {
        MessageReader { context: self.context, client: client.name, profile_of: self.profile_of }
    }
}

impl Client {
    /// As [`parse_hook`], but this client is tried first.
    pub fn parse_hook_first(&self, payload: &[u8], context: &ParseContext) -> Result<ParsedHook, serde_json::Error> {
        Parser { context, profile_of: &shipped_profile }.hook(payload, Some(self))
    }
}

fn shipped_profile(client: &str) -> Profile {
    static SHIPPED: LazyLock<Profiles> = LazyLock::new(|| Profiles::new(&Default::default()));
    SHIPPED.get(client).clone()
}

/// As [`Parser::hook`], with only the shipped patterns.
pub fn parse_hook(payload: &[u8], context: &ParseContext) -> Result<ParsedHook, serde_json::Error> {
    Parser { context, profile_of: &shipped_profile }.hook(payload, None)
}

/// As [`Parser::line`], with only the shipped patterns.
pub fn parse_line(line: &[u8], context: &ParseContext) -> Option<Vec<ClientEvent>> {
    Parser { context, profile_of: &shipped_profile }.line(line)
}

/// What the agent says to its user in a line of any client's output.
pub fn words_in(line: &[u8]) -> Option<Words> {
    words_in_object(&Object::parse(&object::decode(line)).ok()?)
}

fn words_in_object(line: &Object) -> Option<Words> {
    CLIENTS.iter().find_map(|client| (client.parse_words)(line))
}

/// The last that the agent has said in these lines of a client's output.
pub fn last_words<'a>(lines: impl DoubleEndedIterator<Item = &'a [u8]>) -> Option<String> {
    let mut pieces = Vec::new();
    for line in lines.rev() {
        let text = object::decode(line);
        let Ok(line) = Object::parse(&text) else { continue };
        match words_in_object(&line) {
            Some(Words { text, is_piece: true }) => pieces.push(text),
            Some(Words { text, .. }) if pieces.is_empty() && !text.trim().is_empty() => return Some(text),
            _ if pieces.is_empty() => {}
            _ => break,
        }
    }
    pieces.reverse();
    if pieces.is_empty() { None } else { Some(pieces.concat()) }
}
