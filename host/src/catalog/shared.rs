//! What every tenant's snapshot knows of the operator's side.

use std::{collections::BTreeSet, sync::Arc};

use ipnet::IpNet;

use super::{ByName, FilterKey, Resource, SavedModule, SavedTarget, Source, Tenant};
use crate::{
    api::{Limits, Name},
    digest::Digest,
    net::Proxy,
};

/// The operator's resources, under the names that tenants use for them, which start with `shared:`.
#[derive(Default)]
pub struct SharedResources {
    pub policy: Arc<Policy>,
    /// Goes into every delivery id, so that no tenant can test a guess at an event against one.
    pub id_key: Option<Digest>,
    pub filter_key: Option<Arc<FilterKey>>,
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
            policy: Arc::clone(&operator.shared.policy),
            id_key: operator.id_key,
            filter_key: operator.filter_key.clone(),
            sources: renamed(&operator.sources),
            targets: renamed(&operator.targets),
            modules: renamed(&operator.modules),
            broken_targets: broken_targets.map(|name: Name| name.shared()).collect(),
        }
    }
}

/// The server's settings that bear on every tenant.
#[derive(Default)]
pub struct Policy {
    pub default_limits: Limits,
    pub deny_egress: Arc<[IpNet]>,
    pub egress_proxy: Option<Arc<Proxy>>,
    /// Whether a saved secret follows only to the same whole URL, and not to any on the same server.
    pub strict_secrets: bool,
    /// How much memory the settings of a tenant that is not trusted may take.
    pub settings_bytes: Option<usize>,
}
