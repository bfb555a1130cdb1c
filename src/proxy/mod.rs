//! A sidecar that forwards calls to a provider, and reports them to the agent.
