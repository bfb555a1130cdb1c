//! The buckets that a search finds: counted, ordered and cut to one page.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::search::{Filter, Search, labels};
use super::state::{Entry, State, worst_first};
use crate::engine::Row;
use crate::model::Label;

/// More than a menu can usefully hold. Search finds the rest.
const MAX_PROVIDERS: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub buckets: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<Entry>,
    /// The rank of the first of `buckets`. An offset past the end gives the last page.
    pub offset: usize,
    pub matching: usize,
    /// How many would match with each `state`.
    pub matching_states: BTreeMap<State, usize>,
    /// The rest is about every live bucket, whatever the search.
    pub total: usize,
    pub states: BTreeMap<State, usize>,
    pub providers: BTreeSet<Label>,
}

impl Listing {
    pub(super) fn new(rows: &[Row], search: &Search, filter: &Filter<'_>) -> Self {
        let (mut listing, mut found) = (Self { total: rows.len(), ..Self::default() }, Vec::new());
        for row in rows {
            let state = State::of(row);
            *listing.states.entry(state).or_default() += 1;
            if listing.providers.len() < MAX_PROVIDERS {
                listing.providers.insert(row.provider.clone());
            }
            if filter.has_bucket(row) {
                *listing.matching_states.entry(state).or_default() += 1;
                found.extend(search.state.is_none_or(|wanted| wanted == state).then_some((state, row)));
            }
        }

        let (matching, limit) = (found.len(), search.limit.unwrap_or(usize::MAX));
        let last_page = matching.saturating_sub(1) / limit.max(1) * limit;
        let offset = if search.offset < matching { search.offset } else { last_page };
        let end = offset.saturating_add(limit);
        if end < matching {
            found.select_nth_unstable_by(end, worst_first);
            found.truncate(end);
        }
        found.sort_unstable_by(worst_first);

        let focus = search.focus.as_ref().and_then(|key| rows.iter().find(|row| key.split('\n').eq(labels(row))));
        let buckets = found[offset..].iter().map(|&(_, row)| row.into()).collect();
        Self { buckets, focus: focus.map(Entry::from), offset, matching, ..listing }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::engine::Snapshot;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn pages_add_up_to_the_whole_listing(
            readings in prop::collection::vec((0..10, prop::option::of(0..99), prop::option::of(0..99)), 1..40),
            limit in 1_usize..12,
        ) {
            let rows: Vec<Row> = readings.iter().enumerate().map(|(index, &(tenths, ago, eta))| Row {
                model: Label::new(&index.to_string()),
                headroom: Some(f64::from(tenths) / 10.0),
                last_throttled: ago.map(|ago| -f64::from(ago)),
                throttle_eta: eta.map(f64::from),
                throttle_predicted: eta.is_some_and(|eta| eta <= 60),
                ..Row::default()
            }).collect();
            let snapshot = Snapshot { rows: rows.clone(), ..Snapshot::default() };
            let page = |offset, limit| -> Vec<_> {
                let search = Search { offset, limit, ..Search::default() };
                let listing = Listing::new(&rows, &search, &search.filter(&snapshot));
                listing.buckets.into_iter().map(|entry| (entry.state, entry.row.model)).collect()
            };
            let pages: Vec<_> = (0..rows.len()).step_by(limit).map(|offset| page(offset, Some(limit))).collect();
            prop_assert_eq!(pages.concat(), page(0, None));
            prop_assert!(pages.concat().is_sorted_by_key(|(state, _)| *state));
            prop_assert_eq!(&page(usize::MAX, Some(limit)), pages.last().unwrap());
        }
    }
}
