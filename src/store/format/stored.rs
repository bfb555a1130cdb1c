//! Between the types in memory and the records on disk.

use super::{v1, v2};
use crate::engine::{SavedBucket, SavedScope};
use crate::history::rollup::{
    Activity, Amounts, Burst, Caller, Cell, Level, QuotaTrack, RefusalKey, Refusals, Refused, RetryStats, Source,
    Tally, Track, WaitTally,
};
use crate::history::storm::{ModelEvidence, StormEvidence};
use crate::model::{BucketKey, Label, LimiterKind, Outcome, Reason, Report, Reset, ScopeId, Unit};

pub trait Stored: Sized {
    type Form;

    fn store(&self) -> Self::Form;
    fn load(form: Self::Form) -> Self;
}

pub fn store_all<T: Stored>(items: &[T]) -> Vec<T::Form> {
    items.iter().map(T::store).collect()
}

pub fn load_all<T: Stored>(forms: Vec<T::Form>) -> Vec<T> {
    forms.into_iter().map(T::load).collect()
}

/// For an enum whose variants have the same names on disk.
macro_rules! same_variants {
    ($format:ident::$name:ident: $($variant:ident),*) => {
        impl Stored for $name {
            type Form = $format::$name;

            fn store(&self) -> Self::Form {
                match self { $(Self::$variant => $format::$name::$variant),* }
            }

            fn load(form: Self::Form) -> Self {
                match form { $($format::$name::$variant => Self::$variant),* }
            }
        }
    };
}

same_variants!(v1::Unit: Requests, Tokens, InputTokens, OutputTokens, Other);
same_variants!(v2::LimiterKind: TokenBucket, FixedWindow, SlidingLog, Concurrency);
same_variants!(v2::Outcome: Ok, Throttled, QuotaExhausted, Overloaded, Error);
same_variants!(v2::Reason: Exhausted, TooLarge, Ramp, Secondary, Concurrency, Unexplained);

impl<T: Stored> Stored for Option<T> {
    type Form = Option<T::Form>;

    fn store(&self) -> Self::Form {
        self.as_ref().map(T::store)
    }

    fn load(form: Self::Form) -> Self {
        form.map(T::load)
    }
}

impl Stored for Label {
    type Form = v1::Text;

    fn store(&self) -> Self::Form {
        self.as_str().into()
    }

    fn load(text: Self::Form) -> Self {
        Self::new(&text)
    }
}

impl Stored for ScopeId {
    type Form = v1::ScopeId;

    fn store(&self) -> Self::Form {
        [&self.provider, &self.account, &self.model].map(Label::store)
    }

    fn load(form: Self::Form) -> Self {
        let [provider, account, model] = form.map(Label::load);
        Self { provider, account, model }
    }
}

fn store_track<T: Tally, F>(track: &Track<T>, store: impl Fn(T) -> F) -> v1::Track<F> {
    let mut end = 0;
    let cell = |cell: &Cell<T>| {
        (cell.first - std::mem::replace(&mut end, cell.last), cell.last - cell.first, store(cell.tally))
    };
    track.cells().iter().map(cell).collect()
}

fn load_track<T: Tally, F>(track: v1::Track<F>, load: impl Fn(F) -> T) -> Track<T> {
    let mut last = 0_u32;
    let cell = |(gap, length, tally)| {
        let first = last.saturating_add(gap);
        last = first.saturating_add(length);
        Cell { first, last, tally: load(tally) }
    };
    track.into_iter().map(cell).collect()
}

impl Stored for Activity {
    type Form = v2::Activity;

    fn store(&self) -> Self::Form {
        let warnings = store_track(&self.warnings, |()| ());
        v2::Activity { quotas: store_all(&self.quotas), callers: store_all(&self.callers), warnings }
    }

    fn load(form: Self::Form) -> Self {
        Self {
            quotas: load_all(form.quotas),
            callers: load_all(form.callers),
            warnings: load_track(form.warnings, |()| ()),
        }
    }
}

impl Stored for QuotaTrack {
    type Form = v2::Quota;

    fn store(&self) -> Self::Form {
        let Self { id, limit, window, is_declared, resets_at, is_advisory, .. } = *self;
        let [name, label, owner] = [&self.name, &self.key.bucket, &self.key.owner].map(Label::store);
        let levels = store_track(&self.levels, |level| [level.low, level.spent]);
        let base = v1::Quota { id, name, label, owner, unit: self.unit.store(), limit, window, is_declared, levels };
        v2::Quota { base, limiter: self.limiter.store(), resets_at, is_advisory }
    }

    fn load(v2::Quota { base, limiter, resets_at, is_advisory }: Self::Form) -> Self {
        let v1::Quota { id, name, label, owner, unit, limit, window, is_declared, levels } = base;
        let [name, bucket, owner] = [name, label, owner].map(Label::load);
        let (key, unit, limiter) = (BucketKey { bucket, owner }, Unit::load(unit), Stored::load(limiter));
        let levels = load_track(levels, |[low, spent]| Level { low, spent });
        let rest = Self::default();
        Self { id, name, key, unit, limit, window, limiter, resets_at, is_declared, is_advisory, levels, ..rest }
    }
}

fn store_amounts(Amounts { calls, metered, tokens, input_tokens, output_tokens, seconds }: Amounts) -> v2::Amounts {
    ([calls, metered], [tokens, input_tokens, output_tokens, seconds])
}

fn load_amounts(([calls, metered], [tokens, input_tokens, output_tokens, seconds]): v2::Amounts) -> Amounts {
    Amounts { calls, metered, tokens, input_tokens, output_tokens, seconds }
}

impl Stored for RefusalKey {
    type Form = v2::RefusalKey;

    fn store(&self) -> Self::Form {
        (self.outcome.store(), self.reason.store(), self.quota)
    }

    fn load((outcome, reason, quota): Self::Form) -> Self {
        Self { outcome: Outcome::load(outcome), reason: Stored::load(reason), quota }
    }
}

impl Stored for Refusals {
    type Form = (v2::RefusalKey, v1::Track<v2::Refused>);

    fn store(&self) -> Self::Form {
        let store = |Refused { calls, numbered, largest, first_attempts, left }| {
            ([calls, numbered], [largest, left], store_amounts(first_attempts))
        };
        (self.key.store(), store_track(&self.track, store))
    }

    fn load((key, track): Self::Form) -> Self {
        let load = |([calls, numbered], [largest, left], first_attempts): v2::Refused| Refused {
            calls,
            numbered,
            largest,
            left,
            first_attempts: load_amounts(first_attempts),
        };
        Self { key: RefusalKey::load(key), track: load_track(track, load) }
    }
}

impl Stored for Caller {
    type Form = v2::Caller;

    fn store(&self) -> Self::Form {
        v2::Caller {
            client: self.client.store(),
            quotas: self.quotas.to_vec(),
            served: store_track(&self.served, store_amounts),
            served_retries: store_track(&self.served_retries, store_amounts),
            throttled: store_track(&self.throttled, store_amounts),
            refusals: store_all(&self.refusals),
            retries: store_track(&self.retries, |RetryStats { retries, early, unmatched, sent_during_wait }| {
                [retries, early, unmatched, sent_during_wait]
            }),
        }
    }

    fn load(form: Self::Form) -> Self {
        let retries = |[retries, early, unmatched, sent_during_wait]: [u32; 4]| RetryStats {
            retries,
            early,
            unmatched,
            sent_during_wait,
        };
        Self {
            client: Label::load(form.client),
            quotas: form.quotas.as_slice().into(),
            served: load_track(form.served, load_amounts),
            served_retries: load_track(form.served_retries, load_amounts),
            throttled: load_track(form.throttled, load_amounts),
            refusals: load_all(form.refusals),
            retries: load_track(form.retries, retries),
        }
    }
}

impl Stored for Burst {
    type Form = v2::Burst;

    fn store(&self) -> Self::Form {
        let Self { first, last, held_until, waits, is_backlog, .. } = *self;
        let waits = (waits.count, [waits.sum, waits.min, waits.max]);
        let source = |source: &Source| (source.key.store(), [source.first, source.last], source.refused);
        v2::Burst { first, last, held_until, waits, sources: self.sources.iter().map(source).collect(), is_backlog }
    }

    fn load(v2::Burst { first, last, held_until, waits, sources, is_backlog }: Self::Form) -> Self {
        let (count, [sum, min, max]) = waits;
        let sources = sources.into_iter().map(|(key, [first, last], refused)| Source {
            key: RefusalKey::load(key),
            first,
            last,
            refused,
        });
        let waits = WaitTally { count, sum, min, max };
        Self { first, last, held_until, waits, sources: sources.collect(), is_backlog }
    }
}

impl Stored for StormEvidence {
    type Form = v2::Evidence;

    fn store(&self) -> Self::Form {
        let Self { start, end, open_until, updated, .. } = *self;
        let models = self.models.iter().map(|(model, evidence)| {
            let ModelEvidence { ref burst, ref activity, first, last } = **evidence;
            v2::ModelEvidence { model: model.store(), burst: burst.store(), activity: activity.store(), first, last }
        });
        let (id, provider, account) = (self.id.clone(), self.provider.store(), self.account.store());
        v2::Evidence { id, provider, account, start, end, open_until, updated, models: models.collect() }
    }

    fn load(v2::Evidence { id, provider, account, start, end, open_until, updated, models }: Self::Form) -> Self {
        let models = models.into_iter().map(|v2::ModelEvidence { model, burst, activity, first, last }| {
            let evidence = ModelEvidence { burst: Burst::load(burst), activity: Activity::load(activity), first, last };
            (Label::load(model), Box::new(evidence))
        });
        let (provider, account) = (Label::load(provider), Label::load(account));
        Self { id, provider, account, start, end, open_until, updated, models: models.collect() }
    }
}

impl Stored for SavedScope {
    type Form = v2::Buckets;

    fn store(&self) -> Self::Form {
        let Self { held_until, last_heard: last_received, last_throttled, .. } = *self;
        let (scope, buckets, learned) = (self.id.store(), store_all(&self.buckets), self.learned.clone());
        v2::Buckets { scope, held_until, last_received, last_throttled, buckets, learned }
    }

    fn load(v2::Buckets { scope, held_until, last_received, last_throttled, buckets, learned }: Self::Form) -> Self {
        Self {
            id: ScopeId::load(scope),
            held_until,
            last_heard: last_received,
            last_throttled,
            buckets: load_all(buckets),
            learned,
        }
    }
}

impl Stored for SavedBucket {
    type Form = v2::Bucket;

    fn store(&self) -> Self::Form {
        let report = &self.report;
        let base = v1::Bucket {
            name: report.bucket.store(),
            label: self.label.store(),
            owner: report.owner.store(),
            unit: report.unit.store(),
            limit: report.limit,
            remaining: report.remaining,
            used: report.used,
            rounding: report.rounding,
            reset: report.reset.map(|reset| (reset.after, reset.at, reset.is_instant)),
            window: report.window,
            limiter: None,
            admitted: self.admitted,
            reported: self.reported,
            last_received: self.last_heard,
            last_throttled: self.last_throttled,
            may_be_new_limit: self.may_be_new_limit,
            is_declared: self.is_declared,
        };
        let Report { is_prepaid, is_advisory, is_from_refusal, .. } = *report;
        v2::Bucket { base, limiter: report.limiter.store(), is_prepaid, is_advisory, is_from_refusal }
    }

    fn load(v2::Bucket { base: form, limiter, is_prepaid, is_advisory, is_from_refusal }: Self::Form) -> Self {
        let v1::Bucket {
            admitted,
            reported,
            last_received: last_heard,
            last_throttled,
            may_be_new_limit,
            is_declared,
            ..
        } = form;
        let report = Report {
            bucket: Label::load(form.name),
            owner: Label::load(form.owner),
            unit: Unit::load(form.unit),
            limit: form.limit,
            remaining: form.remaining,
            used: form.used,
            rounding: form.rounding,
            reset: form.reset.map(|(after, at, is_instant)| Reset { after, at, is_instant }),
            window: form.window,
            limiter: Stored::load(limiter),
            is_prepaid,
            is_advisory,
            is_from_refusal,
        };
        let label = Label::load(form.label);
        Self { label, report, admitted, reported, last_heard, last_throttled, may_be_new_limit, is_declared }
    }
}
