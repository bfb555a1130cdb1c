//! How clients share one quota, and how a queue is handed on.

use serde_json::json;

use super::*;

fn of(client: &str, ask: Ask) -> Ask {
    Ask { client: client.into(), ..ask }
}

/// Each client keeps this many calls of this size waiting, for a minute. Returns the tokens that each was granted.
fn compete<const N: usize>(config: &str, clients: [(&str, usize, u32); N]) -> [f64; N] {
    let (mut rig, mut granted, mut waiting) = (Rig::new(config), [0.0; N], std::collections::HashMap::new());
    let mut idle: Vec<usize> = (0..N).flat_map(|client| vec![client; clients[client].1]).collect();
    while rig.time < 60.0 {
        for client in std::mem::take(&mut idle) {
            let (name, _, tokens) = clients[client];
            match rig.acquire(Ask { holds_place: true, ..of(name, ask("p", tokens, 3600.0)) }) {
                Admission::Queued(ticket) => drop(waiting.insert(ticket, client)),
                _ => {
                    granted[client] += f64::from(tokens);
                    idle.push(client);
                }
            }
        }
        rig.run_until(rig.time + 0.1);
        for (_, ticket, _) in rig.answers.drain(..) {
            let client = waiting.remove(&ticket).unwrap();
            granted[client] += f64::from(clients[client].2);
            idle.push(client);
        }
    }
    granted
}

const STEADY: &str = "limits: [{provider: p, tokens: 1000, window: 1s}]";

#[test]
fn thirty_two_workers_do_not_crowd_out_one() {
    let [many, one] = compete("limits: [{provider: p, tokens: 500, window: 1s}]", [("many", 32, 500), ("one", 1, 500)]);
    assert_within(one / (one + many), 0.47, 0.53);
}

#[test]
fn shares_are_of_tokens_and_not_of_calls() {
    let [large, small] = compete(STEADY, [("large", 20, 500), ("small", 20, 100)]);
    assert_within(small / (small + large), 0.45, 0.55);
}

#[test]
fn a_max_share_caps_a_client_and_leaves_the_rest_to_others() {
    let config = format!("{STEADY}\npacing: {{clients: [{{client: BATCH-*, max_share: 0.2}}]}}");
    let [alone] = compete(&config, [("batch-1", 8, 100)]);
    assert_within(alone / 60e3, 0.19, 0.21);
    let [batch, web] = compete(&config, [("batch-1", 8, 100), ("web", 8, 100)]);
    assert!(batch <= 0.21 * 60e3 && web >= 0.7 * 60e3, "{batch} {web}");
}

#[test]
fn the_config_sets_a_priority_whatever_the_client_claims() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]\npacing: {clients: [{client: batch, priority: low}]}");
    rig.grant(ask("p", 0, 0.0));
    let batch = rig.queue(urgent(of("batch", ask("p", 0, 600.0))));
    let web = rig.queue(of("web", ask("p", 0, 600.0)));
    rig.run_until(200.0);
    assert!(rig.granted_at(web) < rig.granted_at(batch));
}

#[test]
fn a_bad_client_rule_names_its_key() {
    for (rule, key) in
        [("{client: a}", "pacing.clients[0]"), ("{client: a, max_share: 20}", "pacing.clients[0].max_share")]
    {
        assert_eq!(settings(&format!("pacing: {{clients: [{rule}]}}")).validate().unwrap_err().key, key);
    }
}

#[test]
fn a_call_that_asks_again_keeps_its_place() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]");
    rig.grant(ask("p", 0, 0.0));
    let held = |max_wait, waited| Ask { holds_place: true, waited, ..ask("p", 0, max_wait) };
    let first = rig.queue(held(20.0, 0.0));
    rig.run_until(5.0);
    let second = rig.queue(held(600.0, 0.0));
    rig.run_until(20.1);
    assert!(matches!(rig.answer(first), (20.0..20.1, Answer::NoRoom { .. })));
    let again = rig.queue(held(600.0, 20.1));
    rig.run_until(200.0);
    assert!(rig.granted_at(again) < 61.0 && rig.granted_at(second) > 120.0);
}

#[test]
fn a_stop_hands_waiters_back_in_order_and_at_the_quotas_rate() {
    let mut rig = Rig::new("limits: [{provider: p, rps: 2}]");
    (0..2).for_each(|_| _ = rig.grant(ask("p", 0, 0.0)));
    let tickets: Vec<Ticket> = (0..40).map(|_| rig.queue(ask("p", 0, 600.0))).collect();
    rig.engine.hand_back_waiters(rig.now(), |ticket, answer| rig.answers.push((0.0, ticket, answer)));
    for (turn, ticket) in (0..).zip(tickets) {
        let (_, Answer::HandedBack { retry_after }) = rig.answer(ticket) else { panic!() };
        assert_within(*retry_after - f64::from(turn) / 2.0, 1.0, 1.05);
    }
    assert!(!rig.engine.pacer.has_waiters());
}

#[test]
fn only_a_client_that_has_had_to_wait_is_told_a_rate_for_outages() {
    let mut rig = Rig::new("limits: [{provider: p, tpm: 6000}]");
    assert_eq!(rig.grant(of("batch", ask("p", 6000, 0.0))).fallback_interval, None);
    let waiter = rig.queue(of("batch", ask("p", 500, 600.0)));
    rig.run_until(61.0);
    assert!(matches!(rig.answer(waiter), (_, Answer::Granted(Grant { fallback_interval: Some(6.6..6.7), .. }))));
    assert_eq!(rig.grant(of("web", ask("p", 500, 0.0))).fallback_interval, None);
}

#[test]
fn an_unknown_quota_is_approached_gradually_and_no_call_misses_its_deadline() {
    let mut rig = Rig::new("{}");
    (0..8).for_each(|_| _ = rig.grant(ask("p", 0, 60.0)));
    let crowd: Vec<Ticket> = (0..192).map(|_| rig.queue(ask("p", 0, 60.0))).collect();
    rig.grant(of("hasty", ask("p", 0, 0.0)));
    rig.run_until(20.0);
    assert_within(rig.granted_at(crowd[7]), 2.0, 2.3);
    assert_within(rig.granted_at(crowd[191]), 9.0, 10.0);
}

#[test]
fn a_place_in_a_concurrency_limit_comes_back_when_its_call_ends() {
    let mut rig = Rig::new("limits: [{provider: p, concurrency: 2}]");
    let (stream, lost) = (rig.grant(ask("p", 0, 0.0)), rig.grant(ask("p", 0, 0.0)));
    let [next, last] = [(); 2].map(|()| rig.queue(ask("p", 0, 600.0)));
    let capture =
        |phase| json!({"provider": "p", "status": 200, "phase": phase, "reservation": stream.reservation.to_string()});
    let remaining =
        |rig: &Rig| rig.engine.snapshot(rig.now()).rows.pop().map(|row| (row.bucket, row.remaining, row.window));
    rig.capture(capture("headers"));
    rig.run_until(7.0);
    assert_eq!(remaining(&rig), Some(("concurrency".into(), Some(0.0), None)));
    rig.capture(capture("usage"));
    assert_eq!(remaining(&rig), Some(("concurrency".into(), Some(1.0), None)));
    rig.run_until(200.0);
    assert_eq!(rig.granted_at(next), 7.0);
    // No capture of that call ever comes, so it holds its place until its reservation expires.
    assert!((120.0..121.0).contains(&rig.granted_at(last)), "{lost:?}");
}

#[test]
fn high_priority_has_room_kept_for_it_once_it_has_a_history() {
    let mut rig = Rig::new("limits: [{provider: p, tpm: 10000}]");
    let call = |rig: &mut Rig| {
        let reservation = rig.grant(urgent(of("web", ask("p", 200, 0.0)))).reservation.to_string();
        rig.capture(
            json!({"provider": "p", "client": "web", "status": 200, "tokens": 200, "reservation": reservation}),
        );
        rig.run_until(rig.time + 4.0);
    };
    (0..5).for_each(|_| call(&mut rig));
    (0..200).for_each(|_| _ = rig.acquire(Ask { holds_place: true, ..of("batch", ask("p", 100, 3600.0)) }));
    (0..30).for_each(|_| call(&mut rig));
    assert!(rig.answers.len() > 100, "the batch had {}", rig.answers.len());
}
