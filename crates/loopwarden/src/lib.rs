//! The inside of the `loopwarden` command, which is no interface. The library is `loopwarden-core`.
//!
//! docs/architecture.md maps these modules.

mod act;
mod claims;
mod cli;
mod config;
mod context;
mod doctor;
mod drive;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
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

#[doc(hidden)]
pub use cli::main;
