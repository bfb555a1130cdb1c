//! Finds the weights under which the samples are likeliest, by damped Fisher scoring.

use ratewatch::forecast::{FITTED, Weights};
use serde_json::{Map, Value};

use crate::samples::Sample;

/// No chance counts as closer than this to 0 or 1, so that no one sample decides the fit.
const SUREST: f64 = 1e-4;
/// A weak pull towards 0, for weights that the samples leave open.
const RIDGE: f64 = 4e-6;
/// The search ends when a step gains less than this share of the loss.
const SETTLED: f64 = 1e-4;
const NUDGE: f64 = 1e-5;

pub struct Search<'a> {
    pub names: Vec<String>,
    samples: &'a [Sample],
    total_weight: f64,
}

impl<'a> Search<'a> {
    pub fn new(samples: &'a [Sample]) -> Self {
        let Ok(Value::Object(fields)) = serde_json::to_value(FITTED) else { unreachable!("the weights are a struct") };
        let total_weight = samples.iter().map(|sample| sample.weight).sum();
        Self { names: fields.keys().cloned().collect(), samples, total_weight }
    }

    /// The same whatever was fitted before: a larger shortfall is a larger chance, and nobody holds back.
    pub fn start(&self) -> Vec<f64> {
        let start = |name: &str| match name {
            "current_z" | "free_base" => 4.0,
            "usual_z" | "ramp" => 1.0,
            _ => 0.0,
        };
        self.names.iter().map(|name| start(name)).collect()
    }

    /// The best weights from `values` on, and their loss. The one at `fixed` stays as it is.
    pub fn fit(&self, mut values: Vec<f64>, fixed: Option<usize>) -> (Vec<f64>, f64) {
        let (mut loss, mut damping) = (self.loss(&values), 0.1);
        loop {
            let (information, gradient) = self.derivatives(&values, fixed);
            let before = loss;
            while loss == before && damping < 1e6 {
                let mut damped = information.clone();
                damped.iter_mut().enumerate().for_each(|(index, row)| row[index] *= 1.0 + damping);
                let tried: Vec<_> = solve(damped, gradient.clone()).iter().zip(&values).map(|(a, b)| a + b).collect();
                match self.loss(&tried) {
                    lower if lower < loss => (values, loss, damping) = (tried, lower, damping / 5.0),
                    _ => damping *= 10.0,
                }
            }
            if before - loss < SETTLED * loss {
                return (values, loss);
            }
        }
    }

    fn weights(&self, values: &[f64]) -> Weights {
        let fields: Map<_, _> = self.names.iter().cloned().zip(values.iter().map(|&value| value.into())).collect();
        serde_json::from_value(fields.into()).expect("every weight is named, and finite")
    }

    fn loss(&self, values: &[f64]) -> f64 {
        let weights = self.weights(values);
        let surprise = |sample: &Sample| {
            let chance = chance(&weights, sample);
            -sample.weight * if sample.is_refused { chance } else { 1.0 - chance }.ln()
        };
        let pull = RIDGE / 2.0 * values.iter().map(|value| value * value).sum::<f64>();
        self.samples.iter().map(surprise).sum::<f64>() / self.total_weight + pull
    }

    /// The Fisher information, and the direction in which the loss falls.
    fn derivatives(&self, values: &[f64], fixed: Option<usize>) -> (Vec<Vec<f64>>, Vec<f64>) {
        let nudged = |index: usize| {
            let mut values = values.to_vec();
            values[index] += if fixed == Some(index) { 0.0 } else { NUDGE };
            self.weights(&values)
        };
        let (weights, nudged) = (self.weights(values), (0..values.len()).map(nudged).collect::<Vec<_>>());
        let mut information = vec![vec![0.0; values.len()]; values.len()];
        information.iter_mut().enumerate().for_each(|(index, row)| row[index] = RIDGE);
        let mut gradient: Vec<_> = values.iter().map(|value| -RIDGE * value).collect();
        for sample in self.samples {
            let said = chance(&weights, sample);
            let slopes: Vec<_> = nudged.iter().map(|nudged| (chance(nudged, sample) - said) / NUDGE).collect();
            let scale = sample.weight / self.total_weight / (said * (1.0 - said));
            for ((row, sum), slope) in information.iter_mut().zip(&mut gradient).zip(&slopes) {
                *sum += scale * slope * (f64::from(sample.is_refused) - said);
                row.iter_mut().zip(&slopes).for_each(|(cell, other)| *cell += scale * slope * other);
            }
        }
        (information, gradient)
    }
}

fn chance(weights: &Weights, sample: &Sample) -> f64 {
    SUREST + (1.0 - 2.0 * SUREST) * weights.risk(&sample.evidence).chance
}

/// Gauss-Jordan elimination. The matrix is positive definite, so no rows are swapped.
fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
    for pivot in 0..right.len() {
        let (pivot_row, pivot_right) = (matrix[pivot].clone(), right[pivot]);
        for index in (0..right.len()).filter(|&index| index != pivot) {
            let factor = matrix[index][pivot] / pivot_row[pivot];
            matrix[index].iter_mut().zip(&pivot_row).for_each(|(cell, above)| *cell -= factor * above);
            right[index] -= factor * pivot_right;
        }
    }
    right.iter().enumerate().map(|(index, value)| value / matrix[index][index]).collect()
}
