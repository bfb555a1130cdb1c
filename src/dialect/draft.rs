//! Buckets while their headers are still being read.

use std::sync::Arc;

use smallvec::SmallVec;

use super::commas;
use super::meaning::{Field, Quota, bucket_name, unit_of};
use super::values::{self, Moment};
use crate::model::window::MINUTE;
use crate::model::{Label, LimiterKind, Unit};

/// The most quotas that one response can describe.
pub const MAX_DRAFTS: usize = 32;

/// What one spelling of one quota has said so far.
#[derive(Clone, Debug)]
pub struct Draft {
    pub quota: Arc<Quota>,
    /// A name that a value gave it.
    pub name: Option<Label>,
    /// The object that a value said it belongs to.
    pub owner: Option<Label>,
    pub unit: Unit,
    pub limit: Option<f64>,
    pub remaining: Option<f64>,
    pub used: Option<f64>,
    pub reset: Option<Moment>,
    pub window: Option<f64>,
    /// What is regained in each `window`, where that is not the whole limit.
    pub refill: Option<f64>,
    pub limiter: Option<LimiterKind>,
    /// Its place in a list of values.
    pub position: u8,
    /// It is an item of the IETF field, which the older headers often repeat.
    pub is_item: bool,
    pub state: DraftState,
    /// A bit for each field that was sent, readable or not.
    sent: u16,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DraftState {
    Kept,
    /// Another spelling of the draft at this index.
    Merged(u8),
    Dropped(DropReason),
}

/// Why a draft is no bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum DropReason {
    #[strum(to_string = "a cached response repeats old numbers")]
    Cached,
    #[strum(to_string = "a capture of usage describes no bucket")]
    UsageOnly,
    #[strum(to_string = "a limit of 0 describes no bucket")]
    ZeroLimit,
    #[strum(to_string = "a window of 0 minutes describes no bucket")]
    ZeroWindow,
    #[strum(to_string = "it is about another object than the call was")]
    OtherOwner,
    #[strum(to_string = "no usable limit or count came with it")]
    NoCount,
}

/// A limit and its window, apart from any state.
#[derive(Clone, Debug)]
pub struct Policy {
    pub quota: Arc<Quota>,
    pub name: Option<Label>,
    pub limit: Option<f64>,
    pub window: Option<f64>,
    pub unit: Option<Unit>,
    pub limiter: Option<LimiterKind>,
}

#[derive(Default)]
pub struct Drafts {
    pub all: SmallVec<[Draft; 4]>,
    pub policies: Vec<Policy>,
}

impl Field {
    fn bit(self) -> u16 {
        match self {
            Self::Limit => 1,
            Self::Remaining | Self::Utilization(_) => 2,
            Self::Used => 4,
            Self::Window(_) => 8,
            Self::Name => 16,
            Self::FillRate => 32,
            // Of the resets, the highest bit wins.
            Self::ResetTime(_) => 64,
            Self::Reset(_) => 128,
            Self::ResetAfter(_) => 256,
        }
    }
}

impl Draft {
    pub fn bucket(&self) -> &Label {
        self.name.as_ref().unwrap_or(&self.quota.bucket)
    }

    pub fn is_kept(&self) -> bool {
        self.state == DraftState::Kept
    }

    pub fn has_count(&self) -> bool {
        self.limit.is_some() || self.remaining.is_some() || self.used.is_some()
    }

    /// A reset was sent, with no limit or count beside it.
    pub fn is_lone_reset(&self) -> bool {
        self.reset.is_some() && self.sent & (Field::Limit.bit() | Field::Remaining.bit() | Field::Used.bit()) == 0
    }

    pub fn rename(&mut self, name: Label) {
        self.unit = unit_of(&name).unwrap_or(self.unit);
        self.name = Some(name);
    }

    /// `None` if the text cannot be read, which leaves the other fields as they were.
    pub fn set(&mut self, field: Field, text: &str) -> Option<()> {
        match field {
            Field::Limit => self.limit = Some(values::number(text)?),
            Field::Remaining => self.remaining = Some(values::number(text)?),
            Field::Used => self.used = Some(values::number(text).filter(|used| *used >= 0.0)?),
            Field::Utilization(whole) => {
                self.used = Some(values::number(text).filter(|used| *used >= 0.0)?);
                (self.limit, self.unit) = (Some(whole), Unit::Other);
            }
            Field::FillRate => self.refill = Some(values::number(text).filter(|refill| *refill > 0.0)?),
            Field::Window(MINUTE) if text == "0" => self.state = DraftState::Dropped(DropReason::ZeroWindow),
            Field::Window(unit) => self.window = Some(values::window(text, unit)?),
            Field::Name => self.rename(bucket_name(text)?),
            Field::Reset(format) | Field::ResetAfter(format) | Field::ResetTime(format) => {
                let moment = values::moment(text, format)?;
                if self.reset.is_none() || self.sent / 2 < field.bit() {
                    self.reset = Some(moment);
                }
            }
        }
        Some(())
    }
}

impl Drafts {
    /// Starts another draft of this quota, if there is room.
    pub fn add(&mut self, quota: &Arc<Quota>) -> Option<&mut Draft> {
        if self.all.len() >= MAX_DRAFTS {
            return None;
        }
        self.all.push(Draft {
            quota: Arc::clone(quota),
            name: None,
            owner: None,
            unit: quota.unit,
            limit: None,
            remaining: None,
            used: None,
            reset: None,
            window: quota.window,
            refill: None,
            limiter: quota.limiter,
            position: self.all.iter().filter(|draft| draft.quota.key == quota.key).count() as u8,
            is_item: false,
            state: DraftState::Kept,
            sent: 0,
        });
        self.all.last_mut()
    }

    pub fn drop_all(&mut self, reason: DropReason) {
        self.policies.clear();
        self.all.iter_mut().for_each(|draft| draft.state = DraftState::Dropped(reason));
    }

    pub fn add_policy(&mut self, policy: Policy) -> Option<()> {
        (self.policies.len() < MAX_DRAFTS).then(|| self.policies.push(policy))
    }

    /// The first draft of this quota that lacks the field. So a repeated header reads like a list.
    #[inline]
    pub fn next(&mut self, quota: &Arc<Quota>, field: Field) -> Option<&mut Draft> {
        let lacks_it = |draft: &Draft| draft.quota.key == quota.key && draft.sent & field.bit() == 0 && !draft.is_item;
        let draft = match self.all.iter().position(lacks_it) {
            Some(index) => &mut self.all[index],
            None => self.add(quota)?,
        };
        draft.sent |= field.bit();
        Some(draft)
    }

    /// Reads the value of a header that holds one field. `None` if any of it cannot be read.
    #[inline]
    pub fn read(&mut self, quota: &Arc<Quota>, field: Field, value: &str) -> Option<()> {
        let draft = self.next(quota, field)?;
        if field != Field::Name && draft.set(field, value).is_some() {
            return Some(());
        }
        draft.sent &= !field.bit();
        self.read_list(quota, field, value)
    }

    #[cold]
    #[inline(never)]
    fn read_list(&mut self, quota: &Arc<Quota>, field: Field, value: &str) -> Option<()> {
        // It is read again once the other headers can tell a list from a number.
        if field != Field::Name && commas::may_be_thousands(value) {
            return None;
        }
        if matches!(field, Field::Reset(_) | Field::ResetAfter(_) | Field::ResetTime(_)) {
            return read_all(values::moments(value), |item| self.next(quota, field)?.set(field, values::unquote(item)));
        }
        let mut has_bare_limit = false;
        read_all(values::split(value, ','), |item| {
            // Riot's `20:1` is a count and its window.
            let (count, window) = match item.split_once(':').filter(|_| field != Field::Name && !item.contains(';')) {
                Some((count, window)) => (count, values::window(window, 1.0)),
                None => (values::split(item, ';').next()?, window_parameter(item)),
            };
            // In `10, 10;w=1, 500;w=60` the first limit is in force, and the rest describe the policies.
            if has_bare_limit && window.is_some() {
                let limit = Some(values::number(count)?);
                let quota = Arc::clone(quota);
                return self.add_policy(Policy { quota, name: None, limit, window, unit: None, limiter: None });
            }
            has_bare_limit |= field == Field::Limit && window.is_none();
            let draft = self.next(quota, field)?;
            draft.window = window.or(draft.window);
            draft.set(field, values::unquote(count)).or_else(|| {
                // AspNetCoreRateLimit sends the period, such as `1h`, as its limit.
                let is_period = field == Field::Limit && count.ends_with(['s', 'm', 'h', 'd']);
                is_period.then(|| draft.set(Field::Window(1.0), count))?
            })
        })
    }
}

/// Reads every item, even after one that fails. `None` if any failed, or there was none.
pub fn read_all<T>(items: impl Iterator<Item = T>, read: impl FnMut(T) -> Option<()>) -> Option<()> {
    items.map(read).reduce(Option::and).flatten()
}

fn window_parameter(item: &str) -> Option<f64> {
    let window = values::split(item, ';').find_map(|part| part.strip_prefix("w=").or(part.strip_prefix("window=")));
    values::window(window?, 1.0)
}
