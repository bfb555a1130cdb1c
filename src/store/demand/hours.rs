//! Adds new samples to their hours, and summarizes each hour that they change.

use std::collections::{BTreeSet, HashMap};

use super::tables::Tables;
use crate::history::plan::{Batch, BucketId, DAY, HOUR, Samples, Summary, Terms};
use crate::history::rollup::Second;
use crate::model::ScopeId;
use crate::store::fault::Fault;

/// Batches, joined by bucket.
#[derive(Default)]
pub struct News {
    reported: HashMap<BucketId, (Terms, Samples)>,
    unreported: HashMap<ScopeId, Vec<Batch>>,
}

impl News {
    pub fn add(&mut self, batch: Batch) {
        if batch.is_unreported() {
            return self.unreported.entry(batch.id.scope.clone()).or_default().push(batch);
        }
        let (terms, samples) = self.reported.entry(batch.id).or_default();
        terms.update(batch.terms);
        samples.append(batch.samples);
    }

    pub fn file(self, tables: Tables<'_>, now: f64) -> Result<(), Fault> {
        let mut scopes: HashMap<_, Vec<_>> = self.unreported.keys().map(|scope| (scope.clone(), Vec::new())).collect();
        for (id, news) in self.reported {
            scopes.entry(id.scope.clone()).or_default().push((id, news));
        }
        for (scope, mut buckets) in scopes {
            let known: HashMap<_, _> =
                tables.buckets_of(&scope)?.into_iter().map(|(_, id, terms)| (id, terms)).collect();
            let unreported = self.unreported.get(&scope).map_or(&[][..], Vec::as_slice);
            if !unreported.is_empty() {
                let silent = known.keys().filter(|id| buckets.iter().all(|(other, _)| other != *id));
                buckets.extend(silent.map(|id| (id.clone(), Default::default())).collect::<Vec<_>>());
            }
            for (id, (new_terms, mut samples)) in buckets {
                let mut terms = known.get(&id).cloned().unwrap_or_default();
                let before = (terms.span(), terms.limiter);
                terms.update(new_terms);
                let in_use_until = terms.seen.saturating_add(terms.span().unwrap_or(0).max(DAY));
                let shared = unreported
                    .iter()
                    .filter(|batch| batch.terms.unit == terms.unit && batch.terms.seen <= in_use_until);
                shared.for_each(|batch| samples.append(batch.samples.clone()));
                let key = tables.put_bucket(&id, &terms)?;
                file_samples(tables, key, &terms, samples, before != (terms.span(), terms.limiter), now)?;
            }
        }
        Ok(())
    }
}

/// If the limiter turns out to work otherwise than was thought, every hour is summarized anew.
fn file_samples(
    tables: Tables<'_>,
    key: i64,
    terms: &Terms,
    samples: Samples,
    is_all_stale: bool,
    now: f64,
) -> Result<(), Fault> {
    let window = terms.span().unwrap_or(0);
    let mut stale = BTreeSet::from_iter(if is_all_stale { tables.hours(key, 0..Second::MAX)? } else { Vec::new() });
    let mut looked_until = 0;
    for (started, mut hour) in samples.into_hours() {
        // A window that begins in this hour can end in a later one.
        let reach = started.saturating_add(HOUR).saturating_add(window);
        let existing = tables.hours(key, started.max(looked_until)..reach)?;
        stale.extend(existing);
        looked_until = reach;
        if !stale.insert(started) {
            hour.append(tables.hour(key, started)?.unwrap_or_default());
        }
        hour.compact(terms.step());
        tables.put_hour(key, started, &hour, now + f64::from(terms.lead()))?;
    }
    for started in stale.into_iter().filter(|_| window > 0) {
        let period = started..started.saturating_add(HOUR);
        let samples = tables.samples(key, started.saturating_sub(terms.lead())..period.end)?;
        if let Some(summary) = Summary::new(&samples, terms, period.clone()) {
            tables.put_summary(key, period, &summary, now)?;
        }
    }
    Ok(())
}
