//! A series over time that keeps its sums exact while it gives up resolution.

/// Epoch seconds.
pub type Second = u32;

pub fn second(time: f64) -> Second {
    time as Second
}

/// What a cell holds. The default is "nothing happened".
pub trait Tally: Copy + Default {
    fn add(&mut self, other: &Self);
}

impl Tally for () {
    fn add(&mut self, _: &Self) {}
}

/// The seconds from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell<T> {
    pub first: Second,
    pub last: Second,
    pub tally: T,
}

impl<T> Cell<T> {
    pub fn seconds(&self) -> f64 {
        f64::from(self.last - self.first) + 1.0
    }

    /// The part of it that lies from `first` to `last`.
    pub fn part_within(&self, first: Second, last: Second) -> f64 {
        (f64::from(self.last.min(last)) + 1.0 - f64::from(self.first.max(first))).max(0.0) / self.seconds()
    }
}

/// Cells in order of time. They do not overlap, and a second in which nothing happened needs none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track<T> {
    cells: Vec<Cell<T>>,
}

impl<T: Tally> Track<T> {
    pub fn cells(&self) -> &[Cell<T>] {
        &self.cells
    }

    /// `Second::MAX` if it is empty.
    pub fn first_second(&self) -> Second {
        self.cells.first().map_or(Second::MAX, |cell| cell.first)
    }

    /// 0 if it is empty.
    pub fn last_second(&self) -> Second {
        self.cells.last().map_or(0, |cell| cell.last)
    }

    pub fn total(&self) -> T {
        let mut total = T::default();
        self.cells.iter().for_each(|cell| total.add(&cell.tally));
        total
    }

    /// The cells that touch the seconds from `first` to `last`.
    pub fn within(&self, first: Second, last: Second) -> &[Cell<T>] {
        let rest = &self.cells[self.cells.partition_point(|cell| cell.last < first)..];
        &rest[..rest.partition_point(|cell| cell.first <= last && first <= last)]
    }

    /// The cells that begin from `first` to `last`. Adjoining spans share none.
    pub fn beginning(&self, first: Second, last: Second) -> &[Cell<T>] {
        let rest = &self.cells[self.cells.partition_point(|cell| cell.first < first)..];
        &rest[..rest.partition_point(|cell| cell.first <= last)]
    }

    /// A coarse cell that is only partly inside counts in proportion.
    pub fn sum(&self, first: Second, last: Second, value: impl Fn(&T) -> f64) -> f64 {
        self.within(first, last).iter().map(|cell| value(&cell.tally) * cell.part_within(first, last)).sum()
    }

    /// Adds to one second, and says whether that took a new cell.
    #[inline]
    pub fn note(&mut self, at: Second, tally: T) -> bool {
        match self.cells.last_mut() {
            Some(cell) if cell.last == at => {
                cell.tally.add(&tally);
                false
            }
            _ => self.insert(Cell { first: at, last: at, tally }),
        }
    }

    pub fn extend(&mut self, cells: &[Cell<T>]) {
        for cell in cells {
            self.insert(*cell);
        }
    }

    fn insert(&mut self, mut new: Cell<T>) -> bool {
        let is_latest = self.cells.last().is_none_or(|cell| cell.last < new.first);
        let from = if is_latest { self.cells.len() } else { self.cells.partition_point(|cell| cell.last < new.first) };
        let overlapped = self.cells[from..].iter().take_while(|cell| cell.first <= new.last).count();
        if overlapped == 0 {
            // There are tens of thousands of tracks, so they grow by a quarter and do not double.
            if self.cells.len() == self.cells.capacity() {
                self.cells.reserve_exact(1 + self.cells.len() / 4);
            }
            self.cells.insert(from, new);
            return true;
        }
        for old in &self.cells[from..from + overlapped] {
            new.tally.add(&old.tally);
            (new.first, new.last) = (new.first.min(old.first), new.last.max(old.last));
        }
        self.cells[from] = new;
        self.cells.drain(from + 1..from + overlapped);
        false
    }

    /// If there are more than `max_cells`, joins neighbours. The farther a cell is from the nearest of the sorted
    /// `foci`, the longer it may be; the second of a focus is never joined with another.
    pub fn thin(&mut self, max_cells: usize, foci: &[Second]) {
        if self.cells.len() <= max_cells {
            return;
        }
        let mut cells_per_distance = max_cells as f64 / 4.0;
        while self.cells.len() > max_cells - max_cells / 4 && cells_per_distance > 1e-9 {
            self.join(|kept, next| {
                (f64::from(next.last - kept.first) + 1.0) * cells_per_distance <= distance(kept.first, next.last, foci)
            });
            cells_per_distance *= 0.7;
        }
        self.cells.shrink_to(max_cells + 1);
    }

    /// Joins cells that are at most this far apart.
    pub fn bridge(&mut self, seconds: Second) {
        self.join(|kept, next| next.first - kept.last <= seconds);
    }

    /// Joins cells that lie in the same multiple of `seconds`.
    pub fn coarsen(&mut self, seconds: Second) {
        self.join(|kept, next| kept.first / seconds == next.last / seconds);
    }

    pub fn keep_latest(&mut self, max_cells: usize) {
        self.cells.drain(..self.cells.len().saturating_sub(max_cells));
    }

    fn join(&mut self, may_join: impl Fn(&Cell<T>, &Cell<T>) -> bool) {
        self.cells.dedup_by(|next, kept| {
            let is_joined = may_join(kept, next);
            if is_joined {
                kept.tally.add(&next.tally);
                kept.last = next.last;
            }
            is_joined
        });
    }

    pub fn shift(&mut self, seconds: i32) {
        for cell in &mut self.cells {
            cell.first = cell.first.saturating_add_signed(seconds);
            cell.last = cell.last.saturating_add_signed(seconds);
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.cells.capacity() * size_of::<Cell<T>>()
    }
}

impl<T: Tally> FromIterator<Cell<T>> for Track<T> {
    fn from_iter<I: IntoIterator<Item = Cell<T>>>(cells: I) -> Self {
        let cells = cells.into_iter();
        let mut track = Self { cells: Vec::with_capacity(cells.size_hint().0) };
        for cell in cells {
            track.insert(cell);
        }
        track
    }
}

fn distance(first: Second, last: Second, foci: &[Second]) -> f64 {
    let (before, after) = foci.split_at(foci.partition_point(|&focus| focus < first));
    let distances = [before.last().map(|focus| first - focus), after.first().map(|focus| focus.saturating_sub(last))];
    distances.into_iter().flatten().min().map_or(f64::INFINITY, f64::from)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl Tally for u64 {
        fn add(&mut self, other: &Self) {
            *self += other;
        }
    }

    #[test]
    fn a_day_thins_to_single_seconds_at_the_focus() {
        let mut track = Track::default();
        for at in 0..86_400 {
            track.note(at, 1_u64);
        }
        track.thin(1024, &[40_000]);
        assert!(track.cells().len() <= 1024);
        assert_eq!(track.within(39_940, 40_060).len(), 121);
        assert_eq!(track.sum(0, 86_400, |&count| count as f64), 86_400.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn thinning_keeps_the_order_the_bound_and_the_sum_on_each_side_of_a_focus(
            times in prop::collection::vec(0_u32..5000, 1..600),
            max_cells in 8_usize..64,
        ) {
            let focus = times[0];
            let mut track = Track::default();
            for &at in &times {
                track.note(at, 1_u64);
                track.thin(max_cells, &[focus]);
            }
            prop_assert!(track.cells().len() <= max_cells);
            prop_assert!(track.cells().windows(2).all(|pair| pair[0].last < pair[1].first));
            let later = times.iter().filter(|&&at| at >= focus).count();
            prop_assert_eq!(track.sum(focus, Second::MAX, |&count| count as f64), later as f64);
            prop_assert_eq!(track.sum(0, Second::MAX, |&count| count as f64), times.len() as f64);
        }
    }
}
