//! The keys of a `[[notify]]` table, and of the dead-man ping.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use loopwarden_core::alert::Severity;
use loopwarden_core::alert::outbox::Route;
use loopwarden_core::base::time::Span;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Config;
use super::check::{Fault, fault};
use super::schema::table;
use super::secret::{Secret, secret};
use super::value::{Label, Layer, Period, Place};
use crate::sys::command::CommandLine;
use crate::sys::{self, net};

const MOST_CHANNELS: usize = 16;
const LONGEST_NAME: usize = 64;
const DEFAULT_TIMEOUT: Span = Span::secs(10);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Ntfy,
    Slack,
    Discord,
    Telegram,
    PagerDuty,
    Alertmanager,
    Webhook,
    Command,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Kind {
    fn required_secrets(self) -> &'static [&'static str] {
        match self {
            Self::Slack | Self::Discord | Self::Alertmanager | Self::Webhook => &["url"],
            Self::Telegram => &["token", "chat_id"],
            Self::PagerDuty => &["routing_key"],
            Self::Ntfy | Self::Command => &[],
        }
    }

    fn optional_secrets(self) -> &'static [&'static str] {
        match self {
            Self::Ntfy => &["url", "topic", "token"],
            Self::Telegram | Self::PagerDuty => &["url"],
            Self::Alertmanager | Self::Webhook => &["token"],
            Self::Slack | Self::Discord | Self::Command => &[],
        }
    }
}

impl Layer for Kind {}
impl Layer for Severity {}

table! {
    NotifyKeys {
        /// The service.
        kind: Option<Kind>,
        /// What `status` calls the channel. Default: the kind.
        name: Option<String>,
        /// The least that is sent. Default: `"notice"`; `"warning"` for PagerDuty.
        #[cfg_attr(test, schemars(with = "super::editor::Severity"))]
        min_severity: Option<Severity>,
        /// Whether a page may quote the agent's screen. Default: `true`.
        excerpts: Option<bool>,
        /// For one attempt. Default: `"10s"`.
        timeout: Option<Period>,
        /// The webhook, or the service's base URL. Default: the public service.
        #[serde(alias = "base_url")]
        url: Option<String>,
        /// The variable that holds `url`.
        url_env: Option<String>,
        /// The file that holds `url`.
        url_file: Option<Place>,
        /// Telegram's bot token, or else a bearer token.
        token: Option<String>,
        /// The variable that holds `token`.
        token_env: Option<String>,
        /// The file that holds `token`.
        token_file: Option<Place>,
        /// The recipient, for ntfy.
        topic: Option<String>,
        /// The variable that holds `topic`.
        topic_env: Option<String>,
        /// The file that holds `topic`.
        topic_file: Option<Place>,
        /// The recipient, for Telegram.
        chat_id: Option<Label>,
        /// The variable that holds `chat_id`.
        chat_id_env: Option<String>,
        /// The file that holds `chat_id`.
        chat_id_file: Option<Place>,
        /// The recipient, for PagerDuty.
        routing_key: Option<String>,
        /// The variable that holds `routing_key`.
        routing_key_env: Option<String>,
        /// The file that holds `routing_key`.
        routing_key_file: Option<Place>,
        /// It gets the page as JSON on stdin.
        command: Option<CommandLine>,
    }
}

/// A channel.
#[derive(Clone, Deserialize)]
#[serde(try_from = "NotifyKeys")]
pub struct NotifyTable {
    pub kind: Kind,
    pub keys: NotifyKeys,
    /// A mark of the directory whose config names it. The URL is no part of a channel's identity, so that what waits
    /// behind a mistyped one is delivered once it is mended.
    origin: u64,
}

impl TryFrom<NotifyKeys> for NotifyTable {
    type Error = &'static str;

    fn try_from(keys: NotifyKeys) -> Result<Self, Self::Error> {
        let missing =
            "[[notify]] needs a `kind`: ntfy, slack, discord, telegram, pagerduty, alertmanager, webhook or command";
        Ok(Self { kind: keys.kind.ok_or(missing)?, keys, origin: 0 })
    }
}

impl Layer for NotifyTable {
    fn anchor(&mut self, dir: &Path) {
        self.keys.anchor(dir);
        self.origin = xxh3_64(dir.as_os_str().as_encoded_bytes());
    }
}

impl NotifyTable {
    /// `url`, `token`, `topic`, `chat_id` and `routing_key`.
    pub fn secrets(&self) -> [Secret<'_>; 5] {
        let keys = &self.keys;
        [
            secret!(keys, url, url_env, url_file),
            secret!(keys, token, token_env, token_file),
            secret!(keys, topic, topic_env, topic_file),
            secret!(keys, chat_id, chat_id_env, chat_id_file),
            secret!(keys, routing_key, routing_key_env, routing_key_file),
        ]
    }

    pub fn timeout(&self) -> Span {
        self.keys.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
    }

    fn min_severity(&self) -> Severity {
        let default = if self.kind == Kind::PagerDuty { Severity::Warning } else { Severity::Notice };
        self.keys.min_severity.unwrap_or(default)
    }

    /// Channels of one kind that have no name are numbered from the second on.
    fn name_after(&self, earlier: &[Self]) -> String {
        if let Some(name) = &self.keys.name {
            return name.clone();
        }
        let namesakes = earlier.iter().filter(|other| other.kind == self.kind && other.keys.name.is_none()).count();
        if namesakes == 0 { self.kind.to_string() } else { format!("{}-{}", self.kind, namesakes + 1) }
    }

    fn check(&self) -> Result<(), Fault> {
        let kind = self.kind;
        for secret in self.secrets() {
            self.check_secret(secret)?;
        }
        let [url, _, topic, ..] = self.secrets();
        check_inline_url(url)?;
        if kind == Kind::Command && self.keys.command.is_none() {
            return fault(&["kind"], "this kind needs a `command`");
        }
        if kind != Kind::Command && self.keys.command.is_some() {
            return fault(&["command"], format!("{kind} takes no command"));
        }
        if kind == Kind::Ntfy && !url.is_given() && !topic.is_given() {
            return fault(&["kind"], "ntfy needs a `topic`");
        }
        if let Some(name) = &self.keys.name
            && (name.is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control))
        {
            return fault(&["name"], format!("a name is one line of 1 to {LONGEST_NAME} bytes"));
        }
        Ok(())
    }

    fn check_secret(&self, secret: Secret) -> Result<(), Fault> {
        let kind = self.kind;
        let key = secret.key;
        if let Err(message) = secret.check() {
            return fault(&[&secret.spelling()], message);
        }
        let is_required = kind.required_secrets().contains(&key);
        if is_required && !secret.is_given() {
            return fault(&["kind"], format!("{kind} needs one of {key}, {key}_env and {key}_file"));
        }
        if secret.is_given() && !is_required && !kind.optional_secrets().contains(&key) {
            return fault(&[&secret.spelling()], format!("{kind} takes no {key}"));
        }
        Ok(())
    }
}

fn check_inline_url(url: Secret) -> Result<(), Fault> {
    match url.inline.map(net::check_url) {
        Some(Err(message)) => fault(&[url.key], message),
        _ => Ok(()),
    }
}

impl Config {
    pub(super) fn check_notify(&self) -> Result<(), Fault> {
        let channels: Vec<_> = self.channels().collect();
        for (index, (route, table)) in channels.iter().enumerate() {
            let position = index.to_string();
            table.check().map_err(|fault| fault.within(&["notify", &position]))?;
            if channels[..index].iter().any(|(earlier, _)| earlier.id == route.id) {
                return fault(&["notify", &position, "name"], "another channel has this name");
            }
            if index >= MOST_CHANNELS {
                return fault(&["notify", &position, "kind"], format!("there may be {MOST_CHANNELS} channels at most"));
            }
        }
        let ping = self.ping_url();
        if let Err(message) = ping.check() {
            return fault(&[&ping.spelling()], message);
        }
        check_inline_url(ping)
    }

    pub fn channels(&self) -> impl Iterator<Item = (Route, &NotifyTable)> {
        let tables = self.notify.as_deref().unwrap_or_default();
        tables.iter().enumerate().map(|(index, table)| {
            let id = format!("{}@{:08x}", table.name_after(&tables[..index]), table.origin as u32);
            (Route { id, min_severity: table.min_severity() }, table)
        })
    }

    pub fn routes(&self) -> Vec<Route> {
        self.channels().map(|(route, _)| route).collect()
    }

    pub fn secrets(&self) -> impl Iterator<Item = Secret<'_>> {
        self.notify.iter().flatten().flat_map(NotifyTable::secrets).chain([self.ping_url(), self.claims.password()])
    }

    pub fn ping_url(&self) -> Secret<'_> {
        secret!(self, ping_url, ping_url_env, ping_url_file)
    }

    /// What pages and shared claims call this machine. A process keeps the first name that it sees, since its claims
    /// are held under it.
    pub fn host(&self) -> String {
        static HOST_NAME: LazyLock<String> = LazyLock::new(sys::host_name);
        self.host.clone().unwrap_or_else(|| HOST_NAME.clone())
    }
}
