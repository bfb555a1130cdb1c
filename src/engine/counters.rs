//! What one scope has counted: responses per client, and refusals per bucket.

use super::budget::{self, Allowance, Budget};
use crate::metrics::{ClientCounts, Histogram, Refusals, WAIT_BOUNDS};
use crate::model::{BucketKey, Call, Label, OVERFLOW, Outcome, Phase, Steady};
use crate::quota::{LINGER, MAX_QUOTAS, SILENCE};

/// Counters outlive gauges, so that a nightly job's do not start over every night.
pub const RETENTION: f64 = 25.0 * 3600.0;
const MAX_CLIENTS: usize = 1_000;
const MAX_UNREAD_HEADERS: usize = 16;

#[derive(Default)]
pub struct Counters {
    /// Sorted by name.
    pub clients: Vec<ClientCounts>,
    pub refusals: Vec<Refusals>,
    pub unread_headers: Vec<(Label, u64)>,
}

impl Counters {
    /// `index` is the call's client, and `seen` are the buckets that the call reported.
    #[inline]
    pub fn count<'a>(
        &mut self,
        index: usize,
        call: &Call<'_>,
        seen: impl Iterator<Item = &'a BucketKey>,
        ran_out: Option<&BucketKey>,
        now: Steady,
        allowance: &mut Allowance<'_>,
    ) {
        let counts = &mut self.clients[index];
        counts.last_active = now;
        if let Some(tokens) = call.tokens_used.filter(|_| !call.outcome.is_refusal()) {
            *counts.tokens.get_or_insert(0.0) += tokens;
        }
        // A stream that is refused midway was counted as served at its headers, and now counts as a refusal too.
        if call.phase != Phase::Usage || call.outcome.is_refusal() {
            counts.count_response(call, seen, ran_out, allowance);
            if call.outcome == Outcome::Throttled || (call.outcome.is_refusal() && call.retry_after.is_some()) {
                self.count_refusal(call, ran_out.unwrap_or(&BucketKey::UNKNOWN), now, allowance);
            }
            call.unread_headers.iter().for_each(|name| self.count_unread(name, allowance));
        }
    }

    pub fn last_throttled(&self, key: &BucketKey) -> Option<Steady> {
        self.refusals.iter().find(|refusals| refusals.key == *key)?.last_throttled.map(Steady)
    }

    pub fn restore_throttle(&mut self, key: BucketKey, at: Steady, now: Steady, budget: &mut Budget) {
        if budget.take(budget::REFUSED_BUCKET) {
            self.refusals.push(Refusals { key, last_throttled: Some(at.0), waits: None, since: now });
        }
    }

    pub fn responses(&self) -> u64 {
        self.clients.iter().map(ClientCounts::total).sum()
    }

    pub fn series(&self) -> usize {
        self.clients.iter().map(ClientCounts::series).sum::<usize>()
            + self.refusals.len() * budget::REFUSED_BUCKET
            + self.unread_headers.len() * budget::UNREAD_HEADER
    }

    /// Takes over the counts of an evicted scope, so that their sum never falls.
    pub fn absorb(&mut self, evicted: Self, now: Steady, budget: &mut Budget) {
        let index = self.overflow_index(now, budget);
        evicted.clients.iter().for_each(|counts| self.clients[index].absorb(counts, now));
    }

    /// Forgets clients that are long gone. Where room is short, those that came once or have left go to the overflow.
    pub fn expire(&mut self, now: Steady, budget: &mut Budget) {
        let is_crowded = self.clients.len() >= MAX_CLIENTS || (budget.is_tight() && self.clients.len() > 1);
        let is_dispensable = |counts: &ClientCounts| {
            let patience = if counts.total() > 1 { SILENCE + LINGER } else { SILENCE };
            is_crowded && counts.client != OVERFLOW && now > counts.last_active + patience
        };
        let is_gone = |counts: &mut ClientCounts| is_dispensable(counts) || now > counts.last_active + RETENTION;
        for counts in self.clients.extract_if(.., is_gone).collect::<Vec<_>>() {
            budget.release(counts.series());
            if is_dispensable(&counts) {
                let index = self.overflow_index(now, budget);
                self.clients[index].absorb(&counts, now);
            }
        }
    }

    /// A client that there is no room to name is counted under the overflow.
    #[inline]
    pub fn client_index(&mut self, client: &Label, now: Steady, allowance: &mut Allowance<'_>) -> usize {
        match self.clients.binary_search_by(|counts| counts.client.cmp(client)) {
            Ok(index) => index,
            Err(index) if allowance.take(budget::CLIENT, self.clients.len(), MAX_CLIENTS) => {
                self.insert_client(index, client.clone(), now)
            }
            Err(_) => self.overflow_index(now, allowance.budget),
        }
    }

    fn overflow_index(&mut self, now: Steady, budget: &mut Budget) -> usize {
        self.clients.binary_search_by(|counts| counts.client.cmp(&OVERFLOW)).unwrap_or_else(|index| {
            budget.force(budget::CLIENT);
            self.insert_client(index, OVERFLOW, now)
        })
    }

    fn insert_client(&mut self, index: usize, client: Label, now: Steady) -> usize {
        let counts = ClientCounts {
            client,
            responses: Default::default(),
            throttled_unknown: 0,
            throttled: Vec::new(),
            headers_missing: 0,
            retry_after_missing: 0,
            last_headers_missing: Steady::LONG_AGO,
            last_retry_after_missing: Steady::LONG_AGO,
            tokens: None,
            since: now,
            last_active: now,
        };
        self.clients.reserve_exact(1);
        self.clients.insert(index, counts);
        index
    }

    fn count_refusal(&mut self, call: &Call<'_>, key: &BucketKey, now: Steady, allowance: &mut Allowance<'_>) {
        let index = self.refusals.iter().position(|refusals| refusals.key == *key).or_else(|| {
            allowance.take(budget::REFUSED_BUCKET, self.refusals.len(), MAX_QUOTAS).then(|| {
                self.refusals.reserve_exact(1);
                self.refusals.push(Refusals { key: key.clone(), last_throttled: None, waits: None, since: now });
                self.refusals.len() - 1
            })
        });
        let Some(refusals) = index.map(|index| &mut self.refusals[index]) else { return };
        if call.outcome == Outcome::Throttled {
            refusals.last_throttled =
                Some(refusals.last_throttled.map_or(call.received.0, |last| last.max(call.received.0)));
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
    fn series(&self) -> usize {
        budget::CLIENT + self.throttled.len() * budget::CLIENT_BUCKET
    }

    fn count_response<'a>(
        &mut self,
        call: &Call<'_>,
        seen: impl Iterator<Item = &'a BucketKey>,
        ran_out: Option<&BucketKey>,
        allowance: &mut Allowance<'_>,
    ) {
        self.responses[call.outcome as usize] += 1;
        if call.headers_missing {
            self.headers_missing += 1;
            self.last_headers_missing = self.last_headers_missing.max(call.received);
        }
        for key in seen {
            if !self.throttled.iter().any(|(known, _)| known == key)
                && *key != BucketKey::UNKNOWN
                && allowance.take(budget::CLIENT_BUCKET, self.throttled.len(), MAX_QUOTAS)
            {
                self.throttled.reserve_exact(1);
                self.throttled.push((key.clone(), 0));
            }
        }
        if call.outcome == Outcome::Throttled {
            if call.retry_after.is_none() {
                self.retry_after_missing += 1;
                self.last_retry_after_missing = self.last_retry_after_missing.max(call.received);
            }
            let named = self.throttled.iter_mut().find(|(key, _)| Some(key) == ran_out);
            *named.map_or(&mut self.throttled_unknown, |(_, count)| count) += 1;
        }
    }

    fn absorb(&mut self, other: &Self, now: Steady) {
        self.responses.iter_mut().zip(other.responses).for_each(|(count, more)| *count += more);
        self.throttled_unknown += other.responses[Outcome::Throttled as usize];
        self.headers_missing += other.headers_missing;
        self.retry_after_missing += other.retry_after_missing;
        self.last_headers_missing = self.last_headers_missing.max(other.last_headers_missing);
        self.last_retry_after_missing = self.last_retry_after_missing.max(other.last_retry_after_missing);
        self.tokens = [self.tokens, other.tokens].into_iter().flatten().reduce(|sum, more| sum + more);
        self.last_active = now;
    }
}
