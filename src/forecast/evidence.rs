//! Everything that the chance of a refusal is worked out from. None of it depends on a fitted number.

use super::record::TrackRecord;
use super::situation::Situation;
use super::supply::{Flow, Shortfall, Supply};
use super::usual::Usual;
use crate::model::{LimiterKind, Steady};
use crate::quota::{Shadow, Span};

/// A ramp is looked for over this many horizons.
const RAMP_LENGTH: f64 = 1.75;
/// Even a metronome has this dispersion, as a share of a call's size.
const LEAST_DISPERSION: f64 = 0.003;
/// A refusal is remote if the quota has this much headroom, and demand would fit at this many standard deviations above
/// its highest recent rate.
const REMOTE_HEADROOM: f64 = 0.3;
const REMOTE_Z: f64 = 4.0;
/// What counts for a half: readings that failed to come, horizons since a reading and since a refusal, and headroom at
/// a floor.
const HALF_SILENT: f64 = 5.0;
const HALF_STALE: f64 = 1.0 / 12.0;
const HALF_REFUSED: f64 = 5.0;
const HALF_RESERVE: f64 = 0.1;
/// More drains to one floor than this prove no more.
const MOST_DRAINS: f64 = 3.0;

/// Apart from rates, no number depends on the size of the limit or of the horizon. Most lie between 0 and 1.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub supply: Supply,
    pub headroom: f64,

    /// Demand since it last changed.
    pub current: Flow,
    /// What a ramp would add to that rate by the middle of the horizon, and the evidence that there is one.
    pub ramp_rise: f64,
    pub ramp_evidence: f64,
    /// The rate in the last quarter of a horizon, beside that in the whole of it.
    pub growth: f64,
    /// For how long the current rate has held, and how much of the horizon it takes to empty the quota.
    pub age: f64,
    pub distance: f64,
    /// The current rate beside the one that the limit sustains.
    pub load: f64,
    /// The standard error of the current rate, beside that rate.
    pub doubt: f64,
    /// How long calls have stayed away beside their usual gap, and how old the newest reading is.
    pub silence: f64,
    pub staleness: f64,

    /// Of demand as it has been over the last four horizons.
    pub usual: Shortfall,
    /// How much more demand varies over a quarter of a horizon, and over a whole one, than from second to second.
    pub bursts: f64,
    pub swings: f64,
    /// A log can run out at any moment, while a window is tightest only at its end.
    pub is_sliding_log: f64,

    /// How lately a call was refused.
    pub refused: f64,
    /// From the [`TrackRecord`]. A floor is a reserve so far as it lies above empty, where stopping could be luck.
    pub spared: f64,
    pub empty: f64,
    pub has_floor: f64,
    pub reserve: f64,
    pub drains: f64,
}

impl Evidence {
    pub fn new(situation: &Situation<'_>, usual: &Usual, record: &TrackRecord, last_refusal: Steady) -> Self {
        let Situation { shadow, demand, current, idle, now, horizon, .. } = *situation;
        let (spending, mut usual) = (&shadow.spending, *usual);
        let silent = (idle > 0.0).then_some(Span { seconds: idle as f32, ..Span::default() });
        shadow.open_span().iter().chain(&silent).for_each(|span| usual.add(span, spending, horizon));
        let ([short, middle, long], [bursts, swings]) = (usual.rates(), usual.dispersions());
        let usual_flow = Flow { rate: long, dispersion: bursts + least_dispersion(shadow), seconds: usual.seconds() };
        let (flow, sustained) = (current_flow(situation), spending.model.size / spending.model.window);
        let (supply, ramp) = (Supply::new(situation), demand.ramp(RAMP_LENGTH * horizon));
        let floor = record.floor_under(spending.headroom(), now);
        Self {
            headroom: spending.headroom(),
            current: flow,
            ramp_rise: ramp.map_or(0.0, |ramp| ramp.rate + ramp.slope * horizon / 2.0 - current.rate),
            ramp_evidence: ramp.map_or(0.0, |ramp| ramp.evidence),
            growth: share(short, middle),
            age: share(current.seconds, horizon),
            distance: situation.eta(flow.rate).map_or(1.0, |eta| (eta / horizon).min(1.0)),
            load: share(flow.rate, sustained),
            doubt: share(current.error, current.volume),
            silence: share(idle, HALF_SILENT * spending.noise.gap()),
            staleness: share(situation.age, HALF_STALE * horizon),
            usual: supply.shortfall(usual_flow),
            bursts: share(bursts, 2.0 * flow.dispersion),
            swings: share(swings, 2.0 * flow.dispersion),
            is_sliding_log: (spending.model.kind == Some(LimiterKind::SlidingLog)).into(),
            refused: share(HALF_REFUSED * horizon, now - last_refusal),
            spared: record.spared,
            empty: record.empty,
            has_floor: floor.is_some().into(),
            reserve: floor.map_or(0.0, |floor| share(floor.headroom, HALF_RESERVE)),
            drains: floor.map_or(0.0, |floor| floor.drains.min(MOST_DRAINS)),
            supply,
        }
    }
}

pub fn current_flow(situation: &Situation<'_>) -> Flow {
    let Situation { shadow, demand, current, idle, .. } = *situation;
    let dispersion = demand.dispersion() + least_dispersion(shadow);
    Flow { rate: current.rate * share(current.seconds, idle), dispersion, seconds: current.seconds }
}

/// Spares most quotas the work of a forecast.
pub fn is_remote(shadow: &Shadow, usual: &Usual, now: Steady, horizon: f64) -> bool {
    let spending = &shadow.spending;
    let (mut sum, mut highest) = (Span::default(), usual.rates().into_iter().fold(0.0, f64::max));
    for span in shadow.open_span().iter().chain(spending.history.spans().iter().rev().take(8)) {
        sum.add(span, 1.0);
        highest = highest.max(((sum.spent + sum.refused).max(sum.fall) / sum.seconds).into());
    }
    let dispersion = spending.noise.dispersion().max(usual.dispersions()[0]);
    let rate = highest + REMOTE_Z * (dispersion * highest / horizon.min(spending.model.window)).sqrt();
    let age = (now - spending.last.at).max(0.0);
    spending.headroom() > REMOTE_HEADROOM && shadow.time_to_empty(rate, age).is_none_or(|eta| eta > age + horizon)
}

fn least_dispersion(shadow: &Shadow) -> f64 {
    (LEAST_DISPERSION * shadow.spending.noise.per_call()).max(f64::EPSILON)
}

/// Rises from 0 towards 1 with `part`, and is a half where the two are equal.
fn share(part: f64, rest: f64) -> f64 {
    if part > 0.0 { part / (part + rest.max(0.0)) } else { 0.0 }
}
