//! The file that an agent leaves for its successor.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use loopwarden_core::base::name::LoopName;

use super::{Store, private};
use crate::sys::file::read_at_most;

const LARGEST: usize = 1 << 20;

impl Store {
    /// The parked one, and the one that was last handed over.
    pub(super) fn handoffs(&self, name: &LoopName) -> [PathBuf; 2] {
        ["", ".taken"].map(|suffix| self.dir.join(format!("{name}-handoff{suffix}")))
    }

    pub fn park_handoff(&self, name: &LoopName, source: &Path) -> io::Result<()> {
        let text = read_at_most(File::open(source)?, LARGEST)?;
        let [parked, _] = self.handoffs(name);
        self.with_room(|| {
            let mut file = self.create(&parked, private().write(true).create(true).truncate(true))?;
            file.write_all(&text)
        })
    }

    /// Hands over the parked file, once. It stays readable until the next is taken.
    pub fn take_handoff(&self, name: &LoopName) -> Option<PathBuf> {
        let [parked, taken] = self.handoffs(name);
        fs::rename(parked, &taken).ok()?;
        Some(taken)
    }
}
