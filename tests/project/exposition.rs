//! The whole exposition of a small estate, against one golden file. `UPDATE_GOLDEN=1` writes it again.

use std::sync::Arc;

use ratewatch::dialect::Dialects;
use ratewatch::engine::Engine;
use ratewatch::export::exposition::Exposition;
use ratewatch::metrics::{self, catalog};
use ratewatch::model::Now;
use ratewatch::{config, input};
use serde_json::{Value, json};

use crate::{read, root};

const GOLDEN: &str = "tests/project/exposition.txt";
const START: f64 = 1_798_761_600.0;

/// A batch drains OpenAI's bucket beside a consumer that sends no captures, until a call is refused.
fn captures(second: u32) -> Vec<Value> {
    let left = 60_000 - (2_000 * second).min(60_000);
    let bucket = |remaining: u32| {
        json!({
            "x-ratelimit-limit-tokens": 60_000, "x-ratelimit-remaining-tokens": remaining,
            "x-ratelimit-reset-tokens": format!("{}ms", 60_000 - remaining), "retry-after": (remaining == 0).then_some(2),
        })
    };
    let mut all = vec![
        json!({"provider": "openai", "account": "org-a", "model": "gpt-4o", "client": "batch", "tokens": 1500,
            "status": if left == 0 { 429 } else { 200 }, "headers": bucket(left)}),
        json!({"provider": "openai", "account": "two-models", "status": 200, "headers": bucket([900, 59_000][second as usize % 2])}),
    ];
    if second == 30 {
        all.extend([
            json!({"provider": "gemini", "client": "say \"hi\"", "status": 200}),
            json!({"provider": "anthropic", "status": 200, "headers": {
                "date": "Fri, 01 Jan 2027 00:00:28 GMT", "x-ratelimit-mystery": "?",
                "anthropic-priority-input-tokens-limit": 1000, "anthropic-priority-input-tokens-remaining": 0,
            }}),
        ]);
    }
    all
}

fn exposition() -> String {
    let mut engine = Engine::new(Arc::new(config::parse("limits: [{provider: gemini, rpm: 10}]").unwrap()));
    let dialects = Dialects::default();
    for second in 0..=30 {
        let now = Now::at(START + f64::from(second));
        for mut capture in captures(second) {
            capture["time"] = json!(START + f64::from(second));
            input::decode(capture.to_string().as_bytes(), |record| {
                engine.apply(&mut dialects.normalize(record.unwrap(), now.wall), now);
            });
        }
        engine.tick(engine.slots(), now);
    }
    let mut text = String::new();
    let mut exposition = Exposition::new(|chunk| text.push_str(&chunk));
    metrics::walk_snapshot(&engine.snapshot(Now::at(START + 30.0)), &mut exposition);
    exposition.finish();
    text
}

#[test]
fn it_is_as_in_the_golden_file() {
    let text = exposition();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(root().join(GOLDEN), &text).unwrap();
    }
    let golden = read(GOLDEN);
    assert_eq!(text.lines().zip(golden.lines()).find(|(ours, golden)| ours != golden), None);
    assert_eq!(text.len(), golden.len());
}

#[test]
fn it_has_every_metric_of_the_snapshot_and_no_more_series_than_it_has_made_room_for() {
    let text = exposition();
    for metric in catalog::ALL.iter().filter(|metric| metric.is_in_snapshot()) {
        assert!(text.contains(&format!("# TYPE {} ", metric.name)), "{}", metric.name);
    }
    let budgeted =
        text.lines().filter(|line| line.starts_with("ratelimit_") && !line.starts_with("ratelimit_forecast_"));
    let room: usize = text.lines().find_map(|line| line.strip_prefix("ratewatch_series ")).unwrap().parse().unwrap();
    assert!((room / 2..=room).contains(&budgeted.count()));
}
