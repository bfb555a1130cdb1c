//! The demo's scenario: a batch job starves a checkout service. The narration follows what the agent concludes.

use std::ops::Range;

use super::provider::{Cost, Endpoint};
use super::traffic::{Service, Traffic};
use crate::engine::Row;
use crate::model::window::{HOUR, MINUTE};
use crate::model::{Now, Steady};
use crate::notify;
use crate::server::page::State;

/// Calm traffic from before the start, so that the charts are not empty.
const WARM_UP: f64 = 300.0;
/// When the batch job runs, in seconds of a cycle. The first story fits in a minute; later storms last a minute, which
/// takes the shipped alerts through every stage.
const FIRST_BATCH: Range<f64> = 5.0..46.0;
const LATER_BATCHES: Range<f64> = 5.0..92.0;
/// Long enough for the storm to close and the bucket to refill.
const CYCLE: f64 = 180.0;
const SHARED_MODEL: &str = "gpt-4o";

pub struct Story {
    start: Steady,
    agent_url: String,
    traffic: Traffic,
    is_batch_running: bool,
    state: State,
}

impl Story {
    pub fn new(start: Steady, agent_url: String) -> Self {
        let traffic = Traffic::new(endpoints(start), &services(), start - WARM_UP, start);
        Self { start, agent_url, traffic, is_batch_running: false, state: State::Ok }
    }

    pub fn captures_until(&mut self, now: Now) -> Vec<u8> {
        self.traffic.captures_until(now)
    }

    /// What has changed since the last call, if anything.
    pub fn narrate(&mut self, rows: &[Row], now: Steady) -> Option<String> {
        let is_batch_running = is_batch_time(now - self.start);
        if std::mem::replace(&mut self.is_batch_running, is_batch_running) != is_batch_running {
            return Some(if is_batch_running {
                format!("nightly-batch starts on {SHARED_MODEL}, which checkout uses too. Watch its tokens drain.")
            } else {
                "nightly-batch is stopped.".to_owned()
            });
        }
        let row = rows.iter().find(|row| &*row.model == SHARED_MODEL && &*row.bucket == "tokens")?;
        // A bucket is still at risk for a moment after its storm, which is no new warning.
        let state = match State::of(row) {
            State::Warning if row.is_throttled() => State::Recovering,
            state => state,
        };
        if std::mem::replace(&mut self.state, state) == state {
            return None;
        }
        Some(match self.state {
            State::Warning => {
                let when = row.throttle_eta.map_or("soon".to_owned(), |eta| format!("in {eta:.0} s"));
                let who =
                    notify::spenders(row).map(|spenders| format!(" Spending it: {spenders}.")).unwrap_or_default();
                format!("Warning: no call has failed yet, but the forecast expects 429s {when}.{who}")
            }
            State::Throttled => "Storm: the tokens ran out, and checkout gets 429s.".to_owned(),
            State::Recovering => {
                format!(
                    "Recovery. For who spent what, open the storm or run `ratewatch report --agent {}`",
                    self.agent_url
                )
            }
            State::Ok => format!("All is calm. The batch job comes back every {} minutes.", CYCLE / 60.0),
            State::Low | State::Unknown => return None,
        })
    }
}

fn is_batch_time(elapsed: f64) -> bool {
    if elapsed < CYCLE { FIRST_BATCH.contains(&elapsed) } else { LATER_BATCHES.contains(&(elapsed % CYCLE)) }
}

const GPT: usize = 0;
const GPT_MINI: usize = 1;
const CLAUDE: usize = 2;
const GITHUB_CORE: usize = 3;
const GITHUB_SEARCH: usize = 4;

fn endpoints(start: Steady) -> Vec<Endpoint> {
    let pulls = "https://api.github.com/repos/demo-shop/store/pulls";
    vec![
        Endpoint::openai(SHARED_MODEL, 5_000.0, 450_000.0),
        Endpoint::openai("gpt-4o-mini", 5_000.0, 2_000_000.0),
        Endpoint::anthropic("claude-sonnet-4-5", 1_000.0, 450_000.0, 90_000.0),
        Endpoint::github(pulls, "core", 5_000.0, HOUR, start + 150.0 - HOUR, 4_240.0),
        Endpoint::github("https://api.github.com/search/issues", "search", 30.0, MINUTE, start - WARM_UP, 0.0),
    ]
}

fn services() -> [Service; 8] {
    let service = |name, endpoint, (input_tokens, output_tokens), rate: fn(f64) -> f64| Service {
        name,
        endpoint,
        rate,
        typical_cost: Cost { input_tokens, output_tokens },
        max_retries: 2,
        is_stripped: false,
    };
    // Its calls are small and many, so it takes each token as it comes back, and checkout's larger calls never fit.
    let batch = service("nightly-batch", GPT, (600.0, 150.0), |at| if is_batch_time(at) { 30.0 } else { 0.0 });
    [
        service("checkout", GPT, (1_000.0, 200.0), |_| 2.0),
        Service { max_retries: 0, ..batch },
        service("search", GPT_MINI, (3_000.0, 300.0), |_| 3.0),
        service("support-bot", CLAUDE, (2_500.0, 400.0), |_| 1.2),
        service("summarizer", CLAUDE, (6_000.0, 900.0), |at| 0.5 + 0.45 * (at / 14.0).sin()),
        Service { is_stripped: true, ..service("legacy-crm", CLAUDE, (500.0, 100.0), |_| 0.1) },
        service("ci", GITHUB_CORE, (0.0, 0.0), |_| 1.1),
        service("triage-bot", GITHUB_SEARCH, (0.0, 0.0), |_| 0.2),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::Dialects;
    use crate::engine::Engine;
    use crate::input;
    use crate::settings::Settings;

    /// Plays the story on simulated time. Gives the first word of each line with its second, and others' worst state.
    fn play(start: f64, seconds: u32) -> (Vec<(u32, String)>, State) {
        let settings = Settings::default();
        let (dialects, mut engine) = (Dialects::new(&settings.providers), Engine::new(settings.into()));
        let (mut story, mut lines, mut worst_other) = (Story::new(Steady(start), String::new()), Vec::new(), State::Ok);
        for second in 0..seconds {
            let now = Now::at(start + f64::from(second));
            input::decode(&story.captures_until(now), |record| {
                let mut call = dialects.normalize(record.ok().unwrap(), now.wall);
                assert_eq!(call.unread_headers.first(), None);
                engine.apply(&mut call, now);
            });
            engine.tick(engine.slots(), now);
            let rows = engine.snapshot(now).rows;
            assert_eq!(rows.len(), 9);
            // `search` makes three calls a second.
            let search = rows.iter().find(|row| (&*row.model, &*row.bucket) == ("gpt-4o-mini", "requests")).unwrap();
            assert!(search.shadow_used.is_some_and(|calls| (150.0..210.0).contains(&calls)), "{search:?}");
            let others = rows.iter().filter(|row| (&*row.model, &*row.bucket) != (SHARED_MODEL, "tokens"));
            worst_other = others.map(State::of).fold(worst_other, State::min);
            let line = story.narrate(&rows, now.steady);
            lines.extend(line.map(|line| (second, line.split([' ', ':', '.']).next().unwrap().to_owned())));
        }
        (lines, worst_other)
    }

    #[test]
    fn each_cycle_has_a_warning_a_storm_and_a_recovery_and_the_first_takes_a_minute() {
        for (start, cycles) in [(1.8e9, 4), (1.8e9 + 1_234.567, 1)] {
            let (lines, worst_other) = play(start, cycles * CYCLE as u32);
            let words: Vec<_> = lines.iter().map(|(_, word)| word.as_str()).collect();
            let cycle = ["nightly-batch", "Warning", "Storm", "nightly-batch", "Recovery", "All"];
            assert_eq!(words, cycle.repeat(cycles as usize), "{lines:?}");
            for (index, lines) in lines.chunks(cycle.len()).enumerate() {
                let [warning, storm, stopped, recovery] = [1, 2, 3, 4].map(|line| lines[line].0);
                assert!(warning + 10 <= storm, "{lines:?}");
                assert!(if index == 0 { recovery <= 60 } else { stopped - storm >= 55 }, "{lines:?}");
            }
            assert_eq!(worst_other, State::Low);
        }
    }
}
