//! Fits the forecast's weights. `run fit` starts it with the path of a list of simulated runs in `FORECAST_RUNS`.
//!
//! It writes `src/forecast/fitted.rs` to standard output, and what each weight earns to standard error.

mod samples;
mod search;

use self::samples::Run;
use self::search::Search;

fn main() -> anyhow::Result<()> {
    // A bare `cargo bench` has nothing for it to do.
    let Some(list) = std::env::var_os("FORECAST_RUNS") else { return Ok(()) };
    let runs: Vec<Run> = serde_json::from_slice(&std::fs::read(list)?)?;
    let mut samples = Vec::new();
    for run in &runs {
        samples.extend(run.samples()?);
    }
    let search = Search::new(&samples);
    let (best, loss) = search.fit(search.start(), None);

    println!("//! Written by `benches/forecast/run fit`.\n\nuse super::chance::Weights;\n");
    println!(r#"#[allow(clippy::approx_constant, reason = "a weight may come out as 3.14")]"#);
    println!("pub const FITTED: Weights = Weights {{");
    search.names.iter().zip(&best).for_each(|(name, value)| println!("    {name}: {value:.2},"));
    println!("}};");

    eprintln!(
        "{} samples. The log loss rises by this much if a weight is 0 and the rest are fitted again:",
        samples.len()
    );
    for (index, name) in search.names.iter().enumerate() {
        let mut without = best.clone();
        without[index] = 0.0;
        eprintln!("  {name:20} {:5.1}%", 100.0 * (search.fit(without, Some(index)).1 / loss - 1.0));
    }
    Ok(())
}
