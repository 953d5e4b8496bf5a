//! Keeping a list within a bound, when it is stored and when it is shown.

use std::collections::BTreeMap;

use super::time::Wall;

pub(crate) fn keep_last<T>(items: &mut Vec<T>, most: usize) {
    let excess = items.len().saturating_sub(most);
    items.drain(..excess);
}

pub(crate) fn keep_newest<T>(items: &mut BTreeMap<String, T>, most: usize, time_of: impl Fn(&T) -> Wall) {
    while items.len() > most {
        let oldest = items.iter().min_by_key(|(_, item)| time_of(item)).map(|(key, _)| key.clone());
        items.remove(&oldest.unwrap_or_default());
    }
}

/// Such as `a, b, and 3 more`.
pub(crate) fn name_first<T>(items: &[T], most: usize, separator: &str, name: impl Fn(&T) -> String) -> String {
    let mut names: Vec<String> = items.iter().take(most).map(name).collect();
    if items.len() > most {
        names.push(format!("and {} more", items.len() - most));
    }
    names.join(separator)
}

/// As one sentence. `None` if there are none.
pub(crate) fn join_clauses(clauses: impl Iterator<Item = String>) -> Option<String> {
    clauses.reduce(|sentence, clause| sentence + "; " + &clause)
}
