//! Buckets by how much trouble they are in: searched, counted, ordered and cut to one page.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::Row;
use crate::history::storm::{Headroom, Storm};
use crate::model::{Label, LimiterKind, number};

/// The threshold of the shipped alert on headroom.
const LOW_HEADROOM: f64 = 0.1;
/// A bucket counts as throttled for this long after a refusal.
const REFUSING: f64 = 10.0;
/// More than a menu can usefully hold. Search finds the rest.
const MAX_PROVIDERS: usize = 200;
const MAX_CHARTS: usize = 200;
const MAX_CHART_SECONDS: u32 = 14 * 86_400;
const MAX_SEARCH_WORDS: usize = 16;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Throttled,
    /// The forecast expects throttling within its horizon.
    Warning,
    /// Throttled within the last minute, but no longer.
    Recovering,
    Low,
    Ok,
}

impl State {
    pub fn of(row: &Row) -> Self {
        // The forecast says "now" for as long as a Retry-After is pending.
        let is_refusing = |at: f64| row.time - at <= REFUSING || row.throttle_eta == Some(0.0);
        if row.last_throttled.is_some_and(is_refusing) {
            Self::Throttled
        } else if row.throttle_predicted {
            Self::Warning
        } else if row.is_throttled() {
            Self::Recovering
        } else if row.headroom.map_or(row.remaining == Some(0.0), |headroom| headroom < LOW_HEADROOM) {
            Self::Low
        } else {
            Self::Ok
        }
    }
}

/// The query of `GET /v1/status`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Words, each of which must be in one of a bucket's labels, in any letter case.
    pub search: String,
    pub provider: Option<String>,
    pub state: Option<State>,
    pub offset: usize,
    pub limit: Option<usize>,
    /// Seconds of headroom to give with each bucket.
    pub chart: Option<u32>,
    /// A bucket to give as well, wherever it ranks: its four labels, a line each.
    pub focus: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub row: Row,
    pub state: State,
    /// What to show beside the limit.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub chart: Option<Headroom>,
}

impl From<&Row> for Entry {
    fn from(row: &Row) -> Self {
        let gone = row.limit.zip(row.headroom).map(|(limit, headroom)| number::to_millis(limit * (1.0 - headroom)));
        // The shadow window is not the period that the limit is for if that is unknown, or starts anew at each reset.
        let trailing = row.window.and(row.shadow_used);
        let used = if row.limiter == Some(LimiterKind::FixedWindow) { gone.or(trailing) } else { trailing.or(gone) };
        Self { row: row.clone(), state: State::of(row), used, chart: None }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub buckets: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<Entry>,
    /// The rank of the first of `buckets`. An offset past the end gives the last page.
    pub offset: usize,
    pub matching: usize,
    /// The rest is about every live bucket, whatever the search.
    pub total: usize,
    pub states: BTreeMap<State, usize>,
    pub providers: BTreeSet<Label>,
}

impl Search {
    pub const USAGE: &str = "offset, limit and chart take whole numbers, and state is one of throttled, warning, \
        recovering, low and ok";

    pub fn validate(&self) -> Result<(), String> {
        if self.search.split_whitespace().count() > MAX_SEARCH_WORDS {
            Err(format!("search takes at most {MAX_SEARCH_WORDS} words"))
        } else if self.chart.is_some_and(|seconds| !(1..=MAX_CHART_SECONDS).contains(&seconds)) {
            Err(format!("chart takes 1 to {MAX_CHART_SECONDS} seconds"))
        } else if self.chart.is_some() && self.limit.is_none_or(|limit| limit > MAX_CHARTS) {
            Err(format!("chart needs a limit of at most {MAX_CHARTS}"))
        } else {
            Ok(())
        }
    }

    pub(super) fn list(&self, rows: &[Row]) -> Listing {
        let (mut states, mut providers, mut found) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
        let words = self.words();
        for row in rows {
            let state = State::of(row);
            *states.entry(state).or_default() += 1;
            if providers.len() < MAX_PROVIDERS {
                providers.insert(row.provider.clone());
            }
            if self.state.is_none_or(|wanted| wanted == state)
                && self.has_provider(row)
                && has_words(&labels(row), &words)
            {
                found.push((state, row));
            }
        }

        let (matching, limit) = (found.len(), self.limit.unwrap_or(usize::MAX));
        let last_page = matching.saturating_sub(1) / limit.max(1) * limit;
        let offset = if self.offset < matching { self.offset } else { last_page };
        let worst_first = |a: &(State, &Row), b: &(State, &Row)| a.0.cmp(&b.0).then_with(|| a.1.worst_first(b.1));
        let end = offset.saturating_add(limit);
        if end < matching {
            found.select_nth_unstable_by(end, worst_first);
            found.truncate(end);
        }
        found.sort_unstable_by(worst_first);

        let focus = self.focus.as_ref().and_then(|key| rows.iter().find(|row| key.split('\n').eq(labels(row))));
        let buckets = found[offset..].iter().map(|&(_, row)| row.into()).collect();
        Listing { buckets, focus: focus.map(Entry::from), offset, matching, total: rows.len(), states, providers }
    }

    /// A storm matches as a bucket of its own would, or of any that refused calls in it.
    pub(super) fn retain_matching(&self, storms: &mut Vec<Storm>) {
        let words = self.words();
        storms.retain(|storm| {
            let own = [&*storm.model, storm.first_bucket.as_deref().unwrap_or_default()];
            let refusing = storm.buckets.iter().map(|refusing| [&*refusing.model, &*refusing.bucket]);
            refusing
                .chain([own])
                .any(|[model, bucket]| has_words(&[&storm.provider, &storm.account, model, bucket], &words))
        });
    }

    fn words(&self) -> Vec<String> {
        self.search.split_whitespace().map(str::to_lowercase).collect()
    }

    fn has_provider(&self, row: &Row) -> bool {
        self.provider().is_none_or(|name| name.eq_ignore_ascii_case(&row.provider))
    }

    pub(super) fn provider(&self) -> Option<&str> {
        self.provider.as_deref().map(str::trim).filter(|name| !name.is_empty())
    }
}

fn labels(row: &Row) -> [&str; 4] {
    [&row.provider, &row.account, &row.model, &row.bucket]
}

fn has_words(labels: &[&str], words: &[String]) -> bool {
    words.is_empty() || {
        let text = labels.join(" ").to_lowercase();
        words.iter().all(|word| text.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn row(headroom: f64, throttled_ago: Option<f64>, eta: Option<f64>) -> Row {
        Row {
            time: 10_000.0,
            headroom: Some(headroom),
            last_throttled: throttled_ago.map(|ago| 10_000.0 - ago),
            throttle_eta: eta,
            throttle_predicted: eta.is_some_and(|eta| eta <= 60.0),
            ..Row::default()
        }
    }

    #[test]
    fn a_state_follows_refusals_then_the_forecast_then_headroom() {
        for (row, state) in [
            (row(0.5, Some(3.0), None), State::Throttled),
            (row(0.0, Some(900.0), Some(0.0)), State::Throttled),
            (row(0.4, Some(30.0), Some(20.0)), State::Warning),
            (row(0.0, None, Some(0.0)), State::Warning),
            (row(0.05, Some(30.0), None), State::Recovering),
            (row(0.05, Some(61.0), None), State::Low),
            (Row { remaining: Some(0.0), ..Row::default() }, State::Low),
            (row(0.1, None, Some(600.0)), State::Ok),
        ] {
            assert_eq!(State::of(&row), state, "{row:?}");
        }
    }

    #[test]
    fn used_is_for_the_window_if_that_is_known_and_else_what_is_gone() {
        let used =
            |limit, window| Entry::from(&Row { limit, window, shadow_used: Some(7.0), ..row(0.2, None, None) }).used;
        assert_eq!(
            [used(Some(150.0), Some(60.0)), used(Some(150.0), None), used(None, None)],
            [Some(7.0), Some(120.0), None]
        );
    }

    #[test]
    fn a_fixed_window_has_used_only_what_is_gone_since_its_reset() {
        let (limit, window, limiter) = (Some(30.0), Some(60.0), Some(LimiterKind::FixedWindow));
        let row = Row { limit, window, limiter, shadow_used: Some(12.0), ..row(0.9, None, None) };
        assert_eq!(Entry::from(&row).used, Some(3.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn pages_add_up_to_the_whole_listing(
            readings in prop::collection::vec((0..10, prop::option::of(0..99), prop::option::of(0..99)), 1..40),
            limit in 1_usize..12,
        ) {
            let rows: Vec<Row> = readings.iter().enumerate().map(|(index, &(tenths, ago, eta))| Row {
                model: Label::new(&index.to_string()),
                ..row(f64::from(tenths) / 10.0, ago.map(f64::from), eta.map(f64::from))
            }).collect();
            let page = |offset, limit| -> Vec<_> {
                let listing = Search { offset, limit, ..Search::default() }.list(&rows);
                listing.buckets.into_iter().map(|entry| (entry.state, entry.row.model)).collect()
            };
            let pages: Vec<_> = (0..rows.len()).step_by(limit).map(|offset| page(offset, Some(limit))).collect();
            prop_assert_eq!(pages.concat(), page(0, None));
            prop_assert!(pages.concat().is_sorted_by_key(|(state, _)| *state));
            prop_assert_eq!(&page(usize::MAX, Some(limit)), pages.last().unwrap());
        }
    }
}
