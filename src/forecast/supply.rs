//! What a quota can give within the horizon, and how far a demand is from outrunning it.

use smallvec::SmallVec;

use super::situation::Situation;
use crate::model::Unit;

#[derive(Clone, Debug)]
pub struct Supply {
    checks: SmallVec<[Check; 16]>,
    /// How many whole windows there are to run out in, and at least 1.
    pub windows: f64,
}

/// A moment by which demand may have outrun supply.
#[derive(Clone, Copy, Debug)]
struct Check {
    /// From now.
    seconds: f64,
    /// The seconds of demand that the supply has to meet.
    spending: f64,
    root_of_supply: f64,
}

/// Demand that comes in bursts about a steady rate.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    pub rate: f64,
    /// Variance over volume.
    pub dispersion: f64,
    /// For how long the rate was measured.
    pub seconds: f64,
}

/// The moment at which a flow comes closest to outrunning the supply.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    /// By how many standard deviations it does so. Below 0, it is expected to fit.
    pub z: f64,
    /// From now.
    pub seconds: f64,
}

impl Supply {
    pub fn new(situation: &Situation<'_>) -> Self {
        let Situation { shadow, age, horizon, idle, .. } = *situation;
        let checkpoints = shadow.checkpoints(age, age + horizon);
        // Requests come whole, so one more than the supply must come before any is refused.
        let whole = if shadow.spending.last.unit == Unit::Requests { 0.5 } else { 0.0 };
        let checks = checkpoints.iter().map(|checkpoint| Check {
            seconds: checkpoint.seconds - age,
            spending: checkpoint.spending.min(checkpoint.seconds - idle).max(0.0),
            root_of_supply: (checkpoint.supply.max(0.0) + whole).sqrt(),
        });
        let windows = checkpoints.iter().fold(1, |most, checkpoint| checkpoint.repeats.max(most));
        Self { checks: checks.collect(), windows: windows.into() }
    }

    /// The square root of a sum of bursts is close to normal, with a variance of a quarter of the dispersion whatever
    /// the sum. Doubt about the rate adds to that.
    pub fn shortfall(&self, flow: Flow) -> Shortfall {
        let (rate, mut worst) = (flow.rate.max(0.0), Shortfall { z: f64::MIN, seconds: 0.0 });
        for check in &self.checks {
            let variance = flow.dispersion * (1.0 + check.spending / flow.seconds) / 4.0;
            let z = ((rate * check.spending).sqrt() - check.root_of_supply) / variance.sqrt();
            if z > worst.z {
                worst = Shortfall { z, seconds: check.seconds };
            }
        }
        worst
    }
}
