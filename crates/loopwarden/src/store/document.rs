//! One JSON value in a file that survives `kill -9` and a full disk.
//!
//! The file is allocated in advance and only ever overwritten, which needs no new block and no new inode. It starts
//! with two headers, each of which points to one version of the value. A save writes the new version where it
//! overlaps nothing current, and only then overwrites the older header.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::locks::{Permit, lock};
use super::{Store, make_dir, private};

const MAGIC: &str = "loopwarden-state";
const VERSION: u64 = 1;
/// A sector each, so that losing power tears one at most.
const HEADER: u64 = 512;
/// The rest of the sector is padding.
const LONGEST_HEADER: usize = 128;
const DATA: u64 = 2 * HEADER;
const SMALLEST_FILE: u64 = 16 << 10;
const LARGEST_VALUE: u64 = 16 << 20;
/// Two versions and the gap between them take three lengths. The fourth is room to grow on a full disk.
const LENGTHS_IN_FILE: u64 = 4;
const BLOCK: u64 = 4096;

/// The one failure that is not worked around.
#[derive(Debug, thiserror::Error)]
#[error("{} was written by a newer loopwarden (format {found}; this one reads {VERSION}); upgrade, or use another --state-dir", path.display())]
pub struct Newer {
    path: PathBuf,
    found: u64,
}

struct NewerVersion(u64);

/// It points to one version of the value, and tells that from any other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Header {
    serial: u64,
    offset: u64,
    length: u64,
    sum: u64,
}

impl Header {
    fn describing(value: &[u8], serial: u64, offset: u64) -> Self {
        Self { serial, offset, length: value.len() as u64, sum: xxh3_64_with_seed(value, serial) }
    }

    fn encode(self) -> String {
        let Self { serial, offset, length, sum } = self;
        let line = format!("{MAGIC} {VERSION} {serial} {offset} {length} {sum}");
        [&line, &" ".repeat(HEADER as usize - 1 - line.len()), "\n"].concat()
    }

    /// `None` if it is damaged.
    fn decode(sector: &[u8]) -> Result<Option<Self>, NewerVersion> {
        let line = String::from_utf8_lossy(&sector[..LONGEST_HEADER]);
        let Some(rest) = line.strip_prefix(MAGIC) else { return Ok(None) };
        let numbers: Vec<u64> = rest.split_ascii_whitespace().map_while(|word| word.parse().ok()).collect();
        match numbers[..] {
            [version, ..] if version > VERSION => Err(NewerVersion(version)),
            [VERSION, serial, offset, length, sum]
                if length <= LARGEST_VALUE && offset <= LENGTHS_IN_FILE * LARGEST_VALUE =>
            {
                Ok(Some(Self { serial, offset, length, sum }))
            }
            _ => Ok(None),
        }
    }

    /// Where `length` bytes go without touching this version: before it if they fit, else after it.
    fn free_offset(self, length: u64) -> u64 {
        if DATA + length <= self.offset {
            return DATA;
        }
        (self.offset + self.length).max(DATA).next_multiple_of(HEADER)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Update,
}

/// An open document. It is locked until it is dropped or released.
pub struct Document<'a> {
    store: &'a Store,
    path: &'a Path,
    /// Or why it cannot be saved.
    file: io::Result<File>,
    current: Header,
    stored: Vec<u8>,
    /// What was wrong with the file. The value is then the newest that could be read, or the default.
    pub damage: Option<String>,
    /// That is only that it could not be opened. It may well be sound.
    pub is_unreadable: bool,
    /// Last, so that it is dropped after the file.
    _permit: Permit,
}

impl Store {
    /// Opens a document and reads its value. Whatever is wrong with the file, there is one.
    pub fn open<'a, T: DeserializeOwned + Default>(
        &'a self,
        path: &'a Path,
        access: Access,
    ) -> Result<(Document<'a>, T), Newer> {
        let (document, value) = self.reopen(path, access, None)?;
        Ok((document, value.unwrap_or_default()))
    }

    /// Likewise, but the value is `None` if it is still the `known` version, which is then only checked for damage.
    pub fn reopen<'a, T: DeserializeOwned + Default>(
        &'a self,
        path: &'a Path,
        access: Access,
        known: Option<Header>,
    ) -> Result<(Document<'a>, Option<T>), Newer> {
        let permit = Permit::take();
        let writable = match access {
            Access::Update => self.open_for_update(path),
            Access::Read => Err(ErrorKind::Unsupported.into()),
        };
        let mut document = Document {
            store: self,
            path,
            file: writable,
            current: Header::default(),
            stored: Vec::new(),
            damage: None,
            is_unreadable: false,
            _permit: permit,
        };
        let loaded = match &document.file {
            Ok(file) => load(file, known),
            Err(_) => match open_read_only(path, access) {
                Ok(file) => load(&file, known),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                    return Ok((document, Some(T::default())));
                }
                Err(error) => {
                    document.is_unreadable = true;
                    document.damage = Some(format!("cannot read {}: {error}", path.display()));
                    return Ok((document, Some(T::default())));
                }
            },
        };
        let loaded = loaded.map_err(|NewerVersion(found)| Newer { path: path.into(), found })?;
        document.current = loaded.current;
        document.stored = loaded.stored;
        if !loaded.is_intact {
            let damage = match document.set_aside() {
                Some(copy) => format!("{} is damaged; it has been set aside as {}", path.display(), copy.display()),
                None => format!("{} is damaged", path.display()),
            };
            document.damage = Some(damage);
        }
        Ok((document, loaded.value))
    }

    /// The value as it is now, or the default.
    pub fn peek<T: DeserializeOwned + Default>(&self, path: &Path) -> T {
        self.open(path, Access::Read).map(|(_, value)| value).unwrap_or_default()
    }

    fn open_for_update(&self, path: &Path) -> io::Result<File> {
        let file = self.open_or_create(path)?;
        lock(&file)?;
        Ok(file)
    }

    fn open_or_create(&self, path: &Path) -> io::Result<File> {
        let open = || private().read(true).write(true).open(path);
        match open() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.with_room(|| create(path))?;
                self.prepare_journal();
                self.refill();
                open()
            }
            result => result,
        }
    }
}

fn open_read_only(path: &Path, access: Access) -> io::Result<File> {
    let file = private().read(true).open(path)?;
    if access == Access::Read {
        // Without the lock a reading may be torn, but the checksum will say so.
        let _ = lock(&file);
    }
    Ok(file)
}

/// The file appears whole or not at all, so an empty or short one is always damage.
fn create(path: &Path) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    make_dir(dir)?;
    let dir = File::open(dir)?;
    lock(&dir)?;
    if fs::symlink_metadata(path).is_ok() {
        return Ok(());
    }
    let draft = path.with_extension("new");
    let created = write_blank(&draft).and_then(|()| fs::rename(&draft, path));
    if created.is_err() {
        let _ = fs::remove_file(&draft);
    }
    created
}

fn write_blank(path: &Path) -> io::Result<()> {
    let mut content = Header::describing(&[], 0, DATA).encode().repeat(2).into_bytes();
    content.resize(SMALLEST_FILE as usize, b' ');
    let mut file = private().write(true).create(true).truncate(true).open(path)?;
    file.write_all(&content)
}

struct Loaded<T> {
    current: Header,
    stored: Vec<u8>,
    value: Option<T>,
    is_intact: bool,
}

/// The newest version that can be read, or else the default.
fn load<T: DeserializeOwned + Default>(file: &File, known: Option<Header>) -> Result<Loaded<T>, NewerVersion> {
    let headers = read_headers(file)?;
    let has_both_headers = headers.len() == 2;
    for (age, &current) in headers.iter().enumerate() {
        if let Some(stored) = read_version(file, current)
            && let Ok(value) = if known == Some(current) { Ok(None) } else { parse(&stored).map(Some) }
        {
            return Ok(Loaded { current, stored, value, is_intact: age == 0 && has_both_headers });
        }
    }
    Ok(Loaded { current: Header::default(), stored: Vec::new(), value: Some(T::default()), is_intact: false })
}

/// Those that are not damaged, newest first.
fn read_headers(file: &File) -> Result<Vec<Header>, NewerVersion> {
    let mut sectors = [0; DATA as usize];
    let _ = file.read_at(&mut sectors, 0);
    let mut headers = Vec::new();
    for sector in sectors.chunks(HEADER as usize) {
        if let Some(header) = Header::decode(sector)? {
            headers.push(header);
        }
    }
    headers.sort_by_key(|header| Reverse(header.serial));
    Ok(headers)
}

fn read_version(file: &File, header: Header) -> Option<Vec<u8>> {
    let mut stored = vec![0; header.length as usize];
    file.read_exact_at(&mut stored, header.offset).ok()?;
    let has_right_sum = xxh3_64_with_seed(&stored, header.serial) == header.sum;
    has_right_sum.then_some(stored)
}

fn parse<T: DeserializeOwned + Default>(stored: &[u8]) -> serde_json::Result<T> {
    if stored.is_empty() { Ok(T::default()) } else { serde_json::from_slice(stored) }
}

/// Grows the file, if it can, so that the next saves of about this `length` need no new block.
fn allocate_ahead(file: &File, length: u64) {
    let Ok(metadata) = file.metadata() else { return };
    let size = metadata.len();
    let wanted = (DATA + LENGTHS_IN_FILE * length).max(SMALLEST_FILE).next_multiple_of(BLOCK);
    if size < wanted {
        let padding = vec![b' '; (wanted - size) as usize];
        let _ = file.write_all_at(&padding, size);
    }
}

impl Document<'_> {
    /// Keeps a copy for whoever wants to know what happened. The file itself stays, since others wait on its lock.
    fn set_aside(&self) -> Option<PathBuf> {
        let file = self.file.as_ref().ok()?;
        if file.metadata().ok()?.len() > LARGEST_VALUE {
            return None;
        }
        let copy = self.path.with_extension("damaged");
        self.store.with_room(|| fs::copy(self.path, &copy)).ok()?;
        Some(copy)
    }

    pub fn version(&self) -> Header {
        self.current
    }

    /// Why a save is bound to fail, if it is.
    pub fn why_unsavable(&self) -> Option<String> {
        let error = self.file.as_ref().err()?;
        Some(format!("cannot save {}: {error}", self.path.display()))
    }

    pub fn save(&mut self, value: &impl Serialize) -> io::Result<()> {
        let file = self.file.as_ref().map_err(|error| io::Error::new(error.kind(), error.to_string()))?;
        let mut bytes = Vec::with_capacity(2 * self.stored.len());
        serde_json::to_writer(&mut bytes, value)?;
        if bytes == self.stored && self.damage.is_none() {
            return Ok(());
        }
        let length = bytes.len() as u64;
        if length > LARGEST_VALUE {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let offset = self.current.free_offset(length);
        let next = Header::describing(&bytes, self.current.serial.wrapping_add(1), offset);
        self.store.with_room(|| {
            file.write_all_at(&bytes, offset)?;
            self.write_header(file, next)
        })?;
        allocate_ahead(file, length);
        self.current = next;
        self.stored = bytes;
        self.damage = None;
        Ok(())
    }

    /// Over the older header, or over both if the file is damaged.
    fn write_header(&self, file: &File, header: Header) -> io::Result<()> {
        let sector = header.encode();
        if self.damage.is_some() {
            file.write_all_at(sector.repeat(2).as_bytes(), 0)
        } else {
            file.write_all_at(sector.as_bytes(), header.serial % 2 * HEADER)
        }
    }

    /// Lets others in. The file is returned for a sync, which is too slow to do under the lock.
    pub fn release(self) -> Option<File> {
        let file = self.file.ok()?;
        let _ = file.unlock();
        Some(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(store: &Store, path: &Path, text: &str) -> (String, Option<String>) {
        let (mut document, before) = store.open::<String>(path, Access::Update).unwrap();
        let damage = document.damage.clone();
        document.save(&text).unwrap();
        (before, damage)
    }

    #[test]
    fn values_of_any_size_follow_each_other_intact() {
        let dir = tempfile::tempdir().unwrap();
        let (store, path) = (Store::at(dir.path().into()), dir.path().join("a.state"));
        let mut last = String::new();
        for (n, size) in [10, 600, 20, 40_000, 39_000, 5, 90_000, 1, 511, 512, 513].into_iter().enumerate() {
            let text = n.to_string().repeat(size);
            assert_eq!(update(&store, &path, &text), (last, None));
            last = text;
        }
    }

    #[test]
    fn a_save_that_dies_before_its_header_leaves_the_last_value() {
        let dir = tempfile::tempdir().unwrap();
        let (store, path) = (Store::at(dir.path().into()), dir.path().join("a.state"));
        for size in [10, 3000, 20, 9000, 8000, 30] {
            let kept = "k".repeat(size);
            update(&store, &path, &kept);
            let headers = fs::read(&path).unwrap()[..DATA as usize].to_vec();
            update(&store, &path, &"x".repeat(size * 2));
            File::options().write(true).open(&path).unwrap().write_all(&headers).unwrap();
            assert_eq!(update(&store, &path, "next"), (kept, None));
        }
    }

    #[test]
    fn a_flipped_byte_in_the_newest_value_is_damage_even_though_an_older_one_reads() {
        let dir = tempfile::tempdir().unwrap();
        let (store, path) = (Store::at(dir.path().into()), dir.path().join("a.state"));
        update(&store, &path, "older");
        update(&store, &path, "newer");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace("newer", "nexer")).unwrap();

        let (value, damage) = update(&store, &path, "mended");
        assert_eq!(value, "older");
        assert!(damage.unwrap().contains("a.damaged"));
        assert_eq!(update(&store, &path, "again"), ("mended".into(), None));
    }
}
