//! The calls that wait for one target. Each priority and caller has a line, in order of arrival. Higher priorities go
//! first, and the clients of one priority take turns, so that each gets an equal share of the quota.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::ask::{Ask, Obstacle, Ticket};
use super::bucket::{Ahead, BucketId, Claim};
use super::cost::Cost;
use crate::model::{Label, Priority, Steady};
use crate::quota::Caller;

pub type LineId = (Priority, Caller);
/// A line, and the microsecond at which the call began to wait.
pub type Place = (LineId, (i64, Ticket));

pub struct Waiter {
    pub ticket: Ticket,
    pub ask: Ask,
    /// When this request came. The call may have waited in earlier ones.
    pub asked: Steady,
    /// Which of the ask's choices it is being considered or queued for, and what it would take there.
    pub choice: usize,
    pub claim: Claim,
    pub obstacle: Option<Obstacle>,
}

impl Waiter {
    pub fn new(ticket: Ticket, ask: Ask, asked: Steady) -> Self {
        Self { ticket, claim: Claim::new(&ask, 0, asked), ask, asked, choice: 0, obstacle: None }
    }

    pub fn choose(&mut self, choice: usize) {
        if choice != self.choice {
            (self.choice, self.claim) = (choice, Claim::new(&self.ask, choice, self.asked));
        }
    }

    pub fn line(&self) -> LineId {
        (self.claim.priority, self.claim.caller.clone())
    }

    pub fn place(&self) -> Place {
        (self.line(), (((self.asked - self.ask.waited).0 * 1e6) as i64, self.ticket))
    }
}

#[derive(Default)]
pub struct Line {
    waiters: BTreeMap<(i64, Ticket), Waiter>,
    total: Cost,
    /// The bucket that its first call is waiting for. Nobody passes it there, so small calls cannot starve a large one.
    pub waits_for: Option<BucketId>,
}

impl Line {
    pub fn iter(&self) -> impl Iterator<Item = &Waiter> {
        self.waiters.values()
    }

    pub fn total(&self) -> Cost {
        self.total
    }
}

#[derive(Default)]
pub struct Queue {
    pub lines: BTreeMap<LineId, Line>,
    /// How much of the quota each client has had, in seconds of its refill. One that has had less than `served_by_all`
    /// earns no credit by staying away.
    served: HashMap<Label, f64>,
    served_by_all: f64,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn push(&mut self, waiter: Waiter) {
        let (id, turn) = waiter.place();
        let line = self.lines.entry(id).or_default();
        line.total = line.total + waiter.claim.cost;
        line.waiters.insert(turn, waiter);
    }

    pub fn remove(&mut self, (id, turn): &Place) -> Option<Waiter> {
        let line = self.lines.get_mut(id)?;
        let waiter = line.waiters.remove(turn)?;
        line.total = line.total - waiter.claim.cost;
        if line.waiters.is_empty() {
            self.lines.remove(id);
        }
        Some(waiter)
    }

    /// The lines, in the order in which their first calls are to be served.
    pub fn in_turn(&mut self) -> Vec<&mut Line> {
        let Self { lines, served, served_by_all } = self;
        let mut turns: Vec<_> = (lines.iter_mut())
            .map(|((priority, caller), line)| {
                let served = served.get(&caller.client).map_or(*served_by_all, |own| own.max(*served_by_all));
                ((*priority, served, line.waiters.keys().next().copied()), line)
            })
            .collect();
        turns.sort_unstable_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
        turns.into_iter().map(|(_, line)| line).collect()
    }

    /// A waiter of this client has been granted `seconds` of the quota's refill.
    pub fn note_served(&mut self, client: &Label, seconds: f64) {
        let served = self.served.entry(client.clone()).or_default();
        self.served_by_all = self.served_by_all.max(*served);
        *served = self.served_by_all + seconds;
        // Clients that came once each would otherwise keep the others waiting for ever, and fill the map.
        if self.served.len() > 2 * self.lines.len() + 16 {
            self.served_by_all += seconds;
            self.served.retain(|_, own| *own > self.served_by_all);
        }
    }

    /// What will be served before a newcomer, or somewhat less.
    pub fn ahead_of(&self, claim: &Claim) -> Ahead {
        let mut ahead = Ahead::default();
        if self.is_empty() {
            return ahead;
        }
        let own = |(priority, caller): &LineId| *priority <= claim.priority && *caller == claim.caller;
        ahead.own =
            self.lines.iter().filter(|(id, _)| own(id)).fold(Cost::default(), |sum, (_, line)| sum + line.total);
        for (id, line) in self.lines.iter().filter(|(id, _)| id.0 <= claim.priority && !own(id)) {
            // Another client of its priority takes turns with it.
            let cost = if id.0 < claim.priority { line.total } else { line.total.least(ahead.own + claim.cost) };
            line.waits_for.iter().for_each(|bucket| ahead.add(bucket.clone(), cost));
        }
        ahead
    }

    /// How many clients share the quota with this one, itself included.
    pub fn clients_beside(&self, claim: &Claim) -> usize {
        1 + self
            .lines
            .keys()
            .filter(|(priority, caller)| *priority == claim.priority && caller.client != claim.caller.client)
            .count()
    }
}
