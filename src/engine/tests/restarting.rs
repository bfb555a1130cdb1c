use super::*;

fn restarted(rig: &Rig, has_learned: bool, stops: f64, starts: f64) -> Rig {
    let (mut next, now) = (Rig::new(), Now::at(T + stops));
    for slot in rig.0.slots() {
        let saved = if has_learned { rig.0.save_scope_with_learned(slot, now) } else { rig.0.save_scope(slot, now) };
        saved.into_iter().for_each(|saved| next.0.restore_scope(&saved, Now::at(T + starts)));
    }
    next
}

#[test]
fn a_pending_retry_after_keeps_its_bucket_throttled() {
    for has_learned in [true, false] {
        let mut rig = Rig::new();
        rig.feed(call(0.0, 100.0, 1.0, None));
        let refused =
            Observation { outcome: Outcome::Throttled, retry_after: Some(1800.0), ..call(1.0, 100.0, 0.0, None) };
        rig.feed(Observation { ran_out: Some(0), ..refused });
        let row = restarted(&rig, has_learned, 30.0, 120.0).row(120.0);
        assert_eq!((row.is_throttled(), row.retry_at, row.headroom), (true, Some(T + 1801.0), Some(0.0)));
    }
}

#[test]
fn the_forecast_and_the_spenders_go_on_as_if_nothing_had_happened() {
    let drain = |second: u32| Observation {
        client: "batch".into(),
        ..call(second.into(), 1000.0, 1000.0 - 20.0 * f64::from(second), None)
    };
    let mut rig = Rig::new();
    for second in 0..20 {
        rig.feed(drain(second));
        rig.at(second.into());
    }
    let mut after = restarted(&rig, true, 19.0, 19.5);
    assert!(rig.row(20.0).throttle_predicted);
    assert_eq!(after.row(20.0), rig.row(20.0));
    assert_eq!(after.0.totals().series, after.0.scopes[0].series());
}

#[test]
fn what_another_version_learned_is_left_aside() {
    let mut rig = Rig::new();
    (0..3).for_each(|second| rig.feed(call(second.into(), 100.0, 50.0, None)));
    let mut saved = rig.0.save_scope_with_learned(0, Now::at(T + 3.0)).unwrap();
    saved.learned[1] = b'9';
    let mut next = Rig::new();
    next.0.restore_scope(&saved, Now::at(T + 4.0));
    assert_eq!((next.row(4.0).remaining, next.0.scopes[0].quotas[0].shadow().is_some()), (Some(50.0), false));
}
