//! Each target on its seeds, and on a few garbled ones. `scripts/fuzz` goes much further.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::project;

fn seeds(target: &str) -> Vec<Vec<u8>> {
    let seeds = fs::read_dir(format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    seeds.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
}

/// One of the target's seeds, with a few stretches replaced.
fn garbled(target: &str) -> impl Strategy<Value = Vec<u8>> {
    let awkward = [
        "",
        "0",
        "-1",
        "4294967295",
        "18446744073709551615",
        "1e308",
        "\n",
        "\x1b[",
        "é",
        "🦀",
        "\"",
        ": ",
        "[",
        "null",
    ];
    let piece =
        prop_oneof![4 => select(awkward.to_vec()).prop_map(Vec::from), 1 => prop::collection::vec(any::<u8>(), 0..4)];
    (select(seeds(target)), prop::collection::vec((any::<Index>(), 0..4usize, piece), 0..4)).prop_map(
        |(mut bytes, edits)| {
            for (at, length, piece) in edits {
                let start = at.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + length), piece);
            }
            bytes
        },
    )
}

/// A slow target gets only one in `slowness` of the cases that `PROPTEST_CASES` asks for.
fn holds(name: &str, target: fn(&[u8]), slowness: u32) {
    for seed in seeds(name) {
        target(&seed);
    }
    let usual = ProptestConfig::default();
    let config = ProptestConfig { cases: usual.cases / slowness, failure_persistence: None, ..usual };
    proptest!(config, |(bytes in garbled(name))| target(&bytes));
}

macro_rules! targets {
    ($($target:ident / $slowness:literal)*) => {
        $(#[test] fn $target() { holds(stringify!($target), super::$target, $slowness) })*
    };
}

targets! {
    screen / 4  times / 1  units / 1  hours / 1  config / 1  settings / 2  tasks / 1  backlog / 2
    client / 2  stream / 8  usage / 1  verify / 2  git / 4  record / 2  system / 2  trace / 16  state / 1
}

/// Otherwise the garbled ones would reach only the first parser on their way.
#[test]
fn the_seeds_of_projects_and_of_git_are_understood() {
    for seed in seeds("backlog") {
        assert!(project::open_tasks(&seed) > 0, "{}", String::from_utf8_lossy(&seed));
    }
    for seed in seeds("git") {
        assert!(!project::changes(&seed).files.is_empty(), "{}", String::from_utf8_lossy(&seed));
    }
}
