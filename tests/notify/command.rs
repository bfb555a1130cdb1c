use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::support::{ratewatch, run};
use crate::webhook::{SECRET, Webhook};

/// Whatever happens, the secret part of the URL must not be printed.
fn notify(folder: &TempDir, config: &str) -> (Option<i32>, String) {
    std::fs::write(folder.path().join("ratewatch.yaml"), config).unwrap();
    let Output { status, stdout, stderr } =
        run(ratewatch().current_dir(folder).args(["notify", "-c", "ratewatch.yaml"]), "");
    let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(!printed.contains("hunter2"), "{printed}");
    (status.code(), printed)
}

#[test]
fn it_tests_every_webhook_and_names_the_one_that_failed() {
    let (folder, gone, good) = (TempDir::new().unwrap(), Webhook::answering(&[404]), Webhook::answering(&[]));
    std::fs::write(folder.path().join("url"), format!("\u{feff}{}\r\n", good.url)).unwrap();
    let config =
        format!("notify: [{{url: '{}'}}, {{url_file: url, page_url: 'https://ops.example/limits'}}]", gone.url);
    let expected = "Sent a test message to notify[1] (127.0.0.1).\n\
        ratewatch: cannot post to notify[0] (127.0.0.1): it answered 404 Not Found\n";
    assert_eq!(notify(&folder, &config), (Some(1), expected.to_owned()));
    assert!(good.wait_for("This is a test").ends_with("\nhttps://ops.example/limits/#/"));
}

#[test]
fn a_mistake_is_named_without_the_url() {
    let (folder, webhook) = (TempDir::new().unwrap(), Webhook::answering(&[]));
    let url = &webhook.url;
    std::fs::write(folder.path().join("two"), format!("{url}\n{url}\n")).unwrap();
    for (section, cause) in [
        (String::new(), "no webhook to test"),
        ("[{}]".to_owned(), "notify[0]: expected either url or url_file"),
        (format!("[{{url: 'hooks.example/{SECRET}'}}]"), "notify[0].url: expected a URL that starts with https://"),
        (format!("[{{url_file: '{url}'}}]"), "notify[0].url_file: expected the path of a file"),
        ("[{url_file: two}]".to_owned(), "notify[0]: url_file: expected a file that holds a URL"),
        ("[{url_file: missing}]".to_owned(), "notify[0]: cannot read missing"),
        (format!("[{{ulr: '{url}'}}]"), "unknown field"),
        (format!("['{url}']"), "notify[0]"),
        (format!("{{url: '{url}'}}"), "notify"),
        (url.clone(), "notify"),
    ] {
        let (code, printed) = notify(&folder, &format!("notify: {section}"));
        assert!(code == Some(2) && printed.contains(cause), "{section}: {printed}");
    }
    assert_eq!(webhook.posts(), [""; 0]);
}

#[test]
fn the_guides_commands_send_a_test() {
    let guide = include_str!("../../docs/guides/alerts.md");
    let script = guide.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    let (folder, webhook) = (TempDir::new().unwrap(), Webhook::answering(&[]));
    let binaries = Path::new(env!("CARGO_BIN_EXE_ratewatch")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.args(["-ec", script]).current_dir(&folder).env_clear().env("WEBHOOK_URL", &webhook.url);
    let output = run(shell.env("PATH", format!("{}:/usr/bin:/bin", binaries.display())), "");
    assert!(output.status.success(), "{output:?}");
    webhook.wait_for("This is a test");
}
