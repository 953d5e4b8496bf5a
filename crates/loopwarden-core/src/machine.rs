//! One loop's state machine.
//!
//! Every command drives the same `step`: it reports `Fact`s, saves the new `State`, and then performs the
//! `Effect`s. Each module below owns one part of the state and the rules for it.

#![allow(missing_docs)]

pub mod brakes;
pub mod breaker;
pub mod client;
pub mod disk;
mod effect;
mod fact;
pub mod gate;
pub mod inbox;
pub mod incident;
pub mod iteration;
pub mod ladder;
mod life;
pub mod limit;
mod name;
pub mod outbox;
pub mod outcome;
mod outlook;
mod policy;
pub mod quiet;
pub mod screen;
pub mod select;
mod state;
mod status;
mod step;
pub mod supervisor;
pub mod text;
pub mod time;
pub mod tripwire;
pub mod units;
pub mod when;

pub use effect::{Effect, Event};
pub use fact::{Fact, Source};
pub use name::LoopName;
pub use policy::{Policy, Timing};
pub use state::State;
pub use status::{Condition, Status};
pub use step::step;
pub use supervisor::Role;
