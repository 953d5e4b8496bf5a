//! loopwarden supervises the agent loop that you already have. docs/architecture.md maps these modules.

mod act;
mod cli;
mod config;
mod context;
mod drive;
mod hook;
mod install;
mod probe;
mod replay;
mod run;
mod select;
mod store;
mod sys;
mod tasks;
mod view;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main()
}
