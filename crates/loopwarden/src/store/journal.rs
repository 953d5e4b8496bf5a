//! What happened, one JSON object a line, in numbered segments of which the oldest are dropped.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use loopwarden_core::base::name::LoopName;
use loopwarden_core::base::time::Wall;
use serde::Serialize;

use super::locks::{Permit, lock};
use super::{Store, append_whole, file_names, make_dir, open_in_new_dir, private};
use crate::sys;

const VERSION: u32 = 1;
const SEGMENT_SIZE: u64 = 4 << 20;
const SEGMENTS: u64 = 8;
/// Allocated ahead, so that a night on a full disk is still recorded.
const TAIL: u64 = 64 << 10;
const READ_BUFFER: usize = 64 << 10;

#[derive(Serialize)]
struct Line<'a, T> {
    v: u32,
    at: Wall,
    #[serde(rename = "loop")]
    name: &'a LoopName,
    #[serde(flatten)]
    event: &'a T,
}

/// One event as a line of the journal.
pub fn line(name: &LoopName, at: Wall, event: &impl Serialize) -> String {
    let line = Line { v: VERSION, at: at.whole(), name, event };
    serde_json::to_string(&line).map(|json| json + "\n").unwrap_or_default()
}

/// A writer that was killed, or ran out of room, may have left half a line.
fn ends_in_half_a_line(file: &File, size: u64) -> bool {
    let Some(end) = size.checked_sub(1) else { return false };
    let mut last = [0];
    file.read_exact_at(&mut last, end).is_ok() && last != *b"\n"
}

impl Store {
    fn segment(&self, number: u64) -> PathBuf {
        self.dir.join(format!("journal/events-{number:06}.jsonl"))
    }

    fn segments(&self) -> Vec<u64> {
        let number = |name: String| name.strip_prefix("events-")?.strip_suffix(".jsonl")?.parse().ok();
        let mut numbers: Vec<u64> = file_names(&self.dir.join("journal")).filter_map(number).collect();
        numbers.sort_unstable();
        numbers
    }

    pub(super) fn prepare_journal(&self) {
        let _ = self.append_to_journal("");
    }

    pub fn append_to_journal(&self, lines: &str) -> io::Result<()> {
        let _permit = Permit::take();
        let dir = self.open_journal_dir()?;
        lock(&dir)?;
        let file = self.open_current_segment()?;
        let size = file.metadata()?.len();
        let text = if ends_in_half_a_line(&file, size) { format!("\n{lines}") } else { lines.to_owned() };
        self.with_room(|| append_whole(&file, size, &text))?;
        sys::reserve_tail(&file, size + text.len() as u64, TAIL);
        Ok(())
    }

    fn open_journal_dir(&self) -> io::Result<File> {
        let path = self.dir.join("journal");
        if let Ok(dir) = File::open(&path) {
            return Ok(dir);
        }
        self.with_room(|| make_dir(&path))?;
        File::open(&path)
    }

    /// The newest segment. If that is full, it starts the next and drops the oldest.
    fn open_current_segment(&self) -> io::Result<File> {
        let segments = self.segments();
        let newest = segments.last().copied().unwrap_or(1);
        let mut options = private();
        options.read(true).append(true).create(true);
        let file = self.create(&self.segment(newest), &options)?;
        if file.metadata()?.len() < SEGMENT_SIZE {
            return Ok(file);
        }
        let next = newest + 1;
        // With no inode for a new segment, the old one grows a little longer.
        let Ok(next_file) = open_in_new_dir(&self.segment(next), &options) else { return Ok(file) };
        for old in segments.into_iter().filter(|number| number + SEGMENTS <= next) {
            let _ = fs::remove_file(self.segment(old));
        }
        Ok(next_file)
    }

    fn was_written_before(&self, segment: u64, time: Wall) -> bool {
        let modified = fs::metadata(self.segment(segment)).and_then(|file| file.modified());
        modified.is_ok_and(|modified| Wall::from(modified) < time)
    }

    /// Starts at the last segment that was complete at `since`, so it may also give older lines.
    pub fn journal_since(&self, since: Wall) -> Reader<'_> {
        let segments = self.segments();
        let start = segments.iter().take_while(|number| self.was_written_before(**number, since)).last();
        let has_lost_its_start = start.is_none() && segments.first().is_some_and(|first| *first > 1);
        Reader { store: self, segment: start.copied().unwrap_or(0), offset: 0, has_lost_its_start }
    }
}

/// A place in the journal.
pub struct Reader<'a> {
    store: &'a Store,
    segment: u64,
    offset: u64,
    pub has_lost_its_start: bool,
}

impl Reader<'_> {
    /// Gives each line that has been completed since the last call. A torn one is passed on as it is.
    pub fn read(&mut self, mut take: impl FnMut(&[u8])) {
        let segments = self.store.segments();
        let was_wiped = segments.last().is_none_or(|newest| *newest < self.segment);
        if was_wiped {
            self.go_to_start_of(0);
        }
        let first = self.segment;
        for number in segments.into_iter().filter(|number| *number >= first) {
            let Ok(file) = private().read(true).open(self.store.segment(number)) else { continue };
            if number != self.segment || file.metadata().is_ok_and(|file| file.len() < self.offset) {
                self.go_to_start_of(number);
            }
            self.read_rest_of(file, &mut take);
        }
    }

    fn go_to_start_of(&mut self, segment: u64) {
        self.segment = segment;
        self.offset = 0;
    }

    fn read_rest_of(&mut self, mut file: File, take: &mut impl FnMut(&[u8])) {
        let _ = file.seek(SeekFrom::Start(self.offset));
        let mut file = BufReader::with_capacity(READ_BUFFER, file);
        let mut buffer = Vec::new();
        while let Ok(length) = file.read_until(b'\n', &mut buffer)
            && let Some(line) = buffer.strip_suffix(b"\n")
        {
            self.offset += length as u64;
            take(line);
            buffer.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(reader: &mut Reader) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        reader.read(|line| lines.push(line.to_vec()));
        lines
    }

    #[test]
    fn a_reader_goes_on_where_it_stopped_across_segments() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().into());
        let mut reader = store.journal_since(Wall::EPOCH);
        for n in 0..10 {
            store.append_to_journal(&format!("{n}{}\n", " ".repeat(1 << 20))).unwrap();
            assert_eq!(lines(&mut reader).iter().map(|line| line[0] - b'0').collect::<Vec<_>>(), [n]);
        }
    }

    #[test]
    fn the_journal_drops_its_oldest_segments_and_keeps_the_order() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().into());
        for n in 0..45 {
            store.append_to_journal(&format!("{n:02}{}\n", " ".repeat(1 << 20))).unwrap();
        }
        let numbers: Vec<String> = lines(&mut store.journal_since(Wall::EPOCH))
            .iter()
            .map(|line| String::from_utf8_lossy(&line[..2]).into())
            .collect();
        assert_eq!(numbers, (16..45).map(|n| n.to_string()).collect::<Vec<_>>());
    }

    #[test]
    fn half_a_line_does_not_swallow_the_next() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path().into());
        store.append_to_journal("{\"torn").unwrap();
        store.append_to_journal("{}\n").unwrap();
        assert_eq!(lines(&mut store.journal_since(Wall::EPOCH)).last().unwrap(), b"{}");
    }
}
