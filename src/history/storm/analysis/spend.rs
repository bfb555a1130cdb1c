//! What one client spent.

use crate::model::Unit;

#[derive(Clone, Copy, Default)]
pub(super) struct Spend {
    pub served: f64,
    /// Those of `served` that were not free.
    pub calls: f64,
    /// In the unit of the spending.
    pub spent: f64,
    /// The calls that said what they cost, and the sum of that.
    pub metered: f64,
    pub stated: f64,
}

impl Spend {
    /// By its own word, with calls that gave no usage taken to be like the others.
    pub fn stated_cost(&self, unit: Unit) -> Option<f64> {
        match unit {
            Unit::Requests => Some(self.calls),
            _ if self.stated > 0.0 && self.metered * 2.0 >= self.calls => {
                Some(self.stated * (self.calls / self.metered).max(1.0))
            }
            _ => (self.calls == 0.0).then_some(0.0),
        }
    }
}
