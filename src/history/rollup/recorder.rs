//! The part of the history that runs for every capture.

use smallvec::SmallVec;

use super::activity::{Activity, FREE, QuotaId, QuotaTrack};
use super::backoff::Backoff;
use super::burst::{self, Burst};
use super::tallies::{Level, RetryStats, Served};
use super::track::{Second, second};
use crate::engine::bucket::Bucket;
use crate::model::{Label, Now, Observation, Outcome, Phase, checksum};

/// A capture that is older than this when it arrives belongs to a backlog.
const BACKLOG_AGE: f64 = 30.0;
/// A backlog can bring days between two drains. Each track then keeps this many cells, and more for each burst.
const CELLS: usize = 1_024;
const CELLS_PER_BURST: usize = 1_024;
const MAX_CELLS: usize = 32_768;
/// Thinning keeps up to four cells for each.
const MAX_BURSTS: usize = MAX_CELLS / 8;
const MAX_BACKOFFS: usize = 1_024;

/// Everything is on the steady clock.
#[derive(Default)]
pub struct Recorder {
    pub(super) pending: Option<Box<Pending>>,
    /// Beside the scope's buckets.
    marks: Vec<Mark>,
    /// Sorted by client.
    backoffs: Vec<(Label, Backoff)>,
}

/// What has happened since the last drain.
#[derive(Default)]
pub(super) struct Pending {
    pub activity: Activity,
    pub bursts: Vec<Burst>,
    pub dropped_refusals: u64,
    new_cells: usize,
    latest: Second,
}

/// What is remembered of a bucket from one capture to the next.
#[derive(Clone, Copy)]
struct Mark {
    /// With `limit`, tells whether the same bucket is still at this index.
    born: f64,
    limit: Option<f64>,
    id: QuotaId,
    total_spent: f64,
}

impl Recorder {
    /// Called for every capture, after `buckets` have taken it. `seen` and `ran_out` index them, `client` is the
    /// bounded name of the caller, and the call's instants are on the steady clock.
    pub fn record(
        &mut self,
        call: &Observation,
        client: &Label,
        buckets: &[Bucket],
        seen: &[usize],
        ran_out: Option<usize>,
        now: Now,
    ) {
        let at = second(call.time);
        let strain = self.strain(call, client);
        let pending = self.pending.get_or_insert_default();
        let mut quotas = SmallVec::<[QuotaId; 8]>::new();
        for &index in seen {
            let bucket = &buckets[index];
            let (id, spent) = Mark::advance(&mut self.marks, index, bucket);
            let is_new_second = pending.note_level(id, bucket, at, Level { low: remaining(call, bucket), spent });
            // A backlog has no ticks between its captures, so its warnings are noted here.
            if is_new_second && call.time >= bucket.last_seen && bucket.forecaster.is_warning() {
                pending.activity.note_warning(at);
            }
            quotas.push(id);
        }

        if call.is_free {
            quotas.push(FREE);
        }
        let caller = pending.activity.caller(client, &quotas);
        if strain != RetryStats::default() {
            pending.new_cells += usize::from(caller.strain.note(at, strain));
        }
        if strain.refused > 0 {
            let quota = ran_out.map(|index| self.marks[index].id);
            pending.note_refusal(call, quota, ran_out.map(|index| &buckets[index]), now);
        } else if !call.outcome.is_refusal() {
            pending.new_cells += usize::from(caller.served.note(at, served(call)));
        }
        pending.latest = pending.latest.max(at);
        if pending.new_cells > CELLS / 4 {
            pending.thin();
        }
    }

    /// Has the scope saved by the next drain, though no capture has come.
    pub fn note_change(&mut self) {
        self.pending.get_or_insert_default();
    }

    /// Called on each tick at which the forecast is warning of any of the scope's buckets.
    pub fn note_warning(&mut self, now: f64) {
        self.pending.get_or_insert_default().activity.note_warning(second(now));
    }

    /// `now` is the time of the scope's latest capture, or later.
    pub(super) fn forget_backoffs(&mut self, now: f64) {
        self.backoffs.retain(|(_, backoff)| !backoff.is_over(now));
        self.backoffs.shrink_to_fit();
    }

    fn strain(&mut self, call: &Observation, client: &Label) -> RetryStats {
        let retry_count = call.retry_count.filter(|&count| count > 0);
        let is_plain = call.outcome == Outcome::Ok && retry_count.is_none() && self.backoffs.is_empty();
        if is_plain || call.phase == Phase::Usage {
            return RetryStats::default();
        }
        let is_refused = call.outcome.is_refusal();
        let mut strain = RetryStats {
            refused: is_refused.into(),
            numbered: (is_refused && call.retry_count.is_some()).into(),
            retries: retry_count.is_some().into(),
            ..RetryStats::default()
        };
        let is_failure = call.outcome != Outcome::Ok && (call.retry_after.is_some() || call.retry_count.is_some());
        let backoff = match self.backoffs.binary_search_by(|(known, _)| known.cmp(client)) {
            Ok(index) => &mut self.backoffs[index].1,
            Err(index) if is_failure && self.backoffs.len() < MAX_BACKOFFS => {
                &mut self.backoffs.insert_mut(index, (client.clone(), Backoff::default())).1
            }
            Err(_) => return strain,
        };
        strain.sent_during_wait = backoff.is_waiting(call.admitted()).into();
        strain.early_retries = retry_count.is_some_and(|count| backoff.is_early_retry(count, call.admitted())).into();
        if is_failure {
            backoff.note_failure(call);
        }
        strain
    }
}

impl Pending {
    /// Says whether that took a new cell.
    #[inline]
    fn note_level(&mut self, id: QuotaId, bucket: &Bucket, at: Second, level: Level) -> bool {
        let quota = match self.activity.quotas.iter().position(|quota| quota.id == id) {
            Some(index) => &mut self.activity.quotas[index],
            None => self.activity.add_quota(empty_track(id, bucket)),
        };
        let is_new = quota.levels.note(at, level);
        if is_new {
            self.new_cells += 1;
            quota.key.clone_from(&bucket.key);
            quota.window = bucket.window().or(quota.window);
        }
        is_new
    }

    fn note_refusal(&mut self, call: &Observation, quota: Option<QuotaId>, bucket: Option<&Bucket>, now: Now) {
        let mut refusal = Burst::new(call.time, call.outcome, call.retry_after, quota);
        refusal.is_backlog = now.steady - call.time > BACKLOG_AGE;
        if let Some(reset) = bucket.and_then(|bucket| bucket.report.reset).filter(|_| call.retry_after.is_none()) {
            refusal.held_until = reset.at.max(call.time);
        }
        self.dropped_refusals += u64::from(!burst::insert(&mut self.bursts, refusal, MAX_BURSTS));
    }

    #[cold]
    fn thin(&mut self) {
        let edges = self.bursts.iter().flat_map(|burst| [second(burst.first), second(burst.last)]);
        let foci: Vec<Second> = edges.chain([self.latest]).collect();
        self.activity.thin((CELLS + CELLS_PER_BURST * self.bursts.len()).min(MAX_CELLS), &foci);
        self.new_cells = 0;
    }
}

impl Mark {
    /// The bucket's id, and what has been spent of it since the last call.
    #[inline]
    fn advance(marks: &mut Vec<Self>, index: usize, bucket: &Bucket) -> (QuotaId, f32) {
        let total_spent = bucket.forecaster.total_spent();
        if let Some(mark) = marks.get_mut(index)
            && mark.born == bucket.first_admitted
            && mark.limit == bucket.report.limit
        {
            let spent = total_spent - std::mem::replace(&mut mark.total_spent, total_spent);
            return (mark.id, amount(spent));
        }
        let mark = Self { born: bucket.first_admitted, limit: bucket.report.limit, id: quota_id(bucket), total_spent };
        if marks.len() <= index {
            marks.reserve_exact(index + 1 - marks.len());
            marks.resize(index + 1, Self { born: f64::NAN, ..mark });
        }
        marks[index] = mark;
        (mark.id, 0.0)
    }
}

/// A bucket that may be a new limit can change its label, so its name stands in. Its limit tells it apart.
fn quota_id(bucket: &Bucket) -> QuotaId {
    let label = if bucket.may_be_new_limit { &bucket.name } else { &bucket.key.bucket };
    let limit = bucket.report.limit.unwrap_or(0.0).to_le_bytes();
    checksum(&[label.as_bytes(), b"\0", bucket.key.owner.as_bytes(), &limit])
}

fn empty_track(id: QuotaId, bucket: &Bucket) -> QuotaTrack {
    QuotaTrack {
        id,
        name: bucket.name.clone(),
        key: bucket.key.clone(),
        unit: bucket.report.unit,
        limit: bucket.report.limit,
        window: None,
        is_declared: bucket.meter.is_some(),
        levels: Default::default(),
    }
}

/// What this call said was left. A bucket that has a newer report does not hold that.
#[inline]
fn remaining(call: &Observation, bucket: &Bucket) -> f32 {
    let remaining = if bucket.reported == call.time {
        bucket.report.remaining
    } else {
        let own = call.reports.iter().find(|report| report.bucket == bucket.name && report.owner == bucket.key.owner);
        own.and_then(|report| report.remaining)
    };
    remaining.map_or(f32::INFINITY, |remaining| remaining as f32)
}

#[inline]
fn served(call: &Observation) -> Served {
    let tokens = call.usage.total();
    Served {
        calls: (call.phase != Phase::Usage).into(),
        metered: tokens.is_some().into(),
        tokens: amount(tokens.unwrap_or(0.0)),
        input_tokens: amount(call.usage.input_tokens.unwrap_or(0.0)),
        output_tokens: amount(call.usage.output_tokens.unwrap_or(0.0)),
    }
}

/// Bounded, so that no sum of absurd amounts stops being a number.
#[inline]
fn amount(value: f64) -> f32 {
    if value > 0.0 { value.min(1e18) as f32 } else { 0.0 }
}
