//! nginx lists a value for each upstream that it tried, and logs the headers of only the last.

use crate::input::fields;
use crate::input::flaw::Flaw;
use crate::input::json::Json;
use crate::model::{Capture, Usage, number};

const SEPARATORS: [char; 2] = [',', ':'];
const MAX_ATTEMPTS: usize = 100;

/// The fields that have an item for each attempt.
#[derive(Default)]
pub struct Lists<'a> {
    pub statuses: Option<Json<'a>>,
    pub totals: Option<Json<'a>>,
    pub until_headers: Option<Json<'a>>,
}

/// A response that the proxy did not pass on. Durations are seconds.
pub struct Attempt {
    status: u16,
    duration: Option<f64>,
    /// From its end to the start of the last attempt.
    lead: f64,
}

#[inline]
pub fn last_attempt<T>(value: Json<'_>, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = value.text()?;
    parse(last_separator(&text).map_or(&*text, |at| text[at + 1..].trim_ascii()))
}

fn last_separator(text: &str) -> Option<usize> {
    text.bytes().rposition(|byte| SEPARATORS.contains(&byte.into()))
}

impl Lists<'_> {
    /// Whether nginx says that no headers came from the last upstream that it tried.
    pub fn ends_unanswered(&self) -> bool {
        self.until_headers.is_some_and(|list| last_attempt(list, number::amount).is_none())
    }

    /// Those before the last, oldest first.
    pub fn earlier_attempts(&self) -> Result<Vec<Attempt>, Flaw> {
        let Some(statuses) = self.statuses.and_then(Json::text).filter(|text| last_separator(text).is_some()) else {
            return Ok(Vec::new());
        };
        if statuses.split(SEPARATORS).count() > MAX_ATTEMPTS {
            return Err(Flaw::field("upstream_status", "at most 100 attempts"));
        }
        let (totals, until_headers) = (earlier_seconds(self.totals), earlier_seconds(self.until_headers));
        let (mut attempts, mut lead) = (Vec::new(), 0.0);
        for (index, status) in statuses.rsplit(SEPARATORS).skip(1).enumerate() {
            let (total, until_headers) = (totals.get(index).copied().flatten(), until_headers.get(index).copied());
            // nginx writes these itself for an upstream that never answered.
            let is_answer = |status: &u16| !(matches!(status, 502 | 504) && until_headers == Some(None));
            let duration = until_headers.flatten().or(total);
            if let Some(status) = fields::status_in(status.trim_ascii()).filter(is_answer) {
                attempts.push(Attempt { status, duration, lead });
            }
            lead += total.or(duration).unwrap_or(0.0);
        }
        attempts.reverse();
        Ok(attempts)
    }
}

impl Attempt {
    pub fn capture<'a>(&self, last: &Capture<'a>) -> Capture<'a> {
        let last_started = last.time.map(|time| time - last.duration_ms.unwrap_or(0.0) / 1e3);
        Capture {
            headers: Vec::new(),
            status: Some(self.status),
            time: last_started.map(|started| started - self.lead).filter(|time| time.0 >= 0.0),
            duration_ms: self.duration.map(|seconds| seconds * 1e3),
            usage: Usage::default(),
            error_code: None,
            body: None,
            ..last.clone()
        }
    }
}

/// Newest first.
fn earlier_seconds(list: Option<Json<'_>>) -> Vec<Option<f64>> {
    let text = list.and_then(Json::text).unwrap_or_default();
    text.rsplit(SEPARATORS).skip(1).take(MAX_ATTEMPTS).map(number::amount).collect()
}
