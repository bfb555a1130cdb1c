//! The flags that name a running agent.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use url::Url;

use crate::config;
pub use crate::sender::Remote;

#[derive(Clone, clap::Args)]
pub struct AgentAddress {
    /// The agent's address
    #[arg(long = "agent", env = "RATEWATCH_URL", hide_env_values = true, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:17429")]
    url: String,
    /// File that holds the agent's token; or set RATEWATCH_TOKEN
    #[arg(long, env = "RATEWATCH_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl AgentAddress {
    /// `timeout` is for each whole request.
    pub fn connect(&self, timeout: Duration) -> anyhow::Result<Remote> {
        let scheme = if self.url.contains("://") { "" } else { "http://" };
        let base = Url::parse(&format!("{scheme}{}/", self.url.trim().trim_end_matches('/')))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("--agent: expected a URL, such as http://127.0.0.1:17429")?;
        Remote::new(base, config::token("RATEWATCH_TOKEN", self.token_file.as_deref())?, timeout)
    }
}
