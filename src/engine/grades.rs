//! The forecast's record in production, per provider.

use std::collections::BTreeMap;

use crate::forecast::Grade;
use crate::metrics::{Grades, Histogram};
use crate::model::Label;

const LEAD_BOUNDS: [f64; 8] = [5.0, 15.0, 30.0, 45.0, 60.0, 120.0, 300.0, 900.0];

/// Made-up providers past this many go ungraded.
const MAX_PROVIDERS: usize = 500;

#[derive(Default)]
pub struct GradeBook {
    /// Each provider's grades, and how many scopes it has.
    by_provider: BTreeMap<Label, (Grades, usize)>,
}

impl GradeBook {
    /// Starts a provider's counters at 0 with its first scope.
    pub fn open(&mut self, provider: &Label) {
        if let Some((_, scopes)) = self.by_provider.get_mut(provider) {
            *scopes += 1;
        } else if self.by_provider.len() < MAX_PROVIDERS {
            let lead = Histogram::new(&LEAD_BOUNDS);
            let grades = Grades { warned: 0, missed: 0, false_warnings: 0, lead };
            self.by_provider.insert(provider.clone(), (grades, 1));
        }
    }

    pub fn close(&mut self, provider: &Label) {
        let Some((_, scopes)) = self.by_provider.get_mut(provider) else { return };
        *scopes -= 1;
        if *scopes == 0 {
            self.by_provider.remove(provider);
        }
    }

    pub fn all(&self) -> Vec<(Label, Grades)> {
        self.by_provider.iter().map(|(provider, (grades, _))| (provider.clone(), grades.clone())).collect()
    }

    pub fn record(&mut self, provider: &Label, grade: Option<Grade>) {
        let Some(grade) = grade else { return };
        let Some((grades, _)) = self.by_provider.get_mut(provider) else { return };
        match grade {
            Grade::Warned { lead } => {
                grades.warned += 1;
                grades.lead.observe(lead);
            }
            Grade::Missed => grades.missed += 1,
            Grade::FalseWarning => grades.false_warnings += 1,
        }
    }
}
