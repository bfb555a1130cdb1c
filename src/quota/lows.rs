//! The lowest headroom of the last minute, so that a dip between scrapes is seen.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::model::Steady;

const SPAN: f64 = 60.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Low {
    at: Steady,
    headroom: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lows {
    /// The lowest of the latest second. Most reports go no further than this.
    latest: Option<Low>,
    /// One for each earlier second that no later one undercuts.
    earlier: VecDeque<Low>,
}

impl Lows {
    pub fn note(&mut self, at: Steady, headroom: f64) {
        match &mut self.latest {
            Some(latest) if at <= latest.at - SPAN => {}
            Some(latest) if at.0 as i64 <= latest.at.0 as i64 => {
                *latest = Low { at: latest.at.max(at), headroom: latest.headroom.min(headroom) };
            }
            latest => {
                let Some(closed) = latest.replace(Low { at, headroom }) else { return };
                while self.earlier.pop_back_if(|low| low.headroom >= closed.headroom).is_some() {}
                while self.earlier.pop_front_if(|low| low.at <= at - SPAN).is_some() {}
                self.earlier.push_back(closed);
            }
        }
    }

    pub fn lowest(&self, now: Steady) -> Option<f64> {
        let is_recent = |low: &&Low| low.at > now - SPAN;
        let candidates = [self.earlier.iter().find(is_recent), self.latest.as_ref().filter(is_recent)];
        candidates.into_iter().flatten().map(|low| low.headroom).reduce(f64::min)
    }
}
