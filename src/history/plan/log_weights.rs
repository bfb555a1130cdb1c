//! What each client's calls cost in a sliding log, where the captures do not say. The log's level moves by the calls
//! that enter it and leave it, so each client's part in those moves gives its cost.

use crate::history::rollup::Second;

/// Levels are compared this many seconds apart, since calls within a second or two may be out of order.
const SECONDS_APART: Second = 4;
const ROUNDS: usize = 50;
/// No client's calls are taken to be free.
const LEAST_WEIGHT: f64 = 0.01;

/// A factor for each client's `costs`, which are by step. They are fitted by least squares, one client at a time.
pub(super) fn weights(times: &[Second], used: &[Option<f64>], costs: &[Vec<f64>], window: Second) -> Vec<f64> {
    let sums: Vec<_> = costs.iter().map(|costs| running_sums(costs.iter().copied())).collect();
    // The first window may have begun before the samples.
    let mut levels: Vec<_> = (0..times.len()).filter(|&step| times[step] - times[0] >= window).collect();
    levels.retain(|&step| used[step].is_some());
    levels.dedup_by(|next, kept| times[*next] - times[*kept] < SECONDS_APART);
    let moves = |level: &dyn Fn(usize) -> f64| -> Vec<f64> {
        levels.windows(2).map(|pair| level(pair[1]) - level(pair[0])).collect()
    };
    let first = |step: usize| times.partition_point(|&time| time <= times[step] - window);
    let parts: Vec<_> = sums.iter().map(|sums| moves(&|step| sums[step + 1] - sums[first(step)])).collect();
    let mut errors = moves(&|step| used[step].unwrap_or(0.0));

    let mut weights = vec![0.0; costs.len()];
    for _ in 0..ROUNDS {
        for (weight, part) in weights.iter_mut().zip(&parts) {
            let squares: f64 = part.iter().map(|moved| moved * moved).sum();
            let pull: f64 = part.iter().zip(&errors).map(|(moved, error)| moved * error).sum();
            let fitted = if squares > 0.0 { (*weight + pull / squares).max(LEAST_WEIGHT) } else { 1.0 };
            errors.iter_mut().zip(part).for_each(|(error, moved)| *error -= (fitted - *weight) * moved);
            *weight = fitted;
        }
    }
    weights
}

/// The sum before each value, and at last the whole.
pub(super) fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let sums = values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    });
    std::iter::once(0.0).chain(sums).collect()
}
