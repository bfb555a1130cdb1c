//! What is known about one quota.

mod demand;
mod limiter;

pub use demand::{needed_size, refused_units};
pub use limiter::{Limit, Limiter};
