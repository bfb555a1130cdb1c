//! Limits declared for providers that send no headers.

use std::time::Duration;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::{Invalid, expect};
use crate::model::window::{self, DAY, HOUR, MINUTE};
use crate::model::{Label, LimiterKind, ScopeId, Unit};

/// Every new scope is compared with every row.
const MAX_ROWS: usize = 1000;

/// The key, and the bucket's name.
const CONCURRENCY: &str = "concurrency";
/// A call whose end is never reported leaves that gauge after this long.
const LONGEST_CALL: f64 = 120.0;

/// OpenAI's defaults as once published: a model, then (RPM, TPM) for tiers 1 to 5.
const OPENAI_TIERS: [(&str, [(f64, f64); 5]); 2] = [
    ("gpt-4o", [(500.0, 30e3), (5e3, 450e3), (5e3, 800e3), (10e3, 2e6), (10e3, 30e6)]),
    ("o1", [(500.0, 30e3), (1e3, 100e3), (1e3, 100e3), (10e3, 200e3), (10e3, 200e3)]),
];

/// One limit that the config declares.
#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredBucket {
    pub bucket: Label,
    pub unit: Unit,
    pub limit: f64,
    pub window: f64,
    pub limiter: LimiterKind,
    /// Fixed windows begin this many seconds after the whole multiples of `window` in UTC.
    pub offset: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Limits(Vec<Row>);

impl Limits {
    /// The limits declared for a scope, each bucket name at most once: the first row that matches and sets it wins.
    pub fn buckets_for(&self, scope: &ScopeId) -> Vec<DeclaredBucket> {
        let mut buckets = Vec::<DeclaredBucket>::new();
        let rows = self.0.iter().filter(|row| row.covers(scope));
        for declared in rows.flat_map(|row| row.buckets(&scope.model)) {
            if !buckets.iter().any(|earlier| earlier.bucket == declared.bucket) {
                buckets.push(declared);
            }
        }
        buckets
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each row's provider, as it is written.
    pub fn providers(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|row| row.provider.text())
    }

    /// The positions of the rows that match a scope.
    pub fn rows_covering(&self, scope: &ScopeId) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&index| self.0[index].covers(scope))
    }

    /// Such as `limits[0] (provider: gemini, model: *-pro)`.
    pub fn describe(&self, index: usize) -> String {
        let Row { provider, account, model, .. } = &self.0[index];
        let parts = [("provider", provider), ("account", account), ("model", model)].into_iter();
        let named = parts.filter(|(key, pattern)| pattern.text != "*" || *key == "provider");
        let named: Vec<_> = named.map(|(key, pattern)| format!("{key}: {}", Label::identity(&pattern.text))).collect();
        format!("limits[{index}] ({})", named.join(", "))
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let rows = &self.0;
        expect(rows.len() <= MAX_ROWS, "limits", format_args!("at most {MAX_ROWS} rows; a wildcard covers many"))?;
        for (index, row) in rows.iter().enumerate() {
            row.validate(&format!("limits[{index}]"))?;
            if let Some(earlier) = rows[..index].iter().position(|earlier| earlier.hides(row)) {
                let expected = format!("to come before limits[{earlier}], which covers it: the first match wins");
                return Err(Invalid { key: format!("limits[{index}]"), expected });
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    provider: Pattern,
    #[serde(default)]
    account: Pattern,
    #[serde(default)]
    model: Pattern,
    #[serde(default, with = "super::scalar")]
    rps: Option<f64>,
    #[serde(default, with = "super::scalar")]
    rpm: Option<f64>,
    #[serde(default, with = "super::scalar")]
    rph: Option<f64>,
    #[serde(default, with = "super::scalar")]
    rpd: Option<f64>,
    #[serde(default, with = "super::scalar")]
    tpm: Option<f64>,
    #[serde(default, with = "super::scalar")]
    tpd: Option<f64>,
    #[serde(default, with = "super::scalar")]
    requests: Option<f64>,
    #[serde(default, with = "super::scalar")]
    tokens: Option<f64>,
    #[serde(default, with = "super::scalar")]
    input_tokens: Option<f64>,
    #[serde(default, with = "super::scalar")]
    output_tokens: Option<f64>,
    /// For the four above. A minute if not set.
    #[serde(default, with = "super::duration")]
    window: Option<Duration>,
    /// Calls in flight.
    #[serde(default, with = "super::scalar")]
    concurrency: Option<f64>,
    tier: Option<Tier>,
    limiter: Option<LimiterKind>,
    #[serde(default, with = "super::duration")]
    offset: Option<Duration>,
}

/// A key of a row that sets a limit.
struct Amount {
    key: &'static str,
    unit: Unit,
    limit: f64,
    window: f64,
}

impl Row {
    fn covers(&self, scope: &ScopeId) -> bool {
        covers([&self.provider, &self.account, &self.model], scope)
    }

    /// Whether a later row could never apply.
    fn hides(&self, later: &Self) -> bool {
        if !(self.provider.includes(&later.provider)
            && self.account.includes(&later.account)
            && self.model.includes(&later.model))
        {
            return false;
        }
        let (own, theirs) = (self.buckets(&later.model.text), later.buckets(&later.model.text));
        !theirs.is_empty() && theirs.iter().all(|declared| own.iter().any(|first| first.bucket == declared.bucket))
    }

    fn amounts(&self) -> impl Iterator<Item = Amount> {
        let window = self.window.map_or(MINUTE, |window| window.as_secs_f64());
        let keys = [
            ("rps", Unit::Requests, self.rps, 1.0),
            ("rpm", Unit::Requests, self.rpm, MINUTE),
            ("rph", Unit::Requests, self.rph, HOUR),
            ("rpd", Unit::Requests, self.rpd, DAY),
            ("tpm", Unit::Tokens, self.tpm, MINUTE),
            ("tpd", Unit::Tokens, self.tpd, DAY),
            (CONCURRENCY, Unit::Requests, self.concurrency, LONGEST_CALL),
            ("requests", Unit::Requests, self.requests, window),
            ("tokens", Unit::Tokens, self.tokens, window),
            ("input_tokens", Unit::InputTokens, self.input_tokens, window),
            ("output_tokens", Unit::OutputTokens, self.output_tokens, window),
        ];
        keys.into_iter().filter_map(|(key, unit, limit, window)| Some(Amount { key, unit, limit: limit?, window }))
    }

    /// A row's own numbers come before its tier's.
    fn buckets(&self, model: &str) -> Vec<DeclaredBucket> {
        // Traffic that fits a sliding log fits the other limiters too, so it is the safe guess.
        let usual = if self.tier.is_some() { LimiterKind::TokenBucket } else { LimiterKind::SlidingLog };
        let declare = |amount: Amount| DeclaredBucket {
            bucket: amount.bucket(),
            unit: amount.unit,
            limit: amount.limit,
            window: amount.window,
            limiter: if amount.key == CONCURRENCY { LimiterKind::Concurrency } else { self.limiter.unwrap_or(usual) },
            offset: self.offset.unwrap_or_default().as_secs_f64(),
        };
        self.amounts()
            .chain(self.tier.and_then(|tier| tier.amounts(model)).into_iter().flatten())
            .map(declare)
            .collect()
    }

    fn validate(&self, path: &str) -> Result<(), Invalid> {
        let key = |name: &str| format!("{path}.{name}");
        expect(!self.provider.text.is_empty(), key("provider"), "a provider's name, such as gemini")?;
        let windows = Duration::from_millis(100)..=Duration::from_secs(31 * 86400);
        expect(self.window.is_none_or(|window| windows.contains(&window)), key("window"), "100ms to 31d")?;
        let per_window = [self.requests, self.tokens, self.input_tokens, self.output_tokens];
        expect(
            self.window.is_none() || per_window.iter().any(Option::is_some),
            key("window"),
            "requests, tokens, input_tokens or output_tokens beside it; rpm and its kin name their own window",
        )?;
        let amounts: Vec<Amount> = self.amounts().collect();
        expect(!amounts.is_empty() || self.tier.is_some(), path, "a limit, such as rpm, tpm or tier")?;
        for (index, amount) in amounts.iter().enumerate() {
            let expected = "a number from 1 to 1e15; for a lower rate, set requests and a longer window";
            expect((1.0..=1e15).contains(&amount.limit), key(amount.key), expected)?;
            if let Some(twin) = amounts[..index].iter().find(|earlier| earlier.bucket() == amount.bucket()) {
                return Err(Invalid { key: key(amount.key), expected: format!("either it or {}", twin.key) });
            }
        }
        expect(
            self.limiter != Some(LimiterKind::Concurrency),
            key("limiter"),
            "a limiter with a window; for calls in flight, set concurrency",
        )?;
        let is_fixed = self.limiter == Some(LimiterKind::FixedWindow);
        expect(self.offset.is_none() || is_fixed, key("offset"), "limiter: fixed_window beside it")?;
        let Some(tier) = self.tier else { return Ok(()) };
        let has_figures = tier.amounts(&self.model.text).is_some()
            || OPENAI_TIERS.iter().any(|(model, _)| self.model.glob.matches(model));
        expect(has_figures, key("model"), "gpt-4o or o1 with a tier; for other models, set rpm and tpm")
    }
}

impl Amount {
    /// Named as providers name theirs, so that a header can take its place.
    fn bucket(&self) -> Label {
        let unit = match self.unit {
            _ if self.key == CONCURRENCY => return Label::fixed(CONCURRENCY),
            Unit::Tokens => "tokens",
            Unit::InputTokens => "input_tokens",
            Unit::OutputTokens => "output_tokens",
            Unit::Requests | Unit::Other => "requests",
        };
        let period = match self.window {
            MINUTE => return Label::fixed(unit),
            // Thirty days are counted, which is no calendar month.
            seconds if seconds == 30.0 * DAY => "30d".to_owned(),
            seconds => window::name(seconds),
        };
        Label::new(&format!("{unit}_{period}"))
    }
}

/// Whether patterns for a provider, an account and a model all match.
pub(super) fn covers([provider, account, model]: [&Pattern; 3], scope: &ScopeId) -> bool {
    // An account covers its regions and projects, which follow it after a slash.
    let is_within = || scope.account.split_once('/').is_some_and(|(parent, _)| account.matches(&parent.into()));
    provider.matches(&scope.provider) && model.matches(&scope.model) && (account.matches(&scope.account) || is_within())
}

/// A name in any letter case, where `*` stands for any text and `?` for one character.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub(super) struct Pattern {
    text: String,
    glob: WildMatch,
}

impl Pattern {
    /// A name that looks like a key is known only by its digest, which still matches its own text.
    pub fn matches(&self, name: &Label) -> bool {
        self.glob.matches(name) || name.is_named(&self.text)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it surely matches every name that the other does. A `?` matches the character `*`, but not what that means.
    fn includes(&self, other: &Self) -> bool {
        self.glob.matches(&other.text) && !(self.text.contains('?') && other.text.contains('*'))
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self { glob: WildMatch::new_case_insensitive(text.trim()), text: text.trim().to_owned() }
    }
}

impl Default for Pattern {
    fn default() -> Self {
        "*".to_owned().into()
    }
}

/// An index into a row of [`OPENAI_TIERS`].
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Tier(usize);

impl TryFrom<String> for Tier {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match name.to_ascii_lowercase().trim_start_matches("tier").trim_matches([' ', '-', '_']) {
            "free" => Ok(Self(0)),
            number => (number.parse().ok().filter(|number| (1..=5).contains(number)))
                .map(|number: usize| Self(number - 1))
                .ok_or("expected an OpenAI tier: free, or 1 to 5"),
        }
    }
}

impl Tier {
    /// A dated snapshot has its model's limits. A variant, such as `gpt-4o-mini`, does not.
    fn amounts(self, model: &str) -> Option<[Amount; 2]> {
        let model = model.to_ascii_lowercase();
        let is_model =
            |name: &str| model.strip_prefix(name).is_some_and(|end| end.is_empty() || end.starts_with("-20"));
        let (rpm, tpm) = OPENAI_TIERS.iter().find(|(name, _)| is_model(name))?.1[self.0];
        let amount = |unit, limit| Amount { key: "tier", unit, limit, window: MINUTE };
        Some([amount(Unit::Requests, rpm), amount(Unit::Tokens, tpm)])
    }
}
