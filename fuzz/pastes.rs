//! Text as people paste it, and CSV.
#![no_main]

use std::io::Read;

use ratewatch::input;
use ratewatch_fuzz::observe;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The first line sends even JSON to the tolerant reader, and the heading sends anything to the CSV reader.
    for start in [&b"Error:\n"[..], b"time,status,message\n"] {
        let (first, second) = bytes.split_at(bytes.len() / 3);
        input::read(start.chain(first).chain(second), |record| Ok(drop(record.map(observe)))).unwrap();
    }
});
