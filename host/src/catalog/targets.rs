//! A target as it is stored, and one of the operator's as a tenant has it.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ByName, KeyId, Keyring, Resource, Tenant};
use crate::{
    api::{Hold, Invalid, Name, TargetView},
    storage::{Change, Document},
    targets::Target,
};

/// In a shared target's `tenants`.
pub const EVERY_TENANT: &str = "*";

#[derive(Clone)]
pub struct SavedTarget {
    pub target: Arc<Target>,
    /// Makes a change of secrets alone show in the `ETag`.
    pub saved_at: Timestamp,
    pub paused: bool,
    /// Who may use it, if it is shared.
    pub tenants: Option<BTreeSet<String>>,
    /// `None` until it is stored.
    pub sealed_by: Option<KeyId>,
}

/// All of a target's settings are encrypted, so that no new kind can leave a secret in the clear by mistake.
#[derive(Serialize, Deserialize)]
struct SealedTarget {
    saved_at: Timestamp,
    paused: bool,
    tenants: Option<BTreeSet<String>>,
    settings: String,
}

impl SavedTarget {
    pub fn new(target: Target) -> Self {
        Self { target: Arc::new(target), saved_at: Timestamp::now(), paused: false, tenants: None, sealed_by: None }
    }

    pub fn seal(&self, tenant: &Tenant, keyring: &Keyring) -> Change {
        let Self { ref target, saved_at, paused, ref tenants, .. } = *self;
        let settings =
            keyring.seal(&tenant.place_of::<Self>(&target.name), json!(target.given()).to_string().as_bytes());
        Self::put(&target.name, &SealedTarget { saved_at, paused, tenants: tenants.clone(), settings })
    }

    /// The change that pauses `document`, if it is a target. It needs no key. A broken target sends nothing anyway.
    pub fn pause(document: Document) -> Option<Change> {
        let sealed = (document.kind == Self::KIND).then(|| serde_json::from_str(&document.body).ok())??;
        Some(Change::Put(Document { body: json!(SealedTarget { paused: true, ..sealed }).to_string(), ..document }))
    }

    pub(super) fn open(
        tenant: &Tenant,
        name: &Name,
        body: &str,
        keyring: &Keyring,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let SealedTarget { saved_at, paused, tenants, settings } = serde_json::from_str(body)?;
        let given = keyring.open_json(&tenant.place_of::<Self>(name), &settings)?;
        let target = Target::parse(&tenant.name, name.clone(), given)?;
        Ok(Self { target: Arc::new(target), saved_at, paused, tenants, sealed_by: KeyId::of_sealed(&settings) })
    }

    pub fn is_granted_to(&self, tenant: &str) -> bool {
        self.tenants.as_ref().is_some_and(|tenants| tenants.contains(tenant) || tenants.contains(EVERY_TENANT))
    }
}

impl Resource for SavedTarget {
    const KIND: &'static str = "target";

    type View = TargetView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.targets
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.targets
    }

    fn view(&self, region: &str) -> TargetView {
        TargetView { tenants: self.tenants.clone(), saved_at: Some(self.saved_at), ..self.target.view(region) }
    }
}

/// A shared target that one tenant may use.
pub struct Grant {
    pub shared: Arc<SavedTarget>,
    tenant: Name,
    /// Made when it is first needed, since a target may be granted to thousands who never use it.
    target: OnceLock<Result<Arc<Target>, Invalid>>,
}

impl Grant {
    pub(super) fn new(shared: Arc<SavedTarget>, tenant: Name) -> Self {
        Self { shared, tenant, target: OnceLock::new() }
    }

    /// With the tenant's name filled in, which can make another name too long.
    pub fn target(&self) -> Result<&Arc<Target>, &Invalid> {
        let Self { shared, tenant, target } = self;
        let make = || Target::parse_shared(tenant, shared.target.name.shared(), shared.target.given().clone());
        target.get_or_init(|| make().map(Arc::new)).as_ref()
    }
}

impl Tenant {
    /// Whether `name` is its own broken target, or a broken shared one. Nobody knows whom the latter was granted to.
    pub fn is_target_broken(&self, name: &str) -> bool {
        self.broken.get(SavedTarget::KIND, name).is_some() || self.shared.broken_targets.contains(name)
    }

    /// One of its own, or a shared one that it may use.
    pub fn target(&self, name: &str) -> Option<&Arc<Target>> {
        self.targets.get(name).map(|saved| &saved.target).or_else(|| self.grants.get(name)?.target().ok())
    }

    /// The stored form of one of its own targets, or of a shared one that it may use.
    pub fn saved_target(&self, name: &str) -> Option<&Arc<SavedTarget>> {
        self.targets.get(name).or_else(|| Some(&self.grants.get(name)?.shared))
    }

    pub fn has_queue(&self, name: &str) -> bool {
        self.target(name).is_some_and(|target| target.is_queue())
    }

    /// Its own targets, and then the shared ones that it may use.
    pub fn all_targets(&self) -> impl Iterator<Item = &Arc<Target>> {
        self.targets.keys().chain(self.grants.keys()).filter_map(|name| self.target(name))
    }

    /// Whether its lane to this target must not send.
    pub fn is_paused(&self, target: &Name) -> bool {
        self.hold(target).is_some()
    }

    /// What keeps its lane to this target from sending. Of several, it gives one that `resume` cannot end.
    pub fn hold(&self, target: &Name) -> Option<Hold> {
        let saved = self.saved_target(target);
        let is_paused = saved.is_some_and(|saved| saved.paused);
        let holds = [
            (Hold::Suspension, self.spec.suspended),
            (Hold::Broken, self.is_target_broken(target)),
            (Hold::Disabled, saved.is_some_and(|saved| !saved.target.common.enabled)),
            (Hold::Operator, self.limits.deliveries_per_second == Some(0) || (is_paused && target.is_shared())),
            (Hold::Pause, is_paused || (saved.is_some() && self.paused_grants.contains(target))),
        ];
        holds.into_iter().find(|(_, applies)| *applies).map(|(hold, _)| hold)
    }
}
