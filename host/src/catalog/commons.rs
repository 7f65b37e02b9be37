//! What every tenant's snapshot knows of the operator's side.

use std::{collections::BTreeSet, sync::Arc};

use super::{Resource, SavedModule, SavedTarget, Shelf, Source, Tenant};
use crate::api::{Limits, Name};

/// Its names start with `shared:`.
#[derive(Default)]
pub struct Commons {
    pub default_limits: Limits,
    pub sources: Shelf<Source>,
    pub targets: Shelf<SavedTarget>,
    pub modules: Shelf<SavedModule>,
    pub broken_targets: BTreeSet<Name>,
}

impl Commons {
    pub(super) fn of(operator: &Tenant) -> Self {
        fn renamed<R>(shelf: &Shelf<R>) -> Shelf<R> {
            shelf.iter().map(|(name, resource)| (name.shared(), Arc::clone(resource))).collect()
        }
        let broken_targets = operator.broken.of_kind(SavedTarget::KIND).filter_map(|broken| broken.name.parse().ok());
        Self {
            default_limits: operator.commons.default_limits,
            sources: renamed(&operator.sources),
            targets: renamed(&operator.targets),
            modules: renamed(&operator.modules),
            broken_targets: broken_targets.map(|name: Name| name.shared()).collect(),
        }
    }
}
