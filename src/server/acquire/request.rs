//! The body of an acquire request. No error quotes it.

use smallvec::{SmallVec, smallvec};

use crate::dialect::Dialects;
use crate::input::{self, Flaw, Folded, Json, optional};
use crate::model::window::DAY;
use crate::model::{Capture, Label, Observation, ScopeId, Text, Wall};
use crate::pacing::{Ask, PlannedCall};

pub const MAX_BYTES: usize = 64 * 1024;
const MAX_FALLBACKS: usize = 16;
const DEFAULT_WAIT: f64 = 30.0;
/// Each waiter holds a connection. A longer `max_wait_ms` is cut to this.
const LONGEST_WAIT: f64 = DAY;

/// The request has at least one choice.
pub fn read(body: &[u8], dialects: &Dialects) -> Result<Ask, String> {
    let body = str::from_utf8(body.strip_prefix(input::BOM).unwrap_or(body)).map_err(|_| "the body is not UTF-8")?;
    let body = Json::whole(body).map_err(|error| format!("the body is not valid JSON: {error}"))?;
    if !body.is_object() {
        return Err("the body must be a JSON object".to_owned());
    }
    let Fields { call, max_wait_ms, waited_ms, holds_place, fallbacks } =
        Fields::read(body).map_err(Flaw::into_cause)?;
    if call.provider.is_none() && call.url.is_none() {
        return Err("provider or url: expected one of them".to_owned());
    }
    if fallbacks.len() > MAX_FALLBACKS {
        return Err(format!("fallbacks: expected a list of at most {MAX_FALLBACKS}"));
    }
    let first = dialects.normalize(&call, Wall::default());
    let client = first.client.clone();
    let mut choices: SmallVec<[PlannedCall; 1]> = smallvec![planned(first)];
    for (index, fallback) in fallbacks.into_iter().enumerate() {
        let fallback = read_fallback(fallback, &call, &choices[0].target)
            .map_err(|cause| format!("fallbacks[{index}]: {cause}"))?;
        let fallback = planned(dialects.normalize(&fallback, Wall::default()));
        choices.push(fallback);
    }
    Ok(Ask {
        choices,
        client,
        priority: call.priority.unwrap_or_default(),
        max_wait: max_wait_ms.map_or(DEFAULT_WAIT, |wait| (wait / 1e3).min(LONGEST_WAIT)),
        waited: waited_ms.map_or(0.0, |waited| (waited / 1e3).min(LONGEST_WAIT)),
        holds_place,
    })
}

/// A call is read and priced as its capture will be, so that the two name the same quotas.
fn planned(call: Observation) -> PlannedCall {
    PlannedCall { target: call.scope, project: call.project, route: call.route, estimate: call.charge }
}

/// One that names no provider takes whatever it leaves out from the first choice.
fn read_fallback<'a>(fallback: Json<'a>, first: &Capture<'a>, target: &ScopeId) -> Result<Capture<'a>, String> {
    if !fallback.is_object() {
        return Err("expected an object".to_owned());
    }
    let mut call = Fields::read(fallback).map_err(Flaw::into_cause)?.call;
    if call.provider.is_none() && call.url.is_none() {
        let or_first = |own: Option<Text<'a>>, first: &Label| own.or_else(|| Some(first.to_string().into()));
        call.provider = Some(target.provider.to_string().into());
        call.account = or_first(call.account, &target.account);
        call.model = or_first(call.model, &target.model);
    }
    Ok(Capture { usage: first.usage, client: first.client.clone(), ..call })
}

#[derive(Default)]
struct Fields<'a> {
    call: Capture<'a>,
    max_wait_ms: Option<f64>,
    waited_ms: Option<f64>,
    holds_place: bool,
    fallbacks: Vec<Json<'a>>,
}

impl<'a> Fields<'a> {
    fn read(object: Json<'a>) -> Result<Self, Flaw> {
        let (mut fields, mut result) = (Self::default(), Ok(()));
        object.members(|name, value| {
            if result.is_ok() && !value.is_absent() {
                result = fields.set(Folded::new(&name).as_bytes(), value);
            }
        });
        result.and(Flaw::check(&fields.call)).map(|()| fields)
    }

    fn set(&mut self, name: &[u8], value: Json<'a>) -> Result<(), Flaw> {
        let amount = |name| optional(value, name, "a number that is not negative", Json::amount);
        match name {
            b"provider" | b"url" | b"account" | b"model" | b"client" if let Some(field) = input::Field::named(name) => {
                field.read(value, &mut self.call)?;
            }
            b"headers" => self.set_headers(value)?,
            b"tokens" => self.call.usage.tokens = amount("tokens")?,
            b"inputtokens" => self.call.usage.input_tokens = amount("input_tokens")?,
            b"outputtokens" => self.call.usage.output_tokens = amount("output_tokens")?,
            b"maxtokens" => self.call.usage.max_tokens = amount("max_tokens")?,
            b"cachereadtokens" => self.call.usage.cache_read_tokens = amount("cache_read_tokens")?,
            b"cachewritetokens" => self.call.usage.cache_write_tokens = amount("cache_write_tokens")?,
            b"waitedms" => self.waited_ms = amount("waited_ms")?,
            b"hold" => {
                let flag = |value: Json<'_>| value.any_text()?.trim().to_ascii_lowercase().parse().ok();
                self.holds_place = optional(value, "hold", "true or false", flag)?.unwrap_or_default();
            }
            b"maxwaitms" => self.max_wait_ms = amount("max_wait_ms")?,
            b"priority" => {
                let priority = |value: Json<'_>| value.text()?.trim().parse().ok();
                self.call.priority = optional(value, "priority", "low, normal or high", priority)?;
            }
            b"fallbacks" if value.is_array() => value.items(|fallback| self.fallbacks.push(fallback)),
            b"fallbacks" => return Err(Flaw::field("fallbacks", "a list")),
            _ => {}
        }
        Ok(())
    }

    fn set_headers(&mut self, value: Json<'a>) -> Result<(), Flaw> {
        let (headers, mut is_valid) = (&mut self.call.headers, true);
        if value.is_object() {
            value.members(|name, value| input::push_header(headers, name, value));
        } else {
            value.items(|pair| is_valid &= input::push_pair(headers, pair));
        }
        if is_valid { Ok(()) } else { Err(input::bad_headers()) }
    }
}
