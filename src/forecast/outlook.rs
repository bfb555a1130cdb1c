//! What the forecast says of one quota.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outlook {
    /// Demand over the rate that the limit sustains.
    pub utilization: Option<f64>,
    /// Seconds until throttling, if any is in sight.
    pub eta: Option<f64>,
    /// The chance of a refusal within the horizon.
    pub probability: Option<f64>,
    pub predicted: bool,
}
