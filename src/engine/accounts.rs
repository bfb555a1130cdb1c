//! What is known of the account of a call that names none: the one that its client last used, and the provider's only one.

use std::hash::BuildHasher;
use std::num::NonZeroUsize;

use foldhash::HashMap;
use lru::LruCache;

use crate::model::{Label, ScopeId};

const MAX_CLIENTS: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

pub struct Accounts {
    /// Keyed by a seeded hash of provider and client, so that a look-up copies no text.
    last_used: LruCache<u64, Label>,
    hasher: foldhash::quality::RandomState,
    /// For each provider, its accounts and how many scopes each has. Captures that name none count as one account.
    known: HashMap<Label, HashMap<Label, usize>>,
}

impl Default for Accounts {
    fn default() -> Self {
        Self { last_used: LruCache::sparse(MAX_CLIENTS), hasher: Default::default(), known: HashMap::default() }
    }
}

impl Accounts {
    #[inline]
    pub fn note_use(&mut self, provider: &Label, client: &Label, account: &Label) {
        let remembered = self.last_used.get_or_insert_mut(self.hasher.hash_one((provider, client)), Label::default);
        if remembered != account {
            remembered.clone_from(account);
        }
    }

    pub fn last_used(&self, provider: &Label, client: &Label) -> Option<&Label> {
        self.last_used.peek(&self.hasher.hash_one((provider, client)))
    }

    pub fn add(&mut self, scope: &ScopeId) {
        *self.known.entry(scope.provider.clone()).or_default().entry(scope.account.clone()).or_default() += 1;
    }

    pub fn remove(&mut self, scope: &ScopeId) {
        let Some(accounts) = self.known.get_mut(&scope.provider) else { return };
        if let Some(scopes) = accounts.get_mut(&scope.account).filter(|scopes| **scopes > 1) {
            *scopes -= 1;
        } else if accounts.remove(&scope.account).is_some() && accounts.is_empty() {
            self.known.remove(&scope.provider);
        }
    }

    pub fn count(&self, provider: &Label) -> usize {
        self.known.get(provider).map_or(0, HashMap::len)
    }

    /// The account that this client last used at the provider, else the provider's only one.
    pub fn usual(&self, provider: &Label, client: &Label) -> Option<&Label> {
        let only = || self.known.get(provider).filter(|accounts| accounts.len() == 1)?.keys().next();
        self.last_used(provider, client).or_else(only)
    }
}
