//! `ratewatch send`: a thread reads and encodes, while the main one posts.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, anyhow};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;

use super::files::Input;
use super::options::{self, ConfigFile};
use super::remote::AgentAddress;
use super::{FINDING, block_on, complain, print_result};
use crate::dialect::Dialects;
use crate::model::checksum;
use crate::model::words::{count, plural};
use crate::sender::follow::Follower;
use crate::sender::{Encoder, Outbox, Poster, WhenFull};
use crate::{config, store};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const FLUSH_DELAY: Duration = Duration::from_millis(100);
/// From a signal to the exit.
const LAST_FLUSH: Duration = Duration::from_secs(4);

/// Forward captures, an access log, curl output or a HAR file to an agent
///
/// Only what bears on rate limits is sent: no key, cookie, query, prompt or secret in a URL's path.
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  curl -si https://api.github.com/zen | ratewatch send
  ratewatch send --follow /var/log/nginx/ratewatch.log")]
pub struct Args {
    /// The file to read; standard input if `-` or left out
    file: Option<PathBuf>,
    /// Keep sending new lines, through rotations and restarts; never hold up a pipe while the agent is down
    #[arg(long, short = 'f')]
    follow: bool,
    /// With --follow and no checkpoint yet, first send what the file already holds
    #[arg(long, requires = "follow")]
    from_start: bool,
    /// With --follow, the folder that records what has been sent [default: one for this file, in the data directory]
    #[arg(long, requires = "follow", value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// The data directory, under which checkpoints are kept [default: the agent's]
    #[arg(long, env = "RATEWATCH_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// How long to keep trying an agent that is down, once there is nothing more to read
    #[arg(long, default_value = "3s", value_name = "DURATION", value_parser = options::duration)]
    retry_for: Duration,
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentAddress,
    #[command(flatten)]
    config: ConfigFile,
}

#[derive(Default, Serialize)]
struct Totals {
    accepted: u64,
    rejected: u64,
    dropped: u64,
    /// Only a followed file has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    gaps: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncations: Option<u64>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    log_as_complaints();
    let settings = args.config.load()?;
    let encoder = Encoder::new(Dialects::new(&settings.providers));
    let poster = Poster::new(args.agent.connect(REQUEST_TIMEOUT)?, args.retry_for);
    let can_follow = |path: &&Path| *path != Path::new("-") && path.metadata().map_or(true, |found| found.is_file());
    match args.file.as_deref().filter(|_| args.follow).filter(can_follow) {
        Some(path) => {
            let folder = args.checkpoint_folder(path, settings.data_dir)?;
            follow(&args, path, Follower::open(path, &folder, args.from_start)?, encoder, poster)
        }
        None => send_to_end(&args, encoder, poster),
    }
}

fn follow(
    args: &Args,
    path: &Path,
    follower: Follower,
    encoder: Encoder,
    mut poster: Poster,
) -> anyhow::Result<ExitCode> {
    let backlog = follower.backlog.clone();
    let reader = std::thread::spawn(move || follower.run(&encoder));
    let delivery = async {
        // From here on, a signal stops it in good order.
        complain(format_args!("{} {}", if path.exists() { "following" } else { "waiting for" }, path.display()));
        backlog.drain(&mut poster).await
    };
    let (was_signalled, delivered) = block_on(until_signal(delivery, || backlog.stop()))?;
    backlog.stop();
    let unread = reader.join().expect("the reader does not panic")?;
    match delivered {
        Err(error) if was_signalled => complain(format_args!("the next run will send the rest: {error}")),
        delivered => delivered?,
    }
    let rejected = poster.tally.rejected + unread.rejected;
    let (gaps, truncations) = (Some(unread.gaps), Some(unread.truncations).filter(|&count| count > 0));
    args.finish(&Totals { accepted: poster.tally.accepted, rejected, dropped: 0, gaps, truncations })
}

fn send_to_end(args: &Args, encoder: Encoder, mut poster: Poster) -> anyhow::Result<ExitCode> {
    let input = Input::open(args.file.as_deref())?;
    let unreadable = input.rejected.clone();
    let when_full = if args.follow { WhenFull::DropIfAgentIsDown } else { WhenFull::Wait };
    let outbox = Arc::new(Outbox::new(when_full, FLUSH_DELAY));
    let reader = std::thread::spawn({
        let outbox = outbox.clone();
        move || {
            let result = input.each_capture(|capture| outbox.push(|lines| encoder.append(lines, capture)));
            outbox.close();
            result
        }
    });
    let (was_signalled, delivered) = block_on(until_signal(outbox.drain(&mut poster), || outbox.close()))?;
    delivered.map_err(|error| match poster.tally.accepted {
        0 => error,
        accepted => error.context(format!("stopped after {accepted} captures")),
    })?;
    let rejected = poster.tally.rejected + unreadable.load(Ordering::Relaxed);
    let code = args.finish(&Totals {
        accepted: poster.tally.accepted,
        rejected,
        dropped: outbox.dropped(),
        ..Totals::default()
    });
    if !was_signalled {
        reader.join().expect("the reader does not panic")?;
    } else if !args.follow {
        complain("stopped before the end of the input");
        return Ok(ExitCode::from(FINDING));
    }
    code
}

/// Says whether a signal came. After one, `stop` ends the reading, and delivery has a few seconds more.
async fn until_signal(
    delivery: impl Future<Output = anyhow::Result<()>>,
    stop: impl FnOnce(),
) -> anyhow::Result<(bool, anyhow::Result<()>)> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut delivery = std::pin::pin!(delivery);
    tokio::select! {
        result = &mut delivery => return Ok((false, result)),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stop();
    let flushed = tokio::time::timeout(LAST_FLUSH, delivery).await;
    Ok((true, flushed.unwrap_or_else(|_| Err(anyhow!("the agent did not take the last captures in time")))))
}

impl Args {
    fn checkpoint_folder(&self, log: &Path, configured: Option<PathBuf>) -> anyhow::Result<PathBuf> {
        if let Some(folder) = &self.checkpoint {
            return Ok(config::expand_home(folder));
        }
        let data_dir = self.data_dir.clone().or(configured).or_else(store::default_path);
        let data_dir = data_dir.context("this user has no home to keep a checkpoint in; give --checkpoint a folder")?;
        let path: PathBuf = std::path::absolute(log)?.components().collect();
        let name = log.file_name().unwrap_or_default().display();
        let folder = format!("send/{name}-{:08x}", checksum(&[path.as_os_str().as_bytes()]));
        Ok(config::expand_home(&data_dir).join(folder))
    }

    fn finish(&self, totals: &Totals) -> anyhow::Result<ExitCode> {
        print_result(&(if self.json { serde_json::to_string(totals)? } else { summary(totals) } + "\n"))?;
        let is_whole = totals.rejected + totals.dropped + totals.gaps.unwrap_or(0) == 0;
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::from(FINDING) })
    }
}

fn summary(totals: &Totals) -> String {
    let mut text = format!("sent {}", plural(totals.accepted, "capture"));
    for (captures, fate) in [(totals.rejected, "rejected"), (totals.dropped, "dropped while the agent was down")] {
        if captures > 0 {
            text += &format!(", {} {fate}", count(captures as f64));
        }
    }
    if let Some(gaps @ 1..) = totals.gaps {
        text += &format!(", {} where lines may be lost", plural(gaps, "gap"));
    }
    if let Some(truncations) = totals.truncations {
        text += &format!(", through {} of the log", plural(truncations, "truncation"));
    }
    text
}

/// Prints what `sender` logs in the form of the command's other messages.
fn log_as_complaints() {
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false)
        .fmt_fields(debug_fn(|line, _, message| write!(line, "ratewatch: {message:?}")))
        .with_writer(io::stderr);
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(ours).with(lines).init();
}
