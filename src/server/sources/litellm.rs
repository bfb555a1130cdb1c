//! `POST /v1/litellm`. LiteLLM posts hundreds of records with their prompts, and discards a batch that fails. So a
//! large body is read as it comes, a record at a time, and a request waits for its turn rather than be rejected.

use std::io::BufReader;
use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::routing::post;
use http_body::Body;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::clip::ClipStrings;
use super::streamed::Streamed;
use crate::agent::{Agent, Source};
use crate::input;
use crate::model::{Capture, Label, Observation};
use crate::server::body::{Payload, bad_gzip, is_gzip};
use crate::server::captures::Receipt;
use crate::server::rejection::RejectedRequest;

/// Each takes a thread, and memory for one record.
const MAX_READERS: usize = 8;
/// A body up to this size is read whole, which needs no thread.
const LARGEST_WHOLE_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 64 * 1024;
const MAX_DEPLOYMENTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

struct Receiver {
    agent: Arc<Agent>,
    source: Source,
    readers: Arc<Semaphore>,
    /// The account that each deployment's responses last named.
    accounts: Mutex<LruCache<Label, Label>>,
}

pub fn routes(agent: &Arc<Agent>) -> Router {
    Router::new().route("/v1/litellm", post(receive)).with_state(Arc::new(Receiver {
        agent: agent.clone(),
        source: agent.source("litellm"),
        readers: Arc::new(Semaphore::new(MAX_READERS)),
        accounts: Mutex::new(LruCache::sparse(MAX_DEPLOYMENTS)),
    }))
}

async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<Receipt, RejectedRequest> {
    let largest_whole = LARGEST_WHOLE_BYTES.min(receiver.agent.settings().capacity.max_body.as_u64());
    if request.body().size_hint().exact().is_some_and(|size| size <= largest_whole) && !is_gzip(&request)? {
        let (payload, mut receipt) = (Payload::read(&receiver.agent, request).await?, Receipt::default());
        payload.decode(|body| input::decode(body, |record| receiver.take(record, &mut receipt)));
        return Ok(receipt);
    }
    let turn = receiver.readers.clone().acquire_owned().await;
    let reading = receiver.agent.clone().feeders.spawn_blocking(move || {
        let _turn = turn;
        receiver.read_stream(request)
    });
    reading.await.expect("reading does not panic")
}

impl Receiver {
    /// The records before the place where a body breaks are kept.
    fn read_stream(&self, request: Request) -> Result<Receipt, RejectedRequest> {
        let mut body = Streamed::new(request, self.agent.settings().capacity.client_timeout)?;
        let mut receipt = Receipt::default();
        let result = input::read(ClipStrings::new(BufReader::with_capacity(READ_BYTES, &mut body)), |record| {
            self.take(record, &mut receipt);
            Ok(())
        });
        result.map(|()| receipt).map_err(|error| body.failure.unwrap_or_else(|| bad_gzip(&error)))
    }

    fn take(&self, record: input::Record<'_>, receipt: &mut Receipt) {
        match record {
            Ok(capture) => {
                // A batch for each record, since a batch has one time and a body may take long to come.
                let mut batch = self.agent.batch(&self.source);
                batch.apply(self.with_account(capture, batch.normalize(capture)));
                receipt.accepted += 1;
            }
            Err(rejection) => receipt.reject(&self.agent, &rejection),
        }
    }

    /// Some records lack the provider's account header, such as those of streams from `/v1/messages`. A deployment
    /// has one key, so its account is the one that it had before.
    fn with_account(&self, capture: &Capture<'_>, mut call: Observation) -> Observation {
        if let Some(header) = capture.headers.iter().find(|header| header.name == input::DEPLOYMENT_HEADER) {
            let (deployment, mut accounts) = (Label::name(&header.value), self.accounts.lock());
            if !call.scope.account.is_empty() {
                accounts.put(deployment, call.scope.account.clone());
            } else if let Some(account) = accounts.get(&deployment) {
                call.scope.account = account.clone();
            }
        }
        call
    }
}
