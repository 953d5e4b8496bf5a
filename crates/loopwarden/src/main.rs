//! loopwarden supervises the agent loop that you already have. docs/architecture.md maps these modules.

// There, `sys::start` takes the place of the runtime's own start-up.
#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod act;
mod claims;
mod cli;
mod config;
mod context;
mod doctor;
mod drive;
mod hook;
mod init;
mod install;
mod net;
mod notify;
mod probe;
mod replay;
mod report;
mod run;
mod select;
mod serve;
mod store;
mod sys;
mod tasks;
mod view;
mod watch;

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    cli::main().into()
}
