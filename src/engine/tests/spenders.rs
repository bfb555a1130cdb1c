//! Who is spending a bucket now, against a token bucket whose ledger is the truth.

use super::*;

/// Each client makes calls of a size, at a rate, from a second on. A client with no name sends no captures.
fn rows_of(clients: &[(Option<&str>, f64, f64, f64)], says_tokens: bool, seconds: f64) -> Row {
    let (mut rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    let (limit, mut used) = (600e3, 0.0_f64);
    for step in 1..=(seconds * 50.0) as u32 {
        let at = f64::from(step) / 50.0;
        used = (used - limit / 60.0 / 50.0).max(0.0);
        for &(client, tokens, rate, from) in clients {
            if at < from || random.f64() >= rate / 50.0 {
                continue;
            }
            used += tokens;
            let Some(client) = client else { continue };
            let mut call = call(at, limit, limit - used, Some(used / limit * 60.0));
            let report = &mut call.reports[0];
            (report.unit, report.limiter, report.window) = (Unit::Tokens, Some(LimiterKind::TokenBucket), Some(60.0));
            let charge = Usage { tokens: says_tokens.then_some(tokens), ..Usage::default() };
            rig.feed(Observation { client: client.into(), duration: Some(0.0), charge, ..call });
        }
        if step % 50 == 0 {
            rig.at(at);
        }
    }
    rig.row(seconds)
}

#[track_caller]
fn assert_spenders(row: &Row, expected: &[(&str, f64, bool)]) {
    let is_near = |(spender, (client, share, rising)): (&Spender, &(&str, f64, bool))| {
        spender.client == *client && (spender.share - share).abs() < 0.08 && spender.rising == *rising
    };
    assert!(
        row.spenders.len() == expected.len() && row.spenders.iter().zip(expected).all(is_near),
        "{:?}",
        row.spenders
    );
}

#[test]
fn shares_are_of_units_spent_whether_captures_say_them_or_only_the_level_does() {
    for says_tokens in [true, false] {
        let row = rows_of(&[(Some("web"), 100.0, 20.0, 0.0), (Some("batch"), 2000.0, 4.0, 0.0)], says_tokens, 100.0);
        assert_spenders(&row, &[("batch", 0.8, false), ("web", 0.2, false)]);
        assert_eq!(row.unaccounted_share, None);
    }
}

#[test]
fn a_client_that_has_just_begun_leads_within_seconds_and_is_rising() {
    let row = rows_of(&[(Some("web"), 200.0, 10.0, 0.0), (Some("batch"), 2000.0, 8.0, 120.0)], true, 130.0);
    assert_spenders(&row, &[("batch", 0.8, true), ("web", 0.2, false)]);
}

#[test]
fn what_no_capture_accounts_for_is_nobodys_share() {
    let row = rows_of(&[(Some("web"), 300.0, 10.0, 0.0), (None, 900.0, 10.0, 0.0)], true, 100.0);
    assert_spenders(&row, &[("web", 0.25, false)]);
    assert!(row.unaccounted_share.is_some_and(|share| (share - 0.75).abs() < 0.08), "{row:?}");
}

#[test]
fn slow_calls_without_a_duration_are_not_taken_for_another_consumer() {
    let (mut rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(1));
    // Each second, five calls leave together and find 1 to 5 of 6,000 used. They are answered over the next 5 s.
    let sent = (0..500).map(|index| (f64::from(index / 5) + 5.0 * random.f64(), f64::from(1 + index % 5)));
    let mut answers: Vec<_> = sent.collect();
    answers.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (at, used) in answers {
        let mut call = call(at, 6000.0, 6000.0 - used, Some(used / 100.0));
        (call.reports[0].limiter, call.reports[0].window) = (Some(LimiterKind::TokenBucket), Some(60.0));
        rig.feed(call);
        assert_eq!(rig.row(at).unaccounted_share, None, "at {at}");
    }
}

#[test]
fn only_the_largest_few_are_named_and_nobody_once_it_is_quiet() {
    let mut rig = Rig::new();
    for step in 0..2000 {
        let client = if step % 2 == 0 { "large".to_owned() } else { format!("pod-{}", step % 400) };
        rig.feed(Observation {
            client: client.as_str().into(),
            ..call(f64::from(step) / 100.0, 9e3, 9e3 - f64::from(step), None)
        });
    }
    assert_spenders(&rig.row(20.0), &[("large", 0.5, false)]);
    assert_eq!(rig.row(90.0).spenders, []);
}

#[test]
fn a_sliding_log_of_an_hour_is_not_taken_for_a_short_one_with_unseen_spenders() {
    let (mut rig, mut random, mut log) = (Rig::new(), fastrand::Rng::with_seed(1), std::collections::VecDeque::new());
    let mut at = 0.0;
    while at < 3.0 * 3600.0 {
        at += 40.0 * random.f64();
        log.push_back(at);
        log.retain(|spent| spent + 3600.0 > at);
        let mut call = windowed(at, 5000.0 - log.len() as f64, (log[0] + 3600.0).ceil());
        call.reports[0].limiter = None;
        rig.feed(call);
        let row = rig.row(at + 0.5);
        assert!(row.unaccounted_share.is_none() && row.window.is_none_or(|window| window == 3600.0), "{row:?}");
    }
}
