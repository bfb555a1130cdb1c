//! Limits from the config, and the queue's rules.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::model::Steady;

const MINUTE: &str = "limits: [{provider: p, tpm: 1000}]";

fn usage(grant: &Grant, tokens: u32) -> serde_json::Value {
    json!({"provider": "p", "status": 200, "headers": {}, "tokens": tokens, "reservation": grant.reservation.to_string()})
}

#[test]
fn a_channel_drains_in_order_at_its_rate() {
    let mut rig = Rig::new("limits: [{provider: slack, rps: 1}]");
    rig.grant(ask("slack", 0, 0.0));
    let tickets: Vec<Ticket> = (0..50).map(|_| rig.queue(ask("slack", 0, 60.0))).collect();
    assert_within(rig.retry_after(ask("slack", 0, 45.0)), 51.0, 53.0);
    rig.run_until(60.0);
    let mut last = 0.0;
    for ticket in tickets {
        assert_within(rig.granted_at(ticket) - last, 1.0, 1.025);
        last = rig.granted_at(ticket);
    }
}

#[test]
fn small_calls_do_not_starve_a_large_one() {
    let mut rig = Rig::new(MINUTE);
    rig.grant(ask("p", 500, 0.0));
    let large = rig.queue(ask("p", 1000, 600.0));
    let small = rig.queue(ask("p", 1, 600.0));
    rig.grant(urgent(ask("p", 1, 0.0)));
    rig.run_until(200.0);
    assert_within(rig.granted_at(large), 60.0, 61.0);
    assert_within(rig.granted_at(small), 120.0, 122.0);
}

#[test]
fn a_waiter_is_turned_away_as_soon_as_higher_priority_takes_its_turn() {
    let mut rig = Rig::new(MINUTE);
    rig.grant(ask("p", 1000, 0.0));
    let batch = rig.queue(ask("p", 600, 90.0));
    let checkout = rig.queue(urgent(ask("p", 600, 90.0)));
    rig.run_until(90.0);
    assert!(matches!(rig.answer(batch), (..1.0, Answer::NoRoom { retry_after: 119.0..122.0, .. })));
    assert_within(rig.granted_at(checkout), 60.0, 61.0);
}

#[test]
fn a_share_is_kept_for_high_priority() {
    let mut rig =
        Rig::new(&format!("{MINUTE}\npacing: {{high_priority: [{{provider: P, bucket: tok*, share: 0.2}}]}}"));
    let too_large = Answer::TooLarge { bucket: "tokens".into(), most: 800.0 };
    assert_eq!(rig.acquire(ask("p", 801, 600.0)), Admission::Answered(too_large));
    rig.grant(ask("p", 800, 0.0));
    rig.queue(ask("p", 1, 600.0));
    rig.grant(urgent(ask("p", 200, 0.0)));
    rig.retry_after(urgent(ask("p", 1, 0.0)));
}

#[test]
fn a_row_for_one_character_does_not_hide_a_row_for_any_text() {
    let config = |first| format!("limits: [{{provider: '{first}', rpm: 1}}, {{provider: 'p*', rpm: 2}}]");
    assert_eq!(settings(&config("p?")).validate(), Ok(()));
    assert_eq!(settings(&config("*")).validate().unwrap_err().key, "limits[1]");
}

#[test]
fn a_stream_settles_at_its_end() {
    let mut rig = Rig::new(MINUTE);
    let mut capture = usage(&rig.grant(ask("p", 900, 0.0)), 100);
    capture["phase"] = "headers".into();
    rig.capture(capture.clone());
    rig.retry_after(ask("p", 101, 0.0));
    capture["phase"] = "usage".into();
    rig.capture(capture);
    rig.retry_after(ask("p", 901, 0.0));
    rig.grant(ask("p", 900, 0.0));
}

#[test]
fn calls_that_did_not_pace_count_whenever_they_came() {
    let mut rig = Rig::new(MINUTE);
    let unpaced = json!({"provider": "p", "client": "other", "status": 200, "headers": {}, "tokens": 300});
    rig.capture(unpaced.clone());
    rig.grant(ask("p", 100, 0.0));
    rig.capture(unpaced);
    rig.retry_after(ask("p", 301, 0.0));
    rig.grant(ask("p", 300, 0.0));
}

#[test]
fn a_capture_without_the_id_is_not_counted_twice() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 3}]");
    for _ in 0..3 {
        rig.grant(ask("p", 0, 0.0));
        rig.capture(json!({"provider": "p", "status": 200, "headers": {}}));
    }
    rig.retry_after(ask("p", 0, 0.0));
}

#[test]
fn a_part_of_the_usage_replaces_only_that_part() {
    let mut rig = Rig::new(MINUTE);
    let estimate = Usage { input_tokens: Some(300.0), output_tokens: Some(700.0), ..Usage::default() };
    let reservation = rig.grant(estimated("p", estimate)).reservation.to_string();
    rig.capture(json!({"provider": "p", "headers": {}, "output_tokens": 100, "reservation": reservation}));
    rig.retry_after(ask("p", 601, 0.0));
    rig.grant(ask("p", 600, 0.0));
}

#[test]
fn learning_the_account_does_not_open_a_second_bucket() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]");
    let mut capture = usage(&rig.grant(ask("p", 0, 0.0)), 0);
    let before = rig.queue(ask("p", 0, 600.0));
    capture["account"] = "org-a".into();
    rig.capture(capture);
    let after = rig.queue(ask("p", 0, 600.0));
    rig.run_until(200.0);
    assert_within(rig.granted_at(before), 60.0, 61.0);
    assert_within(rig.granted_at(after), 120.0, 122.0);
}

#[test]
fn an_account_that_is_learned_with_no_reservation_keeps_what_was_granted() {
    // The second is learned long after the reservations have expired.
    for (limit, pause, window) in [("rpm", 0.0, 60.0), ("rpd", 600.0, 86_400.0)] {
        let mut rig = Rig::new(&format!("limits: [{{provider: p, {limit}: 5}}]"));
        (0..3).for_each(|_| _ = rig.grant(ask("p", 0, 0.0)));
        rig.run_until(pause);
        rig.capture(json!({"provider": "p", "account": "x", "client": "other", "status": 200, "headers": {}}));
        assert_eq!(rig.grant(ask("p", 0, 0.0)).target.account, "x");
        assert_within(rig.retry_after(ask("p", 0, 0.0)), window - pause, window * 1.01 - pause);
    }
}

#[test]
fn calls_queued_before_the_account_was_known_share_its_limit() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]");
    rig.grant(ask("p", 0, 0.0));
    let before = [(); 2].map(|()| rig.queue(ask("p", 0, 600.0)));
    rig.capture(json!({"provider": "p", "account": "x", "status": 200, "headers": {}}));
    let after = [(); 2].map(|()| rig.queue(ask("p", 0, 600.0)));
    rig.run_until(300.0);
    let mut times: Vec<f64> = before.into_iter().chain(after).map(|ticket| rig.granted_at(ticket)).collect();
    times.sort_by(f64::total_cmp);
    times.iter().zip(1..).for_each(|(time, turn)| assert_within(time / f64::from(turn), 60.0, 61.0));
}

#[test]
fn a_target_at_its_spend_cap_ranks_last_until_it_serves_again_or_a_minute_has_passed() {
    let mut rig = Rig::new("limits: [{provider: q, rpm: 2}]");
    let chosen = |rig: &mut Rig| rig.grant(or_q(ask("p", 0, 0.0))).target.provider;
    let capped = json!({"provider": "p", "status": 429, "error_code": "insufficient_quota", "headers": {}});
    rig.capture(capped.clone());
    assert_eq!([(); 3].map(|()| chosen(&mut rig)), ["q", "q", "p"]);
    rig.run_until(61.0);
    assert_eq!(chosen(&mut rig), "p");
    rig.capture(capped);
    assert_eq!(chosen(&mut rig), "q");
    rig.run_until(62.0);
    rig.capture(json!({"provider": "p", "status": 200, "headers": {}}));
    assert_eq!(chosen(&mut rig), "p");
}

#[test]
fn another_agents_reservation_settles_nothing() {
    let (mut rig, mut other) = (Rig::new(MINUTE), Rig::new(MINUTE));
    rig.grant(ask("p", 1000, 0.0));
    rig.capture(usage(&other.grant(ask("p", 1000, 0.0)), 0));
    rig.retry_after(ask("p", 1, 0.0));
}

#[test]
fn a_grant_that_never_reached_its_caller_is_taken_back() {
    let mut rig = Rig::new(MINUTE);
    let grant = rig.grant(ask("p", 1000, 0.0));
    let waiter = rig.queue(ask("p", 1000, 90.0));
    rig.engine.pacer.revoke(grant.reservation, Steady(START + rig.time));
    rig.run_until(1.0);
    assert_eq!(rig.granted_at(waiter), 0.0);
}

#[test]
fn a_waiter_takes_whichever_target_has_room_first() {
    let mut rig = Rig::new("limits: [{provider: p, tpm: 1000}, {provider: q, tokens: 1000, window: 30s}]");
    let either = || or_q(ask("p", 1000, 90.0));
    let (first, second) = (rig.grant(either()), rig.grant(either()));
    assert_eq!([&first.target, &second.target], [&target("p"), &target("q")]);
    let waiter = rig.queue(either());
    rig.run_until(5.0);
    rig.capture(usage(&first, 0));
    rig.run_until(10.0);
    assert!(matches!(rig.answer(waiter), (5.0..5.6, Answer::Granted(grant)) if grant.target == target("p")));
}

#[test]
fn state_is_bounded_and_goes_when_idle() {
    let mut rig = Rig::new("limits: [{provider: p*, rpm: 100}]\npacing: {max_targets: 10, max_reservations: 20}");
    for number in 0..100 {
        rig.grant(ask(&format!("unknown{number}"), 0, 0.0));
    }
    for number in 0..5 {
        rig.grant(ask(&format!("p{number}"), 0, 0.0));
    }
    assert_eq!(rig.acquire(ask("p5", 0, 0.0)), Admission::Full("pacing.max_targets"));
    for _ in 0..99 {
        rig.grant(ask("p0", 0, 0.0));
    }
    rig.retry_after(ask("p0", 0, 0.0));
    assert_eq!((rig.engine.pacer.size().1, rig.engine.pacer.expired_reservations()), (20, 89));
    rig.run_until(125.0);
    assert_eq!(rig.engine.pacer.size(), (0, 0));
}

#[derive(Clone, Debug)]
enum Step {
    Ask {
        tokens: u32,
        max_wait: f64,
        priority: Priority,
    },
    Pass(f64),
    /// One of the open grants turns out to have used this share of its estimate.
    Settle(prop::sample::Index, f64),
    Abandon(prop::sample::Index),
    Reload,
}

fn step() -> impl Strategy<Value = Step> {
    let priority = prop::sample::select(&[Priority::High, Priority::Normal, Priority::Low][..]);
    prop_oneof![
        10 => (0..400u32, prop_oneof![Just(0.0), 0.0..40.0], priority)
            .prop_map(|(tokens, max_wait, priority)| Step::Ask { tokens, max_wait, priority }),
        4 => prop_oneof![0.0..0.2, 0.0..8.0].prop_map(Step::Pass),
        3 => (any::<prop::sample::Index>(), 0.0..=1.0).prop_map(|(index, share)| Step::Settle(index, share)),
        1 => any::<prop::sample::Index>().prop_map(Step::Abandon),
        1 => Just(Step::Reload),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn grants_never_exceed_a_declared_limit_in_any_window(
        (requests, tokens, window_ms) in (1..12u32, 300..2000u32, 500..10_000u32),
        limiter in prop::sample::select(&["sliding_log", "fixed_window", "token_bucket"][..]),
        ttl in prop::sample::select(&["100ms", "2m"][..]),
        steps in prop::collection::vec(step(), 1..150),
    ) {
        let config = format!(
            "limits: [{{provider: p, requests: {requests}, tokens: {tokens}, window: {window_ms}ms, limiter: {limiter}}}]\n\
             pacing: {{reservation_ttl: {ttl}}}"
        );
        let mut rig = Rig::new(&config);
        let mut queued: HashMap<Ticket, (f64, Ask)> = HashMap::new();
        // When, the tokens that it stands for, and the grant until it is settled.
        let mut grants: Vec<(f64, u32, Option<Grant>)> = Vec::new();
        for step in steps.into_iter().chain([Step::Pass(41.0)]) {
            match step {
                Step::Ask { tokens, max_wait, priority } => {
                    let ask = Ask { priority, ..ask("p", tokens, max_wait) };
                    match rig.acquire(ask.clone()) {
                        Admission::Answered(Answer::Granted(grant)) => {
                            prop_assert!(queued.values().all(|(_, other)| other.priority > priority), "it jumped the queue");
                            grants.push((rig.time, tokens, Some(grant)));
                        }
                        Admission::Queued(ticket) => drop(queued.insert(ticket, (rig.time, ask))),
                        _ => {}
                    }
                }
                Step::Pass(seconds) => rig.run_until(rig.time + seconds),
                Step::Settle(index, share) if !grants.is_empty() => {
                    let (_, tokens, grant) = index.get_mut(&mut grants);
                    if let Some(grant) = grant.take() {
                        *tokens = (f64::from(*tokens) * share) as u32;
                        rig.capture(usage(&grant, *tokens));
                    }
                }
                Step::Abandon(index) if !queued.is_empty() => {
                    let mut tickets: Vec<Ticket> = queued.keys().copied().collect();
                    tickets.sort();
                    queued.remove(index.get(&tickets));
                    prop_assert!(rig.engine.pacer.abandon(*index.get(&tickets), Steady(START + rig.time)));
                }
                Step::Reload => rig.engine.reconfigure(settings(&config)),
                _ => {}
            }
            rig.serve();
            for (time, ticket, answer) in rig.answers.drain(..) {
                let (since, ask) = queued.remove(&ticket).expect("each waiter is answered once");
                prop_assert!(time <= since + ask.max_wait + 0.06, "it was answered late");
                if let Answer::Granted(grant) = answer {
                    grants.push((time, ask.choices[0].estimate.tokens.unwrap() as u32, Some(grant)));
                }
            }
            for (start, ..) in &grants {
                let window = *start..=start + f64::from(window_ms) / 1e3;
                let within = || grants.iter().filter(|(time, ..)| window.contains(time));
                prop_assert!(within().count() <= requests as usize);
                prop_assert!(within().map(|(_, tokens, _)| tokens).sum::<u32>() <= tokens);
            }
        }
        prop_assert!(queued.is_empty() && !rig.engine.pacer.has_waiters());
    }
}
