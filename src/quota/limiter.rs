//! A running limiter of any kind. Declared limits, the pacer and replays of recorded demand all run this one.

use serde::{Deserialize, Serialize};

use super::kinds::{Refill, State, Terms, with_kind};
use super::limit::{EPSILON, Level, Limit};
use crate::model::Steady;

/// Its time never goes back, but it may be told of calls that were made earlier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limiter {
    terms: Terms,
    state: State,
}

impl Limiter {
    /// Nothing has been spent. It works as the provider's own does.
    pub fn new(limit: Limit) -> Self {
        Self::with_transit(limit, 0.0)
    }

    /// For calls that may take up to `transit` seconds to reach the provider. Capacity is never given back early.
    pub fn with_transit(limit: Limit, transit: f64) -> Self {
        Self { terms: Terms { limit, transit, now: Steady::LONG_AGO }, state: State::new(limit.kind) }
    }

    pub fn limit(&self) -> Limit {
        self.terms.limit
    }

    /// What has been spent still counts, unless the kind changes.
    pub fn set_limit(&mut self, limit: Limit) {
        if limit.kind != self.terms.limit.kind {
            self.state = State::new(limit.kind);
        }
        self.terms.limit = limit;
    }

    pub fn advance(&mut self, to: Steady) {
        if to > self.terms.now {
            with_kind!(&mut self.state, kind => kind.advance(&self.terms, to));
            self.terms.now = to;
        }
    }

    /// As of the latest time that it was given.
    pub fn used(&self) -> f64 {
        with_kind!(&self.state, kind => kind.used())
    }

    /// When what is still used was spent, for a kind that remembers.
    pub fn entries(&self) -> impl Iterator<Item = (Steady, f64)> {
        with_kind!(&self.state, kind => kind.entries()).into_iter()
    }

    /// Negative if more was spent than fitted.
    pub fn left(&self) -> f64 {
        self.terms.limit.size - self.used()
    }

    /// Spends whether or not there is room.
    pub fn spend(&mut self, at: Steady, units: f64) {
        self.advance(at);
        if units > 0.0 {
            with_kind!(&mut self.state, kind => kind.spend(&self.terms, at, units));
        }
    }

    /// Spends if there is room, as a provider does, and says whether there was.
    pub fn try_spend(&mut self, at: Steady, units: f64) -> bool {
        self.advance(at);
        let fits = units <= self.left() + EPSILON;
        if fits {
            self.spend(at, units);
        }
        fits
    }

    /// Takes back what was spent at `at`, unless it has come back already.
    pub fn refund(&mut self, at: Steady, units: f64) {
        with_kind!(&mut self.state, kind => kind.refund(&self.terms, at, units));
    }

    /// The call that spent `units` at `at` has ended.
    pub fn end_call(&mut self, at: Steady, units: f64) {
        with_kind!(&mut self.state, kind => kind.end_call(&self.terms, at, units));
    }

    /// Agrees with a provider's report, and goes back to its time.
    pub fn correct(&mut self, level: &Level) {
        self.terms.now = level.at;
        with_kind!(&mut self.state, kind => kind.correct(&self.terms, level));
    }

    /// The earliest, from `now` on, that `units` fit if nothing else is spent.
    pub fn ready_at(&mut self, now: Steady, units: f64) -> Steady {
        self.ready_after(now, 0.0, units)
    }

    /// The same, once `ahead` has been spent first. Exact if nothing is ahead, and otherwise never too late.
    pub fn ready_after(&mut self, now: Steady, ahead: f64, units: f64) -> Steady {
        self.advance(now);
        if ahead + units <= self.left() + EPSILON {
            now
        } else if units > self.terms.limit.size {
            Steady::NEVER
        } else {
            with_kind!(&self.state, kind => kind.ready_at(&self.terms, ahead, units))
        }
    }

    /// When all that has been spent is back.
    pub fn full_at(&self) -> Steady {
        with_kind!(&self.state, kind => kind.full_at(&self.terms))
    }

    /// What must be left now for `demand`, a function of seconds from now, to be served throughout the next window.
    pub fn reserve_for(&self, demand: &dyn Fn(f64) -> f64) -> f64 {
        with_kind!(&self.state, kind => kind.shortfall(&self.terms, demand))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::model::LimiterKind::{FixedWindow, SlidingLog, TokenBucket};
    use crate::quota::demand::{needed_size, refused_units};

    fn any_limit() -> impl Strategy<Value = Limit> {
        let kinds = prop::sample::select(&[TokenBucket, FixedWindow, SlidingLog][..]);
        (kinds, 10.0..200.0, 1.0..30.0, prop::option::of(0.0..9.0)).prop_map(|(kind, size, window, offset)| Limit {
            kind,
            size,
            window,
            offset,
        })
    }

    /// Times and units.
    fn any_calls() -> impl Strategy<Value = Vec<(Steady, f64)>> {
        prop::collection::vec((prop_oneof![Just(0.0), 0.0..4.0], 1.0..10.0), 1..200).prop_map(|calls| {
            let mut at = Steady(1.8e9);
            calls
                .into_iter()
                .map(|(gap, units): (f64, f64)| {
                    (
                        {
                            at += gap;
                            at
                        },
                        units,
                    )
                })
                .collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_call_fits_when_it_is_ready_and_no_sooner(limit in any_limit(), calls in any_calls()) {
            let (mut limiter, mut now) = (Limiter::new(limit), Steady::LONG_AGO);
            for (at, units) in calls {
                now = now.max(at);
                let ready = limiter.ready_at(now, units);
                prop_assert!(ready == now || !limiter.clone().try_spend((ready - 0.01).max(now), units));
                now = ready + 1e-4;
                prop_assert!(limiter.try_spend(now, units));
            }
            let full_at = limiter.full_at();
            prop_assert!(full_at <= now + limit.window + 1e-3 && limiter.try_spend(full_at + 1e-3, limit.size));
        }

        #[test]
        fn calls_that_fit_a_sliding_log_fit_every_kind_though_they_arrive_late(
            limit in any_limit(),
            calls in any_calls(),
            seed: u64,
        ) {
            let mut paced = Limiter::with_transit(Limit { kind: SlidingLog, ..limit }, 0.2);
            let mut random = fastrand::Rng::with_seed(seed);
            let granted = calls.into_iter().filter(|&(at, units)| paced.try_spend(at, units));
            let mut arrivals: Vec<_> = granted.map(|(at, units)| (at + 0.1 * random.f64(), units)).collect();
            arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));
            prop_assert_eq!(refused_units(limit, arrivals.into_iter()), 0.0);
        }

        #[test]
        fn the_needed_size_refuses_nothing_and_a_smaller_one_does(limit in any_limit(), calls in any_calls()) {
            let size = needed_size(limit, calls.iter().copied());
            prop_assert_eq!(refused_units(Limit { size, ..limit }, calls.iter().copied()), 0.0);
            prop_assert!(refused_units(Limit { size: size - 2.0, ..limit }, calls.iter().copied()) > 0.0 || size <= 2.0, "{size}");
        }
    }
}
