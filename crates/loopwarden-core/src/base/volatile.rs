//! The parts of a text that differ each time without saying anything new: ids, durations and timestamps.

use std::hash::Hasher as _;

use xxhash_rust::xxh3::Xxh3;

/// Of a longer text, this much of each end is read.
const READ_AT_EACH_END: usize = 16 << 10;
const SHORTEST_HEX_ID: usize = 7;
const SHORTEST_RANDOM_ID: usize = 16;
const SHORTEST_LABELLED_ID: usize = 6;
const UNITS_OF_TIME: &[&str] = &[
    "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "m", "min", "mins", "minute", "minutes", "h",
    "hr", "hrs", "hour", "hours",
];
/// The word after one of these is volatile, if it holds a digit.
const LABELS: &[&str] = &[
    "pid",
    "port",
    "elapsed",
    "duration",
    "durationms",
    "ms",
    "took",
    "uptime",
    "time",
    "timestamp",
    "seed",
    "attempt",
    "retry",
];

fn is_in(list: &[&str], word: &str) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit()) && word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
}

fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

/// Such as `1.2s`, `150ms` or `3m20s`.
fn is_duration(word: &str) -> bool {
    let mut units = word.split(|c: char| c.is_ascii_digit() || c == '.').filter(|unit| !unit.is_empty());
    word.starts_with(|c: char| c.is_ascii_digit()) && !is_number(word) && units.all(|unit| is_in(UNITS_OF_TIME, unit))
}

fn starts_like(word: &str, shape: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
    word.len() >= shape.len() && word.bytes().zip(shape.bytes()).all(fits)
}

/// A date, a time of day, or seconds or milliseconds since 1970.
fn is_timestamp(word: &str) -> bool {
    let whole_digits = word.bytes().take_while(u8::is_ascii_digit).count();
    let is_epoch = is_number(word) && word.starts_with('1') && [10, 13].contains(&whole_digits);
    is_epoch || ["0000-00-00", "00:00", "0:00"].iter().any(|shape| starts_like(word, shape))
}

/// A hash, an address, or something like `req_011CTq8Zk4vW2nXb9aLm`.
fn is_id(word: &str) -> bool {
    let is_random = |part: &str| {
        let part = part.strip_prefix("0x").unwrap_or(part);
        let is_hex = part.bytes().all(|byte| byte.is_ascii_hexdigit());
        let kind_changes =
            part.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        let is_mixed = kind_changes.count() >= if is_hex { 1 } else { 3 };
        is_mixed && part.len() >= if is_hex { SHORTEST_HEX_ID } else { SHORTEST_RANDOM_ID }
    };
    word.len() >= SHORTEST_HEX_ID && word.split(['_', '-', '.', ':']).any(is_random)
}

fn is_uuid(word: &str) -> bool {
    word.len() == 36 && word.bytes().filter(|byte| *byte == b'-').count() == 4
}

fn is_temporary_name(word: &str) -> bool {
    word.starts_with("tmp.") || word.starts_with(".tmp")
}

fn last_part(label: &str) -> &str {
    label.rsplit(['_', '-']).next().unwrap_or_default()
}

fn is_labelled_as_id(word: &str, label: &str) -> bool {
    word.len() >= SHORTEST_LABELLED_ID && (label.ends_with("Id") || last_part(label).eq_ignore_ascii_case("id"))
}

fn announces_time(label: &str) -> bool {
    label.ends_with("Ms") || is_in(LABELS, last_part(label))
}

/// `label` is the word before it.
fn is_volatile(word: &str, label: &str) -> bool {
    if is_uuid(word) || is_temporary_name(word) || is_labelled_as_id(word, label) {
        return true;
    }
    has_digit(word) && (is_duration(word) || is_timestamp(word) || is_id(word) || announces_time(label))
}

/// In JSON, `\n` ends a word as a line feed does.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split('\\').enumerate();
    let pieces = pieces.map(|(index, piece)| if index > 0 { piece.trim_start_matches(['n', 't', 'r']) } else { piece });
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ':');
    let words = pieces.flat_map(move |piece| piece.split(move |c| !is_in_word(c)));
    words
        .map(|word| word.trim_start_matches([':', '-']).trim_end_matches(['.', ':', '-']))
        .filter(|word| !word.is_empty())
}

/// The words of a text that are not volatile.
pub fn steady_words(text: &str) -> impl Iterator<Item = &str> {
    let mut words = words(text).peekable();
    let mut previous = "";
    std::iter::from_fn(move || {
        loop {
            let word = words.next()?;
            let label = std::mem::replace(&mut previous, word);
            let has_unit = is_number(word) && words.next_if(|unit| is_in(UNITS_OF_TIME, unit)).is_some();
            if !has_unit && !is_volatile(word, label) {
                return Some(word);
            }
        }
    })
}

fn ends_of(text: &str) -> [&str; 2] {
    if text.len() <= 2 * READ_AT_EACH_END {
        return [text, ""];
    }
    let head = &text[..text.floor_char_boundary(READ_AT_EACH_END)];
    [head, &text[text.ceil_char_boundary(text.len() - READ_AT_EACH_END)..]]
}

/// A number that is the same for two texts that differ only in what is volatile.
pub fn steady_digest(text: &str) -> u64 {
    let mut hasher = Xxh3::new();
    for word in ends_of(text).into_iter().flat_map(steady_words) {
        hasher.update(word.as_bytes());
        hasher.write_u8(b' ');
    }
    hasher.digest()
}
