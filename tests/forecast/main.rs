//! The forecast, through the real binary: simulated limiters in `world`, and real ones in `real`.

#[path = "../support/mod.rs"]
mod support;

mod chances;
mod declared;
mod drains;
mod habits;
mod learning;
mod live;
mod real;
mod scores;
mod world;
