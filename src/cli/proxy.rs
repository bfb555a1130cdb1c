//! `ratewatch proxy`: its flags, and its life from start to stop.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use compact_str::CompactString;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing::{info, warn};

use super::options::{self, ConfigFile};
use super::remote::AgentAddress;
use super::{block_on, lifecycle};
use crate::dialect::Dialects;
use crate::proxy::{self, Caller, Proxy, Route};
use crate::sender::Encoder;
use crate::server;

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_FLUSH: Duration = Duration::from_secs(2);

/// Forward calls to a provider unchanged, and report them to an agent
///
/// Point an application's base URL at it. It reads each call's model, usage and rate-limit headers on the way. Keys and
/// prompts go only to the upstream, and calls go through when the agent is down.
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  ratewatch proxy --upstream https://api.openai.com --client checkout
  ratewatch proxy --listen 127.0.0.1:8081 --pace --upstream /openai=https://api.openai.com \\
    --upstream /anthropic=https://api.anthropic.com")]
pub struct Args {
    /// Where calls go: a URL, or /PREFIX=URL for the paths under a prefix; may be repeated
    #[arg(long, required = true, value_name = "URL", value_delimiter = ',')]
    #[arg(env = "RATEWATCH_PROXY_UPSTREAM", hide_env_values = true)]
    upstream: Vec<String>,
    /// The address to listen on
    #[arg(long, env = "RATEWATCH_PROXY_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    #[arg(value_parser = crate::settings::access::parse_listen_address)]
    listen: SocketAddr,
    /// The calling service; or the request header Ratewatch-Client [default: OTEL_SERVICE_NAME]
    #[arg(long, env = "RATEWATCH_CLIENT", value_name = "NAME")]
    client: Option<String>,
    /// The provider, if the upstream is a gateway; or Ratewatch-Provider [default: from the upstream's host]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Whose quota it is, if responses do not say; or Ratewatch-Account
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Hold each call until the agent says that there is room for it
    #[arg(long)]
    pace: bool,
    /// With --pace, higher priorities are served first; or Ratewatch-Priority
    #[arg(long, default_value = "normal", value_parser = ["low", "normal", "high"], ignore_case = true)]
    priority: String,
    /// With --pace, the longest that a call is held before it goes ahead; or Ratewatch-Max-Wait
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = options::duration)]
    max_wait: Duration,
    /// The Ratewatch-Shard header [default: the account, else the provider, else the upstream's host]
    #[arg(long, value_name = "KEY")]
    shard: Option<String>,
    /// How long calls in flight may go on after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = options::duration)]
    drain_timeout: Duration,
    #[command(flatten)]
    agent: AgentAddress,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Parsed here, since clap would print a URL that holds a key.
    let routes =
        args.upstream.iter().map(|text| text.parse()).collect::<Result<Vec<Route>, _>>().context("--upstream")?;
    let encoder = Encoder::new(Dialects::new(&args.config.load()?.providers));
    let remote = args.agent.connect(DELIVERY_TIMEOUT)?;
    let caller = args.caller()?;
    let shard = given(&args.shard).or(caller.account.clone()).or(caller.provider.clone());
    let listed: Vec<_> = routes.iter().map(|route| format!("{}/ to {}", route.prefix, route.origin())).collect();
    lifecycle::start_logging(LevelFilter::INFO);
    server::raise_file_limit();
    // One thread forwards tens of thousands of calls a second, and passing them between threads would cost more CPU.
    block_on(async {
        let agent = |host: &str| remote.with_shard(shard.as_deref().unwrap_or(host));
        let proxy = Arc::new(Proxy::new(routes, caller, args.pace, encoder, agent)?);
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut next_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        let listener = server::bind(args.listen)?;
        info!("listening on http://{} and forwarding {}", listener.local_addr()?, listed.join(", "));
        if !args.listen.ip().is_loopback() {
            warn!("callers' keys reach this address unencrypted: keep it on a network that you trust");
        }
        let stopping = CancellationToken::new();
        let serving = tokio::spawn(proxy::serve(proxy.clone(), listener, stopping.clone()));
        next_signal().await;
        stopping.cancel();
        info!("stopping once the calls in flight have ended");
        tokio::select! {
            _ = serving => {}
            () = next_signal() => {}
            () = tokio::time::sleep(args.drain_timeout) => warn!("cutting off the calls in flight (--drain-timeout)"),
        }
        if tokio::time::timeout(LAST_FLUSH, proxy.flush()).await.is_err() {
            warn!("the agent did not take the last captures in time");
        }
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
    fn caller(&self) -> anyhow::Result<Caller> {
        Ok(Caller {
            client: given(&self.client).or_else(|| given(&std::env::var("OTEL_SERVICE_NAME").ok())),
            provider: given(&self.provider),
            account: given(&self.account),
            model: None,
            priority: self.priority.parse()?,
            max_wait: self.max_wait,
        })
    }
}

fn given(text: &Option<String>) -> Option<CompactString> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}
