//! Response bodies: a status and a URL on the first line, then the body.
#![no_main]

use ratewatch::dialect::sending;
use ratewatch::model::Capture;
use ratewatch_fuzz::observe;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let Some((first, body)) = text.split_once('\n') else { return };
    let (status, url) = first.split_once(' ').unwrap_or(("", first));
    let status = status.parse().ok();
    let capture = Capture { url: Some(url.into()), status, body: Some(body.into()), ..Capture::default() };
    observe(&capture);

    sending::safe_url(url);
    sending::usage(body.as_bytes());
    sending::model(body.as_bytes());
    sending::estimate(body.as_bytes());
    if let Some(sent) = sending::safe_body(status, body.as_bytes()) {
        assert!(sent.is_ascii() && !sent.contains("CANARY"), "{sent}");
        observe(&Capture { body: Some(sent.into()), ..capture });
    }
});
