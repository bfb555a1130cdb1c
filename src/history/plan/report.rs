//! A plan, as `GET /v1/plan` gives it. Times are epoch seconds, and what is unknown is left out.

use serde::{Deserialize, Serialize};

use crate::history::rollup::Second;
use crate::model::{Label, LimiterKind, Unit, number};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Tightest first.
    pub buckets: Vec<BucketPlan>,
    /// How many buckets match, listed or not, and how many of them need a higher limit.
    pub total: usize,
    pub outgrown: usize,
    pub conclusion: String,
    /// Why demand may be missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

/// Declares a struct whose `Option` fields are left out when they are `None`.
macro_rules! sparse {
    ($(#[$doc:meta])* $name:ident { $($(#[$a:meta])* $field:ident: $type:ty,)* }
        amounts { $($(#[$b:meta])* $amount:ident,)* }
        optional { $($(#[$c:meta])* $optional:ident: $inner:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            $($(#[$a])* pub $field: $type,)*
            $($(#[$b])* #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
            pub $amount: Option<f64>,)*
            $($(#[$c])* #[serde(skip_serializing_if = "Option::is_none")] pub $optional: Option<$inner>,)*
        }
    };
}

sparse! {
    /// Demand is in the bucket's units for one window, refused first attempts included.
    BucketPlan {
        provider: Label,
        #[serde(skip_serializing_if = "str::is_empty")]
        account: Label,
        #[serde(skip_serializing_if = "str::is_empty")]
        model: Label,
        bucket: Label,
        unit: Unit,
        /// More may have been spent than can be seen, so each figure of demand is the least that it can be.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        lower_bound: bool,
        /// The figures are of the captured calls, since the headers cannot show whether there were others.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        captured_only: bool,
        /// There is too little history for advice.
        #[serde(skip)]
        is_too_early: bool,
        /// Largest first.
        clients: Vec<ClientShare>,
        /// What the figures mean, as sentences.
        findings: Vec<String>,
    }
    amounts {
        limit,
        window,
        peak,
        p99,
        p95,
        seconds_near_limit,
        seconds_over_limit,
        /// First attempts that were refused in fact.
        refused_calls,
        /// Set if the headers show more spending than the captures do.
        captured_share,
        /// This and the rest are at the query's scale.
        refused_share,
        needed_limit,
        /// Of a lower bound: a limit that the reported levels prove to refuse nothing.
        enough_limit,
        advised_limit,
        backfill_seconds,
    }
    optional {
        /// The bucket that holds the backfill back the most.
        backfill_bound_by: Label,
        limiter: LimiterKind,
        /// The first and the last recorded second.
        since: Second,
        until: Second,
        peak_at: Second,
        peak_hours: PeakHours,
        trend: Trend,
        pacing: Pacing,
        /// The paragraph for the provider, if the advised limit is above today's.
        request: String,
        chart: Chart,
    }
}

sparse! {
    /// Of the daily peaks.
    Trend {
        direction: Direction,
        /// Of history.
        days: usize,
    }
    amounts {
        weekly_growth,
    }
    optional {
        reaches_limit_earliest: Second,
        reaches_limit_latest: Second,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Direction {
    #[default]
    TooLittleHistory,
    /// No change stands out from the noise.
    Steady,
    Growing,
    Falling,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientShare {
    pub client: Label,
    pub share: f64,
    pub peak_share: f64,
}

/// Hours of the day, in UTC. The range may pass midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeakHours {
    pub from: Second,
    pub to: Second,
}

/// The limit that would do if one client were paced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pacing {
    pub client: Label,
    #[serde(serialize_with = "number::plain")]
    pub needed_limit: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    pub step: Second,
    /// Each step's start, peak and mean.
    pub points: Vec<(Second, u64, u64)>,
    /// The highest peak in each hour of each weekday, from Monday, in UTC.
    pub week: Vec<[Option<u64>; 24]>,
}

impl BucketPlan {
    /// The advised limit over today's.
    pub fn tightness(&self) -> Option<f64> {
        Some(self.advised_limit? / self.limit?)
    }

    pub fn is_outgrown(&self) -> bool {
        self.tightness() > Some(1.0)
    }

    /// Marks a figure of demand, if it is a lower bound.
    pub fn at_least(&self, figure: String) -> String {
        if self.lower_bound { format!("at least {figure}") } else { figure }
    }

    /// The same, for a figure that follows "at".
    pub fn or_more(&self, figure: String) -> String {
        if self.lower_bound { figure + " or more" } else { figure }
    }

    pub fn name(&self) -> String {
        let parts = [&self.provider, &self.account, &self.model, &self.bucket];
        parts.into_iter().filter(|part| !part.is_empty()).map(Label::as_str).collect::<Vec<_>>().join(" ")
    }
}
