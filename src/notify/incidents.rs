//! Decides which warnings and storms get a message, so that an account in trouble all night makes only a few.

use std::collections::{BTreeMap, HashMap};

use super::message::Message;
use crate::engine::Row;
use crate::history::storm::{Kind, Storm};
use crate::model::Label;

/// A warning is sure from this chance of a refusal, which a steady drain reaches about 25 s ahead. The shipped alert
/// rules page at the same one.
const SURE_CHANCE: f64 = 0.5;
/// An incident is over once its account has had no sure warning and no storm for this long.
const CALM: f64 = 15.0 * 60.0;
/// In one incident, only this many warnings and this many storms get messages of their own.
const REPEATS_POSTED: usize = 2;
/// A warning that returns sooner than this is the same one.
const SAME_WARNING: f64 = 60.0;
/// A later storm is posted after all if it refuses this many times as much as any that was.
const ESCALATION: u64 = 10;
/// The storms that were not posted are summed up this often, and when the incident is over.
const SUMMARY_EVERY: f64 = 3_600.0;
const MAX_INCIDENTS: usize = 10_000;

/// A provider and an account.
type Account = (Label, Label);

/// Times are seconds on any steady clock.
#[derive(Default)]
pub struct Incidents(HashMap<Account, Incident>);

#[derive(Default)]
struct Incident {
    last_trouble: f64,
    last_warning: Option<f64>,
    warnings_posted: usize,
    storm: Option<OpenStorm>,
    /// The kind and the refusals of each storm that was posted and has ended.
    storms_posted: Vec<(Kind, u64)>,
    repeats: Option<Repeats>,
}

struct OpenStorm {
    latest: Storm,
    is_posted: bool,
}

/// The storms that ended with no message.
struct Repeats {
    since: f64,
    storms: u64,
    refused: u64,
    largest: Storm,
}

impl Incidents {
    pub fn see_buckets(&mut self, rows: &[Row], now: f64) -> Vec<Message> {
        let mut by_account = BTreeMap::<Account, Vec<&Row>>::new();
        for row in rows.iter().filter(|row| is_sure(row)) {
            by_account.entry((row.provider.clone(), row.account.clone())).or_default().push(row);
        }
        let warn = |(account, rows): (Account, Vec<&Row>)| {
            let soonest = rows.iter().min_by(|a, b| a.worst_first(b))?;
            self.troubled(account, now)?.wants_warning(now).then(|| Message::warning(soonest, rows.len() - 1))
        };
        by_account.into_iter().filter_map(warn).collect()
    }

    /// The storms that were ongoing and are not among these. Look them up, and pass them to `see_storms` too.
    pub fn missing_storms(&self, ongoing: &[Storm]) -> Vec<Storm> {
        let open = self.0.values().filter_map(|incident| Some(&incident.storm.as_ref()?.latest));
        open.filter(|known| ongoing.iter().all(|storm| storm.id != known.id)).cloned().collect()
    }

    /// A storm that has ended must come before the next one on its account.
    pub fn see_storms(&mut self, storms: Vec<Storm>, now: f64) -> Vec<Message> {
        let mut messages = Vec::new();
        for storm in storms {
            if let Some(incident) = self.troubled((storm.provider.clone(), storm.account.clone()), now) {
                messages.extend(if storm.ongoing { incident.follow(storm) } else { incident.end(storm, now) });
            }
        }
        self.0.retain(|_, incident| {
            let is_over = incident.storm.is_none() && now - incident.last_trouble > CALM;
            let due = incident.repeats.take_if(|repeats| is_over || now - repeats.since >= SUMMARY_EVERY);
            messages.extend(due.map(|due| Message::repeats(&due.largest, due.storms, due.refused)));
            !is_over
        });
        messages
    }

    fn troubled(&mut self, account: Account, now: f64) -> Option<&mut Incident> {
        let has_room = self.0.len() < MAX_INCIDENTS || self.0.contains_key(&account);
        let incident = has_room.then(|| self.0.entry(account).or_default())?;
        incident.last_trouble = now;
        Some(incident)
    }
}

/// Once calls are being refused, the storm is the news.
fn is_sure(row: &Row) -> bool {
    !row.advisory && !row.is_throttled() && row.throttle_probability.is_some_and(|chance| chance >= SURE_CHANCE)
}

impl Incident {
    fn wants_warning(&mut self, now: f64) -> bool {
        let is_new = self.last_warning.replace(now).is_none_or(|last| now - last > SAME_WARNING);
        let is_wanted = is_new && self.storm.is_none() && self.warnings_posted < REPEATS_POSTED;
        self.warnings_posted += usize::from(is_wanted);
        is_wanted
    }

    fn follow(&mut self, storm: Storm) -> Option<Message> {
        // A throttle that turns into a spend cap needs another cure, so that is said at once.
        let was_posted = self.storm.as_ref().is_some_and(|open| open.is_posted);
        let was_spend_cap = self.storm.as_ref().is_some_and(|open| open.latest.kind == Kind::SpendCap);
        let is_news = if was_posted { storm.kind == Kind::SpendCap && !was_spend_cap } else { self.is_news(&storm) };
        let message = is_news.then(|| Message::storm_began(&storm));
        let kind = if was_spend_cap { Kind::SpendCap } else { storm.kind };
        self.storm = Some(OpenStorm { latest: Storm { kind, ..storm }, is_posted: was_posted || is_news });
        message
    }

    fn is_news(&self, storm: &Storm) -> bool {
        let is_unlike = |&(kind, refused): &(Kind, u64)| kind != storm.kind || storm.refused >= ESCALATION * refused;
        self.storms_posted.len() < REPEATS_POSTED || self.storms_posted.iter().all(is_unlike)
    }

    fn end(&mut self, storm: Storm, now: f64) -> Option<Message> {
        let open = self.storm.take()?;
        if open.is_posted {
            self.storms_posted.push((open.latest.kind, storm.refused));
            return Some(Message::storm_ended(&storm));
        }
        let repeats = self.repeats.get_or_insert(Repeats { since: now, storms: 0, refused: 0, largest: open.latest });
        repeats.storms += 1;
        repeats.refused += storm.refused;
        if storm.refused >= repeats.largest.refused {
            repeats.largest = storm;
        }
        None
    }
}
