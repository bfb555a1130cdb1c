//! Three times the limit, offered through the pacer to a simulated provider.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::provider::{Kind, Provider, Style};
use super::{Admission, Answer, Rig, START, ask};

#[derive(Clone, Copy, Debug)]
struct Storm {
    kind: Kind,
    style: Style,
    window: f64,
    /// Calls that fit in a window.
    calls: f64,
    /// Each call takes from 1 to twice this, and is estimated at `estimate` times what it takes.
    tokens: Option<u32>,
    estimate: f64,
    /// A response takes up to this long.
    latency: f64,
    /// Its usage follows up to this long after its headers.
    streaming: f64,
    /// One call in twenty takes up to this long to reach the provider. The others take up to 20 ms.
    stall: f64,
    /// The share of the limit that is taken by callers that the agent never hears of.
    background: f64,
}

const USUAL: Storm = Storm {
    kind: Kind::TokenBucket,
    style: Style::OpenAi,
    window: 60.0,
    calls: 150.0,
    tokens: None,
    estimate: 1.0,
    latency: 4.0,
    streaming: 0.0,
    stall: 0.5,
    background: 0.0,
};
const SHORT: Storm = Storm { window: 5.0, calls: 50.0, latency: 0.1, ..USUAL };
const WINDOWS: f64 = 8.0;

enum Event {
    Offer,
    Tick,
    Stranger,
    Arrive { sent: f64, cost: f64, reservation: String },
    Capture(Value),
}

#[derive(Debug)]
struct Outcome {
    /// Of the calls that were granted.
    throttled: f64,
    /// Of the quota, by everybody.
    used: f64,
}

impl Storm {
    fn run(self, seed: u64) -> Outcome {
        let mut random = fastrand::Rng::with_seed(seed);
        let (unit, mean_cost) = self.tokens.map_or(("requests", 1.0), |tokens| ("tokens", tokens.into()));
        let (Self { kind, style, window, .. }, limit) = (self, self.calls * mean_cost);
        let mut provider = Provider { kind, style, unit, limit, window, spent: Default::default() };
        let name = if style == Style::OpenAi { "openai" } else { "other" };
        let (mut rig, mut events, mut costs) = (Rig::new("{}"), BTreeMap::new(), BTreeMap::new());
        let mut order = 0..;
        let mut plan = |events: &mut BTreeMap<_, _>, time: f64, event| {
            events.insert(((time * 1e6).ceil() as u64, order.next()), event);
        };
        plan(&mut events, random.f64() * window / 10.0, Event::Offer);
        plan(&mut events, 0.0, Event::Tick);
        plan(&mut events, window / self.calls / self.background, Event::Stranger);
        let (mut granted, mut throttled, mut served) = (0.0, 0.0, 0.0);

        while rig.time < WINDOWS * window {
            let mut answers: Vec<(f64, Answer)> = Vec::new();
            let due = rig.serve();
            answers.extend(rig.answers.drain(..).map(|(_, ticket, answer)| (costs[&ticket], answer)));
            let next = events.first_key_value().map_or(f64::INFINITY, |((micros, _), _)| *micros as f64 / 1e6);
            if answers.is_empty() {
                rig.time = next.min(due).max(rig.time);
            }
            let time = rig.time;
            let cost = self.tokens.map_or(1.0, |mean| random.u32(1..2 * mean).into());
            let gap = -(1.0 - random.f64()).ln() * window / self.calls;
            match events.first_entry().filter(|_| next <= time).map(|entry| entry.remove()) {
                Some(Event::Offer) => {
                    plan(&mut events, time + gap / 3.0, Event::Offer);
                    match rig.acquire(ask(name, (cost * self.estimate).ceil() as u32, window)) {
                        Admission::Answered(answer) => answers.push((cost, answer)),
                        Admission::Queued(ticket) => drop(costs.insert(ticket, cost)),
                        Admission::Full(key) => panic!("{key}"),
                    }
                }
                Some(Event::Tick) => {
                    plan(&mut events, time + 1.0, Event::Tick);
                    rig.engine.tick(rig.engine.slots(), rig.now());
                }
                Some(Event::Stranger) => {
                    plan(&mut events, time + gap / self.background, Event::Stranger);
                    served += if provider.call(time, cost).0 { cost } else { 0.0 };
                }
                Some(Event::Arrive { sent, cost, reservation }) => {
                    let (is_served, headers) = provider.call(time, cost);
                    *(if is_served { &mut served } else { &mut throttled }) += if is_served { cost } else { 1.0 };
                    let received = time + 0.005 + if is_served { random.f64() * self.latency } else { 0.0 };
                    let mut capture = json!({
                        "provider": name, "status": if is_served { 200 } else { 429 }, "headers": headers,
                        "time": START + received, "duration_ms": (received - sent) * 1e3,
                        "tokens": self.tokens.map(|_| cost), "reservation": reservation,
                    });
                    let mut told = received + random.f64() * 0.1;
                    if is_served && self.streaming > 0.0 {
                        let used = capture["tokens"].take();
                        capture["phase"] = "headers".into();
                        plan(&mut events, told, Event::Capture(capture));
                        capture = json!({
                            "provider": name, "phase": "usage", "headers": {}, "tokens": used, "reservation": reservation,
                        });
                        told += random.f64() * self.streaming;
                    }
                    plan(&mut events, told, Event::Capture(capture));
                }
                Some(Event::Capture(capture)) => rig.capture(capture),
                None => {}
            }
            for (cost, answer) in answers {
                let Answer::Granted(grant) = answer else { continue };
                granted += 1.0;
                let delay = random.f64() * if random.u32(..20) == 0 { self.stall } else { 0.02 };
                let arrive = Event::Arrive { sent: time, cost, reservation: grant.reservation.to_string() };
                plan(&mut events, time + delay, arrive);
            }
        }
        let quota = limit * if kind == Kind::TokenBucket { WINDOWS + 1.0 } else { WINDOWS };
        Outcome { throttled: throttled / granted, used: served / quota }
    }
}

/// Runs each storm once, with a seed of its own.
#[track_caller]
fn check(storms: impl IntoIterator<Item = Storm>, most_throttled: f64, least_used: f64) {
    let outcomes = storms.into_iter().zip(0..).map(|(storm, seed)| (storm, storm.run(seed)));
    let failures: Vec<_> =
        outcomes.filter(|(_, outcome)| outcome.throttled > most_throttled || outcome.used < least_used).collect();
    assert!(failures.is_empty(), "{failures:?}");
}

fn of_each_kind(storm: Storm) -> [Storm; 3] {
    [Kind::TokenBucket, Kind::FixedWindow, Kind::LazyWindow].map(|kind| Storm { kind, ..storm })
}

#[test]
fn the_quota_is_used_with_no_429_whatever_the_headers_claim() {
    let storms = [USUAL, Storm { latency: 20.0, ..USUAL }, Storm { tokens: Some(500), ..USUAL }, SHORT];
    check(storms.into_iter().flat_map(of_each_kind), 0.0, 0.96);
}

#[test]
fn long_streams_cost_little_quota() {
    check(of_each_kind(Storm { tokens: Some(500), latency: 1.0, streaming: 20.0, ..USUAL }), 0.0, 0.95);
}

#[test]
fn a_reset_in_whole_seconds_costs_at_most_a_call_a_window() {
    let storms = [Style::SecondsUp, Style::SecondsDown, Style::Epoch].map(|style| Storm { style, ..SHORT });
    check(storms.into_iter().flat_map(of_each_kind), 1.0 / SHORT.calls, 0.96);
}

#[test]
fn wrong_estimates_are_corrected() {
    let storms = [0.7, 2.0].map(|estimate| Storm { tokens: Some(500), estimate, ..USUAL });
    check(storms.into_iter().flat_map(of_each_kind), 0.01, 0.95);
}

#[test]
fn room_is_left_for_callers_that_do_not_pace() {
    check(of_each_kind(Storm { background: 0.4, ..USUAL }), 0.01, 0.95);
}

#[test]
fn a_sliding_window_is_found_out() {
    let sliding = Storm { kind: Kind::SlidingLog, ..USUAL };
    check([Style::OpenAi, Style::SecondsUp].map(|style| Storm { style, ..sliding }), 0.02, 0.9);
}
