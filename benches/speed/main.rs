//! Times every interface of the release binary beside its peers, in one run. `scripts/bench [PART...]` runs it.

#[path = "../../tests/support/mod.rs"]
mod support;

mod files;
mod footprint;
mod ingest;
mod load;
mod meter;
mod reference;
mod soak;
mod sources;
mod traffic;

const PARTS: [(&str, fn()); 7] = [
    ("ingest", ingest::run),
    ("spans", sources::spans),
    ("litellm", sources::litellm),
    ("acquire", sources::acquire),
    ("files", files::run),
    ("idle", footprint::idle),
    ("scale", footprint::scale),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["reference", port] => reference::serve(port.parse().unwrap()),
        ["soak"] => soak::run(20),
        ["soak", minutes] => soak::run(minutes.parse().expect("a whole number of minutes")),
        chosen => {
            let names = PARTS.map(|(name, _)| name);
            assert!(chosen.iter().all(|part| names.contains(part)), "the parts are {names:?}, and soak [MINUTES]");
            for (name, run) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name)) {
                println!("\n## {name}\n");
                run();
            }
        }
    }
}

/// Starts a Markdown table.
fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// Three significant digits, with thousands separated.
fn rounded(value: f64) -> String {
    let step = 10f64.powi((value.log10() as i32 - 2).max(0));
    ratewatch::model::words::count((value / step).round() * step)
}
