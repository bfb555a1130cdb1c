//! Simulated services that call the simulated providers, and report each response as a capture.

use serde_json::json;

use super::provider::{Cost, Endpoint};
use crate::model::{Now, Steady, number};

/// After a longer pause, as when the process was suspended, the missed calls are not made up.
const LONGEST_CATCH_UP: f64 = 600.0;

#[derive(Clone, Copy)]
pub struct Service {
    pub name: &'static str,
    /// An index into the endpoints.
    pub endpoint: usize,
    /// Calls per second, given the seconds since the start.
    pub rate: fn(f64) -> f64,
    pub typical_cost: Cost,
    /// Each waits for Retry-After.
    pub max_retries: u32,
    /// Its gateway drops every header.
    pub is_stripped: bool,
}

struct Attempt {
    at: Steady,
    service: Service,
    retry_count: u32,
    cost: Cost,
}

pub struct Traffic {
    start: Steady,
    endpoints: Vec<Endpoint>,
    /// Each service's next new call, and the retries that wait.
    due: Vec<Attempt>,
    random: fastrand::Rng,
}

impl Traffic {
    /// Calls begin at `from`, which may lie before `start`.
    pub fn new(endpoints: Vec<Endpoint>, services: &[Service], from: Steady, start: Steady) -> Self {
        let first = |&service: &Service| Attempt { at: from, service, retry_count: 0, cost: service.typical_cost };
        Self { start, endpoints, due: services.iter().map(first).collect(), random: fastrand::Rng::with_seed(429) }
    }

    /// The captures since the last call, as NDJSON.
    pub fn captures_until(&mut self, now: Now) -> Vec<u8> {
        let mut body = Vec::new();
        while let Some(mut attempt) = self.next_due(now.steady) {
            attempt.at = attempt.at.max(now.steady - LONGEST_CATCH_UP);
            if attempt.retry_count > 0 || self.schedule_next(&attempt) {
                body.extend(self.send(attempt, now).to_string().bytes().chain([b'\n']));
            }
        }
        body
    }

    fn next_due(&mut self, until: Steady) -> Option<Attempt> {
        let (index, next) = self.due.iter().enumerate().min_by(|(_, a), (_, b)| a.at.total_cmp(&b.at))?;
        (next.at <= until).then(|| self.due.swap_remove(index))
    }

    /// Says whether the service is calling at all. An idle one looks again shortly.
    fn schedule_next(&mut self, &Attempt { at, service, .. }: &Attempt) -> bool {
        let rate = (service.rate)(at - self.start);
        let mut around = |typical: f64| typical * (0.5 + self.random.f64());
        let Cost { input_tokens, output_tokens } = service.typical_cost;
        let cost = Cost { input_tokens: around(input_tokens).round(), output_tokens: around(output_tokens).round() };
        let pause = if rate > 0.0 { around(1.0 / rate) } else { 0.25 };
        self.due.push(Attempt { at: at + pause, service, retry_count: 0, cost });
        rate > 0.0
    }

    fn send(&mut self, attempt: Attempt, now: Now) -> serde_json::Value {
        let Attempt { at, service, retry_count, cost } = attempt;
        let endpoint = &mut self.endpoints[service.endpoint];
        let mut answer = endpoint.call(cost, at, now.to_wall(at));
        if service.is_stripped {
            answer.headers.clear();
        }
        if let Some(wait) = answer.retry_after.filter(|_| retry_count < service.max_retries) {
            let at = at + wait * (1.05 + self.random.f64() / 4.0);
            self.due.push(Attempt { at, retry_count: retry_count + 1, ..attempt });
        }
        let mut capture = json!({
            "url": endpoint.url,
            "client": service.name,
            "time": number::to_millis(now.to_wall(at).0),
            "status": answer.status,
            "headers": answer.headers,
            "retry_count": retry_count,
        });
        if let Some(model) = endpoint.model {
            capture["model"] = model.into();
            if answer.retry_after.is_none() {
                capture["input_tokens"] = cost.input_tokens.into();
                capture["output_tokens"] = cost.output_tokens.into();
            }
        }
        capture
    }
}
