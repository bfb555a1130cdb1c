use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anstyle::Style;

use super::options::{self, ConfigFile};
use super::remote::AgentAddress;
use super::report::captures::read_in_order;
use super::status::table::{self, Column};
use crate::dialect::Dialects;
use crate::history::plan::{Backfill, Batch, Plan, Query, parse_amount, parse_scale, render};
use crate::history::rollup::{Rollup, second};
use crate::model::{Label, words};
use crate::replay::Rollups;
use crate::store::OfflinePlanner;

const TIMEOUT: Duration = Duration::from_secs(120);
/// Sentences are wrapped at this width at most.
const PROSE_WIDTH: usize = 110;

/// Say which limits demand will outgrow, and what to ask for, from the agent's history or from a file
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  ratewatch plan --since 30d
  ratewatch plan --scale 1.4 --client checkout
  ratewatch plan captures.jsonl --backfill 2000000 --tokens 1500")]
pub struct Args {
    /// Captures, an access log, curl output or a HAR file, or `-` for standard input [default: ask the agent]
    file: Option<PathBuf>,
    /// An age such as 90d, or a UTC time [default: 30d, or the whole file]
    #[arg(long, value_name = "WHEN", value_parser = options::instant)]
    since: Option<f64>,
    /// An age or a UTC time [default: now]
    #[arg(long, value_name = "WHEN", value_parser = options::instant)]
    until: Option<f64>,
    /// Only this provider's buckets
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
    /// Only this account's buckets
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Only this model's buckets
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Only the buckets of this name
    #[arg(long, value_name = "NAME")]
    bucket: Option<String>,
    /// What if demand were this many times as large?
    #[arg(long, value_name = "FACTOR", value_parser = parse_scale, allow_negative_numbers = true)]
    scale: Option<f64>,
    /// Scale only this client's demand
    #[arg(long, value_name = "NAME", requires = "scale")]
    client: Option<String>,
    /// How long would this many calls take, paced into the room that usual traffic leaves?
    #[arg(long, value_name = "CALLS", value_parser = parse_amount, allow_negative_numbers = true)]
    backfill: Option<f64>,
    /// The tokens of each of those calls [default: as many as the usual call's]
    #[arg(long, value_name = "EACH", value_parser = parse_amount, allow_negative_numbers = true, requires = "backfill")]
    tokens: Option<f64>,
    /// Print JSON as `GET /v1/plan` does
    #[arg(long, group = "format")]
    json: bool,
    /// Print Markdown
    #[arg(long, group = "format")]
    markdown: bool,
    /// Print CSV, with a row for each bucket
    #[arg(long, group = "format")]
    csv: bool,
    #[command(flatten)]
    agent: AgentAddress,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let is_backwards = args.since.zip(args.until).is_some_and(|(since, until)| since > until);
    anyhow::ensure!(!is_backwards, "--since: expected a time before --until");
    let (plan, code) = match &args.file {
        Some(path) => from_file(path, &args)?,
        None => (super::block_on(from_agent(&args))?, ExitCode::SUCCESS),
    };
    if args.csv {
        plan.caveats.iter().for_each(super::complain);
    }
    super::print_result(&match args {
        Args { json: true, .. } => serde_json::to_string(&plan)? + "\n",
        Args { markdown: true, .. } => render::markdown(&plan),
        Args { csv: true, .. } => render::csv(&plan),
        _ => for_terminal(&plan),
    })?;
    Ok(code)
}

async fn from_agent(args: &Args) -> anyhow::Result<Plan> {
    let Args { since, until, provider, account, model, bucket, scale, client, backfill, tokens, .. } = args;
    let [since, until] = [since, until].map(|time| time.map(|time| time.max(0.0)));
    let numbers = [("since", since), ("until", until), ("scale", *scale), ("backfill", *backfill), ("tokens", *tokens)];
    let names =
        [("provider", provider), ("account", account), ("model", model), ("bucket", bucket), ("client", client)];
    let numbers = numbers.into_iter().filter_map(|(name, value)| Some((name, value?.to_string())));
    let parameters: Vec<_> =
        names.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).chain(numbers).collect();
    args.agent.connect(TIMEOUT)?.get("/v1/plan", &parameters).await
}

fn from_file(path: &Path, args: &Args) -> anyhow::Result<(Plan, ExitCode)> {
    let settings = Arc::new(args.config.load()?);
    let dialects = Dialects::new(&settings.providers);
    let (mut rollups, mut planner) = (Rollups::new(settings), OfflinePlanner::new()?);
    let mut failure = None;
    let mut keep = |rollup: Rollup, _| {
        failure = failure.take().or_else(|| Batch::all_of(&rollup).try_for_each(|batch| planner.add(&batch)).err());
    };
    let file = read_in_order(Some(path), &dialects, |call| {
        rollups.feed(call, &mut keep);
        io::Result::Ok(())
    })?;
    rollups.finish(&mut keep);
    failure.map_or(Ok(()), |error| Err(error.context("cannot keep the file's demand in the temporary directory")))?;

    let name = |given: &Option<String>| Some(given.as_ref()?.trim().to_owned()).filter(|name| !name.is_empty());
    let mut plan = planner.plan(&Query {
        since: second(args.since.unwrap_or(0.0)),
        until: second(args.until.unwrap_or(f64::MAX)),
        provider: name(&args.provider),
        account: name(&args.account),
        model: name(&args.model),
        bucket: name(&args.bucket),
        scale: args.scale.unwrap_or(1.0),
        client: name(&args.client).map(|client| Label::identity(&client)),
        backfill: args.backfill.map(|calls| Backfill { calls, tokens: args.tokens }),
        ..Query::default()
    })?;
    if file.code != ExitCode::SUCCESS {
        plan.caveats.push("Some records could not be read, and are left out.".to_owned());
    }
    if file.untimed > 0 {
        let untimed = words::plural(file.untimed, "capture");
        plan.caveats
            .push(format!("{untimed} had no time or Date header, and count as if they were all made just now."));
    }
    Ok((plan, file.code))
}

fn for_terminal(plan: &Plan) -> String {
    let width = terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0));
    let (bold, prose_width) = (Style::new().bold(), width.unwrap_or(PROSE_WIDTH).min(PROSE_WIDTH));
    let indented = |text: &str, first: &str| {
        let lines = table::wrap(text, Some(prose_width.saturating_sub(first.len()))).into_iter().enumerate();
        let margin = |index| if index == 0 { first.to_owned() } else { " ".repeat(first.len()) };
        lines.map(|(index, line)| margin(index) + &line).collect::<Vec<_>>()
    };
    let mut lines: Vec<_> = indented(&plan.conclusion, "").iter().map(|line| format!("{bold}{line}{bold:#}")).collect();
    lines.extend(plan.caveats.iter().chain(&render::period(plan)).flat_map(|text| indented(text, "")));

    let column = |(index, (title, cell)): (usize, &(&'static str, render::Cell))| Column {
        title,
        cells: plan.buckets.iter().map(|bucket| (Style::new(), cell(bucket).unwrap_or_default())).collect(),
        is_name: index < 4,
        drop_below: ["Window", "Trend", "p95", "p99"]
            .iter()
            .position(|optional| optional == title)
            .map(|rank| 10 + rank),
    };
    if !plan.buckets.is_empty() {
        lines.push(String::new());
        lines.extend(table::lines(render::COLUMNS.iter().enumerate().map(column).collect(), width, "  "));
    }
    for bucket in render::explained(plan) {
        lines.extend([String::new(), format!("{bold}{}{bold:#}", bucket.name())]);
        lines.extend(bucket.findings.iter().flat_map(|finding| indented(finding, "  - ")));
        // On one line, so that it can be pasted.
        lines.extend(bucket.request.iter().map(|request| format!("\n  For the provider's form:\n  {request}")));
    }
    lines.join("\n") + "\n"
}
