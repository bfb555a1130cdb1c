//! Simulated limiters and clients, and a replay of what they capture.

use std::collections::VecDeque;

use ratewatch::engine::Row;
use serde_json::{Value, json};

use crate::support::{ratewatch, run};

/// A midnight.
pub const START: f64 = 1_798_761_600.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    TokenBucket,
    FixedWindow,
    SlidingLog,
}

/// What the headers give away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Headers {
    /// A known token bucket, counting tokens.
    OpenAi,
    /// The reset as an instant, and no window.
    Epoch,
    /// The window, and the reset as a duration.
    Ietf,
    /// Only the limit and what remains.
    Bare,
}

#[derive(Clone, Copy, Debug)]
pub struct World {
    pub kind: Kind,
    pub headers: Headers,
    pub limit: f64,
    pub window: f64,
    /// Of one call, on average.
    pub cost: f64,
    /// Calls come at random and vary in latency, and with OpenAI's headers in size. If not, they come like a metronome.
    pub seed: Option<u64>,
    /// One call in this many is captured.
    pub sample: usize,
    pub latency: f64,
    pub is_timed: bool,
    /// Clients hold back while headroom is below this.
    pub reserve: f64,
}

/// For this many seconds, load moves from the first figure to the second; 1 is what the limit sustains.
pub type Phase = (f64, f64, f64);

pub fn steady(seconds: f64, load: f64) -> Phase {
    (seconds, load, load)
}

#[derive(Default)]
pub struct Run {
    pub captures: Vec<Value>,
    /// Seconds from the start.
    pub refusals: Vec<f64>,
    pub spending: Vec<(f64, f64)>,
    /// By arrival.
    pub headroom: Vec<(f64, f64)>,
    pub seconds: f64,
}

impl World {
    pub fn new(kind: Kind, headers: Headers, limit: f64, window: f64) -> Self {
        let cost = if headers == Headers::OpenAi { 500.0 } else { 1.0 };
        let limit = limit * cost;
        Self { kind, headers, limit, window, cost, seed: None, sample: 1, latency: 0.0, is_timed: true, reserve: 0.0 }
    }

    pub fn random(self, seed: u64) -> Self {
        Self { seed: Some(seed), latency: 0.5, ..self }
    }

    pub fn run(&self, phases: &[Phase]) -> Run {
        let mut rng = fastrand::Rng::with_seed(self.seed.unwrap_or(0));
        let mut vary = || if self.seed.is_some() { -(1.0 - rng.f64()).ln() } else { 1.0 };
        let (mut run, mut limiter, mut calls) = (Run::default(), LimiterKind::default(), 0);
        for &(seconds, first, last) in phases {
            let mut at = run.seconds;
            run.seconds += seconds;
            loop {
                let load = last + (first - last) * (run.seconds - at) / seconds;
                at += vary() * self.cost * self.window / self.limit / load;
                if at > run.seconds + 1e-6 {
                    break;
                }
                limiter.advance(self, at);
                if self.limit - limiter.used < self.reserve * self.limit {
                    continue;
                }
                let cost = if self.cost > 1.0 { (self.cost * vary()).ceil() } else { 1.0 };
                let is_admitted = limiter.used + cost <= self.limit + 1e-6;
                if is_admitted {
                    limiter.take(at, cost);
                    run.spending.push((at, cost));
                } else {
                    run.refusals.push(at);
                }
                calls += 1;
                if calls % self.sample == 0 {
                    let latency = if is_admitted { self.latency * vary() } else { 0.0 };
                    run.captures.push(self.capture(&limiter, is_admitted, latency));
                    run.headroom.push((at + latency, 1.0 - limiter.used / self.limit));
                }
            }
        }
        run.captures.sort_by(|a, b| a["time"].as_f64().partial_cmp(&b["time"].as_f64()).unwrap());
        run.headroom.sort_by(|a, b| a.0.total_cmp(&b.0));
        run
    }

    fn capture(&self, limiter: &LimiterKind, is_admitted: bool, latency: f64) -> Value {
        let (limit, remaining) = (self.limit, (self.limit - limiter.used + 1e-6).floor());
        let reset = match self.kind {
            Kind::TokenBucket => limiter.used * self.window / limit,
            Kind::FixedWindow => self.window - limiter.at % self.window,
            Kind::SlidingLog => limiter.log.front().map_or(0.0, |(oldest, _)| oldest + self.window - limiter.at),
        };
        let mut headers = match self.headers {
            Headers::OpenAi => json!({
                "x-ratelimit-limit-tokens": limit,
                "x-ratelimit-remaining-tokens": remaining,
                "x-ratelimit-reset-tokens": format!("{reset:.3}s"),
            }),
            Headers::Ietf => json!({
                "ratelimit-policy": format!("\"default\";q={limit};w={}", self.window),
                "ratelimit": format!("\"default\";r={remaining};t={}", reset.ceil()),
            }),
            Headers::Epoch | Headers::Bare => json!({"x-ratelimit-limit": limit, "x-ratelimit-remaining": remaining}),
        };
        if self.headers == Headers::Epoch {
            headers["x-ratelimit-reset"] = json!((START + limiter.at + reset - 1e-4).ceil());
        }
        json!({
            "provider": if self.headers == Headers::OpenAi { "openai" } else { "api.example" },
            "status": if is_admitted { 200 } else { 429 },
            "time": START + ((limiter.at + latency) * 1e3).round() / 1e3,
            "duration_ms": self.is_timed.then_some((latency * 1e3).round()),
            "headers": headers,
        })
    }
}

#[derive(Default)]
struct LimiterKind {
    at: f64,
    used: f64,
    log: VecDeque<(f64, f64)>,
}

impl LimiterKind {
    fn advance(&mut self, world: &World, at: f64) {
        while self.log.pop_front_if(|(spent_at, _)| *spent_at <= at - world.window).is_some() {}
        self.used = match world.kind {
            Kind::TokenBucket => (self.used - (at - self.at) * world.limit / world.window).max(0.0),
            Kind::FixedWindow if (at / world.window).floor() > (self.at / world.window).floor() => 0.0,
            Kind::FixedWindow => self.used,
            Kind::SlidingLog => self.log.iter().map(|(_, cost)| cost).sum(),
        };
        self.at = at;
    }

    fn take(&mut self, at: f64, cost: f64) {
        self.used += cost;
        self.log.push_back((at, cost));
    }
}

impl Run {
    pub fn rows(&self) -> Rows {
        self.rows_every(1.0)
    }

    /// A last capture, of another provider, keeps the clock running to the end.
    pub fn rows_every(&self, seconds: f64) -> Rows {
        let end = json!({"provider": "other.example", "time": START + self.seconds + 1.0, "headers": {}});
        Rows::replay(&[&self.captures[..], &[end]].concat(), &["--every", &format!("{seconds}s")])
    }

    pub fn spent_between(&self, from: f64, to: f64) -> f64 {
        self.spending.iter().filter(|(at, _)| from < *at && *at <= to).map(|(_, cost)| cost).sum()
    }
}

pub struct Rows(pub Vec<Row>);

impl Rows {
    pub fn replay(captures: &[Value], arguments: &[&str]) -> Self {
        let lines: String = captures.iter().map(|capture| format!("{capture}\n")).collect();
        let output = run(ratewatch().arg("replay").args(arguments), lines);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect())
    }

    pub fn replay_with(config: &str, captures: &[Value]) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        Self::replay(captures, &["--config", file.path().to_str().unwrap()])
    }

    /// The first row at or after this many seconds from the start.
    #[track_caller]
    pub fn at(&self, seconds: f64) -> &Row {
        self.0.iter().find(|row| row.time >= START + seconds).expect("a row")
    }

    /// The seconds under warning.
    pub fn warned(&self) -> Vec<f64> {
        self.0.iter().filter(|row| row.throttle_predicted).map(|row| row.time - START).collect()
    }
}

#[track_caller]
pub fn assert_near(actual: Option<f64>, expected: f64, share: f64, what: impl std::fmt::Debug) {
    let is_near = actual.is_some_and(|actual| (actual - expected).abs() <= share * expected);
    assert!(is_near, "{actual:?} is not within {share} of {expected}: {what:?}");
}
