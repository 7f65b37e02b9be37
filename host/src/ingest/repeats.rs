//! A bounded memory of recent records, which suppresses most repeats. One that slips through keeps its delivery id.

use foldhash::HashSet;

use crate::digest::ShortId;

const GENERATION: usize = 100_000;

/// Two generations: when the newer is full, the older is forgotten.
#[derive(Default)]
pub struct Repeats {
    newer: HashSet<ShortId>,
    older: HashSet<ShortId>,
}

impl Repeats {
    pub fn contains(&self, fingerprint: &ShortId) -> bool {
        self.newer.contains(fingerprint) || self.older.contains(fingerprint)
    }

    pub fn extend(&mut self, fingerprints: impl IntoIterator<Item = ShortId>) {
        for fingerprint in fingerprints {
            if self.newer.len() >= GENERATION {
                std::mem::swap(&mut self.newer, &mut self.older);
                self.newer.clear();
            }
            self.newer.insert(fingerprint);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_least_one_generation_and_at_most_two_are_remembered() {
        let id = |n: usize| ShortId((n as u128).to_le_bytes());
        let mut repeats = Repeats::default();
        repeats.extend((0..=2 * GENERATION).map(id));
        assert!(repeats.contains(&id(GENERATION)) && !repeats.contains(&id(GENERATION - 1)));
    }
}
