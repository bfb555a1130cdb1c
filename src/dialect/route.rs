//! Which of an account's quotas a call spends, as far as its URL says. A planned call has no more to go on.

use compact_str::{CompactString, format_compact};

use super::address::{Address, matches_pattern};
use super::meaning::bucket_name;
use super::providers::{Provider, Regions, Routes};
use crate::model::Label;

const MAX_ENDPOINT_SEGMENTS: usize = 4;
const LONGEST_ID: usize = 20;

#[derive(Default)]
pub struct Route {
    pub name: Label,
    /// The channel, guild or ad account that the path is about, where that has quotas of its own.
    pub resource: Label,
}

impl Route {
    pub fn of(row: &Provider, address: &Address<'_>) -> Self {
        let route = match row.routes {
            _ if address.path.is_empty() => None,
            Routes::None => None,
            Routes::Patterns(patterns) => (patterns.iter().find(|(pattern, _)| matches_pattern(pattern, address.path)))
                .map(|(_, name)| Self { name: Label::fixed(name), ..Self::default() }),
            Routes::Endpoints(words) => endpoint(address, words).map(|name| Self { name, ..Self::default() }),
            Routes::Resources { words, owners } => endpoint(address, words).map(|name| {
                let owner = |kind: &&str| Some(format_compact!("{kind}/{}", numeric_id(address.segment_after(kind)?)?));
                match owners.iter().filter(|kind| name.starts_with(**kind)).find_map(owner) {
                    Some(owner) => Self { name: format_compact!("{owner}/{name}").into(), resource: owner.into() },
                    None => Self { name, ..Self::default() },
                }
            }),
            Routes::Objects(start) => {
                let id = address.path.split('/').find_map(|segment| numeric_id(segment.strip_prefix(start)?));
                id.map(|id| Self { name: Label::new(id), resource: Label::new(id) })
            }
        };
        route.unwrap_or_default()
    }
}

/// The region, where each has quotas of its own. It becomes part of the account.
pub fn region(row: &Provider, address: &Address<'_>) -> Option<Label> {
    match row.regions {
        Regions::None => None,
        Regions::AwsHost => address.host.split('.').skip(1).find(|label| is_aws_region(label)).map(Label::new),
        Regions::GooglePath => {
            let (project, location) = (address.segment_after("projects")?, address.segment_after("locations")?);
            Some(Label::identity(&format!("{project}/{location}")))
        }
    }
}

/// Such as `us-east-1`.
fn is_aws_region(label: &str) -> bool {
    label.matches('-').count() >= 2 && label.rsplit('-').next().and_then(numeric_id).is_some()
}

fn numeric_id(segment: &str) -> Option<&str> {
    ((1..=LONGEST_ID).contains(&segment.len()) && segment.bytes().all(|byte| byte.is_ascii_digit())).then_some(segment)
}

/// A name made of `words` alone, in which `id` stands for any other segment: `users_id_tweets`.
fn endpoint(address: &Address<'_>, words: &[&str]) -> Option<Label> {
    let known = |segment: &str| words.iter().find(|word| **word == segment.trim_end_matches(".json")).copied();
    // `v1`, or a date such as `2021-06-30`.
    let is_version = |segment: &&str| match segment.as_bytes() {
        [b'v', digit] => digit.is_ascii_digit(),
        [b'2', b'0', _, _, b'-', _, _, b'-', _, _] => true,
        _ => false,
    };
    let segments = address.path.split('/').filter(|segment| !is_version(segment)).map(known);
    let mut name = CompactString::default();
    for word in segments.skip_while(Option::is_none).take(MAX_ENDPOINT_SEGMENTS) {
        name.extend([if name.is_empty() { "" } else { "_" }, word.unwrap_or("id")]);
    }
    bucket_name(&name)
}
