//! A simulated provider with one bucket.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::START;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    TokenBucket,
    /// On whole multiples of the window.
    FixedWindow,
    /// From the first call after the last one ended.
    LazyWindow,
    SlidingLog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Whatever the limiter, as gateways do.
    OpenAi,
    SecondsUp,
    SecondsDown,
    Epoch,
}

pub struct Provider {
    pub kind: Kind,
    pub style: Style,
    /// `requests` or `tokens`.
    pub unit: &'static str,
    pub limit: f64,
    pub window: f64,
    /// When each cost comes back. A token bucket has one entry: when it is full.
    pub spent: VecDeque<(f64, f64)>,
}

impl Provider {
    /// Whether it was served, and the headers.
    pub fn call(&mut self, time: f64, cost: f64) -> (bool, Value) {
        let rate = self.limit / self.window;
        while self.spent.pop_front_if(|(back, _)| *back <= time).is_some() {}
        let first_back = self.spent.front().map(|(back, _)| *back);
        let used = match self.kind {
            Kind::TokenBucket => (first_back.unwrap_or(time) - time) * rate,
            _ => self.spent.iter().map(|(_, cost)| cost).sum(),
        };
        let is_served = used + cost <= self.limit + 1e-9;
        let used = if is_served { used + cost } else { used };
        let back = match self.kind {
            Kind::TokenBucket => time + used / rate,
            Kind::FixedWindow => ((time / self.window).floor() + 1.0) * self.window,
            Kind::LazyWindow => first_back.unwrap_or(time + self.window),
            Kind::SlidingLog => time + self.window,
        };
        if self.kind == Kind::TokenBucket {
            self.spent.clear();
        }
        if is_served || self.kind == Kind::TokenBucket {
            self.spent.push_back((back, cost));
        }
        let reset = self.spent.front().map_or(back, |(back, _)| *back) - time;
        let mut headers = self.headers((self.limit - used + 1e-9).floor(), reset, time);
        if !is_served {
            let wait = if self.kind == Kind::TokenBucket { (used + cost - self.limit) / rate } else { reset };
            headers["retry-after-ms"] = json!((wait * 1e3).ceil());
        }
        (is_served, headers)
    }

    fn headers(&self, remaining: f64, reset: f64, time: f64) -> Value {
        let reset = match self.style {
            Style::OpenAi => json!(format!("{:.3}s", reset)),
            Style::SecondsUp => json!(reset.ceil()),
            Style::SecondsDown => json!(reset.floor()),
            Style::Epoch => json!((START + time + reset).floor()),
        };
        let name = |field| format!("x-ratelimit-{field}-{}", self.unit);
        json!({name("limit"): self.limit, name("remaining"): remaining, name("reset"): reset})
    }
}
