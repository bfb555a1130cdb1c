//! Dialects from the config.

use std::sync::Arc;

use super::meaning::{Context, Field, Meaning, Quota, bucket_name};
use super::names::canonical;
use super::provider_label::provider_label;
use super::values::is_spelling_of;
use crate::model::Label;
use crate::settings::providers::{Bucket, Dialect};

#[derive(Debug)]
pub struct Custom {
    pub provider: Label,
    pub throttle_statuses: Vec<u16>,
    headers: Vec<(String, Meaning)>,
}

impl Custom {
    pub fn new(dialect: &Dialect) -> Self {
        let mut headers = vec![
            (&dialect.account_header, Meaning::Context(Context::Account)),
            (&dialect.retry_after_header, Meaning::Context(Context::RetryAfter)),
        ];
        for bucket in &dialect.buckets {
            let quota = Arc::new(quota(bucket));
            let fields = [
                (&bucket.limit_header, Field::Limit),
                (&bucket.remaining_header, Field::Remaining),
                (&bucket.used_header, Field::Used),
                (&bucket.reset_header, Field::Reset(bucket.reset_format)),
            ];
            headers.extend(fields.map(|(name, field)| (name, Meaning::Field(Arc::clone(&quota), field))));
        }
        let named = headers.into_iter().filter_map(|(name, meaning)| Some((canonical(name.as_ref()?), meaning)));
        Self {
            provider: provider_label(&dialect.provider),
            throttle_statuses: dialect.throttle_statuses.clone(),
            headers: named.collect(),
        }
    }

    pub fn meaning(&self, name: &str) -> Option<&Meaning> {
        self.headers.iter().find(|(ours, _)| is_spelling_of(ours, name.trim_ascii())).map(|(_, meaning)| meaning)
    }
}

fn quota(bucket: &Bucket) -> Quota {
    let name = bucket_name(bucket.name()).unwrap_or_else(|| Label::new(bucket.name()));
    // The empty spelling sorts first, so a configured bucket keeps its name beside a built-in one.
    let quota = Quota::new("", &name, name.clone());
    Quota {
        window: bucket.window.map(|window| window.as_secs_f64()),
        unit: bucket.unit.unwrap_or(quota.unit),
        limit: bucket.limit,
        limiter: bucket.limiter.or(quota.limiter),
        ..quota
    }
}
