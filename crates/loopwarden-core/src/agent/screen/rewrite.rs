//! Lines that are drawn over one another: a spinner of random letters, or jokes and tips that rotate.
//!
//! Real output stays, and is pushed up by what follows. These lines vanish, and others take their place.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use super::content::{Row, squeeze};
use crate::base::text::excerpt;

/// How far up such a line can be.
const LAST_ROWS: usize = 6;
/// If more lines than this vanish at once, the screen has scrolled or been cleared.
const MOST_REWRITTEN: usize = 3;
const LONGEST_KEPT: usize = 160;
/// Fewer letters than this turn up in another line by chance.
const SHORTEST_STEM: usize = 4;
/// This much of one line's end within the next shows text that runs through a window.
const OVERLAP: usize = 12;
/// In `Checking the lexer`, no more words than this name what is being worked on.
const WORDS_IN_SUBJECT: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rewrites {
    /// The last rows of the last screen.
    last_rows: Vec<String>,
    /// How many lines are being drawn over. It is zero until that has been seen once, and after any news.
    height: usize,
    /// The last change only replaced some of the last rows, or took them away.
    is_in_place: bool,
}

impl Rewrites {
    pub fn is_only_change(&self) -> bool {
        self.is_in_place
    }

    /// Takes in a screen's rows, and says which of the `unseen` ones will probably vanish too. One that stays is still
    /// unseen on the next screen, and is news once another stands beneath it.
    pub fn sift(&mut self, rows: &[Row], unseen: &[usize]) -> Vec<usize> {
        let first_of_last = rows.len().saturating_sub(LAST_ROWS);
        let now: Vec<String> = rows[first_of_last..].iter().map(|row| excerpt(&row.text, LONGEST_KEPT)).collect();
        let before = std::mem::replace(&mut self.last_rows, now);
        let vanished = count_vanished(&before, rows);
        let vanished = if vanished <= MOST_REWRITTEN { vanished } else { 0 };
        self.is_in_place = is_in_place(&before, &self.last_rows);

        let may_pass = |at: &usize| {
            let is_last = *at >= first_of_last && !rows[*at].is_settled;
            is_last && !before.iter().any(|earlier| advances(earlier, &self.last_rows[at - first_of_last]))
        };
        let candidates: Vec<usize> = unseen.iter().rev().copied().filter(may_pass).collect();
        let height = if self.height == 0 { 0 } else { self.height.max(vanished) };
        let passing: Vec<usize> = candidates.iter().copied().take(height).collect();
        if passing.len() == unseen.len() {
            self.height = height;
        } else {
            let has_replaced = candidates.len() == unseen.len() && unseen.len() <= vanished;
            self.height = if has_replaced { vanished } else { 0 };
        }
        passing
    }
}

/// A line that has only been wrapped anew is still there.
fn count_vanished(before: &[String], rows: &[Row]) -> usize {
    let shown = LazyCell::new(|| rows.iter().map(|row| squeeze(&row.text)).collect::<String>());
    let is_shown = |text: &String| rows.iter().any(|row| row.text == *text) || shown.contains(&squeeze(text));
    before.iter().filter(|text| !is_shown(text)).count()
}

/// Whether nothing has scrolled or been added.
fn is_in_place(before: &[String], now: &[String]) -> bool {
    let changed = before.iter().zip(now).filter(|(before, now)| before != now).count();
    let has_shrunk = now.len() < before.len();
    has_shrunk || before.len() == now.len() && changed == 1 && now.len() > 1
}

/// Whether a line carries on from an earlier one: it is longer, or its number or its subject has moved.
fn advances(earlier: &str, line: &str) -> bool {
    let (old, new) = (squeeze(earlier), squeeze(line));
    if old == new {
        return false;
    }
    let has_grown = old.len() >= SHORTEST_STEM && new.starts_with(&old);
    let old_end = &old[old.floor_char_boundary(old.len().saturating_sub(OVERLAP))..];
    let runs_through = old_end.len() >= OVERLAP && new.contains(old_end) && !new.ends_with(old_end);
    let has_other_number = old.chars().filter(|c| !c.is_numeric()).eq(new.chars().filter(|c| !c.is_numeric()));
    let measures = |text: &str| text.split(' ').any(is_count_or_path);
    has_grown
        || runs_through
        || has_other_number
        || measures(earlier) && measures(line)
        || has_other_subject(earlier, line)
}

/// Such as `[12/900]`, `45%` or `src/lex.c`.
fn is_count_or_path(word: &str) -> bool {
    let word = word.trim_matches(['[', ']', '(', ')', ',', ':', '.']);
    let is_percentage = word.strip_suffix('%').is_some_and(|number| number.parse::<f64>().is_ok());
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    is_percentage || is_plain && word.trim_start_matches('/').contains(['/', '.'])
}

/// The same verb with another subject. Random letters keep their width.
fn has_other_subject(earlier: &str, line: &str) -> bool {
    let words = |text: &str| text.split(' ').map(squeeze).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    let (old, new) = (words(earlier), words(line));
    let other_words = new.iter().filter(|word| !old.contains(word)).count();
    let has_other_width = earlier.chars().count() != line.chars().count();
    old.first() == new.first() && other_words <= WORDS_IN_SUBJECT && has_other_width
}
