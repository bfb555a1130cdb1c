//! Simulated providers: each enforces its limits, and answers with the headers that the real one sends.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use crate::model::window::MINUTE;
use crate::model::{LimiterKind, Steady, Wall, number};
use crate::quota::{Limit, Limiter};

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub input_tokens: f64,
    pub output_tokens: f64,
}

pub struct Answer {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub retry_after: Option<f64>,
}

pub struct Endpoint {
    pub url: &'static str,
    pub model: Option<&'static str>,
    provider: Provider,
    buckets: Vec<Bucket>,
}

enum Provider {
    OpenAi,
    Anthropic,
    GitHub,
}

struct Bucket {
    name: &'static str,
    price: fn(Cost) -> f64,
    limiter: Limiter,
}

impl Bucket {
    fn per_minute(name: &'static str, size: f64, price: fn(Cost) -> f64) -> Self {
        let limit = Limit { kind: LimiterKind::TokenBucket, size, window: MINUTE, offset: None };
        Self { name, price, limiter: Limiter::new(limit) }
    }
}

impl Endpoint {
    pub fn openai(model: &'static str, requests: f64, tokens: f64) -> Self {
        let buckets = vec![
            Bucket::per_minute("requests", requests, |_| 1.0),
            Bucket::per_minute("tokens", tokens, |cost| cost.input_tokens + cost.output_tokens),
        ];
        let url = "https://api.openai.com/v1/chat/completions";
        Self { url, model: Some(model), provider: Provider::OpenAi, buckets }
    }

    pub fn anthropic(model: &'static str, requests: f64, input_tokens: f64, output_tokens: f64) -> Self {
        let buckets = vec![
            Bucket::per_minute("requests", requests, |_| 1.0),
            Bucket::per_minute("input-tokens", input_tokens, |cost| cost.input_tokens),
            Bucket::per_minute("output-tokens", output_tokens, |cost| cost.output_tokens),
        ];
        let url = "https://api.anthropic.com/v1/messages";
        Self { url, model: Some(model), provider: Provider::Anthropic, buckets }
    }

    /// A fixed window, in which `used` calls were made at `since`, its start.
    pub fn github(url: &'static str, resource: &'static str, size: f64, window: f64, since: Steady, used: f64) -> Self {
        let offset = Some(since.0.floor() % window);
        let mut limiter = Limiter::new(Limit { kind: LimiterKind::FixedWindow, size, window, offset });
        limiter.spend(since, used);
        let buckets = vec![Bucket { name: resource, price: |_| 1.0, limiter }];
        Self { url, model: None, provider: Provider::GitHub, buckets }
    }

    /// `wall` is `now` on the clock that headers show. A call is charged to every bucket, or to none.
    pub fn call(&mut self, cost: Cost, now: Steady, wall: Wall) -> Answer {
        let ready = self.buckets.iter_mut().map(|bucket| bucket.limiter.ready_at(now, (bucket.price)(cost)));
        let retry_after = Some((ready.fold(now, Steady::max) - now).ceil()).filter(|&wait| wait > 0.0);
        if retry_after.is_none() {
            self.buckets.iter_mut().for_each(|bucket| bucket.limiter.spend(now, (bucket.price)(cost)));
        }
        let mut headers: BTreeMap<_, _> =
            self.buckets.iter().flat_map(|bucket| self.report(bucket, now, wall)).collect();
        headers.extend(retry_after.map(|wait| ("retry-after".to_owned(), wait.to_string())));
        Answer { status: if retry_after.is_some() { 429 } else { 200 }, headers, retry_after }
    }

    fn report(&self, Bucket { name, limiter, .. }: &Bucket, now: Steady, wall: Wall) -> [(String, String); 4] {
        // Without the rounding, the noise in an epoch's last digits makes 4,999 into 4,998.
        let (limit, left) = (limiter.limit().size.to_string(), number::to_millis(limiter.left()).floor());
        let reset_after = (limiter.full_at() - now).max(0.0);
        let reset_at = number::to_millis(wall.0 + reset_after).ceil();
        match self.provider {
            Provider::OpenAi => [
                ("openai-organization".into(), "demo-shop".into()),
                (format!("x-ratelimit-limit-{name}"), limit),
                (format!("x-ratelimit-remaining-{name}"), left.to_string()),
                (format!("x-ratelimit-reset-{name}"), format!("{reset_after:.3}s")),
            ],
            Provider::Anthropic => {
                let step = if *name == "requests" { 1.0 } else { 1_000.0 };
                let reset = humantime::format_rfc3339(UNIX_EPOCH + Duration::from_secs_f64(reset_at));
                [
                    ("anthropic-organization-id".into(), "demo-shop".into()),
                    (format!("anthropic-ratelimit-{name}-limit"), limit),
                    (format!("anthropic-ratelimit-{name}-remaining"), ((left / step).round() * step).to_string()),
                    (format!("anthropic-ratelimit-{name}-reset"), reset.to_string()),
                ]
            }
            Provider::GitHub => [
                ("x-ratelimit-resource".into(), name.to_string()),
                ("x-ratelimit-limit".into(), limit),
                ("x-ratelimit-remaining".into(), left.to_string()),
                ("x-ratelimit-reset".into(), reset_at.to_string()),
            ],
        }
    }
}
