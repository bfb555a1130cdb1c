//! What one scope has counted: responses per client, and refusals per bucket.

use strum::EnumCount;

use super::bucket::{LINGER, SILENCE};
use super::budget::{self, Allowance, Budget};
use super::histogram::{Histogram, WAIT_BOUNDS};
use super::quotas::MAX_BUCKETS;
use crate::model::{BucketKey, Label, OVERFLOW, Observation, Outcome, Phase};

/// Counters outlive gauges, so that a nightly job's do not start over every night.
pub const RETENTION: f64 = 25.0 * 3600.0;
const MAX_CLIENTS: usize = 1_000;
const MAX_UNREAD_HEADERS: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct ClientCounts {
    pub client: Label,
    /// Indexed by [`Outcome`].
    pub responses: [u64; Outcome::COUNT],
    pub throttled_unknown: u64,
    /// Every bucket that this client has seen, from 0.
    pub throttled: Vec<(BucketKey, u64)>,
    pub headers_missing: u64,
    pub retry_after_missing: u64,
    /// When each of those two last happened.
    pub last_headers_missing: f64,
    pub last_retry_after_missing: f64,
    pub tokens: Option<f64>,
    pub since: f64,
    last_told: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusals {
    pub key: BucketKey,
    pub last_throttled: Option<f64>,
    pub waits: Option<Histogram>,
    pub since: f64,
}

#[derive(Default)]
pub struct Counters {
    /// Sorted by name.
    pub clients: Vec<ClientCounts>,
    pub refusals: Vec<Refusals>,
    pub unread_headers: Vec<(Label, u64)>,
}

impl Counters {
    /// `seen` are the buckets that the call reported. Returns the name that its client was counted under.
    pub(super) fn count<'a>(
        &mut self,
        call: &Observation,
        seen: impl Iterator<Item = &'a BucketKey>,
        ran_out: Option<&BucketKey>,
        now: f64,
        allowance: &mut Allowance<'_>,
    ) -> &Label {
        let index = self.client_index(&call.client, now, allowance);
        let counts = &mut self.clients[index];
        counts.last_told = now;
        if let Some(tokens) = call.usage.total().filter(|_| !call.outcome.is_refusal()) {
            *counts.tokens.get_or_insert(0.0) += tokens;
        }
        if call.phase != Phase::Usage {
            counts.count_response(call, seen, ran_out, allowance);
            if call.outcome == Outcome::Throttled || (call.outcome.is_refusal() && call.retry_after.is_some()) {
                self.count_refusal(call, ran_out.unwrap_or(&BucketKey::UNKNOWN), now, allowance);
            }
            call.unread_headers.iter().for_each(|name| self.count_unread(name, allowance));
        }
        &self.clients[index].client
    }

    pub fn responses(&self) -> u64 {
        self.clients.iter().map(ClientCounts::total).sum()
    }

    pub fn series(&self) -> usize {
        self.clients.iter().map(ClientCounts::series).sum::<usize>()
            + self.refusals.len() * budget::REFUSALS
            + self.unread_headers.len() * budget::UNREAD_HEADER
    }

    /// Takes over the counts of an evicted scope, so that their sum never falls.
    pub(super) fn absorb(&mut self, evicted: Self, now: f64, budget: &mut Budget) {
        let index = self.overflow_index(now, budget);
        evicted.clients.iter().for_each(|counts| self.clients[index].absorb(counts, now));
    }

    /// Forgets clients that are long gone. Where room is short, those that came once or have left go to the overflow.
    pub(super) fn expire(&mut self, now: f64, budget: &mut Budget) {
        let is_crowded = self.clients.len() >= MAX_CLIENTS || (budget.is_tight() && self.clients.len() > 1);
        let is_dispensable = |counts: &ClientCounts| {
            let patience = if counts.total() > 1 { SILENCE + LINGER } else { SILENCE };
            is_crowded && counts.client != OVERFLOW && now > counts.last_told + patience
        };
        let is_gone = |counts: &mut ClientCounts| is_dispensable(counts) || now > counts.last_told + RETENTION;
        for counts in self.clients.extract_if(.., is_gone).collect::<Vec<_>>() {
            budget.release(counts.series());
            if is_dispensable(&counts) {
                let index = self.overflow_index(now, budget);
                self.clients[index].absorb(&counts, now);
            }
        }
    }

    fn client_index(&mut self, client: &Label, now: f64, allowance: &mut Allowance<'_>) -> usize {
        match self.clients.binary_search_by(|counts| counts.client.cmp(client)) {
            Ok(index) => index,
            Err(index) if allowance.take(budget::CLIENT, self.clients.len(), MAX_CLIENTS) => {
                self.insert_client(index, client.clone(), now)
            }
            Err(_) => self.overflow_index(now, allowance.budget),
        }
    }

    fn overflow_index(&mut self, now: f64, budget: &mut Budget) -> usize {
        self.clients.binary_search_by(|counts| counts.client.cmp(&OVERFLOW)).unwrap_or_else(|index| {
            budget.force(budget::CLIENT);
            self.insert_client(index, OVERFLOW, now)
        })
    }

    fn insert_client(&mut self, index: usize, client: Label, now: f64) -> usize {
        let counts = ClientCounts {
            client,
            responses: Default::default(),
            throttled_unknown: 0,
            throttled: Vec::new(),
            headers_missing: 0,
            retry_after_missing: 0,
            last_headers_missing: f64::NEG_INFINITY,
            last_retry_after_missing: f64::NEG_INFINITY,
            tokens: None,
            since: now,
            last_told: now,
        };
        self.clients.reserve_exact(1);
        self.clients.insert(index, counts);
        index
    }

    fn count_refusal(&mut self, call: &Observation, key: &BucketKey, now: f64, allowance: &mut Allowance<'_>) {
        let index = self.refusals.iter().position(|refusals| refusals.key == *key).or_else(|| {
            allowance.take(budget::REFUSALS, self.refusals.len(), MAX_BUCKETS).then(|| {
                self.refusals.reserve_exact(1);
                self.refusals.push(Refusals { key: key.clone(), last_throttled: None, waits: None, since: now });
                self.refusals.len() - 1
            })
        });
        let Some(refusals) = index.map(|index| &mut self.refusals[index]) else { return };
        if call.outcome == Outcome::Throttled {
            refusals.last_throttled = Some(refusals.last_throttled.map_or(call.time, |last| last.max(call.time)));
        }
        if let Some(wait) = call.retry_after {
            refusals.waits.get_or_insert_with(|| Histogram::new(&WAIT_BOUNDS)).observe(wait);
        }
    }

    fn count_unread(&mut self, name: &Label, allowance: &mut Allowance<'_>) {
        if let Some((_, count)) = self.unread_headers.iter_mut().find(|(known, _)| known == name) {
            *count += 1;
        } else if allowance.take(budget::UNREAD_HEADER, self.unread_headers.len(), MAX_UNREAD_HEADERS) {
            self.unread_headers.push((name.clone(), 1));
        }
    }
}

impl ClientCounts {
    pub fn total(&self) -> u64 {
        self.responses.iter().sum()
    }

    fn series(&self) -> usize {
        budget::CLIENT + self.throttled.len() * budget::THROTTLE_COUNTER
    }

    fn count_response<'a>(
        &mut self,
        call: &Observation,
        seen: impl Iterator<Item = &'a BucketKey>,
        ran_out: Option<&BucketKey>,
        allowance: &mut Allowance<'_>,
    ) {
        self.responses[call.outcome as usize] += 1;
        if call.headers_missing {
            self.headers_missing += 1;
            self.last_headers_missing = self.last_headers_missing.max(call.time);
        }
        for key in seen {
            if !self.throttled.iter().any(|(known, _)| known == key)
                && *key != BucketKey::UNKNOWN
                && allowance.take(budget::THROTTLE_COUNTER, self.throttled.len(), MAX_BUCKETS)
            {
                self.throttled.reserve_exact(1);
                self.throttled.push((key.clone(), 0));
            }
        }
        if call.outcome == Outcome::Throttled {
            if call.retry_after.is_none() {
                self.retry_after_missing += 1;
                self.last_retry_after_missing = self.last_retry_after_missing.max(call.time);
            }
            let named = self.throttled.iter_mut().find(|(key, _)| Some(key) == ran_out);
            *named.map_or(&mut self.throttled_unknown, |(_, count)| count) += 1;
        }
    }

    fn absorb(&mut self, other: &Self, now: f64) {
        self.responses.iter_mut().zip(other.responses).for_each(|(count, more)| *count += more);
        self.throttled_unknown += other.responses[Outcome::Throttled as usize];
        self.headers_missing += other.headers_missing;
        self.retry_after_missing += other.retry_after_missing;
        self.last_headers_missing = self.last_headers_missing.max(other.last_headers_missing);
        self.last_retry_after_missing = self.last_retry_after_missing.max(other.last_retry_after_missing);
        self.tokens = [self.tokens, other.tokens].into_iter().flatten().reduce(|sum, more| sum + more);
        self.last_told = now;
    }
}
