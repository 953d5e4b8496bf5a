//! The memory that is left to this process on Linux: the machine's, or less under a cgroup's limit.

use std::io;
use std::path::{Path, PathBuf};

use loopwarden_core::base::units::Bytes;
use loopwarden_core::gate::memory::MemoryReading;

use super::read_proc;

/// The files of one version of cgroups.
struct Version {
    /// As in the second field of /proc/self/cgroup.
    controller: &'static str,
    root: &'static str,
    /// At `memory.high` the kernel slows a process to a crawl, so that is a limit too.
    limits: &'static [&'static str],
    usage: &'static str,
    /// The lines of `memory.stat` that count cached files, which the kernel drops when it needs the room.
    cache: [&'static str; 2],
}

const VERSIONS: [Version; 2] = [
    Version {
        controller: "",
        root: "sys/fs/cgroup",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        cache: ["inactive_file", "active_file"],
    },
    Version {
        controller: "memory",
        root: "sys/fs/cgroup/memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        cache: ["total_inactive_file", "total_active_file"],
    },
];

pub fn memory() -> Result<MemoryReading, String> {
    memory_under(Path::new("/"))
}

/// What a process holds, with each shared page divided among those that share it.
pub fn proportional_memory(pid: u32) -> Option<Bytes> {
    let table = read_text(format!("/proc/{pid}/smaps_rollup")).ok()?;
    number_after("Pss:", &table).map(|kibibytes| Bytes(kibibytes << 10))
}

fn memory_under(root: &Path) -> Result<MemoryReading, String> {
    let table = read_text(root.join("proc/meminfo")).map_err(|error| format!("/proc/meminfo: {error}"))?;
    let bytes = |key| number_after(key, &table).map(|kibibytes| Bytes(kibibytes << 10));
    let (Some(available), Some(total)) = (bytes("MemAvailable:"), bytes("MemTotal:")) else {
        return Err("/proc/meminfo does not say how much is available".into());
    };
    let mut reading = MemoryReading { available, total, ..MemoryReading::default() };
    let groups = read_text(root.join("proc/self/cgroup")).unwrap_or_default();
    for version in &VERSIONS {
        for (available, limit) in version.directories(root, &groups).iter().filter_map(|dir| version.room_in(dir)) {
            reading.is_of_cgroup |= available < reading.available;
            reading.available = reading.available.min(available);
            reading.total = reading.total.min(limit);
        }
    }
    Ok(reading)
}

fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&read_proc(path)?).into())
}

fn number_after(key: &str, table: &str) -> Option<u64> {
    let mut words = table.split_ascii_whitespace().skip_while(|word| *word != key);
    words.nth(1)?.parse().ok()
}

impl Version {
    /// Our group and those above it. A container has only its own, at the root.
    fn directories(&self, root: &Path, groups: &str) -> Vec<PathBuf> {
        let own_group = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            controllers.split(',').any(|name| name == self.controller).then(|| Path::new(path.trim_start_matches('/')))
        });
        own_group.into_iter().flat_map(Path::ancestors).map(|group| root.join(self.root).join(group)).collect()
    }

    /// What is available, and the limit. `None` for a group that has no limit.
    fn room_in(&self, dir: &Path) -> Option<(Bytes, Bytes)> {
        let number = |file: &str| read_text(dir.join(file)).ok()?.trim().parse::<u64>().ok();
        let limit = self.limits.iter().filter_map(|file| number(file)).min()?;
        let stat = read_text(dir.join("memory.stat")).unwrap_or_default();
        let cache = self.cache.iter().filter_map(|key| number_after(key, &stat)).fold(0, u64::saturating_add);
        let used = number(self.usage)?.saturating_sub(cache);
        Some((Bytes(limit.saturating_sub(used)), Bytes(limit)))
    }
}

/// `bytes` holds the files one after the other, with a NUL between them.
#[cfg(any(test, fuzzing))]
pub fn read_as_every_file(bytes: &[u8], root: &Path) {
    use std::fs;

    let mut paths = vec![root.join("proc/meminfo"), root.join("proc/self/cgroup")];
    for version in &VERSIONS {
        let files = version.limits.iter().chain([&version.usage, &"memory.stat"]);
        paths.extend(files.map(|file| root.join(version.root).join(file)));
    }
    for (path, content) in paths.iter().zip(bytes.split(|byte| *byte == 0)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let _ = memory_under(root);
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read(files: &[(&str, &str)]) -> (u64, u64, bool) {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in
            [("proc/meminfo", "MemTotal: 8 kB\nMemFree: 1 kB\nMemAvailable: 4 kB\n")].iter().chain(files)
        {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let reading = memory_under(root.path()).unwrap();
        (reading.available.0, reading.total.0, reading.is_of_cgroup)
    }

    #[test]
    fn the_tightest_limit_above_us_counts_less_what_is_only_cached() {
        assert_eq!(read(&[]), (4096, 8192, false));
        let nested = [
            ("proc/self/cgroup", "0::/night/loop\n"),
            ("sys/fs/cgroup/night/loop/memory.max", "max\n"),
            ("sys/fs/cgroup/night/loop/memory.current", "900\n"),
            ("sys/fs/cgroup/night/memory.max", "3000\n"),
            ("sys/fs/cgroup/night/memory.current", "2900\n"),
            ("sys/fs/cgroup/night/memory.stat", "anon 2000\ninactive_file 600\nactive_file 300\n"),
        ];
        assert_eq!(read(&nested), (1000, 3000, true));
    }

    #[test]
    fn counts_of_cached_files_that_overflow_leave_the_whole_limit() {
        let files = [
            ("proc/self/cgroup", "0::/\n"),
            ("sys/fs/cgroup/memory.max", "3000\n"),
            ("sys/fs/cgroup/memory.current", "2900\n"),
            ("sys/fs/cgroup/memory.stat", "inactive_file 18446744073709551615\nactive_file 1\n"),
        ];
        assert_eq!(read(&files), (3000, 3000, true));
    }

    #[test]
    fn a_container_of_the_first_version_finds_its_group_at_the_root() {
        let container = |limit| {
            read(&[
                ("proc/self/cgroup", "5:cpu:/docker/1\n4:memory:/docker/1\n"),
                ("sys/fs/cgroup/memory/memory.limit_in_bytes", limit),
                ("sys/fs/cgroup/memory/memory.usage_in_bytes", "1500\n"),
            ])
        };
        assert_eq!(container("2000\n"), (500, 2000, true));
        assert_eq!(container("9223372036854771712\n"), (4096, 8192, false));
    }
}
