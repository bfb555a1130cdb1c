//! Reads a file of captures in order of time, whatever the order of its lines.

use std::io;
use std::path::Path;
use std::process::ExitCode;

use super::progress::Progress;
use super::sort::Sorter;
use crate::agent::wall_time;
use crate::cli::files::Input;
use crate::dialect::Dialects;
use crate::model::{Observation, Wall};

/// Where a capture's time and its `Date` header are farther apart than this, one of them is simply wrong.
const WILD_SKEW: f64 = 960.0;

pub struct FileSummary {
    pub name: String,
    pub captures: u64,
    /// Those with no time, for which the present stands in.
    pub untimed: u64,
    /// Says whether any record was rejected.
    pub code: ExitCode,
}

/// Standard input for `-` or no path. If the input breaks off, what came before is handed on before the error is.
pub fn read_in_order(
    path: Option<&Path>,
    dialects: &Dialects,
    each: impl FnMut(&mut Observation) -> io::Result<()>,
) -> anyhow::Result<FileSummary> {
    let mut input = Input::open(path)?;
    let name = input.name.clone();
    input.reader = Box::new(Progress::new(input.reader, &name, input.size));

    let (started, mut captures, mut untimed) = (wall_time(), 0, 0);
    let (mut sorter, mut previous) = (Sorter::default(), None);
    let code = input.each_observation(dialects, started, |call| {
        captures += 1;
        untimed += u64::from(call.time == started);
        if let Some(previous) = previous {
            repair_time(call, previous);
        }
        previous = Some(call.time);
        sorter.push(call)
    });
    sorter.finish(each)?;
    Ok(FileSummary { name, captures, untimed, code: code? })
}

/// Of a time and a `Date` that are wildly apart, the one that is nearer to the capture before is believed.
fn repair_time(call: &mut Observation, previous: Wall) {
    let is_wild = call.clock_skew.is_some_and(|skew| skew.abs() > WILD_SKEW);
    if let Some(date) = call.date.filter(|&date| is_wild && (date - previous).abs() < (call.time - previous).abs()) {
        call.shift(date - call.time);
    }
}
