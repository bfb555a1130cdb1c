//! The answer of `GET /v1/status`.

use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::notices::{self, Notice};
use super::search::Search;
use super::sources::{OwnMetrics, Sources};
use crate::agent::Agent;
use crate::history::storm::{BucketName, Kind, Query, Storm};
use crate::model::number;
use crate::store::HistoryStore;

const CHART_POINTS: usize = 100;
const MAX_STORMS: usize = 5;
/// Each is analysed before it can be searched.
const SEARCHED_STORMS: usize = 200;

#[derive(Debug, Serialize, Deserialize)]
pub struct Overview {
    pub time: f64,
    pub version: String,
    pub uptime: f64,
    #[serde(flatten)]
    pub listing: Listing,
    /// The newest that match and are not over. A refusal that names no bucket shows only here.
    pub storms: Vec<Storm>,
    /// The storms that are not over, and the spend caps among them, whatever the search.
    pub ongoing_storms: usize,
    pub ongoing_spend_caps: usize,
    pub notices: Vec<Notice>,
    #[serde(flatten)]
    pub sources: Sources,
}

impl Overview {
    /// It may read the disk. History that cannot be read costs only the charts and the storms.
    pub(super) fn take(agent: &Agent, store: &HistoryStore, search: &Search) -> Self {
        let (snapshot, now) = (agent.snapshot(), agent.now());
        let own = OwnMetrics::of(&agent.instruments);
        let filter = search.filter(&snapshot);
        let mut listing = Listing::new(&snapshot.rows, search, &filter);
        let charted = search.chart.map_or(Ok(()), |seconds| chart(&mut listing, store, now.wall.0, seconds));
        let ongoing = Query { ongoing_only: true, since: now.wall.0, limit: SEARCHED_STORMS, ..Query::default() };
        let (mut storms, caveats) = match charted.and_then(|()| store.storms(&ongoing)) {
            Ok(found) => (found.storms, found.caveats),
            Err(error) => (Vec::new(), vec![format!("History cannot be read: {error:#}.")]),
        };
        let ongoing_storms = storms.len();
        let ongoing_spend_caps = storms.iter().filter(|storm| storm.kind == Kind::SpendCap).count();
        storms.retain(|storm| filter.has_storm(storm));
        storms.truncate(MAX_STORMS);
        Self {
            time: number::to_millis(now.wall.0),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: (now.steady - agent.clock.started()).floor(),
            listing,
            storms,
            ongoing_storms,
            ongoing_spend_caps,
            notices: notices::find(&snapshot, &own, caveats, now.steady),
            sources: own.sources(),
        }
    }
}

fn chart(listing: &mut Listing, store: &HistoryStore, until: f64, seconds: u32) -> anyhow::Result<()> {
    let entries: Vec<_> = listing.buckets.iter_mut().chain(&mut listing.focus).collect();
    let names: Vec<_> = entries.iter().map(|entry| BucketName::from(&entry.row)).collect();
    let charts = store.headroom(&names, until - f64::from(seconds), until, CHART_POINTS)?;
    entries.into_iter().zip(charts).for_each(|(entry, chart)| entry.chart = Some(chart));
    Ok(())
}
