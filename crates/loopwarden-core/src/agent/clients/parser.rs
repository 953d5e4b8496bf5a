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

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::agent::event::UsageWindow;
    use crate::base::reset::Zones;
    use crate::base::time::Wall;

    struct Utc;

    impl Zones for Utc {
        fn local(&self) -> TimeZone {
            TimeZone::UTC
        }

        fn get(&self, _: &str) -> Option<TimeZone> {
            None
        }
    }

    const CONTEXT: ParseContext = ParseContext { now: Wall(0), zones: &Utc, secrets: &Vec::new };

    #[test]
    fn a_payload_is_understood_under_any_clients_name() {
        let payload = br#"{"hook_event_name":"Notification","notification_type":"ToolPermission","message":"May I?"}"#;
        for client in CLIENTS {
            let hook = client.parse_hook_first(payload, &CONTEXT).unwrap();
            assert_eq!(hook.said, [ClientEvent::Asks("May I?".into())], "{}", client.name);
        }
    }

    #[test]
    fn the_last_words_of_each_client_are_found() {
        let streams: [&[&str]; 6] = [
            &[r#"{"type":"text","sessionID":"s","part":{"text":"All done."}}"#, r#"{"type":"step_finish"}"#],
            &[r#"{"type":"result","subtype":"success","result":"All done."}"#],
            &[
                r#"{"type":"assistant","message":{"content":[{"type":"text","text":"All done."}]}}"#,
                r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1"}]}}"#,
            ],
            &[r#"{"type":"item.completed","item":{"type":"agent_message","text":"All done."}}"#, "{broken"],
            &[
                r#"{"type":"message","role":"assistant","content":"Earlier.","delta":true}"#,
                r#"{"type":"tool_use"}"#,
                r#"{"type":"message","role":"assistant","content":"All ","delta":true}"#,
                r#"{"type":"message","role":"assistant","content":"done.","delta":true}"#,
                r#"{"type":"result","status":"success"}"#,
            ],
            &[
                r#"{"type":"message","role":"assistant","content":"All done."}"#,
                r#"{"type":"message","role":"system","content":"Goodbye"}"#,
            ],
        ];
        for stream in streams {
            assert_eq!(
                last_words(stream.iter().map(|line| line.as_bytes())).as_deref(),
                Some("All done."),
                "{stream:?}"
            );
        }
    }

    #[test]
    fn usage_and_overage_are_read_from_a_stream_and_from_a_status_line() {
        let window = |name: &str, used| UsageWindow { name: name.into(), used, resets: Some(Wall::from_seconds(9)) };
        let said = |info: &str| {
            let line = format!(r#"{{"type":"rate_limit_event","rate_limit_info":{{{info}}}}}"#);
            parse_line(line.as_bytes(), &CONTEXT).unwrap()
        };
        assert_eq!(
            said(
                r#""rateLimitType":"seven_day","utilization":0.5,"resetsAt":9,"unifiedWindows":{"five_hour":{"utilization":1.2,"resetsAt":9}}"#
            ),
            [ClientEvent::Usage(vec![window("five_hour", 1.0), window("seven_day", 0.5)])]
        );
        assert_eq!(said(r#""status":"rejected","isUsingOverage":true"#), [ClientEvent::Overage(true)]);
        let status = br#"{"workspace":{},"rate_limits":{"five_hour":{"used_percentage":25,"resets_at":9}}}"#;
        assert_eq!(parse_hook(status, &CONTEXT).unwrap().said, [ClientEvent::Usage(vec![window("five_hour", 0.25)])]);
    }

    #[test]
    fn a_surprise_in_one_field_does_not_lose_the_event() {
        let payload = b"{\"hook_event_name\":\"Stop\",\"session_crons\":7,\"cwd\":\"\xff\"}";
        assert_eq!(parse_hook(payload, &CONTEXT).unwrap().said, [ClientEvent::TurnEnds]);
        let line = br#"{"type":"turn.started","subtype":7}"#;
        assert_eq!(parse_line(line, &CONTEXT), Some(vec![ClientEvent::TurnStarts]));
    }

    #[test]
    fn an_unknown_event_says_nothing_but_a_malformed_payload_is_an_error() {
        assert_eq!(parse_hook(br#"{"hook_event_name":"Novel"}"#, &CONTEXT).unwrap().said, []);
        for payload in [
            "[]",
            "{}",
            r#"{"hook_event_name":7}"#,
            r#"{"hook_event_name":"Stop","tool_name":7}"#,
            r#"{"hook_event_name":"Stop","hook_event_name":"Stop"}"#,
        ] {
            assert!(parse_hook(payload.as_bytes(), &CONTEXT).is_err(), "{payload}");
        }
    }
}
