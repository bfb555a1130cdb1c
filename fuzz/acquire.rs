//! Acquire requests and captures, one to a line, through the pacer.
#![no_main]

use std::sync::{Arc, LazyLock};

use ratewatch::engine::Engine;
use ratewatch::input;
use ratewatch::model::Now;
use ratewatch::pacing::{Admission, Answer};
use ratewatch::server::acquire::request;
use ratewatch::settings::Settings;
use ratewatch_fuzz::{DIALECTS, NOW, check_row, observe};

const CONFIG: &str = "
limits: [{provider: gemini, rpm: 3, tpm: 1000}, {provider: openai, model: gpt-4o, tier: 1}]
pacing: {max_waiters: 8, max_reservations: 8, max_targets: 8, high_priority: [{bucket: tokens, share: 0.2}]}";
static SETTINGS: LazyLock<Arc<Settings>> = LazyLock::new(|| Arc::new(ratewatch::config::parse(CONFIG).unwrap()));

fn check(answer: &Answer) {
    match answer {
        Answer::Granted(grant) => assert!(grant.waited >= 0.0, "{answer:?}"),
        Answer::NoRoom { retry_after, .. } | Answer::HandedBack { retry_after } => {
            assert!(retry_after.is_finite() && *retry_after >= 0.0, "{answer:?}");
        }
        Answer::TooLarge { most, .. } => assert!(most.is_finite() && *most >= 0.0, "{answer:?}"),
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut engine = Engine::new(SETTINGS.clone());
    let (mut now, mut last_reservation) = (Now::at(NOW.0), None);
    for line in bytes.split(|byte| *byte == b'\n') {
        now = Now::at(now.steady.0 + 0.5);
        let mut is_capture = false;
        input::decode(line, |record| {
            let Some(capture) = record.ok().filter(|capture| capture.status.is_some()) else { return };
            let mut call = observe(capture);
            // No input can guess an id, so any id stands for the latest.
            call.reservation = call.reservation.and(last_reservation.clone());
            engine.apply(&mut call, now);
            is_capture = true;
        });
        if !is_capture
            && let Ok(ask) = request::read(line, &DIALECTS)
            && let Admission::Answered(answer) = engine.acquire(ask, now)
        {
            check(&answer);
            if let Answer::Granted(grant) = answer {
                last_reservation = Some(grant.reservation.to_string().as_str().into());
            }
        }
        engine.serve_waiters(now, |_, answer| check(&answer));
        engine.tick(engine.slots(), now);
        engine.rows(engine.slots(), now).for_each(|row| check_row(&row));
    }
    engine.serve_waiters(Now::at(now.steady.0 + 2.0 * 86400.0), |_, answer| check(&answer));
    assert!(!engine.pacer.has_waiters(), "a call has outstayed the longest wait");
});
