//! Who is spending a quota now, and how much of its spending no capture accounts for.

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::model::{Label, Steady};

/// How many are named.
pub const MAX_SPENDERS: usize = 3;
/// How many are followed. A newcomer takes the place of the smallest.
const MAX_FOLLOWED: usize = 16;
/// "Now" is about the last 15 s of a minute's window, 2 minutes of an hour's, and 10 minutes of a day's.
const SHORTEST_MEMORY: f64 = 15.0;
/// A client's usual rate is the mean over this many times as long.
const USUAL_MEMORY: f64 = 8.0;
/// Its rate has risen if it is this many times the usual.
const RISE: f64 = 2.0;
/// After this many memories with no spending, nobody is spending.
const SILENCE: f64 = 4.0;
/// Smaller shares are not named, and smaller gaps between the headers and the captures are noise.
const LEAST_SHARE: f64 = 0.02;
const LEAST_UNACCOUNTED: f64 = 0.2;
const LEAST_UNACCOUNTED_CALLS: f64 = 3.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Spender {
    pub client: Label,
    pub share: f64,
    pub is_rising: bool,
}

/// Units spent, fading quickly and slowly.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sums {
    recent: f64,
    usual: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spenders {
    clients: Vec<(Label, Sums)>,
    /// By every client, followed or not.
    captured: Sums,
    /// What the readings show of the recent past.
    shown: f64,
    /// The time that the sums cover.
    seconds: Sums,
    /// The recent captured calls, and their durations weighted by their cost.
    calls: f64,
    durations: f64,
    last: Steady,
}

fn memory(window: f64) -> f64 {
    SHORTEST_MEMORY.max(2.0 * window.sqrt())
}

impl Sums {
    fn add(&mut self, units: f64) {
        self.recent += units;
        self.usual += units;
    }

    fn fade(&mut self, kept: Self) {
        self.recent *= kept.recent;
        self.usual *= kept.usual;
    }
}

impl Spenders {
    #[inline]
    pub fn add(&mut self, client: &Label, units: f64, duration: f64, at: Steady, window: f64) {
        if units <= 0.0 {
            return;
        }
        if at >= self.last + 1.0 {
            self.fade(at, window);
        }
        self.captured.add(units);
        self.calls += 1.0;
        self.durations += units * duration;
        match self.clients.iter_mut().find(|(known, _)| known == client) {
            Some((_, sums)) => sums.add(units),
            None => self.follow(client, Sums { recent: units, usual: units }),
        }
    }

    /// Takes what the readings show to have been spent by everyone. With `None` they prove nothing beyond the captures.
    pub fn add_shown(&mut self, units: Option<f64>) {
        self.shown = units.map_or(self.captured.recent, |units| self.shown + units);
    }

    /// The largest first, and the share that no capture accounts for.
    pub fn top(&self, history: Option<&History>, now: Steady, window: f64) -> (Vec<Spender>, Option<f64>) {
        if now - self.last > SILENCE * memory(window) || self.captured.recent <= 0.0 {
            return (Vec::new(), None);
        }
        // Readings show the calls that are still in flight, whose captures are yet to come.
        let latency = (self.durations / self.captured.recent) as f32;
        let shown = self.shown - history.map_or(0.0, |history| history.spent_in_last(latency).into());
        let (missing, mean_call) = (shown - self.captured.recent, self.captured.recent / self.calls);
        let is_unaccounted = missing >= (LEAST_UNACCOUNTED * shown).max(LEAST_UNACCOUNTED_CALLS * mean_call);
        let unaccounted = is_unaccounted.then_some(missing / shown);
        let total = self.captured.recent / (1.0 - unaccounted.unwrap_or(0.0));
        let mut top: Vec<_> = (self.clients.iter().filter(|(_, sums)| sums.recent >= LEAST_SHARE * total))
            .map(|(client, sums)| Spender {
                client: client.clone(),
                share: (sums.recent / total).min(1.0),
                is_rising: sums.recent * self.seconds.usual > RISE * sums.usual * self.seconds.recent,
            })
            .collect();
        top.sort_by(|a, b| b.share.total_cmp(&a.share));
        top.truncate(MAX_SPENDERS);
        (top, unaccounted)
    }

    fn fade(&mut self, at: Steady, window: f64) {
        let (elapsed, memory) = (at - self.last, memory(window));
        let kept = Sums { recent: (-elapsed / memory).exp(), usual: (-elapsed / memory / USUAL_MEMORY).exp() };
        let is_first = self.captured.usual == 0.0;
        let all = self.clients.iter_mut().map(|(_, sums)| sums).chain([&mut self.captured, &mut self.seconds]);
        all.for_each(|sums| sums.fade(kept));
        if !is_first {
            self.seconds.recent += memory * (1.0 - kept.recent);
            self.seconds.usual += memory * USUAL_MEMORY * (1.0 - kept.usual);
        }
        for sum in [&mut self.shown, &mut self.calls, &mut self.durations] {
            *sum *= kept.recent;
        }
        self.last = at;
    }

    #[cold]
    fn follow(&mut self, client: &Label, sums: Sums) {
        if self.clients.len() < MAX_FOLLOWED {
            self.clients.reserve_exact(1);
            self.clients.push((client.clone(), sums));
        } else if let Some(smallest) = self.clients.iter_mut().min_by(|a, b| a.1.recent.total_cmp(&b.1.recent)) {
            *smallest = (client.clone(), sums);
        }
    }
}
