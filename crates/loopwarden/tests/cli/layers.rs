//! Folders are layers: each imports only those below it. docs/architecture.md says what each is for.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down.
const CORE: &str = "machine warden run step status state iteration review watchdog gate alert select agent base";
const SHELL: &str =
    "fuzz cli setup serve command drive notify claims backlog view record act context probe store config sys";

fn source_dir(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src")
}

/// Each file's path within `src`, and its code without comments.
fn sources(package: &str) -> Vec<(PathBuf, String)> {
    let root = source_dir(package);
    let mut sources = Vec::new();
    for file in glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()))).unwrap() {
        let file = file.unwrap();
        let text = fs::read_to_string(&file).unwrap();
        let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        sources.push((file.strip_prefix(&root).unwrap().into(), code.join("\n")));
    }
    assert!(sources.len() > 20, "{}", root.display());
    sources
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first name of each path in `a::b` or `{a::b, c::{d, e}}`.
fn first_names(path: &str) -> Vec<&str> {
    let mut names = Vec::new();
    if !path.starts_with('{') {
        return vec![first_word(path)];
    }
    let mut depth = 0;
    for (index, c) in path.char_indices() {
        match c {
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            break;
        }
        if depth == 1 && matches!(c, '{' | ',') {
            names.push(first_word(&path[index + 1..]));
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

/// What a file names at the root of its crate, through `crate::` or by climbing there with `super::`.
fn named_at_root<'a>(file: &Path, code: &'a str) -> Vec<&'a str> {
    let climb = "super::".repeat(file.components().count());
    // Within a file's own tests, `super` is that file.
    let without_tests = code.split("mod tests {").next().unwrap();
    let paths = code.split("crate::").skip(1).chain(without_tests.split(&climb).skip(1));
    paths.flat_map(first_names).collect()
}

fn upward_imports(sources: &[(PathBuf, String)], layers: &str) -> Vec<String> {
    let height = |name: &str| layers.split(' ').rev().position(|layer| layer == name);
    let mut faults = Vec::new();
    for (file, code) in sources {
        let layer = file.with_extension("");
        let layer = layer.iter().next().unwrap().to_str().unwrap();
        if matches!(layer, "lib" | "main") {
            continue;
        }
        let own_height = height(layer).unwrap_or_else(|| panic!("`{layer}` is not in the list of layers"));
        for name in named_at_root(file, code) {
            // What is not a layer is a name of lib.rs, which stands above them all.
            if height(name).is_none_or(|height| height > own_height) {
                faults.push(format!("{} imports {name}", file.display()));
            }
        }
    }
    faults
}

#[test]
fn no_import_of_the_core_points_up() {
    assert_eq!(upward_imports(&sources("loopwarden-core"), CORE), [""; 0]);
}

#[test]
fn no_import_of_the_binary_points_up() {
    assert_eq!(upward_imports(&sources("loopwarden"), SHELL), [""; 0]);
}

#[test]
fn an_import_that_points_up_is_found_however_it_is_written() {
    let cases = [
        ("low/a.rs", "use crate::high::Thing;"),
        ("low/a.rs", "use crate::{low::{b, c}, high};"),
        ("low/a.rs", "fn f() { crate::high::g() }"),
        ("low/a.rs", "use super::super::high;"),
        ("low.rs", "use super::high;"),
    ];
    for (file, code) in cases {
        let faults = upward_imports(&[(file.into(), code.into())], "high low");
        assert_eq!(faults, [format!("{file} imports high")], "{code}");
    }
    let downward = ("high/a.rs".into(), "use super::b; use crate::{high::c, low};".into());
    assert_eq!(upward_imports(&[downward], "high low"), [""; 0]);
}

#[test]
fn the_binary_does_not_use_the_names_of_the_first_release() {
    for (file, code) in sources("loopwarden") {
        assert!(!code.contains("loopwarden_core::machine"), "{}", file.display());
    }
}

#[test]
fn the_state_has_its_methods_in_three_files() {
    let mut files = sources("loopwarden-core");
    files.retain(|(_, code)| code.contains("impl State {"));
    let files: Vec<&str> = files.iter().map(|(file, _)| file.to_str().unwrap()).collect();
    assert_eq!(files, ["machine.rs", "state.rs", "status.rs"]);
}

#[test]
fn the_core_has_no_tests_in_its_source_where_they_would_not_be_run() {
    for (file, code) in sources("loopwarden-core") {
        assert!(!code.contains("#[test]"), "{}", file.display());
    }
}
