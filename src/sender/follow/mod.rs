//! Follows a log through rotations and restarts. A thread reads it into the checkpoint, from which the poster delivers.

mod checkpoint;
mod directory;
mod log;
mod position;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::Context;
use tokio::sync::Notify;
use tracing::warn;

use self::checkpoint::{Checkpoint, Earlier};
use self::log::Log;
use super::encode::Encoder;
use super::poster::{BATCH_BYTES, Poster, Queue};
use crate::input;

/// Short, because a line that is written between a rotation's copy and its truncation can be read only until then.
const BUSY_POLL: Duration = Duration::from_millis(5);
const IDLE_POLL: Duration = Duration::from_millis(100);
/// How long after its last line a log counts as busy.
const BUSY_FOR: Duration = Duration::from_secs(2);
/// How long a batch that is not full waits for more lines, for each batch that is ahead of it and at most.
const FLUSH_DELAY: Duration = Duration::from_millis(100);
const LONGEST_FLUSH_DELAY: Duration = Duration::from_secs(1);
/// Bad lines are named up to this many times a run, and only counted after that.
const MAX_COMPLAINTS: u64 = 20;

/// What the reader could not turn into captures.
#[derive(Default)]
pub struct Unread {
    pub rejected: u64,
    /// Times that an unknown number of lines was lost.
    pub gaps: u64,
    pub truncations: u64,
}

/// The side that delivers.
pub struct Backlog {
    checkpoint: Checkpoint,
    has_changed: Notify,
    is_stopping: AtomicBool,
    has_stopped: AtomicBool,
}

/// The side that reads.
pub struct Follower {
    path: PathBuf,
    log: Log,
    rejected: u64,
    pub backlog: Arc<Backlog>,
}

impl Follower {
    /// `from_start` applies only if `folder` holds no checkpoint.
    pub fn open(path: &Path, folder: &Path, from_start: bool) -> anyhow::Result<Self> {
        let unusable =
            || format!("cannot keep a checkpoint in {} (choose another folder with --checkpoint)", folder.display());
        let unreadable = || format!("cannot read {}", path.display());
        let (checkpoint, earlier) = Checkpoint::open(folder).with_context(unusable)?;
        let absolute = std::path::absolute(path).with_context(unreadable)?;
        let mut log = match earlier {
            Earlier::Files(files) => Log::resume(&absolute, folder, files),
            Earlier::Nothing => Log::start(&absolute, folder, from_start).with_context(unreadable)?,
            Earlier::Damaged => {
                warn!("the checkpoint in {} is damaged: lines written since the last run are lost", folder.display());
                let mut log = Log::start(&absolute, folder, false).with_context(unreadable)?;
                log.gaps += 1;
                log
            }
        };
        log.find_files().with_context(unreadable)?;
        checkpoint.commit(&[], log.progress()).with_context(unusable)?;
        let backlog =
            Backlog { checkpoint, has_changed: Notify::new(), is_stopping: false.into(), has_stopped: false.into() };
        Ok(Self { path: path.to_owned(), log, rejected: 0, backlog: Arc::new(backlog) })
    }

    /// Reads until [`Backlog::stop`].
    pub fn run(mut self, encoder: &Encoder) -> anyhow::Result<Unread> {
        let result = self.read_until_stopped(encoder);
        self.backlog.has_stopped.store(true, SeqCst);
        self.backlog.has_changed.notify_one();
        result.map(|()| Unread { rejected: self.rejected, gaps: self.log.gaps, truncations: self.log.truncations })
    }

    fn read_until_stopped(&mut self, encoder: &Encoder) -> anyhow::Result<()> {
        let backlog = self.backlog.clone();
        let (mut lines, mut last_commit, mut last_line) = (Vec::new(), Instant::now(), Instant::now());
        loop {
            let is_last = backlog.is_stopping.load(SeqCst);
            let has_read =
                self.read(&mut lines, encoder).with_context(|| format!("cannot read {}", self.path.display()))?;
            if is_last {
                self.log.finish();
            }
            let delay = LONGEST_FLUSH_DELAY.min(FLUSH_DELAY * (1 + backlog.checkpoint.batches() as u32));
            if is_last || lines.len() >= BATCH_BYTES || last_commit.elapsed() >= delay {
                let committed = backlog.checkpoint.commit(&lines, self.log.progress());
                committed.with_context(|| format!("cannot write to {}", backlog.checkpoint.folder.display()))?;
                backlog.has_changed.notify_one();
                lines.clear();
                last_commit = Instant::now();
            }
            if is_last {
                return Ok(());
            } else if has_read {
                last_line = Instant::now();
            } else {
                std::thread::sleep(if last_line.elapsed() < BUSY_FOR { BUSY_POLL } else { IDLE_POLL });
            }
        }
    }

    /// Says whether there was anything to read.
    fn read(&mut self, lines: &mut Vec<u8>, encoder: &Encoder) -> io::Result<bool> {
        self.log.find_files()?;
        let bytes = if self.backlog.checkpoint.is_full() { Vec::new() } else { self.log.read()? };
        // A writer that does not append leaves zeros where a truncation removed its lines.
        let start = bytes.iter().position(|byte| *byte != 0).unwrap_or(bytes.len());
        input::decode_lines(&bytes[start..], |record| match record {
            Ok(capture) => encoder.append(lines, capture),
            Err(rejection) => {
                self.rejected += 1;
                if self.rejected <= MAX_COMPLAINTS {
                    warn!("{}: a record was rejected: {}", self.path.display(), rejection.cause);
                }
            }
        });
        Ok(!bytes.is_empty())
    }
}

impl Backlog {
    /// Delivers until the reader has stopped and nothing is left.
    pub async fn drain(&self, poster: &mut Poster) -> anyhow::Result<()> {
        let unusable = || format!("cannot use the checkpoint in {}", self.checkpoint.folder.display());
        loop {
            let has_stopped = self.has_stopped.load(SeqCst);
            match self.checkpoint.oldest_batch().with_context(unusable)? {
                Some(batch) => {
                    poster.deliver(batch, self).await?;
                    self.checkpoint.remove_oldest_batch().with_context(unusable)?;
                }
                None if has_stopped => return Ok(()),
                None => self.has_changed.notified().await,
            }
        }
    }

    pub fn stop(&self) {
        self.is_stopping.store(true, SeqCst);
    }
}

impl Queue for Backlog {
    fn can_wait(&self) -> bool {
        !self.has_stopped.load(SeqCst)
    }
}
