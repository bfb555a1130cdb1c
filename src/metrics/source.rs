//! Where a metric's values come from. Its labels, its series and what they cost all follow from that.

use strum::{EnumCount, VariantArray};

use super::histogram::WAIT_BOUNDS;
use super::sink::{Kind, Value};
use super::snapshot::{ClientCounts, Grades, Refusals, Row, ScopeSnapshot, Snapshot};
use crate::model::{BucketKey, Outcome, Steady};
use crate::quota::MAX_SPENDERS;

/// A value of `None` is unknown, and its series is absent.
#[derive(Debug)]
pub enum Source {
    Bucket(fn(&Row) -> Option<f64>),
    /// Each of a bucket's top spenders.
    Spenders,
    /// The refusals of one bucket, or of none that is known.
    Refusals(fn(&Refusals) -> Option<Value<'_>>),
    Client(fn(&ClientCounts) -> Option<f64>),
    /// A client's responses by outcome, and its throttles by bucket.
    Outcomes,
    Throttles,
    UnreadHeaders,
    Scope(fn(&ScopeSnapshot) -> Option<f64>),
    /// The forecast's record at a provider: one value, or its storms by result.
    Provider(fn(&Grades) -> Value<'_>),
    StormResults,
    Total(fn(&Snapshot) -> f64),
    /// Not in the snapshot: the agent makes it, with these labels.
    Agent(&'static [&'static str]),
}

/// What the engine's budget of series is charged for.
#[derive(Clone, Copy)]
pub enum Per {
    Scope,
    Bucket,
    RefusedBucket,
    Client,
    /// Each bucket that a client has seen.
    ClientBucket,
    UnreadHeader,
}

impl Source {
    pub const fn labels(&self) -> &'static [&'static str] {
        match self {
            Self::Bucket(_) | Self::Refusals(_) => &["provider", "account", "model", "bucket"],
            Self::Spenders | Self::Throttles => &["provider", "account", "model", "bucket", "client"],
            Self::Client(_) => &["provider", "account", "model", "client"],
            Self::Outcomes => &["provider", "account", "model", "client", "outcome"],
            Self::UnreadHeaders => &["provider", "account", "model", "header"],
            Self::Scope(_) => &["provider", "account", "model"],
            Self::Provider(_) => &["provider"],
            Self::StormResults => &["provider", "result"],
            Self::Total(_) => &[],
            Self::Agent(labels) => labels,
        }
    }

    /// The most series that it exports for each of these.
    pub const fn series_per(&self, per: Per, kind: Kind) -> usize {
        match (self, per, kind) {
            // With its `+Inf`, sum and count.
            (Self::Refusals(_), Per::RefusedBucket, Kind::Histogram) => WAIT_BOUNDS.len() + 3,
            (Self::Spenders, Per::Bucket, _) => MAX_SPENDERS,
            (Self::Outcomes, Per::Client, _) => Outcome::COUNT,
            (Self::Bucket(_), Per::Bucket, _)
            | (Self::Refusals(_), Per::RefusedBucket, _)
            | (Self::Client(_), Per::Client, _)
            | (Self::Throttles, Per::Client | Per::ClientBucket, _)
            | (Self::UnreadHeaders, Per::UnreadHeader, _)
            | (Self::Scope(_), Per::Scope, _) => 1,
            _ => 0,
        }
    }

    /// Gives `emit` each series' label values, when it began if it counts, and its value.
    pub fn walk(&self, snapshot: &Snapshot, mut emit: impl FnMut(&[&str], Option<Steady>, Value<'_>)) {
        let Snapshot { rows, scopes, totals } = snapshot;
        let clients = || scopes.iter().flat_map(|scope| scope.clients.iter().map(move |counts| (&scope.id, counts)));
        let count = |count: u64| Value::Number(count as f64);
        match self {
            Self::Bucket(read) => {
                for (row, value) in rows.iter().filter_map(|row| Some((row, read(row)?))) {
                    emit(&[&row.provider, &row.account, &row.model, &row.bucket], None, Value::Number(value));
                }
            }
            Self::Spenders => {
                for (row, spender) in rows.iter().flat_map(|row| row.spenders.iter().map(move |spender| (row, spender)))
                {
                    let labels: [&str; 5] = [&row.provider, &row.account, &row.model, &row.bucket, &spender.client];
                    emit(&labels, None, Value::Number(spender.share));
                }
            }
            Self::Refusals(read) => {
                for (id, refusals) in
                    scopes.iter().flat_map(|scope| scope.refusals.iter().map(move |each| (&scope.id, each)))
                {
                    let Some(value) = read(refusals) else { continue };
                    let since = matches!(value, Value::Histogram { .. }).then_some(refusals.since);
                    emit(
                        &[&id.provider, &refusals.key.account(&id.account), &id.model, &refusals.key.bucket],
                        since,
                        value,
                    );
                }
            }
            Self::Client(read) => {
                for (id, counts, value) in clients().filter_map(|(id, counts)| Some((id, counts, read(counts)?))) {
                    emit(
                        &[&id.provider, &id.account, &id.model, &counts.client],
                        Some(counts.since),
                        Value::Number(value),
                    );
                }
            }
            Self::Outcomes => {
                for (id, counts) in clients() {
                    for (outcome, responses) in Outcome::VARIANTS.iter().zip(counts.responses) {
                        let labels = [&id.provider, &id.account, &id.model, &counts.client, <&str>::from(outcome)];
                        emit(&labels, Some(counts.since), count(responses));
                    }
                }
            }
            Self::Throttles => {
                let unknown = BucketKey::UNKNOWN;
                for (id, counts) in clients() {
                    let named = counts.throttled.iter().map(|(key, throttles)| (key, *throttles));
                    for (key, throttles) in named.chain([(&unknown, counts.throttled_unknown)]) {
                        let labels: [&str; 5] =
                            [&id.provider, &key.account(&id.account), &id.model, &key.bucket, &counts.client];
                        emit(&labels, Some(counts.since), count(throttles));
                    }
                }
            }
            Self::UnreadHeaders => {
                for ScopeSnapshot { id, unread_headers, since, .. } in scopes {
                    for (header, times) in unread_headers {
                        emit(&[&id.provider, &id.account, &id.model, header], Some(*since), count(*times));
                    }
                }
            }
            Self::Scope(read) => {
                for (id, value) in scopes.iter().filter_map(|scope| Some((&scope.id, read(scope)?))) {
                    emit(&[&id.provider, &id.account, &id.model], None, Value::Number(value));
                }
            }
            Self::Provider(read) => {
                totals.grades.iter().for_each(|(provider, grades)| emit(&[provider], None, read(grades)))
            }
            Self::StormResults => {
                for (provider, grades) in &totals.grades {
                    emit(&[provider, "warned"], None, count(grades.warned));
                    emit(&[provider, "missed"], None, count(grades.missed));
                }
            }
            Self::Total(read) => emit(&[], None, Value::Number(read(snapshot))),
            Self::Agent(_) => {}
        }
    }
}
