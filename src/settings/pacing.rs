//! How `/v1/acquire` queues and reserves.

use std::time::Duration;

use serde::Deserialize;

use super::limits::{Pattern, covers};
use super::{Invalid, expect};
use crate::model::{Label, Priority, ScopeId};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pacing {
    #[serde(with = "super::scalar")]
    pub max_waiters: usize,
    /// Beyond it, a target's oldest reservation expires early.
    #[serde(with = "super::scalar")]
    pub max_reservations: usize,
    /// Combinations of provider, account and model that are paced at once.
    #[serde(with = "super::scalar")]
    pub max_targets: usize,
    #[serde(with = "super::duration")]
    pub reservation_ttl: Duration,
    pub high_priority: Vec<Share>,
    pub clients: Vec<ClientRule>,
}

impl Default for Pacing {
    fn default() -> Self {
        Self {
            // Half of `capacity.max_connections`, so that the captures which release them still get in.
            max_waiters: 5_000,
            // About 25 MB.
            max_reservations: 100_000,
            max_targets: 50_000,
            // Longer than nearly every model call.
            reservation_ttl: Duration::from_secs(120),
            high_priority: Vec::new(),
            clients: Vec::new(),
        }
    }
}

/// The part of a bucket that only high priority may take.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Share {
    #[serde(default)]
    provider: Pattern,
    #[serde(default)]
    account: Pattern,
    #[serde(default)]
    model: Pattern,
    #[serde(default)]
    bucket: Pattern,
    #[serde(with = "super::scalar")]
    share: f64,
}

/// What a client may have, whatever it asks for.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClientRule {
    client: Pattern,
    #[serde(default)]
    provider: Pattern,
    #[serde(default)]
    account: Pattern,
    #[serde(default)]
    model: Pattern,
    priority: Option<Priority>,
    /// Of each bucket, in any window.
    #[serde(default, with = "super::scalar")]
    max_share: Option<f64>,
}

impl Pacing {
    /// From 0 to 1. The first row that matches wins.
    pub fn high_priority_share(&self, scope: &ScopeId, bucket: &Label) -> f64 {
        let covers =
            |row: &&Share| covers([&row.provider, &row.account, &row.model], scope) && row.bucket.matches(bucket);
        self.high_priority.iter().find(covers).map_or(0.0, |row| row.share)
    }

    /// The first row that matches and sets it wins.
    pub fn priority(&self, scope: &ScopeId, client: &Label) -> Option<Priority> {
        self.rules_for(scope, client).find_map(|rule| rule.priority)
    }

    /// The first row that matches and sets it wins.
    pub fn max_share(&self, scope: &ScopeId, client: &Label) -> Option<f64> {
        self.rules_for(scope, client).find_map(|rule| rule.max_share)
    }

    /// The key and the provider of each row, as it is written.
    pub fn providers(&self) -> impl Iterator<Item = (String, &str)> {
        let shares = self.high_priority.iter().enumerate().map(|(index, row)| ("high_priority", index, &row.provider));
        let clients = self.clients.iter().enumerate().map(|(index, row)| ("clients", index, &row.provider));
        shares
            .chain(clients)
            .map(|(list, index, provider)| (format!("pacing.{list}[{index}].provider"), provider.text()))
    }

    fn rules_for(&self, scope: &ScopeId, client: &Label) -> impl Iterator<Item = &ClientRule> {
        self.clients
            .iter()
            .filter(move |row| row.client.matches(client) && covers([&row.provider, &row.account, &row.model], scope))
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        let counts = [
            ("max_waiters", self.max_waiters),
            ("max_reservations", self.max_reservations),
            ("max_targets", self.max_targets),
        ];
        for (name, count) in counts {
            expect((1..=10_000_000).contains(&count), format_args!("pacing.{name}"), "1 to 10000000")?;
        }
        let ttls = Duration::from_millis(100)..=Duration::from_secs(3600);
        expect(ttls.contains(&self.reservation_ttl), "pacing.reservation_ttl", "a duration from 100ms to 1h")?;
        expect(self.high_priority.len() <= 1000, "pacing.high_priority", "at most 1000 rows; a wildcard covers many")?;
        expect(self.clients.len() <= 1000, "pacing.clients", "at most 1000 rows; a wildcard covers many")?;
        for (index, row) in self.clients.iter().enumerate() {
            let (path, is_share) = (format!("pacing.clients[{index}]"), |share: f64| share > 0.0 && share <= 1.0);
            expect(row.priority.is_some() || row.max_share.is_some(), &path, "priority or max_share")?;
            expect(
                row.max_share.is_none_or(is_share),
                path + ".max_share",
                "a fraction above 0 and up to 1, such as 0.5",
            )?;
        }
        self.high_priority.iter().enumerate().try_for_each(|(index, row)| {
            let key = format_args!("pacing.high_priority[{index}].share");
            expect((0.0..=1.0).contains(&row.share), key, "a fraction from 0 to 1, such as 0.2")
        })
    }
}
