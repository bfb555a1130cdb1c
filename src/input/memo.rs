//! The same few dozen names come with every record, so what each means is worked out once.

use hashbrown::HashMap;

/// A longer name means what the empty one does.
const LONGEST_NAME: usize = 128;
/// Far more than real traffic has, so only a flood of made-up names empties the memo.
const MAX_NAMES: usize = 2048;

pub struct Memo<T> {
    work_out: fn(&str) -> T,
    meanings: HashMap<String, T>,
}

impl<T> Memo<T> {
    pub fn new(work_out: fn(&str) -> T) -> Self {
        Self { work_out, meanings: HashMap::new() }
    }

    #[inline]
    pub fn look_up(&mut self, name: &str) -> &T {
        if self.meanings.len() >= MAX_NAMES {
            self.meanings.clear();
        }
        let name = if name.len() > LONGEST_NAME { "" } else { name };
        self.meanings.entry_ref(name).or_insert_with(|| (self.work_out)(name))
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
            assert!(memo.meanings.len() <= MAX_NAMES);
        }
    }
}
