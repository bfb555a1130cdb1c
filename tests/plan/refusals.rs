//! Refused calls that do not say what they would have cost.

use crate::provider::{Call, Kind, Ledger, peak, play, traffic, without_tokens};
use crate::{assert_near, number, tokens};

/// A steady service, one in twenty of whose calls is six times as large. Those are the ones that a low bucket refuses.
fn uneven(seed: u32) -> Vec<Call> {
    let mut calls = traffic("web", 1_000.0, 1_800.0 + f64::from(seed), |_| 2.0);
    calls.iter_mut().step_by(20).for_each(|call| call.tokens *= 6.0);
    calls
}

#[test]
fn a_refused_call_counts_as_larger_than_what_was_left() {
    for seed in 0..6 {
        let calls = uneven(seed);
        let captures = play(&calls, Kind::SlidingLog, 2_000.0, (0.8 * peak(&calls)).round());
        for captures in [captures.clone(), without_tokens(captures)] {
            let bucket = tokens(&captures, "");
            assert_near(&bucket["peak"], peak(&calls), 0.12 * peak(&calls));
            assert_eq!(Ledger::new(Kind::SlidingLog, number(&bucket["needed_limit"])).refused_share(&calls), 0.0);
        }
    }
}

#[test]
fn calls_that_another_limit_refused_count_as_usual_ones_beside_a_low_bucket() {
    let calls = traffic("web", 1_000.0, 1_800.0, |_| 8.0);
    let is_refused = |index: usize| index.is_multiple_of(10);
    let served: Vec<_> = calls.iter().enumerate().filter(|(at, _)| !is_refused(*at)).map(|(_, call)| *call).collect();
    let mut answers = play(&served, Kind::SlidingLog, 5_000.0, (1.1 * peak(&served)).round()).into_iter().peekable();
    let captures = (0..calls.len()).filter_map(|index| {
        if !is_refused(index) {
            return answers.next();
        }
        let mut refusal = answers.peek()?.clone();
        (refusal["status"], refusal["tokens"]) = (429.into(), ().into());
        Some(refusal)
    });
    assert_near(&tokens(&captures.collect::<Vec<_>>(), "")["peak"], peak(&calls), 0.05 * peak(&calls));
}
