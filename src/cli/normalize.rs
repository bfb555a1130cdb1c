use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::files::Input;
use super::lines::JsonLines;
use super::options::{AlwaysJson, ConfigFile};
use crate::agent::wall_time;
use crate::dialect::{Dialects, Explanation};
use crate::model::{Label, Observation, Outcome, Reason, Report, number};

/// Show what each response's headers mean: one JSON line per capture
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  curl -si https://api.github.com/zen | ratewatch normalize --explain | jq")]
pub struct Args {
    /// Captures, an access log, curl output or a HAR file; standard input if `-` or left out
    file: Option<PathBuf>,
    /// Add each rate-limit header as it was sent, under `raw`
    #[arg(long)]
    raw: bool,
    /// Add what each header was read as, or why it was ignored, under `explain`
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    json: AlwaysJson,
    #[command(flatten)]
    config: ConfigFile,
}

thread_local! {
    static OUT: RefCell<JsonLines> = RefCell::default();
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dialects = Dialects::new(&args.config.load()?.providers);
    let input = Input::open(args.file.as_deref())?;
    let input = Input { reader: Box::new(FlushFirst(input.reader)), ..input };
    let code = input.each_capture(|capture| {
        let (call, explanations) = if args.raw || args.explain {
            dialects.explain(capture, wall_time())
        } else {
            (dialects.normalize(capture, wall_time()), Vec::new())
        };
        let line = Line {
            raw: args.raw.then(|| raw(&explanations)),
            explain: args.explain.then_some(&explanations),
            ..Line::new(&call)
        };
        OUT.with_borrow_mut(|out| out.push(&line))
    });
    OUT.with_borrow_mut(JsonLines::flush)?;
    code
}

/// Flushes the output before each read that may block, so a live pipe is prompt and a file is still written in blocks.
struct FlushFirst<R>(R);

impl<R: Read> Read for FlushFirst<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        OUT.with_borrow_mut(JsonLines::flush)?;
        self.0.read(buffer)
    }
}

#[derive(Serialize)]
struct Line<'a> {
    provider: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    account: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    client: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    project: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    route: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    retry_after: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ran_out: Option<&'a Label>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    requested: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    charged_tokens: Option<f64>,
    buckets: Vec<BucketLine<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    headers_missing: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unread_headers: &'a [Label],
    #[serde(skip_serializing_if = "Option::is_none")]
    raw: Option<BTreeMap<&'a str, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explain: Option<&'a [Explanation]>,
}

#[derive(Serialize)]
struct BucketLine<'a> {
    bucket: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    owner: &'a str,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    limit: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    remaining: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    reset_after: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    reset_at: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    window: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    advisory: bool,
}

impl<'a> Line<'a> {
    fn new(call: &'a Observation) -> Self {
        // By name, so that the order of the headers does not change the line.
        let mut buckets: Vec<_> = call.reports.iter().map(BucketLine::new).collect();
        buckets.sort_by_key(|line| line.bucket);
        Self {
            provider: &call.scope.provider,
            account: &call.scope.account,
            model: &call.scope.model,
            client: &call.client,
            project: &call.project,
            route: &call.route,
            status: call.status,
            reason: call.reason,
            requested: call.requested,
            charged_tokens: call.charge.total(),
            outcome: call.outcome,
            retry_after: call.retry_after.map(to_micros),
            ran_out: call.ran_out.map(|index| &call.reports[index].bucket),
            buckets,
            headers_missing: call.headers_missing,
            unread_headers: &call.unread_headers,
            raw: None,
            explain: None,
        }
    }
}

impl<'a> BucketLine<'a> {
    fn new(report: &'a Report) -> Self {
        Self {
            bucket: &report.bucket,
            owner: &report.owner,
            limit: report.limit,
            remaining: report.remaining,
            used: report.used,
            reset_after: report.reset.map(|reset| to_micros(reset.after)),
            reset_at: report.reset.map(|reset| number::to_millis(reset.at.0)),
            window: report.window.map(to_micros),
            advisory: report.is_advisory,
        }
    }
}

/// OpenAI sends resets below a millisecond.
fn to_micros(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

/// The values of a repeated header are joined as HTTP joins them.
fn raw(explanations: &[Explanation]) -> BTreeMap<&str, String> {
    let mut raw = BTreeMap::<&str, String>::new();
    for explanation in explanations.iter().filter(|explanation| explanation.is_rate_limit) {
        raw.entry(explanation.header.as_str())
            .and_modify(|joined| joined.extend([", ", &explanation.value]))
            .or_insert_with(|| explanation.value.clone());
    }
    raw
}
