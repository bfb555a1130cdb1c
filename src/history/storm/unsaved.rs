//! Finished storms that have no disk to go to.

use super::evidence::StormEvidence;
use super::order::Order;
use super::summary::{Storm, Timeline};
use super::tracker::Tracker;
use crate::history::rollup::Rollup;

const MAX_STORMS: usize = 2_000;
const MAX_TIMELINES: usize = 50;
/// Storms are added this many at a time between two sorts.
const SLACK: usize = 50;

/// Keeps the largest.
#[derive(Default)]
pub struct UnsavedStorms {
    storms: Vec<Storm>,
    unsorted: usize,
    omitted: u64,
    dropped_refusals: u64,
}

impl UnsavedStorms {
    pub fn add(&mut self, evidence: &StormEvidence, tracker: &Tracker, now: f64) {
        if !evidence.is_storm() {
            return;
        }
        self.storms.push(Storm {
            ongoing: false,
            timeline: Some(evidence.timeline()),
            ..evidence.analyse(&tracker.downtime, now)
        });
        self.unsorted += 1;
        if self.unsorted >= SLACK {
            self.unsorted = 0;
            self.storms.sort_by(|a, b| Order::Largest.compare(a, b));
            self.omitted += self.storms.len().saturating_sub(MAX_STORMS) as u64;
            self.storms.truncate(MAX_STORMS);
            self.storms.iter_mut().skip(MAX_TIMELINES).for_each(|storm| storm.timeline = None);
        }
    }

    pub fn storms(&self) -> &[Storm] {
        &self.storms
    }

    /// Once they are safe elsewhere.
    pub fn clear(&mut self) {
        self.storms = Vec::new();
    }

    /// The timeline of a storm that is in memory, here or in the tracker.
    pub fn timeline(&self, tracker: &Tracker, id: &str) -> Option<Timeline> {
        let unsaved = || self.storms.iter().find(|storm| storm.id == id)?.timeline.clone();
        tracker.storms().find(|evidence| evidence.id == id).map(StormEvidence::timeline).or_else(unsaved)
    }

    pub fn note_dropped(&mut self, rollup: &Rollup) {
        self.dropped_refusals += rollup.dropped_refusals;
    }

    pub(super) fn caveats(&self) -> impl Iterator<Item = String> {
        let losses = [
            (self.omitted, "Small storms left out to save memory"),
            (self.dropped_refusals, "Refusals left out because thousands of storms came at once"),
        ];
        losses.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}."))
    }
}
