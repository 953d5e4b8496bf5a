//! What can still be read of a config that does not load. It is for the controls, which run none of its commands.

use std::io::{self};
use std::path::Path;

use super::Config;
use super::read_layers;
use super::value::Layer;

/// Each fault costs a parse of the whole file.
const MOST_FAULTS: usize = 200;
const MISSPELT_ABOVE: f64 = 0.85;

#[derive(Default)]
pub struct Salvage {
    pub config: Config,
    /// A line that could not be read may have set `state_dir`.
    pub may_lack_state_dir: bool,
    /// A line that could not be read may have named a loop.
    pub may_lack_loop: bool,
}

impl Salvage {
    /// The project's file, if there is one, over the user's.
    pub fn of(project_file: Option<&Path>) -> Self {
        let mut salvage = Self::default();
        for (path, bytes) in read_layers(project_file) {
            salvage.add(&path, bytes);
        }
        // Pages for half a channel would wait for ever. The loop's supervisor has stored its own channels.
        if salvage.config.check_notify().is_err() {
            salvage.config.notify = None;
        }
        salvage
    }

    pub fn note_unread_file(&mut self) {
        self.may_lack_state_dir = true;
        self.may_lack_loop = true;
    }

    fn add(&mut self, path: &Path, bytes: io::Result<Vec<u8>>) {
        let Ok(bytes) = bytes else { return self.note_unread_file() };
        let text = String::from_utf8_lossy(&bytes);
        let Some((mut upper, lost_lines)) = parse_around_faults(&text) else { return self.note_unread_file() };
        if upper.state_dir.is_some() {
            self.may_lack_state_dir = false;
        }
        for line in lost_lines {
            self.may_lack_state_dir |= mentions(line, "state_dir");
            self.may_lack_loop |= mentions(line, "loop");
        }
        upper.anchor(path.parent().unwrap_or(Path::new("/")));
        upper.inherit(std::mem::take(&mut self.config));
        self.config = upper;
    }
}

/// The config without its faulty lines, and those lines, unless they only repeat one that was kept.
fn parse_around_faults(text: &str) -> Option<(Config, Vec<&str>)> {
    // Such a file is not UTF-8, and no line of it can be read.
    if text.contains('\0') {
        return None;
    }
    let mut kept: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    kept.retain(|line| !line.trim().is_empty());
    let mut lost = Vec::new();
    for _ in 0..MOST_FAULTS {
        let text = kept.join("\n");
        let error = match toml::from_str(&text) {
            Ok(config) => {
                lost.retain(|line| !kept.contains(line));
                return Some((config, lost));
            }
            Err(error) => error,
        };
        let before_fault = text.as_bytes().get(..error.span()?.start)?;
        let first = memchr::memchr_iter(b'\n', before_fault).count();
        let mut end = first + 1;
        // Without their header, the keys would fall into the table above.
        if is_header(kept.get(first)?) {
            end += kept[end..].iter().take_while(|line| !is_header(line)).count();
        }
        lost.extend(kept.drain(first..end));
    }
    None
}

fn is_header(line: &str) -> bool {
    line.trim_start().starts_with('[')
}

/// Whether the line's key or header has this word, perhaps misspelt.
fn mentions(line: &str, word: &str) -> bool {
    let before_value = line.split(['=', '#']).next().unwrap_or_default().to_lowercase();
    let mut words = before_value.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    words.any(|found| strsim::jaro_winkler(found, word) > MISSPELT_ABOVE)
}
