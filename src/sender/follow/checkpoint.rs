//! The folder that lets a followed log be sent exactly once, however often the sender is killed.
//!
//! It holds a file for each batch that is not yet delivered, and the positions in the log just after the last of them.
//! A batch exists once the positions name it, so a kill between the two writes makes it again from the same lines.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::bail;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::log::Progress;
use crate::sender::poster::Batch;

const POSITIONS: &str = "positions.json";
const BATCH_EXTENSION: &str = "jsonl";
/// Past either bound, the log waits to be read.
const MAX_BYTES: u64 = 256 << 20;
const MAX_BATCHES: u64 = 50_000;

#[derive(Serialize, Deserialize)]
struct Saved {
    /// Batch ids are this and the batch's number.
    id: String,
    next_batch: u64,
    files: Vec<Progress>,
}

struct State {
    saved: Saved,
    oldest_batch: u64,
    bytes: u64,
}

pub struct Checkpoint {
    pub folder: PathBuf,
    state: Mutex<State>,
    _lock: File,
}

/// What an earlier run left.
pub enum Earlier {
    Nothing,
    Damaged,
    Files(Vec<Progress>),
}

impl Checkpoint {
    pub fn open(folder: &Path) -> anyhow::Result<(Self, Earlier)> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let lock = File::open(folder)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another `ratewatch send` is using it");
        }
        let fresh = || Saved { id: Batch::random_id(), next_batch: 0, files: Vec::new() };
        let (earlier, saved) = match fs::read(folder.join(POSITIONS)).map(|text| serde_json::from_slice(&text)) {
            Ok(Ok(saved @ Saved { .. })) => (Earlier::Files(saved.files.clone()), saved),
            Ok(Err(_)) => (Earlier::Damaged, fresh()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (Earlier::Nothing, fresh()),
            Err(error) => return Err(error.into()),
        };
        let mut state = State { oldest_batch: saved.next_batch, bytes: 0, saved };
        // Batches are delivered in order, so those that remain are the last ones.
        while let Some(older) = state.oldest_batch.checked_sub(1)
            && let Ok(metadata) = batch_path(folder, older).metadata()
        {
            (state.oldest_batch, state.bytes) = (older, state.bytes + metadata.len());
        }
        Ok((Self { folder: folder.to_owned(), state: Mutex::new(state), _lock: lock }, earlier))
    }

    /// Records that the log has been read this far, which gave these lines.
    pub fn commit(&self, lines: &[u8], files: Vec<Progress>) -> io::Result<()> {
        let mut state = self.state.lock();
        let has_been_saved = || self.folder.join(POSITIONS).exists();
        if lines.is_empty() && files == state.saved.files && (!files.is_empty() || has_been_saved()) {
            return Ok(());
        }
        let mut saved = Saved { id: state.saved.id.clone(), next_batch: state.saved.next_batch, files };
        if !lines.is_empty() {
            fs::write(batch_path(&self.folder, saved.next_batch), lines)?;
            saved.next_batch += 1;
        }
        let unfinished = self.folder.join("positions.new");
        fs::write(&unfinished, serde_json::to_vec(&saved)?)?;
        fs::rename(unfinished, self.folder.join(POSITIONS))?;
        (state.saved, state.bytes) = (saved, state.bytes + lines.len() as u64);
        Ok(())
    }

    pub fn oldest_batch(&self) -> io::Result<Option<Batch>> {
        let state = self.state.lock();
        if state.oldest_batch == state.saved.next_batch {
            return Ok(None);
        }
        let lines = fs::read(batch_path(&self.folder, state.oldest_batch))?.into();
        Ok(Some(Batch { id: format!("{}-{}", state.saved.id, state.oldest_batch), lines }))
    }

    pub fn remove_oldest_batch(&self) -> io::Result<()> {
        let mut state = self.state.lock();
        let path = batch_path(&self.folder, state.oldest_batch);
        state.bytes = state.bytes.saturating_sub(path.metadata()?.len());
        state.oldest_batch += 1;
        fs::remove_file(path)
    }

    pub fn batches(&self) -> u64 {
        let state = self.state.lock();
        state.saved.next_batch - state.oldest_batch
    }

    pub fn is_full(&self) -> bool {
        self.batches() >= MAX_BATCHES || self.state.lock().bytes >= MAX_BYTES
    }
}

fn batch_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("{number}.{BATCH_EXTENSION}"))
}
