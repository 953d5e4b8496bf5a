//! The rules, on a virtual clock.

mod disk;
mod night;
mod quiet;
mod running;
mod units;
