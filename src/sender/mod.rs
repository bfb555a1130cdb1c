//! Delivers captures to an agent, for `send` and `proxy`.
