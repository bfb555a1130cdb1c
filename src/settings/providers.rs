//! What headers cannot say: who is behind a host, which models share a quota, what a call costs, and what a
//! private API's headers mean.

use std::time::Duration;

use serde::Deserialize;

use super::{Invalid, expect};
use crate::model::{LimiterKind, Unit};

/// A header whose name ends in one of these words may carry a credential.
const CREDENTIAL_WORDS: [&str; 9] =
    ["authorization", "auth", "cookie", "key", "apikey", "token", "secret", "password", "signature"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Providers {
    /// The first match wins.
    pub hosts: Vec<Host>,
    /// The first match wins.
    pub pools: Vec<Pool>,
    pub dialects: Vec<Dialect>,
    /// The first match wins.
    pub prices: Vec<PriceOverride>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    /// A name, with `*` for any text, and a port if only that port is meant.
    pub host: String,
    /// Leading path segments, for a gateway that serves several providers.
    pub path: Option<String>,
    pub provider: Option<String>,
    pub account: Option<String>,
}

/// Models that draw on the same buckets. `name` becomes their `model` label.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub name: String,
    pub provider: Option<String>,
    /// Names, with `*` for any text.
    pub models: Vec<String>,
}

/// Headers of one provider, read ahead of the built-in rules.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    pub provider: String,
    #[serde(default)]
    pub buckets: Vec<Bucket>,
    pub account_header: Option<String>,
    pub retry_after_header: Option<String>,
    /// Statuses besides 429 that mean a throttle.
    #[serde(default)]
    pub throttle_statuses: Vec<u16>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bucket {
    /// `requests` if not set.
    pub name: Option<String>,
    pub limit_header: Option<String>,
    pub remaining_header: Option<String>,
    pub used_header: Option<String>,
    pub reset_header: Option<String>,
    pub reset_format: ResetFormat,
    /// Stands in where no header gives the limit.
    #[serde(with = "super::scalar")]
    pub limit: Option<f64>,
    #[serde(with = "super::duration")]
    pub window: Option<Duration>,
    /// Read from the name if not set.
    pub unit: Option<Unit>,
    pub limiter: Option<LimiterKind>,
}

/// What a reset means when it is a bare number. Dates and durations with units speak for themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResetFormat {
    /// An epoch if it is large enough to be one, else seconds.
    #[default]
    Auto,
    Seconds,
    Milliseconds,
    EpochSeconds,
    EpochMilliseconds,
}

/// How many times each kind of token counts against a limit. A token of uncached input counts once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    /// Against a limit on all tokens. A limit on output alone counts each once.
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub max_tokens: MaxTokens,
    /// The provider's own count of input leaves out cache reads and writes.
    pub input_excludes_cache: bool,
}

impl Price {
    pub const PLAIN: Self = Self {
        output: 1.0,
        cache_read: 1.0,
        cache_write: 1.0,
        max_tokens: MaxTokens::Reserved,
        input_excludes_cache: false,
    };
}

/// What a request's `max_tokens` costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokens {
    /// Nothing: output counts as it is produced.
    Ignored,
    /// It is added to the input until the real output is known.
    Reserved,
    /// It is added to the input in place of the real output.
    Added,
    /// The call costs the larger of it and the input.
    Larger,
}

/// A row of `providers.prices`. What it leaves out keeps its built-in value.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PriceOverride {
    pub provider: String,
    /// Names, with `*` for any text. All of the provider's if empty.
    #[serde(default)]
    pub models: Vec<String>,
    #[serde(default, with = "super::scalar")]
    pub output: Option<f64>,
    #[serde(default, with = "super::scalar")]
    pub cache_read: Option<f64>,
    #[serde(default, with = "super::scalar")]
    pub cache_write: Option<f64>,
    pub max_tokens: Option<MaxTokens>,
}

impl PriceOverride {
    pub fn apply(&self, price: Price) -> Price {
        Price {
            output: self.output.unwrap_or(price.output),
            cache_read: self.cache_read.unwrap_or(price.cache_read),
            cache_write: self.cache_write.unwrap_or(price.cache_write),
            max_tokens: self.max_tokens.unwrap_or(price.max_tokens),
            ..price
        }
    }
}

/// Whether the value of a header with this name may be a credential.
pub fn may_hold_credential(header: &str) -> bool {
    let last_word = header.trim().rsplit(['-', '_']).next().unwrap_or_default();
    CREDENTIAL_WORDS.iter().any(|word| last_word.eq_ignore_ascii_case(word))
}

impl Providers {
    pub(super) fn validate(&self) -> Result<(), Invalid> {
        for (index, host) in self.hosts.iter().enumerate() {
            host.validate(&format!("providers.hosts[{index}]"))?;
        }
        for (index, pool) in self.pools.iter().enumerate() {
            let key = format!("providers.pools[{index}]");
            expect_name(Some(&pool.name), format!("{key}.name"))?;
            expect_name(pool.provider.as_ref(), format!("{key}.provider"))?;
            expect(!pool.models.is_empty(), format!("{key}.models"), "at least one model")?;
        }
        for (index, price) in self.prices.iter().enumerate() {
            let key = format!("providers.prices[{index}]");
            expect_name(Some(&price.provider), format!("{key}.provider"))?;
            let weights =
                [("output", price.output), ("cache_read", price.cache_read), ("cache_write", price.cache_write)];
            for (name, weight) in weights {
                let is_weight = weight.is_none_or(|weight| (0.0..=1000.0).contains(&weight));
                expect(is_weight, format!("{key}.{name}"), "a number from 0 to 1000")?;
            }
            let sets_any = price.max_tokens.is_some() || weights.iter().any(|(_, weight)| weight.is_some());
            expect(sets_any, key, "output, cache_read, cache_write or max_tokens")?;
        }
        for (index, dialect) in self.dialects.iter().enumerate() {
            let key = format!("providers.dialects[{index}]");
            let is_same = |other: &Dialect| other.provider.trim().eq_ignore_ascii_case(dialect.provider.trim());
            expect(!self.dialects[..index].iter().any(is_same), format!("{key}.provider"), "one dialect per provider")?;
            dialect.validate(&key)?;
        }
        Ok(())
    }
}

impl Host {
    fn validate(&self, key: &str) -> Result<(), Invalid> {
        let host = self.host.trim();
        let is_host = !host.is_empty() && !host.contains(['/', '@', ' ']);
        expect(is_host, format!("{key}.host"), "a host with no scheme or path, such as llm.example.com")?;
        expect(self.provider.is_some() || self.account.is_some(), key, "a provider, an account or both")?;
        expect_name(self.provider.as_ref(), format!("{key}.provider"))?;
        expect_name(self.account.as_ref(), format!("{key}.account"))
    }
}

impl Dialect {
    fn validate(&self, key: &str) -> Result<(), Invalid> {
        expect_name(Some(&self.provider), format!("{key}.provider"))?;
        let are_errors = self.throttle_statuses.iter().all(|status| (400..600).contains(status));
        expect(are_errors, format!("{key}.throttle_statuses"), "statuses from 400 to 599")?;

        let mut headers = vec![
            (format!("{key}.account_header"), &self.account_header),
            (format!("{key}.retry_after_header"), &self.retry_after_header),
        ];
        for (index, bucket) in self.buckets.iter().enumerate() {
            let key = format!("{key}.buckets[{index}]");
            let is_unique = self.buckets[..index].iter().all(|other| other.name() != bucket.name());
            expect(is_unique, format!("{key}.name"), "a name that no other bucket of this dialect has")?;
            bucket.validate(&key)?;
            headers.extend([
                (format!("{key}.limit_header"), &bucket.limit_header),
                (format!("{key}.remaining_header"), &bucket.remaining_header),
                (format!("{key}.used_header"), &bucket.used_header),
                (format!("{key}.reset_header"), &bucket.reset_header),
            ]);
        }
        let mut seen: Vec<&str> = Vec::new();
        for (key, name) in headers.iter().filter_map(|(key, name)| Some((key, name.as_deref()?.trim()))) {
            let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
            expect(!name.is_empty() && name.bytes().all(is_name_byte), key, "a header name, such as x-calls-left")?;
            expect(!may_hold_credential(name), key, "a header that carries no credential")?;
            expect(!seen.iter().any(|other| other.eq_ignore_ascii_case(name)), key, "a header that has no other use")?;
            seen.push(name);
        }
        Ok(())
    }
}

impl Bucket {
    pub fn name(&self) -> &str {
        self.name.as_deref().map_or("requests", str::trim)
    }

    fn validate(&self, key: &str) -> Result<(), Invalid> {
        expect_name(self.name.as_ref(), format!("{key}.name"))?;
        expect(self.remaining_header.is_some() || self.used_header.is_some(), key, "remaining_header or used_header")?;
        let is_limit = self.limit.is_none_or(|limit| limit.is_finite() && limit > 0.0);
        expect(is_limit, format!("{key}.limit"), "a number above 0")?;
        expect(self.window.is_none_or(|window| !window.is_zero()), format!("{key}.window"), "a duration above 0")
    }
}

fn expect_name(name: Option<&String>, key: String) -> Result<(), Invalid> {
    expect(name.is_none_or(|name| !name.trim().is_empty()), key, "a name that is not empty")
}
