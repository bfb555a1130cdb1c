//! A bounded queue in memory, between whoever makes captures and the poster.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;
use tracing::warn;

use super::poster::{BATCH_BYTES, Batch, Poster, Queue, count_lines};
use crate::model::words::plural;

const MAX_BATCHES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum WhenFull {
    /// For input that can be read later.
    Wait,
    /// For a pipe from a live program: a slow agent holds it up, and one that is down does not.
    DropIfAgentIsDown,
    /// For calls that nothing may hold up.
    Drop,
}

pub struct Outbox {
    state: Mutex<State>,
    has_room: Condvar,
    has_changed: Notify,
    when_full: WhenFull,
    /// How long a batch that is not full waits for more lines.
    flush_delay: Duration,
}

#[derive(Default)]
struct State {
    /// Whole lines. The last batch is being filled.
    batches: VecDeque<Vec<u8>>,
    is_closed: bool,
    is_agent_down: bool,
    dropped: u64,
    dropped_and_logged: u64,
}

impl Outbox {
    pub fn new(when_full: WhenFull, flush_delay: Duration) -> Self {
        Self { state: Mutex::default(), has_room: Condvar::new(), has_changed: Notify::new(), when_full, flush_delay }
    }

    /// `write` appends one line. With no room, this waits or drops the oldest lines. It fails once closed.
    pub fn push(&self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if let Some(batch) = state.batches.back_mut().filter(|batch| batch.len() < BATCH_BYTES) {
            write(batch);
            return Ok(());
        }
        while state.batches.len() >= MAX_BATCHES {
            match (self.when_full, state.is_agent_down) {
                (WhenFull::Wait, _) | (WhenFull::DropIfAgentIsDown, false) => self.has_room.wait(&mut state),
                _ => state.dropped += count_lines(&state.batches.pop_front().unwrap_or_default()),
            }
        }
        let mut batch = Vec::new();
        write(&mut batch);
        state.batches.push_back(batch);
        self.has_changed.notify_one();
        Ok(())
    }

    /// Delivers until the outbox is closed and empty. A batch that fails is dropped, and ends the call.
    pub async fn drain(&self, poster: &mut Poster) -> anyhow::Result<()> {
        while let Some(lines) = self.pop().await {
            let count = count_lines(&lines);
            let result = poster.deliver(Batch { id: Batch::random_id(), lines: lines.into() }, self).await;
            let mut state = self.state.lock();
            result.inspect_err(|_| state.dropped += count)?;
            if state.dropped > state.dropped_and_logged {
                state.dropped_and_logged = state.dropped;
                warn!("{} dropped so far, while the agent was down or slow", plural(state.dropped, "capture"));
            }
        }
        Ok(())
    }

    async fn pop(&self) -> Option<Vec<u8>> {
        let mut has_waited = self.flush_delay.is_zero();
        loop {
            let is_empty = {
                let mut state = self.state.lock();
                if state.is_closed || state.batches.len() > usize::from(!has_waited) {
                    self.has_room.notify_one();
                    return state.batches.pop_front();
                }
                state.batches.is_empty()
            };
            if is_empty {
                self.has_changed.notified().await;
            } else {
                has_waited = tokio::time::timeout(self.flush_delay, self.has_changed.notified()).await.is_err();
            }
        }
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.has_changed.notify_one();
    }

    pub fn dropped(&self) -> u64 {
        self.state.lock().dropped
    }
}

impl Queue for Outbox {
    fn can_wait(&self) -> bool {
        let state = self.state.lock();
        !state.is_closed && (self.when_full != WhenFull::Wait || state.batches.len() < MAX_BATCHES)
    }

    fn set_agent_down(&self, is_down: bool) {
        self.state.lock().is_agent_down = is_down;
        self.has_room.notify_one();
    }
}
