use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn span(id: u64, parent: u64) -> Event {
    let id_of = |span| (span != 0).then_some(SpanId { trace: 1, span });
    // Children have the higher ids here, and end first.
    Event { id: id_of(id), parent: id_of(parent), started: id, ended: u64::MAX - id, response: None, model_call: None }
}

fn http(id: u64, parent: u64, status: u16) -> Event {
    let outcome = if status == 429 { Outcome::Throttled } else { Outcome::Ok };
    let call =
        Box::new(Observation { status: Some(status), outcome, time: Wall(-(id as f64)), ..Observation::default() });
    Event { response: Some(Response { call, is_to_model: true, ..Response::default() }), ..span(id, parent) }
}

fn with_model(event: Event) -> Event {
    let usage = Usage { tokens: Some(21.0), ..Usage::default() };
    Event {
        model_call: Some(Box::new(ModelCall { model: "m".into(), client: Label::default(), usage, error: None })),
        ..event
    }
}

fn output(join: &mut Join) -> Vec<String> {
    let show = |Response { call, .. }| {
        let what = call.status.map_or("usage".to_owned(), |status| status.to_string());
        format!("{what}/{}/{}", call.scope.model, call.usage.total().unwrap_or(0.0))
    };
    join.take_output().responses.into_iter().map(show).collect()
}

fn add(join: &mut Join, events: impl IntoIterator<Item = Event>) -> Vec<String> {
    join.add(&mut events.into_iter().collect(), Steady(0.0));
    output(join)
}

#[test]
fn a_late_parent_adds_its_usage_and_no_second_response() {
    let mut join = Join::default();
    assert!(add(&mut join, [http(2, 1, 200)]).is_empty());
    join.expire(Steady(SHORT_WAIT - 1.0));
    assert_eq!(join.held(), 1);
    join.expire(Steady(SHORT_WAIT));
    assert_eq!(output(&mut join), ["200//0"]);
    assert_eq!(add(&mut join, [with_model(http(1, 0, 200))]), ["usage/m/21"]);
}

#[test]
fn a_refusal_waits_less_than_a_success() {
    let mut join = Join::default();
    add(&mut join, [with_model(span(9, 0)), http(3, 1, 429), http(2, 1, 200)]);
    join.expire(Steady(SHORT_WAIT));
    assert_eq!(output(&mut join), ["429//0"]);
    assert_eq!(add(&mut join, [with_model(span(1, 0))]), ["200/m/21"]);
}

#[test]
fn nothing_waits_for_a_parent_that_cannot_help() {
    let mut join = Join::default();
    assert_eq!(add(&mut join, [http(2, 0, 429)]), ["429//0"]);
    assert_eq!(add(&mut join, [http(4, 3, 429), span(3, 0)]), ["429//0"]);
    let mut to_other_api = http(6, 5, 429);
    to_other_api.response.as_mut().unwrap().is_to_model = false;
    assert_eq!(add(&mut join, [to_other_api]), ["429//0"]);
}

#[test]
fn a_service_that_sends_no_parents_stops_waiting_until_it_does() {
    let mut join = Join::default();
    add(&mut join, (1..=u64::from(ORPHANS_TO_GIVE_UP)).map(|n| http(n + 100, n, 200)));
    join.expire(Steady(SHORT_WAIT));
    assert_eq!(join.take_output().timed_out, u64::from(ORPHANS_TO_GIVE_UP));
    assert_eq!(add(&mut join, [http(202, 201, 429)]), ["429//0"]);
    assert!(add(&mut join, [with_model(span(300, 0)), http(402, 401, 429)]).is_empty());
}

#[test]
fn a_wrapper_around_an_http_span_is_no_second_response() {
    let mut join = Join::default();
    assert_eq!(add(&mut join, [http(3, 2, 200), http(2, 1, 200), with_model(span(1, 0))]), ["200/m/21"]);
}

#[test]
fn a_batch_that_is_sent_again_adds_nothing() {
    let mut join = Join::default();
    let batch = || [http(3, 1, 429), http(2, 1, 200), with_model(span(1, 0)), with_model(http(4, 0, 200))];
    assert_eq!(add(&mut join, batch()), ["200/m/21", "429/m/0", "200/m/21"]);
    assert!(add(&mut join, batch()).is_empty());
    assert!(add(&mut join, [http(6, 5, 200)]).is_empty());
    assert_eq!(add(&mut join, [http(6, 5, 200), with_model(span(5, 0))]), ["200/m/21"]);
}

#[test]
fn past_the_limit_responses_go_on_at_once() {
    let mut join = Join::default();
    let count = MAX_HELD as u64 + 5;
    join.add(&mut (1..=count).map(|n| http(n + count, n, 429)).collect(), Steady(0.0));
    let output = join.take_output();
    assert_eq!((join.held(), output.responses.len(), output.had_no_room), (MAX_HELD, 5, 5));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_retried_call_counts_the_same_in_any_order_and_batching(
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        cuts: [bool; 3],
        parent_repeats: bool,
    ) {
        let (mut join, mut batch, mut seen) = (Join::default(), Vec::new(), Vec::new());
        for (index, is_cut) in order.into_iter().zip(cuts) {
            batch.push(match index {
                0 => http(3, 1, 429),
                1 => http(2, 1, 200),
                _ => with_model(if parent_repeats { http(1, 0, 200) } else { span(1, 0) }),
            });
            if is_cut {
                seen.extend(add(&mut join, batch.drain(..)));
            }
        }
        seen.extend(add(&mut join, batch));
        seen.sort();
        prop_assert_eq!(seen, ["200/m/21", "429/m/0"]);
        prop_assert_eq!(join.held(), 0);
    }
}

#[test]
fn a_response_that_our_proxy_reported_is_not_counted_through_its_parent() {
    let reported = || {
        let mut event = http(2, 1, 200);
        event.response.as_mut().unwrap().is_reported = true;
        event
    };
    let mut join = Join::default();
    assert!(add(&mut join, [reported(), with_model(http(1, 0, 200))]).is_empty());

    let mut join = Join::default();
    add(&mut join, [reported()]);
    join.expire(Steady(LONG_WAIT));
    assert!(add(&mut join, [with_model(http(1, 0, 200))]).is_empty());
}

#[test]
fn a_response_beside_its_models_span_is_matched_by_time_where_that_is_clear() {
    let during = |event: Event, millis: [u64; 2]| {
        let [started, ended] = millis.map(|millis| millis * 1_000_000);
        Event { started, ended, ..event }
    };
    let response = |id, status, millis| {
        let mut event = during(http(id, 0, status), millis);
        event.response.as_mut().unwrap().may_be_unlinked = true;
        event
    };
    let model = |id, name: &str, millis| {
        let mut event = during(with_model(span(id, 0)), millis);
        event.model_call.as_mut().unwrap().model = name.into();
        event
    };
    let retried = || [response(9, 429, [1, 50]), response(8, 200, [1000, 1900]), model(1, "a", [0, 1902])];
    assert_eq!(add(&mut Join::default(), retried()), ["429/a/0", "200/a/21"]);
    let beside = [response(7, 200, [902, 2000]), model(2, "b", [900, 2003])];
    assert_eq!(add(&mut Join::default(), retried().into_iter().chain(beside)), ["429/a/0", "200//0", "200/b/21"]);
}
