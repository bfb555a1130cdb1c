//! The `Ratewatch-Batch` ids seen lately, so that a sender whose answer was lost can send the batch again.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;

use axum::http::HeaderMap;
use lru::LruCache;
use parking_lot::Mutex;

const HEADER: &str = "ratewatch-batch";
/// About 3 MB when full.
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// A hash of the id, so that an id of any length takes the same space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BatchId(u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    BeingCounted,
    Counted { accepted: u32, rejected: u32 },
}

pub struct BatchIds {
    hasher: RandomState,
    seen: Mutex<LruCache<BatchId, Progress>>,
}

impl BatchIds {
    pub fn new() -> Self {
        Self { hasher: RandomState::new(), seen: Mutex::new(LruCache::sparse(REMEMBERED)) }
    }

    pub fn id(&self, headers: &HeaderMap) -> Option<BatchId> {
        headers.get(HEADER).filter(|id| !id.is_empty()).map(|id| BatchId(self.hasher.hash_one(id.as_bytes())))
    }

    /// `None` if the batch is new: the caller counts it, and then calls `finish`.
    pub fn begin(&self, id: BatchId) -> Option<Progress> {
        let mut seen = self.seen.lock();
        seen.get(&id).copied().or_else(|| seen.put(id, Progress::BeingCounted))
    }

    pub fn finish(&self, id: BatchId, accepted: u64, rejected: u64) {
        self.seen.lock().put(id, Progress::Counted { accepted: accepted as u32, rejected: rejected as u32 });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_least_recently_seen_id_is_forgotten() {
        let ids = BatchIds::new();
        for id in 0..REMEMBERED.get() as u64 {
            assert_eq!(ids.begin(BatchId(id)), None);
        }
        assert_eq!(ids.begin(BatchId(0)), Some(Progress::BeingCounted));
        assert_eq!(ids.begin(BatchId(u64::MAX)), None);
        assert_eq!(ids.begin(BatchId(0)), Some(Progress::BeingCounted));
        assert_eq!(ids.begin(BatchId(1)), None);
    }
}
