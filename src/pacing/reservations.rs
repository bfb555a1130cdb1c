//! One target's reservations, from their grant until a report reflects them or they expire.

use std::collections::BTreeMap;

use super::cost::Cost;
use crate::model::{Priority, Steady};
use crate::quota::Caller;

#[derive(Clone, Debug)]
pub struct Reservation {
    pub caller: Caller,
    pub priority: Priority,
    pub granted: Steady,
    /// The estimate, until a capture tells the actual use.
    pub cost: Cost,
    /// When the pacer's own counts have it: the grant, until a capture tells when the call left.
    pub spent_at: Steady,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    InFlight,
    /// A capture of the same client that had no id was taken to be this call's.
    MatchedByClient,
    /// Its headers have come, and its usage will follow.
    Streaming {
        is_reported: bool,
    },
    /// Its use is known, but no header has shown it.
    Settled,
}

#[derive(Default)]
pub struct Reservations {
    /// By serial, which is the order of their grants.
    open: BTreeMap<u64, Reservation>,
    streaming: Cost,
}

impl Reservations {
    pub fn insert(&mut self, serial: u64, reservation: Reservation) {
        self.streaming = self.streaming + reservation.still_to_stream();
        self.open.insert(serial, reservation);
    }

    pub fn remove(&mut self, serial: u64) -> Option<Reservation> {
        let reservation = self.open.remove(&serial)?;
        self.streaming = self.streaming - reservation.still_to_stream();
        Some(reservation)
    }

    pub fn get(&self, serial: u64) -> Option<&Reservation> {
        self.open.get(&serial)
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &Reservation)> {
        self.open.iter().map(|(serial, reservation)| (*serial, reservation))
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    /// What open streams may take beyond what their headers showed.
    pub fn streaming(&self) -> Cost {
        self.streaming
    }

    /// The grants from `since` on that no report of their own has shown, oldest first.
    pub fn unreported_since(&self, since: Steady) -> impl Iterator<Item = &Reservation> {
        let first = self.iter().rev().take_while(|(_, reservation)| reservation.granted >= since).last();
        let recent = self.open.range(first.map_or(u64::MAX, |(serial, _)| serial)..);
        recent.map(|(_, reservation)| reservation).filter(|reservation| !reservation.is_reported())
    }
}

impl Reservation {
    pub fn is_reported(&self) -> bool {
        self.stage == Stage::Streaming { is_reported: true }
    }

    /// Whether its call has not been heard to end.
    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::InFlight | Stage::Streaming { .. })
    }

    fn still_to_stream(&self) -> Cost {
        if self.is_reported() { self.cost.still_to_stream() } else { Cost::default() }
    }
}
