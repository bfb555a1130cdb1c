//! Limits from headers.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// A token bucket of 600 a minute.
fn openai(remaining: u32) -> Value {
    json!({"provider": "openai", "status": 200, "headers": {
        "x-ratelimit-limit-tokens": 600,
        "x-ratelimit-remaining-tokens": remaining,
        "x-ratelimit-reset-tokens": format!("{}ms", (600 - remaining) * 100),
    }})
}

fn generic(remaining: u32, reset: u32) -> Value {
    let headers = json!({"x-ratelimit-limit": 10, "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset});
    json!({"provider": "p", "status": 200, "headers": headers})
}

fn of(grant: &Grant, capture: Value) -> Value {
    with(capture, json!({"reservation": grant.reservation.to_string()}))
}

#[test]
fn a_token_bucket_is_waited_for_only_until_the_call_fits() {
    let mut rig = Rig::new("{}");
    rig.capture(openai(100));
    rig.grant(ask("openai", 100, 0.0));
    let waiter = rig.queue(ask("openai", 50, 10.0));
    assert_within(rig.retry_after(ask("openai", 100, 10.0)), 14.9, 15.1);
    let too_large = Answer::TooLarge { bucket: "tokens".into(), most: 600.0 };
    assert_eq!(rig.acquire(ask("openai", 601, 600.0)), Admission::Answered(too_large));
    rig.run_until(10.0);
    assert_within(rig.granted_at(waiter), 4.9, 5.1);
}

#[test]
fn a_report_does_not_give_back_what_is_still_in_flight() {
    let mut rig = Rig::new("{}");
    let grants = [(); 5].map(|()| rig.grant(ask("p", 0, 0.0)));
    rig.capture(of(&grants[0], generic(9, 60)));
    for _ in 0..5 {
        rig.grant(ask("p", 0, 0.0));
    }
    assert_within(rig.retry_after(ask("p", 0, 0.0)), 59.0, 61.0);
}

#[test]
fn the_first_response_brings_a_cold_starts_reservations_to_its_account() {
    let mut rig = Rig::new("{}");
    let grants = [(); 3].map(|()| rig.grant(ask("openai", 200, 0.0)));
    rig.capture(with(of(&grants[0], openai(400)), json!({"account": "org-a"})));
    rig.retry_after(ask("openai", 100, 0.0));
    rig.capture(with(of(&grants[2], openai(350)), json!({"account": "org-a"})));
    rig.capture(with(of(&grants[1], openai(300)), json!({"account": "org-a"})));
    assert_eq!(rig.grant(ask("openai", 300, 0.0)).target.account, "org-a");
}

#[test]
fn a_slow_response_with_old_numbers_gives_nothing_back() {
    let mut rig = Rig::new("{}");
    let slow = rig.grant(ask("p", 0, 0.0));
    rig.run_until(5.0);
    rig.capture(with(generic(0, 55), json!({"duration_ms": 100})));
    rig.run_until(10.0);
    rig.capture(with(of(&slow, generic(9, 60)), json!({"duration_ms": 10_000})));
    assert_within(rig.retry_after(ask("p", 0, 0.0)), 49.0, 52.0);
}

#[test]
fn a_sender_with_a_slow_clock_earns_no_refill() {
    let mut rig = Rig::new("{}");
    rig.run_until(10.0);
    let grant = rig.grant(ask("openai", 600, 0.0));
    rig.capture(with(of(&grant, openai(0)), json!({"time": START + 6.0, "duration_ms": 10})));
    assert_within(rig.retry_after(ask("openai", 10, 0.0)), 0.9, 1.1);
}

#[test]
fn a_streams_output_is_held_until_it_ends() {
    let mut rig = Rig::new("{}");
    let estimate = Usage { input_tokens: Some(100.0), output_tokens: Some(400.0), ..Usage::default() };
    let grant = rig.grant(estimated("openai", estimate));
    rig.capture(with(of(&grant, openai(500)), json!({"phase": "headers"})));
    let waiter = rig.queue(ask("openai", 200, 60.0));
    rig.run_until(3.0);
    rig.capture(with(of(&grant, openai(500)), json!({"phase": "usage", "tokens": 120, "headers": {}})));
    rig.run_until(60.0);
    assert_eq!(rig.granted_at(waiter), 3.0);
}

#[test]
fn one_call_confirms_a_reset_before_the_rest_follow() {
    let mut rig = Rig::new("{}");
    rig.capture(generic(0, 30));
    let tickets = [(); 3].map(|()| rig.queue(ask("p", 0, 60.0)));
    rig.run_until(30.2);
    let [(_, _, Answer::Granted(scout))] = &rig.answers[..] else { panic!("{:?}", rig.answers) };
    rig.capture(of(&scout.clone(), generic(9, 30)));
    rig.run_until(31.0);
    assert_eq!(rig.granted_at(tickets[2]), 30.2);
}

#[test]
fn windows_keep_turning_when_no_capture_follows() {
    let mut rig = Rig::new("{}");
    rig.capture(generic(0, 30));
    let tickets = [(); 15].map(|()| rig.queue(ask("p", 0, 100.0)));
    rig.run_until(100.0);
    assert_within(rig.granted_at(tickets[9]), 30.0, 31.1);
    assert_within(rig.granted_at(tickets[10]), 60.0, 62.0);
}

#[test]
fn unused_reservations_do_not_block_a_long_window() {
    let mut rig = Rig::new("{}");
    rig.capture(generic(2, 3600));
    rig.grant(ask("p", 0, 0.0));
    rig.grant(ask("p", 0, 0.0));
    let waiter = rig.queue(ask("p", 0, 200.0));
    rig.run_until(200.0);
    assert_within(rig.granted_at(waiter), 120.0, 120.1);
    assert_eq!(rig.engine.pacer.expired_reservations(), 2);
}

#[test]
fn a_retry_after_holds_everybody_and_lets_them_go_gradually() {
    let mut rig = Rig::new("{}");
    rig.capture(openai(0));
    let (patient, hasty) = (rig.queue(ask("openai", 10, 60.0)), rig.queue(ask("openai", 10, 5.0)));
    rig.capture(json!({"provider": "openai", "status": 429, "headers": {"retry-after": 30}}));
    let crowd: Vec<Ticket> = (0..100).map(|_| rig.queue(ask("openai", 1, 60.0))).collect();
    rig.run_until(60.0);
    assert!(matches!(rig.answer(hasty), (..0.1, Answer::NoRoom { retry_after: 29.9..30.1, .. })));
    assert_within(rig.granted_at(patient), 30.0, 30.01);
    assert_within(rig.granted_at(crowd[9]), 30.5, 31.0);
    assert_within(rig.granted_at(crowd[99]), 32.0, 34.0);
}

#[test]
fn headers_take_the_place_of_a_declared_limit() {
    let mut rig = Rig::new("limits: [{provider: openai, tpm: 100, rpm: 3}]");
    let grant = rig.grant(ask("openai", 100, 0.0));
    rig.capture(of(&grant, openai(500)));
    rig.grant(ask("openai", 400, 0.0));
    rig.grant(ask("openai", 1, 0.0));
    assert_within(rig.retry_after(ask("openai", 1, 0.0)), 60.0, 61.0);
}

#[test]
fn an_empty_bucket_of_another_route_blocks_nothing() {
    let mut rig = Rig::new("{}");
    for (resource, remaining) in [("search", 0), ("core", 30)] {
        rig.run_until(rig.time + 1.0);
        rig.capture(json!({"provider": "github", "status": 200, "headers": {
            "x-ratelimit-resource": resource, "x-ratelimit-limit": 30, "x-ratelimit-remaining": remaining,
            "x-ratelimit-reset": START + 50.0,
        }}));
    }
    for _ in 0..30 {
        rig.grant(ask("github", 0, 0.0));
    }
    rig.retry_after(ask("github", 0, 0.0));
}

#[test]
fn a_bucket_with_no_limit_or_reset_still_paces_and_refuses_nothing_for_good() {
    let mut rig = Rig::new("{}");
    rig.capture(json!({"provider": "p", "status": 200, "headers": {"x-ratelimit-remaining-tokens": 500}}));
    rig.grant(ask("p", 400, 0.0));
    let waiter = rig.queue(ask("p", 900, 200.0));
    rig.run_until(200.0);
    assert_within(rig.granted_at(waiter), 60.0, 121.0);
}

#[test]
fn many_calls_that_settle_without_headers_all_count() {
    let mut rig = Rig::new("{}");
    rig.capture(openai(600));
    for _ in 0..300 {
        let grant = rig.grant(ask("openai", 1, 0.0));
        rig.capture(of(&grant, json!({"provider": "openai", "headers": {}, "tokens": 1})));
    }
    rig.retry_after(ask("openai", 301, 0.0));
    rig.grant(ask("openai", 300, 0.0));
}

fn odd_number() -> impl Strategy<Value = Option<f64>> {
    prop::option::weighted(0.8, prop::sample::select(&[0.0, 1e-9, 0.5, 1.0, 7.0, 100.0, 100.0, 1e6, 1e15, 1e300][..]))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

    #[test]
    fn whatever_the_headers_say_every_call_is_answered_in_time(
        provider in prop::sample::select(&["openai", "p"][..]),
        limit in odd_number(),
        steps in prop::collection::vec((prop::array::uniform5(odd_number()), 0..150u32, 0.0..3.0), 1..40),
    ) {
        let (mut rig, mut queued, mut last) = (Rig::new("{}"), 0, None);
        for ([remaining, reset, duration, used, retry_after], tokens, pause) in steps {
            rig.capture(json!({
                "provider": provider, "duration_ms": duration, "tokens": used, "reservation": last.take(),
                "status": if tokens < 10 { 429 } else { 200 },
                "headers": {
                    "x-ratelimit-limit-tokens": limit, "x-ratelimit-remaining-tokens": remaining,
                    "x-ratelimit-reset-tokens": reset, "retry-after": retry_after,
                },
            }));
            match rig.acquire(ask(provider, tokens, 10.0)) {
                Admission::Answered(Answer::Granted(grant)) => last = Some(grant.reservation.to_string()),
                Admission::Answered(Answer::NoRoom { retry_after, .. }) => {
                    prop_assert!(retry_after > 9.99 && retry_after.is_finite(), "{retry_after}");
                }
                Admission::Queued(_) => queued += 1,
                _ => {}
            }
            rig.run_until(rig.time + pause);
        }
        rig.run_until(rig.time + 10.1);
        prop_assert_eq!(rig.answers.len(), queued);
    }
}
