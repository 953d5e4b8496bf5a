//! The rules, on a virtual clock.

mod disk;
mod ladder;
mod limits;
mod night;
mod progress;
mod quiet;
mod running;
mod screens;
mod select;
mod states;
mod units;
