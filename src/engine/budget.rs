//! One bound on everything that the engine keeps, counted in the series that each thing can export.

use crate::metrics::Per;
use crate::metrics::catalog::series_per;

pub const SCOPE: usize = series_per(Per::Scope);
pub const BUCKET: usize = series_per(Per::Bucket);
pub const REFUSED_BUCKET: usize = series_per(Per::RefusedBucket);
pub const CLIENT: usize = series_per(Per::Client);
pub const CLIENT_BUCKET: usize = series_per(Per::ClientBucket);
pub const UNREAD_HEADER: usize = series_per(Per::UnreadHeader);

pub struct Budget {
    pub used: usize,
    pub max: usize,
    /// How often something went unnamed for want of room.
    pub overflows: u64,
}

impl Budget {
    pub fn new(max: usize) -> Self {
        Self { used: 0, max, overflows: 0 }
    }

    /// Room for something new. The last twentieth is kept for [`Self::take_reserved`].
    pub fn take(&mut self, series: usize) -> bool {
        self.take_below(series, self.max - self.max / 20)
    }

    /// Room within a scope that was there before any flood.
    pub fn take_reserved(&mut self, series: usize) -> bool {
        self.take_below(series, self.max)
    }

    /// For the few series that stand in for the rest.
    pub fn force(&mut self, series: usize) {
        self.used += series;
    }

    pub fn release(&mut self, series: usize) {
        self.used -= series;
    }

    pub fn is_half_used(&self) -> bool {
        self.used > self.max / 2
    }

    pub fn is_tight(&self) -> bool {
        self.used > self.max - self.max / 10
    }

    fn take_below(&mut self, series: usize, ceiling: usize) -> bool {
        let fits = self.used + series <= ceiling;
        if fits {
            self.used += series;
        } else {
            self.overflows += 1;
        }
        fits
    }
}

/// A scope's access to the budget.
pub struct Allowance<'a> {
    pub budget: &'a mut Budget,
    pub is_established: bool,
}

impl Allowance<'_> {
    /// Room for one more in a list of `len` that may hold `max_len`.
    pub fn take(&mut self, series: usize, len: usize, max_len: usize) -> bool {
        if len >= max_len {
            self.budget.overflows += 1;
            false
        } else if self.is_established {
            self.budget.take_reserved(series)
        } else {
            self.budget.take(series)
        }
    }
}
