//! `--pace`, against a provider whose token bucket is the truth.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::Router;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use crate::provider::{self, OUTPUT_TOKENS, Provider};
use crate::support::{Agent, eventually, free_port};
use crate::{Proxy, read_until, server};

/// Tokens in a window of `WINDOW` seconds.
const LIMIT: f64 = 20_000.0;
const WINDOW: f64 = 2.0;
const BATCH_TOKENS: u32 = 200;
const CHECKOUT_TOKENS: u32 = 1500;
const BATCH_WORKERS: usize = 16;

fn call(proxy: &Proxy, client: &str, tokens: u32) -> u16 {
    let prompt = "word".repeat((tokens - OUTPUT_TOKENS) as usize).replace("dw", " w");
    let body =
        json!({"messages": [{"content": prompt}], "model": "gpt-4o", "max_tokens": OUTPUT_TOKENS, "user": client});
    let response = proxy.post("/v1/chat/completions").header("ratewatch-client", client).json(&body).send().unwrap();
    let status = response.status().as_u16();
    response.bytes().unwrap();
    status
}

/// A batch job that takes all it can, and a checkout that is never paced.
struct Shop {
    provider: Provider,
    batch: Proxy,
    checkout: Proxy,
}

impl Shop {
    fn open(agent: &Agent, batch_flags: &[&str]) -> Self {
        let provider = provider::start();
        let mut state = provider.state.lock();
        (state.limit, state.window) = (LIMIT, WINDOW);
        drop(state);
        let start = |flags: &[&str]| Proxy::start(&provider.url, agent, &[flags, &["--provider", "openai"]].concat());
        let shop = Self { batch: start(batch_flags), checkout: start(&[]), provider };
        shop.check_out(4);
        shop
    }

    fn check_out(&self, calls: u32) {
        for _ in 0..calls {
            call(&self.checkout, "checkout", CHECKOUT_TOKENS);
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    /// Runs the batch for as long as `meanwhile` takes, and gives the share of the quota that was used.
    fn run_batch(&self, meanwhile: impl FnOnce()) -> f64 {
        let (is_over, started) = (AtomicBool::new(false), Instant::now());
        let used = || f64::from(self.provider.entry("batch").tokens + self.provider.entry("checkout").tokens);
        let before = used();
        std::thread::scope(|scope| {
            for _ in 0..BATCH_WORKERS {
                scope.spawn(|| {
                    while !is_over.load(Relaxed) {
                        if call(&self.batch, "batch", BATCH_TOKENS) == 429 {
                            std::thread::sleep(Duration::from_millis(50));
                        }
                    }
                });
            }
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
            is_over.store(true, Relaxed);
            result.unwrap();
            (used() - before) / (LIMIT * (1.0 + started.elapsed().as_secs_f64() / WINDOW))
        })
    }

    fn refusals(&self) -> [u32; 2] {
        ["checkout", "batch"].map(|client| self.provider.entry(client).refused)
    }
}

#[test]
fn an_unpaced_batch_starves_checkout() {
    let agent = Agent::start();
    let shop = Shop::open(&agent, &[]);
    shop.run_batch(|| {
        eventually("a refusal", || {
            shop.check_out(1);
            (shop.refusals()[0] > 0).then_some(())
        })
    });
}

#[test]
fn a_paced_batch_leaves_room_for_checkout_even_while_the_agent_is_away() {
    let address = format!("127.0.0.1:{}", free_port());
    let start_agent = || Agent::launch().env("RATEWATCH_LISTEN", &address).start();
    let mut agent = start_agent();
    let shop = Shop::open(&agent, &["--pace"]);
    let used = shop.run_batch(|| {
        shop.check_out(12);
        agent.process.signal(Signal::KILL);
        agent.process.wait();
        let before = shop.provider.entry("batch").served;
        shop.check_out(4);
        assert!(shop.provider.entry("batch").served > before + BATCH_WORKERS as u32, "the batch goes on");
    });
    println!("{:.1}% of the quota was used", used * 100.0);
    assert_eq!(shop.refusals(), [0, 0]);
    // A loaded machine uses less, so this shows only that the batch is not held for nothing.
    assert!(used > 0.5, "{used}");

    let agent = start_agent();
    eventually("the proxy to ask again", || {
        call(&shop.batch, "batch", BATCH_TOKENS);
        (agent.scrape().sum("ratelimit_acquires_total", &[]) > 0.0).then_some(())
    });
}

#[test]
fn a_held_call_frees_its_place_when_its_caller_leaves_and_goes_ahead_after_max_wait() {
    let agent = Agent::launch().config("limits: [{provider: slow, rpd: 1}]").start();
    let served = Arc::new(Mutex::new(0));
    let counter = served.clone();
    let upstream = server::serve(Router::new().fallback(async move || *counter.lock() += 1), None);
    let proxy =
        Proxy::start(&upstream, &agent, &["--pace", "--provider", "slow", "--account", "a", "--max-wait", "2d"]);
    let request = |headers| format!("GET / HTTP/1.1\r\nhost: p\r\n{headers}\r\n");
    let await_depth = |depth| {
        eventually("the queue", || (agent.scrape().sum("ratelimit_acquire_queue_depth", &[]) == depth).then_some(()))
    };
    read_until(&mut proxy.connect(&request("")), "\r\n\r\n");
    let held = proxy.connect(&request(""));
    await_depth(1.0);
    drop(held);
    await_depth(0.0);
    assert_eq!(*served.lock(), 1);

    let started = Instant::now();
    read_until(&mut proxy.connect(&request("ratewatch-max-wait: 300ms\r\n")), "\r\n\r\n");
    assert!(started.elapsed() >= Duration::from_millis(290));
    assert_eq!(*served.lock(), 2);
}
