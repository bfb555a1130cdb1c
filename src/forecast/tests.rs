use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::history::{CAPACITY, History, Span};
use super::*;
use crate::model::Reset;

const START: f64 = 1.8e9;

fn drain(remaining: f64) -> Report {
    Report { unit: Unit::Requests, limit: Some(1000.0), remaining: Some(remaining), ..Report::default() }
}

fn call(second: f64) -> Observation {
    Observation { time: START + second, ..Observation::default() }
}

#[test]
fn a_forecast_is_small_and_a_busy_one_about_two_kilobytes() {
    assert!(size_of::<Forecaster>() <= 112);
    assert!(size_of::<Watch>() + CAPACITY * size_of::<Span>() <= 2400, "{}", size_of::<Watch>());
}

#[test]
fn a_sender_that_batches_does_not_make_the_warning_flap() {
    let (mut forecaster, settings) = (Forecaster::default(), Forecast::default());
    let remaining = |second: u32| 1000.0 - 12.0 * f64::from(second.saturating_sub(60));
    for now in 1..140 {
        for second in (now.max(10) - 10..now).filter(|_| now % 10 == 0) {
            forecaster.observe(&drain(remaining(second)), &call(second.into()), false);
        }
        forecaster.tick(START + f64::from(now), &settings);
        assert!(now < 100 || forecaster.is_warning(), "at {now}");
        assert!(now > 60 || !forecaster.is_warning(), "at {now}");
    }
}

#[test]
fn a_backlog_that_ended_a_while_ago_is_no_warning() {
    let (mut forecaster, settings) = (Forecaster::default(), Forecast::default());
    for second in 0..20 {
        forecaster.observe(&drain(1000.0 - 30.0 * f64::from(second)), &call(second.into()), false);
    }
    assert_eq!(forecaster.total_spent(), 570.0);
    forecaster.tick(START + 60.0, &settings);
    assert!(!forecaster.outlook(START + 60.0, &settings).predicted);
}

#[test]
fn a_first_volley_is_a_warning_only_if_it_takes_much_of_the_bucket() {
    for (each, expected) in [(1.0, false), (80.0, true)] {
        let mut forecaster = Forecaster::default();
        for count in 0..10 {
            forecaster.observe(&drain(1000.0 - each * f64::from(count)), &call(0.0), false);
        }
        assert_eq!(forecaster.outlook(START, &Forecast::default()).predicted, expected);
    }
}

fn any_amount() -> impl Strategy<Value = f64> {
    prop_oneof![4 => (0..100).prop_map(f64::from), 1 => select(vec![0.0, 1e-300, 1e-3, 1e6, 1e15, 1e300])]
}

prop_compose! {
    fn any_report()(
        limit in weighted(0.8, prop_oneof![8 => Just(100.0), 1 => any_amount()]),
        remaining in weighted(0.95, any_amount()),
        after in weighted(0.6, any_amount()),
        is_instant: bool,
    ) -> Report {
        let reset = after.map(|after| Reset { after: after.min(1e8), at: 0.0, is_instant });
        Report { limit: limit.filter(|&limit| limit > 0.0), remaining, reset, ..Report::default() }
    }
}

prop_compose! {
    /// Its time is the gap since the call before.
    fn any_call()(
        time in select(vec![-70.0, -2.0, 0.0, 0.001, 0.3, 1.0, 1.0, 1.0, 7.0, 500.0, 1e6]),
        duration in weighted(0.5, select(vec![0.0, 0.2, 40.0])),
        outcome in prop_oneof![20 => Just(Outcome::Ok), 1 => Just(Outcome::Throttled)],
        tokens in weighted(0.5, any_amount()),
    ) -> Observation {
        Observation { time, duration, outcome, usage: crate::model::Usage { tokens, ..Default::default() }, ..Observation::default() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn any_reports_give_a_finite_and_consistent_outlook(
        steps in prop::collection::vec((any_report(), any_call()), 1..120),
        window in weighted(0.6, select(vec![1e-3, 1.0, 60.0, 86400.0])),
        limiter in weighted(0.6, select(vec![LimiterKind::TokenBucket, LimiterKind::FixedWindow, LimiterKind::SlidingLog])),
        unit in select(vec![Unit::Requests, Unit::Tokens, Unit::Other]),
    ) {
        let (mut forecaster, settings) = (Forecaster::default(), Forecast::default());
        let (mut time, mut now, mut spent) = (START, START, 0.0);
        for (report, call) in steps {
            time += call.time;
            now = time.max(now);
            let reset = report.reset.map(|reset| Reset { at: time + reset.after, ..reset });
            forecaster.observe(&Report { window, limiter, unit, reset, ..report }, &Observation { time, ..call }, false);
            forecaster.tick(now, &settings);
            let outlook = forecaster.outlook(now, &settings);
            let figures = [outlook.shadow_used, outlook.utilization, outlook.eta, forecaster.window()];
            prop_assert!(figures.iter().flatten().all(|figure| figure.is_finite() && *figure >= 0.0), "{figures:?}");
            prop_assert_eq!(outlook.predicted, outlook.eta.is_some_and(|eta| eta <= 60.0));
            prop_assert!(forecaster.total_spent().is_finite() && forecaster.total_spent() >= spent);
            spent = forecaster.total_spent();
        }
    }

    #[test]
    fn history_stays_bounded_and_loses_nothing_within_its_reach(
        spans in prop::collection::vec((1..50_u8, 0..100_u8), 1..600),
        detailed in select(vec![0.0, 66.0, 4000.0]),
    ) {
        let mut history = History::default();
        for &(seconds, spent) in &spans {
            history.push(Span { seconds: seconds.into(), spent: spent.into(), ..Span::default() }, detailed, 1e6);
        }
        prop_assert!(history.spans().len() <= CAPACITY);
        prop_assert_eq!(history.between(0.0, 1e6).spent, spans.iter().map(|span| f32::from(span.1)).sum::<f32>());
    }
}
