//! What every tenant's snapshot knows of the operator's side.

use std::{collections::BTreeSet, sync::Arc};

use super::{ByName, Resource, SavedModule, SavedTarget, Source, Tenant};
use crate::api::{Limits, Name};

/// Its names start with `shared:`.
#[derive(Default)]
pub struct SharedResources {
    pub default_limits: Limits,
    pub sources: ByName<Source>,
    pub targets: ByName<SavedTarget>,
    pub modules: ByName<SavedModule>,
    pub broken_targets: BTreeSet<Name>,
}

impl SharedResources {
    pub(super) fn of(operator: &Tenant) -> Self {
        fn renamed<R>(by_name: &ByName<R>) -> ByName<R> {
            by_name.iter().map(|(name, resource)| (name.shared(), Arc::clone(resource))).collect()
        }
        let broken_targets = operator.broken.of_kind(SavedTarget::KIND).filter_map(|broken| broken.name.parse().ok());
        Self {
            default_limits: operator.shared.default_limits,
            sources: renamed(&operator.sources),
            targets: renamed(&operator.targets),
            modules: renamed(&operator.modules),
            broken_targets: broken_targets.map(|name: Name| name.shared()).collect(),
        }
    }
}
