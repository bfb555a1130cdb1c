//! Five weeks of demand before the demo begins, for the Capacity view. A nightly job makes one model's peaks, and
//! another model's traffic grows towards its limit.

use std::f64::consts::TAU;

use crate::history::plan::{Batch, BucketId, Calls, Count, DAY, HOUR, Samples, Terms, WEEK};
use crate::history::rollup::{Second, second};
use crate::model::{Label, LimiterKind, ScopeId, Unit};
use crate::store::HistoryStore;

const WEEKS: Second = 5;
/// The live story begins with this much calm traffic.
const WARM_UP: Second = 400;
/// A minute's calls are recorded at once, a little more than a minute apart, so that no minute holds two lots.
const STEP: Second = 61;

/// Buckets that the same calls spend.
struct Target {
    scope: [&'static str; 3],
    limiter: LimiterKind,
    window: Second,
    buckets: &'static [(&'static str, Unit, f64)],
    clients: &'static [Client],
}

struct Client {
    name: &'static str,
    /// Input and output.
    tokens: (f64, f64),
    /// Calls a minute, at a time and so many weeks before now.
    rate: fn(Second, f64) -> f64,
}

const TARGETS: [Target; 4] = [
    Target {
        scope: ["openai", "demo-shop", "gpt-4o"],
        limiter: LimiterKind::TokenBucket,
        window: 60,
        buckets: &[("requests", Unit::Requests, 5_000.0), ("tokens", Unit::Tokens, 450_000.0)],
        clients: &[
            Client { name: "checkout", tokens: (1_000.0, 200.0), rate: |at, _| 190.0 * office_hours(at) },
            Client { name: "nightly-batch", tokens: (600.0, 150.0), rate: |at, _| 950.0 * nightly(at) },
        ],
    },
    Target {
        scope: ["openai", "demo-shop", "gpt-4o-mini"],
        limiter: LimiterKind::TokenBucket,
        window: 60,
        buckets: &[("requests", Unit::Requests, 5_000.0), ("tokens", Unit::Tokens, 2_000_000.0)],
        clients: &[Client {
            name: "search",
            tokens: (3_000.0, 300.0),
            rate: |at, weeks| 370.0 * office_hours(at) / 1.09_f64.powf(weeks),
        }],
    },
    Target {
        scope: ["anthropic", "demo-shop", "claude-sonnet-4-5"],
        limiter: LimiterKind::TokenBucket,
        window: 60,
        buckets: &[
            ("requests", Unit::Requests, 1_000.0),
            ("input_tokens", Unit::InputTokens, 450_000.0),
            ("output_tokens", Unit::OutputTokens, 90_000.0),
        ],
        clients: &[
            Client { name: "support-bot", tokens: (2_500.0, 400.0), rate: |at, _| 60.0 * office_hours(at) },
            Client { name: "summarizer", tokens: (6_000.0, 900.0), rate: |_, _| 20.0 },
        ],
    },
    Target {
        scope: ["github", "", ""],
        limiter: LimiterKind::FixedWindow,
        window: HOUR,
        buckets: &[("core", Unit::Requests, 5_000.0)],
        clients: &[Client { name: "ci", tokens: (0.0, 0.0), rate: |at, _| 55.0 * office_hours(at) }],
    },
];

/// Returns at once. The past is there within a second or so.
pub fn load(store: HistoryStore, now: f64) {
    let end = second(now) - WARM_UP;
    std::thread::spawn(move || {
        let past = TARGETS.iter().flat_map(|target| target.buckets.iter().map(move |bucket| target.past(bucket, end)));
        if let Err(error) = store.pretend(past) {
            tracing::warn!("the demo has no past to show: {error:#}");
        }
    });
}

/// Highest at 15:00 UTC on weekdays.
fn office_hours(at: Second) -> f64 {
    let daylight = (1.0 + (TAU * (f64::from(at % DAY) / f64::from(DAY) - 15.0 / 24.0)).cos()) / 2.0;
    let is_weekend = matches!(at / DAY % 7, 2 | 3);
    0.15 + daylight.powi(2) * if is_weekend { 0.35 } else { 0.85 }
}

fn nightly(at: Second) -> f64 {
    f64::from(at % DAY / HOUR == 2 && at % HOUR < 1_500)
}

impl Target {
    fn past(&self, &(bucket, unit, limit): &(&str, Unit, f64), end: Second) -> Batch {
        // Each of a target's buckets draws the same calls.
        let (mut random, mut samples) = (fastrand::Rng::with_seed(self.buckets[0].2 as u64), Samples::default());
        for at in (end - WEEKS * WEEK..end).step_by(STEP as usize) {
            let luck = 0.94 + 0.12 * fastrand::Rng::with_seed((at / DAY).into()).f64();
            let weeks_ago = f64::from(end - at) / f64::from(WEEK);
            for client in self.clients {
                let calls = ((client.rate)(at, weeks_ago) * luck * (0.85 + 0.3 * random.f64())).round();
                let (input, output) = client.tokens;
                let cost = match unit {
                    Unit::Tokens => input + output,
                    Unit::InputTokens => input,
                    Unit::OutputTokens => output,
                    Unit::Requests | Unit::Other => 1.0,
                };
                let served = Count { calls: calls as u32, priced: calls as u32, units: (calls * cost) as u64 };
                let kept = samples.clients.entry(Label::fixed(client.name)).or_default();
                kept.extend((calls > 0.0).then_some(Calls { at, served, ..Calls::default() }));
            }
        }
        let [provider, account, model] = self.scope.map(Label::fixed);
        let id = BucketId { scope: ScopeId { provider, account, model }, bucket: bucket.into(), ..BucketId::default() };
        let terms = Terms {
            seen: end,
            unit,
            limit: Some(limit),
            window: Some(self.window.into()),
            limiter: Some(self.limiter),
            is_timed: true,
            spent_with: self.buckets.iter().map(|(name, ..)| Label::fixed(name)).collect(),
            ..Terms::default()
        };
        Batch { id, terms, samples }
    }
}
