//! What a tenant's documents take, which its limits bound.

use std::collections::BTreeMap;

use crate::api::Name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub stored_bytes: usize,
    pub resident_bytes: usize,
    pub match_cost: usize,
}

impl std::iter::Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |total, one| Self {
            stored_bytes: total.stored_bytes + one.stored_bytes,
            resident_bytes: total.resident_bytes + one.resident_bytes,
            match_cost: total.match_cost + one.match_cost,
        })
    }
}

/// The footprint of each document, by kind and name.
#[derive(Clone, Default)]
pub struct Footprints(BTreeMap<&'static str, BTreeMap<Name, Footprint>>);

impl Footprints {
    pub fn total(&self) -> Footprint {
        self.0.values().flat_map(BTreeMap::values).copied().sum()
    }

    pub fn of_kind(&self, kind: &str) -> Footprint {
        self.0.get(kind).into_iter().flat_map(BTreeMap::values).copied().sum()
    }

    pub fn of(&self, kind: &str, name: &str) -> Footprint {
        self.0.get(kind).and_then(|of_kind| of_kind.get(name)).copied().unwrap_or_default()
    }

    pub(super) fn insert(&mut self, kind: &'static str, name: Name, footprint: Footprint) {
        self.0.entry(kind).or_default().insert(name, footprint);
    }

    pub(super) fn remove(&mut self, kind: &str, name: &str) {
        self.0.get_mut(kind).and_then(|of_kind| of_kind.remove(name));
    }

    pub(super) fn copy_kind(&mut self, kind: &'static str, from: &Self) {
        self.0.insert(kind, from.0.get(kind).cloned().unwrap_or_default());
    }
}
