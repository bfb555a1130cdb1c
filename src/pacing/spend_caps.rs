//! Accounts that have just run into a spend cap. Their buckets still show room, but a fallback is the better choice.

use std::num::NonZeroUsize;

use lru::LruCache;

use crate::model::{Call, Label, Outcome, ScopeId, Steady};

/// A cap does not say when it lifts, so after this long a call finds out.
const MEMORY: f64 = 60.0;
const MAX_ACCOUNTS: NonZeroUsize = NonZeroUsize::new(10_000).unwrap();

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Clear,
    /// The refusal was for another model, or named no account.
    Suspect,
    Capped,
}

pub struct SpendCaps {
    /// By provider and account: the model that was last refused, and when.
    refused: LruCache<(Label, Label), (Label, Steady)>,
    latest: Steady,
}

impl Default for SpendCaps {
    fn default() -> Self {
        Self { refused: LruCache::sparse(MAX_ACCOUNTS), latest: Steady::LONG_AGO }
    }
}

impl SpendCaps {
    #[inline]
    pub fn observe(&mut self, call: &Call<'_>) {
        if call.outcome == Outcome::QuotaExhausted
            || (call.received < self.latest + MEMORY && call.outcome == Outcome::Ok)
        {
            self.update(call);
        }
    }

    pub fn standing(&self, target: &ScopeId, now: Steady) -> Standing {
        let recent = |account: Label| {
            self.refused.peek(&(target.provider.clone(), account)).filter(|(_, at)| now < *at + MEMORY)
        };
        match recent(target.account.clone()) {
            Some((model, _)) if *model == target.model => Standing::Capped,
            None if recent(Label::default()).is_none() => Standing::Clear,
            _ => Standing::Suspect,
        }
    }

    fn update(&mut self, call: &Call<'_>) {
        let ScopeId { provider, account, model } = &call.scope;
        let key = (provider.clone(), account.clone());
        let known = self.refused.peek(&key);
        if call.outcome == Outcome::QuotaExhausted {
            if known.is_none_or(|(_, at)| *at <= call.received) {
                self.refused.put(key, (model.clone(), call.received));
                self.latest = self.latest.max(call.received);
            }
        } else if known.is_some_and(|(refused, at)| refused == model && *at < call.sent()) {
            self.refused.pop(&key);
        }
    }
}
