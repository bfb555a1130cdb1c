//! Full rate for a long time, with churning labels, bad input, a flapping collector and scrapes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::load::Load;
use crate::support::collector::{Collector, DISCARD, HANG};
use crate::support::{Agent, eventually};
use crate::traffic::{self, Shape, TYPICAL};
use crate::{heading, meter, rounded};

/// Low enough that churn reaches it in the first minute, so that the rest of the run is spent at the limit.
const CONFIG: &str = "capacity: {max_series: 250000}";
const BATCH: usize = 500;
/// Of the highest reading in the first half.
const MOST_GROWTH: f64 = 1.1;

#[derive(Default)]
struct Sent {
    accepted: AtomicU64,
    rejected: AtomicU64,
    throttled: AtomicU64,
}

pub fn run(minutes: usize) {
    let collector = Collector::start(None);
    let launch = Agent::launch().config(CONFIG).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let agent = launch.env("OTEL_METRIC_EXPORT_INTERVAL", "10000").start();
    let (sent, is_done, mut memory) = (Sent::default(), AtomicBool::new(false), Vec::new());
    heading(&["Minute", "Accepted", "Memory"]);
    std::thread::scope(|scope| {
        scope.spawn(|| disturb(&agent, &collector, &sent, &is_done));
        for minute in 1..=minutes {
            let requests = traffic::posts(&Shape { is_mixed: true, ..TYPICAL }.responses(BATCH * 12), BATCH);
            let answers = Load { seconds: 60.0, ..Load::new(agent.address(), &requests) }.run();
            let accepted = (answers.count * BATCH) as u64;
            let total = sent.accepted.fetch_add(accepted, Ordering::Relaxed) + accepted;
            memory.push(meter::resident_mib(agent.process.id()));
            println!("| {minute} | {} | {:.0} MiB |", rounded(total as f64), memory[minute - 1]);
        }
        is_done.store(true, Ordering::Relaxed);
    });

    let scrape = agent.scrape();
    for (metric, sent) in [
        ("ratelimit_responses_total", &sent.accepted),
        ("ratewatch_captures_total", &sent.accepted),
        ("ratelimit_throttled_total", &sent.throttled),
        ("ratewatch_dropped_total", &sent.rejected),
    ] {
        assert_eq!(scrape.sum(metric, &[]), sent.load(Ordering::Relaxed) as f64, "{metric}");
        println!("{metric} is exactly {sent:?}");
    }
    collector.inbox.answer.store(DISCARD, Ordering::SeqCst);
    let exports = scrape.sum("ratewatch_otlp_exports_total", &[]);
    eventually("export to recover", || {
        (agent.scrape().sum("ratewatch_otlp_exports_total", &[]) > exports).then_some(())
    });
    println!("{exports} exports were delivered and {} failed", scrape.sum("ratewatch_otlp_export_failures_total", &[]));
    let (early, late) = memory.split_at(minutes.div_ceil(2));
    let highest = |readings: &[f64]| readings.iter().copied().fold(0.0, f64::max);
    assert!(highest(late) <= highest(early) * MOST_GROWTH, "memory grew: {memory:?}");
}

/// Five times a second: 100 made-up names, half of them throttled, and 3 bad records.
fn disturb(agent: &Agent, collector: &Collector, sent: &Sent, is_done: &AtomicBool) {
    let mut rng = fastrand::Rng::with_seed(13);
    for round in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
        let mut body = String::from("{\"state\": 200}\n{\"headers\": {\"broken\n<html>\n");
        for index in 0..100 {
            let mut capture = TYPICAL.response(rng.u32(..TYPICAL.accounts), crate::support::now(), &mut rng).capture();
            capture[["account", "model", "client"][index % 3]] = json!(format!("made-up-{round}-{index}"));
            capture["status"] = json!([200, 429][index % 2]);
            body += &format!("{capture}\n");
        }
        let receipt: Value = agent.post("/v1/captures", body).json().unwrap();
        assert_eq!(receipt["accepted"], 100, "{receipt}");
        sent.accepted.fetch_add(100, Ordering::Relaxed);
        sent.throttled.fetch_add(50, Ordering::Relaxed);
        sent.rejected.fetch_add(receipt["rejected"].as_u64().unwrap(), Ordering::Relaxed);
        if round % 50 == 0 {
            agent.get("/metrics").error_for_status().unwrap().copy_to(&mut std::io::sink()).unwrap();
            collector.inbox.answer.store([DISCARD, DISCARD, 429, HANG, 503][round / 50 % 5], Ordering::SeqCst);
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}
