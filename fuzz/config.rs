//! The config file, and an agent's core running on whatever it accepts.
#![no_main]

use std::sync::Arc;

use ratewatch::dialect::Dialects;
use ratewatch::engine::Engine;
use ratewatch::model::{Capture, Now};
use ratewatch_fuzz::{NOW, check_row};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(settings) = ratewatch::config::parse(text) else { return };
    let dialects = Dialects::new(&settings.providers);
    let mut engine = Engine::new(Arc::new(settings));
    for (second, provider) in (0..).zip(["openai", "gemini", "slack"].repeat(4)) {
        let now = Now::at(NOW.0 + f64::from(second));
        let capture = Capture { provider: Some(provider.into()), model: Some("gpt-4o".into()), ..Capture::default() };
        engine.apply(&mut dialects.normalize(&capture, now.wall), now);
        engine.tick(engine.slots(), now);
        engine.rows(engine.slots(), now).for_each(|row| check_row(&row));
    }
});
