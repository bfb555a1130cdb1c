//! A provider's limiter and headers. It shares no code with the product, so that it can judge it.

use std::collections::VecDeque;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    TokenBucket,
    FixedWindow,
    SlidingLog,
}

/// How the provider shows its limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// A token bucket, of tokens or of requests.
    OpenAi,
    /// A fixed window of requests.
    GitHub,
    /// A provider that the product does not know. Its headers give the window, and not the kind.
    WithPolicy,
    /// The same, with no window.
    Plain,
    /// No headers. The config declares the limit.
    Declared,
}

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub style: Style,
    pub kind: Kind,
    pub size: f64,
    pub window: f64,
    pub counts_tokens: bool,
}

pub struct Limiter {
    pub limit: Limit,
    now: f64,
    used: f64,
    log: VecDeque<(f64, f64)>,
}

impl Limiter {
    pub fn new(limit: Limit) -> Self {
        Self { limit, now: 0.0, used: 0.0, log: VecDeque::new() }
    }

    pub fn advance(&mut self, now: f64) {
        let Limit { kind, size, window, .. } = self.limit;
        match kind {
            Kind::TokenBucket => self.used = (self.used - (now - self.now) * size / window).max(0.0),
            Kind::FixedWindow if now >= self.window_end() => self.used = 0.0,
            Kind::FixedWindow => {}
            Kind::SlidingLog => {
                while let Some((_, units)) = self.log.pop_front_if(|(at, _)| *at + window <= now) {
                    self.used -= units;
                }
            }
        }
        self.now = now;
    }

    pub fn try_spend(&mut self, units: f64) -> bool {
        let fits = self.used + units <= self.limit.size;
        if fits {
            self.used += units;
            self.log.push_back((self.now, units));
        }
        fits
    }

    pub fn lower_to(&mut self, size: f64) {
        (self.used, self.limit.size) = (self.used.min(size), size);
    }

    /// Until `units` would fit.
    pub fn wait_for(&self, units: f64) -> f64 {
        let Limit { kind, size, window, .. } = self.limit;
        let mut missing = self.used + units.min(size) - size;
        match kind {
            Kind::TokenBucket => missing.max(0.0) * window / size,
            Kind::FixedWindow => self.window_end() - self.now,
            Kind::SlidingLog => {
                let last = self.log.iter().find(|(_, units)| {
                    missing -= units;
                    missing <= 0.0
                });
                last.map_or(0.0, |(at, _)| at + window - self.now)
            }
        }
    }

    /// Adds what names the provider, and its headers. The limiter's time 0 is `epoch`.
    pub fn describe(&self, capture: &mut Value, epoch: f64) {
        let Limit { style, kind, size, window, counts_tokens } = self.limit;
        let left = (size - self.used).max(0.0).floor();
        let reset = self.wait_for(if kind == Kind::SlidingLog { left + 1.0 } else { size });
        let mut headers = json!({
            "x-ratelimit-limit": size, "x-ratelimit-remaining": left,
            "x-ratelimit-reset": (epoch + self.now + reset - 1e-4).ceil(),
        });
        match style {
            Style::OpenAi => {
                let unit = if counts_tokens { "tokens" } else { "requests" };
                headers = json!({
                    format!("x-ratelimit-limit-{unit}"): size.to_string(),
                    format!("x-ratelimit-remaining-{unit}"): left.to_string(),
                    format!("x-ratelimit-reset-{unit}"): format!("{reset:.3}s"),
                });
            }
            Style::GitHub => headers["x-ratelimit-resource"] = "core".into(),
            Style::WithPolicy => headers["ratelimit-policy"] = format!("{size};w={window}").into(),
            Style::Plain => {}
            Style::Declared => headers = json!({}),
        }
        (capture["provider"], capture["headers"]) = (self.limit.provider().into(), headers);
    }

    fn window_end(&self) -> f64 {
        ((self.now / self.limit.window).floor() + 1.0) * self.limit.window
    }
}

impl Limit {
    pub fn provider(&self) -> &'static str {
        match self.style {
            Style::OpenAi => "openai",
            Style::GitHub => "github",
            _ => "acme",
        }
    }

    pub fn config(&self) -> String {
        if self.style != Style::Declared {
            return String::new();
        }
        let period = if self.window == 60.0 { 'm' } else { 'd' };
        let key = format!("{}p{period}", if self.counts_tokens { 't' } else { 'r' });
        let limiter = match self.kind {
            Kind::TokenBucket => "token_bucket",
            Kind::FixedWindow => "fixed_window",
            Kind::SlidingLog => "sliding_log",
        };
        format!("limits:\n  - {{provider: acme, model: \"*\", {key}: {}, limiter: {limiter}}}\n", self.size)
    }
}
