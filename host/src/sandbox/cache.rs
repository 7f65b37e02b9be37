//! A least-recently-used cache that is bounded in count and in bytes, and may hold several values under one key.

use hashlink::LinkedHashMap;

use crate::model::Digest;

pub struct Cache<V> {
    slots: LinkedHashMap<Digest, Vec<(V, usize)>>,
    count: usize,
    bytes: usize,
    max_count: usize,
    max_bytes: usize,
}

impl<V> Cache<V> {
    pub fn new(max_count: usize, max_bytes: usize) -> Self {
        Self { slots: LinkedHashMap::new(), count: 0, bytes: 0, max_count, max_bytes }
    }

    pub fn get(&mut self, key: &Digest) -> Option<&V> {
        self.slots.to_back(key)?.last().map(|(value, _)| value)
    }

    pub fn take(&mut self, key: &Digest) -> Option<V> {
        let slot = self.slots.get_mut(key)?;
        let (value, bytes) = slot.pop()?;
        if slot.is_empty() {
            self.slots.remove(key);
        }
        self.count -= 1;
        self.bytes -= bytes;
        Some(value)
    }

    /// Returns what had to make room. The newest value stays even if it is too large on its own.
    #[must_use]
    pub fn put(&mut self, key: Digest, value: V, bytes: usize) -> Vec<V> {
        let mut evicted = Vec::new();
        while (self.count >= self.max_count || self.bytes + bytes > self.max_bytes)
            && let Some(oldest) = self.slots.front().map(|(key, _)| *key)
        {
            evicted.extend(self.take(&oldest));
        }
        // This also moves the slot to the back.
        self.slots.entry(key).or_insert_with(Vec::new).push((value, bytes));
        self.count += 1;
        self.bytes += bytes;
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_makes_room() {
        let [a, b, c] = [b"a", b"b", b"c"].map(|name| Digest::of(name));
        let mut cache = Cache::new(3, 100);
        assert!(
            cache.put(a, "a1", 10).is_empty() && cache.put(b, "b", 10).is_empty() && cache.put(a, "a2", 10).is_empty()
        );
        assert_eq!(cache.put(c, "c", 10), ["b"], "over the count");
        assert_eq!(cache.get(&a), Some(&"a2"));
        assert_eq!(cache.put(b, "big", 85), ["c", "a2"], "over the bytes");
        assert_eq!((cache.take(&a), cache.take(&a)), (Some("a1"), None));
    }
}
