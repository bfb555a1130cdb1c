use std::net::TcpListener;

use rustix::process::Signal;

use crate::refusal;
use crate::support::{Agent, eventually};
use crate::webhook::Webhook;

fn counted(agent: &Agent, result: &str) -> f64 {
    agent.scrape().sum("ratewatch_notifications_total", &[("result", result)])
}

#[test]
fn a_passing_failure_is_retried_and_a_lasting_one_is_not() {
    let (flaky, gone) = (Webhook::answering(&[503, 429]), Webhook::answering(&[404]));
    let config = format!("notify: [{{url: '{}'}}, {{url: '{}'}}]", flaky.url, gone.url);
    let agent = Agent::launch().config(&config).env("RATEWATCH_LOG", "trace").start();
    agent.send(&refusal("acme", "<!channel> @here *web*"));
    eventually("the third attempt", || (counted(&agent, "sent") == 1.0).then_some(()));
    assert_eq!((flaky.posts().len(), gone.posts().len(), counted(&agent, "failed")), (3, 1, 1.0));

    let text = flaky.wait_for("Storm: shop acme began to refuse calls at ");
    assert!(
        text.contains("Calls refused: &lt;!channel&gt; ＠here ＊web＊ 1.") && !text.contains(['<', '@', '*']),
        "{text}"
    );
    let id = text.split_once(&format!("\n{}/#/storms/", agent.url)).unwrap().1;
    assert_eq!(agent.json(&format!("/v1/storms/{id}"))["account"], "acme");

    let (log, status) = (agent.process.log(), agent.json("/v1/status"));
    assert!(log.contains("cannot post to notify[1] (127.0.0.1): it answered 404"), "{log}");
    assert!(status["notices"].as_array().unwrap().iter().any(|notice| notice["kind"] == "notify"), "{status}");
    assert!(!format!("{log}{status}{}", agent.get("/metrics").text().unwrap()).contains("hunter2"));
}

#[test]
fn a_webhook_that_hangs_holds_up_nothing_and_its_queue_is_bounded() {
    let (hung, good) = (TcpListener::bind("127.0.0.1:0").unwrap(), Webhook::answering(&[]));
    let config = format!("notify: [{{url: 'http://{}'}}, {{url: '{}'}}]", hung.local_addr().unwrap(), good.url);
    let mut agent = Agent::launch().config(&config).start();
    agent.send(&(0..100).map(|account| refusal(&format!("acct-{account}"), "web")).collect());
    good.wait_for("Storm: ");
    eventually("most messages to be dropped", || (counted(&agent, "dropped") >= 150.0).then_some(()));
    agent.send(&refusal("one-more", "web"));
    assert!(agent.stop().success());
}

#[test]
fn a_reload_adds_a_webhook_and_a_bad_one_changes_nothing() {
    let (agent, webhook) = (Agent::launch().config("").start(), Webhook::answering(&[]));
    for (config, outcome) in [(webhook.config(), "reloaded"), ("notify: [{url_file: none}]".to_owned(), "old config")] {
        std::fs::write(agent.config_path(), config).unwrap();
        agent.process.signal(Signal::HUP);
        eventually(outcome, || agent.process.log().contains(outcome).then_some(()));
    }
    agent.send(&refusal("acme", "web"));
    webhook.wait_for("Storm: shop acme");
}
