//! What a response's body says about limits.

pub mod parts;
