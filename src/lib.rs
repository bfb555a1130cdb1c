//! Watches third-party API rate limits from captured response headers.
//!
//! Each module imports only from those listed before it. `docs/architecture.md` has the picture.

// The core: no I/O and no clock. Time is an argument.
pub mod model;

pub mod settings;

pub mod input;

pub mod dialect;

pub mod quota;

pub mod forecast;

pub mod pacing;

pub mod history;

pub mod metrics;

pub mod engine;

pub mod replay;

// The shell around it.
pub mod config;

pub mod outbound;

pub mod agent;

pub mod store;

pub mod export;

pub mod probe;

pub mod notify;

pub mod server;

pub mod sender;

pub mod proxy;

pub mod cli;
