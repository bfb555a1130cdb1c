//! Gives each HTTP response the model and usage that only its parent span knows, and counts it once.
//!
//! A parent ends after its children, so it often comes in a later batch. Limits are per model, so a call to a model
//! waits for it, briefly. Any other response goes on at the end of its own batch. Only copies are dropped.

mod event;
mod seen;
mod unlinked;

use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use lru::LruCache;
use smallvec::SmallVec;

pub use self::event::{Event, Failure, ModelCall, Response};
use self::seen::Seen;
use crate::input::otlp::SpanId;
use crate::model::{Label, Observation, Outcome, Phase, ScopeId, Steady, Usage, Wall};

/// Two of the SDKs' 5 s batches. A refusal waits no longer, since an alert may depend on it.
const SHORT_WAIT: f64 = 10.0;
/// For a success from a service that is known to send parents: a stream's parent ends with its last token.
const LONG_WAIT: f64 = 20.0;
/// After so many waits in vain, and no parent ever, a service's responses stop waiting.
const ORPHANS_TO_GIVE_UP: u32 = 20;
const MAX_HELD: usize = 20_000;
/// The attempts of one call are few. Without a bound, a long chain of spans could each pass thousands up.
const MAX_SIBLINGS: usize = 32;
const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::new(20_000).unwrap();
const MAX_SERVICES: NonZeroUsize = NonZeroUsize::new(2_000).unwrap();

#[derive(Default)]
pub struct Output {
    pub responses: Vec<Response>,
    pub timed_out: u64,
    pub had_no_room: u64,
    pub duplicates: u64,
}

struct Held {
    response: Response,
    until: Steady,
}

type Siblings = SmallVec<[Held; 1]>;

/// What is left of one side of a join, in case the other comes late.
enum Unmatched {
    /// The last child that went on without its parent.
    Child { scope: ScopeId, client: Label, time: Wall, status: Option<u16>, takes_usage: bool },
    /// A parent whose usage has found no success yet. `counted` is the status of its own response, if it had one.
    Parent { model: Label, usage: Usage, counted: Option<Option<u16>> },
}

/// What a service's spans have shown so far.
#[derive(Clone, Copy)]
enum Service {
    SendsParents,
    /// So many of its responses waited in vain.
    Orphans(u32),
}

pub struct Join {
    /// By the id of the span that they wait for, oldest first.
    waiting: HashMap<SpanId, Siblings, RandomState>,
    held: usize,
    /// The keys of `waiting` that this batch has added to.
    touched: Vec<SpanId>,
    /// By the parent's id.
    unmatched: LruCache<SpanId, Unmatched>,
    /// By `service.name`.
    services: LruCache<Label, Service>,
    seen: Seen,
    output: Output,
}

impl Default for Join {
    fn default() -> Self {
        Self {
            waiting: HashMap::default(),
            held: 0,
            touched: Vec::new(),
            unmatched: LruCache::sparse(MAX_REMEMBERED),
            services: LruCache::sparse(MAX_SERVICES),
            seen: Seen::default(),
            output: Output::default(),
        }
    }
}

impl Join {
    /// Takes a batch of spans in any order.
    pub fn add(&mut self, events: &mut Vec<Event>, now: Steady) {
        for model_call in events.iter().filter_map(|event| event.model_call.as_ref()) {
            self.services.put(model_call.client.clone(), Service::SendsParents);
        }
        events.sort_by_key(|event| (event.ended, event.response.is_none(), event.model_call.is_some()));
        unlinked::link(events);
        events.drain(..).for_each(|event| self.add_one(event, now));
        for parent in std::mem::take(&mut self.touched) {
            let has_room = self.held <= MAX_HELD;
            let Entry::Occupied(mut siblings) = self.waiting.entry(parent) else { continue };
            let leaving = take_where(siblings.get_mut(), |held| !has_room || held.until <= now);
            if siblings.get().is_empty() {
                siblings.remove();
            }
            self.held -= leaving.len();
            for held in leaving {
                self.output.had_no_room += u64::from(held.until > now);
                self.release_alone(parent, held.response);
            }
        }
    }

    /// Lets go of the responses that have waited long enough.
    pub fn expire(&mut self, now: Steady) {
        let mut expired = Vec::new();
        self.waiting.retain(|parent, all| {
            let late = take_where(all, |held| held.until <= now);
            expired.extend(late.into_iter().map(|held| (*parent, held.response)));
            !all.is_empty()
        });
        self.held -= expired.len();
        expired.sort_by(|(_, first), (_, second)| first.call.time.total_cmp(&second.call.time));
        for (parent, response) in expired {
            self.output.timed_out += 1;
            if let Service::Orphans(count) =
                self.services.get_or_insert_mut(response.call.client.clone(), || Service::Orphans(0))
            {
                *count = count.saturating_add(1);
            }
            self.release_alone(parent, response);
        }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Oldest first, since a refusal takes its account from the response before it.
    pub fn take_output(&mut self) -> Output {
        self.output.responses.retain(|response| !response.is_reported);
        self.output.responses.sort_by(|first, second| first.call.time.total_cmp(&second.call.time));
        std::mem::take(&mut self.output)
    }

    fn add_one(&mut self, event: Event, now: Steady) {
        let is_counted = event.response.is_some() || event.model_call.is_some();
        if is_counted && event.id.is_some_and(|id| !self.seen.insert(id, event.ended)) {
            self.output.duplicates += u64::from(event.response.is_some());
            return;
        }
        let mut children = event.id.map(|id| self.take_children(id)).unwrap_or_default();
        if !is_counted {
            return self.pass_up(children, event.id, event.parent);
        }
        let earlier = event.id.and_then(|id| self.unmatched.pop(&id));
        let own = event.response.and_then(|own| unless_repeated(own, &mut children, earlier.as_ref()));
        if let Some(model_call) = event.model_call {
            return self.apply_model_call(event.id, *model_call, own, children, earlier);
        }
        self.pass_up(children, event.id, event.parent);
        match (own, event.parent) {
            (Some(own), Some(parent)) => {
                let until = now + self.wait_for_parent(&own);
                self.join_or_hold(parent, Held { response: own, until });
            }
            (own, _) => self.output.responses.extend(own),
        }
    }

    /// Gives every attempt its model, and the last success the usage.
    fn apply_model_call(
        &mut self,
        id: Option<SpanId>,
        ModelCall { model, mut usage, error, .. }: ModelCall,
        own: Option<Response>,
        children: Siblings,
        earlier: Option<Unmatched>,
    ) {
        let counted = own.as_ref().map(|own| own.call.status);
        let first = self.output.responses.len();
        self.output.responses.extend(children.into_iter().map(|held| held.response).chain(own));
        for (later_attempts, response) in self.output.responses[first..].iter_mut().rev().enumerate() {
            inherit(&mut response.call, &model, &mut usage);
            if let (Some(failure), Some(error)) = (&mut response.failure, &error) {
                (failure.capture.body, failure.is_last_attempt) = (Some(error.clone().into()), later_attempts == 0);
            }
        }
        if let Some(Unmatched::Child { scope, client, time, takes_usage: true, .. }) = earlier
            && usage.total().is_some()
        {
            let mut call = Box::new(Observation { scope, client, time, phase: Phase::Usage, ..Observation::default() });
            inherit(&mut call, &model, &mut usage);
            self.output.responses.push(Response { call, is_to_model: true, ..Response::default() });
        }
        if let Some(id) = id {
            self.unmatched.put(id, Unmatched::Parent { model, usage, counted });
        }
    }

    /// A span that names no model hands its children on to its own parent, which may.
    fn pass_up(&mut self, children: Siblings, id: Option<SpanId>, parent: Option<SpanId>) {
        for held in children {
            match parent.filter(|parent| held.response.is_to_model && Some(*parent) != id) {
                Some(parent) => self.join_or_hold(parent, held),
                None => self.output.responses.push(held.response),
            }
        }
    }

    /// Joins a response to a parent that came first, or leaves it to wait.
    fn join_or_hold(&mut self, parent: SpanId, mut held: Held) {
        if let Some(Unmatched::Parent { model, usage, counted }) = self.unmatched.peek_mut(&parent) {
            if counted.take_if(|status| *status == held.response.call.status).is_none() {
                inherit(&mut held.response.call, model, usage);
                self.output.responses.push(held.response);
            }
            return;
        }
        let siblings = self.waiting.entry(parent).or_default();
        if siblings.len() < MAX_SIBLINGS {
            siblings.push(held);
            self.held += 1;
            self.touched.push(parent);
        } else {
            self.output.had_no_room += u64::from(held.response.is_to_model);
            self.release_alone(parent, held.response);
        }
    }

    /// In seconds.
    fn wait_for_parent(&mut self, response: &Response) -> f64 {
        if !response.is_to_model || !response.call.scope.model.is_empty() {
            return 0.0;
        }
        match self.services.get(&response.call.client) {
            Some(Service::Orphans(ORPHANS_TO_GIVE_UP..)) => 0.0,
            Some(Service::SendsParents) if !response.call.outcome.is_refusal() => LONG_WAIT,
            _ => SHORT_WAIT,
        }
    }

    fn take_children(&mut self, parent: SpanId) -> Siblings {
        let children = self.waiting.remove(&parent).unwrap_or_default();
        self.held -= children.len();
        children
    }

    fn release_alone(&mut self, parent: SpanId, response: Response) {
        let Observation { ref scope, ref client, time, status, outcome, .. } = *response.call;
        let takes_usage = outcome == Outcome::Ok && !response.is_reported;
        let child = Unmatched::Child { scope: scope.clone(), client: client.clone(), time, status, takes_usage };
        self.unmatched.put(parent, child);
        self.output.responses.push(response);
    }
}

fn take_where(siblings: &mut Siblings, is_taken: impl Fn(&Held) -> bool) -> Siblings {
    let (taken, left) = siblings.drain(..).partition(is_taken);
    *siblings = left;
    taken
}

/// A wrapper's span may repeat the response of a child. Of the two, the one that has the headers is kept.
fn unless_repeated(own: Response, children: &mut [Held], earlier: Option<&Unmatched>) -> Option<Response> {
    let is_same = |status: Option<u16>| own.call.status.is_none() || own.call.status == status;
    match (children.iter_mut().rfind(|held| is_same(held.response.call.status)), earlier) {
        (Some(Held { response: last, .. }), _) => {
            if last.call.reports.is_empty() && !own.call.reports.is_empty() && own.call.status.is_some() {
                (last.call, last.failure) = (own.call, own.failure);
            }
            None
        }
        (None, Some(Unmatched::Child { status, .. })) if is_same(*status) => None,
        _ => Some(own),
    }
}

/// The usage goes to the first success that is offered it. Every attempt asked for the same `max_tokens`.
fn inherit(call: &mut Observation, model: &Label, usage: &mut Usage) {
    if call.scope.model.is_empty() {
        call.scope.model = model.clone();
    }
    if call.outcome == Outcome::Ok && usage.total().is_some() {
        call.usage = std::mem::replace(usage, Usage { max_tokens: usage.max_tokens, ..Usage::default() });
    }
    call.usage.max_tokens = call.usage.max_tokens.or(usage.max_tokens);
}

#[cfg(test)]
mod tests;
