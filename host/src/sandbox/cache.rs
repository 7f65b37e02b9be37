//! A cache that is bounded in count and in bytes, and may hold several values under one key.
//!
//! The owners that have most of it make room, each with what it has used least recently.

use foldhash::HashMap;
use hashlink::LinkedHashMap;

use crate::{digest::Digest, id::TenantId};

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

    pub fn bytes(&self) -> usize {
        self.used.bytes
    }

    /// It takes effect at the next [`Self::put`].
    pub fn set_max_bytes(&mut self, bytes: usize) {
        self.max.bytes = bytes;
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
            && let Some(oldest) = self.victim(owner, bytes)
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

    /// Removes the owner's oldest values until it has at most `max_bytes`, or only `min_count` values.
    #[must_use]
    pub fn trim(&mut self, owner: TenantId, max_bytes: usize, min_count: usize) -> Vec<V> {
        let mut evicted = Vec::new();
        while self.owners.get(&owner).is_some_and(|own| own.bytes > max_bytes && own.count > min_count)
            && let Some(oldest) = self.oldest_of(|other| other == owner)
        {
            evicted.extend(self.take(&oldest));
        }
        evicted
    }

    /// Removes the keys whose values are chosen.
    #[must_use]
    pub fn extract(&mut self, is_chosen: impl Fn(&V) -> bool) -> Vec<V> {
        let chosen = self.slots.iter().filter(|(_, (_, values))| values.iter().any(|(value, _)| is_chosen(value)));
        let mut extracted = Vec::new();
        for key in chosen.map(|(key, _)| *key).collect::<Vec<_>>() {
            extracted.extend(std::iter::from_fn(|| self.take(&key)));
        }
        extracted
    }

    /// The oldest key among the owners that have at least half as much as the largest one.
    fn victim(&self, newcomer: TenantId, new_bytes: usize) -> Option<Digest> {
        let is_full_by_count = self.used.count >= self.max.count;
        let weight = |owner: TenantId| {
            let own = self.owners.get(&owner).copied().unwrap_or_default();
            let is_newcomer = usize::from(owner == newcomer);
            if is_full_by_count { own.count + is_newcomer } else { own.bytes + is_newcomer * new_bytes }
        };
        let largest = self.owners.keys().map(|owner| weight(*owner)).max()?;
        self.oldest_of(|owner| 2 * weight(owner) >= largest)
    }

    fn oldest_of(&self, is_owner: impl Fn(TenantId) -> bool) -> Option<Digest> {
        self.slots.iter().find(|(_, (owner, _))| is_owner(*owner)).map(|(key, _)| *key)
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
    fn greedy_owners_cannot_push_out_a_quiet_one() {
        for (count, bytes) in [(20, 10_000), (1000, 200)] {
            let mut cache = Cache::new(count, bytes);
            let quiet = Digest::of(b"quiet");
            assert!(cache.put(quiet, TenantId(9), 0, 10).is_empty());
            for value in 1..200 {
                drop(cache.put(Digest::of(&[value]), TenantId(i64::from(value % 5)), value, 10));
            }
            assert_eq!(cache.get(&quiet), Some(&0));
        }
    }
}
