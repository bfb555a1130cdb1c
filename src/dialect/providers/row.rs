//! The columns of the provider table.

use crate::model::LimiterKind;
use crate::settings::providers::Price;

#[derive(Debug)]
pub struct Provider {
    pub name: &'static str,
    /// A `*` stands for any text.
    pub hosts: &'static [&'static str],
    /// Hosts that belong to one customer, and so name the account.
    pub tenant_hosts: &'static [&'static str],
    /// Starts of header names that no other provider sends. Senders forward these, so none may hold a secret.
    pub signatures: &'static [&'static str],
    /// Patterns of paths that only its API has, for a host that is not known.
    pub paths: &'static [&'static str],
    /// Text that only its errors hold, for an error that comes with no URL and no headers.
    pub error_signatures: &'static [&'static str],
    /// How its own rate-limit headers start. Any others are a gateway's, which this row does not describe.
    pub spelling: &'static str,
    /// Documented windows, by bucket; `*` stands for any bucket.
    pub windows: &'static [(&'static str, f64)],
    /// The windows of the positions in a list of limits.
    pub list_windows: &'static [f64],
    pub limiter: Option<LimiterKind>,
    pub bare_reset: BareReset,
    /// The step that counts of tokens are rounded to.
    pub token_rounding: f64,
    /// Tokens are charged on admission, by the prompt and `max_tokens`, and each response shows that charge.
    pub is_prepaid: bool,
    /// A 304 is free under any limit above this one, which is for callers without credentials.
    pub not_modified_is_free_above: Option<f64>,
    /// `tokens` repeats the sum of the input and output buckets, unless a workspace's own limit is tighter.
    pub sums_tokens: bool,
    /// A remaining count of -1 means unknown, and not overdrawn.
    pub minus_one_is_unknown: bool,
    /// A refusal may send a reset alone, in place of Retry-After.
    pub lone_reset_is_wait: bool,
    /// Statuses besides 429 that are always throttles.
    pub throttle_statuses: &'static [u16],
    /// Statuses that are throttles only beside an empty bucket or a Retry-After.
    pub doubtful_statuses: &'static [u16],
    /// Statuses that mean an unpaid bill or no credit.
    pub billing_statuses: &'static [u16],
    /// Statuses besides 503 and 529 that mean overload.
    pub overload_statuses: &'static [u16],
    pub sends_headers: Sends,
    /// The path segment that comes before the model's name.
    pub model_follows: Option<&'static str>,
    pub regions: Regions,
    pub routes: Routes,
    /// By the first text that the model's name holds. Any other model has [`Price::PLAIN`].
    pub prices: &'static [(&'static str, Price)],
    /// How the names start of buckets that it reports and does not enforce.
    pub advisory_buckets: &'static [&'static str],
    /// A throttle with room in every bucket is one of its secondary limits.
    pub has_secondary_limits: bool,
    /// A throttle with a limit of 0 means too many calls in flight.
    pub zero_limit_is_concurrency: bool,
    /// Daily quotas start again at midnight, US Pacific time.
    pub days_are_pacific: bool,
    /// A path that holds one of these may give Retry-After in milliseconds.
    pub millisecond_wait_paths: &'static [&'static str],
}

/// Where a URL names the region, at providers whose regions share no quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regions {
    None,
    /// As in `bedrock-runtime.us-east-1.amazonaws.com`.
    AwsHost,
    /// `/projects/P/locations/L`. The project is part of the region's name, since projects share no quota either.
    GooglePath,
}

/// How the path decides which quotas a call spends.
#[derive(Clone, Copy, Debug)]
pub enum Routes {
    /// It does not.
    None,
    /// The route is named by the first pattern that the path matches. A `*` stands for any text.
    Patterns(&'static [(&'static str, &'static str)]),
    /// Each endpoint is a route, named by these words of its path. It also names a bucket that no header names.
    Endpoints(&'static [&'static str]),
    /// As `Endpoints`, but each id that follows one of `owners` has quotas of its own, and no bucket is renamed.
    Resources { words: &'static [&'static str], owners: &'static [&'static str] },
    /// Each id that follows this start of a segment has quotas of its own, in the headers that are about it.
    Objects(&'static str),
}

/// What a reset means when it is a number too small to be an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BareReset {
    Seconds,
    /// Whichever fits the deficit and the window.
    SecondsOrMilliseconds,
    /// Resets are epochs, so 0 is a zero date.
    Epoch,
}

/// Which successful responses are sure to carry rate-limit headers.
#[derive(Clone, Copy, Debug)]
pub enum Sends {
    Unsure,
    Always,
    PathsEndingIn(&'static [&'static str]),
}

/// An API that has no row.
pub const ANY: Provider = Provider {
    name: "unknown",
    hosts: &[],
    tenant_hosts: &[],
    signatures: &[],
    paths: &[],
    error_signatures: &[],
    spelling: "",
    windows: &[],
    list_windows: &[],
    limiter: None,
    bare_reset: BareReset::Seconds,
    token_rounding: 0.0,
    is_prepaid: false,
    not_modified_is_free_above: None,
    sums_tokens: false,
    minus_one_is_unknown: false,
    lone_reset_is_wait: false,
    throttle_statuses: &[],
    doubtful_statuses: &[403],
    billing_statuses: &[402],
    overload_statuses: &[],
    sends_headers: Sends::Unsure,
    model_follows: None,
    regions: Regions::None,
    routes: Routes::None,
    prices: &[],
    advisory_buckets: &[],
    has_secondary_limits: false,
    zero_limit_is_concurrency: false,
    days_are_pacific: false,
    millisecond_wait_paths: &[],
};

impl Provider {
    pub fn documented_window(&self, bucket: &str) -> Option<f64> {
        self.windows.iter().find(|(name, _)| *name == bucket || *name == "*").map(|(_, window)| *window)
    }
}
