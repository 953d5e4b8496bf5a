//! The kinds of value in a config file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use loopwarden_core::agent::screen::ProfileSpec;
use loopwarden_core::base::hours::Hours;
use loopwarden_core::base::time::Span;
use loopwarden_core::base::units::{Bytes, Invalid, Threshold, parse_reserve};
use loopwarden_core::gate::overage::OnOverage;
use loopwarden_core::review::OnBroken;
use loopwarden_core::select::Order;
use loopwarden_core::watchdog::ladder::Rung;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::sys::command::CommandLine;

/// A value that can come from one of several files.
pub trait Layer: Sized {
    /// Makes relative paths start at `dir`.
    fn anchor(&mut self, _dir: &Path) {}
    /// Fills in what this layer leaves unsaid.
    fn inherit(&mut self, _lower: Self) {}
}

impl<T: Layer> Layer for Option<T> {
    fn anchor(&mut self, dir: &Path) {
        if let Some(value) = self {
            value.anchor(dir);
        }
    }

    fn inherit(&mut self, lower: Self) {
        match (self.as_mut(), lower) {
            (Some(upper), Some(lower)) => upper.inherit(lower),
            (None, lower) => *self = lower,
            (Some(_), None) => {}
        }
    }
}

/// A list replaces the one beneath it.
impl<T: Layer> Layer for Vec<T> {
    fn anchor(&mut self, dir: &Path) {
        for value in self {
            value.anchor(dir);
        }
    }
}

impl<K: Ord, T: Layer> Layer for BTreeMap<K, T> {
    fn anchor(&mut self, dir: &Path) {
        for value in self.values_mut() {
            value.anchor(dir);
        }
    }

    fn inherit(&mut self, lower: Self) {
        for (key, lower) in lower {
            if let Some(upper) = self.get_mut(&key) {
                upper.inherit(lower);
            } else {
                self.insert(key, lower);
            }
        }
    }
}

/// Defines a value that is written as text, or as a bare number where that makes sense.
macro_rules! scalar {
    ($(#[$doc:meta])* $name:ident($inner:ty), $expected:literal, $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub $inner);

        impl FromStr for $name {
            type Err = Invalid;
            fn from_str(text: &str) -> Result<Self, Invalid> {
                $parse(text).map(Self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Scalar($expected))?.parse().map_err(de::Error::custom)
            }
        }

        impl Layer for $name {}

        #[cfg(test)]
        super::editor::shape!($name, schemars::json_schema!({ "type": ["string", "number"] }));
    };
}

struct Scalar(&'static str);

impl Visitor<'_> for Scalar {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

fn positive_span(text: &str) -> Result<Span, Invalid> {
    let span: Span = text.parse()?;
    if span > Span::ZERO { Ok(span) } else { Err(Invalid("this duration must be longer than zero".into())) }
}

fn dollars(text: &str) -> Result<f64, Invalid> {
    match text.trim().trim_start_matches('$').parse::<f64>() {
        Ok(amount) if amount.is_finite() && amount > 0.0 => Ok(amount),
        _ => Err(Invalid(format!("`{}` is not an amount above zero; write it like 20 or 7.50", text.escape_debug()))),
    }
}

fn whole_number(text: &str) -> Result<u32, Invalid> {
    text.trim().parse().map_err(|_| Invalid(format!("`{}` is not a whole number of 0 or more", text.escape_debug())))
}

fn positive_number(text: &str) -> Result<u32, Invalid> {
    match whole_number(text) {
        Ok(number) if number > 0 => Ok(number),
        _ => Err(Invalid(format!("`{}` is not a whole number of 1 or more", text.escape_debug()))),
    }
}

scalar!(Length(Span), "a duration in quotes, like \"55m\"", str::parse::<Span>);
scalar!(
    /// A duration that is not zero.
    Period(Span), "a duration in quotes, like \"55m\"", positive_span
);
scalar!(Size(Bytes), "a size in quotes, like \"2MiB\"", str::parse::<Bytes>);
scalar!(SpaceLine(Threshold), "a size in quotes, like \"2GiB\" or \"10%\"", Threshold::parse_bytes);
scalar!(InodeLine(Threshold), "a count like 1000, or a share like \"5%\"", Threshold::parse_count);
scalar!(Reserve(f64), "a share in quotes, like \"20%\"", parse_reserve);
scalar!(Dollars(f64), "an amount in US dollars, like 20 or \"$7.50\"", dollars);
scalar!(Count(u32), "a whole number", whole_number);
scalar!(Positive(u32), "a whole number of 1 or more", positive_number);

#[derive(Clone, Copy, Default, PartialEq, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum OutputStyle {
    Raw,
    Readable,
    #[default]
    Auto,
}

impl Layer for OutputStyle {}
impl Layer for String {}
impl Layer for bool {}
impl Layer for f64 {}
impl Layer for Rung {}
impl Layer for OnBroken {}
impl Layer for OnOverage {}
impl Layer for Order {}
impl Layer for super::target::Target {}

/// Text that may also be written as a bare number.
#[derive(Clone)]
pub struct Label(String);

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Scalar("text or a number")).map(Self)
    }
}

impl AsRef<str> for Label {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Layer for Label {}

/// One range of hours, or a list of them.
#[derive(Clone)]
pub struct HourRanges(pub Hours);

impl<'de> Deserialize<'de> for HourRanges {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected hours in quotes, like \"22:00-07:00\", or a list of them")]
        enum Ranges {
            One(String),
            Several(Vec<String>),
        }
        let ranges = match Ranges::deserialize(deserializer)? {
            Ranges::One(range) => vec![range],
            Ranges::Several(ranges) => ranges,
        };
        Hours::try_from(ranges).map(Self).map_err(de::Error::custom)
    }
}

impl Layer for HourRanges {}

/// A path, absolute once its file has been read.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Place(pub PathBuf);

fn expand(path: &Path) -> PathBuf {
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = super::home()
    {
        return home.join(rest);
    }
    path.into()
}

impl Layer for Place {
    fn anchor(&mut self, dir: &Path) {
        self.0 = dir.join(expand(&self.0)).components().collect();
    }
}

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let argv = deserializer.deserialize_any(Words)?;
        if is_empty_command(&argv) {
            return Err(de::Error::custom("the command is empty"));
        }
        Ok(Self { argv, dir: PathBuf::new() })
    }
}

/// A string by itself is a list of one.
pub fn one_or_more_commands<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<CommandLine>>, D::Error> {
    deserializer.deserialize_any(Commands).map(Some)
}

struct Commands;

impl<'de> Visitor<'de> for Commands {
    type Value = Vec<CommandLine>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of commands")
    }

    fn visit_str<E: de::Error>(self, script: &str) -> Result<Self::Value, E> {
        Ok(vec![CommandLine::deserialize(de::value::StrDeserializer::new(script))?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, commands: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(commands))
    }
}

fn is_empty_command(argv: &[String]) -> bool {
    let (Some(program), Some(last)) = (argv.first(), argv.last()) else { return true };
    let is_blank_script = program == CommandLine::SHELL && last.trim().is_empty();
    program.is_empty() || is_blank_script
}

struct Words;

impl<'de> Visitor<'de> for Words {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a command: a string for the shell, or an array of words")
    }

    fn visit_str<E>(self, script: &str) -> Result<Self::Value, E> {
        Ok(CommandLine::shell(script, PathBuf::new()).argv)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(words))
    }
}

impl Layer for CommandLine {
    fn anchor(&mut self, dir: &Path) {
        self.dir = dir.into();
        if self.argv[0].contains('/') {
            let mut program = Place(self.argv[0].clone().into());
            program.anchor(dir);
            self.argv[0] = program.0.to_string_lossy().into();
        }
    }
}

/// One profile's `[agent.NAME]` tables, from the lowest layer up.
#[derive(Clone)]
pub struct AgentTables(pub Vec<ProfileSpec>);

impl<'de> Deserialize<'de> for AgentTables {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ProfileSpec::deserialize(deserializer).map(|spec| Self(vec![spec]))
    }
}

impl Layer for AgentTables {
    fn inherit(&mut self, lower: Self) {
        self.0.splice(..0, lower.0);
    }
}
