//! Replays captures through the engine, and pairs the forecast's evidence with what then happened.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ratewatch::dialect::Dialects;
use ratewatch::engine::Engine;
use ratewatch::forecast::Evidence;
use ratewatch::input;
use ratewatch::model::{Now, Wall};
use ratewatch::replay::Replay;
use ratewatch::settings::Settings;
use serde::Deserialize;

/// Neighbouring seconds are much alike, so only these shares are kept of those with and without a refusal ahead.
const KEPT_IF_REFUSED: f64 = 0.12;
const KEPT_OTHERWISE: f64 = 0.03;
/// A refusal that follows another is no news, so the horizon after one counts for less.
const WEIGHT_AFTER_REFUSAL: f64 = 0.1;
/// The seconds before a refusal in which a warning is about to be too late to act on.
const LAST_CHANCE: Range<f64> = 8.0..25.0;

#[derive(Deserialize)]
pub struct Run {
    captures: PathBuf,
    horizon: f64,
    weight: f64,
    last_chance_weight: f64,
    accounts: HashMap<String, Account>,
}

/// Times are seconds from the epoch.
#[derive(Deserialize)]
struct Account {
    end: f64,
    /// When `requests` and `tokens` each refused a call.
    refusals: HashMap<String, Vec<f64>>,
}

pub struct Sample {
    pub evidence: Evidence,
    pub is_refused: bool,
    pub weight: f64,
}

impl Run {
    pub fn samples(&self) -> io::Result<Vec<Sample>> {
        let (mut samples, mut rng) = (Vec::new(), fastrand::Rng::with_seed(1));
        self.replay(|engine, now| {
            for (scope, quota, forecaster) in engine.forecasts() {
                let account = &self.accounts[&*scope.account];
                let unit = if quota.key.bucket.contains("tokens") { "tokens" } else { "requests" };
                let (time, refusals) = (now.steady.0, account.refusals.get(unit).map_or(&[][..], Vec::as_slice));
                let (past, future) = refusals.split_at(refusals.partition_point(|&at| at <= time));
                let is_near = |at: Option<&f64>| at.is_some_and(|at| (at - time).abs() <= self.horizon);
                let is_refused = is_near(future.first());
                let kept = if is_refused { KEPT_IF_REFUSED } else { KEPT_OTHERWISE };
                let counted = if is_near(past.last()) { WEIGHT_AFTER_REFUSAL } else { 1.0 };
                if time < account.end && rng.f64() < kept * counted {
                    let evidence = forecaster.evidence(quota, now.steady, self.horizon);
                    let is_last_chance = future.first().is_some_and(|at| LAST_CHANCE.contains(&(at - time)));
                    let weight = self.weight / kept * if is_last_chance { self.last_chance_weight } else { 1.0 };
                    samples.extend(evidence.map(|evidence| Sample { evidence, is_refused, weight }));
                }
            }
        })?;
        Ok(samples)
    }

    fn replay(&self, mut each_second: impl FnMut(&Engine, Now)) -> io::Result<()> {
        let mut settings = Settings::default();
        settings.forecast.horizon = Duration::from_secs_f64(self.horizon);
        let dialects = Dialects::new(&settings.providers);
        let mut replay = Replay::new(Arc::new(settings), 1.0);
        input::read(File::open(&self.captures)?, |record| {
            let capture = record.map_err(|rejection| io::Error::other(rejection.to_string()))?;
            replay.feed(&mut dialects.normalize(capture, Wall::default()), &mut |engine, now| {
                each_second(engine, now);
                Ok(())
            })
        })
    }
}
