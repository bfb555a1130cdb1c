use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::estimate::estimate;
use super::{Calls, Count, HOUR, Samples, Spent, Summary, Terms};
use crate::model::{LimiterKind, Steady, Unit};
use crate::quota::refused_units;

const KINDS: [LimiterKind; 3] = [LimiterKind::TokenBucket, LimiterKind::FixedWindow, LimiterKind::SlidingLog];

fn terms(window: u32, limiter: LimiterKind) -> Terms {
    let (limit, window) = (Some(10_000.0), Some(window.into()));
    Terms { unit: Unit::Tokens, limit, window, limiter: Some(limiter), ..Terms::default() }
}

/// The summaries of three hours, merged.
fn summarize(mut samples: Samples, terms: &Terms) -> Summary {
    samples.compact(terms.step());
    let mut all = Summary::default();
    (0..3)
        .filter_map(|hour| Summary::new(&samples, terms, hour * HOUR..(hour + 1) * HOUR))
        .for_each(|hour| all.merge(&hour));
    all
}

fn count() -> impl Strategy<Value = Count> {
    let units = prop_oneof![0..5_000_u64, Just(u64::MAX)];
    (0..4_u32, 0..4_u32, units).prop_map(|(calls, priced, units)| Count {
        calls,
        priced,
        units: units * u64::from(priced > 0),
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn the_needed_limit_refuses_nothing_and_no_unit_or_peak_is_lost(
        mut calls in prop::collection::vec((3_400.0..3_800.0, 1..5_000_u64, 0..40_u8), 1..200),
        window in prop::sample::select(vec![1, 10, 60, 600]),
        kind in prop::sample::select(KINDS.to_vec()),
    ) {
        calls.sort_by(|a, b| f64::total_cmp(&a.0, &b.0));
        let mut samples = Samples::default();
        for &(at, units, client) in &calls {
            let served = Calls { at: at as u32, served: Count { calls: 1, priced: 1, units }, ..Calls::default() };
            samples.clients.entry(client.to_string().as_str().into()).or_default().push(served);
        }
        let terms = terms(window, kind);
        let all = summarize(samples, &terms);
        let demand = calls.iter().map(|&(at, units, _)| (Steady(at), units as f64));
        prop_assert_eq!(refused_units(terms.limit_of(all.needed_limit).unwrap(), demand.clone()), 0.0);
        prop_assert_eq!(all.total, demand.map(|(_, units)| units).sum::<f64>());
        let step = |at: f64| at as u32 / terms.step() * terms.step();
        let ending = |end: u32| calls.iter().filter(move |call| (step(call.0)..step(call.0) + window).contains(&end));
        let peak = calls.iter().map(|call| ending(step(call.0)).map(|call| call.1).sum::<u64>()).max().unwrap();
        prop_assert_eq!(all.peak, peak as f64);
    }

    #[test]
    fn any_samples_give_amounts_that_are_numbers(
        calls in prop::collection::vec((0..300_u32, 0..3_u8, count(), count(), 0..3_u32, 0..9_000_u64), 0..60),
        spent in prop::collection::vec((0..300_u32, prop_oneof![0.0..5_000.0_f32, Just(1e18)]), 0..60),
        kind in prop::sample::select(KINDS.to_vec()),
    ) {
        let spent = spent.into_iter().map(|(at, units)| Spent { at, units, used: Some(units) }).collect();
        let mut samples = Samples { spent, ..Samples::default() };
        for (at, client, served, refused, retries, left) in calls {
            samples.clients.entry(client.to_string().as_str().into()).or_default().push(Calls { at, served, retries, refused, left });
        }
        samples.compact(1);
        let is_amount = |value: f64| (0.0..f64::INFINITY).contains(&value);
        for step in estimate(&samples, &terms(60, kind)).steps {
            prop_assert!(is_amount(step.units) && is_amount(step.variance), "{step:?}");
        }
        prop_assert!(is_amount(summarize(samples, &terms(60, kind)).needed_limit));
    }
}
