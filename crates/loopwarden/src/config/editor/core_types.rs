//! Stand-ins for the core's types in the schema, since the core does not depend on `schemars`.
#![expect(dead_code, reason = "only their schemas are used")]

use loopwarden_core::agent::screen::ProfileSpec;
use loopwarden_core::alert;
use loopwarden_core::watchdog::ladder;
use schemars::{JsonSchema, schema_for};
use serde::de::value::Error;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Rung {
    Notify,
    Nudge,
    Restart,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum OnBroken {
    Repair,
    Undo,
    Stop,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum OnOverage {
    Continue,
    Wait,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Order {
    Ranked,
    Strict,
}

/// With the aliases, which `schemars` would leave out.
#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Severity {
    Info,
    Notice,
    Page,
    Warning,
    Critical,
    Error,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct AgentTable {
    /// The shipped profile that this one starts from.
    extends: Option<String>,
    /// The keys whose inherited patterns are dropped.
    replace: Option<Vec<String>>,
    /// The tmux keys that stop a turn.
    interrupt: Option<Vec<String>>,
    /// The tmux keys that clear a line of input.
    clear: Option<Vec<String>>,
    /// A line or title that gives the client away.
    detect: Option<Vec<String>>,
    /// A last line that the client never shows, though another that looks like it does.
    foreign: Option<Vec<String>>,
    /// The prompt line of its input box.
    input: Option<Vec<String>>,
    /// The mark that starts one of the agent's messages.
    message: Option<Vec<String>>,
    /// The mark that starts one of the client's own messages.
    notice: Option<Vec<String>>,
    /// A message of the agent's that may be the client's own, and so a banner.
    own_message: Option<Vec<String>>,
    /// A message whose next block is a tool's output.
    tool_call: Option<Vec<String>>,
    /// A line that stands for tool calls which it does not show.
    tool_summary: Option<Vec<String>>,
    /// A line that may be a tool call, so that an error beneath it is the tool's.
    likely_call: Option<Vec<String>>,
    /// The line that closes a turn.
    finished: Option<Vec<String>>,
    /// The status line that is there only while it works.
    spinner: Option<Vec<String>>,
    /// Other signs of work, in the last lines.
    busy: Option<Vec<String>>,
    /// Signs of work in the title.
    busy_title: Option<Vec<String>>,
    /// The hint at the key that stops a turn.
    interrupt_hint: Option<Vec<String>>,
    /// The client's word that tasks of its own run in the background.
    background: Option<Vec<String>>,
    /// A bar of key hints, which gives a full-screen program away.
    hint_bar: Option<Vec<String>>,
    /// A hint at the keys that make a choice.
    choice_hint: Option<Vec<String>>,
    /// One of the last two lines of a line-based program, after which no keys are sent.
    may_ask: Option<Vec<String>>,
    /// A button or an option that says yes.
    accept: Option<Vec<String>>,
    /// A button or an option that says no.
    refuse: Option<Vec<String>>,
    /// A selected option.
    menu: Option<Vec<String>>,
    /// A question on the last line.
    dialog: Option<Vec<String>>,
    /// A title that asks for attention.
    dialog_title: Option<Vec<String>>,
    /// A line, anywhere on the screen, of a window that has taken the keys.
    overlay: Option<Vec<String>>,
    /// The start of a live message that asks for a login.
    auth: Option<Vec<String>>,
    /// The start of a live message that the context is full.
    full_context: Option<Vec<String>>,
    /// The start of a live message about a usage limit.
    limit: Option<Vec<String>>,
    /// A limit that the client works around, such as by another model.
    not_limit: Option<Vec<String>>,
    /// A promise to go on by itself after a limit.
    resumes: Option<Vec<String>>,
    /// The start of a live error message.
    error: Option<Vec<String>>,
    /// The start of a message that may be an API error.
    error_label: Option<Vec<String>>,
    /// The start of a clause of such a message that names a login or a balance.
    auth_cause: Option<Vec<String>>,
    /// What shows that such a message is about a rate limit after all.
    not_auth: Option<Vec<String>>,
    /// The start of a clause of such a message that names a full context.
    context_cause: Option<Vec<String>>,
    /// The start of a clause of such a message that names a rate limit.
    rate_cause: Option<Vec<String>>,
    /// The start of a clause of such a message that names a fault of the service.
    service_cause: Option<Vec<String>>,
    /// The client's word that it tries again.
    retrying: Option<Vec<String>>,
    /// A line that may stand beneath a banner without ending it.
    aside: Option<Vec<String>>,
    /// A sentence beneath an error that is about that error.
    advice: Option<Vec<String>>,
    /// The client's word that its wake-up will not come.
    wake_cancelled: Option<Vec<String>>,
    /// A line that is never progress.
    noise: Option<Vec<String>>,
    /// A part of a line that is ignored.
    volatile: Option<Vec<String>>,
    /// A number that rises with each round, such as an iteration or a cost.
    counter: Option<Vec<String>>,
    /// A token count: the number, then `k` or `m`, as groups.
    tokens: Option<Vec<String>>,
    /// The session's cost so far: the US dollars, as a group.
    cost: Option<Vec<String>>,
    /// The client's word that it now spends paid extra usage.
    overage: Option<Vec<String>>,
}

/// Notes the fields or variants that a derived `Deserialize` asks for.
struct NameRecorder<'a>(&'a mut Vec<&'static str>);

impl<'de> Deserializer<'de> for NameRecorder<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.extend(fields);
        self.deserialize_any(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &[&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.extend(variants);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map identifier ignored_any
    }
}

fn accepted_names<T: DeserializeOwned>() -> Vec<&'static str> {
    let mut names = Vec::new();
    let _ = T::deserialize(NameRecorder(&mut names));
    names.sort_unstable();
    names
}

fn names_in_schema<T: JsonSchema>() -> Vec<String> {
    let schema = schema_for!(T).to_value();
    let mut names: Vec<String> = match schema["properties"].as_object() {
        Some(properties) => properties.keys().cloned().collect(),
        None => serde_json::from_value(schema["enum"].clone()).unwrap(),
    };
    names.sort_unstable();
    names
}

#[test]
fn each_stand_in_has_the_names_that_the_core_accepts() {
    assert_eq!(names_in_schema::<Rung>(), accepted_names::<ladder::Rung>());
    assert_eq!(names_in_schema::<OnBroken>(), accepted_names::<loopwarden_core::review::OnBroken>());
    assert_eq!(names_in_schema::<OnOverage>(), accepted_names::<loopwarden_core::gate::overage::OnOverage>());
    assert_eq!(names_in_schema::<Order>(), accepted_names::<loopwarden_core::select::Order>());
    assert_eq!(names_in_schema::<Severity>(), accepted_names::<alert::Severity>());
    assert_eq!(names_in_schema::<AgentTable>(), accepted_names::<ProfileSpec>());
}
