//! Puts captures in order of time, in bounded memory. What does not fit goes to a temporary file in sorted runs, which
//! are then merged. The file has no name, and holds observations: numbers and labels.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::model::Observation;

const RUN_BYTES: usize = 8 << 20;
/// Shared among the runs while they are merged.
const MERGE_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = size_of::<Time>() + size_of::<u32>();

/// Microseconds since the epoch.
type Time = i64;

pub struct Sorter {
    run_bytes: usize,
    /// The current run. A record is its time, its length, and an encoded observation.
    records: Vec<u8>,
    places: Vec<(Time, Range<u32>)>,
    latest: Option<Time>,
    /// Steps forward in time, less steps back.
    direction: i64,
    file: Option<BufWriter<File>>,
    runs: Vec<Range<u64>>,
}

impl Default for Sorter {
    fn default() -> Self {
        let (records, places, latest, direction, file, runs) = Default::default();
        Self { run_bytes: RUN_BYTES, records, places, latest, direction, file, runs }
    }
}

impl Sorter {
    pub fn push(&mut self, call: &Observation) -> io::Result<()> {
        let time = (call.time.0 * 1e6) as Time;
        self.direction += self.latest.replace(time).map_or(0, |before| time.cmp(&before) as i64);
        let start = self.records.len();
        self.records.extend(time.to_le_bytes().into_iter().chain([0; size_of::<u32>()]));
        postcard::to_io(call, &mut self.records).map_err(io::Error::other)?;
        let length = (self.records.len() - start - HEADER_BYTES) as u32;
        self.records[start + size_of::<Time>()..][..size_of::<u32>()].copy_from_slice(&length.to_le_bytes());
        self.places.push((time, start as u32..self.records.len() as u32));
        if self.records.len() >= self.run_bytes { self.write_run().map_err(explain) } else { Ok(()) }
    }

    pub fn finish(mut self, mut each: impl FnMut(&mut Observation) -> io::Result<()>) -> io::Result<()> {
        let mut decode = |bytes: &[u8]| each(&mut postcard::from_bytes(bytes).map_err(io::Error::other)?);
        if self.file.is_none() {
            self.sort_run();
            let record = |place: &Range<u32>| &self.records[place.start as usize + HEADER_BYTES..place.end as usize];
            return self.places.iter().try_for_each(|(_, place)| decode(record(place)));
        }
        self.write_run().map_err(explain)?;
        let Self { file, mut runs, direction, records, places, .. } = self;
        drop((records, places));
        let file = file.expect("a run was written").into_inner().map_err(|error| explain(error.into_error()))?;
        if direction < 0 {
            runs.reverse();
        }
        let capacity = (MERGE_BYTES / runs.len()).clamp(1 << 10, 64 << 10);
        let mut runs: Vec<_> =
            runs.into_iter().map(|rest| BufReader::with_capacity(capacity, Run { file: &file, rest })).collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            heads.extend(next_header(run)?.map(|(time, length)| Reverse((time, index, length))));
        }
        let mut record = Vec::new();
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((_, index, length)) = *head;
            record.resize(length, 0);
            runs[index].read_exact(&mut record)?;
            decode(&record)?;
            match next_header(&mut runs[index])? {
                Some((time, length)) => *head = Reverse((time, index, length)),
                None => _ = PeekMut::pop(head),
            }
        }
        Ok(())
    }

    /// Captures of one time keep the file's order, or the reverse if the file has the newest first.
    fn sort_run(&mut self) {
        if self.direction < 0 {
            self.places.reverse();
        }
        self.places.sort_by_key(|(time, _)| *time);
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.sort_run();
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufWriter::with_capacity(64 << 10, tempfile::tempfile()?)),
        };
        for (_, place) in self.places.drain(..) {
            file.write_all(&self.records[place.start as usize..place.end as usize])?;
        }
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.records.len() as u64);
        self.records.clear();
        Ok(())
    }
}

/// A stretch of the temporary file.
struct Run<'a> {
    file: &'a File,
    rest: Range<u64>,
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.rest.end - self.rest.start).min(buffer.len() as u64) as usize;
        let length = self.file.read_at(&mut buffer[..wanted], self.rest.start)?;
        self.rest.start += length as u64;
        Ok(length)
    }
}

/// The time and the length of the next record, if there is one.
fn next_header(run: &mut impl BufRead) -> io::Result<Option<(Time, usize)>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let (mut time, mut length) = ([0; _], [0; _]);
    run.read_exact(&mut time)?;
    run.read_exact(&mut length)?;
    Ok(Some((Time::from_le_bytes(time), u32::from_le_bytes(length) as usize)))
}

fn explain(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    io::Error::other(format!(
        "cannot sort the captures in {}: {error}; TMPDIR can name another folder",
        folder.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Wall;

    /// Each call is its time and its number.
    fn sorted(calls: &[(f64, u32)], run_bytes: usize) -> Vec<(f64, u32)> {
        let (mut sorter, mut found) = (Sorter { run_bytes, ..Sorter::default() }, Vec::new());
        for &(time, number) in calls {
            sorter
                .push(&Observation { time: Wall(time), retry_count: Some(number), ..Observation::default() })
                .unwrap();
        }
        let collect = |call: &mut Observation| {
            found.push((call.time.0, call.retry_count.unwrap()));
            Ok(())
        };
        sorter.finish(collect).unwrap();
        found
    }

    #[test]
    fn any_order_is_sorted_and_captures_of_one_time_follow_the_files_direction() {
        let calls: Vec<_> = (0..1_000).map(|number| (f64::from(number / 3), number)).collect();
        let newest_first: Vec<_> = calls.iter().rev().copied().collect();
        let mut shuffled = calls.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        for run_bytes in [1_000, 7_000, RUN_BYTES] {
            assert_eq!(sorted(&calls, run_bytes), calls);
            assert_eq!(sorted(&newest_first, run_bytes), calls);
            let mut found = sorted(&shuffled, run_bytes);
            assert!(found.is_sorted_by_key(|(time, _)| *time));
            found.sort_by_key(|(_, number)| *number);
            assert_eq!(found, calls);
        }
    }
}
