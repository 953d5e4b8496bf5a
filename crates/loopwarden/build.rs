//! Links the release binary as a static PIE on GNU/Linux, where the C library allows it.
//!
//! Loading shared libraries takes longer than all that `gate` or a hook does. Cargo has no stable way for a package
//! to ask for `crt-static`, and a `.cargo/config.toml` would not reach `cargo install`. So the linker is given
//! scripts that stand in for the shared libraries. Set `LOOPWARDEN_DYNAMIC=1` to link as usual.

#![allow(clippy::print_stdout)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const STAND_INS: [(&str, &str); 3] = [
    ("libc.so", "GROUP(-l:libc.a -l:libgcc_eh.a -l:libgcc.a)"),
    ("libgcc_s.so", "GROUP(-l:libgcc_eh.a -l:libgcc.a)"),
    ("libm.so", "INPUT(-l:libm.a)"),
];

/// These are placed side by side, so that a short command maps a few pages of code and not the whole binary.
const HOT: &str = include_str!("hot-functions.txt");

/// What the profile misses, mostly because the C library chooses it by the processor at start-up.
const UNPROFILED: &str =
    "*libc.a:mem*-avx512-un*.o(.text.*) *libc.a:mem*-evex*.o(.text.*) *libc.a:strlen-evex.o(.text.*)
*libc.a:str*chr*-evex.o(.text.*) *libc.a:str*cmp-evex.o(.text.*) *libm*.a:*(.text .text.*)
*libc.a:pthread_mutex_*lock.o(.text) *(.iplt)
*libc.a:dl-object.o(.text) *libc.a:dl-lookup*.o(.text) *libc.a:dl-setup_hash.o(.text) *(.text.*powi*)\n";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=LOOPWARDEN_DYNAMIC");
    println!("cargo::rustc-check-cfg=cfg(static_glibc)");
    let var = |name| env::var(name).unwrap_or_default();
    let wanted = var("PROFILE") == "release"
        && var("TARGET").ends_with("-linux-gnu")
        && var("TARGET") == var("HOST")
        && !var("CARGO_CFG_TARGET_FEATURE").contains("crt-static")
        && var("LOOPWARDEN_DYNAMIC").is_empty();
    if !wanted {
        return;
    }
    let dir = PathBuf::from(var("OUT_DIR"));
    if STAND_INS.iter().any(|(name, script)| fs::write(dir.join(name), script).is_err()) {
        return;
    }
    let order = dir.join("order.ld");
    // The hash that ends a name changes with the compiler. Without it, a name also matches its cold namesakes.
    let names = || HOT.lines().filter(|line| !line.starts_with('#')).map(str::to_owned);
    let loose = names().filter_map(|name| Some(format!("{}17h*", name.rsplit_once("17h")?.0)));
    let section = |name: String| match name.ends_with(".o") {
        true => format!("*libc.a:{name}(.text .text.*)\n"),
        false => format!("*(.text.{name} .text.unlikely.{name})\n"),
    };
    let sections: String = [UNPROFILED.into()].into_iter().chain(names().chain(loose).map(section)).collect();
    if fs::write(&order, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;")).is_err() {
        return;
    }
    let args = [
        format!("-L{}", dir.display()),
        format!("-Wl,-T,{}", order.display()),
        "-static-pie".into(),
        "-Wl,-z,pack-relative-relocs".into(),
    ];
    if links_and_runs(&dir, &args) {
        println!("cargo::rustc-cfg=static_glibc");
        args.iter().for_each(|arg| println!("cargo::rustc-link-arg-bins={arg}"));
    }
}

/// The trial needs relocations and a glibc of 2.36 or later, which applies packed ones and resolves names by itself.
fn links_and_runs(dir: &Path, args: &[String]) -> bool {
    let (source, program) = (dir.join("trial.rs"), dir.join("trial"));
    let trial =
        "fn main() { std::thread::spawn(|| assert!(std::panic::catch_unwind(|| panic!()).is_err())).join().unwrap() }";
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.arg(&source).arg("-o").arg(&program).args(args.iter().map(|arg| format!("-Clink-arg={arg}")));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    fs::write(&source, trial).is_ok() && succeeds(&mut rustc) && succeeds(&mut Command::new(&program))
}
