//! The agent clients that loopwarden knows. Each is one file, and one row of [`CLIENTS`].

mod aider;
mod claude;
mod codex;
mod crush;
mod gemini;
mod gptme;
mod opencode;

mod account;
mod command;
mod context;
mod hook;
mod object;
mod parser;
mod schedule;
mod tool;
mod turn;
mod usage;

pub use self::account::Account;
use self::command::SilentOutput;
pub use self::command::{Warning, client_in_script, client_of, warnings};
use self::context::MessageReader;
pub use self::context::{ParseContext, ProfileOf};
pub use self::gptme::parse_gptme_hook;
pub use self::hook::ParsedHook;
use self::object::Object;
pub use self::parser::{Parser, Words, last_words, parse_hook, parse_line, words_in};
use super::event::ClientEvent;

/// Where several would do, as for `init` or a screen that fits two profiles, the first is taken.
pub static CLIENTS: &[Client] =
    &[claude::CLIENT, codex::CLIENT, gemini::CLIENT, gptme::CLIENT, opencode::CLIENT, aider::CLIENT, crush::CLIENT];

pub const HOOK_LINE: &str = "LOOPWARDEN_HOOK_LINE";

#[derive(Debug)]
pub struct Client {
    pub name: &'static str,
    /// The patterns of its screen, as TOML. They extend the generic profile.
    pub profile: &'static str,
    /// Its settings and instructions, relative to a project that uses it.
    pub project_marks: &'static [&'static str],
    /// The `command` that `init` writes. It works unasked, also as root, and prints JSON lines if the client can.
    pub headless_command: &'static [&'static str],
    /// One line on what that command lets the agent do.
    pub headless_risk: &'static str,
    pub hook_setup: Option<HookSetup>,
    pub shared_daemon: Option<SharedDaemon>,
    /// Under a subscription, it says how much of each usage window is spent.
    pub reports_usage: bool,
    /// The variables that choose the account whose usage it reports.
    account_variables: &'static [&'static str],
    /// The variables with an API key that it may take in place of a subscription's login.
    key_variables: &'static [&'static str],
    silent_output: Option<SilentOutput>,
    exit_codes: &'static [(i32, ExitMeaning)],
    /// `None` leaves the payload to the next client.
    parse_hook: fn(&Object, &MessageReader) -> Option<ParsedHook>,
    /// For a line of its headless output. `None` leaves the line to the next client.
    parse_line: fn(&Object, &MessageReader) -> Option<Vec<ClientEvent>>,
    /// What the agent says to its user in such a line.
    parse_words: fn(&Object) -> Option<Words>,
}

/// One process that runs the hooks of all of a user's sessions, with the environment of the session that started it.
/// Both functions judge a process by its arguments.
#[derive(Debug)]
pub struct SharedDaemon {
    pub is_daemon: fn(&[String]) -> bool,
    /// Whether this process of the client's may have its hooks run by the daemon.
    pub is_session: fn(&[String]) -> bool,
}

/// How a client is made to call `loopwarden hook`.
#[derive(Debug)]
pub struct HookSetup {
    /// Relative to the project.
    pub settings_file: &'static str,
    pub format: SettingsFormat,
    pub events: &'static [&'static str],
    /// What the user must do after `install`.
    pub left_to_do: Option<&'static str>,
    pub payload: PayloadSource,
}

#[derive(Debug)]
pub enum SettingsFormat {
    /// `hooks.EVENT` is a list of groups, each with its own list of `hooks`.
    JsonGroups(Timeouts),
    /// One `[[hooks.scripts]]` table for each event.
    TomlScripts,
    /// The whole file is ours: this script, with the hook's shell line in place of [`HOOK_LINE`], as a JSON string.
    Plugin(&'static str),
}

/// How long the client waits for a hook, in the unit of its settings.
#[derive(Debug)]
pub struct Timeouts {
    usual: u32,
    by_event: &'static [(&'static str, u32)],
}

#[derive(Debug)]
pub enum PayloadSource {
    /// A JSON object on stdin.
    Stdin,
    /// The value of an environment variable.
    Variable { name: &'static str, parse: fn(&str) -> ParsedHook },
}

/// What a client means by an exit code of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitMeaning {
    RateLimit,
    FailedLogin,
}

impl Client {
    /// A client that prints only text, and has no hooks. Each client sets the first five fields, and what it adds.
    const PLAIN: Self = Self {
        name: "",
        profile: "",
        project_marks: &[],
        headless_command: &[],
        headless_risk: "",
        hook_setup: None,
        shared_daemon: None,
        reports_usage: false,
        account_variables: &[],
        key_variables: &[],
        silent_output: None,
        exit_codes: &[],
        parse_hook: |_, _| None,
        parse_line: |_, _| None,
        parse_words: |_| None,
    };

    pub fn program(&self) -> &'static str {
        self.headless_command[0]
    }
}

impl Timeouts {
    pub fn of(&self, event: &str) -> u32 {
        let exception = self.by_event.iter().find(|(name, _)| *name == event);
        exception.map_or(self.usual, |(_, timeout)| *timeout)
    }
}

pub(crate) fn exit_meaning(code: i32) -> Option<ExitMeaning> {
    let mut known = CLIENTS.iter().flat_map(|client| client.exit_codes);
    known.find(|(known_code, _)| *known_code == code).map(|(_, meaning)| *meaning)
}
