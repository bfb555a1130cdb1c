//! Follows rollups: remembers each scope's recent past, and gathers a storm's evidence when refusals begin.

use std::collections::HashMap;

use super::evidence::{StormEvidence, evidence_start};
use super::summary::{Gap, GapReason};
use crate::history::rollup::{Activity, Burst, QUIET, Rollup, Second, second};
use crate::model::{Label, ScopeId, number};

/// Cells per track: what a few scopes get, and what is left to each of very many.
const MOST_CELLS: usize = 1_024;
const FEWEST_CELLS: usize = 24;
/// Past the first of each pair, resolution is given up. Past the second, whole scopes and storms are.
const RECENT_BYTES: (usize, usize) = (3 << 20, 32 << 20);
const STORM_BYTES: (usize, usize) = (3 << 20, 24 << 20);
/// Memory is looked at after this much has come in, or this long.
const CHECK_BYTES: usize = 1 << 20;
const CHECK_SECONDS: f64 = 600.0;
/// As long as the engine keeps counters, so that a nightly job is remembered.
const IDLE_LIFE: f64 = 25.0 * 3_600.0;
/// When memory is short, a name that came once is kept this long. Churning names would otherwise fill all of it.
const ONE_TIME_LIFE: f64 = 180.0;
const MAX_GAPS: usize = 256;

/// The recent past of one scope: single seconds at its latest, and coarser the farther back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecentActivity {
    pub activity: Activity,
    /// On the tracker's clock.
    pub updated: f64,
    /// The earliest second that has changed since the recent activity was last archived.
    pub changed_from: Option<Second>,
}

pub struct Tracker {
    pub recent: HashMap<ScopeId, RecentActivity, foldhash::fast::RandomState>,
    /// By provider and account, in order of time.
    storms: HashMap<(Label, Label), Vec<StormEvidence>, foldhash::fast::RandomState>,
    /// Wall time for an agent, and the file's own for a file.
    pub clock: Option<f64>,
    pub downtime: Vec<Gap>,
    recent_cells: usize,
    storm_cells: usize,
    unchecked_bytes: usize,
    checked: f64,
    is_crowded: bool,
}

impl Default for Tracker {
    fn default() -> Self {
        Self {
            recent: HashMap::default(),
            storms: HashMap::default(),
            clock: None,
            downtime: Vec::new(),
            recent_cells: MOST_CELLS,
            storm_cells: MOST_CELLS,
            unchecked_bytes: 0,
            checked: 0.0,
            is_crowded: false,
        }
    }
}

impl Tracker {
    pub fn absorb(&mut self, rollup: &Rollup, now: f64) {
        let Rollup { scope, activity: news, bursts, .. } = rollup;
        self.clock = Some(now);
        let recent = match self.recent.get_mut(scope) {
            Some(recent) => recent,
            None => self.recent.entry(scope.clone()).or_default(),
        };
        let (first, last) = news.extent().unwrap_or((second(now), second(now)));

        let key = (scope.provider.clone(), scope.account.clone());
        let storms =
            if bursts.is_empty() { self.storms.get_mut(&key) } else { Some(self.storms.entry(key).or_default()) };
        if let Some(storms) = storms {
            bursts.iter().for_each(|burst| place(storms, rollup, burst, &recent.activity));
            let tracks = news.quotas.len() + news.callers.len();
            let fair_cells = STORM_BYTES.1 / 2 / (32 * tracks * bursts.len()).max(1);
            let max_cells = self.storm_cells.min(fair_cells).max(FEWEST_CELLS);
            let reached = storms.partition_point(|storm| storm.open_until < first.into());
            for storm in &mut storms[reached..] {
                storm.note_recovery(&scope.model, news);
                if storm.gather(&scope.model, &recent.activity, news, max_cells) {
                    storm.updated = now;
                    self.unchecked_bytes += news.heap_bytes().min(32 * tracks * max_cells);
                }
            }
            self.unchecked_bytes += bursts.len() * size_of::<StormEvidence>();
        }

        recent.activity.absorb(news, 0, Second::MAX);
        recent.updated = now;
        recent.changed_from = Some(recent.changed_from.map_or(first, |from| from.min(first)));
        // A backlog's next chunk goes on from here, even if the recent activity knows of later times.
        let latest = recent.activity.extent().map_or(last, |(_, latest)| latest.max(last));
        recent.activity.thin(self.recent_cells, &[last, latest]);
        self.unchecked_bytes += news.heap_bytes();
    }

    pub fn note_downtime(&mut self, start: f64, end: f64) {
        let [start, end] = [start, end].map(number::to_millis);
        self.downtime.push(Gap { start, end, reason: GapReason::AgentDown });
        self.downtime.drain(..self.downtime.len().saturating_sub(MAX_GAPS));
    }

    pub fn storms(&self) -> impl Iterator<Item = &StormEvidence> {
        self.storms.values().flatten()
    }

    /// Whether this rollup could bear on a storm that has been released.
    pub fn may_reopen_storm(&self, rollup: &Rollup, now: f64) -> bool {
        let storms = || self.storms.get(&(rollup.scope.provider.clone(), rollup.scope.account.clone()));
        let is_expected = |burst: &Burst| {
            storms()
                .and_then(|storms| storms.last())
                .is_some_and(|storm| (storm.start..=storm.open_until).contains(&burst.first))
        };
        !rollup.bursts.iter().all(is_expected)
            || rollup.activity.extent().is_some_and(|(first, _)| f64::from(first) < now - QUIET)
    }

    /// Takes back a storm that was released or saved.
    pub fn adopt(&mut self, storm: StormEvidence) {
        self.unchecked_bytes += storm.heap_bytes();
        let storms = self.storms.entry((storm.provider.clone(), storm.account.clone())).or_default();
        storms.insert(storms.partition_point(|known| known.start < storm.start), storm);
    }

    /// Gives up the storms that `is_released`.
    pub fn release(&mut self, mut is_released: impl FnMut(&StormEvidence) -> bool) -> Vec<StormEvidence> {
        let mut released = Vec::new();
        self.storms.retain(|_, storms| {
            released.extend(storms.extract_if(.., |storm| is_released(storm)));
            !storms.is_empty()
        });
        released
    }

    /// Keeps memory within bounds, and gives up the storms that there is no room for. Call it after a round of rollups.
    pub fn make_room(&mut self, now: f64) -> Vec<StormEvidence> {
        self.limit_memory(now);
        if !std::mem::take(&mut self.is_crowded) {
            return Vec::new();
        }
        let mut released = self.release_down_to(STORM_BYTES.0 * 3 / 4, |storm| storm.open_until < now);
        while self.storm_bytes() > STORM_BYTES.0 && self.storm_cells > FEWEST_CELLS {
            self.storm_cells = fewer(self.storm_cells);
            self.storms.values_mut().flatten().for_each(|storm| storm.thin(self.storm_cells));
        }
        released.extend(self.release_down_to(STORM_BYTES.1, |_| true));
        released
    }

    /// The part of [`Self::make_room`] that gives up no storm.
    pub fn limit_memory(&mut self, now: f64) {
        let is_due = self.unchecked_bytes > CHECK_BYTES || (now - self.checked).abs() > CHECK_SECONDS;
        if !is_due {
            return;
        }
        (self.unchecked_bytes, self.checked) = (0, now);
        self.recent.retain(|_, recent| {
            let latest = recent.activity.extent().map_or(0, |(_, latest)| latest);
            recent.activity.forget_before(latest.saturating_sub(IDLE_LIFE as Second));
            now < recent.updated + IDLE_LIFE
        });
        let mut bytes = self.recent_bytes();
        if bytes > RECENT_BYTES.0 || self.storm_bytes() > STORM_BYTES.0 {
            self.forget_one_time_names(now - ONE_TIME_LIFE);
            bytes = self.recent_bytes();
        }
        self.recent_cells = resized(self.recent_cells, bytes, RECENT_BYTES.0);
        while bytes > RECENT_BYTES.0 && self.recent_cells > FEWEST_CELLS {
            self.recent_cells = fewer(self.recent_cells);
            for RecentActivity { activity, .. } in self.recent.values_mut() {
                activity.thin(self.recent_cells, &[activity.extent().map_or(0, |(_, latest)| latest)]);
            }
            bytes = self.recent_bytes();
        }
        if bytes > RECENT_BYTES.1 {
            self.forget_scopes(bytes - RECENT_BYTES.1 * 7 / 8);
        }
        let bytes = self.storm_bytes();
        self.storm_cells = resized(self.storm_cells, bytes, STORM_BYTES.0);
        self.is_crowded = bytes > STORM_BYTES.0;
    }

    fn forget_one_time_names(&mut self, before: f64) {
        self.recent.retain(|_, recent| recent.updated >= before || recent.was_seen_again());
        let models = self.storms.values_mut().flatten().flat_map(|storm| storm.models.values_mut());
        let recent = self.recent.values_mut().map(|recent| &mut recent.activity);
        models
            .map(|evidence| &mut evidence.activity)
            .chain(recent)
            .for_each(|activity| activity.join_one_time_clients(second(before)));
    }

    /// Scopes that were seen for a moment go first, as a flood of made-up names does.
    fn forget_scopes(&mut self, bytes: usize) {
        let rank = |recent: &RecentActivity| (recent.was_seen_again(), second(recent.updated));
        let mut ranks: Vec<_> = self.recent.values().map(|recent| (rank(recent), recent.bytes())).collect();
        ranks.sort_unstable();
        let mut sums = ranks.iter().scan(0, |sum, &(rank, size)| Some((rank, *sum + size)).inspect(|new| *sum = new.1));
        let Some((cut, _)) = sums.find(|&(_, sum)| sum >= bytes) else { return };
        self.recent.retain(|_, recent| rank(recent) > cut);
        self.recent.shrink_to_fit();
    }

    /// Those that have waited longest go first.
    fn release_down_to(&mut self, max_bytes: usize, may_go: impl Fn(&StormEvidence) -> bool) -> Vec<StormEvidence> {
        let mut excess = self.storm_bytes().saturating_sub(max_bytes);
        let mut candidates: Vec<&StormEvidence> = self.storms().filter(|storm| excess > 0 && may_go(storm)).collect();
        candidates.sort_unstable_by(|a, b| a.updated.total_cmp(&b.updated).then(a.end.total_cmp(&b.end)));
        let needed = candidates.into_iter().take_while(|storm| {
            let is_needed = excess > 0;
            excess = excess.saturating_sub(storm.heap_bytes());
            is_needed
        });
        let ids: std::collections::HashSet<String> = needed.map(|storm| storm.id.clone()).collect();
        self.release(|storm| ids.contains(&storm.id))
    }

    fn recent_bytes(&self) -> usize {
        self.recent.values().map(RecentActivity::bytes).sum()
    }

    fn storm_bytes(&self) -> usize {
        self.storms().map(StormEvidence::heap_bytes).sum()
    }
}

impl RecentActivity {
    fn was_seen_again(&self) -> bool {
        self.activity.extent().is_some_and(|(first, last)| last - first > 1)
    }

    fn bytes(&self) -> usize {
        size_of::<(ScopeId, Self)>() + self.activity.heap_bytes()
    }
}

/// Adds a burst to the storm that it belongs to, which may be a new one, or two that it bridges.
fn place(storms: &mut Vec<StormEvidence>, rollup: &Rollup, burst: &Burst, known: &Activity) {
    let model = &rollup.scope.model;
    let earliest = evidence_start([known, &rollup.activity], burst.first);
    let end = storms.partition_point(|storm| storm.start - QUIET <= burst.last);
    let mut start = end;
    while let Some(storm) = start.checked_sub(1).map(|index| &mut storms[index]) {
        storm.note_recovery(model, known);
        storm.note_recovery(model, &rollup.activity);
        if storm.open_until < burst.first {
            break;
        }
        start -= 1;
    }
    if start == end {
        storms.reserve_exact(1);
        return storms.insert(start, StormEvidence::open(&rollup.scope, burst, earliest));
    }
    for later in storms.drain(start + 1..end).collect::<Vec<_>>() {
        storms[start].join_later(later);
    }
    storms[start].add(model, burst, earliest);
}

fn fewer(cells: usize) -> usize {
    (cells * 3 / 4).max(FEWEST_CELLS)
}

/// Resolution comes back once there is room to spare.
fn resized(cells: usize, bytes: usize, budget: usize) -> usize {
    if bytes < budget / 2 { (cells * 2).min(MOST_CELLS) } else { cells }
}
