use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{anyhow, bail};
use reqwest::StatusCode;
use serde_json::{Value, json};
use url::{Position, Url};

use super::remote::AgentAddress;
use super::{FINDING, block_on, complain, options};
use crate::model::Label;
use crate::model::window::DAY;
use crate::outbound;
use crate::sender::pacer::{Answer, Ask, Pacer};

/// Wait until a provider has room for one call, and reserve it
///
/// Exits 0 when the call may go, and also when the agent cannot be reached. Exits 1 if there is no room in time.
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  ratewatch wait --provider slack --account '#alerts' && ./post-message
  ratewatch wait --provider openai --model gpt-4o --tokens 2000 --max-wait 30s --json")]
pub struct Args {
    /// The provider's name, such as openai
    #[arg(long, required_unless_present = "endpoint")]
    provider: Option<String>,
    /// The URL that will be called, in place of --provider
    #[arg(long = "url", value_name = "URL")]
    endpoint: Option<String>,
    /// The account or channel [default: the one that this client last used, or the only one]
    #[arg(long, visible_alias = "channel")]
    account: Option<String>,
    /// The model that will be asked for
    #[arg(long)]
    model: Option<String>,
    /// The name of the calling script
    #[arg(long)]
    client: Option<String>,
    /// Estimated tokens in all
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// Estimated input tokens
    #[arg(long, value_name = "N")]
    input_tokens: Option<u64>,
    /// Estimated output tokens
    #[arg(long, value_name = "N")]
    output_tokens: Option<u64>,
    /// The most output that the call allows, which some providers charge for
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Give up at once if there will be no room within this time
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = options::duration)]
    max_wait: Duration,
    /// Higher priorities are served first
    #[arg(long, default_value = "normal", value_parser = ["low", "normal", "high"], ignore_case = true)]
    priority: String,
    /// Another target, for when the first has no room; may be repeated. --json shows which was granted
    #[arg(long, value_name = "PROVIDER,ACCOUNT,MODEL")]
    fallback: Vec<String>,
    /// The Ratewatch-Shard header [default: the account, else the provider, else the URL's host]
    #[arg(long, value_name = "KEY")]
    shard: Option<String>,
    /// Print the agent's answer
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentAddress,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let url = args.endpoint.as_deref().map(bare_url).transpose()?;
    let host = url.as_ref().map(|url| &url[Position::BeforeHost..Position::AfterPort]);
    let shard = args.shard.as_deref().or(args.account.as_deref()).or(args.provider.as_deref()).or(host);
    let max_wait = args.max_wait.min(Duration::from_secs_f64(DAY));
    // Each request sets a timeout of its own.
    let remote = args.agent.connect(Duration::from_secs_f64(DAY))?.with_shard(shard.unwrap_or_default());
    let ask = Ask { call: args.planned_call(url.as_ref()), max_wait, gives_up_early: true };
    let (status, answer) = block_on(async { explain(Pacer::start(remote).acquire(&Default::default(), ask).await) })?;
    if args.json {
        // A reader that has gone must not turn a refusal into leave to go.
        let _ = writeln!(io::stdout(), "{answer}");
    }
    Ok(status)
}

impl Args {
    fn planned_call(&self, url: Option<&Url>) -> Value {
        let fallback = |text: &String| {
            let mut parts = text.splitn(3, ',');
            json!({"provider": parts.next(), "account": parts.next(), "model": parts.next()})
        };
        json!({
            "provider": self.provider,
            "url": url,
            "account": self.account,
            "model": self.model,
            "client": self.client,
            "tokens": self.tokens,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "max_tokens": self.max_tokens,
            "priority": self.priority,
            "fallbacks": self.fallback.iter().map(fallback).collect::<Value>(),
        })
    }
}

/// The URL without its credentials and query, which the agent has no use for.
fn bare_url(text: &str) -> anyhow::Result<Url> {
    let scheme = if text.contains("://") { "" } else { "https://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).ok();
    // Any word would pass for a host, and then go unpaced as a provider with no limits.
    let is_host = |url: &Url| url.port().is_some() || url.domain().is_none_or(|name| name.contains('.'));
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && (scheme.is_empty() || is_host(url)));
    let bare = url.and_then(|url| outbound::display_url(&url).parse().ok());
    bare.ok_or_else(|| anyhow!("--url: expected a URL, such as https://api.github.com/user; a name goes in --provider"))
}

/// The exit code, and what `--json` prints. Pacing fails open.
fn explain(answer: Answer) -> anyhow::Result<(ExitCode, Value)> {
    let say = |text: &Value| text.as_str().into_iter().for_each(|text| complain(Label::new(text)));
    match answer {
        Answer::Granted(grant) => {
            say(&grant["warning"]);
            Ok((ExitCode::SUCCESS, grant))
        }
        Answer::NoRoom(reason) | Answer::TooLarge(reason) => {
            say(&reason["error"]);
            Ok((ExitCode::from(FINDING), reason))
        }
        Answer::Rejected(StatusCode::BAD_REQUEST, cause) => bail!(cause),
        Answer::Rejected(_, cause) | Answer::Unpaced(cause) => {
            complain(format_args!("going ahead unpaced: {cause}"));
            Ok((ExitCode::SUCCESS, json!({ "unpaced": cause })))
        }
    }
}
