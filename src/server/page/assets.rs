//! The page's files, embedded in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Only the agent's own files run, and the browser rejects any string that is assigned as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

macro_rules! asset {
    ($name:literal, $content_type:expr) => {
        (concat!("/assets/", $name), $content_type, include_str!(concat!("assets/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", STYLE),
    asset!("views.css", STYLE),
    asset!("storms.css", STYLE),
    asset!("capacity.css", STYLE),
    asset!("agent.js", SCRIPT),
    asset!("buckets.js", SCRIPT),
    asset!("capacity.js", SCRIPT),
    asset!("capacity-charts.js", SCRIPT),
    asset!("charts.js", SCRIPT),
    asset!("close-up.js", SCRIPT),
    asset!("controls.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("live.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("route.js", SCRIPT),
    asset!("sources.js", SCRIPT),
    asset!("storm.js", SCRIPT),
    asset!("storm-chart.js", SCRIPT),
    asset!("storm-words.js", SCRIPT),
    asset!("storms.js", SCRIPT),
    asset!("summary.js", SCRIPT),
    asset!("welcome.js", SCRIPT),
    asset!("words.js", SCRIPT),
];

pub fn routes() -> Router {
    FILES.iter().fold(Router::new(), |router, &(path, content_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            // After an upgrade, old scripts must not meet new answers.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}
