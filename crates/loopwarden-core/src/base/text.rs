//! Making somebody else's text safe to show and to store.

use std::iter::Peekable;
use std::str::Chars;

const MOST_LISTED: usize = 6;
const LONGEST_LISTED: usize = 100;

/// `text` on one line of at most `limit` characters, without anything that a terminal would obey.
pub fn excerpt(text: &str, limit: usize) -> String {
    let plain = plain(text);
    let mut words = plain.split_whitespace();
    let mut line = String::with_capacity(plain.len());
    line.push_str(words.next().unwrap_or_default());
    for word in words {
        line.push(' ');
        line.push_str(word);
    }
    if line.len() > limit
        && let Some((cut, _)) = line.char_indices().nth(limit)
    {
        line.truncate(cut);
        line.pop();
        line.push('…');
    }
    line
}

/// `text` without escape sequences, controls or direction overrides. Line feeds and tabs stay.
pub fn plain(text: &str) -> String {
    let is_harmless = |c: char| c == '\n' || !c.is_control() && !is_separator(c) && !is_direction_override(c);
    if text.chars().all(is_harmless) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => skip_escape_sequence(&mut chars),
            '\n' | '\t' => out.push(c),
            c if is_separator(c) => out.push(' '),
            c if c.is_control() || is_direction_override(c) => {}
            c => out.push(c),
        }
    }
    out
}

/// Of lines or of paragraphs.
fn is_separator(c: char) -> bool {
    matches!(c, '\u{2028}' | '\u{2029}')
}

fn is_direction_override(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Skips what follows an ESC: a control sequence, a command such as a title, or the end of such a command.
fn skip_escape_sequence(chars: &mut Peekable<Chars>) {
    match chars.next_if(|c| matches!(c, '[' | ']' | '\\')) {
        Some('[') => {
            while chars.next_if(|c| (' '..='?').contains(c)).is_some() {}
            chars.next_if(|c| ('@'..='~').contains(c));
        }
        Some(']') => while chars.next_if(|c| !c.is_control()).is_some() {},
        _ => {}
    }
}

/// The start of `text` whose characters are all `is_part`, and the rest.
pub(super) fn split_while(text: &str, is_part: impl Fn(char) -> bool) -> (&str, &str) {
    let end = text.find(|c| !is_part(c)).unwrap_or(text.len());
    text.split_at(end)
}

/// `1 task`, `3 tasks`.
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    match n.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        n => format!("{n} {noun}s"),
    }
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: &[impl AsRef<str>]) -> String {
    let shown: Vec<String> =
        items.iter().take(MOST_LISTED).map(|item| excerpt(item.as_ref(), LONGEST_LISTED)).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{}, and {more} more", shown.join(", ")),
    }
}

/// `word` as a shell must be given it.
pub fn quoted(word: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "%+,-./:@_".contains(c);
    if !word.is_empty() && word.chars().all(is_safe) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// How the keys of some well-known services begin.
const KEY_PREFIXES: &str =
    "sk- sk_ rk_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xox xapp- AKIA ASIA AIza eyJ tk_ hf_ npm_";
const SHORTEST_KEY: usize = 24;
const SHORTEST_PREFIXED_KEY: usize = 12;
/// A long word with this many digits is taken for a key.
const KEY_DIGITS: usize = 3;
const SHORTEST_VALUE_AFTER_COLON: usize = 6;
const MASK: &str = "***";

fn looks_like_a_key(word: &str) -> bool {
    let length = word.len();
    if length < SHORTEST_PREFIXED_KEY {
        return false;
    }
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let capitals = word.bytes().filter(u8::is_ascii_uppercase).count();
    let has_mixed_case = (length / 3..length - length / 4).contains(&capitals);
    if length >= SHORTEST_KEY && (digits >= KEY_DIGITS || has_mixed_case) {
        return true;
    }
    digits + capitals > 0 && KEY_PREFIXES.split(' ').any(|prefix| word.starts_with(prefix))
}

/// `text` without the `known` secrets, nor anything that looks like a key or is assigned to a name that suggests one.
pub fn mask(text: &str, known: &[String]) -> String {
    let mut text = text.to_owned();
    for secret in known {
        text = text.replace(secret.as_str(), MASK);
    }
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '+');
    let mut out = String::new();
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let (word, after_word) = split_while(rest, is_in_word);
        let (gap, after_gap) = split_while(after_word, |c| !is_in_word(c));
        out += if looks_like_a_key(word) { MASK } else { word };
        out += gap;
        let hidden = secret_length(word, gap, after_gap);
        if hidden > 0 {
            out += MASK;
        }
        rest = &after_gap[hidden..];
    }
    out
}

/// How many bytes at the start of `rest` are secret, to judge by the `word` and the `gap` before it.
fn secret_length(word: &str, gap: &str, rest: &str) -> usize {
    let (value, _) = split_while(rest, |c| !c.is_whitespace() && !"\"'&;,".contains(c));
    if gap == "://" {
        let (authority, _) = split_while(value, |c| c != '/');
        return authority.rfind('@').unwrap_or(0);
    }
    let is_secret = match gap.trim_matches([' ', '"', '\'']) {
        "=" => names_secret(word),
        // After a colon comes prose as often as a value, as in "auth: failed".
        ":" => {
            let has_digit = value.contains(|c: char| c.is_ascii_digit());
            has_digit && value.len() >= SHORTEST_VALUE_AFTER_COLON && names_secret(word)
        }
        "" => word == "Bearer",
        _ => false,
    };
    if is_secret { value.len() } else { 0 }
}

pub fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH"].iter().any(|sign| name.contains(sign))
}
