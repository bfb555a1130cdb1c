//! The same few dozen names come in the same order with every record, so what each means is worked out once.

use hashbrown::HashMap;

use crate::model::text::is_same;

/// A longer name means what the empty one does.
const LONGEST_NAME: usize = 128;
/// Far more than real traffic has, so only a flood of made-up names empties the memo.
const MAX_NAMES: usize = 2048;

pub struct Memo<T> {
    work_out: fn(&str) -> T,
    entries: Vec<Entry<T>>,
    index: HashMap<String, usize>,
    /// The entry that was looked up last.
    latest: usize,
}

struct Entry<T> {
    name: String,
    meaning: T,
    /// The entry that came after this one last time. Trying it first saves hashing the name.
    next: usize,
}

impl<T> Memo<T> {
    pub fn new(work_out: fn(&str) -> T) -> Self {
        Self { work_out, entries: Vec::new(), index: HashMap::new(), latest: 0 }
    }

    #[inline]
    pub fn look_up(&mut self, name: &str) -> &T {
        self.latest = match self.entries.get(self.latest) {
            Some(latest) if is_same(&self.entries[latest.next].name, name) => latest.next,
            _ => self.find(name),
        };
        &self.entries[self.latest].meaning
    }

    #[inline(never)]
    fn find(&mut self, name: &str) -> usize {
        if self.entries.len() >= MAX_NAMES {
            *self = Self::new(self.work_out);
        }
        let name = if name.len() > LONGEST_NAME { "" } else { name };
        let found = *self.index.entry_ref(name).or_insert_with(|| {
            self.entries.push(Entry { name: name.to_owned(), meaning: (self.work_out)(name), next: 0 });
            self.entries.len() - 1
        });
        self.entries[self.latest].next = found;
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_its_function_in_any_order_and_through_a_flood() {
        let (mut memo, mut rng) = (Memo::new(str::to_uppercase), fastrand::Rng::with_seed(1));
        for _ in 0..20_000 {
            let among = if rng.bool() { 4 } else { 3 * MAX_NAMES };
            let name = format!("name-{}", rng.usize(..among));
            assert_eq!(*memo.look_up(&name), name.to_uppercase());
            assert!(memo.entries.len() <= MAX_NAMES);
        }
    }
}
