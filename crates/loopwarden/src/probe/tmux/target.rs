//! Which panes a target means.
//!
//! tmux's own matching is by prefix, so `agent1` would quietly become `agent10`. We match against the listing.

use std::fmt;
use std::str::FromStr;

use glob::Pattern;
use loopwarden_core::machine::units::Invalid;
use serde::Deserialize;

use super::Pane;

/// `%7`, or `session[:window[.pane]]` where each part is exact or a glob.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Target {
    text: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Exact(String),
    Glob(Pattern),
}

impl Part {
    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Glob(glob) => glob.matches(name),
        }
    }
}

impl FromStr for Target {
    type Err = Invalid;

    /// A leading `=` makes all of it literal.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = |fault: &str| {
            Invalid(format!(
                "`{}` is not a tmux target: {fault}; write it like agent0, work:1.2, %7 or 'agent*'",
                text.escape_debug()
            ))
        };
        let bare = text.strip_prefix('=').unwrap_or(text);
        let (session, rest) = bare.split_once(':').unwrap_or((bare, ""));
        let is_index = |pane: &str| !pane.is_empty() && pane.chars().all(|c| c.is_ascii_digit() || "*?[]-".contains(c));
        let words = match rest.rsplit_once('.').filter(|(_, pane)| is_index(pane)) {
            Some((window, pane)) => vec![session, window, pane],
            None if rest.is_empty() => vec![session],
            None => vec![session, rest],
        };
        let part = |word: &str| match word {
            "" => Err(invalid("a part of it is empty")),
            _ if bare == text && word.contains(['*', '?', '[']) => {
                Pattern::new(word).map(Part::Glob).map_err(|error| invalid(error.msg))
            }
            _ => Ok(Part::Exact(word.into())),
        };
        Ok(Self { text: text.into(), parts: words.into_iter().map(part).collect::<Result<_, _>>()? })
    }
}

impl TryFrom<String> for Target {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Target {
    pub fn is_glob(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Glob(_)))
    }

    pub fn matches(&self, pane: &Pane) -> bool {
        match &self.parts[..] {
            [Part::Exact(id)] if id.starts_with('%') => id[1..].parse() == Ok(pane.id),
            [session, rest @ ..] => {
                session.matches(&pane.session)
                    && rest
                        .first()
                        .is_none_or(|window| window.matches(&pane.window_index) || window.matches(&pane.window_name))
                    && rest.get(1).is_none_or(|index| index.matches(&pane.index))
            }
            [] => false,
        }
    }

    /// The one pane that is meant. The `pinned` one stays while it matches, so opening a second pane changes nothing.
    pub fn resolve<'a>(&self, panes: &'a [Pane], pinned: Option<u32>) -> Option<&'a Pane> {
        panes
            .iter()
            .filter(|pane| self.matches(pane))
            .min_by_key(|pane| (Some(pane.id) != pinned, !pane.window_active, !pane.active))
    }

    /// The exact target, as deep as this one, that `pane` belongs to.
    pub fn narrowed_to(&self, pane: &Pane) -> Self {
        // A window is known by its name if that is what matched, since indexes shift when one is closed.
        let by_name = self.parts.get(1).is_some_and(|window| !window.matches(&pane.window_index));
        let words = [&pane.session, if by_name { &pane.window_name } else { &pane.window_index }, &pane.index];
        let words = &words[..self.parts.len()];
        let text = words.iter().zip(["=", ":", "."]).map(|(word, lead)| format!("{lead}{word}")).collect();
        Self { text, parts: words.iter().map(|word| Part::Exact((*word).clone())).collect() }
    }

    /// What to call its loop.
    pub fn label(&self) -> String {
        self.text.trim_start_matches('=').trim_end_matches(':').replace('%', "pane")
    }
}
