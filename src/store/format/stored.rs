//! Between the types in memory and the records on disk.

use super::v1;
use crate::engine::{SavedBucket, SavedScope};
use crate::history::rollup::{
    Activity, Burst, Caller, Cell, Level, QuotaTrack, RetryStats, Served, Source, Tally, Track, WaitTally,
};
use crate::history::storm::{Part, StormEvidence};
use crate::model::BucketKey;
use crate::model::{Label, LimiterKind, Report, Reset, ScopeId, Unit};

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
    ($name:ident: $($variant:ident),*) => {
        impl Stored for $name {
            type Form = v1::$name;

            fn store(&self) -> Self::Form {
                match self { $(Self::$variant => v1::$name::$variant),* }
            }

            fn load(form: Self::Form) -> Self {
                match form { $(v1::$name::$variant => Self::$variant),* }
            }
        }
    };
}

same_variants!(Unit: Requests, Tokens, InputTokens, OutputTokens, Other);

impl Stored for Option<LimiterKind> {
    type Form = Option<v1::Limiter>;

    fn store(&self) -> Self::Form {
        match (*self)? {
            LimiterKind::TokenBucket => Some(v1::Limiter::TokenBucket),
            LimiterKind::FixedWindow => Some(v1::Limiter::FixedWindow),
            LimiterKind::SlidingLog => Some(v1::Limiter::SlidingLog),
            LimiterKind::Concurrency => None,
        }
    }

    fn load(form: Self::Form) -> Self {
        Some(match form? {
            v1::Limiter::TokenBucket => LimiterKind::TokenBucket,
            v1::Limiter::FixedWindow => LimiterKind::FixedWindow,
            v1::Limiter::SlidingLog => LimiterKind::SlidingLog,
        })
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
    type Form = v1::Activity;

    fn store(&self) -> Self::Form {
        let warnings = store_track(&self.warnings, |()| ());
        v1::Activity { quotas: store_all(&self.quotas), callers: store_all(&self.callers), warnings }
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
    type Form = v1::Quota;

    fn store(&self) -> Self::Form {
        let Self { id, limit, window, is_declared, .. } = *self;
        let [name, label, owner] = [&self.name, &self.key.bucket, &self.key.owner].map(Label::store);
        let levels = store_track(&self.levels, |level| [level.low, level.spent]);
        v1::Quota { id, name, label, owner, unit: self.unit.store(), limit, window, is_declared, levels }
    }

    fn load(v1::Quota { id, name, label, owner, unit, limit, window, is_declared, levels }: Self::Form) -> Self {
        let [name, bucket, owner] = [name, label, owner].map(Label::load);
        let levels = load_track(levels, |[low, spent]| Level { low, spent });
        Self { id, name, key: BucketKey { bucket, owner }, unit: Unit::load(unit), limit, window, is_declared, levels }
    }
}

impl Stored for Caller {
    type Form = v1::Caller;

    fn store(&self) -> Self::Form {
        v1::Caller {
            client: self.client.store(),
            quotas: self.quotas.to_vec(),
            served: store_track(&self.served, |Served { calls, metered, tokens, input_tokens, output_tokens }| {
                ([calls, metered], [tokens, input_tokens, output_tokens])
            }),
            strain: store_track(
                &self.strain,
                |RetryStats { refused, numbered, retries, early_retries, sent_during_wait }| {
                    [refused, numbered, retries, early_retries, sent_during_wait]
                },
            ),
        }
    }

    fn load(form: Self::Form) -> Self {
        Self {
            client: Label::load(form.client),
            quotas: form.quotas.as_slice().into(),
            served: load_track(form.served, |([calls, metered], [tokens, input_tokens, output_tokens])| Served {
                calls,
                metered,
                tokens,
                input_tokens,
                output_tokens,
            }),
            strain: load_track(form.strain, |[refused, numbered, retries, early_retries, sent_during_wait]| {
                RetryStats { refused, numbered, retries, early_retries, sent_during_wait }
            }),
        }
    }
}

impl Stored for Burst {
    type Form = v1::Burst;

    fn store(&self) -> Self::Form {
        let Self { first, last, held_until, waits, is_backlog, .. } = *self;
        let refusals = [self.throttled, self.quota_exhausted, self.overloaded];
        let waits = (waits.count, [waits.sum, waits.min, waits.max]);
        let sources = self.sources.iter().map(|source| (source.quota, source.first, source.refused)).collect();
        v1::Burst { first, last, held_until, refusals, waits, sources, is_backlog }
    }

    fn load(v1::Burst { first, last, held_until, refusals, waits, sources, is_backlog }: Self::Form) -> Self {
        let ([throttled, quota_exhausted, overloaded], (count, [sum, min, max])) = (refusals, waits);
        let waits = WaitTally { count, sum, min, max };
        let sources = sources.into_iter().map(|(quota, first, refused)| Source { quota, first, refused }).collect();
        Self { first, last, held_until, throttled, quota_exhausted, overloaded, waits, sources, is_backlog }
    }
}

impl Stored for StormEvidence {
    type Form = v1::Case;

    fn store(&self) -> Self::Form {
        let Self { start, end, reach, told, .. } = *self;
        let parts = self.parts.iter().map(|(model, part)| {
            let (burst, activity) = (part.burst.store(), part.activity.store());
            v1::Part { model: model.store(), burst, activity, first: part.first, last: part.last }
        });
        let (provider, account) = (self.provider.store(), self.account.store());
        v1::Case { id: self.id.clone(), provider, account, start, end, reach, told, parts: parts.collect() }
    }

    fn load(v1::Case { id, provider, account, start, end, reach, told, parts }: Self::Form) -> Self {
        let parts = parts.into_iter().map(|v1::Part { model, burst, activity, first, last }| {
            let part = Part { burst: Burst::load(burst), activity: Activity::load(activity), first, last };
            (Label::load(model), Box::new(part))
        });
        let (provider, account) = (Label::load(provider), Label::load(account));
        Self { id, provider, account, start, end, reach, told, parts: parts.collect() }
    }
}

impl Stored for SavedScope {
    type Form = v1::Buckets;

    fn store(&self) -> Self::Form {
        let Self { held_until, last_told, last_throttled, .. } = *self;
        v1::Buckets { scope: self.id.store(), held_until, last_told, last_throttled, buckets: store_all(&self.buckets) }
    }

    fn load(v1::Buckets { scope, held_until, last_told, last_throttled, buckets }: Self::Form) -> Self {
        Self {
            id: ScopeId::load(scope),
            held_until,
            last_told,
            last_throttled,
            buckets: load_all(buckets),
            learned: Vec::new(),
        }
    }
}

impl Stored for SavedBucket {
    type Form = v1::Bucket;

    fn store(&self) -> Self::Form {
        let report = &self.report;
        v1::Bucket {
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
            limiter: report.limiter.store(),
            admitted: self.admitted,
            reported: self.reported,
            last_told: self.last_told,
            last_throttled: self.last_throttled,
            may_be_new_limit: self.may_be_new_limit,
            is_declared: self.is_declared,
        }
    }

    fn load(form: Self::Form) -> Self {
        let v1::Bucket { admitted, reported, last_told, last_throttled, may_be_new_limit, is_declared, .. } = form;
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
            limiter: Stored::load(form.limiter),
            ..Report::default()
        };
        let label = Label::load(form.label);
        Self { label, report, admitted, reported, last_told, last_throttled, may_be_new_limit, is_declared }
    }
}
