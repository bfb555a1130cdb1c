//! A run of captures through the engine, the forecast and the storm report.
#![no_main]

use std::convert::Infallible;
use std::sync::Arc;

use ratewatch::engine::Engine;
use ratewatch::history::storm::{Order, Query, markdown};
use ratewatch::input;
use ratewatch::replay::{Replay, Review};
use ratewatch_fuzz::{check_row, observe};

/// A long reset keeps a bucket live through a long gap, and every second of it is a tick.
const LONGEST_RUN: f64 = 4_000.0;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let query = Query { order: Order::Largest, limit: 5, timelines: 5, ..Query::default() };
    let (mut replay, mut review) = (Replay::new(Arc::default(), 1.0), Review::new(Arc::default(), query));
    let mut check = |engine: &mut Engine, now| {
        engine.rows(engine.slots(), now).for_each(|row| check_row(&row));
        Ok::<_, Infallible>(())
    };
    let mut first = None;
    input::decode(bytes, |record| {
        let Ok(capture) = record else { return };
        let mut call = observe(capture);
        if (call.time - *first.get_or_insert(call.time)).abs() < LONGEST_RUN {
            review.feed(&mut call.clone());
            let Ok(()) = replay.feed(&mut call, &mut check);
        }
    });
    let Ok(()) = replay.finish(&mut check);
    let listing = review.finish();
    markdown::report(&listing, "");
    let json = serde_json::to_value(&listing).unwrap();
    serde_json::from_value::<ratewatch::history::storm::Listing>(json)
        .expect("a report can be read back, so it has no NaN");
});
