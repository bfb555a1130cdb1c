//! What an export is given.

use crate::model::Steady;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gauge,
    Counter,
    Histogram,
}

/// One series of the current family.
#[derive(Clone, Copy, Debug)]
pub struct Series<'a> {
    /// Beside `label_values`. A label whose value is empty is absent.
    pub label_names: &'a [&'a str],
    pub label_values: &'a [&'a str],
    /// When a counter or histogram began; `None` if it is as old as the agent.
    pub since: Option<Steady>,
    pub value: Value<'a>,
}

impl Series<'_> {
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.label_names.iter().copied().zip(self.label_values.iter().copied()).filter(|(_, value)| !value.is_empty())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Number(f64),
    /// `counts` is not cumulative, and has one more entry than `bounds`.
    Histogram {
        bounds: &'a [f64],
        counts: &'a [u64],
        sum: f64,
    },
}

pub trait Sink {
    /// Starts a family. It may turn out to have no series.
    fn family(&mut self, name: &str, kind: Kind, help: &str);

    fn series(&mut self, series: Series<'_>);
}
