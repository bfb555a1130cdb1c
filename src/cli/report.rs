pub(super) mod captures;
mod progress;
mod sort;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use self::captures::{FileSummary, read_in_order};
use super::options::{self, ConfigFile};
use super::remote::AgentAddress;
use crate::agent::wall_time;
use crate::dialect::Dialects;
use crate::history::storm::{Listing, Order, Query, markdown};
use crate::model::{Label, words};
use crate::replay::Review;

/// The morning after.
const DEFAULT_AGE: f64 = 86_400.0;
const TIMEOUT: Duration = Duration::from_secs(30);

/// Write the post-mortem of recent storms as Markdown, from the agent or from a file
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  ratewatch report --since 12h --provider openai
  ratewatch report /var/log/nginx/egress.log > incident.md")]
pub struct Args {
    /// Captures, an access log, curl output or a HAR file, or `-` for standard input [default: ask the agent]
    file: Option<PathBuf>,
    /// An age such as 12h, or a UTC time [default: 24h, or the whole file]
    #[arg(long, value_name = "WHEN", value_parser = options::instant)]
    since: Option<f64>,
    /// An age or a UTC time [default: now]
    #[arg(long, value_name = "WHEN", value_parser = options::instant)]
    until: Option<f64>,
    /// Only this provider's storms
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only this account's storms
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Print JSON as `GET /v1/storms` does, newest first
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentAddress,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let default_since = if args.file.is_some() { 0.0 } else { args.until.unwrap_or(wall_time().0) - DEFAULT_AGE };
    let name =
        |given: &Option<String>| given.as_deref().map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned);
    let query = Query {
        since: args.since.unwrap_or(default_since).max(0.0),
        until: args.until.unwrap_or(f64::MAX),
        provider: name(&args.provider),
        account: name(&args.account).map(|account| Label::identity(&account).to_string()),
        order: if args.json { Order::Newest } else { Order::Largest },
        limit: if args.json { Query::MAX_LIMIT } else { markdown::LISTED },
        timelines: markdown::EXPLAINED,
        ..Query::default()
    };
    anyhow::ensure!(query.since <= query.until, "--since: expected a time before --until");
    let (listing, source, code) = match &args.file {
        Some(path) => from_file(path, &args.config, &query)?,
        None => (super::block_on(from_agent(&args.agent, &query))?, None, ExitCode::SUCCESS),
    };

    let text = if args.json {
        serde_json::to_string(&listing)? + "\n"
    } else {
        markdown::report(&listing, &period(&query, source))
    };
    super::print_result(&text)?;
    Ok(code)
}

async fn from_agent(address: &AgentAddress, query: &Query) -> anyhow::Result<Listing> {
    let remote = address.connect(TIMEOUT)?;
    let ask = async |query: &Query| {
        let parameters = [
            ("since", query.since.to_string()),
            (
                "until",
                Some(query.until).filter(|&until| until < f64::MAX).map(|until| until.to_string()).unwrap_or_default(),
            ),
            ("provider", query.provider.clone().unwrap_or_default()),
            ("account", query.account.clone().unwrap_or_default()),
            ("order", if query.order == Order::Largest { "largest" } else { "newest" }.to_owned()),
            ("limit", query.limit.to_string()),
            ("timelines", query.timelines.to_string()),
        ];
        remote.get::<Listing>("/v1/storms", &parameters).await
    };
    let mut listing = ask(query).await?;
    if listing.total == 0 && query.order == Order::Largest {
        let earlier = ask(&Query { since: 0.0, order: Order::Newest, limit: 1, timelines: 0, ..query.clone() }).await?;
        let hint = |start| {
            format!("The last storm before that began at {} UTC. An earlier --since shows it.", words::instant(start))
        };
        listing.caveats.extend(earlier.storms.first().map(|storm| hint(storm.start)));
    }
    Ok(listing)
}

/// Also says what was read.
fn from_file(path: &Path, config: &ConfigFile, query: &Query) -> anyhow::Result<(Listing, Option<String>, ExitCode)> {
    let settings = Arc::new(config.load()?);
    let dialects = Dialects::new(&settings.providers);
    let mut review = Review::new(settings, query.clone());
    let FileSummary { name, captures, untimed, code } = read_in_order(Some(path), &dialects, |call| {
        review.feed(call);
        Ok(())
    })?;
    anyhow::ensure!(captures > 0 || code == ExitCode::SUCCESS, "{name} holds no capture that could be read");

    let mut listing = review.finish();
    if code != ExitCode::SUCCESS {
        listing.caveats.push("Some records could not be read, and are left out.".to_owned());
    }
    if untimed > 0 {
        let untimed = words::plural(untimed, "capture");
        listing.caveats.push(format!("{untimed} had no time or Date header, so the time of this report stands in."));
    }
    Ok((listing, Some(format!("among {} in {name}", words::plural(captures, "capture"))), code))
}

/// As in "There were no storms ...".
fn period(query: &Query, source: Option<String>) -> String {
    let parts = [
        query.provider.as_ref().map(|provider| format!("at {provider}")),
        query.account.as_ref().map(|account| format!("for {account}")),
        (query.since > 0.0).then(|| format!("since {} UTC", words::instant(query.since))),
        (query.until < f64::MAX).then(|| format!("until {} UTC", words::instant(query.until))),
        source,
    ];
    let period = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    if period.is_empty() { "on record".to_owned() } else { period }
}
