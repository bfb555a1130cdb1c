//! Follows rollups: remembers each scope's recent past, and opens a case when refusals begin.

use std::collections::HashMap;

use super::evidence::{StormEvidence, evidence_start};
use super::summary::{Gap, GapReason};
use crate::history::rollup::{Activity, Burst, QUIET, Rollup, Second, second};
use crate::model::{Label, ScopeId, number};

/// Cells per track: what a few scopes get, and what is left to each of very many.
const MOST_CELLS: usize = 1_024;
const FEWEST_CELLS: usize = 24;
/// Past the first of each pair, resolution is given up. Past the second, whole scopes and storms are.
const LEDGER_BYTES: (usize, usize) = (3 << 20, 32 << 20);
const CASE_BYTES: (usize, usize) = (3 << 20, 24 << 20);
/// Memory is looked at after this much has come in, or this long.
const TIDY_BYTES: usize = 1 << 20;
const TIDY_SECONDS: f64 = 600.0;
/// As long as the engine keeps counters, so that a nightly job is remembered.
const IDLE_LIFE: f64 = 25.0 * 3_600.0;
/// When memory is short, a name that came once is kept this long. Churning names would otherwise fill all of it.
const PASSING_LIFE: f64 = 180.0;
const MAX_GAPS: usize = 256;

/// The recent past of one scope: single seconds at its latest, and coarser the farther back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    pub activity: Activity,
    /// On the tracker's clock.
    pub told: f64,
    /// The earliest second that has changed since the ledger was last archived.
    pub changed_from: Option<Second>,
}

pub struct Tracker {
    pub ledgers: HashMap<ScopeId, Ledger, foldhash::fast::RandomState>,
    /// By provider and account, in order of time.
    cases: HashMap<(Label, Label), Vec<StormEvidence>, foldhash::fast::RandomState>,
    /// Wall time for an agent, and the file's own for a file.
    pub clock: Option<f64>,
    pub downtime: Vec<Gap>,
    ledger_cells: usize,
    case_cells: usize,
    untidy_bytes: usize,
    tidied: f64,
    is_crowded: bool,
}

impl Default for Tracker {
    fn default() -> Self {
        Self {
            ledgers: HashMap::default(),
            cases: HashMap::default(),
            clock: None,
            downtime: Vec::new(),
            ledger_cells: MOST_CELLS,
            case_cells: MOST_CELLS,
            untidy_bytes: 0,
            tidied: 0.0,
            is_crowded: false,
        }
    }
}

impl Tracker {
    pub fn absorb(&mut self, rollup: &Rollup, now: f64) {
        let Rollup { scope, activity: news, bursts, .. } = rollup;
        self.clock = Some(now);
        let ledger = match self.ledgers.get_mut(scope) {
            Some(ledger) => ledger,
            None => self.ledgers.entry(scope.clone()).or_default(),
        };
        let (first, last) = news.extent().unwrap_or((second(now), second(now)));

        let key = (scope.provider.clone(), scope.account.clone());
        let cases = if bursts.is_empty() { self.cases.get_mut(&key) } else { Some(self.cases.entry(key).or_default()) };
        if let Some(cases) = cases {
            bursts.iter().for_each(|burst| place(cases, rollup, burst, &ledger.activity));
            let tracks = news.quotas.len() + news.callers.len();
            let fair_cells = CASE_BYTES.1 / 2 / (32 * tracks * bursts.len()).max(1);
            let max_cells = self.case_cells.min(fair_cells).max(FEWEST_CELLS);
            let reached = cases.partition_point(|case| case.reach < first.into());
            for case in &mut cases[reached..] {
                case.note_recovery(&scope.model, news);
                if case.gather(&scope.model, &ledger.activity, news, max_cells) {
                    case.told = now;
                    self.untidy_bytes += news.heap_bytes().min(32 * tracks * max_cells);
                }
            }
            self.untidy_bytes += bursts.len() * size_of::<StormEvidence>();
        }

        ledger.activity.absorb(news, 0, Second::MAX);
        ledger.told = now;
        ledger.changed_from = Some(ledger.changed_from.map_or(first, |from| from.min(first)));
        // A backlog's next chunk goes on from here, even if the ledger knows of later times.
        let latest = ledger.activity.extent().map_or(last, |(_, latest)| latest.max(last));
        ledger.activity.thin(self.ledger_cells, &[last, latest]);
        self.untidy_bytes += news.heap_bytes();
    }

    pub fn note_downtime(&mut self, start: f64, end: f64) {
        let [start, end] = [start, end].map(number::to_millis);
        self.downtime.push(Gap { start, end, reason: GapReason::AgentDown });
        self.downtime.drain(..self.downtime.len().saturating_sub(MAX_GAPS));
    }

    pub fn cases(&self) -> impl Iterator<Item = &StormEvidence> {
        self.cases.values().flatten()
    }

    /// Whether this rollup could bear on a storm that has been released.
    pub fn is_stranger(&self, rollup: &Rollup, now: f64) -> bool {
        let cases = || self.cases.get(&(rollup.scope.provider.clone(), rollup.scope.account.clone()));
        let is_expected = |burst: &Burst| {
            cases().and_then(|cases| cases.last()).is_some_and(|case| (case.start..=case.reach).contains(&burst.first))
        };
        !rollup.bursts.iter().all(is_expected)
            || rollup.activity.extent().is_some_and(|(first, _)| f64::from(first) < now - QUIET)
    }

    /// Takes back a case that was released or saved.
    pub fn adopt(&mut self, case: StormEvidence) {
        self.untidy_bytes += case.heap_bytes();
        let cases = self.cases.entry((case.provider.clone(), case.account.clone())).or_default();
        cases.insert(cases.partition_point(|known| known.start < case.start), case);
    }

    /// Gives up the cases that `is_released`.
    pub fn release(&mut self, mut is_released: impl FnMut(&StormEvidence) -> bool) -> Vec<StormEvidence> {
        let mut released = Vec::new();
        self.cases.retain(|_, cases| {
            released.extend(cases.extract_if(.., |case| is_released(case)));
            !cases.is_empty()
        });
        released
    }

    /// Keeps memory within bounds, and gives up the cases that there is no room for. Call it after a round of rollups.
    pub fn make_room(&mut self, now: f64) -> Vec<StormEvidence> {
        self.tidy(now);
        if !std::mem::take(&mut self.is_crowded) {
            return Vec::new();
        }
        let mut released = self.release_down_to(CASE_BYTES.0 * 3 / 4, |case| case.reach < now);
        while self.case_bytes() > CASE_BYTES.0 && self.case_cells > FEWEST_CELLS {
            self.case_cells = fewer(self.case_cells);
            self.cases.values_mut().flatten().for_each(|case| case.thin(self.case_cells));
        }
        released.extend(self.release_down_to(CASE_BYTES.1, |_| true));
        released
    }

    /// The part of [`Self::make_room`] that gives up no case.
    pub fn tidy(&mut self, now: f64) {
        let is_due = self.untidy_bytes > TIDY_BYTES || (now - self.tidied).abs() > TIDY_SECONDS;
        if !is_due {
            return;
        }
        (self.untidy_bytes, self.tidied) = (0, now);
        self.ledgers.retain(|_, ledger| {
            let latest = ledger.activity.extent().map_or(0, |(_, latest)| latest);
            ledger.activity.forget_before(latest.saturating_sub(IDLE_LIFE as Second));
            now < ledger.told + IDLE_LIFE
        });
        let mut bytes = self.ledger_bytes();
        if bytes > LEDGER_BYTES.0 || self.case_bytes() > CASE_BYTES.0 {
            self.forget_passers_by(now - PASSING_LIFE);
            bytes = self.ledger_bytes();
        }
        self.ledger_cells = resized(self.ledger_cells, bytes, LEDGER_BYTES.0);
        while bytes > LEDGER_BYTES.0 && self.ledger_cells > FEWEST_CELLS {
            self.ledger_cells = fewer(self.ledger_cells);
            for Ledger { activity, .. } in self.ledgers.values_mut() {
                activity.thin(self.ledger_cells, &[activity.extent().map_or(0, |(_, latest)| latest)]);
            }
            bytes = self.ledger_bytes();
        }
        if bytes > LEDGER_BYTES.1 {
            self.forget_ledgers(bytes - LEDGER_BYTES.1 * 7 / 8);
        }
        let bytes = self.case_bytes();
        self.case_cells = resized(self.case_cells, bytes, CASE_BYTES.0);
        self.is_crowded = bytes > CASE_BYTES.0;
    }

    fn forget_passers_by(&mut self, before: f64) {
        self.ledgers.retain(|_, ledger| ledger.told >= before || ledger.is_lasting());
        let parts = self.cases.values_mut().flatten().flat_map(|case| case.models.values_mut());
        let ledgers = self.ledgers.values_mut().map(|ledger| &mut ledger.activity);
        parts
            .map(|part| &mut part.activity)
            .chain(ledgers)
            .for_each(|activity| activity.join_one_time_clients(second(before)));
    }

    /// Scopes that were seen for a moment go first, as a flood of made-up names does.
    fn forget_ledgers(&mut self, bytes: usize) {
        let rank = |ledger: &Ledger| (ledger.is_lasting(), second(ledger.told));
        let mut ranks: Vec<_> = self.ledgers.values().map(|ledger| (rank(ledger), ledger.bytes())).collect();
        ranks.sort_unstable();
        let mut sums = ranks.iter().scan(0, |sum, &(rank, size)| Some((rank, *sum + size)).inspect(|new| *sum = new.1));
        let Some((cut, _)) = sums.find(|&(_, sum)| sum >= bytes) else { return };
        self.ledgers.retain(|_, ledger| rank(ledger) > cut);
        self.ledgers.shrink_to_fit();
    }

    /// Those that have waited longest go first.
    fn release_down_to(&mut self, max_bytes: usize, may_go: impl Fn(&StormEvidence) -> bool) -> Vec<StormEvidence> {
        let mut excess = self.case_bytes().saturating_sub(max_bytes);
        let mut candidates: Vec<&StormEvidence> = self.cases().filter(|case| excess > 0 && may_go(case)).collect();
        candidates.sort_unstable_by(|a, b| a.told.total_cmp(&b.told).then(a.end.total_cmp(&b.end)));
        let needed = candidates.into_iter().take_while(|case| {
            let is_needed = excess > 0;
            excess = excess.saturating_sub(case.heap_bytes());
            is_needed
        });
        let ids: std::collections::HashSet<String> = needed.map(|case| case.id.clone()).collect();
        self.release(|case| ids.contains(&case.id))
    }

    fn ledger_bytes(&self) -> usize {
        self.ledgers.values().map(Ledger::bytes).sum()
    }

    fn case_bytes(&self) -> usize {
        self.cases().map(StormEvidence::heap_bytes).sum()
    }
}

impl Ledger {
    fn is_lasting(&self) -> bool {
        self.activity.extent().is_some_and(|(first, last)| last - first > 1)
    }

    fn bytes(&self) -> usize {
        size_of::<(ScopeId, Self)>() + self.activity.heap_bytes()
    }
}

/// Adds a burst to the case that it belongs to, which may be a new one, or two that it bridges.
fn place(cases: &mut Vec<StormEvidence>, rollup: &Rollup, burst: &Burst, known: &Activity) {
    let model = &rollup.scope.model;
    let earliest = evidence_start([known, &rollup.activity], burst.first);
    let end = cases.partition_point(|case| case.start - QUIET <= burst.last);
    let mut start = end;
    while let Some(case) = start.checked_sub(1).map(|index| &mut cases[index]) {
        case.note_recovery(model, known);
        case.note_recovery(model, &rollup.activity);
        if case.reach < burst.first {
            break;
        }
        start -= 1;
    }
    if start == end {
        cases.reserve_exact(1);
        return cases.insert(start, StormEvidence::open(&rollup.scope, burst, earliest));
    }
    for later in cases.drain(start + 1..end).collect::<Vec<_>>() {
        cases[start].join_later(later);
    }
    cases[start].add(model, burst, earliest);
}

fn fewer(cells: usize) -> usize {
    (cells * 3 / 4).max(FEWEST_CELLS)
}

/// Resolution comes back once there is room to spare.
fn resized(cells: usize, bytes: usize, budget: usize) -> usize {
    if bytes < budget / 2 { (cells * 2).min(MOST_CELLS) } else { cells }
}
