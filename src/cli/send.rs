//! `ratewatch send`: a thread reads and encodes, while the main one posts.

mod encode;
mod follow;
mod outbox;
mod poster;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use self::encode::Outgoing;
use self::follow::Follower;
use self::outbox::Outbox;
use self::poster::{Poster, Tally};
use super::files::Input;
use super::options::{self, ConfigFile};
use super::remote::AgentAddress;
use super::{FINDING, block_on, complain, print_result};
use crate::dialect::Dialects;
use crate::model::words::{count, plural};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// From a signal to the exit.
const LAST_FLUSH: Duration = Duration::from_secs(4);

/// Forward captures, an access log, curl output or a HAR file to an agent
///
/// Only rate-limit and scope headers are sent, and URLs lose their credentials and query.
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:
  curl -si https://api.github.com/zen | ratewatch send
  ratewatch send --follow /var/log/nginx/ratewatch.log")]
pub struct Args {
    /// The file to read; standard input if `-` or left out
    file: Option<PathBuf>,
    /// Keep sending new lines, through rotations and the agent's restarts; never hold up a pipe while the agent is down
    #[arg(long, short = 'f')]
    follow: bool,
    /// With --follow, first send what the file already holds
    #[arg(long, requires = "follow")]
    from_start: bool,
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

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let dialects = Dialects::new(&args.config.load()?.providers);
    let remote = args.agent.connect(REQUEST_TIMEOUT)?;
    let can_follow = |path: &&Path| *path != Path::new("-") && path.metadata().map_or(true, |found| found.is_file());
    let followed = args.file.as_deref().filter(|_| args.follow).filter(can_follow);
    let input = match followed {
        Some(path) => Follower::open(path, args.from_start)?,
        None => Input::open(args.file.as_deref())?,
    };
    let unreadable = input.rejected.clone();
    let outbox = Arc::new(Outbox::new(args.follow && followed.is_none()));
    let reader = std::thread::spawn({
        let outbox = outbox.clone();
        move || {
            let result = input.each_capture(|capture| outbox.push(&Outgoing { capture, dialects: &dialects }));
            outbox.close();
            result
        }
    });

    let mut poster = Poster::new(remote, &outbox, args.retry_for, args.follow);
    let was_interrupted = block_on(deliver_until_stopped(&mut poster, &outbox));
    let was_interrupted = was_interrupted.map_err(|error| match poster.tally.accepted {
        0 => error,
        accepted => error.context(format!("stopped after {accepted} captures")),
    })?;
    let rejected = poster.tally.rejected + unreadable.load(Ordering::Relaxed);
    let tally = Tally { rejected, dropped: outbox.dropped(), ..poster.tally };
    print_result(&(if args.json { serde_json::to_string(&tally)? } else { summary(&tally) } + "\n"))?;
    if !was_interrupted {
        reader.join().expect("the reader does not panic")?;
    }
    let is_cut_short = was_interrupted && !args.follow;
    if is_cut_short {
        complain("stopped before the end of the input");
    }
    Ok(if tally.rejected + tally.dropped > 0 || is_cut_short { ExitCode::from(FINDING) } else { ExitCode::SUCCESS })
}

/// Says whether a signal stopped it. What was read by then is still sent.
async fn deliver_until_stopped(poster: &mut Poster<'_>, outbox: &Outbox) -> anyhow::Result<bool> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut delivery = std::pin::pin!(poster.deliver());
    tokio::select! {
        result = &mut delivery => return result.map(|()| false),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    outbox.close();
    let flushed = tokio::time::timeout(LAST_FLUSH, delivery).await;
    flushed.unwrap_or_else(|_| Err(anyhow::anyhow!("the agent did not take the last captures in time"))).map(|()| true)
}

fn summary(tally: &Tally) -> String {
    let mut text = format!("sent {}", plural(tally.accepted, "capture"));
    for (captures, fate) in [(tally.rejected, "rejected"), (tally.dropped, "dropped while the agent was down")] {
        if captures > 0 {
            text += &format!(", {} {fate}", count(captures as f64));
        }
    }
    text
}
