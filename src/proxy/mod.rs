//! A sidecar that forwards calls to a provider unchanged, and reports them to the agent.
//!
//! `listen` serves connections, and `forward` takes each request through the rest: `route` chooses its upstream,
//! `request` and `reply` read the two bodies as they pass, `call` makes the captures, and `link` reaches the agent.

mod call;
mod connect;
mod decode;
mod failure;
mod forward;
mod headers;
mod link;
mod listen;
mod outline;
mod pool;
mod read_limit;
mod reply;
mod request;
mod route;

pub use forward::Proxy;
pub use headers::Caller;
pub use listen::serve;
pub use route::Route;
