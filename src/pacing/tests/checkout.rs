//! A paced batch beside an unpaced checkout, with no config, through cold starts and outages of the agent.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::provider::{Kind, Provider, Style};
use super::*;
use crate::engine::SavedScope;

const WINDOW: f64 = 60.0;
const LIMIT: f64 = 120_000.0;
const SECONDS: f64 = 5.0 * WINDOW;
/// Checkout has the quota to itself until then, unless the start is cold.
const BATCH_STARTS: f64 = WINDOW;
const OUTAGE: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    None,
    /// The agent saves all that it knows, and is back after the outage.
    Restart,
    /// What it had learned is 20 s old.
    Kill,
    /// Another agent, which knows nothing, takes over a second later.
    Failover,
    /// The agent, checkout and 200 workers all start at once.
    ColdStart,
}

enum Event {
    Tick,
    Checkout,
    /// A worker wants to make its next call.
    Work,
    /// While the agent is away, the first in line goes.
    Release,
    Arrive {
        sent: f64,
        cost: f64,
        fields: Value,
    },
    Capture(Value),
    Save,
    Stop,
    Resume,
}

struct World {
    rig: Rig,
    provider: Provider,
    random: fastrand::Rng,
    events: BTreeMap<(u64, u64), Event>,
    planned: u64,
    /// When each waiting call began to wait, and its size.
    queued: BTreeMap<Ticket, (f64, f64)>,
    is_away: bool,
    /// What the batch's process keeps while the agent is away.
    held: VecDeque<(f64, f64)>,
    backlog: Vec<Value>,
    interval: Option<f64>,
    saved: Vec<SavedScope>,
    /// Checkout calls at random, and not every two seconds.
    is_random: bool,
    served: f64,
    checkout_429s: u32,
    batch_429s: u32,
}

impl World {
    fn plan(&mut self, time: f64, event: Event) {
        self.planned += 1;
        self.events.insert(((time * 1e6).ceil() as u64, self.planned), event);
    }

    /// Most calls are small, and a few are several times the mean.
    fn size(&mut self, mean: f64) -> f64 {
        (mean * (0.3 - 0.7 * (1.0 - self.random.f64()).ln()).min(4.0)).ceil()
    }

    fn send(&mut self, cost: f64, fields: Value) {
        let (sent, transit) = (self.rig.time, 0.02 * self.random.f64());
        self.plan(sent + transit, Event::Arrive { sent, cost, fields });
    }

    fn ask(&mut self, since: f64, cost: f64) {
        if self.is_away {
            return self.held.push_back((since, cost));
        }
        let waited = self.rig.time - since;
        match self.rig.acquire(Ask {
            client: "batch".into(),
            waited,
            holds_place: true,
            ..ask("openai", cost as u32, 60.0)
        }) {
            Admission::Answered(answer) => self.take(answer, since, cost),
            Admission::Queued(ticket) => drop(self.queued.insert(ticket, (since, cost))),
            Admission::Full(key) => panic!("{key}"),
        }
    }

    fn take(&mut self, answer: Answer, since: f64, cost: f64) {
        let Answer::Granted(grant) = answer else { return self.ask(since, cost) };
        self.interval = grant.fallback_interval;
        self.send(cost, json!({"client": "batch", "priority": "normal", "reservation": grant.reservation.to_string()}));
    }

    fn arrive(&mut self, sent: f64, cost: f64, fields: Value) {
        let (time, is_batch) = (self.rig.time, fields["client"] == "batch");
        let (is_served, headers) = self.provider.call(time, cost);
        self.served += if is_served && time >= BATCH_STARTS { cost } else { 0.0 };
        *(if is_batch { &mut self.batch_429s } else { &mut self.checkout_429s }) += u32::from(!is_served);
        let received = time + 0.005 + if is_served { 0.3 + 1.5 * self.random.f64() } else { 0.0 };
        let wait = headers["retry-after-ms"].as_f64().unwrap_or(0.0) / 1e3;
        let capture = json!({
            "provider": "openai", "status": if is_served { 200 } else { 429 }, "headers": headers,
            "time": START + received, "duration_ms": (received - sent) * 1e3, "tokens": cost,
        });
        self.plan(received + 0.01, Event::Capture(with(capture, fields)));
        if is_batch {
            self.plan(received + 0.02 + wait, Event::Work);
        }
    }

    fn save(&self, has_learned: bool) -> Vec<SavedScope> {
        let (engine, now) = (&self.rig.engine, self.rig.now());
        let save =
            |slot| if has_learned { engine.save_scope_with_learned(slot, now) } else { engine.save_scope(slot, now) };
        engine.slots().filter_map(save).collect()
    }

    fn stop(&mut self, trouble: Trouble) {
        self.saved = match trouble {
            Trouble::Restart => self.save(true),
            Trouble::Kill => {
                let with_earlier = |(latest, earlier): (SavedScope, &SavedScope)| SavedScope {
                    learned: earlier.learned.clone(),
                    ..latest
                };
                self.save(false).into_iter().zip(&self.saved).map(with_earlier).collect()
            }
            _ => Vec::new(),
        };
        self.is_away = true;
        self.rig.engine = Engine::new(settings("{}"));
        self.held.extend(std::mem::take(&mut self.queued).into_values());
        self.plan(self.rig.time + self.interval.unwrap_or(0.0), Event::Release);
        self.plan(self.rig.time + if trouble == Trouble::Failover { 1.0 } else { OUTAGE }, Event::Resume);
    }

    fn step(&mut self, event: Event, trouble: Trouble) {
        let time = self.rig.time;
        match event {
            Event::Tick => {
                self.plan(time + 1.0, Event::Tick);
                self.rig.engine.tick(self.rig.engine.slots(), self.rig.now());
            }
            Event::Checkout => {
                let (gap, cost) =
                    (if self.is_random { -2.0 * (1.0 - self.random.f64()).ln() } else { 2.0 }, self.size(1500.0));
                self.plan(time + gap, Event::Checkout);
                self.send(cost, json!({"client": "checkout"}));
            }
            Event::Work => {
                let cost = self.size(500.0);
                self.ask(time, cost);
            }
            Event::Release if self.is_away => {
                self.held
                    .pop_front()
                    .into_iter()
                    .for_each(|(_, cost)| self.send(cost, json!({"client": "batch", "priority": "normal"})));
                self.plan(time + self.interval.unwrap_or(0.0).max(0.01), Event::Release);
            }
            Event::Release => {}
            Event::Arrive { sent, cost, fields } => self.arrive(sent, cost, fields),
            Event::Capture(capture) if self.is_away => self.backlog.push(capture),
            Event::Capture(capture) => self.rig.capture(capture),
            Event::Save => self.saved = self.save(true),
            Event::Stop => self.stop(trouble),
            Event::Resume => {
                self.is_away = false;
                self.saved.iter().for_each(|saved| self.rig.engine.restore_scope(saved, Now::at(START + time)));
                std::mem::take(&mut self.backlog).into_iter().for_each(|capture| self.rig.capture(capture));
                std::mem::take(&mut self.held).into_iter().for_each(|(since, cost)| self.ask(since, cost));
            }
        }
    }
}

/// Checkout's 429s, the batch's, and the share of the quota that was used.
fn run(kind: Kind, trouble: Trouble, is_random: bool, seed: u64) -> (u32, u32, f64) {
    let provider = Provider {
        kind,
        style: Style::OpenAi,
        unit: "tokens",
        limit: LIMIT,
        window: WINDOW,
        spent: Default::default(),
    };
    let (rig, random) = (Rig::new("{}"), fastrand::Rng::with_seed(seed));
    let (events, queued, held, backlog, saved) = Default::default();
    let mut world = World {
        rig,
        provider,
        random,
        events,
        queued,
        held,
        backlog,
        saved,
        is_random,
        planned: 0,
        is_away: false,
        interval: None,
        served: 0.0,
        checkout_429s: 0,
        batch_429s: 0,
    };
    let is_cold = trouble == Trouble::ColdStart;
    world.plan(0.0, Event::Tick);
    world.plan(if is_cold { BATCH_STARTS } else { 0.0 }, Event::Checkout);
    (0..if is_cold { 200 } else { 32 }).for_each(|_| world.plan(BATCH_STARTS, Event::Work));
    if !is_cold && trouble != Trouble::None {
        let stops = BATCH_STARTS + WINDOW * (1.0 + world.random.f64());
        world.plan(stops - 20.0, Event::Save);
        world.plan(stops, Event::Stop);
    }
    while world.rig.time < SECONDS {
        let due = world.rig.serve();
        for (_, ticket, answer) in std::mem::take(&mut world.rig.answers) {
            let (since, cost) = world.queued.remove(&ticket).unwrap();
            world.take(answer, since, cost);
        }
        let next = world.events.first_key_value().map_or(f64::INFINITY, |((micros, _), _)| *micros as f64 / 1e6);
        world.rig.time = next.min(due).max(world.rig.time);
        if let Some(entry) = world.events.first_entry().filter(|_| next <= due) {
            let event = entry.remove();
            world.step(event, trouble);
        }
    }
    let quota = LIMIT * ((SECONDS - BATCH_STARTS) / WINDOW + f64::from(kind == Kind::TokenBucket));
    (world.checkout_429s, world.batch_429s, world.served / quota)
}

/// What is kept free in a sliding log is lost for good, and an agent that has been away knows less of when calls come
/// back, so it uses somewhat less of the quota.
#[track_caller]
fn check(trouble: Trouble) {
    for (kind, is_random, least_used) in [
        (Kind::TokenBucket, true, 0.9),
        (Kind::FixedWindow, true, 0.9),
        (Kind::SlidingLog, false, if trouble == Trouble::None { 0.9 } else { 0.88 }),
    ] {
        let (checkout, batch, used) = run(kind, trouble, is_random, 1);
        assert!(
            checkout == 0 && batch <= 1 && used >= least_used,
            "{kind:?}: {checkout} and {batch} 429s, {used} used"
        );
    }
}

#[test]
fn checkout_is_never_refused() {
    check(Trouble::None);
}

#[test]
fn nor_through_a_restart() {
    check(Trouble::Restart);
}

#[test]
fn nor_through_a_kill() {
    check(Trouble::Kill);
}

#[test]
fn nor_through_a_failover() {
    check(Trouble::Failover);
}

#[test]
fn nor_when_everything_starts_at_once() {
    check(Trouble::ColdStart);
}
