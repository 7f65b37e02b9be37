//! What every tenant's snapshot knows of the operator's side.

use std::sync::Arc;

use super::{SavedModule, SavedTarget, Shelf, Source, Tenant};
use crate::model::Limits;

/// Its names start with `shared:`.
#[derive(Default)]
pub struct Commons {
    pub default_limits: Limits,
    pub sources: Shelf<Source>,
    pub targets: Shelf<SavedTarget>,
    pub modules: Shelf<SavedModule>,
}

impl Commons {
    pub(super) fn of(operator: &Tenant) -> Self {
        fn renamed<R>(shelf: &Shelf<R>) -> Shelf<R> {
            shelf.iter().map(|(name, resource)| (name.shared(), Arc::clone(resource))).collect()
        }
        Self {
            default_limits: operator.commons.default_limits,
            sources: renamed(&operator.sources),
            targets: renamed(&operator.targets),
            modules: renamed(&operator.modules),
        }
    }
}
