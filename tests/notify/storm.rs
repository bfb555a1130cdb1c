//! An incident's three messages. Its past is sent as a backlog, so that little of it takes real time.

use serde_json::{Value, json};

use crate::refusal;
use crate::support::{Agent, eventually, now};
use crate::webhook::Webhook;

const LIMIT: f64 = 60_000.0;
const REFILL: f64 = LIMIT / 60.0;
const COST: f64 = 100.0;

/// An OpenAI token bucket. `checkout` takes half of its refill, and from `batch_start` a job takes 1.5 times it.
struct Provider {
    tick: u64,
    start: f64,
    batch_start: f64,
    level: f64,
}

impl Provider {
    fn captures_until(&mut self, until: f64) -> Value {
        let mut captures = Vec::new();
        while let time = self.start + self.tick as f64 / 20.0
            && time <= until
        {
            self.tick += 1;
            self.level = LIMIT.min(self.level + REFILL / 20.0);
            let client = if self.tick.is_multiple_of(4) { "checkout" } else { "nightly-batch" };
            if client == "checkout" || time >= self.batch_start {
                self.level -= COST;
                assert!(self.level >= 0.0, "the first 429 came before any warning");
                let headers = json!({
                    "x-ratelimit-limit-tokens": LIMIT, "x-ratelimit-remaining-tokens": self.level,
                    "x-ratelimit-reset-tokens": format!("{:.3}s", (LIMIT - self.level) / REFILL),
                });
                captures.push(json!({
                    "provider": "openai", "account": "acme", "model": "gpt-4o", "client": client, "time": time,
                    "status": 200, "tokens": COST, "headers": headers,
                }));
            }
        }
        captures.into()
    }
}

#[test]
fn the_batch_job_is_named_before_the_first_429() {
    let webhook = Webhook::answering(&[]);
    let agent = Agent::launch().config(&webhook.config()).start();
    let mut provider = Provider { tick: 0, start: now() - 120.0, batch_start: now() - 15.0, level: LIMIT };
    let warning = eventually("the warning", || {
        agent.send(&provider.captures_until(now()));
        webhook.posts().pop()
    });
    assert!(warning.starts_with("Warning: openai acme gpt-4o tokens is likely to run out in about "), "{warning}");
    assert!(warning.contains("\nSpending it: nightly-batch "), "{warning}");
    let focus = warning.split_once("/#/?").unwrap().1;
    assert_eq!(agent.json(&format!("/v1/status?{focus}"))["focus"]["bucket"], "tokens");
}

#[test]
fn a_storm_is_posted_at_its_start_and_with_its_conclusion_at_its_end() {
    let webhook = Webhook::answering(&[]);
    let agent = Agent::launch().config(&webhook.config()).start();
    let at = |mut capture: Value, time: f64| {
        capture["time"] = time.into();
        capture
    };
    // An old log is no news. The other storm has had most of the quiet minute that ends it.
    let (old, recent) = (at(refusal("last-week", "web"), now() - 6e5), at(refusal("acme", "checkout"), now() - 48.0));
    agent.send(&json!([old, recent, recent]));
    let end = webhook.wait_for("Storm over: shop acme has refused no call since ");
    let conclusion = agent.json("/v1/storms?account=acme")["storms"][0]["conclusion"].as_str().unwrap().to_owned();
    assert!(end.contains(&conclusion) && end.contains("Calls refused: checkout 2.\nWhat to do: "), "{end}");
    assert_eq!(webhook.posts(), [webhook.wait_for("Storm: shop acme"), end]);
}
