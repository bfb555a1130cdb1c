//! Headers whose one value holds several facts.

use std::iter;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::commas::without_separators;
use super::draft::{Drafts, Policy, read_all};
use super::meaning::{Compound, Field, Quota, UNNAMED, bucket_name, unit_of};
use super::values::{self, Moment, split, unquote};
use crate::model::window::{self, MINUTE};
use crate::model::{Label, LimiterKind, Unit};
use crate::settings::providers::ResetFormat;

/// The members of Meta's usage objects that are percentages.
const PERCENTAGES: [&str; 4] = ["call_count", "total_cputime", "total_time", "acc_id_util_pct"];

/// `None` if any of the value cannot be read.
pub fn read(drafts: &mut Drafts, quota: &Arc<Quota>, compound: Compound, value: &str) -> Option<()> {
    match compound {
        Compound::State => state(drafts, quota, value),
        Compound::Policy => read_all(split(value, ','), |item| drafts.add_policy(policy(quota, item)?)),
        Compound::UsedOfLimit => {
            // In `32/400,132/400` the comma is a list's.
            let is_list = value.matches('/').count() > value.matches('=').count().max(1);
            let value = if is_list { value.into() } else { without_separators(value) };
            read_all(split(&value, ',').flat_map(|item| split(item, ';')), |item| used_of_limit(drafts, quota, item))
        }
        Compound::NamedRemaining => read_all(split(&without_separators(value), ','), |item| {
            let (name, remaining) = item.split_once(';')?;
            let draft = drafts.add(quota)?;
            draft.set(Field::Name, name).and_then(|()| draft.set(Field::Remaining, remaining.trim_ascii()))
        }),
        Compound::Percentages => percentages(drafts, quota, value),
        Compound::Periods => read_all(split(value, ','), |item| period(drafts, quota, item)),
        Compound::Blocks => read_all(split(value, ','), |item| block(drafts, quota, item)),
    }
}

/// Real servers break the grammar of structured fields (Hugging Face has a string for a key), so this is lenient.
fn parameter(part: &str) -> Option<(&str, &str)> {
    let (key, value) = part.split_once('=').filter(|_| !part.starts_with('"'))?;
    Some((key.trim_ascii(), unquote(value.trim_ascii())))
}

fn state(drafts: &mut Drafts, quota: &Arc<Quota>, value: &str) -> Option<()> {
    let first = split(value, ',').next().and_then(|item| split(item, ';').next())?;
    if parameter(first).is_some() {
        let value = without_separators(value);
        let parts = split(&value, ',').flat_map(|item| split(item, ';'));
        return read_all(fields(parts), |(field, text)| drafts.next(quota, field)?.set(field, text));
    }
    let is_limit = first.bytes().all(|byte| byte.is_ascii_digit() || b".:".contains(&byte));
    if is_limit && (quota.stem == UNNAMED || quota.window.is_some() || quota.spelling.contains(&quota.stem)) {
        return drafts.read(quota, Field::Limit, value);
    }
    read_all(split(&without_separators(value), ','), |item| {
        let mut parts = split(item, ';');
        let name = parts.next()?;
        let mut fields = fields(parts).peekable();
        fields.peek()?;
        let draft = drafts.add(quota)?;
        draft.is_item = true;
        let named = draft.set(Field::Name, unquote(name));
        read_all(fields, |(field, text)| draft.set(field, text)).and(named)
    })
}

/// The parameters of a state, under the names that any draft of the standard has given them.
fn fields<'a>(parts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (Field, &'a str)> {
    const KEYS: [(&[&str], Field); 4] = [
        (&["r", "a", "remaining"], Field::Remaining),
        (&["t", "reset", "resets"], Field::Reset(ResetFormat::Auto)),
        (&["w"], Field::ResetTime(ResetFormat::Auto)),
        (&["q", "limit", "total"], Field::Limit),
    ];
    parts.filter_map(parameter).filter_map(|(key, text)| {
        let (_, field) = KEYS.iter().find(|(keys, _)| keys.iter().any(|known| known.eq_ignore_ascii_case(key)))?;
        Some((*field, text))
    })
}

fn policy(quota: &Arc<Quota>, item: &str) -> Option<Policy> {
    let mut policy =
        Policy { quota: Arc::clone(quota), name: None, limit: None, window: None, unit: None, limiter: None };
    for part in split(item, ';') {
        match parameter(part) {
            Some(("q" | "l", limit)) => policy.limit = values::number(limit),
            Some(("w" | "window", window)) => policy.window = values::window(window, 1.0),
            Some(("qu", unit)) => policy.unit = bucket_name(unit).map(|unit| unit_of(&unit).unwrap_or(Unit::Other)),
            Some(_) => {}
            None if part == "\"fixed window\"" => policy.limiter = Some(LimiterKind::FixedWindow),
            None if policy.name.is_some() || policy.limit.is_some() => {}
            None => match values::number(part) {
                Some(limit) => policy.limit = Some(limit),
                None => policy.name = bucket_name(unquote(part)),
            },
        }
    }
    (policy.limit.is_some() || policy.window.is_some()).then_some(policy)
}

fn used_of_limit(drafts: &mut Drafts, quota: &Arc<Quota>, item: &str) -> Option<()> {
    // Salesforce appends `(appName=...)`.
    let item = item.split('(').next()?;
    let (name, fraction) = parameter(item).map_or((None, item), |(name, fraction)| (Some(name), fraction));
    let (used, limit) = fraction.split_once('/')?;
    let draft = drafts.add(quota)?;
    draft.name = name.and_then(bucket_name);
    draft.set(Field::Used, used.trim_ascii()).and(draft.set(Field::Limit, limit.trim_ascii()))
}

fn period(drafts: &mut Drafts, quota: &Arc<Quota>, item: &str) -> Option<()> {
    let (_, name) = split(item, ';').filter_map(parameter).find(|(key, _)| *key == "b")?;
    let window = values::window(name.strip_prefix("per_")?, 1.0)?;
    let draft = drafts.add(quota)?;
    draft.name = bucket_name(&format!("{}_{}", quota.stem, window::name(window)));
    (draft.unit, draft.window) = (Unit::Requests, Some(window));
    read_all(fields(split(item, ';')), |(field, text)| draft.set(field, text))
}

fn block(drafts: &mut Drafts, quota: &Arc<Quota>, item: &str) -> Option<()> {
    let mut parts = item.split(':');
    let reset = values::moment(parts.next()?, ResetFormat::Seconds)?;
    // An empty list blocks every kind.
    read_all(parts.next()?.split(';'), |kind| {
        let draft = drafts.add(quota)?;
        (draft.name, draft.unit) = (bucket_name(kind).or_else(|| Some(quota.bucket.clone())), Unit::Other);
        (draft.remaining, draft.reset) = (Some(0.0), Some(reset));
        Some(())
    })
}

fn percentages(drafts: &mut Drafts, quota: &Arc<Quota>, value: &str) -> Option<()> {
    let usage: Map<String, Value> = serde_json::Deserializer::from_str(value).into_iter().next()?.ok()?;
    // Business usage is a list of use cases under each object's id.
    let use_cases = usage.iter().filter_map(|(id, cases)| Some((id, cases.as_array()?)));
    let use_cases =
        use_cases.flat_map(|(id, cases)| cases.iter().filter_map(move |case| Some((Some(id), case.as_object()?))));
    let members = iter::once((None, &usage))
        .chain(use_cases)
        .flat_map(|(id, usage)| PERCENTAGES.map(|member| (id, usage, member)));
    read_all(members.filter(|(_, usage, member)| usage.contains_key(*member)), |(id, usage, member)| {
        let number = |member| usage.get(member).and_then(Value::as_f64);
        let used = number(member).filter(|used| *used >= 0.0)?;
        let prefix = usage.get("type").and_then(Value::as_str).unwrap_or(&quota.stem);
        let name = bucket_name(&format!("{prefix}_{member}"))?;
        let blocked = number("estimated_time_to_regain_access").map(|minutes| minutes * MINUTE);
        let reset = blocked.or(number("reset_time_duration")).filter(|seconds| *seconds > 0.0);
        let draft = drafts.add(quota)?;
        (draft.name, draft.owner, draft.unit) = (Some(name), id.map(|id| Label::identity(id)), Unit::Other);
        (draft.limit, draft.used, draft.reset) = (Some(100.0), Some(used), reset.map(Moment::After));
        Some(())
    })
}
