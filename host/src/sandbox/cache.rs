//! A least-recently-used cache that is bounded in count and in bytes, and may hold several values under one key.

use foldhash::HashMap;
use hashlink::LinkedHashMap;

use crate::{digest::Digest, id::TenantId};

/// When it is full, an owner of more than this part of it makes room from its own values.
const SHARE: usize = 4;

#[derive(Clone, Copy, Default)]
struct Size {
    count: usize,
    bytes: usize,
}

pub struct Cache<V> {
    slots: LinkedHashMap<Digest, (TenantId, Vec<(V, usize)>)>,
    owners: HashMap<TenantId, Size>,
    used: Size,
    max: Size,
}

impl<V> Cache<V> {
    pub fn new(count: usize, bytes: usize) -> Self {
        Self {
            slots: LinkedHashMap::new(),
            owners: HashMap::default(),
            used: Size::default(),
            max: Size { count, bytes },
        }
    }

    pub fn get(&mut self, key: &Digest) -> Option<&V> {
        self.slots.to_back(key)?.1.last().map(|(value, _)| value)
    }

    pub fn take(&mut self, key: &Digest) -> Option<V> {
        let (owner, values) = self.slots.get_mut(key)?;
        let owner = *owner;
        let (value, bytes) = values.pop()?;
        if values.is_empty() {
            self.slots.remove(key);
        }
        let own = self.owners.entry(owner).or_default();
        for size in [&mut self.used, own] {
            *size = Size { count: size.count - 1, bytes: size.bytes - bytes };
        }
        if own.count == 0 {
            self.owners.remove(&owner);
        }
        Some(value)
    }

    /// Returns what had to make room. The newest value stays even if it is too large on its own.
    #[must_use]
    pub fn put(&mut self, key: Digest, owner: TenantId, value: V, bytes: usize) -> Vec<V> {
        let mut evicted = Vec::new();
        while (self.used.count >= self.max.count || self.used.bytes + bytes > self.max.bytes)
            && let Some(oldest) = self.victim(owner)
        {
            evicted.extend(self.take(&oldest));
        }
        // This also moves the slot to the back.
        let (owner, values) = self.slots.entry(key).or_insert_with(|| (owner, Vec::new()));
        values.push((value, bytes));
        for size in [&mut self.used, self.owners.entry(*owner).or_default()] {
            *size = Size { count: size.count + 1, bytes: size.bytes + bytes };
        }
        evicted
    }

    fn victim(&self, newcomer: TenantId) -> Option<Digest> {
        let own = self.owners.get(&newcomer).copied().unwrap_or_default();
        let is_greedy = own.count > self.max.count / SHARE || own.bytes > self.max.bytes / SHARE;
        self.slots.iter().find(|(_, (owner, _))| !is_greedy || *owner == newcomer).map(|(key, _)| *key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: TenantId = TenantId(1);

    #[test]
    fn the_least_recently_used_makes_room() {
        let [a, b, c] = [b"a", b"b", b"c"].map(|name| Digest::of(name));
        let mut cache = Cache::new(3, 100);
        assert!(
            [(a, "a1"), (b, "b"), (a, "a2")].into_iter().all(|(key, value)| cache.put(key, ONE, value, 10).is_empty())
        );
        assert_eq!(cache.put(c, ONE, "c", 10), ["b"], "over the count");
        assert_eq!(cache.get(&a), Some(&"a2"));
        assert_eq!(cache.put(b, ONE, "big", 85), ["c", "a2"], "over the bytes");
        assert_eq!((cache.take(&a), cache.take(&a)), (Some("a1"), None));
    }

    #[test]
    fn one_owner_cannot_push_out_the_others() {
        let mut cache = Cache::new(8, 100);
        let quiet = Digest::of(b"quiet");
        assert!(cache.put(quiet, TenantId(2), 0, 1).is_empty());
        (1..100).for_each(|value| drop(cache.put(Digest::of(&[value]), ONE, value, value.into())));
        assert_eq!(cache.get(&quiet), Some(&0));
    }
}
