use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use super::lines::JsonLines;
use super::options::{self, AlwaysJson, ConfigFile};
use super::report::captures::read_in_order;
use crate::dialect::Dialects;
use crate::engine::Engine;
use crate::replay::Replay;

/// Run captures through the engine on their own clock: one JSON line per live bucket per tick
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example:\n  ratewatch replay captures.jsonl --every 10s | jq 'select(.throttle_predicted)'")]
pub struct Args {
    /// Captures, an access log, curl output or a HAR file; standard input if `-` or left out
    file: Option<PathBuf>,
    /// Time between ticks
    #[arg(long, default_value = "1s", value_name = "DURATION", value_parser = options::duration)]
    every: Duration,
    #[command(flatten)]
    json: AlwaysJson,
    #[command(flatten)]
    config: ConfigFile,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let intervals = Duration::from_millis(1)..=Duration::from_secs(86400);
    anyhow::ensure!(intervals.contains(&args.every), "--every: expected a duration from 1ms to 24h");
    let settings = Arc::new(args.config.load()?);
    let dialects = Dialects::new(&settings.providers);
    let mut replay = Replay::new(settings, args.every.as_secs_f64());
    let mut out = JsonLines::default();
    let mut print = |engine: &mut Engine, now| engine.rows(engine.slots(), now).try_for_each(|row| out.push(&row));
    let read = read_in_order(args.file.as_deref(), &dialects, |call| replay.feed(call, &mut print));
    // Even if the input broke off, what came before is good.
    replay.finish(&mut print)?;
    out.flush()?;
    Ok(read?.code)
}
