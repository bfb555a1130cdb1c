use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

use crate::LINE;
use crate::support::Agent;

fn post(agent: &Agent, id: &str, body: String) -> (u16, Value) {
    let request = agent.http.post(format!("{}/v1/captures", agent.url)).header("Ratewatch-Batch", id);
    let response = request.body(body).send().unwrap();
    (response.status().as_u16(), response.json().unwrap())
}

#[test]
fn a_batch_that_is_sent_again_gets_the_same_counts_and_is_counted_once() {
    let agent = Agent::start();
    let body = LINE.repeat(3) + "{\"status\":[]}\n";
    assert_eq!(post(&agent, "a", body.clone()).1["accepted"], 3);
    let again = json!({"accepted": 3, "rejected": 1, "errors": [], "duplicate": true});
    assert_eq!(post(&agent, "a", body.clone()), (200, again));
    for id in ["b", "", ""] {
        assert_eq!(post(&agent, id, body.clone()).1["duplicate"], Value::Null);
    }
    let scrape = agent.scrape();
    assert_eq!(scrape.sum("ratelimit_responses_total", &[]), 12.0);
    assert_eq!(scrape.sum("ratewatch_batches_duplicate_total", &[]), 1.0);
}

#[test]
fn a_batch_that_was_cut_short_keeps_its_id() {
    let agent = Agent::start();
    let mut stream = TcpStream::connect(agent.address()).unwrap();
    let head = "POST /v1/captures HTTP/1.1\r\nhost: localhost\r\nratewatch-batch: a\r\ncontent-length: 9999";
    write!(stream, "{head}\r\n\r\n{LINE}").unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(post(&agent, "a", LINE.repeat(2)), (200, json!({"accepted": 2, "rejected": 0, "errors": []})));
    assert_eq!(agent.scrape().sum("ratelimit_responses_total", &[]), 2.0);
}
