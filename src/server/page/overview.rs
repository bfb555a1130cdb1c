//! The answer of `GET /v1/status`.

use serde::{Deserialize, Serialize};

use super::listing::{Listing, Search};
use super::notices::{self, Notice};
use super::sources::{Readings, Sources};
use crate::agent::Agent;
use crate::history::rollup::QUIET;
use crate::history::storm::{BucketName, Query, Storm};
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
    /// The newest that are not over. A refusal that names no bucket shows only here.
    pub storms: Vec<Storm>,
    pub notices: Vec<Notice>,
    #[serde(flatten)]
    pub sources: Sources,
}

impl Overview {
    /// It may read the disk. History that cannot be read costs only the charts and the storms.
    pub(super) fn take(agent: &Agent, store: &HistoryStore, search: &Search) -> Self {
        let (snapshot, now) = (agent.snapshot(), agent.now());
        let readings = Readings::of(&agent.instruments);
        let mut listing = search.list(&snapshot.rows);
        let charted = search.chart.map_or(Ok(()), |seconds| chart(&mut listing, store, now.wall, seconds));
        let recent = Query {
            since: now.wall - QUIET,
            provider: search.provider().map(str::to_owned),
            limit: if search.search.trim().is_empty() { MAX_STORMS } else { SEARCHED_STORMS },
            ..Query::default()
        };
        let (mut storms, caveats) = match charted.and_then(|()| store.storms(&recent)) {
            Ok(found) => (found.storms, found.caveats),
            Err(error) => (Vec::new(), vec![format!("History cannot be read: {error:#}.")]),
        };
        storms.retain(|storm| storm.ongoing);
        search.retain_matching(&mut storms);
        storms.truncate(MAX_STORMS);
        Self {
            time: number::to_millis(now.wall),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            uptime: (now.steady - agent.clock.started()).floor(),
            listing,
            storms,
            notices: notices::find(&snapshot, &readings, caveats, now.steady),
            sources: readings.sources(),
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
