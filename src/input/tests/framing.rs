use std::io::{self, Read, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{outline, piped, posted};
use crate::input::{self, MAX_DEPTH, MAX_RECORD_BYTES};

const A: &str = r#"{"status":200,"headers":{"x":"é \"}"},"time":1.5e9,"n":[true,null,-1]}"#;
const B: &str = r#"{"status":429,"headers":[["x","1"]]}"#;

fn pretty(text: &str) -> String {
    serde_json::to_string_pretty(&serde_json::from_str::<serde_json::Value>(text).unwrap()).unwrap()
}

#[test]
fn records_come_in_any_layout() {
    for text in [
        format!("{A}\n{B}\n"),
        format!("{A}{B}"),
        format!("\u{feff}\r\n{A}\r\n\r\n  \r\n\u{feff}{B}\r\n"),
        format!("[{A},{B}]"),
        format!("[{A}]\n[]\n[ {B}, ]"),
        format!("{A},\n{B},\n"),
        pretty(A) + "\n" + &pretty(B),
        pretty(&format!("[{A},{B}]")).replace('\n', "\r\n"),
        pretty(&format!("[{A},{B}]")).replace("  ", ""),
        format!("{}\n{}", json!({"message": A, "host": "h"}), json!({"log": format!("{B}\n"), "stream": "stdout"})),
    ] {
        assert_eq!(outline(&text), "200 429", "{text}");
        let little = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let big = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
        assert_eq!(posted(&little), posted(&text));
        assert_eq!(piped(&big, 7), posted(&text));
    }
}

#[test]
fn a_gzip_file_is_inflated() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(A.as_bytes()).unwrap();
    assert_eq!(piped(encoder.finish().unwrap().repeat(2), 5), posted(A.repeat(2)));
}

#[test]
fn a_bad_line_costs_only_itself() {
    let cut_anywhere = (1..A.len()).map(|length| &A.as_bytes()[..length]);
    let junk: [&[u8]; 9] = [
        b"not json",
        b"[error] {oops} \"",
        b"[2027-01-01T00:00:00Z] \"GET /\"",
        b"42",
        b"]",
        b"\xff\xfe\x00",
        b"{\"headers\":{},\"model\":\"\xe9\"}",
        b"{'headers': {}}",
        b"{\"state\":200}",
    ];
    for bad in cut_anywhere.chain(junk) {
        let text = [A.as_bytes(), bad, B.as_bytes(), A.as_bytes(), bad].join(&b'\n');
        assert_eq!(outline(&text), "200 malformed 429 200 malformed", "{}", bad.escape_ascii());
    }
}

#[test]
fn a_bad_element_costs_only_itself() {
    let elements: [&[u8]; 7] =
        [b"null", b"\"a,]\"", b"[1,{}]", b"oops", b"{\"tokens\":NaN,\"a\":{}}", b"{\"url\":\"\xff\"}", b"{}"];
    for bad in elements {
        let text = [b"[", bad, b",", A.as_bytes(), b",", bad, b",", B.as_bytes(), b",", bad, b"]"].concat();
        assert_eq!(outline(&text), "malformed 200 malformed 429 malformed", "{}", bad.escape_ascii());
    }
    let broken = pretty(&format!("[{B},{A},{B}]")).replace("200", "200 200");
    assert_eq!(outline(broken), "429 malformed 429");
    assert_eq!(outline(format!("[{A},{B}")), "200 429 malformed");
    assert_eq!(posted(format!("{A}\n\nnope"))[1]["error"].as_str().unwrap()[..9], *"record 2:");
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth| format!(r#"{{"status":201,"headers":{{}},"x":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert_eq!(outline(format!("[{},{},{B}]", nested(MAX_DEPTH - 1), nested(MAX_DEPTH))), "201 nested_too_deep 429");
    assert_eq!(outline("[".repeat(100_000)), "nested_too_deep");
    let large = format!(r#"{{"headers":{{}},"x":"{}"}}"#, "x".repeat(MAX_RECORD_BYTES));
    assert_eq!(outline(format!("[{A},{large},{B}]")), "200 record_too_large 429");
}

/// It would not finish if each line were parsed to the end of the input.
#[test]
fn unclosed_lines_take_linear_time() {
    for line in ["{\"a\":\n", "{\"log\":{\"a\":\n"] {
        let mut rejected = 0;
        input::decode(line.repeat(100_000).as_bytes(), |record| rejected += u32::from(record.is_err()));
        assert_eq!(rejected, 100_000);
    }
}

#[test]
fn a_record_is_handed_on_before_the_next_read() {
    struct Stalled;
    impl Read for Stalled {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::ErrorKind::TimedOut.into())
        }
    }
    for text in [A.to_owned(), format!("[{A}"), pretty(A), "HTTP/2 200\r\ncontent-type: a/b\r\n\r\n".to_owned()] {
        let mut good = 0;
        let result = input::read(text.as_bytes().chain(Stalled), |record| {
            good += u32::from(record.is_ok());
            Ok(())
        });
        assert_eq!((good, result.unwrap_err().kind()), (1, io::ErrorKind::TimedOut), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn damage_to_one_line_spares_the_others(at in 0..A.len(), byte: u8, size in 1..200_usize) {
        let mut damaged = A.as_bytes().to_vec();
        damaged[at] = byte;
        let text = [B.as_bytes(), &damaged, B.as_bytes(), B.as_bytes()].join(&b'\n');
        for records in [posted(&text), piped(&text, size)] {
            prop_assert_eq!(records.iter().filter(|record| record["status"] == 429).count(), 3, "{:?}", records);
        }
    }

    #[test]
    fn no_input_panics_or_is_quoted(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "{", "}", "[", "]", ",", ":", "\n", "\r\n", " ", "\"", "\\", "é", "\u{feff}", "-", "1", "\"CANARY\"", A,
            "\"headers\":", "\"status\":", "{\"log\":{\"entries\":[", "HTTP/2 429", "HTTP/", "a: CANARY",
        ]), 0..30),
        size in 1..40_usize,
    ) {
        for record in posted(pieces.concat()).into_iter().chain(piped(pieces.concat(), size)) {
            prop_assert!(!record["error"].to_string().contains("CANARY"));
        }
    }
}

/// Records whose keys are drawn from so few that one often has another's key, in another place.
fn record_with_common_keys(random: &mut fastrand::Rng, depth: usize) -> String {
    let keys = ["status", "model", "models", "mod\\u0065l", "url", "headers", "headers", "retry-after", ""];
    let space = if random.u8(..8) == 0 { " " } else { "" };
    let members = (0..random.usize(..5)).map(|_| {
        let key = keys[random.usize(..keys.len())];
        let value = match key {
            "headers" if depth < 2 => record_with_common_keys(random, depth + 1),
            _ => ["200", "\"429\"", "null", "\"a\\\"b\"", "[1]", "{\"status\":1}"][random.usize(..6)].to_owned(),
        };
        format!("{space}\"{key}\":{space}{value}")
    });
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

#[test]
fn a_record_reads_the_same_whatever_keys_the_one_before_it_had() {
    let mut random = fastrand::Rng::with_seed(1);
    let last_of = |text: String| {
        let mut record = posted(text).pop().unwrap();
        // It holds the record's number.
        record.as_object_mut().unwrap().remove("error");
        record
    };
    for _ in 0..5_000 {
        let [before, other] = [0, 0].map(|depth| record_with_common_keys(&mut random, depth));
        let broken = before.replacen(",\"", "{\"", 1).replacen(":{\"", ":{,\"", 1);
        for record in [&other, &before, &broken] {
            let (after, alone) = (format!("{B}\n{before}\n{record}\n"), format!("{B}\n{record}\n"));
            assert_eq!(last_of(after), last_of(alone), "{record} after {before}");
        }
    }
}
