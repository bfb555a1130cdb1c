//! A bucket as the page and `status` show it: its row, and how much trouble it is in.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::engine::Row;
use crate::history::storm::Headroom;
use crate::model::number;

/// The threshold of the shipped alert on headroom.
const LOW_HEADROOM: f64 = 0.1;
/// A bucket counts as throttled for this long after a refusal.
const REFUSING: f64 = 10.0;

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
    /// The provider gave no limit, or nothing that remains.
    Unknown,
    Ok,
}

impl State {
    pub fn of(row: &Row) -> Self {
        if row.advisory {
            Self::Ok
        } else if row.retry_at.is_some() || row.last_throttled.is_some_and(|at| row.time - at <= REFUSING) {
            Self::Throttled
        } else if row.throttle_predicted {
            Self::Warning
        } else if row.is_throttled() {
            Self::Recovering
        } else {
            match row.headroom {
                Some(..LOW_HEADROOM) => Self::Low,
                Some(_) => Self::Ok,
                None if row.remaining == Some(0.0) => Self::Low,
                None => Self::Unknown,
            }
        }
    }
}

/// By state; then warnings by how soon they run out, whether or not they were refused a moment ago.
pub fn worst_first(&(a_state, a): &(State, &Row), &(b_state, b): &(State, &Row)) -> Ordering {
    let eta = |row: &Row| row.throttle_eta.filter(|_| a_state == State::Warning).unwrap_or(f64::INFINITY);
    (a_state.cmp(&b_state))
        .then_with(|| a.advisory.cmp(&b.advisory))
        .then_with(|| eta(a).total_cmp(&eta(b)))
        .then_with(|| a.worst_first(b))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub row: Row,
    pub state: State,
    /// The limit less what remains, so that it always agrees with the headroom. Absent if the headroom is assumed.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "number::optional")]
    pub used: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub chart: Option<Headroom>,
}

impl From<&Row> for Entry {
    fn from(row: &Row) -> Self {
        let reported = row.limit.zip(row.remaining).filter(|_| !row.assumed_full);
        let used = reported.map(|(limit, remaining)| number::to_millis((limit - remaining).max(0.0)));
        Self { row: row.clone(), state: State::of(row), used, chart: None }
    }
}

#[cfg(test)]
mod tests {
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
            (Row { retry_at: Some(11_000.0), ..row(0.0, Some(900.0), None) }, State::Throttled),
            (row(0.4, Some(30.0), Some(20.0)), State::Warning),
            (row(0.0, None, Some(0.0)), State::Warning),
            (row(0.05, Some(30.0), None), State::Recovering),
            (row(0.05, Some(61.0), None), State::Low),
            (Row { remaining: Some(0.0), ..Row::default() }, State::Low),
            (Row { remaining: Some(7.0), ..Row::default() }, State::Unknown),
            (row(0.1, None, Some(600.0)), State::Ok),
            (Row { advisory: true, ..row(0.0, None, Some(0.0)) }, State::Ok),
        ] {
            assert_eq!(State::of(&row), state, "{row:?}");
        }
    }

    #[test]
    fn the_sooner_of_two_warnings_is_the_worse() {
        let (soon, refused_before) = (row(0.5, None, Some(6.0)), row(0.2, Some(30.0), Some(44.0)));
        assert!(worst_first(&(State::Warning, &soon), &(State::Warning, &refused_before)).is_lt());
    }

    #[test]
    fn used_is_what_the_provider_reported_and_never_an_estimate() {
        let reported = Row {
            limit: Some(50.0),
            remaining: Some(15.0),
            window: Some(60.0),
            shadow_used: Some(0.98),
            ..Row::default()
        };
        let assumed = Row { assumed_full: true, ..reported.clone() };
        let unlimited = Row { limit: None, ..reported.clone() };
        let used = [reported, assumed, unlimited].map(|row| Entry::from(&row).used);
        assert_eq!(used, [Some(35.0), None, None]);
    }
}
