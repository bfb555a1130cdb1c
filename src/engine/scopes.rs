//! Every scope, within one budget of series, and which of them a capture belongs to.

use std::hash::BuildHasher;
use std::ops::{Index, Range};
use std::sync::Arc;

use hashbrown::HashTable;
use slab::Slab;
use smallvec::SmallVec;

use super::accounts::Accounts;
use super::budget::{self, Budget};
use super::grades::GradeBook;
use super::scope::Scope;
use crate::metrics::Totals;
use crate::model::{Call, Label, Now, OVERFLOW, Observation, Outcome, Phase, ScopeId, Steady};
use crate::pacing::{self, Grant};
use crate::quota::QuotaSet;
use crate::settings::Settings;

pub struct ScopeTable {
    pub settings: Arc<Settings>,
    /// A scope keeps its slot for life, so that a reader can walk the slots a few at a time.
    scopes: Slab<Scope>,
    index: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
    pub accounts: Accounts,
    budget: Budget,
    grades: GradeBook,
    /// For each row of `limits`, whether any scope has matched it.
    matched_limits: Vec<bool>,
    no_quotas: QuotaSet,
    pub is_recording: bool,
}

impl Index<usize> for ScopeTable {
    type Output = Scope;

    fn index(&self, slot: usize) -> &Scope {
        &self.scopes[slot]
    }
}

impl pacing::Scopes for ScopeTable {
    fn quotas(&self, id: &ScopeId) -> &QuotaSet {
        self.find(id).map_or(&self.no_quotas, |slot| &self.scopes[slot].quotas)
    }

    fn usual_account(&self, provider: &Label, client: &Label) -> Option<&Label> {
        self.accounts.usual(provider, client)
    }
}

impl ScopeTable {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            budget: Budget::new(settings.capacity.max_series),
            matched_limits: vec![false; settings.limits.len()],
            settings,
            scopes: Slab::new(),
            index: HashTable::new(),
            hasher: Default::default(),
            accounts: Accounts::default(),
            grades: GradeBook::default(),
            no_quotas: QuotaSet::default(),
            is_recording: false,
        }
    }

    pub fn reconfigure(&mut self, settings: Arc<Settings>) {
        self.budget.max = settings.capacity.max_series;
        self.matched_limits = vec![false; settings.limits.len()];
        for (_, scope) in &mut self.scopes {
            scope.declare(&settings, &mut self.budget);
            settings.limits.rows_covering(&scope.id).for_each(|row| self.matched_limits[row] = true);
        }
        self.settings = settings;
    }

    pub fn slots(&self) -> Range<usize> {
        0..self.scopes.capacity()
    }

    pub fn within(&self, slots: Range<usize>) -> impl Iterator<Item = &Scope> {
        slots.filter_map(|slot| self.scopes.get(slot))
    }

    pub fn get(&self, slot: usize) -> Option<&Scope> {
        self.scopes.get(slot)
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut Scope> {
        self.scopes.get_mut(slot)
    }

    /// The slot of a capture's scope, made if need be. A capture that names no account is given one on evidence.
    #[inline]
    pub fn slot_of(&mut self, call: &mut Observation, received: Steady, now: Steady) -> usize {
        if call.scope.account.is_empty()
            && let Some(account) = self.likely_account(&Call::new(call, received))
        {
            call.scope.account = account;
        }
        let slot = self.slot_for(&call.scope, now).unwrap_or_else(|| self.overflow_slot(now));
        if self.scopes[slot].counters.clients.is_empty() {
            self.take_over_unnamed(slot, &Call::new(call, received));
        }
        if !call.scope.account.is_empty() || (was_served(call) && !call.reports.is_empty()) {
            self.accounts.note_use(&call.scope.provider, &call.client, &call.scope.account);
        }
        slot
    }

    /// Returns the indices of the quotas that the call changed.
    #[inline]
    pub fn apply(&mut self, slot: usize, call: &Call<'_>, now: Now) -> SmallVec<[usize; 8]> {
        let seen = self.scopes[slot].apply(call, now, &mut self.budget, self.is_recording);
        self.list_account(slot);
        seen
    }

    pub fn grade_throttle(&mut self, slot: usize, at: Steady) {
        let scope = &mut self.scopes[slot];
        self.grades.record(&scope.id.provider, scope.grader.on_throttle(at, scope.held_until));
    }

    /// Says whether a scope is live in the slot.
    pub fn tick(&mut self, slot: usize, now: Steady) -> bool {
        let Some(scope) = self.scopes.get_mut(slot) else { return false };
        let grade = scope.tick(now, &self.settings, &mut self.budget, self.is_recording);
        self.grades.record(&scope.id.provider, grade);
        let is_live = scope.is_live(now);
        if self.budget.is_tight() && scope.is_dispensable(now) {
            let evicted = self.remove(slot);
            let overflow = self.overflow_slot(now);
            self.scopes[overflow].counters.absorb(evicted.counters, now, &mut self.budget);
        } else if scope.is_forgotten(now) {
            self.remove(slot);
        }
        is_live
    }

    /// Shows a grant in the gauges of the limits that no header reports. One that may have gone to any of several
    /// accounts shows only once it is captured.
    pub fn count_grant(&mut self, Grant { target, caller, estimate, .. }: &Grant, now: Steady) {
        let slot = self.find(target).or_else(|| {
            let is_ambiguous = target.account.is_empty() && self.accounts.count(&target.provider) > 1;
            let is_declared = self.settings.limits.rows_covering(target).next().is_some();
            let slot = (is_declared && !is_ambiguous).then(|| self.slot_for(target, now)).flatten()?;
            self.scopes[slot].has_only_grants = true;
            Some(slot)
        });
        let Some(scope) = slot.map(|slot| &mut self.scopes[slot]) else { return };
        if scope.quotas.count_grant(caller, &estimate.believable(), now) {
            scope.last_active = now;
            if self.is_recording {
                scope.recorder.note_change();
            }
        }
    }

    /// Fills a new scope. It is dropped again unless that leaves it with something to keep.
    pub fn restore(&mut self, id: &ScopeId, now: Steady, fill: impl FnOnce(&mut Scope, &Settings, &mut Budget)) {
        let Some(slot) = self.slot_for(id, now) else { return };
        fill(&mut self.scopes[slot], &self.settings, &mut self.budget);
        self.list_account(slot);
        if !self.scopes[slot].is_worth_saving(now) {
            self.remove(slot);
        }
    }

    pub fn totals(&self) -> Totals {
        let unmatched = self.matched_limits.iter().enumerate().filter(|(_, is_matched)| !**is_matched);
        Totals {
            grades: self.grades.all(),
            series: self.budget.used,
            max_series: self.budget.max,
            overflows: self.budget.overflows,
            unmatched_limits: unmatched.map(|(row, _)| self.settings.limits.describe(row)).collect(),
        }
    }

    fn find(&self, id: &ScopeId) -> Option<usize> {
        self.index.find(self.hasher.hash_one(id), |&slot| self.scopes[slot].id == *id).copied()
    }

    /// Refusals often name no account, and belong to the one that their client last used. Some gateways leave it out of
    /// successes too; those belong to it if their reports carry on from that account's.
    fn likely_account(&self, call: &Call<'_>) -> Option<Label> {
        let ScopeId { provider, model, .. } = &call.scope;
        if !was_served(call) {
            return self.accounts.last_used(provider, &call.client).cloned();
        }
        let account = self.accounts.usual(provider, &call.client).filter(|account| !account.is_empty())?;
        let id = ScopeId { provider: provider.clone(), account: account.clone(), model: model.clone() };
        self.scopes[self.find(&id)?].quotas.is_continued_by(call).then_some(id.account)
    }

    /// Called before a scope's first capture. If that names the account of earlier calls that had none, what is known of
    /// their quotas moves here, so that one quota does not show under two names.
    #[cold]
    fn take_over_unnamed(&mut self, slot: usize, call: &Call<'_>) {
        self.scopes[slot].has_only_grants = false;
        let unnamed = self.find(&ScopeId { account: Label::default(), ..self.scopes[slot].id.clone() });
        let Some(unnamed) = unnamed.filter(|&unnamed| unnamed != slot) else { return };
        let was_unnamed =
            self.accounts.last_used(&call.scope.provider, &call.client).is_some_and(|last| last.is_empty());
        if self.scopes[unnamed].has_only_grants {
            let counted = self.remove(unnamed).quotas;
            self.scopes[slot].quotas.take_counts_from(counted);
        } else if was_unnamed
            && self.scopes[unnamed].quotas.is_continued_by(call)
            && let Some((named, unnamed)) = self.scopes.get2_mut(slot, unnamed)
        {
            named.swap_quotas(unnamed);
            if std::mem::take(&mut unnamed.is_listed) {
                self.accounts.remove(&unnamed.id);
            }
        }
    }

    #[inline]
    fn list_account(&mut self, slot: usize) {
        let scope = &mut self.scopes[slot];
        if !scope.is_listed && (!scope.id.account.is_empty() || !scope.quotas.is_empty()) {
            scope.is_listed = true;
            self.accounts.add(&scope.id);
        }
    }

    /// Finds or creates a scope; `None` if there is no room for another.
    #[inline]
    fn slot_for(&mut self, id: &ScopeId, now: Steady) -> Option<usize> {
        self.find(id).or_else(|| self.budget.take(budget::SCOPE).then(|| self.insert(id.clone(), now)))
    }

    fn overflow_slot(&mut self, now: Steady) -> usize {
        let id = ScopeId { provider: OVERFLOW, ..ScopeId::default() };
        self.find(&id).unwrap_or_else(|| {
            self.budget.force(budget::SCOPE);
            self.insert(id, now)
        })
    }

    fn insert(&mut self, id: ScopeId, now: Steady) -> usize {
        let hash = self.hasher.hash_one(&id);
        self.grades.open(&id.provider);
        self.settings.limits.rows_covering(&id).for_each(|row| self.matched_limits[row] = true);
        let mut scope = Scope::new(id, now, self.budget.is_half_used());
        scope.declare(&self.settings, &mut self.budget);
        let slot = self.scopes.insert(scope);
        self.index.insert_unique(hash, slot, |&slot| self.hasher.hash_one(&self.scopes[slot].id));
        slot
    }

    fn remove(&mut self, slot: usize) -> Scope {
        let scope = self.scopes.remove(slot);
        if let Ok(entry) = self.index.find_entry(self.hasher.hash_one(&scope.id), |&other| other == slot) {
            entry.remove();
        }
        if scope.is_listed {
            self.accounts.remove(&scope.id);
        }
        self.grades.close(&scope.id.provider);
        self.budget.release(scope.series());
        scope
    }
}

fn was_served(call: &Observation) -> bool {
    call.outcome == Outcome::Ok && call.phase != Phase::Usage
}
