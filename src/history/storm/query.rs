//! Which storms to list.

use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Date, OffsetDateTime};

use super::evidence::StormEvidence;
use super::order::{Order, Position};
use super::summary::{Kind, Listing, Storm};
use super::tracker::Tracker;
use super::unsaved::UnsavedStorms;
use crate::model::{instant, number};

/// Earlier than any capture, so a smaller number is an age in seconds. It is in 1973.
const EARLIEST_EPOCH: f64 = 1e8;

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// Storms that overlap this period.
    pub since: f64,
    pub until: f64,
    /// In any letter case.
    pub provider: Option<String>,
    pub account: Option<String>,
    /// Storms with any refusals of this kind.
    pub kind: Option<Kind>,
    /// Only the storms that are not over, whatever the period.
    pub ongoing_only: bool,
    pub order: Order,
    /// Lists only the storms that come after this one.
    pub after: Option<Position>,
    pub limit: usize,
    /// How many of the largest that are listed get their timeline.
    pub timelines: usize,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            since: 0.0,
            until: f64::MAX,
            provider: None,
            account: None,
            kind: None,
            ongoing_only: false,
            order: Order::Newest,
            after: None,
            limit: Self::MAX_LIMIT,
            timelines: 0,
        }
    }
}

/// A storm that has not been analysed, or has.
enum Found<'a> {
    Open(&'a StormEvidence),
    Analysed(&'a Storm),
}

impl Query {
    pub const MAX_LIMIT: usize = 10_000;

    pub fn is_during(&self, start: f64, end: f64) -> bool {
        end >= self.since && start <= self.until
    }

    pub fn is_about(&self, provider: &str, account: &str) -> bool {
        let is =
            |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|text| text.eq_ignore_ascii_case(name));
        // `prod` also stands for its regions, such as `prod/us-east-1`.
        let mut parents = account.match_indices('/').map(|(end, _)| &account[..end]);
        is(&self.provider, provider) && (is(&self.account, account) || parents.any(|parent| is(&self.account, parent)))
    }

    /// Lists what is in memory, together with what the same query `stored` on disk. No storm has a timeline yet.
    pub fn run(&self, tracker: &Tracker, unsaved: &UnsavedStorms, stored: Listing, now: f64) -> Listing {
        let open =
            (tracker.storms())
                .filter(|storm| self.is_about(&storm.provider, &storm.account) && storm.is_storm())
                .filter(|storm| {
                    if self.ongoing_only { now <= storm.open_until } else { self.is_during(storm.start, storm.end) }
                })
                .filter(|storm| self.kind.is_none_or(|kind| storm.has_kind(kind)))
                .map(|storm| {
                    (self.order.position(storm.refused(), storm.start, &storm.id), storm.refused(), Found::Open(storm))
                });
        let finished = (unsaved.storms().iter())
            .filter(|storm| self.is_about(&storm.provider, &storm.account) && self.is_during(storm.start, storm.end))
            .filter(|storm| !self.ongoing_only && self.kind.is_none_or(|kind| storm.has_kind(kind)))
            .map(|storm| (self.order.position_of(storm), storm.refused, Found::Analysed(storm)));
        let mut found: Vec<_> = open.chain(finished).collect();

        let mut listing =
            if self.ongoing_only { Listing { caveats: stored.caveats, ..Listing::default() } } else { stored };
        listing.total += found.len() as u64;
        listing.refused += found.iter().map(|(_, refused, _)| refused).sum::<u64>();
        found.retain(|(position, ..)| self.after.as_ref().is_none_or(|after| position < after));
        found.sort_by(|a, b| b.0.cmp(&a.0));
        listing.storms.extend(found.into_iter().take(self.limit).map(|(_, _, found)| match found {
            Found::Open(evidence) => evidence.analyse(&tracker.downtime, now),
            Found::Analysed(storm) => Storm { timeline: None, ..storm.clone() },
        }));
        listing.storms.sort_by(|a, b| self.order.compare(a, b));
        listing.storms.truncate(self.limit);
        listing.gaps.extend(tracker.downtime.iter().filter(|gap| self.is_during(gap.start, gap.end)));
        listing.caveats.extend(unsaved.caveats());
        listing
    }

    /// The listed storms that are to get a timeline.
    pub fn charted<'a>(&self, listing: &'a mut Listing) -> Vec<&'a mut Storm> {
        let mut storms: Vec<_> = listing.storms.iter_mut().collect();
        storms.sort_by(|a, b| Order::Largest.compare(a, b));
        storms.truncate(self.timelines);
        storms
    }
}

/// An age before `now` (`12h`), RFC 3339, a UTC date with or without a time, or an epoch.
pub fn parse_instant(text: &str, now: f64) -> Result<f64, &'static str> {
    let text = text.trim();
    let from_number = number::amount(text).and_then(|number| match number {
        0.0 => Some(0.0),
        ..EARLIEST_EPOCH => Some(now - number),
        _ => instant::from_epoch(number).map(|time| time.0),
    });
    let age = || humantime::parse_duration(&text.to_ascii_lowercase()).ok().map(|age| now - age.as_secs_f64());
    let calendar = || parse_calendar(&text.to_ascii_uppercase()).map(|date| instant::from_date(date).0);
    (from_number.or_else(age).or_else(calendar))
        .ok_or("expected an age such as 12h, a time such as 2027-01-02T03:00:00Z, or epoch seconds")
}

fn parse_calendar(text: &str) -> Option<OffsetDateTime> {
    if let Ok(date) = Date::parse(text, format_description!("[year]-[month]-[day]")) {
        return Some(date.midnight().assume_utc());
    }
    // A report prints `2027-01-02 03:00:00 UTC`, and an unescaped `+` in a URL arrives as a space.
    let text = text.trim_end_matches("UTC").trim_end();
    let text = format!("{}T{}", text.get(..10)?, text.get(11..)?.replace(' ', "+"));
    ["", "Z", ":00Z"].iter().find_map(|rest| OffsetDateTime::parse(&format!("{text}{rest}"), &Rfc3339).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_are_read_as_people_type_them() {
        let (now, three_am) = (1_798_900_000.0, 1_798_858_800.0);
        for text in [
            "1798858800",
            "1798858800000",
            "2027-01-02T03:00:00Z",
            "2027-01-02t04:00:00+01:00",
            "2027-01-02T04:00:00 01:00",
            " 2027-01-02 03:00:00 UTC",
            "2027-01-02 03:00",
            "41200",
            "11H 26m 40s",
        ] {
            assert_eq!(parse_instant(text, now), Ok(three_am), "{text}");
        }
        assert_eq!(parse_instant("2027-01-02", now), Ok(three_am - 10_800.0));
        assert_eq!(parse_instant("0", now), Ok(0.0));
        for text in ["", "soon", "NaN", "-5", "2027-13-02", "2027-01-0é 03:00"] {
            assert!(parse_instant(text, now).is_err(), "{text}");
        }
    }
}
