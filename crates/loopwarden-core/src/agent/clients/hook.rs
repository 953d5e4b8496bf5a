//! The fields that several clients' hook payloads share. Each client has its own names for the events.

use serde::de::{Error as _, IgnoredAny};
use serde_json::Error;

use super::object::Object;
use super::tool::{self, LONGEST_TOOL_NAME, ToolInput, tool_id};
use super::{MessageReader, schedule};
use crate::agent::event::{Call, ClientEvent};

const LONGEST_SUBJECT: usize = 100;

#[derive(Debug, Default)]
pub struct ParsedHook {
    pub said: Vec<ClientEvent>,
    /// The event's name, if the client takes context for the main agent in answer to it.
    pub takes_context: Option<String>,
}

pub(super) struct Hook<'a> {
    pub event: String,
    tool_name: String,
    tool_id: u64,
    payload: &'a Object<'a>,
}

impl<'a> Hook<'a> {
    pub fn read(payload: &'a Object<'a>) -> Result<Self, Error> {
        let event = payload.try_get("hook_event_name")?.ok_or_else(|| Error::missing_field("hook_event_name"))?;
        let tool_name: String = payload.try_get("tool_name")?.unwrap_or_else(|| "a tool".into());
        let call: Option<String> = payload.try_get("tool_use_id")?;
        let tool_id = tool_id(call.as_deref().unwrap_or(&tool_name));
        Ok(Self { event, tool_name, tool_id, payload })
    }

    /// `context_events` are those whose answer the client shows to the model.
    pub fn into_parsed(self, events: Vec<ClientEvent>, context_events: &[&str]) -> ParsedHook {
        let takes_context = context_events.contains(&self.event.as_str()) && !self.is_from_subagent();
        ParsedHook { said: events, takes_context: takes_context.then_some(self.event) }
    }

    pub fn is_from_subagent(&self) -> bool {
        self.payload.has("agent_id")
    }

    fn call(&self, reader: &MessageReader) -> Call {
        tool::call(self.tool_id, &self.tool_name, self.payload.raw("tool_input"), reader)
    }

    pub fn tool_starts(&self, reader: &MessageReader) -> Vec<ClientEvent> {
        let input = ToolInput::read(self.payload, "tool_input");
        // A refused wake-up ends a self-paced loop for good.
        let is_exempt = schedule::is_scheduling_tool(&self.tool_name) || input.is_plain_call();
        let starts = ClientEvent::ToolStarts { id: self.tool_id, timeout: input.timeout(), refusable: !is_exempt };
        self.after_call(ClientEvent::Call(self.call(reader)), starts)
    }

    /// Without its input, one call cannot be told from another, and each is taken for new.
    fn after_call(&self, call: ClientEvent, event: ClientEvent) -> Vec<ClientEvent> {
        if self.payload.has("tool_input") { vec![call, event] } else { vec![event] }
    }

    pub fn tool_ends(&self, reader: &MessageReader) -> Vec<ClientEvent> {
        let result = if self.payload.has("tool_response") { "tool_response" } else { "error" };
        let answered = tool::answered(self.call(reader), self.payload.raw(result));
        let mut events = self.after_call(answered, ClientEvent::ToolEnds { id: self.tool_id, ok: true });
        if schedule::is_scheduling_tool(&self.tool_name) {
            events.extend(schedule::tool_response(self.payload, "tool_response"));
        }
        events
    }

    pub fn asks_permission(&self, reader: &MessageReader) -> ClientEvent {
        let input = ToolInput::read(self.payload, "tool_input");
        let tool = reader.masked_excerpt(&self.tool_name, LONGEST_TOOL_NAME);
        let subject = reader.masked_excerpt(input.subject(), LONGEST_SUBJECT);
        ClientEvent::Asks(format!("{tool}: {subject}"))
    }

    pub fn asks_by_notification(&self, reader: &MessageReader) -> ClientEvent {
        let details = ToolInput::read(self.payload, "details");
        let message = reader.masked_excerpt(&self.payload.text("message"), LONGEST_SUBJECT);
        let subject = reader.masked_excerpt(details.subject(), LONGEST_SUBJECT);
        ClientEvent::Asks(format!("{message} {subject}").trim().into())
    }

    pub fn turn_ends(&self) -> Vec<ClientEvent> {
        let mut events = Vec::from_iter(schedule::next_wake(self.payload));
        let background: Option<Vec<IgnoredAny>> = self.payload.get("background_tasks");
        events.extend(background.map(|tasks| ClientEvent::Background(tasks.len())));
        events.push(ClientEvent::TurnEnds);
        events
    }

    pub fn session_ends(&self) -> ClientEvent {
        // Gemini's `exit` is not among these: it says the same when its terminal is killed.
        let deliberate = matches!(&*self.payload.text("reason"), "prompt_input_exit" | "logout");
        ClientEvent::SessionEnds { deliberate }
    }
}
