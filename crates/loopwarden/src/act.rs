//! Starting, signalling and ending processes.

pub mod command;
pub mod tree;
pub mod wrap;
