use super::*;

fn named(account: u32, client: u32, mut call: Observation) -> Observation {
    call.scope.account = format!("account-{account}").as_str().into();
    call.client = format!("client-{client}").as_str().into();
    call
}

#[test]
fn a_flood_neither_evicts_a_bucket_in_use_nor_locks_out_a_later_one() {
    let mut rig = Rig::with_max_series(2_000);
    rig.feed(call(0.0, 100.0, 7.0, Some(600.0)));
    for account in 0..5_000 {
        rig.feed(named(account, 0, Observation { outcome: Outcome::Throttled, ..call(1.0, 100.0, 0.0, None) }));
    }
    rig.feed(Observation { client: "newcomer".into(), ..bare(2.0, Outcome::Throttled) });
    let snapshot = rig.at(2.0);
    assert_eq!((snapshot.rows[0].remaining, throttles(&snapshot)), (Some(7.0), 5_001));
    assert_eq!(snapshot.scopes[0].clients[1].client, "newcomer");

    rig.at(70.0);
    rig.feed(named(9_999, 0, call(71.0, 100.0, 33.0, None)));
    let snapshot = rig.at(71.0);
    assert_eq!((snapshot.rows[0].remaining, throttles(&snapshot)), (Some(7.0), 5_001));
    assert!(snapshot.rows.iter().any(|row| row.remaining == Some(33.0)));
}

#[test]
fn everything_is_given_back_in_the_end() {
    let mut rig = Rig::with_max_series(2_000);
    for index in 0..3_000 {
        rig.feed(named(index % 200, index, Observation { outcome: Outcome::Throttled, ..call(0.0, 9.0, 0.0, None) }));
    }
    let snapshot = [100.0, 2_000.0, 100_000.0, 200_000.0].map(|at| rig.at(at)).into_iter().last().unwrap();
    assert_eq!((snapshot.totals.series, snapshot.scopes.len(), snapshot.totals.grades.len()), (0, 0, 0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 32, ..ProptestConfig::default() })]

    #[test]
    fn counters_sum_to_what_was_sent_within_the_budget(
        steps in prop::collection::vec((0.0..30.0, 0..60u32, 0..60u32, any::<bool>()), 1..400),
    ) {
        let (mut rig, mut at, mut throttled) = (Rig::with_max_series(600), 0.0, 0);
        for (sent, (gap, account, client, is_throttled)) in (1..).zip(steps) {
            at += gap;
            throttled += u64::from(is_throttled);
            let outcome = if is_throttled { Outcome::Throttled } else { Outcome::Ok };
            rig.feed(named(account, client, Observation { outcome, ran_out: Some(0), ..call(at, 9.0, 0.0, None) }));
            let snapshot = rig.at(at);
            prop_assert_eq!((responses(&snapshot), throttles(&snapshot)), (sent, throttled));
            prop_assert_eq!(snapshot.totals.series, rig.0.scopes.within(rig.0.slots()).map(|scope| scope.series()).sum::<usize>());
            prop_assert!(snapshot.totals.series <= 600 + 60 * budget::CLIENT);
        }
    }
}
