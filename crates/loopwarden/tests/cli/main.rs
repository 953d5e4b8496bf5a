//! The binary, as a user runs it. These tests wait for conditions, never for a fixed time to prove one.

mod config;
mod full_disk;
mod gate;
mod hook;
mod ladder;
mod outcomes;
mod project;
mod quiet;
mod replay;
mod run;
mod select;
mod sweep;
mod tasks;
mod terminal;
mod tmux;
mod tree;
mod tripwires;
mod watch;
