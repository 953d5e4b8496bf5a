//! Which panes a target means.
//!
//! tmux's own matching is by prefix, so `agent1` would quietly become `agent10`. We match against the listing.

use super::Pane;
use crate::config::target::{Part, Target};

impl Target {
    pub fn matches(&self, pane: &Pane) -> bool {
        match &self.parts[..] {
            [Part::Exact(id)] if id.starts_with('%') => id[1..].parse() == Ok(pane.id),
            [session, rest @ ..] => {
                let is_its_window =
                    |window: &Part| window.matches(&pane.window_index) || window.matches(&pane.window_name);
                session.matches(&pane.session)
                    && rest.first().is_none_or(is_its_window)
                    && rest.get(1).is_none_or(|index| index.matches(&pane.index))
            }
            [] => false,
        }
    }

    /// The one pane that is meant. The `pinned` one stays while it matches, so opening a second pane changes nothing.
    pub fn resolve<'a>(&self, panes: &'a [Pane], pinned: Option<u32>) -> Option<&'a Pane> {
        let by_activity = |pane: &&Pane| (!pane.is_window_active, !pane.is_active);
        let still_pinned = panes.iter().filter(|pane| Some(pane.id) == pinned && self.matches(pane));
        let any_match = || panes.iter().filter(|pane| self.matches(pane)).min_by_key(by_activity);
        still_pinned.min_by_key(by_activity).or_else(any_match)
    }

    /// The exact target, as deep as this one, that `pane` belongs to.
    pub fn narrowed_to(&self, pane: &Pane) -> Self {
        // A window is known by its name if that is what matched, since indexes shift when one is closed.
        let is_by_name = self.parts.get(1).is_some_and(|window| !window.matches(&pane.window_index));
        let window = if is_by_name { &pane.window_name } else { &pane.window_index };
        let words = [&pane.session, window, &pane.index];
        let words = &words[..self.parts.len()];
        let text = words.iter().zip(["=", ":", "."]).map(|(word, lead)| format!("{lead}{word}")).collect();
        Self { text, parts: words.iter().map(|word| Part::Exact((*word).clone())).collect() }
    }
}
