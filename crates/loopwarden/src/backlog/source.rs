//! The file or directory that a format is to read.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use encoding_rs::UTF_8;
use encoding_rs::mem::decode_latin1;

use crate::probe::disk;
use crate::sys;
use crate::sys::file::{LARGEST_SOURCE, read_file};

pub struct Source {
    pub path: PathBuf,
    /// The path as tasks and warnings give it.
    pub shown: String,
    /// `None` for a directory.
    text: Option<String>,
}

impl Source {
    pub fn open(path: &Path, project: &Path) -> Result<Self> {
        let cannot_read = || format!("cannot read the tasks in {}", path.display());
        if let Some(reason) = disk::unreachable(path) {
            bail!("{}: {reason}", cannot_read());
        }
        sys::give_back_large_blocks();
        let text = if path.is_dir() { None } else { Some(read_file(path, LARGEST_SOURCE).with_context(cannot_read)?) };
        Ok(Self { path: path.into(), shown: show(path, project), text: text.map(decode) })
    }

    #[cfg(any(test, fuzzing))]
    pub fn of_text(path: &str, text: String) -> Self {
        Self { path: path.into(), shown: path.into(), text: Some(text) }
    }

    pub fn is_dir(&self) -> bool {
        self.text.is_none()
    }

    /// For telling a format by its shape. A directory has none.
    pub fn content(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// It fails for a directory, and for a file in the middle of a merge.
    pub fn text(&self) -> Result<&str> {
        let text = self.text.as_deref().with_context(|| format!("{} is a directory, and not a file", self.shown))?;
        if let Some(line) = conflict_in(text) {
            bail!("{}:{line}: {CONFLICT}", self.shown);
        }
        Ok(text)
    }

    /// For a file that no format recognises: whether that is because it is damaged.
    pub fn check_whole(&self) -> Result<()> {
        if !self.is_dir() {
            ensure!(!self.text()?.trim().is_empty(), "{}:1: the file is empty", self.shown);
        }
        Ok(())
    }
}

/// Within the project, where it is in it.
pub fn show(path: &Path, project: &Path) -> String {
    match path.strip_prefix(project) {
        Ok(within) if within != Path::new("") => within.to_string_lossy().into(),
        _ => path.to_string_lossy().into(),
    }
}

pub const CONFLICT: &str = "it has git's conflict markers; finish the merge";

/// The line of the first conflict marker that is not quoted in a code block.
pub fn conflict_in(text: &str) -> Option<usize> {
    let mut is_in_code = false;
    for (line, number) in text.lines().zip(1..) {
        is_in_code ^= line.starts_with("```");
        let after_marker = line.strip_prefix("<<<<<<<").or_else(|| line.strip_prefix(">>>>>>>"));
        if !is_in_code && after_marker.is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')) {
            return Some(number);
        }
    }
    None
}

pub fn read_text_file(path: &Path, limit: usize) -> io::Result<String> {
    read_file(path, limit).map(decode)
}

/// Text with `\n` line ends and no BOM, from UTF-8, UTF-16 or Latin-1.
pub fn decode(bytes: Vec<u8>) -> String {
    let mut text = String::from_utf8(bytes).unwrap_or_else(|error| decode_other(error.as_bytes()));
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
        text = text.replace('\r', "\n");
    }
    text
}

fn decode_other(bytes: &[u8]) -> String {
    let (text, encoding, _) = UTF_8.decode(bytes);
    if encoding != UTF_8 {
        return text.into();
    }
    // Byte by byte, so that one Latin-1 letter in a UTF-8 file changes no other line, and so no task's id.
    bytes.utf8_chunks().flat_map(|chunk| [chunk.valid().into(), decode_latin1(chunk.invalid())]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latin_1_letter_leaves_the_utf_8_around_it_alone() {
        assert_eq!(decode(b"- [\xe2\x9c\x93] caf\xe9".into()), "- [✓] café");
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let forms: [&[u8]; 5] =
            [b"\xc3\xa9\n", b"\xef\xbb\xbf\xc3\xa9\r\n", b"\xe9\r", b"\xff\xfe\xe9\0\n\0", b"\xfe\xff\0\xe9\0\n"];
        for bytes in forms {
            assert_eq!(decode(bytes.into()), "é\n", "{bytes:?}");
        }
    }
}
