//! The part of the history that runs for every capture.

use smallvec::SmallVec;

use super::activity::Activity;
use super::arrivals::{ARRIVALS_PER_SECOND, Arrival, Arrivals};
use super::backoff::{Backoff, RetryTiming};
use super::burst::{self, Burst, RefusalKey};
use super::caller::FREE;
use super::charges::{amount, amounts, is_too_large, refused};
use super::quota::{EMPTY, QuotaId, QuotaTrack};
use super::tallies::{Level, RetryStats};
use super::track::{Second, Track, second};
use crate::model::{Call, Label, LimiterKind, Now, Outcome, Phase, Reason, ScopeId, Unit, checksum};
use crate::quota::Quota;

/// A capture that is older than this when it arrives belongs to a backlog.
const BACKLOG_AGE: f64 = 30.0;
/// A backlog can bring days between two drains. Past this many new cells, a scope's seconds are joined.
const MAX_NEW_CELLS: usize = 250_000;
const MAX_BURSTS: usize = 4_096;
const MAX_BACKOFFS: usize = 1_024;
/// A duration that is longer is not believed to show when the call was admitted.
const LONGEST_CALL: f64 = 600.0;

/// What happened in one scope between two drains, in wall time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollup {
    pub scope: ScopeId,
    pub activity: Activity,
    /// In order of time.
    pub bursts: Vec<Burst>,
    /// Refusals that are in no burst, for want of room.
    pub dropped_refusals: u64,
    /// Of each token bucket of requests.
    pub arrivals: Vec<(QuotaId, Track<Arrivals>)>,
}

/// Everything is on the steady clock.
#[derive(Default)]
pub struct Recorder {
    pending: Option<Box<Pending>>,
    /// Beside the scope's buckets.
    memos: Vec<BucketMemo>,
    /// Sorted by client.
    backoffs: Vec<(Label, Backoff)>,
}

/// What has happened since the last drain.
#[derive(Default)]
struct Pending {
    activity: Activity,
    bursts: Vec<Burst>,
    dropped_refusals: u64,
    arrivals: Vec<(QuotaId, Track<Arrivals>)>,
    new_cells: usize,
    /// How many times the length of its cells has been doubled.
    doublings: u32,
}

/// What is remembered of a bucket from one capture to the next.
#[derive(Clone, Copy)]
struct BucketMemo {
    /// With `limit`, tells whether the same bucket is still at this index.
    tracked: Option<u32>,
    limit: Option<f64>,
    id: QuotaId,
    total_spent: f64,
    last_kept_arrival: f64,
}

impl Recorder {
    /// Called for every capture, after `buckets` have taken it. `seen` and `ran_out` index them, and `client`
    /// is the bounded name of the caller.
    pub fn record(
        &mut self,
        call: &Call<'_>,
        client: &Label,
        buckets: &[Quota],
        (seen, ran_out): (&[usize], Option<usize>),
        is_warning: impl Fn(&Quota) -> bool,
        now: Now,
    ) {
        let (answered, admitted) = (second(call.received.0), second(call.sent().0.max(call.received.0 - LONGEST_CALL)));
        let retries = self.follow_retries(call, client);
        let pending = self.pending.get_or_insert_default();
        let mut quotas = SmallVec::<[QuotaId; 8]>::new();
        for &index in seen {
            let bucket = &buckets[index];
            let (id, spent) = BucketMemo::advance(&mut self.memos, index, bucket);
            let level = Level { low: remaining(call, bucket), spent };
            // Headers describe the moment of admission, and the agent's own count the moment of the capture.
            let at = if bucket.is_declared() { answered } else { admitted };
            let is_new_second = pending.note_level(id, bucket, at, level);
            // A backlog has no ticks between its captures, so its warnings are noted here.
            if is_new_second && call.received >= bucket.last_seen && is_warning(bucket) {
                pending.activity.note_warning(answered);
            }
            let (memo, sent) = (&mut self.memos[index], call.sent().0);
            if bucket.unit == Unit::Requests && !memo.is_past_first_arrivals(sent) && call.is_served() {
                memo.last_kept_arrival = pending.note_arrival(id, bucket, sent, level.low).unwrap_or(0.0);
            }
            quotas.push(id);
        }

        if call.is_free {
            quotas.push(FREE);
        }
        let caller = pending.activity.caller(client, &quotas);
        if retries != RetryStats::default() {
            pending.new_cells += usize::from(caller.retries.note(answered, retries));
        }
        let is_retry = call.retry_count.is_some_and(|count| count > 0);
        if !call.outcome.is_refusal() {
            let served = amounts(call, &call.charge);
            pending.new_cells += usize::from(caller.served.note(admitted, served));
            if is_retry {
                caller.served_retries.note(admitted, served);
            }
        } else {
            let oversized = seen.iter().copied().find(|&index| is_too_large(call, &buckets[index]));
            let index = oversized.or(ran_out);
            let (bucket, quota) = index.map(|index| (&buckets[index], self.memos[index].id)).unzip();
            let reason = oversized.map(|_| Reason::TooLarge).or(call.reason);
            let key = RefusalKey { outcome: call.outcome, reason, quota };
            let refused = refused(call, bucket.map_or(Unit::Tokens, |bucket| bucket.unit), is_retry);
            pending.new_cells += usize::from(caller.refusals_for(key).note(answered, refused));
            if key.outcome == Outcome::Throttled && reason != Some(Reason::TooLarge) && refused.first_attempts.calls > 0
            {
                caller.throttled.note(answered, refused.first_attempts);
            }
            pending.note_refusal(call, key, bucket, now);
        }
        if pending.new_cells > MAX_NEW_CELLS {
            pending.doublings = (pending.doublings + 1).min(Second::BITS - 1);
            pending.activity.coarsen(1 << pending.doublings);
            pending.new_cells = 0;
        }
    }

    /// Takes what was recorded since the last drain, if anything was.
    pub fn drain(&mut self, scope: &ScopeId, now: Now) -> Option<Rollup> {
        let Pending { mut activity, mut bursts, dropped_refusals, mut arrivals, .. } = *self.pending.take()?;
        if let Some((_, latest)) = activity.extent() {
            self.backoffs.retain(|(_, backoff)| !backoff.is_over(latest.into()));
            self.backoffs.shrink_to_fit();
        }
        let step = now.step().round();
        if step != 0.0 {
            activity.shift(step as i32);
            bursts.iter_mut().for_each(|burst| burst.shift(step));
            arrivals.iter_mut().for_each(|(_, track)| track.shift(step as i32));
        }
        Some(Rollup { scope: scope.clone(), activity, bursts, dropped_refusals, arrivals })
    }

    /// Has the scope saved by the next drain, though no capture has come.
    pub fn note_change(&mut self) {
        self.pending.get_or_insert_default();
    }

    /// Called on each tick at which the forecast is warning of any of the scope's buckets.
    pub fn note_warning(&mut self, now: f64) {
        self.pending.get_or_insert_default().activity.note_warning(second(now));
    }

    fn follow_retries(&mut self, call: &Call<'_>, client: &Label) -> RetryStats {
        let retry_count = call.retry_count.filter(|&count| count > 0);
        let is_plain = call.outcome == Outcome::Ok && retry_count.is_none() && self.backoffs.is_empty();
        if is_plain || call.phase == Phase::Usage {
            return RetryStats::default();
        }
        let retries = retry_count.is_some().into();
        let is_failure = call.outcome != Outcome::Ok && (call.retry_after.is_some() || call.retry_count.is_some());
        let backoff = match self.backoffs.binary_search_by(|(known, _)| known.cmp(client)) {
            Ok(index) => &mut self.backoffs[index].1,
            Err(index) if is_failure && self.backoffs.len() < MAX_BACKOFFS => {
                &mut self.backoffs.insert_mut(index, (client.clone(), Backoff::default())).1
            }
            Err(_) => return RetryStats { retries, unmatched: retries, ..RetryStats::default() },
        };
        let sent_during_wait = backoff.is_waiting(call.sent().0).into();
        let timing = retry_count.map(|count| backoff.match_retry(count, call.sent().0));
        if is_failure {
            backoff.note_failure(call);
        }
        let [early, unmatched] = [RetryTiming::Early, RetryTiming::Unmatched].map(|each| (timing == Some(each)).into());
        RetryStats { retries, early, unmatched, sent_during_wait }
    }
}

impl Pending {
    /// Says whether that took a new cell.
    #[inline]
    fn note_level(&mut self, id: QuotaId, bucket: &Quota, at: Second, level: Level) -> bool {
        let quota = match self.activity.quotas.iter().position(|quota| quota.id == id) {
            Some(index) => &mut self.activity.quotas[index],
            None => self.activity.add_quota(empty_track(id, bucket)),
        };
        let is_new = quota.levels.note(at, level);
        if is_new {
            self.new_cells += 1;
            quota.key.clone_from(&bucket.key);
            quota.note_window(bucket.window(), bucket.is_window_withdrawn());
            quota.limiter = bucket.kind().or(quota.limiter);
            quota.resets_at = bucket.newest.reset.map(|reset| reset.0).or(quota.resets_at);
        }
        is_new
    }

    /// Gives the time of the last arrival that is kept of that second, once there is no room for more.
    fn note_arrival(&mut self, id: QuotaId, bucket: &Quota, sent: f64, remaining: f32) -> Option<f64> {
        let is_wanted = bucket.kind() == Some(LimiterKind::TokenBucket) && remaining.is_finite() && self.doublings == 0;
        let limit = bucket.limit.filter(|_| is_wanted)?;
        let track = match self.arrivals.iter().position(|(known, _)| *known == id) {
            Some(index) => &mut self.arrivals[index].1,
            None => &mut self.arrivals.push_mut((id, Track::default())).1,
        };
        // The call itself took one.
        track.note(second(sent), Arrivals::of(Arrival::new(sent, remaining < limit as f32 - 1.0)));
        let cell = track.cells().last()?;
        Some(f64::from(cell.first) + cell.tally.iter().nth(ARRIVALS_PER_SECOND - 1)?.seconds())
    }

    fn note_refusal(&mut self, call: &Call<'_>, key: RefusalKey, bucket: Option<&Quota>, now: Now) {
        let mut refusal = Burst::new(call.received.0, key, call.retry_after);
        refusal.is_backlog = now.steady - call.received > BACKLOG_AGE;
        let emptied = bucket.filter(|_| key.reason != Some(Reason::TooLarge));
        if let Some(reset) = emptied.and_then(|bucket| bucket.newest.reset) {
            // A quota that refills slowly asks for a short wait, and is still empty long after it.
            let share = if call.retry_after.is_some() { EMPTY } else { 1.0 };
            refusal.held_until = refusal.held_until.max(call.received.0 + share * (reset.0 - call.received.0));
        }
        self.dropped_refusals += u64::from(!burst::insert(&mut self.bursts, refusal, MAX_BURSTS));
    }
}

impl BucketMemo {
    /// Spares most calls of a busy second the look-up of its arrivals.
    fn is_past_first_arrivals(&self, sent: f64) -> bool {
        sent >= self.last_kept_arrival && second(sent) == second(self.last_kept_arrival)
    }

    /// The bucket's id, and what has been spent of it since the last call.
    #[inline]
    fn advance(memos: &mut Vec<Self>, index: usize, bucket: &Quota) -> (QuotaId, f32) {
        let total_spent = bucket.total_spent();
        if let Some(memo) = memos.get_mut(index)
            && memo.tracked == Some(bucket.id)
            && memo.limit == bucket.limit
        {
            let spent = total_spent - std::mem::replace(&mut memo.total_spent, total_spent);
            return (memo.id, amount(spent));
        }
        let memo = Self {
            tracked: Some(bucket.id),
            limit: bucket.limit,
            id: quota_id(bucket),
            total_spent,
            last_kept_arrival: 0.0,
        };
        if memos.len() <= index {
            memos.reserve_exact(index + 1 - memos.len());
            memos.resize(index + 1, Self { tracked: None, ..memo });
        }
        memos[index] = memo;
        (memo.id, 0.0)
    }
}

/// A bucket that may be a new limit can change its label, so its name stands in. Its limit tells it apart.
fn quota_id(bucket: &Quota) -> QuotaId {
    let label = if bucket.may_be_new_limit() { &bucket.name } else { &bucket.key.bucket };
    let limit = bucket.limit.unwrap_or(0.0).to_le_bytes();
    checksum(&[label.as_bytes(), b"\0", bucket.key.owner.as_bytes(), &limit])
}

fn empty_track(id: QuotaId, bucket: &Quota) -> QuotaTrack {
    QuotaTrack {
        id,
        name: bucket.name.clone(),
        key: bucket.key.clone(),
        unit: bucket.unit,
        limit: bucket.limit,
        is_advisory: bucket.is_advisory,
        is_declared: bucket.is_declared(),
        ..QuotaTrack::default()
    }
}

/// What this call said was left. A bucket that has a newer report does not hold that.
#[inline]
fn remaining(call: &Call<'_>, bucket: &Quota) -> f32 {
    let remaining = if bucket.newest.received == call.received {
        bucket.newest.remaining
    } else {
        let own = call.reports.iter().find(|report| {
            report.bucket == bucket.name && (report.owner.is_empty() || report.owner == bucket.key.owner)
        });
        own.and_then(|report| report.remaining)
    };
    remaining.map_or(f32::INFINITY, |remaining| remaining as f32)
}
