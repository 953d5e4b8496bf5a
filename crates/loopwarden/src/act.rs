//! Starting, signalling and ending processes.

pub mod command;
pub mod nudge;
pub mod restart;
pub mod rewrite;
pub mod tree;
pub mod wrap;
