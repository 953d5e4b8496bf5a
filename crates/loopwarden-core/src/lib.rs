//! The rules of [loopwarden](https://crates.io/crates/loopwarden), a supervisor for AI agent loops.
//!
//! Nothing here reads a clock, a file or the environment, or starts a thread or a process. The caller says what it
//! saw and when, and gets a decision back, so a night of supervision can be tested in a millisecond.
//!
//! - [`hysteresis`] trips on one bad reading and recovers only after several good ones.
//! - [`is_flapping`] notices a fault that keeps coming back.
//! - [`Warden`] is the whole gate and hang watchdog for one loop, for a program that runs the loop itself.
//!
//! What this documentation shows keeps working in later releases. The hidden `machine` module is the interface to
//! the `loopwarden` binary of the same version, and carries no such promise.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod flap;
mod hysteresis;
#[doc(hidden)]
pub mod machine;
mod warden;

pub use flap::{FlapRule, Trip, is_flapping};
pub use hysteresis::{Latch, Reading, hysteresis};
pub use warden::{Moment, Warden};
