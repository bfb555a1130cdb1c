//! What a plan is asked.

use crate::history::rollup::Second;
use crate::model::{Label, number};

/// A month has each weekday four times, and the month's end once.
const DEFAULT_AGE: f64 = 30.0 * 86_400.0;
const SCALES: std::ops::RangeInclusive<f64> = 0.001..=1_000.0;
const LARGEST_AMOUNT: f64 = 1e15;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub since: Second,
    pub until: Second,
    /// In any letter case.
    pub provider: Option<String>,
    pub account: Option<String>,
    pub model: Option<String>,
    pub bucket: Option<String>,
    /// Multiplies the demand of `client`, or of everyone.
    pub scale: f64,
    pub client: Option<Label>,
    pub backfill: Option<Backfill>,
    /// How many buckets are listed, and how many of the first get their chart.
    pub limit: usize,
    pub charts: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backfill {
    pub calls: f64,
    /// Of each call. Without it, a call costs what the bucket's usual call does.
    pub tokens: Option<f64>,
}

impl Default for Query {
    fn default() -> Self {
        let (provider, account, model, bucket, client, backfill) = Default::default();
        let (since, until) = (0, Second::MAX);
        Self {
            since,
            until,
            provider,
            account,
            model,
            bucket,
            scale: 1.0,
            client,
            backfill,
            limit: usize::MAX,
            charts: 0,
        }
    }
}

impl Query {
    /// Where the agent's plans begin, unless they are told otherwise.
    pub fn default_since(until: f64) -> f64 {
        until - DEFAULT_AGE
    }
}

/// As in `1.4` or `1.4x`.
pub fn parse_scale(text: &str) -> Result<f64, &'static str> {
    let factor = number::amount(text.trim().trim_end_matches(['x', 'X']));
    factor.filter(|factor| SCALES.contains(factor)).ok_or("expected a factor from 0.001 to 1000, such as 1.4")
}

/// As in `2000000`, `2,000,000` or `2e6`.
pub fn parse_amount(text: &str) -> Result<f64, &'static str> {
    let is_grouped = text.trim().split([',', '_']).skip(1).all(|group| group.len() == 3);
    let amount = number::amount(&text.replace([',', '_'], "")).filter(|_| is_grouped);
    amount.filter(|amount| (1.0..=LARGEST_AMOUNT).contains(amount)).ok_or("expected a number from 1 to 1e15")
}
