use super::*;

#[test]
fn the_reset_counts_down_and_stops_at_zero() {
    let mut rig = Rig::new();
    rig.feed(call(0.0, 100.0, 10.0, Some(30.0)));
    assert_eq!(rig.row(12.5).reset_after, Some(17.5));
    assert_eq!((rig.row(45.0).reset_after, rig.row(45.0).reset_at), (Some(0.0), Some(T + 30.0)));
}

#[test]
fn a_silent_bucket_refills_after_its_reset_and_leaves_15_minutes_later() {
    for (reset, window, refills) in
        [(Some(5.0), None, 60.0), (Some(300.0), None, 300.0), (None, Some(600.0), 600.0), (None, None, 60.0)]
    {
        let mut rig = Rig::new();
        let mut low = call(0.0, 100.0, 10.0, reset);
        low.reports[0].window = window;
        rig.feed(low);
        assert_eq!(rig.row(refills - 1.0).headroom, Some(0.1));
        let row = rig.row(refills + 1.0);
        assert_eq!((row.headroom, row.headroom_min, row.remaining), (Some(1.0), Some(1.0), Some(10.0)));
        assert_eq!(rig.at(refills + 899.0).rows.len(), 1);
        let later = rig.at(refills + 901.0);
        assert_eq!((later.rows.len(), responses(&later)), (0, 1));
    }
}

#[test]
fn refusals_and_a_pending_retry_after_keep_a_bucket_low() {
    let mut rig = Rig::new();
    rig.feed(call(0.0, 100.0, 0.0, Some(5.0)));
    rig.feed(bare(50.0, Outcome::Throttled));
    assert_eq!(rig.row(100.0).headroom, Some(0.0));
    rig.feed(Observation { retry_after: Some(3000.0), ..bare(100.0, Outcome::Throttled) });
    assert_eq!(rig.row(3099.0).headroom, Some(0.0));
    assert_eq!(rig.row(3161.0).headroom, Some(1.0));
}

#[test]
fn a_retry_after_on_a_success_holds_nothing() {
    let mut rig = Rig::new();
    rig.feed(Observation { retry_after: Some(3000.0), ..call(0.0, 100.0, 0.0, Some(5.0)) });
    assert_eq!(rig.row(61.0).headroom, Some(1.0));
    assert_eq!(rig.at(61.0).scopes[0].refusals, []);
}

#[test]
fn a_dip_is_seen_for_a_minute_however_often_it_is_read() {
    let mut rig = Rig::new();
    for (at, remaining) in [(0.0, 90.0), (1.2, 5.0), (1.4, 80.0), (30.0, 40.0), (55.0, 95.0)] {
        rig.feed(call(at, 100.0, remaining, None));
    }
    let lows = [56.0, 56.0, 61.0, 62.0, 91.0].map(|at| rig.row(at).headroom_min.unwrap());
    assert_eq!(lows, [0.05, 0.05, 0.05, 0.4, 0.95]);
}

#[test]
fn a_backlog_shows_but_holds_no_alert_open() {
    let mut rig = Rig::new();
    rig.feed_at(86400.0, call(0.0, 100.0, 3.0, Some(30.0)));
    let row = rig.row(86401.0);
    assert_eq!((row.remaining, row.headroom, row.last_seen), (Some(3.0), Some(1.0), T));
    assert_eq!(rig.at(86400.0 + 901.0).rows, []);
}

#[test]
fn traffic_that_is_always_late_is_not_silent_until_it_stops() {
    let mut rig = Rig::new();
    for at in (0..10).map(f64::from) {
        rig.feed_at(at + 300.0, call(at, 100.0, 3.0, Some(30.0)));
    }
    assert_eq!([368.0, 370.0].map(|at| rig.row(at).headroom), [Some(0.03), Some(1.0)]);
}

#[test]
fn a_time_in_the_future_does_not_freeze_a_bucket() {
    let mut rig = Rig::new();
    rig.feed_at(0.0, call(1e8, 100.0, 90.0, Some(30.0)));
    assert_eq!((rig.row(0.0).last_seen, rig.row(0.0).reset_after), (T, Some(30.0)));
    rig.feed(call(1.0, 100.0, 20.0, Some(30.0)));
    assert_eq!(rig.row(1.0).remaining, Some(20.0));
}

#[test]
fn a_sender_whose_clock_is_behind_is_placed_by_the_providers_date() {
    let mut rig = Rig::new();
    rig.feed(call(0.0, 100.0, 90.0, Some(30.0)));
    let behind = call(10.0 - 3600.0, 100.0, 20.0, Some(30.0));
    rig.feed_at(10.0, Observation { date: Some(Wall(T + 10.0)), clock_skew: Some(-3600.0), ..behind });
    let row = rig.row(10.0);
    assert_eq!((row.remaining, row.headroom, row.reset_after), (Some(20.0), Some(0.2), Some(30.0)));
    assert_eq!(rig.at(10.0).scopes[0].clock_skew, Some(-3600.0));
}

#[test]
fn a_step_in_the_wall_clock_moves_only_timestamps() {
    for step in [-86400.0, 86400.0] {
        let mut rig = Rig::new();
        rig.feed(call(0.0, 100.0, 10.0, Some(30.0)));
        let now = Now { steady: Steady(T + 10.0), wall: Wall(T + 10.0 + step) };
        rig.0.tick(rig.0.slots(), now);
        let row = &rig.0.snapshot(now).rows[0];
        assert_eq!((row.headroom, row.reset_after, row.reset_at), (Some(0.1), Some(20.0), Some(T + 30.0 + step)));
        rig.0.apply(&mut call(10.0 + step, 100.0, 7.0, Some(20.0)), now);
        let row = &rig.0.snapshot(now).rows[0];
        assert_eq!((row.remaining, row.reset_after), (Some(7.0), Some(20.0)));
    }
}
