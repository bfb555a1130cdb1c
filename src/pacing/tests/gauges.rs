//! Grants in the rows of declared buckets.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::engine::Row;

impl Rig {
    fn rows(&self) -> Vec<Row> {
        self.engine.snapshot(self.now()).rows
    }

    #[track_caller]
    fn remaining(&self) -> Option<f64> {
        let [row] = &self.rows()[..] else { panic!("{:?}", self.rows()) };
        row.remaining
    }

    /// Lets whole seconds pass, with the engine's ticks.
    fn tick_for(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.run_until(self.time + 1.0);
            self.engine.tick(self.engine.slots(), self.now());
        }
    }
}

fn response(fields: Value) -> Value {
    with(json!({"provider": "p", "status": 200, "headers": {}}), fields)
}

fn in_account(account: &str) -> Ask {
    let mut ask = ask("p", 0, 0.0);
    ask.choices[0].target.account = account.into();
    ask
}

#[test]
fn grants_come_back_as_the_declared_limiter_gives_them_back() {
    for (limiter, remaining) in [("sliding_log", 2.0), ("token_bucket", 5.0), ("fixed_window", 5.0)] {
        let mut rig = Rig::new(&format!("limits: [{{provider: p, rpm: 6, limiter: {limiter}}}]"));
        rig.run_until(40.0);
        (0..3).for_each(|_| _ = rig.grant(ask("p", 0, 0.0)));
        let row = &rig.rows()[0];
        assert_eq!((row.limit, row.remaining, row.headroom, row.declared), (Some(6.0), Some(3.0), Some(0.5), true));
        rig.run_until(70.0);
        rig.grant(ask("p", 0, 0.0));
        assert_eq!(rig.remaining(), Some(remaining), "{limiter}");
    }
}

#[test]
fn a_queue_at_the_limit_predicts_no_throttling_and_its_row_goes_when_idle() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 10}]");
    (0..40).for_each(|_| _ = rig.acquire(ask("p", 0, 600.0)));
    for _ in 0..200 {
        rig.tick_for(1);
        let row = &rig.rows()[0];
        assert_eq!((row.remaining, row.throttle_eta, row.throttle_predicted), (Some(0.0), None, false));
    }
    assert!(rig.engine.snapshot(rig.now()).scopes[0].clients.is_empty(), "a grant is no response");
    rig.tick_for(60);
    assert_eq!(rig.rows()[0].headroom, Some(1.0));
    rig.tick_for(900);
    assert_eq!(rig.rows(), []);
}

#[test]
fn grants_add_to_the_calls_that_were_captured_before() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 10}]");
    (0..4).for_each(|_| rig.capture(response(json!({}))));
    rig.run_until(50.0);
    rig.grant(ask("p", 0, 0.0));
    assert_eq!(rig.remaining(), Some(5.0));
    rig.run_until(61.0);
    rig.grant(ask("p", 0, 0.0));
    assert_eq!(rig.remaining(), Some(8.0));
}

#[test]
fn estimates_stand_until_a_capture_tells_the_actual_use() {
    let mut rig = Rig::new("limits: [{provider: p, tpm: 1000}]");
    rig.grant(estimated("p", Usage::default()));
    assert_eq!(rig.remaining(), None);
    rig.grant(ask("p", 700, 0.0));
    rig.capture(response(json!({"phase": "headers"})));
    assert_eq!(rig.remaining(), Some(300.0));
    rig.capture(response(json!({"phase": "usage", "tokens": 100})));
    assert_eq!(rig.remaining(), Some(900.0));
    rig.grant(ask("p", 50, 0.0));
    assert_eq!(rig.remaining(), Some(850.0));
}

#[test]
fn the_row_moves_to_the_account_that_a_capture_names() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 10}]");
    (0..3).for_each(|_| _ = rig.grant(ask("p", 0, 0.0)));
    rig.capture(response(json!({"account": "x"})));
    assert_eq!((rig.remaining(), rig.rows()[0].account.as_str()), (Some(7.0), "x"));

    rig.capture(response(json!({"account": "y"})));
    rig.grant(Ask { client: "newcomer".into(), ..ask("p", 0, 0.0) });
    assert_eq!(rig.rows().len(), 2, "a grant that may be either account's has no row");
}

#[test]
fn headers_take_the_place_of_the_row() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 10}]");
    rig.grant(ask("p", 0, 0.0));
    rig.capture(response(json!({"account": "x", "headers": {"x-ratelimit-limit": 50, "x-ratelimit-remaining": 40}})));
    rig.grant(ask("p", 0, 0.0));
    assert_eq!((rig.remaining(), rig.rows()[0].declared), (Some(40.0), false));
}

#[test]
fn an_account_that_only_acquires_have_named_is_not_taken_for_the_only_one() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]");
    rig.grant(in_account("#alerts"));
    assert_eq!(rig.grant(ask("p", 0, 0.0)).target.account, "");
}

#[test]
fn made_up_accounts_stay_within_the_series_budget_and_are_still_paced() {
    let mut rig = Rig::new("limits: [{provider: p, rpm: 1}]\ncapacity: {max_series: 1000}");
    (0..500).for_each(|number| _ = rig.grant(in_account(&format!("a{number}"))));
    let totals = rig.engine.totals();
    assert!(totals.series <= 1000 && totals.overflows > 0, "{totals:?}");
    rig.retry_after(in_account("a499"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

    /// Captures come in any order or never, with or without the id, and from any client.
    #[test]
    fn each_granted_call_counts_once(
        limiter in prop::sample::select(&["sliding_log", "fixed_window", "token_bucket"][..]),
        steps in prop::collection::vec(prop::option::of(any::<(prop::sample::Index, bool, bool)>()), 1..60),
    ) {
        let mut rig = Rig::new(&format!("limits: [{{provider: p, rpd: 200, limiter: {limiter}}}]"));
        let (mut open, mut granted) = (Vec::new(), 0.0);
        for step in steps {
            rig.run_until(rig.time + 0.5);
            match step.filter(|_| !open.is_empty()) {
                Some((index, has_id, is_same_client)) => {
                    let id: String = open.swap_remove(index.index(open.len()));
                    let client = if is_same_client { "" } else { "other" };
                    rig.capture(response(json!({"client": client, "reservation": has_id.then_some(id)})));
                }
                None => {
                    open.push(rig.grant(ask("p", 0, 0.0)).reservation.to_string());
                    granted += 1.0;
                }
            }
            prop_assert_eq!(rig.remaining(), Some(200.0 - granted));
        }
    }
}
