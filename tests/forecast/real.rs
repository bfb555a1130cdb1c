//! Limiters that we did not write, on their own clock.

use std::process::Command;
use std::time::{Duration, Instant};

use ratewatch::model::LimiterKind;
use serde_json::{Value, json};

use crate::support::{Process, free_port, http, now, tool};
use crate::world::{Rows, assert_near};

/// Calls at `rate(seconds so far)` a second until it is refused. A late call is made up for, so that a busy machine
/// changes little.
fn call_until_refused(port: u16, rate: impl Fn(f64) -> f64) -> Vec<Value> {
    let (client, began) = (http(), Instant::now());
    let (mut captures, mut due) = (Vec::new(), 0.0);
    while captures.last().is_none_or(|last: &Value| last["status"] == 200) {
        assert!(due < 60.0, "it was never refused");
        std::thread::sleep(Duration::from_secs_f64(due).saturating_sub(began.elapsed()));
        due += 1.0 / rate(due);
        let sent = now();
        let response = client.get(format!("http://127.0.0.1:{port}/")).send().unwrap();
        let headers: Vec<_> =
            response.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap())).collect();
        let (status, time) = (response.status().as_u16(), now());
        let duration_ms = (time - sent) * 1e3;
        captures.push(json!({"provider": "real.example", "status": status, "time": time, "duration_ms": duration_ms, "headers": headers}));
    }
    assert_eq!(captures.last().unwrap()["status"], 429);
    captures
}

fn time_of(capture: &Value) -> f64 {
    capture["time"].as_f64().unwrap()
}

#[test]
fn express_rate_limit_is_learned_and_forecast_from_a_sample() {
    let port = free_port();
    let mut node = Command::new(tool("node"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/forecast/express/server.cjs"));
    node.env("NODE_PATH", tool("forecast/node_modules")).env("PORT", port.to_string());
    let _server = Process::listening(&mut node, port);

    // The second window takes the rise in its stride; the third runs out.
    let captures = call_until_refused(port, |seconds| if seconds < 17.0 { 3.0 } else { 10.0 });
    let (began, storm) = (time_of(&captures[0]), time_of(captures.last().unwrap()));
    let rows = Rows::replay(&captures.into_iter().step_by(2).collect::<Vec<_>>(), &[]).0;

    let calm = rows.iter().rfind(|row| row.time < began + 16.0).unwrap();
    assert_eq!(
        (calm.limiter, calm.window, calm.throttle_predicted),
        (Some(LimiterKind::FixedWindow), Some(10.0), false)
    );
    assert_near(calm.utilization, 0.5, 0.25, calm);
    let warning = rows.iter().rfind(|row| row.time < storm - 3.0).unwrap();
    assert!(warning.throttle_predicted, "{warning:?}");
    assert_near(warning.throttle_eta, storm - warning.time, 0.6, warning);
}

#[test]
fn nginx_limit_req_is_forecast_from_a_declared_limit() {
    let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;"));
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; {} limit_req_zone $server_port zone=all:1m rate=5r/s; limit_req_status 429;
           server {{ listen 127.0.0.1:{port}; location / {{ limit_req zone=all burst=99 nodelay; empty_gif; }} }} }}",
        temporary.concat()
    );
    std::fs::write(folder.path().join("nginx.conf"), config).unwrap();
    let mut nginx = Command::new(tool("nginx"));
    let _server = Process::listening(nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder.path()), port);

    let captures = call_until_refused(port, |_| 10.0);
    let storm = time_of(captures.last().unwrap());
    let config = "limits: [{provider: real.example, requests: 100, window: 20s, limiter: token_bucket}]";
    let rows = Rows::replay_with(config, &captures).0;
    let warning = rows.iter().rfind(|row| row.time < storm - 12.0).unwrap();
    assert!(warning.throttle_predicted && warning.declared, "{warning:?}");
    assert_near(warning.throttle_eta, storm - warning.time, 0.3, warning);
}
