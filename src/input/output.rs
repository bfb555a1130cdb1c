//! Numbers the records of one input, holds each to the limits, and hands it on.

use std::io;

use super::fields;
use super::flaw::{Decoded, Flaw, Record};
use super::object::Object;
use super::paste;
use super::record::{self, Format};
use crate::model::Wall;

pub struct Output<'e> {
    each: &'e mut dyn FnMut(Record<'_>) -> io::Result<()>,
    records: u64,
    /// There has been a record in a known format. From then on nothing is read as a paste: text among records is a
    /// broken line, or a message about a call that has a record of its own.
    pub has_records: bool,
    /// Some text has been read as a paste.
    pub has_pastes: bool,
}

impl<'e> Output<'e> {
    pub fn new(each: &'e mut dyn FnMut(Record<'_>) -> io::Result<()>) -> Self {
        Self { each, records: 0, has_records: false, has_pastes: false }
    }

    #[inline(always)]
    pub fn emit(&mut self, decoded: Decoded<'_>) -> io::Result<()> {
        self.records += 1;
        match decoded {
            Ok(None) => Ok(()),
            Ok(Some(ref capture)) => match Flaw::check(capture) {
                Ok(()) => (self.each)(Ok(capture)),
                Err(flaw) => (self.each)(Err(flaw.in_record(self.records))),
            },
            Err(flaw) => (self.each)(Err(flaw.in_record(self.records))),
        }
    }

    /// `source` is the object as text. `logged` is the time of the line that held it, for a record that has none.
    #[inline]
    pub fn emit_object(&mut self, object: &mut Object<'_>, source: &str, logged: Option<Wall>) -> io::Result<()> {
        if let Some(line) = object.wrapped_line()
            && let Some((prefix, mut inner)) = Object::in_line(&line)
            && let format = Format::of(&inner)
            && format != Format::Unknown
        {
            let logged = fields::time_in_prefix(prefix).or_else(|| object.envelope_time()).or(logged);
            return self.emit_record(format, &mut inner, logged);
        }
        let format = Format::of(object);
        if matches!(format, Format::Unknown | Format::LogMessage)
            && !self.has_records
            && self.emit_printed_error(source, logged.or_else(|| object.envelope_time()))?
        {
            return Ok(());
        }
        self.emit_record(format, object, logged)
    }

    #[inline]
    fn emit_record(&mut self, format: Format, object: &mut Object<'_>, logged: Option<Wall>) -> io::Result<()> {
        self.has_records |= !matches!(format, Format::Unknown | Format::LogMessage);
        let mut earlier = Vec::new();
        let mut decoded = format.decode(object, &mut earlier);
        if let Ok(Some(capture)) = &mut decoded {
            capture.time = capture.time.or(logged);
            if !matches!(capture.status, Some(..400)) && capture.body.is_none() {
                capture.body = record::error_in(object);
            }
        }
        for attempt in earlier.iter().filter(|attempt| Flaw::check(attempt).is_ok()) {
            (self.each)(Ok(attempt))?;
        }
        self.emit(decoded)
    }

    /// For JSON in no known format, such as an SDK's error or a body alone. Says whether it told of a limit.
    #[cold]
    fn emit_printed_error(&mut self, source: &str, logged: Option<Wall>) -> io::Result<bool> {
        let Some(mut capture) = paste::responses(&source.replace('\n', " ")).pop().map(|pasted| pasted.capture) else {
            return Ok(false);
        };
        (capture.time, self.has_pastes) = (logged, true);
        self.emit(Ok(Some(capture))).map(|()| true)
    }
}
