//! Finds the account of a call that names none, without forgetting what was granted before it was known.

use super::ask::{Ask, ReservationId};
use super::bucket::Context;
use super::pacer::{Pacer, Scopes};
use crate::model::{Label, ScopeId, Steady};

impl Ask {
    /// Fills in the accounts that are known by now, and says whether there were any. An account whose quotas are by
    /// region, as in `prod/us-east-1`, gets its region in the same way.
    pub(super) fn name_accounts(&mut self, scopes: &impl Scopes) -> bool {
        let mut has_named = false;
        for target in self.choices.iter_mut().map(|choice| &mut choice.target) {
            let completes = |usual: &&Label| match usual.strip_prefix(target.account.as_str()) {
                Some(rest) if target.account.is_empty() => !rest.is_empty(),
                rest => rest.is_some_and(|rest| rest.starts_with('/')) && scopes.quotas(target).is_empty(),
            };
            if let Some(usual) = scopes.usual_account(&target.provider, &self.client).filter(completes) {
                (target.account, has_named) = (usual.clone(), true);
            }
        }
        has_named
    }
}

impl Pacer {
    /// Calls that were granted with no account are taken to have gone to the one that would be filled in now.
    pub(super) fn inherit_unnamed(&mut self, ask: &Ask, scopes: &impl Scopes, now: Steady) {
        for target in ask.choices.iter().map(|choice| &choice.target).filter(|target| !target.account.is_empty()) {
            if let Some(unnamed) = self.targets.find(&ScopeId { account: Label::default(), ..target.clone() })
                && scopes.usual_account(&target.provider, &ask.client) == Some(&target.account)
            {
                self.adopt(unnamed, target, &ask.client, None, Context { quotas: scopes.quotas(target), now });
            }
        }
    }

    /// A client's first calls are granted before anyone knows their account. Once it is known, the client's reservations
    /// and waiters move from the `unnamed` target to the account's, as does the reservation `id` whatever its client.
    pub(super) fn adopt(
        &mut self,
        unnamed: usize,
        named: &ScopeId,
        client: &Label,
        id: Option<ReservationId>,
        context: Context<'_>,
    ) {
        let Ok(slot) = self.slot_for(named, false, context) else { return };
        let (own, guessed) = self.targets.pair_mut(slot, unnamed);
        own.limits.inherit(&guessed.limits, context.now);
        let is_moved = |serial: u64, of: &Label| of == client || id.is_some_and(|id| id.serial == serial);
        let moved = guessed.limits.reservations.iter().filter(|(serial, open)| is_moved(*serial, &open.caller.client));
        for serial in moved.map(|(serial, _)| serial).collect::<Vec<_>>() {
            guessed
                .limits
                .reservations
                .remove(serial)
                .into_iter()
                .for_each(|open| own.limits.reservations.insert(serial, open));
            own.limits.invalidate();
        }
        let lines = guessed.queue.lines.iter().filter(|((_, caller), _)| caller.client == *client);
        for ticket in lines.flat_map(|(_, line)| line.iter()).map(|waiter| waiter.ticket).collect::<Vec<_>>() {
            let Some((_, mut waiter)) = self.dequeue(ticket) else { continue };
            waiter.ask.choices[waiter.choice].target.clone_from(named);
            self.enqueue(slot, waiter);
            self.reconsider(slot, context.now);
        }
    }
}
