use super::*;

#[test]
fn a_slow_response_does_not_replace_a_newer_report() {
    let mut rig = Rig::new();
    rig.feed(Observation { duration: Some(0.5), ..call(10.0, 100.0, 20.0, None) });
    rig.feed(Observation { duration: Some(9.0), ..call(11.0, 100.0, 90.0, None) });
    assert_eq!((rig.row(11.0).remaining, rig.row(11.0).last_seen), (Some(20.0), T + 11.0));
}

#[test]
fn without_a_duration_the_providers_date_orders_reports() {
    let mut rig = Rig::new();
    rig.feed(Observation { date: Some(Wall(T + 10.0)), ..call(10.0, 100.0, 20.0, None) });
    rig.feed(Observation { date: Some(Wall(T + 7.0)), ..call(10.1, 100.0, 90.0, None) });
    assert_eq!(rig.row(11.0).remaining, Some(20.0));
}

#[test]
fn in_a_batch_with_no_times_a_date_outweighs_a_short_duration() {
    let mut rig = Rig::new();
    rig.feed(Observation { date: Some(Wall(T + 7.0)), duration: Some(0.1), ..call(10.0, 100.0, 90.0, None) });
    rig.feed(Observation { date: Some(Wall(T + 10.0)), duration: Some(0.4), ..call(10.0, 100.0, 20.0, None) });
    assert_eq!(rig.row(11.0).remaining, Some(20.0));
}

#[test]
fn an_unknown_api_that_returns_to_an_open_window_has_two_quotas() {
    let mut rig = Rig::new();
    let steps =
        [(0.0, 800.0, 600.0), (1.0, 20.0, 1900.0), (2.0, 799.0, 600.0), (3.0, 19.0, 1900.0), (601.0, 4999.0, 4201.0)];
    for (at, remaining, reset_at) in steps {
        let mut call = windowed(at, remaining, reset_at);
        call.reports[0].limiter = None;
        rig.feed(call);
    }
    assert_eq!(rig.quotas(601.0), [quota("requests", 5000.0, 19.0), quota("requests_alt2", 5000.0, 4999.0)]);
}

#[test]
fn within_a_fixed_window_what_is_left_only_falls() {
    let mut rig = Rig::new();
    for (at, remaining, reset_at, shown) in
        [(0.0, 40.0, 10.0, 40.0), (1.0, 41.0, 10.0, 40.0), (11.0, 4999.0, 3611.0, 4999.0), (12.0, 39.0, 10.0, 4999.0)]
    {
        rig.feed(windowed(at, remaining, reset_at));
        assert_eq!(rig.row(at).remaining, Some(shown));
    }
}

#[test]
fn a_changed_limit_replaces_the_old_one() {
    let mut rig = Rig::new();
    rig.feed(call(0.0, 500.0, 400.0, None));
    rig.feed(call(5.0, 100.0, 90.0, None));
    rig.feed(Observation { duration: Some(4.0), ..call(6.0, 500.0, 399.0, None) });
    assert_eq!(rig.quotas(6.0), [quota("requests", 100.0, 90.0)]);
}

#[test]
fn a_straggler_with_the_old_limit_does_not_keep_the_name() {
    let mut rig = Rig::new();
    for (at, limit) in [(0.0, 500.0), (5.0, 100.0), (6.0, 500.0), (40.0, 100.0), (70.0, 100.0)] {
        rig.feed(call(at, limit, 50.0, None));
    }
    assert_eq!(rig.quotas(71.0), [quota("requests", 100.0, 50.0)]);
}

#[test]
fn limits_that_alternate_are_kept_apart() {
    let mut rig = Rig::new();
    for round in 0..200 {
        let at = f64::from(round) * 2.0;
        rig.feed(call(at, 500.0, 400.0, None));
        rig.feed(call(at + 1.0, 100.0, 10.0, None));
        if round > 0 {
            assert_eq!(rig.quotas(at + 1.0), [quota("requests", 500.0, 400.0), quota("requests_alt2", 100.0, 10.0)]);
        }
    }
}

#[test]
fn windows_that_are_open_at_once_are_different_quotas() {
    let mut rig = Rig::new();
    for (at, remaining, reset_at) in
        [(0.0, 10.0, 100.0), (1.0, 4000.0, 2000.0), (2.0, 9.0, 100.0), (101.0, 4999.0, 3701.0)]
    {
        rig.feed(windowed(at, remaining, reset_at));
    }
    assert_eq!(rig.quotas(101.0), [quota("requests", 5000.0, 4999.0), quota("requests_alt2", 5000.0, 4000.0)]);
}

#[test]
fn a_limit_that_changes_on_every_response_stays_one_gauge() {
    let mut rig = Rig::new();
    for step in (0..100).map(f64::from) {
        rig.feed(call(step, 100.0 + step, 50.0, None));
        assert_eq!(rig.quotas(step), [quota("requests", 100.0 + step, 50.0)]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn the_last_admitted_wins_in_any_order_of_arrival(durations in prop::collection::vec(0.0..40.0, 1..40)) {
        let admitted_each_second = |(index, &duration): (usize, &f64)| {
            Observation { duration: Some(duration), ..call(index as f64 + duration, 100.0, index as f64, None) }
        };
        let mut calls: Vec<_> = durations.iter().enumerate().map(admitted_each_second).collect();
        calls.sort_by(|a, b| a.time.total_cmp(&b.time));
        let mut rig = Rig::new();
        calls.into_iter().for_each(|call| rig.feed(call));
        prop_assert_eq!(rig.row(80.0).remaining, Some((durations.len() - 1) as f64));
    }

    #[test]
    fn no_two_rows_share_their_labels(steps in prop::collection::vec((0.0..70.0, 1..12u8, 0.0..9.0, 0..4u8), 1..150)) {
        let (mut rig, mut at) = (Rig::new(), 0.0);
        for (gap, limit, duration, window) in steps {
            at += gap;
            let mut next = windowed(at, 0.0, (at / 500.0f64).ceil() * 500.0 + f64::from(window) * 100.0);
            next.reports[0].limit = Some(f64::from(limit));
            next.reports[0].limiter = (window > 0).then_some(LimiterKind::FixedWindow);
            rig.feed(Observation { duration: Some(duration), ..next });
            let quotas = rig.quotas(at);
            prop_assert!(!quotas.is_empty() && quotas.len() <= 8, "{quotas:?}");
            prop_assert!(quotas.windows(2).all(|pair| pair[0].0 != pair[1].0), "{quotas:?}");
        }
    }
}

#[test]
fn a_stated_token_bucket_that_acts_as_a_fixed_window_is_one_for_everybody() {
    let mut rig = Rig::new();
    for second in 0..150_u32 {
        let mut call =
            call(second.into(), 100.0, f64::from(99 - second % 60), Some(f64::from(60 - second % 60) - 0.25));
        (call.reports[0].limiter, call.reports[0].window) = (Some(LimiterKind::TokenBucket), Some(60.0));
        rig.feed(Observation { duration: Some(0.1), ..call });
    }
    assert_eq!((rig.row(150.0).limiter, rig.row(150.0).window), (Some(LimiterKind::FixedWindow), Some(60.0)));
    let (cautious, _) = rig.0.scopes[0].quotas[0].worst_case().unwrap();
    assert_eq!((cautious.limit.kind, cautious.limit.window), (LimiterKind::FixedWindow, 60.0));
}
