use super::*;

fn from(client: &str, account: &str, mut call: Observation) -> Observation {
    (call.client, call.scope.account) = (client.into(), account.into());
    call
}

#[test]
fn a_refusal_is_charged_to_the_bucket_that_ran_out() {
    let mut rig = Rig::new();
    rig.feed(call(0.0, 100.0, 1.0, None));
    let key = BucketKey { bucket: "requests".into(), owner: Label::default() };
    assert_eq!(rig.at(0.0).scopes[0].clients[0].throttled, [(key.clone(), 0)]);

    let refused = Observation { outcome: Outcome::Throttled, retry_after: Some(2.0), ..call(1.0, 100.0, 0.0, None) };
    rig.feed(Observation { ran_out: Some(0), ..refused });
    rig.feed(bare(2.0, Outcome::Throttled));
    let scope = rig.at(2.0).scopes.remove(0);
    let counts = &scope.clients[0];
    assert_eq!((&counts.throttled[..], counts.throttled_unknown, counts.retry_after_missing), (&[(key, 1)][..], 1, 1));
    let summary = |refusals: &Refusals| (refusals.last_throttled, refusals.waits.as_ref().map(|waits| waits.sum));
    assert_eq!(
        scope.refusals.iter().map(summary).collect::<Vec<_>>(),
        [(Some(T + 1.0), Some(2.0)), (Some(T + 2.0), None)]
    );
}

#[test]
fn a_refusal_with_no_account_belongs_to_the_one_its_client_last_used() {
    let mut rig = Rig::new();
    for (client, account) in [("web", "old"), ("web", "prod"), ("batch", "lab")] {
        rig.feed(from(client, account, call(0.0, 100.0, 1.0, None)));
    }
    rig.feed(from("web", "", bare(1.0, Outcome::Throttled)));
    rig.feed(from("stranger", "", bare(1.0, Outcome::Throttled)));
    let snapshot = rig.at(1.0);
    let refused = snapshot.scopes.iter().filter(|scope| !scope.refusals.is_empty());
    assert_eq!(refused.map(|scope| scope.id.account.as_str()).collect::<Vec<_>>(), ["prod", ""]);
}

#[test]
fn a_project_splits_only_its_own_bucket() {
    let mut rig = Rig::new();
    for project in ["a", "b"] {
        let mut call = call(0.0, 100.0, 1.0, None);
        call.reports.push(Report { bucket: "project_tokens".into(), owner: project.into(), ..call.reports[0].clone() });
        rig.feed(call);
    }
    let labels: Vec<_> = rig.at(0.0).rows.iter().map(|row| format!("{} {}", row.account, row.bucket)).collect();
    assert_eq!(labels, ["org requests", "org/a project_tokens", "org/b project_tokens"]);
}

#[test]
fn a_stream_is_one_response_with_its_usage() {
    let mut rig = Rig::new();
    rig.feed(Observation { phase: Phase::Headers, ..call(0.0, 100.0, 1.0, None) });
    rig.feed(Observation { phase: Phase::Usage, tokens_used: Some(42.0), ..bare(5.0, Outcome::Ok) });
    let snapshot = rig.at(5.0);
    assert_eq!((responses(&snapshot), snapshot.scopes[0].clients[0].tokens), (1, Some(42.0)));
}
