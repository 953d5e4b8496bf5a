//! The values that every other layer shares.

pub mod cost;
pub mod ending;
pub mod flap;
pub mod hashes;
pub mod hours;
pub mod hysteresis;
pub(crate) mod list;
pub mod name;
pub mod outcome;
pub mod pattern;
pub mod process;
pub mod reset;
pub mod role;
pub mod sign;
pub mod source;
pub mod text;
pub mod time;
pub mod timing;
pub mod units;
pub mod untyped;
pub mod volatile;
pub mod when;
pub(crate) mod word;
