mod diagnosis;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use serde::Serialize;

use self::diagnosis::Diagnosis;
use super::files::Input;
use super::options::ConfigFile;
use crate::agent::wall_time;
use crate::dialect::Dialects;
use crate::model::{Observation, Outcome, words};

/// A log may hold refusals for any number of reasons.
const MAX_KINDS: usize = 1000;
const MAX_SHOWN: usize = 5;

/// Say why a call was refused, whether waiting helps, and what to do
#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "Examples:\n  echo 'Rate limit reached on tokens per min: Limit 30000, Used 29000' | ratewatch why\n  curl -si https://api.github.com/zen | ratewatch why"
)]
pub struct Args {
    /// An error, headers, curl output or a log; standard input if `-` or left out
    file: Option<PathBuf>,
    /// Print one JSON line for each kind of refusal
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFile,
}

/// Refusals of one scope for one reason.
struct Kind {
    latest: Observation,
    count: u64,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    diagnosis: &'a Diagnosis,
    count: u64,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dialects = Dialects::new(&args.config.load()?.providers);
    let (mut kinds, mut last_other, mut refusals) = (Vec::<Kind>::new(), None, 0);
    let code = Input::open(args.file.as_deref())?.each_capture(|capture| {
        let call = dialects.normalize(capture, wall_time());
        if !call.outcome.is_refusal() {
            // An error says more about a failure than the successes around it do.
            let is_error = |call: &Observation| call.outcome == Outcome::Error;
            if is_error(&call) || !last_other.as_ref().is_some_and(is_error) {
                last_other = Some(call);
            }
            return Ok(());
        }
        refusals += 1;
        if let Some(kind) = kinds.iter_mut().find(|kind| is_same_kind(&kind.latest, &call)) {
            *kind = Kind { latest: call, count: kind.count + 1 };
        } else if kinds.len() < MAX_KINDS {
            kinds.push(Kind { latest: call, count: 1 });
        }
        Ok(())
    })?;
    if kinds.is_empty() {
        kinds.extend(last_other.map(|latest| Kind { latest, count: 1 }));
    }
    // A rejected record has had its own message.
    ensure!(
        !kinds.is_empty() || code != ExitCode::SUCCESS,
        "found no response in the input; paste the error, or the output of `curl -si`"
    );
    kinds.sort_by_key(|kind| std::cmp::Reverse(kind.count));

    let mut out = io::stdout().lock();
    if args.json {
        for Kind { latest, count } in &kinds {
            writeln!(out, "{}", serde_json::to_string(&Line { diagnosis: &Diagnosis::of(latest), count: *count })?)?;
        }
        return Ok(code);
    }
    let shown = &kinds[..kinds.len().min(MAX_SHOWN)];
    let paragraphs: Vec<_> = shown.iter().map(paragraph).collect();
    write!(out, "{}", paragraphs.join("\n"))?;
    let others = refusals - shown.iter().map(|kind| kind.count).sum::<u64>().min(refusals);
    if others > 0 {
        writeln!(out, "\n{} of other kinds: add --json to see them.", words::plural(others, "more refusal"))?;
    }
    Ok(code)
}

fn is_same_kind(a: &Observation, b: &Observation) -> bool {
    let bucket = |call: &Observation| call.ran_out.map(|index| call.reports[index].bucket.clone());
    (a.outcome, a.reason) == (b.outcome, b.reason) && a.scope == b.scope && bucket(a) == bucket(b)
}

fn paragraph(kind: &Kind) -> String {
    let Diagnosis { verdict, limits, waiting, advice } = Diagnosis::of(&kind.latest);
    let limits =
        limits.iter().enumerate().map(|(index, limit)| (if index == 0 { "Limit:" } else { "" }, limit.clone()));
    let seen = (kind.count > 1)
        .then(|| ("Seen:", format!("{}; the figures are the last one's.", words::plural(kind.count, "time"))));
    let rows =
        limits.chain(waiting.map(|text| ("Waiting:", text))).chain(advice.map(|text| ("To do:", text))).chain(seen);
    rows.fold(verdict + "\n", |text, (label, row)| format!("{text}  {label:<9}{row}\n"))
}
