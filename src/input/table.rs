//! A log that was exported as CSV. Each row is read as the JSON line that its columns would make.

use std::io;

use csv::{ReaderBuilder, StringRecord, Trim};

use super::access_log;
use super::fields::names_a_limit;
use super::flaw::{Flaw, MAX_HEADERS, MAX_RECORD_BYTES};
use super::json::Json;
use super::object::{Object, is_line_field};
use super::output::Output;
use crate::model::instant;

const DELIMITERS: [u8; 3] = [b',', b';', b'\t'];
const LONGEST_COLUMN_NAME: usize = 100;
/// A title, a blank line or a spreadsheet's `sep=,` may come before the heading.
const MAX_TITLE_LINES: usize = 8;

pub struct Table {
    columns: StringRecord,
    delimiter: u8,
}

impl Table {
    /// The table that `bytes` start with, if they do, and where its heading ends.
    pub fn find(bytes: &[u8]) -> Option<(Self, usize)> {
        let mut end = 0;
        let lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
        let mut lines = lines
            .map(|line| {
                end += line.len();
                (line, end)
            })
            .filter(|(line, _)| !line.trim_ascii().is_empty());
        let (first, end) = lines.next()?;
        Self::with_heading(first).map(|table| (table, end)).or_else(|| {
            // Further down, a few words with a comma between them may be prose.
            let (table, end) =
                lines.take(MAX_TITLE_LINES).find_map(|(line, end)| Some((Self::with_heading(line)?, end)))?;
            let first_row = reader(table.delimiter, &bytes[end..]).into_records().next()?.ok()?;
            (table.columns.len() > 2 && first_row.len() == table.columns.len()).then_some((table, end))
        })
    }

    /// If `line` names the columns of a log.
    fn with_heading(line: &[u8]) -> Option<Self> {
        let is_name = |name: &str| {
            let is_plain = |letter: char| letter.is_alphanumeric() || "@_-. ()".contains(letter);
            name.len() <= LONGEST_COLUMN_NAME
                && name.chars().all(is_plain)
                && !name.split(' ').any(|word| word.starts_with(|first: char| first.is_ascii_digit()))
        };
        let is_read = |name: &str| {
            access_log::names_status(name) || (names_a_limit(name) && !name.contains(' ')) || is_line_field(name)
        };
        DELIMITERS.into_iter().find_map(|delimiter| {
            let columns = reader(delimiter, line).into_records().next()?.ok()?;
            let is_heading = (2..=MAX_HEADERS).contains(&columns.len()) && columns.iter().all(is_name);
            (is_heading && columns.iter().any(is_read)).then_some(Self { columns, delimiter })
        })
    }

    /// Reads the whole rows in `bytes`, and gives their length; or `None` until there is one.
    pub fn next(&self, bytes: &[u8], is_last: bool, output: &mut Output<'_>) -> io::Result<Option<usize>> {
        let (mut rows, mut row, mut used) = (reader(self.delimiter, bytes), StringRecord::new(), 0);
        loop {
            let result = rows.read_record(&mut row);
            let end = rows.position().byte() as usize;
            // A row that ends with the bytes may go on, unless its line has ended outside quotes.
            let is_open = || !bytes.ends_with(b"\n") || memchr::memchr_iter(b'"', &bytes[used..]).count() % 2 == 1;
            match result {
                Ok(false) => return Ok(Some(bytes.len())),
                _ if end - used > MAX_RECORD_BYTES => output.emit(Err(Flaw::too_large()))?,
                _ if end == bytes.len() && !is_last && is_open() => return Ok((used > 0).then_some(used)),
                Ok(true) => self.emit(&row, output)?,
                Err(_) => output.emit(Err(Flaw::malformed("not valid UTF-8")))?,
            }
            used = end;
        }
    }

    fn emit(&self, row: &StringRecord, output: &mut Output<'_>) -> io::Result<()> {
        // A repeated heading, a row of units, or a spreadsheet's total.
        let has_digit = row.as_slice().bytes().any(|byte| byte.is_ascii_digit());
        if !has_digit || *row == self.columns || row[0].eq_ignore_ascii_case("total") {
            return Ok(());
        }
        if row.len() != self.columns.len() {
            let cause = format!("the row has {} cells, and the heading has {}", row.len(), self.columns.len());
            return output.emit(Err(Flaw::malformed(cause)));
        }
        let mut object = Object::default();
        for (name, cell) in self.columns.iter().zip(row) {
            if self.delimiter == b';' && names_a_limit(name) && may_have_thousands_point(cell) {
                let cause =
                    "a rate-limit column has a number such as 5.000, which may be 5 or 5000; export plain digits";
                return output.emit(Err(Flaw::malformed(cause)));
            }
            let is_nested = cell.starts_with('{') && name.to_ascii_lowercase().ends_with("headers");
            match Json::whole(cell).ok().filter(|_| is_nested) {
                Some(headers) => object.members.push(("response_headers".into(), headers)),
                None => object.members.push((name.replace(' ', "-").into(), Json::Content(cell))),
            }
        }
        let logged = row.iter().find_map(instant::from_utc_without_offset);
        let line = self.columns.iter().position(is_line_field).map_or("", |column| &row[column]);
        output.emit_object(&mut object, line, logged)
    }
}

fn reader(delimiter: u8, bytes: &[u8]) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter).from_reader(bytes)
}

fn may_have_thousands_point(cell: &str) -> bool {
    cell.split_once('.').is_some_and(|(whole, rest)| whole.len() <= 3 && rest.len() == 3 && cell.parse::<f64>().is_ok())
}
