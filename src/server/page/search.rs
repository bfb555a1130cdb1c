//! The query of `GET /v1/status`, and which buckets and storms it matches.

use std::collections::HashMap;

use serde::Deserialize;

use super::state::State;
use crate::engine::{Row, ScopeSnapshot, Snapshot};
use crate::history::storm::Storm;

const MAX_CHARTS: usize = 200;
const MAX_CHART_SECONDS: u32 = 14 * 86_400;
const MAX_WORDS: usize = 16;
/// A phone types the curly ones.
const QUOTES: [char; 3] = ['"', '“', '”'];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Words, each of which must be in one of a bucket's labels or clients. A word in quotes must be the whole of one.
    pub search: String,
    pub provider: Option<String>,
    pub account: Option<String>,
    pub state: Option<State>,
    pub offset: usize,
    pub limit: Option<usize>,
    /// Seconds of headroom to give with each bucket.
    pub chart: Option<u32>,
    /// A bucket to give as well, wherever it ranks: its four labels, a line each.
    pub focus: Option<String>,
}

/// The text of a search, ready to be compared in any letter case.
pub struct Filter<'a> {
    provider: Option<&'a str>,
    account: Option<&'a str>,
    words: Vec<Word>,
    /// By provider, account and model. Empty if there are no words to look for among their clients.
    scopes: HashMap<[&'a str; 3], &'a ScopeSnapshot, foldhash::fast::RandomState>,
}

struct Word {
    lower_case: String,
    is_whole_name: bool,
}

impl Search {
    pub const USAGE: &str = "offset, limit and chart take whole numbers, and state is one of throttled, warning, \
        recovering, low, unknown and ok";

    pub fn validate(&self) -> Result<(), String> {
        if self.words().count() > MAX_WORDS {
            Err(format!("search takes at most {MAX_WORDS} words"))
        } else if self.chart.is_some_and(|seconds| !(1..=MAX_CHART_SECONDS).contains(&seconds)) {
            Err(format!("chart takes 1 to {MAX_CHART_SECONDS} seconds"))
        } else if self.chart.is_some() && self.limit.is_none_or(|limit| limit > MAX_CHARTS) {
            Err(format!("chart needs a limit of at most {MAX_CHARTS}"))
        } else {
            Ok(())
        }
    }

    pub fn filter<'a>(&'a self, snapshot: &'a Snapshot) -> Filter<'a> {
        let name = |text: &'a Option<String>| text.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let words: Vec<_> = self.words().collect();
        let scopes = if words.is_empty() { &[][..] } else { &snapshot.scopes };
        let key = |scope: &'a ScopeSnapshot| [&*scope.id.provider, &*scope.id.account, &*scope.id.model];
        let scopes = scopes.iter().map(|scope| (key(scope), scope)).collect();
        Filter { provider: name(&self.provider), account: name(&self.account), words, scopes }
    }

    /// A quote that is still being typed, and so not closed, is ignored.
    fn words(&self) -> impl Iterator<Item = Word> {
        let quotes = self.search.matches(QUOTES).count();
        self.search.split(QUOTES).enumerate().flat_map(move |(index, part)| {
            let is_whole_name = index % 2 == 1 && index < quotes;
            let texts = part.split(move |character: char| character.is_whitespace() && !is_whole_name).map(str::trim);
            texts
                .filter(|text| !text.is_empty())
                .map(move |text| Word { lower_case: text.to_lowercase(), is_whole_name })
        })
    }
}

impl Filter<'_> {
    /// The bucket's state is left to the caller, which counts the matches in each.
    pub fn has_bucket(&self, row: &Row) -> bool {
        let scope = self.scopes.get(&[&*row.provider, &*row.account, &*row.model]);
        let callers = scope.into_iter().flat_map(|scope| &scope.clients).map(|counts| &*counts.client);
        let spenders = row.spenders.iter().map(|spender| &*spender.client);
        self.has_owner(&row.provider, &row.account)
            && self.has_words(labels(row).into_iter().chain(spenders).chain(callers))
    }

    /// A storm matches as a bucket of its own would, or as any that refused calls in it.
    pub fn has_storm(&self, storm: &Storm) -> bool {
        let own = [&*storm.model, storm.first_bucket.as_deref().unwrap_or_default()];
        let mut buckets = storm.buckets.iter().map(|refusing| [&*refusing.model, &*refusing.bucket]).chain([own]);
        let shared =
            [&*storm.provider, &*storm.account].into_iter().chain(storm.clients.iter().map(|part| &*part.client));
        self.has_owner(&storm.provider, &storm.account)
            && buckets.any(|bucket| self.has_words(shared.clone().chain(bucket)))
    }

    fn has_owner(&self, provider: &str, account: &str) -> bool {
        self.provider.is_none_or(|name| name.eq_ignore_ascii_case(provider))
            && self.account.is_none_or(|name| name.eq_ignore_ascii_case(account))
    }

    fn has_words<'a>(&self, names: impl Iterator<Item = &'a str>) -> bool {
        if self.words.is_empty() {
            return true;
        }
        // No label holds a line break.
        let lines = names.flat_map(|name| [name, "\n"]).collect::<String>().to_lowercase();
        self.words.iter().all(|Word { lower_case, is_whole_name }| {
            if *is_whole_name { lines.lines().any(|name| name == lower_case) } else { lines.contains(lower_case) }
        })
    }
}

pub fn labels(row: &Row) -> [&str; 4] {
    [&row.provider, &row.account, &row.model, &row.bucket]
}
