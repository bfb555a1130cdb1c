//! The path from captures to the engine, which every source shares.

use std::sync::{Arc, OnceLock};

use parking_lot::MutexGuard;
use prometheus::{Gauge, IntCounter};

use super::state::Agent;
use crate::dialect::Dialects;
use crate::engine::{Engine, RUN_LENGTH};
use crate::model::{Capture, Now, Observation};

/// How many observations a request may gather while the engine is busy.
const MAX_STAGED: usize = 32 * RUN_LENGTH;

/// One value of the `source` label. Make it once, with [`Agent::source`].
pub struct Source {
    name: &'static str,
    accepted: IntCounter,
    /// Absent until there has been a capture.
    last_capture: OnceLock<Gauge>,
}

/// One request's captures. All are in the engine, and in the next scrape, once it is dropped.
pub struct Batch<'a> {
    agent: &'a Agent,
    source: &'a Source,
    dialects: arc_swap::Guard<Arc<Dialects>>,
    now: Now,
    staged: Vec<Observation>,
    accepted: u64,
    has_waiters: bool,
}

impl Agent {
    pub fn source(&self, name: &'static str) -> Source {
        Source { name, accepted: self.captures.with_label_values(&[name]), last_capture: OnceLock::new() }
    }

    pub fn batch<'a>(&'a self, source: &'a Source) -> Batch<'a> {
        Batch {
            agent: self,
            source,
            dialects: self.dialects.load(),
            now: self.now(),
            staged: Vec::new(),
            accepted: 0,
            has_waiters: false,
        }
    }
}

impl Batch<'_> {
    pub fn accept(&mut self, capture: &Capture<'_>) {
        self.apply(self.normalize(capture));
    }

    /// For a source that must hold a response back: an observation holds nothing secret, and a capture may.
    pub fn normalize(&self, capture: &Capture<'_>) -> Observation {
        self.dialects.normalize(capture, self.now.wall)
    }

    #[inline]
    pub fn apply(&mut self, call: Observation) {
        self.staged.push(call);
        self.accepted += 1;
        if self.staged.len().is_multiple_of(RUN_LENGTH) {
            // Waiting for a reader at every run would hold a request up for as long as the reader takes.
            let is_full = self.staged.len() >= MAX_STAGED;
            if let Some(engine) = if is_full { Some(self.agent.engine.lock()) } else { self.agent.engine.try_lock() } {
                self.flush(engine);
            }
        }
    }

    fn flush(&mut self, mut engine: MutexGuard<'_, Engine>) {
        for call in &mut self.staged {
            engine.apply(call, self.now);
        }
        self.has_waiters |= engine.pacer.has_waiters();
        self.staged.clear();
    }

    pub fn accepted(&self) -> u64 {
        self.accepted
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if self.accepted > 0 {
            self.flush(self.agent.engine.lock());
            self.source.accepted.inc_by(self.accepted);
            let gauge = || self.agent.last_capture.with_label_values(&[self.source.name]);
            self.source.last_capture.get_or_init(gauge).set(self.now.wall.0);
        }
        if self.has_waiters {
            self.agent.captured.notify_one();
        }
    }
}
