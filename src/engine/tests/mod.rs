use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::{BucketKey, Label, LimiterKind, Phase, Report, Reset, Unit, Usage};

pub const T: f64 = 1_800_000_000.0;

struct Rig(Engine);

impl Rig {
    fn new() -> Self {
        Self(Engine::new(Arc::default()))
    }

    fn with_max_series(max_series: usize) -> Self {
        let mut settings = Settings::default();
        settings.capacity.max_series = max_series;
        Self(Engine::new(Arc::new(settings)))
    }

    /// The call arrives at its own time.
    fn feed(&mut self, call: Observation) {
        self.feed_at((call.time - T).0, call);
    }

    fn feed_at(&mut self, at: f64, mut call: Observation) {
        self.0.apply(&mut call, Now::at(T + at));
    }

    fn at(&mut self, at: f64) -> Snapshot {
        self.0.tick(self.0.slots(), Now::at(T + at));
        self.0.snapshot(Now::at(T + at))
    }

    #[track_caller]
    fn row(&mut self, at: f64) -> Row {
        let mut rows = self.at(at).rows;
        assert_eq!(rows.len(), 1, "{rows:?}");
        rows.remove(0)
    }

    /// Each bucket's label, limit and remaining.
    fn quotas(&mut self, at: f64) -> Vec<(String, f64, f64)> {
        let mut rows = self.at(at).rows;
        rows.sort_by(|a, b| a.bucket.cmp(&b.bucket));
        rows.iter().map(|row| (row.bucket.to_string(), row.limit.unwrap(), row.remaining.unwrap())).collect()
    }
}

fn bare(at: f64, outcome: Outcome) -> Observation {
    let scope = ScopeId { provider: "api".into(), account: "org".into(), model: Label::default() };
    Observation { scope, time: Wall(T + at), outcome, ..Observation::default() }
}

pub fn call(at: f64, limit: f64, remaining: f64, reset_after: Option<f64>) -> Observation {
    let report = Report {
        bucket: "requests".into(),
        unit: Unit::Requests,
        limit: Some(limit),
        remaining: Some(remaining),
        reset: reset_after.map(|after| Reset { after, at: Wall(T + at + after), is_instant: false }),
        ..Report::default()
    };
    Observation { reports: [report].into_iter().collect(), ..bare(at, Outcome::Ok) }
}

/// As GitHub sends it.
fn windowed(at: f64, remaining: f64, reset_at: f64) -> Observation {
    let mut call = call(at, 5000.0, remaining, None);
    call.reports[0].reset = Some(Reset { after: (reset_at - at).max(0.0), at: Wall(T + reset_at), is_instant: true });
    call.reports[0].limiter = Some(LimiterKind::FixedWindow);
    call
}

fn quota(label: &str, limit: f64, remaining: f64) -> (String, f64, f64) {
    (label.to_owned(), limit, remaining)
}

fn responses(snapshot: &Snapshot) -> u64 {
    snapshot.scopes.iter().flat_map(|scope| &scope.clients).map(ClientCounts::total).sum()
}

fn throttles(snapshot: &Snapshot) -> u64 {
    let of = |counts: &ClientCounts| counts.throttled_unknown + counts.throttled.iter().map(|(_, n)| n).sum::<u64>();
    snapshot.scopes.iter().flat_map(|scope| &scope.clients).map(of).sum()
}

mod ageing;
mod bounds;
mod counting;
mod ordering;
mod restarting;
mod spenders;
