use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Label, LimiterKind, Observation, Outcome, Report, Reset, Unit, Wall};
use crate::quota::QuotaSet;

const START: f64 = 1.8e9;

/// One quota and its forecast, driven as the engine drives them.
#[derive(Default)]
struct Watched {
    quotas: QuotaSet,
    forecaster: Forecaster,
}

impl Watched {
    /// The call reaches the agent at `now`.
    fn observe(&mut self, report: Report, call: Observation, now: f64) {
        let call = Observation { reports: [report].into_iter().collect(), charge: call.usage, ..call };
        let call = Call::new(&call, Steady(call.time.0));
        let observed = self.quotas.observe(&call, (&Label::default(), 1), Steady(now), |count| count == 0);
        if let Some(span) = self.quotas.get_mut(0).take_closed_span(false) {
            self.forecaster.review(&self.quotas[0], Some(span), call.received, 60.0);
        }
        observed.suspects.iter().for_each(|&index| self.forecaster.refused(&self.quotas[index], &call));
    }

    fn tick(&mut self, now: f64) {
        if !self.quotas.is_empty() {
            let span = self.quotas.get_mut(0).take_closed_span(true);
            self.forecaster.review(&self.quotas[0], span, Steady(now), 60.0);
        }
    }

    fn outlook(&self, now: f64) -> Outlook {
        self.forecaster.outlook(&self.quotas[0], Steady(now), &Forecast::default())
    }
}

fn drain(remaining: f64) -> Report {
    Report { unit: Unit::Requests, limit: Some(1000.0), remaining: Some(remaining), ..Report::default() }
}

fn call(second: f64) -> Observation {
    Observation { time: Wall(START + second), ..Observation::default() }
}

#[test]
fn a_sender_that_batches_does_not_make_the_warning_flap() {
    let mut watched = Watched::default();
    let remaining = |second: u32| 1000.0 - 12.0 * f64::from(second.saturating_sub(60));
    for now in 1..140 {
        for second in (now.max(10) - 10..now).filter(|_| now % 10 == 0) {
            watched.observe(drain(remaining(second)), call(second.into()), START + f64::from(now));
        }
        watched.tick(START + f64::from(now));
        assert!(now < 100 || watched.forecaster.is_warning(), "at {now}");
        assert!(now > 60 || !watched.forecaster.is_warning(), "at {now}");
    }
}

#[test]
fn a_backlog_that_ended_a_while_ago_is_no_warning() {
    let mut watched = Watched::default();
    for second in 0..20 {
        watched.observe(drain(1000.0 - 30.0 * f64::from(second)), call(second.into()), START + 60.0);
    }
    assert_eq!(watched.quotas[0].total_spent(), 570.0);
    watched.tick(START + 60.0);
    assert!(!watched.outlook(START + 60.0).predicted);
}

#[test]
fn a_first_volley_is_a_warning_only_if_it_takes_much_of_the_bucket() {
    for (each, expected) in [(1.0, false), (80.0, true)] {
        let mut watched = Watched::default();
        for count in 0..10 {
            watched.observe(drain(1000.0 - each * f64::from(count)), call(0.0), START);
        }
        assert_eq!(watched.outlook(START).predicted, expected);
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
        let reset = after.map(|after| Reset { after: after.min(1e8), at: Wall(0.0), is_instant });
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
        Observation { time: Wall(time), duration, outcome, usage: crate::model::Usage { tokens, ..Default::default() }, ..Observation::default() }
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
        let mut watched = Watched::default();
        let (mut time, mut now, mut spent) = (START, START, 0.0);
        for (report, call) in steps {
            time += call.time.0;
            now = time.max(now);
            let reset = report.reset.map(|reset| Reset { at: Wall(time + reset.after), ..reset });
            watched.observe(Report { window, limiter, unit, reset, ..report }, Observation { time: Wall(time), ..call }, now);
            watched.tick(now);
            let outlook = watched.outlook(now);
            let figures = [watched.quotas[0].spent_in_window(Steady(now)), outlook.utilization, outlook.eta, watched.quotas[0].window()];
            prop_assert!(figures.iter().flatten().all(|figure| figure.is_finite() && *figure >= 0.0), "{figures:?}");
            prop_assert!(outlook.probability.is_none_or(|chance| (0.0..=1.0).contains(&chance)), "{outlook:?}");
            prop_assert_eq!(outlook.predicted, outlook.eta.is_some_and(|eta| eta <= 60.0));
            prop_assert!(watched.quotas[0].total_spent().is_finite() && watched.quotas[0].total_spent() >= spent);
            spent = watched.quotas[0].total_spent();
        }
    }
}
