//! A provider with limits of requests and tokens for each minute. It shares no code with the agent.

use serde_json::{Value, json};

/// A Monday's midnight.
pub const START: f64 = 1_767_571_200.0;
pub const DAY: f64 = 86_400.0;

#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// From [`START`].
    pub at: f64,
    pub client: &'static str,
    pub tokens: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    TokenBucket,
    FixedWindow,
    SlidingLog,
}

pub struct Ledger {
    kind: Kind,
    limit: f64,
    /// When each spending comes back in full, and how much it was.
    spent: Vec<(f64, f64)>,
}

impl Ledger {
    pub fn new(kind: Kind, limit: f64) -> Self {
        Self { kind, limit, spent: Vec::new() }
    }

    fn left(&mut self, now: f64) -> f64 {
        self.spent.retain(|&(until, _)| until > now);
        match self.kind {
            Kind::TokenBucket => self.limit * (1.0 - self.reset(now) / 60.0),
            _ => self.limit - self.spent.iter().map(|(_, units)| units).sum::<f64>(),
        }
    }

    fn reset(&self, now: f64) -> f64 {
        self.spent.last().map_or(0.0, |(until, _)| until - now)
    }

    fn take(&mut self, now: f64, units: f64) {
        let until = match self.kind {
            Kind::TokenBucket => now + self.reset(now) + 60.0 * units / self.limit,
            Kind::FixedWindow => (now / 60.0).floor() * 60.0 + 60.0,
            Kind::SlidingLog => now + 60.0,
        };
        self.spent.push((until, units));
    }

    /// The share of the tokens that it refuses.
    pub fn refused_share(mut self, calls: &[Call]) -> f64 {
        let is_refused = |call: &&Call| {
            let fits = self.left(call.at) >= call.tokens;
            fits.then(|| self.take(call.at, call.tokens)).is_none()
        };
        calls.iter().filter(is_refused).map(|call| call.tokens).sum::<f64>() / total(calls)
    }
}

/// One capture for each call, which says its tokens if it was served.
pub fn play(calls: &[Call], kind: Kind, requests: f64, tokens: f64) -> Vec<Value> {
    let mut ledgers = [("requests", Ledger::new(kind, requests)), ("tokens", Ledger::new(kind, tokens))];
    let capture = |&Call { at, client, tokens }: &Call| {
        let costs = [1.0, tokens];
        let fits =
            ledgers.iter_mut().zip(costs).filter_map(|((_, ledger), cost)| (ledger.left(at) >= cost).then_some(()));
        let is_served = fits.count() == costs.len();
        let mut headers = json!({});
        for ((name, ledger), cost) in ledgers.iter_mut().zip(costs) {
            is_served.then(|| ledger.take(at, cost));
            headers[format!("x-ratelimit-limit-{name}")] = ledger.limit.into();
            headers[format!("x-ratelimit-remaining-{name}")] = (ledger.left(at) + 1e-6).floor().into();
            if !matches!(kind, Kind::SlidingLog) {
                headers[format!("x-ratelimit-reset-{name}")] = format!("{:.3}s", ledger.reset(at)).into();
            }
        }
        let provider = if matches!(kind, Kind::TokenBucket) { "openai" } else { "api.example" };
        let status = if is_served { 200 } else { 429 };
        json!({"provider": provider, "client": client, "time": START + at + 0.001, "duration_ms": 1, "status": status,
            "tokens": is_served.then_some(tokens), "headers": headers})
    };
    calls.iter().map(capture).collect()
}

/// Calls at random times, at a rate for each second, whose sizes lie from a fifth of `tokens` to over twice as much.
pub fn traffic(client: &'static str, tokens: f64, seconds: f64, rate: impl Fn(f64) -> f64) -> Vec<Call> {
    let mut random = fastrand::Rng::with_seed(client.len() as u64 + seconds as u64);
    let mut calls = Vec::new();
    for tenth in 0..(seconds * 10.0) as u32 {
        let at = (f64::from(tenth) + random.f64()) / 10.0;
        if random.f64() < rate(at) / 10.0 {
            calls.push(Call { at, client, tokens: (tokens * (0.2 + 2.4 * random.f64().powi(2))).round() });
        }
    }
    calls
}

pub fn together(parts: impl IntoIterator<Item = Vec<Call>>) -> Vec<Call> {
    let mut calls: Vec<_> = parts.into_iter().flatten().collect();
    calls.sort_by(|a, b| a.at.total_cmp(&b.at));
    calls
}

pub fn total(calls: &[Call]) -> f64 {
    calls.iter().map(|call| call.tokens).sum()
}

/// The tokens asked for in the minute that ends then.
pub fn demand_at(calls: &[Call], end: f64) -> f64 {
    total(&calls[calls.partition_point(|call| call.at <= end - 60.0)..calls.partition_point(|call| call.at <= end)])
}

pub fn peak(calls: &[Call]) -> f64 {
    calls.iter().map(|call| demand_at(calls, call.at)).fold(0.0, f64::max)
}

pub fn without_tokens(mut captures: Vec<Value>) -> Vec<Value> {
    captures.iter_mut().for_each(|capture| capture["tokens"] = Value::Null);
    captures
}

/// Each day has one call at 14:30 that is its peak, and a small one in the morning. The limit is 1,000,000.
pub fn days(count: u32, mut peak: impl FnMut(f64) -> f64) -> Vec<Value> {
    let day = |day| {
        let call =
            |hour: f64, tokens: f64| Call { at: day * DAY + hour * 3_600.0, client: "web", tokens: tokens.round() };
        [call(8.0, 1_000.0), call(14.5, peak(day))]
    };
    play(&(0..count).map(f64::from).flat_map(day).collect::<Vec<_>>(), Kind::TokenBucket, 1_000.0, 1e6)
}
