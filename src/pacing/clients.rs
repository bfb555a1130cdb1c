//! What the pacer remembers of each client of one target.

use foldhash::HashMap;

use crate::model::{Label, Steady};

/// A client counts as being slowed, or as one that sends reservations' ids, for this long after it last was.
const MEMORY: f64 = 120.0;
const REMEMBERED_CALLS: f64 = 32.0;
const MAX_CLIENTS: usize = 4096;

#[derive(Default)]
pub struct Clients(HashMap<Label, Client>);

#[derive(Default)]
struct Client {
    slowed_at: Steady,
    sent_id_at: Steady,
    /// The seconds of refill that its calls have lately taken, and how many calls that is the mean of.
    mean_interval: f64,
    calls: f64,
}

impl Clients {
    pub fn note_slowed(&mut self, client: &Label, now: Steady) {
        self.entry(client).into_iter().for_each(|client| client.slowed_at = now);
    }

    pub fn is_slowed(&self, client: &Label, now: Steady) -> bool {
        self.0.get(client).is_some_and(|client| now < client.slowed_at + MEMORY)
    }

    pub fn note_sent_id(&mut self, client: &Label, now: Steady) {
        self.entry(client).into_iter().for_each(|client| client.sent_id_at = now);
    }

    pub fn sends_ids(&self, client: &Label, now: Steady) -> bool {
        self.0.get(client).is_some_and(|client| now < client.sent_id_at + MEMORY)
    }

    /// Takes the seconds of refill that one call takes, and returns the client's mean.
    pub fn mean_interval(&mut self, client: &Label, interval: f64) -> f64 {
        let Some(client) = self.entry(client) else { return interval };
        client.calls = (client.calls + 1.0).min(REMEMBERED_CALLS);
        client.mean_interval += (interval - client.mean_interval) / client.calls;
        client.mean_interval
    }

    pub fn prune(&mut self, now: Steady) {
        self.0.retain(|_, client| now < client.slowed_at.max(client.sent_id_at) + MEMORY);
    }

    fn entry(&mut self, client: &Label) -> Option<&mut Client> {
        if !self.0.contains_key(client) && self.0.len() < MAX_CLIENTS {
            self.0.insert(client.clone(), Client::default());
        }
        self.0.get_mut(client)
    }
}
