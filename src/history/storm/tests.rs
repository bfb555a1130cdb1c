use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{Observation, Outcome, Report, Reset, ScopeId, Unit, Usage, Wall};
use crate::replay::Review;

fn amount() -> impl Strategy<Value = f64> {
    prop_oneof![6 => 0.0..200.0, 2 => Just(0.0), 1 => Just(1e-9), 1 => Just(1e300)]
}

fn report() -> impl Strategy<Value = Report> {
    let limits = prop::option::of(prop::sample::select(vec![0.5, 100.0, 200.0, 1e300]));
    let windows = prop::option::of(prop::sample::select(vec![1e-3, 60.0, 86_400.0, 1e300]));
    (any::<bool>(), limits, prop::option::of(amount()), windows).prop_map(|(counts_calls, limit, remaining, window)| {
        let (bucket, unit) = if counts_calls { ("requests", Unit::Requests) } else { ("tokens", Unit::Tokens) };
        Report { bucket: bucket.into(), unit, limit, remaining, window, ..Report::default() }
    })
}

prop_compose! {
    /// Its time is the step from the call before, which may be backwards.
    fn call()(
        time in prop_oneof![8 => 0.0..3.0, 2 => -100.0..100.0, 1 => -1_500.0..1_500.0],
        outcome in prop::sample::select(vec![Outcome::Ok, Outcome::Ok, Outcome::Throttled, Outcome::QuotaExhausted, Outcome::Error]),
        [account, model, client] in prop::array::uniform3(prop::sample::select(vec!["a", "a", "b"])),
        [tokens, retry_after, reset] in prop::array::uniform3(prop::option::of(amount())),
        retry_count in prop::option::of(prop::sample::select(vec![0, 1, 2, u32::MAX])),
        report in prop::option::of(report()),
    ) -> Observation {
        let reset = reset.map(|after| Reset { after, at: Wall(time + after), is_instant: false });
        Observation {
            scope: ScopeId { provider: "p".into(), account: account.into(), model: model.into() },
            client: client.into(),
            time: Wall(time),
            outcome,
            retry_after,
            retry_count,
            usage: Usage { tokens, ..Usage::default() },
            ran_out: (report.is_some() && outcome == Outcome::Throttled).then_some(0),
            reports: report.into_iter().map(|report| Report { reset, ..report }).collect(),
            ..Observation::default()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// A summary that could not be read back would have the whole history set aside as damaged.
    #[test]
    fn any_calls_give_storms_that_hold_each_refusal_once_and_can_be_stored(calls in prop::collection::vec(call(), 1..80)) {
        let mut review = Review::new(Default::default(), Query { timelines: 20, ..Query::default() });
        let mut time = 1.8e9;
        for call in &calls {
            let mut call = call.clone();
            time += call.time.0;
            call.shift(time - call.time.0);
            review.feed(&mut call);
        }
        let listing = review.finish();
        prop_assert_eq!(listing.refused, calls.iter().filter(|call| call.outcome.is_refusal()).count() as u64);
        for storm in &listing.storms {
            // A storm lists the clients of its leading model alone. Those of the others are in their own findings.
            let findings = if storm.findings.is_empty() { std::slice::from_ref(storm) } else { &storm.findings };
            let by_clients = |storm: &Storm| storm.clients.iter().map(|part| part.refused).sum::<u64>();
            for finding in findings {
                prop_assert_eq!(by_clients(finding), finding.refused);
            }
            let in_findings: u64 = findings.iter().map(|finding| finding.refused).sum();
            prop_assert!(in_findings == storm.refused || findings.len() == analysis::MAX_FINDINGS);
            prop_assert!((findings[0].refused..=storm.refused).contains(&by_clients(storm)));
            prop_assert!(storm.clients.iter().all(|part| (0.0..=1.0).contains(&part.share)));
            let overlaps = |other: &&Storm| other.account == storm.account && other.start <= storm.end && other.end >= storm.start;
            prop_assert_eq!(listing.storms.iter().filter(overlaps).count(), 1);
        }
        let json = serde_json::to_string(&listing).unwrap();
        prop_assert!(!json.contains("null"), "{}", json);
        prop_assert_eq!(serde_json::from_str::<Listing>(&json).unwrap().storms.len(), listing.storms.len());
        let report = markdown::report(&listing, "here");
        prop_assert!(!report.contains("NaN") && !report.contains("inf×"), "{}", report);
    }
}
