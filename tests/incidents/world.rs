//! Runs clients against one limit, and keeps the ledger that the captures only hint at.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::provider::{Limit, Limiter, Style};

#[derive(Clone, Copy, Debug)]
pub enum Sizes {
    /// Within 30% of the mean.
    Even,
    /// A fifth of the mean and 1.8 times it, by turns.
    ByTurns,
    /// Exponential, up to five times the mean.
    Skewed,
}

#[derive(Clone, Copy, Debug)]
pub enum Arrivals {
    /// Calls per second.
    Regular(f64),
    Random(f64),
    /// This many workers, each of which sends a new call as soon as its last is done.
    Workers(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Client {
    /// With no name, it sends no captures.
    pub name: &'static str,
    pub arrivals: Arrivals,
    pub tokens: f64,
    pub sizes: Sizes,
    pub from: f64,
    pub until: f64,
    pub retries: u32,
    /// Between attempts; `None` waits as asked.
    pub pause: Option<f64>,
}

impl Client {
    pub fn new(name: &'static str, arrivals: Arrivals, tokens: f64, (from, until): (f64, f64)) -> Self {
        Self { name, arrivals, tokens, sizes: Sizes::Even, from, until, retries: 0, pause: None }
    }
}

/// Times are seconds from its start.
#[derive(Clone, Debug)]
pub struct World {
    pub model: &'static str,
    pub limit: Limit,
    pub clients: Vec<Client>,
    /// The longest that a served call takes.
    pub latency: f64,
    /// When, and to what.
    pub lowered: Option<(f64, f64)>,
    /// From, until, and the status and error code with which every call is refused.
    pub outage: Option<(f64, f64, u16, &'static str)>,
    /// A limit that no header shows.
    pub most_per_second: Option<u32>,
    pub refusals_give_tokens: bool,
    pub gives_retry_counts: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub captures: Vec<Value>,
    /// The time and the cost of each first attempt, but for those that were larger than the limit.
    pub demand: Vec<(f64, f64)>,
}

impl World {
    pub fn new(limit: Limit, clients: Vec<Client>) -> Self {
        let (lowered, outage, most_per_second) = Default::default();
        let (refusals_give_tokens, gives_retry_counts) = (true, true);
        Self {
            model: "large",
            limit,
            clients,
            latency: 0.5,
            lowered,
            outage,
            most_per_second,
            refusals_give_tokens,
            gives_retry_counts,
        }
    }

    /// `epoch` is a whole day.
    pub fn run(&self, epoch: f64, random: &mut Rng) -> Ledger {
        // By time and a number that tells apart those of one time: the client, the tokens and the retry count.
        let mut attempts = BTreeMap::new();
        let key = |at: f64, random: &mut Rng| ((at * 1e6) as u64, random.u32(..));
        for client in &self.clients {
            for (number, at) in client.first_times(random).into_iter().enumerate() {
                attempts.insert(key(at, random), (client, client.size(number, random), 0));
            }
        }
        let (mut limiter, mut ledger, mut this_second) = (Limiter::new(self.limit), Ledger::default(), (0, 0));
        while let Some(((micros, _), (client, tokens, retry_count))) = attempts.pop_first() {
            let (at, cost) = (micros as f64 / 1e6, if self.limit.counts_tokens { tokens } else { 1.0 });
            limiter.advance(at);
            self.lowered.filter(|(from, _)| at >= *from).inspect(|(_, size)| limiter.lower_to(*size));
            this_second = (at as u64, if this_second.0 == at as u64 { this_second.1 + 1 } else { 1 });
            let is_burst = self.most_per_second.is_some_and(|most| this_second.1 > most);
            let outage = self.outage.filter(|(from, until, ..)| (*from..*until).contains(&at));
            let is_served = outage.is_none() && !is_burst && limiter.try_spend(cost);
            let wait = if is_burst || outage.is_some() { 1.0 } else { limiter.wait_for(cost).ceil().max(1.0) };
            let duration = if is_served { self.latency * (0.2 + 0.8 * random.f64()) } else { 0.02 };

            let mut capture = json!({
                "time": ((epoch + at + duration) * 1e3).round() / 1e3, "duration_ms": (duration * 1e3).round(),
                "account": "shop", "model": self.model, "client": client.name, "status": if is_served { 200 } else { 429 },
            });
            limiter.describe(&mut capture, epoch);
            if let Some((_, _, status, code)) = outage {
                (capture["status"], capture["error_code"], capture["headers"]) =
                    (status.into(), code.into(), json!({}));
            } else if !is_served {
                capture["headers"]["retry-after"] = wait.into();
            }
            if self.limit.counts_tokens && (is_served || self.refusals_give_tokens) {
                capture["tokens"] = tokens.into();
            }
            let size = limiter.limit.size;
            if cost > size && self.limit.style == Style::OpenAi && outage.is_none() {
                let message =
                    format!("Request too large for it on tokens per min (TPM): Limit {size}, Requested {cost}.");
                capture["body"] = json!({"error": {"message": message, "code": "rate_limit_exceeded"}});
            }
            if self.gives_retry_counts {
                capture["retry_count"] = retry_count.into();
            }
            ledger.captures.extend((!client.name.is_empty()).then_some(capture));
            ledger.demand.extend((retry_count == 0 && outage.is_none() && cost <= size).then_some((at, cost)));

            if !is_served && retry_count < client.retries {
                let again = at + duration + client.pause.unwrap_or(wait + 0.1 * random.f64());
                attempts.insert(key(again, random), (client, tokens, retry_count + 1));
            } else if matches!(client.arrivals, Arrivals::Workers(_)) && at < client.until {
                attempts.insert(key(at + duration, random), (client, client.size(ledger.demand.len(), random), 0));
            }
        }
        ledger.captures.sort_by(|a, b| time(a).total_cmp(&time(b)));
        ledger
    }
}

pub fn time(capture: &Value) -> f64 {
    capture["time"].as_f64().unwrap()
}

impl Client {
    fn first_times(&self, random: &mut Rng) -> Vec<f64> {
        let mut gap = |is_first: bool| match self.arrivals {
            Arrivals::Regular(rate) => (if is_first { random.f64() } else { 1.0 }) / rate,
            Arrivals::Random(rate) => -(1.0 - random.f64()).ln() / rate,
            Arrivals::Workers(_) => 0.01,
        };
        let most = if let Arrivals::Workers(workers) = self.arrivals { workers as usize } else { usize::MAX };
        let times = std::iter::successors(Some(self.from + gap(true)), |at| Some(at + gap(false)));
        times.take_while(|&at| at < self.until).take(most).collect()
    }

    fn size(&self, number: usize, random: &mut Rng) -> f64 {
        let factor = match self.sizes {
            Sizes::Even => 0.7 + 0.6 * random.f64(),
            Sizes::ByTurns => [0.2, 1.8][number % 2],
            Sizes::Skewed => (-(1.0 - random.f64()).ln()).min(5.0),
        };
        (self.tokens * factor).ceil()
    }
}

impl Ledger {
    /// How many first attempts this limit would refuse.
    pub fn refused_at(&self, limit: Limit) -> usize {
        let mut limiter = Limiter::new(limit);
        let is_refused = |&&(at, cost): &&(f64, f64)| {
            limiter.advance(at);
            !limiter.try_spend(cost)
        };
        self.demand.iter().filter(is_refused).count()
    }

    pub fn busiest(&self, window: f64) -> f64 {
        let (mut oldest, mut sum) = (0, 0.0);
        let sums = self.demand.iter().map(|&(at, cost)| {
            sum += cost;
            while self.demand[oldest].0 + window <= at {
                sum -= self.demand[oldest].1;
                oldest += 1;
            }
            sum
        });
        sums.fold(0.0, f64::max)
    }
}
