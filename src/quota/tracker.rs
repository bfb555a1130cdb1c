//! One quota. It answers two questions: what is most likely left, and what is safe to count on.

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::detail::{Detail, first_spender};
use super::detect::{Cautious, Detector};
use super::history::Span;
use super::hold::{Hold, may_match};
use super::lateness::Lateness;
use super::limit::Limit;
use super::lows::Lows;
use super::model::DEFAULT_WINDOW;
use super::order::order;
use super::reading::{RESET_TOLERANCE, Reading};
use super::shadow::Shadow;
use super::spenders::Spender;
use super::traffic::Traffic;
use crate::model::{BucketKey, Call, Label, LimiterKind, Priority, Report, Steady, Unit};

/// After this long without a report, and past its reset, a quota is taken to be full.
pub const SILENCE: f64 = 60.0;
/// How long a refilled quota stays in the exports.
pub const LINGER: f64 = 900.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Quota {
    /// Unique within its set, for life.
    pub id: u32,
    /// The name in the headers. Quotas that share it differ in `key`.
    pub name: Label,
    pub key: BucketKey,
    pub unit: Unit,
    /// The provider reports it, and refuses no call for it.
    pub is_advisory: bool,
    /// These outlast a report that omits them.
    pub limit: Option<f64>,
    pub(super) stated_window: Option<f64>,
    pub(super) stated_kind: Option<LimiterKind>,
    pub newest: Newest,
    /// When the call behind its first report was sent.
    pub first_sent: Steady,
    /// The latest response that reported it, and when a report last reached the agent.
    pub last_seen: Steady,
    pub last_delivered: Steady,
    /// The project and the route of the latest call that reported it.
    pub(super) project: Label,
    pub(super) route: Label,
    pub(super) identity: Identity,
    /// The longest Retry-After of the refusals that it caused.
    pub hold: Hold,
    /// Until then, refusals explain why it is not reported.
    pub(super) refused_until: Steady,
    /// Present where no header reports it.
    pub(super) counter: Option<Box<Counter>>,
    /// Present from the second reading.
    pub(super) detail: Option<Box<Detail>>,
    /// The client of the first reading.
    first_client: Label,
    lows: Lows,
    lateness: Lateness,
}

/// The newest report, by the provider's order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Newest {
    pub remaining: Option<f64>,
    /// When its call was sent, and when the response arrived.
    pub sent: Steady,
    pub received: Steady,
    pub reset: Option<Steady>,
    pub is_reset_instant: bool,
    /// Present if it said what remains.
    pub reading: Option<Reading>,
}

/// What tells a quota from others of its name.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Replaced by a new limit. It is kept out of sight, in case the two turn out to alternate.
    pub is_superseded: bool,
    /// Only its limit tells it from the quota that had the name before it.
    pub may_be_new_limit: bool,
    /// No header names its owner, but only one project's responses show it.
    pub is_owner_inferred: bool,
    pub has_several_projects: bool,
    /// The reset instant before the present one.
    pub displaced_reset: Option<Steady>,
}

impl Quota {
    /// It has no level until it takes a report.
    pub(super) fn new(id: u32, name: &Label, key: BucketKey, unit: Unit, first_sent: Steady) -> Self {
        let never = Steady::LONG_AGO;
        Self {
            id,
            name: name.clone(),
            key,
            unit,
            is_advisory: false,
            limit: None,
            stated_window: None,
            stated_kind: None,
            newest: Newest {
                remaining: None,
                sent: never,
                received: never,
                reset: None,
                is_reset_instant: false,
                reading: None,
            },
            first_sent,
            last_seen: never,
            last_delivered: never,
            project: Label::default(),
            route: Label::default(),
            identity: Identity::default(),
            hold: Hold::NONE,
            refused_until: never,
            counter: None,
            detail: None,
            first_client: Label::default(),
            lows: Lows::default(),
            lateness: Lateness::default(),
        }
    }

    /// Takes every report in order of arrival. `client` is the bounded name of the call's client.
    pub(super) fn observe(&mut self, report: &Report, call: &Call<'_>, client: &Label, now: Steady) {
        let reading = Reading::new(report, call);
        let Some((reading, kept)) = reading.as_ref().zip(self.newest.reading.as_ref()) else {
            self.first_client.clone_from(client);
            let is_newest = self.counter.is_some() || call.sent() >= self.newest.sent;
            return self.show(report, reading.as_ref(), call, is_newest, now);
        };
        let detail = self.detail.get_or_insert_with(|| Detail::new(kept, &self.first_client));
        if detail.shadow.is_overdue(call.received) {
            detail.closed = detail.close_span();
        }
        let model = detail.shadow.spending.model;
        let is_counted = self.counter.is_some();
        if !is_counted && detail.mixing.sets_aside(&model, reading, kept) {
            (self.last_seen, self.last_delivered) = (self.last_seen.max(call.received), now);
            return;
        }
        let spent_before = detail.shadow.total_spent();
        detail.shadow.observe(reading);
        detail.count_call(call, client, self.unit, reading.cost, detail.shadow.total_spent() - spent_before);
        let is_newest = is_counted || order(&detail.shadow.spending.model, reading, kept).is_likely_later;
        self.show(report, Some(reading), call, is_newest, now);
    }

    /// Updates the gauges, and not the shadow window.
    #[inline]
    pub(super) fn show(
        &mut self,
        report: &Report,
        reading: Option<&Reading>,
        call: &Call<'_>,
        is_newest: bool,
        now: Steady,
    ) {
        if is_newest {
            let reset = report.reset.map(|reset| call.instant(reset.at));
            if let (Some(old), Some(new)) = (self.newest.reset, reset)
                && self.newest.is_reset_instant
                && (old - new).abs() > RESET_TOLERANCE
            {
                self.identity.displaced_reset = Some(old);
            }
            let newest = &mut self.newest;
            (newest.remaining, newest.sent, newest.received) = (report.remaining, call.sent(), call.received);
            (newest.reset, newest.is_reset_instant) = (reset, report.reset.is_some_and(|reset| reset.is_instant));
            if let Some(reading) = reading {
                newest.reading = Some(*reading);
            }
            self.limit = report.limit.or(self.limit);
        }
        self.stated_window = report.window.or(self.stated_window);
        self.stated_kind = report.limiter.or(self.stated_kind);
        self.is_advisory = report.is_advisory;
        if call.received > self.last_seen {
            self.last_seen = call.received;
            self.lateness.note(call.received, now);
        }
        self.last_delivered = now;
        if let (Some(remaining), Some(limit)) = (report.remaining, self.limit) {
            self.lows.note(call.received, (remaining / limit).clamp(0.0, 1.0));
        }
    }

    /// Takes a stream's usage, which comes after its headers.
    pub(super) fn add_usage(&mut self, call: &Call<'_>, client: &Label) {
        if let Some(cost) = call.cost(self.unit)
            && let Some(detail) = self.detail_mut()
        {
            detail.shadow.add_usage(cost);
            detail.count_call(call, client, Unit::Other, Some(cost), 0.0);
        }
    }

    /// Takes a refusal that it caused, or is likely to have.
    pub(super) fn add_refusal(&mut self, call: &Call<'_>, hold: Hold) {
        self.hold = self.hold.longer(hold);
        self.refused_until = self.refused_until.max(hold.until);
        let (unit, left) = (self.unit, self.newest.remaining.unwrap_or(0.0));
        self.detail_mut().into_iter().for_each(|detail| detail.count_refusal(call, unit, left));
    }

    /// The span that has ended, if one has. With `is_tick`, the open span ends now.
    pub fn take_closed_span(&mut self, is_tick: bool) -> Option<Span> {
        let detail = self.detail.as_mut()?;
        detail.closed.take().or_else(|| is_tick.then(|| detail.close_span()).flatten())
    }

    fn detail_mut(&mut self) -> Option<&mut Detail> {
        let first = self.newest.reading.as_ref()?;
        Some(self.detail.get_or_insert_with(|| Detail::new(first, &self.first_client)))
    }

    pub(super) fn concerns(&self, project: &Label, route: &Label) -> bool {
        may_match(&self.key.owner, project) && may_match(&self.route, route)
    }
}

/// Questions.
impl Quota {
    pub fn has_report(&self) -> bool {
        self.last_seen > Steady::LONG_AGO
    }

    pub fn is_visible(&self) -> bool {
        self.has_report() && !self.identity.is_superseded
    }

    pub fn may_be_new_limit(&self) -> bool {
        self.identity.may_be_new_limit
    }

    /// Its limit comes from the config.
    pub fn is_declared(&self) -> bool {
        self.declared_limit().is_some()
    }

    pub(super) fn declared_limit(&self) -> Option<Limit> {
        self.counter.as_ref().filter(|counter| counter.learned_at.is_none()).map(|counter| counter.limit())
    }

    /// A refusal named its limit, and no header reports it.
    pub fn is_from_refusal(&self) -> bool {
        self.counter.is_some() && !self.is_declared()
    }

    /// Its reports seem to be of several quotas, and it shows the lowest.
    pub fn is_mixed(&self, now: Steady) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.mixing.is_mixed(now))
    }

    /// Present from the second reading.
    pub fn shadow(&self) -> Option<&Shadow> {
        self.detail.as_ref().map(|detail| &detail.shadow)
    }

    /// Stated or learned, and only when it is conclusive.
    pub fn kind(&self) -> Option<LimiterKind> {
        self.shadow().map_or(self.stated_kind, |shadow| shadow.detector.kind(&shadow.spending.model))
    }

    /// Stated or learned, and only when it is conclusive.
    pub fn window(&self) -> Option<f64> {
        let model = self.shadow().map(|shadow| &shadow.spending.model);
        model.map_or(self.stated_window, |model| model.is_window_sure.then_some(model.window))
    }

    /// It had a window that later readings spoke against. Whoever kept that window should forget it.
    pub fn is_window_withdrawn(&self) -> bool {
        self.shadow().is_some_and(|shadow| shadow.detector.is_window_withdrawn(&shadow.spending.model))
    }

    pub fn headroom(&self) -> Option<f64> {
        Some((self.newest.remaining? / self.limit?).clamp(0.0, 1.0))
    }

    pub fn lowest_headroom(&self, now: Steady) -> Option<f64> {
        self.lows.lowest(now)
    }

    /// The worst case: the limiter that is safe to count on, and the lowest reading that may be the newest.
    pub fn worst_case(&self) -> Option<(Cautious, Reading)> {
        match self.shadow() {
            Some(shadow) => Some((shadow.detector.cautious(shadow.reset_by), shadow.spending.last)),
            None => self.newest.reading.map(|only| (Detector::new(&only).cautious(only.latest_reset()), only)),
        }
    }

    /// Units that every consumer, seen or not, has spent since the first report. It never falls.
    pub fn total_spent(&self) -> f64 {
        self.shadow().map_or(0.0, Shadow::total_spent)
    }

    /// Units that every consumer has spent in the window that ends now.
    pub fn spent_in_window(&self, now: Steady) -> Option<f64> {
        match self.shadow() {
            _ if self.stated_kind == Some(LimiterKind::Concurrency) => None,
            Some(shadow) => Some(shadow.spent_in_window(now)),
            None => self.newest.reading?.used_as_of(now),
        }
    }

    /// The largest spenders, and the share that no capture accounts for.
    pub fn spenders(&self, now: Steady) -> (Vec<Spender>, Option<f64>) {
        let (now, window) = (now - self.lateness.usual(), self.window().unwrap_or(DEFAULT_WINDOW));
        match (&self.detail, &self.newest.reading) {
            (Some(detail), _) => detail.spenders.top(Some(&detail.shadow.spending.history), now, window),
            (None, Some(only)) => first_spender(only, &self.first_client).top(None, now, window),
            (None, None) => Default::default(),
        }
    }

    /// The captured calls that do not pace, or have a higher priority than this.
    pub fn traffic_before(&self, priority: Priority, now: Steady) -> impl Iterator<Item = Traffic> {
        self.detail.iter().flat_map(move |detail| {
            let classes = detail.traffic[..=priority as usize].iter();
            classes.filter_map(move |traffic| traffic.as_of(now, &detail.shadow.spending.model))
        })
    }

    /// What the captures alone have spent of a limit that no header reports.
    pub fn used_by_captures(&self) -> f64 {
        self.counter.as_ref().map_or(0.0, |counter| counter.used_by_captures())
    }

    /// For how long there has been no news, beyond what it takes for news to get here.
    pub fn silence(&self, now: Steady) -> f64 {
        let last_progress = self.shadow().map_or(self.last_seen, |shadow| shadow.last_progress);
        (now - last_progress - self.lateness.usual().min(SILENCE)).max(0.0)
    }

    /// When it is taken to be full, unless another report comes.
    pub fn refills_at(&self) -> Steady {
        let reset = self.newest.reset.unwrap_or_else(|| self.newest.received + self.window().unwrap_or(SILENCE));
        reset.max(self.last_seen.max(self.refused_until) + SILENCE) + self.lateness.usual()
    }

    /// When it leaves the exports. A backlog lingers from when it came, so that it shows in the next scrape.
    pub fn expires_at(&self) -> Steady {
        self.last_delivered.max(self.refills_at()) + LINGER
    }

    pub fn is_live(&self, now: Steady) -> bool {
        self.is_visible() && now <= self.expires_at()
    }
}

#[cfg(test)]
#[test]
fn a_quota_is_small_and_a_busy_one_about_three_kilobytes() {
    use super::history::MAX_SPANS;
    assert!(size_of::<Quota>() <= 560, "{}", size_of::<Quota>());
    assert!(size_of::<Detail>() + MAX_SPANS * size_of::<Span>() <= 3200, "{}", size_of::<Detail>());
}
