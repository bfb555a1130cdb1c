//! Makes up an incident from a seed.

use fastrand::Rng;
use serde_json::Value;

use super::provider::{Kind, Limit, Style};
use super::world::{Arrivals, Client, Sizes, World, time};

/// What went wrong at one model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Story {
    /// The culprit asks for more than the whole limit.
    Greedy,
    /// It spends most of the limit at once, and another client runs out later.
    EarlyJob,
    /// It sends as fast as it is served.
    Workers,
    /// It asks for too much, and retries without waiting.
    RetryLoop,
    /// Its calls are larger than the limit.
    Oversized,
    /// It asks for too much, and then the spend cap is reached or the provider is overloaded.
    GreedyThenOutage,
    Shared,
    Unseen,
    Lowered,
    /// A burst meets a limit that no header shows.
    Burst,
}

/// What became of the captures.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    /// This share is kept.
    Sample(f64),
    OnlyRefusals,
    /// Three seconds are lost in mid-storm.
    Loss,
    /// The same, and the agent restarts there.
    Restart,
}

#[derive(Debug)]
pub struct Incident {
    /// Each model's story, its culprit's name, and its traffic.
    pub models: Vec<(Story, &'static str, World)>,
    pub flaw: Flaw,
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * random.f64()
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Incident {
    pub fn new(random: &mut Rng) -> Self {
        let limit = limit(random);
        let mut models = vec![model(random, limit, "large", "batch")];
        if random.f64() < 0.2 {
            models.push(model(random, limit, "small", "indexer"));
        }
        let flaws = [Flaw::Sample(0.1), Flaw::Sample(0.5), Flaw::OnlyRefusals, Flaw::Loss, Flaw::Restart];
        let flaw = if random.f64() < 0.35 { pick(random, &flaws) } else { Flaw::None };
        Self { models, flaw }
    }

    /// The captures that arrive, in the order in which they do: before a restart, and after it.
    pub fn deliver(&self, mut captures: Vec<Value>, random: &mut Rng) -> [Vec<Value>; 2] {
        captures.sort_by(|a, b| time(a).total_cmp(&time(b)));
        let refusals: Vec<f64> = captures.iter().filter(|capture| capture["status"] != 200).map(time).collect();
        let lost = if refusals.is_empty() { 0.0 } else { pick(random, &refusals) };
        captures.retain(|capture| match self.flaw {
            Flaw::None => true,
            Flaw::Sample(share) => random.f64() < share,
            Flaw::OnlyRefusals => capture["status"] != 200,
            Flaw::Loss | Flaw::Restart => !(lost..lost + 3.0).contains(&time(capture)),
        });
        if self.flaw == Flaw::Restart {
            let later = captures.split_off(captures.partition_point(|capture| time(capture) < lost));
            return [captures, later];
        }
        match random.u8(..4) {
            0 => captures.reverse(),
            1 => random.shuffle(&mut captures),
            2 => captures.sort_by_key(|capture| capture["client"].to_string()),
            _ => {}
        }
        [captures, Vec::new()]
    }
}

/// What a usual call costs of a limit of tokens.
const TOKENS: f64 = 1_000.0;

fn limit(random: &mut Rng) -> Limit {
    let any_kind = pick(random, &[Kind::TokenBucket, Kind::FixedWindow, Kind::SlidingLog]);
    let windowed = pick(random, &[Kind::FixedWindow, Kind::SlidingLog]);
    let (style, kind, window, counts_tokens) = match random.u8(..10) {
        0..=3 => (Style::OpenAi, Kind::TokenBucket, 60.0, true),
        4 => (Style::OpenAi, Kind::TokenBucket, pick(random, &[60.0, 86_400.0]), false),
        5 => (Style::GitHub, Kind::FixedWindow, 3_600.0, false),
        6 => (Style::WithPolicy, windowed, pick(random, &[10.0, 60.0, 900.0]), false),
        7 => (Style::Plain, windowed, pick(random, &[60.0, 3_600.0, 86_400.0]), false),
        _ => (Style::Declared, any_kind, pick(random, &[60.0, 60.0, 86_400.0]), random.bool()),
    };
    let calls = pick(random, &[100.0, 200.0, 500.0]);
    Limit { style, kind, window, counts_tokens, size: if counts_tokens { calls * TOKENS } else { calls } }
}

fn model(random: &mut Rng, limit: Limit, name: &'static str, culprit: &'static str) -> (Story, &'static str, World) {
    use Story::*;
    let (window, has_headers) = (limit.window, limit.style != Style::Declared);
    let stories = [
        Greedy,
        Greedy,
        Greedy,
        EarlyJob,
        Workers,
        RetryLoop,
        Oversized,
        GreedyThenOutage,
        Shared,
        Unseen,
        Lowered,
        Burst,
    ];
    let is_possible = |story: &Story| match story {
        EarlyJob => limit.kind != Kind::TokenBucket,
        Workers | Burst => window == 60.0,
        Oversized => limit.counts_tokens,
        Unseen => has_headers,
        Lowered => limit.style == Style::OpenAi && window == 60.0,
        _ => true,
    };
    let story = pick(random, &stories.into_iter().filter(is_possible).collect::<Vec<_>>());
    let from = window * between(random, 1.5, 3.0);
    let (surge, always) = ((from, from + window * between(random, 1.5, 3.0)), (0.0, 7.0 * window));

    // `load` is the client's demand over the limit.
    let client = |random: &mut Rng, name, load: f64, during| {
        let tokens = TOKENS * pick(random, &[0.3, 1.0, 3.0]);
        let rate = load * limit.size / window / if limit.counts_tokens { tokens } else { 1.0 };
        let arrivals = pick(random, &[Arrivals::Regular(rate), Arrivals::Random(rate)]);
        let sizes = pick(random, &[Sizes::Even, Sizes::ByTurns, Sizes::Skewed]);
        Client { sizes, retries: pick(random, &[0, 2, 2, 6]), ..Client::new(name, arrivals, tokens, during) }
    };
    let (steady_load, steady_count) = (between(random, 0.1, 0.4), random.usize(1..=3));
    let steady = ["web", "search", "mail"].into_iter().take(steady_count);
    let clients = steady.map(|name| client(random, name, steady_load / steady_count as f64, always)).collect();
    let mut world = World {
        model: name,
        latency: pick(random, &[0.3, 1.0, 8.0_f64]).min(window / 5.0),
        refusals_give_tokens: random.f64() < 0.6,
        gives_retry_counts: random.f64() < 0.85,
        ..World::new(limit, clients)
    };
    let load = between(random, 1.6, 4.0);
    let greedy = client(random, culprit, load, surge);
    match story {
        Greedy => world.clients.push(greedy),
        GreedyThenOutage => {
            let (status, code) = pick(random, &[(429, "insufficient_quota"), (503, "")]);
            world.outage = Some((surge.1, always.1, status, code));
            world.clients.push(greedy);
        }
        EarlyJob => {
            let from = (from / window).floor() * window + 0.05 * window;
            world.clients.push(client(random, culprit, 10.0 * (1.05 - 0.7 * steady_load), (from, from + 0.1 * window)));
        }
        Workers => world.clients.push(Client {
            arrivals: Arrivals::Workers(
                (world.latency * load * limit.size / window / if limit.counts_tokens { greedy.tokens } else { 1.0 })
                    .ceil() as u32,
            ),
            retries: 1_000,
            ..greedy
        }),
        RetryLoop => world.clients.push(Client { retries: 8, pause: Some(0.1), ..greedy }),
        Oversized => world.clients.push(Client {
            tokens: 1.5 * limit.size,
            sizes: Sizes::Even,
            arrivals: Arrivals::Random(10.0 / window),
            ..greedy
        }),
        Shared => world.clients.extend(["a", "b", "c", "d"].map(|name| client(random, name, load / 4.0, surge))),
        Unseen => world.clients.push(Client { name: "", ..greedy }),
        Lowered => world.lowered = Some((from, (limit.size * steady_load / 2.5).round())),
        Burst => {
            world.most_per_second = Some(20);
            world.clients.push(Client {
                arrivals: Arrivals::Regular(100.0),
                tokens: 100.0,
                from: from.floor(),
                until: from.floor() + 0.35,
                ..greedy
            });
        }
    }
    (story, culprit, world)
}
