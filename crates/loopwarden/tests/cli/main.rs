//! The binary, as a user runs it. These tests wait for conditions, never for a fixed time to prove one.

mod config;
mod full_disk;
mod gate;
mod hook;
mod ladder;
mod outcomes;
mod pages;
mod project;
mod quiet;
mod receiver;
mod replay;
mod run;
mod select;
mod services;
mod sweep;
mod tasks;
mod terminal;
mod tmux;
mod tree;
mod tripwires;
mod watch;
