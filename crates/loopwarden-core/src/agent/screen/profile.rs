//! What is particular to one agent client, as data.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use regex::{Captures, Regex};
use serde::{Deserialize, Deserializer, de};

use super::hash_all;
use crate::agent::clients::CLIENTS;
use crate::base::pattern::{Fit, compile};
use crate::base::units::Invalid;

pub const AUTO: &str = "auto";
const GENERIC: &str = "generic";
const GENERIC_PROFILE: &str = include_str!("../../../profiles/generic.toml");

/// This many lines that fit a profile's `detect` are proof of its client. So is the pane's title alone.
const CONCLUSIVE_SCORE: usize = 3;

/// Each profile's name and text, in the order that `auto` prefers on a tie.
fn shipped() -> impl Iterator<Item = (&'static str, &'static str)> {
    let clients = CLIENTS.iter().map(|client| (client.name, client.profile));
    [(GENERIC, GENERIC_PROFILE)].into_iter().chain(clients)
}

macro_rules! keys {
    ($($field:ident $key:ident $fit:ident,)*) => {
        /// A kind of pattern.
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Key { $($key,)* }

        const KEYS: &[(Key, &str, Fit)] = &[$((Key::$key, stringify!($field), Fit::$fit),)*];

        /// A profile as it is written: a shipped one, or an `[agent.NAME]` table.
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct ProfileSpec {
            extends: Option<String>,
            /// The keys whose inherited patterns are dropped.
            replace: Vec<Key>,
            interrupt: Option<Vec<KeyName>>,
            clear: Option<Vec<KeyName>>,
            $($field: Vec<String>,)*
        }

        impl ProfileSpec {
            fn patterns(&self, key: Key) -> &[String] {
                match key { $(Key::$key => &self.$field,)* }
            }
        }
    };
}

keys! {
    detect Detect Line,
    foreign Foreign Line,
    input Input Line,
    message Message Line,
    notice Notice Line,
    own_message OwnMessage Line,
    tool_call ToolCall Line,
    tool_summary ToolSummary Line,
    likely_call LikelyCall Line,
    finished Finished Line,
    spinner Spinner Line,
    busy Busy Line,
    busy_title BusyTitle Line,
    interrupt_hint InterruptHint Line,
    background Background Line,
    hint_bar HintBar Line,
    menu Menu Line,
    choice_hint ChoiceHint Line,
    may_ask MayAsk Line,
    accept Accept Line,
    refuse Refuse Line,
    dialog Dialog Line,
    dialog_title DialogTitle Line,
    overlay Overlay Line,
    auth Auth Wrapped,
    full_context FullContext Wrapped,
    limit Limit Wrapped,
    not_limit NotLimit Wrapped,
    resumes Resumes Wrapped,
    error Error Wrapped,
    error_label ErrorLabel Line,
    auth_cause AuthCause Wrapped,
    not_auth NotAuth Wrapped,
    context_cause ContextCause Wrapped,
    rate_cause RateCause Wrapped,
    service_cause ServiceCause Wrapped,
    retrying Retrying Line,
    aside Aside Line,
    advice Advice Line,
    wake_cancelled WakeCancelled Line,
    noise Noise Line,
    volatile Volatile Line,
    counter Counter Line,
    tokens Tokens Line,
    cost Cost Line,
    overage Overage Line,
}

impl Key {
    /// As it is written in a profile.
    pub(super) fn name(self) -> &'static str {
        KEYS[self as usize].1
    }
}

/// A key as tmux names it, such as `Escape` or `C-u`.
#[derive(Clone, Debug)]
struct KeyName(String);

impl<'de> Deserialize<'de> for KeyName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        if name.starts_with(char::is_alphanumeric) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            Ok(Self(name))
        } else {
            Err(de::Error::custom(format!("{name:?} is not a key; name it as tmux does, like Escape or C-c")))
        }
    }
}

/// Patterns that are compiled when first used, since most screens need few of them.
#[derive(Debug)]
struct Lazy {
    patterns: Vec<String>,
    is_wrapped: bool,
    compiled: OnceLock<Vec<Regex>>,
}

impl Lazy {
    fn fit(&self) -> Fit {
        if self.is_wrapped { Fit::Wrapped } else { Fit::Line }
    }

    /// One search for all, if they can be joined. Two that name the same group cannot.
    fn regexes(&self) -> &[Regex] {
        let compile_one = |pattern: &String| compile(pattern, self.fit(), true).ok();
        self.compiled.get_or_init(|| {
            let groups: Vec<String> = self.patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
            match compile_one(&groups.join("|")) {
                Some(joined) => vec![joined],
                None => self.patterns.iter().filter_map(compile_one).collect(),
            }
        })
    }

    fn first_match(&self, text: &str) -> Option<&String> {
        self.patterns.iter().find(|pattern| compile(pattern, self.fit(), true).is_ok_and(|regex| regex.is_match(text)))
    }
}

/// One table of one profile. The profiles that inherit it share its patterns, so each is compiled once.
struct Layer<'a> {
    profile: &'a str,
    spec: &'a ProfileSpec,
    patterns: Vec<Vec<Arc<Lazy>>>,
}

impl<'a> Layer<'a> {
    fn new(profile: &'a str, spec: &'a ProfileSpec) -> Self {
        let patterns = KEYS.iter().map(|(key, _, fit)| searches(spec, *key, *fit)).collect();
        Self { profile, spec, patterns }
    }
}

fn searches(spec: &ProfileSpec, key: Key, fit: Fit) -> Vec<Arc<Lazy>> {
    // One search for all, except where the groups of each are needed.
    let per_search = if matches!(key, Key::Tokens | Key::Cost) { 1 } else { usize::MAX };
    let search = |chunk: &[String]| {
        Arc::new(Lazy { patterns: chunk.to_vec(), is_wrapped: fit == Fit::Wrapped, compiled: OnceLock::new() })
    };
    spec.patterns(key).chunks(per_search).map(search).collect()
}

/// A profile and those that it inherits from, nearest first. Each is there once, so a ring ends, and the generic
/// profile is always among them.
fn lineage<'a>(name: &'a str, layers: &[Layer<'a>]) -> Vec<&'a str> {
    let mut lineage = Vec::new();
    let mut next = Some(name);
    while let Some(child) = next {
        lineage.push(child);
        let parent = layers.iter().rev().filter(|layer| layer.profile == child).find_map(|layer| layer.spec.extends());
        next = parent.into_iter().chain([GENERIC]).find(|parent| !lineage.contains(parent));
    }
    lineage
}

#[derive(Clone, Debug)]
pub struct Profile {
    name: String,
    /// For each key, this profile's patterns and those that it inherits.
    patterns: Vec<Vec<Arc<Lazy>>>,
    /// The keys that stop a turn.
    pub interrupt: Vec<String>,
    /// The keys that empty the input box.
    pub clear: Vec<String>,
    /// Changes with any of its patterns.
    pub(super) fingerprint: u64,
}

impl Profile {
    /// `base` is the shipped generic profile, which lies beneath all else.
    fn new<'a>(name: &'a str, base: &Layer, layers: &[Layer<'a>]) -> Self {
        let patterns = vec![Vec::new(); KEYS.len()];
        let mut profile =
            Self { name: name.into(), patterns, interrupt: Vec::new(), clear: Vec::new(), fingerprint: 0 };
        profile.extend(base);
        for ancestor in lineage(name, layers).into_iter().rev() {
            // What gives a parent away does not give its child away.
            profile.patterns[Key::Detect as usize].clear();
            for layer in layers.iter().filter(|layer| layer.profile == ancestor) {
                profile.extend(layer);
            }
        }
        let patterns = profile.patterns.iter().flatten().flat_map(|lazy| &lazy.patterns);
        profile.fingerprint = hash_all(patterns.map(String::as_str));
        profile
    }

    fn extend(&mut self, layer: &Layer) {
        for (key, ..) in KEYS {
            let list = &mut self.patterns[*key as usize];
            if layer.spec.replace.contains(key) {
                list.clear();
            }
            list.extend(layer.patterns[*key as usize].iter().cloned());
        }
        if let Some(keys) = &layer.spec.interrupt {
            self.interrupt = keys.iter().map(|key| key.0.clone()).collect();
        }
        if let Some(keys) = &layer.spec.clear {
            self.clear = keys.iter().map(|key| key.0.clone()).collect();
        }
    }

    /// How much of a screen says that it is this client's.
    fn score<'t>(&self, title: &str, lines: impl Iterator<Item = &'t str>) -> usize {
        let for_title = if self.matches(Key::Detect, title) { CONCLUSIVE_SCORE } else { 0 };
        for_title + lines.filter(|line| self.matches(Key::Detect, line)).count()
    }

    /// Any program may print one line that looks like a client's. A client also draws an input box or a menu.
    fn is_plausible<'t>(&self, score: usize, lines: impl Iterator<Item = &'t str> + Clone) -> bool {
        // An input box has a footer. A prompt on the last line is that of any line-based program.
        let is_bare_prompt = |line: &str| self.has_blocks() && line.chars().count() == 1;
        let ends_in_bare_prompt = || lines.clone().last().is_some_and(is_bare_prompt);
        let is_control = |line| [Key::Input, Key::Menu, Key::Spinner].into_iter().any(|key| self.matches(key, line));
        let is_foreign = || lines.clone().last().is_some_and(|line| self.matches(Key::Foreign, line));
        // Most clients have a prompt sign, so that alone gives none away.
        let is_own_sign = |line| {
            let keys = [Key::Detect, Key::Message, Key::Notice, Key::Spinner];
            !is_bare_prompt(line) && keys.into_iter().any(|key| self.matches(key, line))
        };
        let is_likely =
            || score > 0 && lines.clone().any(is_control) && lines.clone().any(is_own_sign) && !ends_in_bare_prompt();
        (score >= CONCLUSIVE_SCORE || is_likely()) && !is_foreign()
    }

    fn regexes(&self, key: Key) -> impl DoubleEndedIterator<Item = &Regex> {
        self.patterns[key as usize].iter().flat_map(|lazy| lazy.regexes())
    }

    pub(super) fn matches(&self, key: Key, text: &str) -> bool {
        !text.is_empty() && self.regexes(key).any(|regex| regex.is_match(text))
    }

    /// Slow: it compiles each pattern by itself.
    pub(super) fn pattern_for(&self, key: Key, text: &str) -> Option<&String> {
        self.patterns[key as usize].iter().rev().find_map(|lazy| lazy.first_match(text))
    }

    pub(super) fn knows(&self, key: Key) -> bool {
        !self.patterns[key as usize].is_empty()
    }

    pub(super) fn captures<'t>(&self, key: Key, text: &'t str) -> Option<Captures<'t>> {
        self.regexes(key).rev().filter(|regex| regex.is_match(text)).find_map(|regex| regex.captures(text))
    }

    pub(super) fn erase<'t>(&self, key: Key, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        for regex in self.regexes(key).rev() {
            if let Cow::Owned(erased) = regex.replace_all(&text, "") {
                text = Cow::Owned(erased);
            }
        }
        text
    }

    /// Whether the client marks the start of each message, and indents the rest of it.
    pub(super) fn has_blocks(&self) -> bool {
        self.knows(Key::Message)
    }

    pub fn has_input_box(&self) -> bool {
        self.has_blocks() && self.knows(Key::Input)
    }

    /// The profile's name, unless it is the generic one.
    pub(super) fn client(&self) -> Option<&str> {
        (self.name != GENERIC).then_some(&self.name)
    }
}

/// The shipped profiles, as the user has extended them.
#[derive(Debug)]
pub struct Profiles(Vec<Profile>);

impl ProfileSpec {
    /// The first broken pattern, with its key.
    pub fn check(&self) -> Result<(), (&'static str, Invalid)> {
        for (key, name, fit) in KEYS {
            for pattern in self.patterns(*key) {
                compile(pattern, *fit, true).map_err(|error| (*name, error))?;
            }
        }
        Ok(())
    }

    pub fn extends(&self) -> Option<&str> {
        self.extends.as_deref()
    }
}

impl Profiles {
    pub fn shipped_names() -> impl Iterator<Item = &'static str> {
        shipped().map(|(name, _)| name)
    }

    /// `custom` holds each profile's tables, from the lowest config layer up.
    pub fn new(custom: &BTreeMap<String, Vec<ProfileSpec>>) -> Self {
        let parse = |text| toml::from_str(text).expect("a test parses every shipped profile");
        let shipped: Vec<(&str, ProfileSpec)> = shipped().map(|(name, text)| (name, parse(text))).collect();
        let mut layers: Vec<Layer> = shipped.iter().map(|(name, spec)| Layer::new(name, spec)).collect();
        let base = layers.remove(0);
        let mut names: Vec<&str> = shipped.iter().map(|(name, _)| *name).collect();
        for (name, specs) in custom {
            layers.extend(specs.iter().map(|spec| Layer::new(name, spec)));
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }
        Self(names.into_iter().map(|name| Profile::new(name, &base, &layers)).collect())
    }

    fn find(&self, name: &str) -> Option<&Profile> {
        self.0.iter().find(|profile| profile.name == name)
    }

    /// The generic profile, for a name that is not known.
    pub fn get(&self, name: &str) -> &Profile {
        self.find(name).unwrap_or(&self.0[0])
    }

    /// The profile that reads the messages in a `client`'s hook or stream: the loop's `agent`, or with [`AUTO`] the
    /// client's own.
    pub fn for_messages(&self, agent: &str, client: &str) -> Profile {
        self.get(if agent == AUTO { client } else { agent }).clone()
    }

    /// With [`AUTO`], the profile that most lines speak for. The known one stays while any line does, or none does.
    pub(super) fn choose<'t>(
        &self,
        agent: &str,
        known: Option<&str>,
        title: &'t str,
        lines: impl Iterator<Item = &'t str> + Clone,
    ) -> &Profile {
        if agent != AUTO {
            return self.get(agent);
        }
        let known = self.get(known.unwrap_or(GENERIC));
        let fits_known = |text| known.matches(Key::Detect, text);
        if known.client().is_some() && (fits_known(title) || lines.clone().any(fits_known)) {
            return known;
        }
        let mut best = known;
        let mut best_score = 0;
        for profile in &self.0 {
            let score = profile.score(title, lines.clone());
            if score > best_score && profile.is_plausible(score, lines.clone()) {
                best = profile;
                best_score = score;
            }
        }
        best
    }
}
