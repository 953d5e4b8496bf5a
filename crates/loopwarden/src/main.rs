//! loopwarden supervises the agent loop that you already have.

// There, `start` takes the place of the runtime's own start-up.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
#[path = "sys/start.rs"]
mod start;

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    loopwarden::main().into()
}
