//! One upstream's way to the agent, and what is remembered between its calls.

use std::hash::{BuildHasher, Hash};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;

use super::failure::OccasionalWarning;
use crate::model::{Capture, Header, Priority};
use crate::sender::pacer::{Answer, Ask, Lane, Pacer};
use crate::sender::{Encoder, Outbox, Poster, Remote, WhenFull};

const FLUSH_DELAY: Duration = Duration::from_millis(100);
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// The headers that name an account and a project.
pub type Scope = Arc<[Header<'static>]>;

pub struct Link {
    pub encoder: Arc<Encoder>,
    outbox: Outbox,
    pacer: Option<Arc<Pacer>>,
    /// Its keys are random, so a credential's hash means nothing outside this process.
    hasher: std::hash::RandomState,
    /// By the hash of a credential. A refusal often names no account, and an acquire has no response to name one.
    scopes: Mutex<LruCache<u64, Scope>>,
    lanes: Mutex<LruCache<u64, Arc<Mutex<Lane>>>>,
    undelivered: OccasionalWarning,
    unpaced: OccasionalWarning,
}

impl Link {
    /// The task delivers until [`Self::close`].
    pub fn start(remote: Remote, encoder: Arc<Encoder>, paces: bool) -> (Arc<Self>, JoinHandle<()>) {
        let link = Arc::new(Self {
            encoder,
            // The next grant should reflect every response so far.
            outbox: Outbox::new(WhenFull::Drop, if paces { Duration::ZERO } else { FLUSH_DELAY }),
            pacer: paces.then(|| Pacer::start(remote.clone())),
            hasher: Default::default(),
            scopes: Mutex::new(LruCache::sparse(REMEMBERED)),
            lanes: Mutex::new(LruCache::sparse(REMEMBERED)),
            undelivered: OccasionalWarning::default(),
            unpaced: OccasionalWarning::default(),
        });
        (link.clone(), tokio::spawn(link.deliver(Poster::new(remote, Duration::ZERO))))
    }

    async fn deliver(self: Arc<Self>, mut poster: Poster) {
        while let Err(error) = self.outbox.drain(&mut poster).await {
            self.undelivered.warn(format_args!("captures are being dropped: {error}"));
        }
    }

    pub fn close(&self) {
        self.outbox.close();
    }

    pub fn report(&self, capture: &Capture<'_>, body: &[u8]) {
        // It fails only when the proxy has given up waiting for its last calls.
        let _ = self.outbox.push(|lines| self.encoder.append_with_body(lines, capture, body));
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    pub fn scope(&self, credential: u64) -> Option<Scope> {
        self.scopes.lock().get(&credential).cloned()
    }

    pub fn remember_scope(&self, credential: u64, headers: &[Header<'_>]) -> Scope {
        if let Some(known) = self.scope(credential).filter(|known| **known == *headers) {
            return known;
        }
        let owned = |text: &str| text.to_owned().into();
        let scope: Scope =
            headers.iter().map(|header| Header { name: owned(&header.name), value: owned(&header.value) }).collect();
        self.scopes.lock().put(credential, scope.clone());
        scope
    }

    pub fn paces(&self) -> bool {
        self.pacer.is_some()
    }

    pub fn lane(&self, target: impl Hash) -> Arc<Mutex<Lane>> {
        self.lanes.lock().get_or_insert(self.hash(target), Arc::default).clone()
    }

    /// Waits until the call may go, and returns its reservation if it got one. Every call goes in the end.
    pub async fn pace(&self, lane: &Mutex<Lane>, mut call: Capture<'_>, max_wait: Duration) -> Option<String> {
        let pacer = self.pacer.as_ref()?;
        // Going ahead early would take the room that is kept for others, which only the highest priority may do.
        let gives_up_early = call.priority == Some(Priority::High);
        let cause = loop {
            let fields = self.encoder.acquire_fields(&call);
            match pacer.acquire(lane, Ask { call: fields, max_wait, gives_up_early }).await {
                Answer::Granted(grant) => return grant.get("reservation").and_then(Value::as_str).map(str::to_owned),
                // The estimate may be too high, and the provider is the judge. The other buckets still apply.
                Answer::TooLarge(_) if std::mem::take(&mut call.usage) != Default::default() => {}
                Answer::TooLarge(_) | Answer::NoRoom(_) => {
                    break "there was no room within its longest wait".to_owned();
                }
                Answer::Rejected(_, cause) | Answer::Unpaced(cause) => break cause,
            }
        };
        self.unpaced.warn(format_args!("a call went ahead without a grant: {cause}"));
        None
    }

    /// Keeps the wait that a response asks for, in case the agent is away and cannot.
    pub fn note_retry_after(&self, lane: &Mutex<Lane>, response: &Capture<'_>) {
        let retry_after = self.encoder.dialects.normalize(response, response.time.unwrap_or_default()).retry_after;
        if let Some((pacer, retry_after)) = self.pacer.as_ref().zip(retry_after) {
            pacer.refused(lane, retry_after);
        }
    }
}
