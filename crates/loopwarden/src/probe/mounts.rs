//! Which volume holds a path, found without touching one that could hang.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::sys::{self, Mount};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;
const MOST_PLAIN: usize = 32;
/// One reading of the table serves a whole `gate`, or a whole tick.
const FRESH_FOR: Duration = Duration::from_millis(100);

pub struct Mounts {
    table: Vec<Mount>,
    /// The paths that have been found to be no links. Those that we ask about have most of their parts in common.
    plain: Mutex<Vec<PathBuf>>,
}

impl Mounts {
    pub fn read() -> Arc<Self> {
        static LAST: Mutex<Option<(Instant, Arc<Mounts>)>> = Mutex::new(None);
        let mut last = sys::locked(&LAST);
        last.take_if(|(read, _)| read.elapsed() > FRESH_FOR);
        last.get_or_insert_with(|| (Instant::now(), Arc::new(Self { table: sys::mounts(), plain: Mutex::default() })))
            .1
            .clone()
    }

    /// The mount of a path that holds no links.
    pub fn of_real(&self, path: &Path) -> Option<&Mount> {
        self.table
            .iter()
            .filter(|mount| {
                path.as_os_str().as_encoded_bytes().starts_with(mount.point.as_os_str().as_encoded_bytes())
                    && path.starts_with(&mount.point)
            })
            .max_by_key(|mount| mount.point.as_os_str().len())
    }

    /// The mount of an absolute path. Links are followed only as far as the first mount that is not local.
    pub fn of(&self, path: &Path) -> Option<&Mount> {
        let mut real = PathBuf::from("/");
        let mut rest = path.to_path_buf();
        'resolve: for _ in 0..MOST_LINKS {
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                match part {
                    Component::ParentDir => drop(real.pop()),
                    part => real.push(part),
                }
                if self.of_real(&real).is_some_and(|mount| !mount.local) {
                    return self
                        .of_real(&real.join(parts.as_path()))
                        .filter(|mount| !mount.local)
                        .or(self.of_real(&real));
                }
                if matches!(part, Component::Normal(_))
                    && let Some(target) = self.link_target(&real)
                {
                    real.pop();
                    rest = target.join(parts.as_path());
                    continue 'resolve;
                }
            }
            break;
        }
        self.of_real(&real)
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let plain = || sys::locked(&self.plain);
        if plain().iter().any(|known| known.as_os_str() == path) {
            return None;
        }
        let target = fs::read_link(path).ok();
        if target.is_none() && plain().len() < MOST_PLAIN {
            plain().push(path.into());
        }
        target
    }

    pub fn is_mount_point(&self, path: &Path) -> bool {
        self.table.iter().any(|mount| mount.point == path)
    }
}
