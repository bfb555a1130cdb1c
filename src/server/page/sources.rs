//! What the agent's own metrics say of its sources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agent::Instruments;
use crate::metrics::catalog::{self, Metric};
use crate::metrics::{self, Kind, Series, Sink, Value};

/// Counts are since the agent started.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sources {
    pub sources: Vec<Source>,
    /// The records and the whole requests that the agent rejected, by reason.
    pub dropped: BTreeMap<String, u64>,
    pub refused: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Source {
    pub source: String,
    pub captures: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_capture: Option<f64>,
}

/// The agent's own gauges and counters.
#[derive(Default)]
pub struct OwnMetrics {
    families: Vec<(String, Vec<Sample>)>,
}

pub struct Sample {
    labels: BTreeMap<String, String>,
    pub value: f64,
}

impl Sample {
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

impl OwnMetrics {
    pub fn of(instruments: &Instruments) -> Self {
        let mut own = Self::default();
        metrics::walk_registry(&instruments.gather(), &mut own);
        own
    }

    pub fn all(&self, metric: &Metric) -> &[Sample] {
        self.families.iter().find(|(name, _)| name == metric.name).map_or(&[], |(_, samples)| samples)
    }

    pub fn sources(&self) -> Sources {
        let source = |captures: &Sample| {
            let name = captures.label("source");
            let last = self.all(catalog::LAST_CAPTURE).iter().find(|last| last.label("source") == name);
            let last_capture = last.map(|last| crate::model::number::to_millis(last.value));
            Source { source: name.to_owned(), captures: captures.value as u64, last_capture }
        };
        let by_reason = |metric| {
            let counted = self.all(metric).iter().filter(|count| count.value > 0.0);
            counted.map(|count| (count.label("reason").to_owned(), count.value as u64)).collect()
        };
        Sources {
            sources: self.all(catalog::CAPTURES).iter().map(source).collect(),
            dropped: by_reason(catalog::DROPPED),
            refused: by_reason(catalog::REFUSED),
        }
    }
}

impl Sink for OwnMetrics {
    fn family(&mut self, name: &str, _: Kind, _: &str) {
        self.families.push((name.to_owned(), Vec::new()));
    }

    fn series(&mut self, series: Series<'_>) {
        if let (Value::Number(value), Some((_, samples))) = (series.value, self.families.last_mut()) {
            let labels = series.labels().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            samples.push(Sample { labels, value });
        }
    }
}
