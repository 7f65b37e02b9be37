//! The tenants and their resources in memory, as immutable snapshots. Ingest matches events against these alone.
//!
//! A snapshot is only ever built from stored documents, so what is live is what a restart would load.

mod alerts;
mod broken;
mod claims;
mod filter_secrets;
mod footprint;
mod keyring;
mod load;
mod queue;
mod quotas;
mod resources;
mod routing;
mod shared;
mod sources;
mod store;
mod sync;
mod targets;
mod tenant;
#[cfg(test)]
mod tests;
mod views;
mod warnings;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Bound,
    sync::Arc,
    time::Duration,
};

use parking_lot::RwLock;
use tokio::sync::watch;

use self::shared::SharedResources;
pub use self::{
    alerts::Alert,
    broken::{Broken, BrokenSet, LoadError},
    claims::{Claim, Claims},
    filter_secrets::{FilterKey, SavedSecrets},
    keyring::{KeyId, Keyring, SharedKeyring, random},
    queue::Queue,
    quotas::{OpenCall, Quotas, RateLimited},
    resources::{ByName, Key, Resource, SavedModule, Token, to_json},
    shared::Policy,
    sources::Source,
    store::Store,
    sync::{CatalogSync, ClusterSync, Committed, LocalSync, STALENESS},
    targets::{EVERY_TENANT, Grant, SavedTarget},
    tenant::Tenant,
    views::public_id,
};
use crate::{api::Name, digest::Digest, id::TenantId, storage::StorageError};

/// What a token opens.
#[derive(Clone)]
pub enum Credential {
    Key(Arc<Key>),
    Source(Arc<Source>),
    /// A token that this source had. It opens nothing.
    Revoked(Arc<Source>),
}

pub struct Catalog {
    state: RwLock<State>,
    pub claims: RwLock<Claims>,
}

struct State {
    /// The operator is among these, but has no name.
    tenants: HashMap<TenantId, watch::Sender<Arc<Tenant>>>,
    names: BTreeMap<Name, TenantId>,
    /// The tenants with an alert, a source that is polled, or a connected store.
    with_background_work: HashSet<TenantId>,
    /// By the token's hash.
    credentials: HashMap<Digest, (TenantId, Credential)>,
    /// Tenants choose their access keys, so several may have the same one. The signature then tells them apart.
    access_keys: HashMap<String, Vec<(TenantId, Arc<Key>)>>,
    operator: Arc<Tenant>,
    shared: Arc<SharedResources>,
}

impl State {
    fn tenant(&self, id: TenantId) -> Option<Arc<Tenant>> {
        Some(Arc::clone(&self.tenants.get(&id)?.borrow()))
    }

    fn revoke(&mut self, id: TenantId) {
        let Some(tenant) = self.tenant(id) else { return };
        tenant.credentials().for_each(|(hash, _)| drop(self.credentials.remove(&hash)));
        for key in tenant.keys.values() {
            if let Some(holders) = self.access_keys.get_mut(&key.access_key) {
                holders.retain(|(holder, _)| *holder != id);
                if holders.is_empty() {
                    self.access_keys.remove(&key.access_key);
                }
            }
        }
    }

    /// Returns the snapshot that it replaces.
    fn install(&mut self, tenant: Arc<Tenant>) -> Arc<Tenant> {
        self.revoke(tenant.id);
        self.credentials.extend(tenant.credentials().map(|(hash, credential)| (hash, (tenant.id, credential))));
        // The S3 API is for tenants.
        for key in tenant.keys.values().filter(|_| !tenant.is_operator()) {
            self.access_keys.entry(key.access_key.clone()).or_default().push((tenant.id, Arc::clone(key)));
        }
        let is_tended = |source: &Arc<Source>| source.queue.is_some() || source.store.is_some();
        if !tenant.alerts.is_empty() || tenant.sources.values().any(is_tended) {
            self.with_background_work.insert(tenant.id);
        } else {
            self.with_background_work.remove(&tenant.id);
        }
        if tenant.is_operator() {
            self.shared = Arc::new(SharedResources::of(&tenant));
            self.operator = Arc::clone(&tenant);
        } else {
            self.names.insert(tenant.name.clone(), tenant.id);
        }
        self.tenants.entry(tenant.id).or_insert_with(|| watch::Sender::new(Arc::clone(&tenant))).send_replace(tenant)
    }
}

impl Catalog {
    /// With no tenant yet.
    pub fn new(policy: Arc<Policy>) -> Self {
        let operator = Arc::new(Tenant::operator(policy));
        let mut state = State {
            tenants: HashMap::new(),
            names: BTreeMap::new(),
            with_background_work: HashSet::new(),
            credentials: HashMap::new(),
            access_keys: HashMap::new(),
            shared: Arc::clone(&operator.shared),
            operator: Arc::clone(&operator),
        };
        state.install(operator);
        Self { state: RwLock::new(state), claims: RwLock::default() }
    }

    /// A new tenant, before anything is stored of it.
    pub fn blank(&self, id: TenantId, name: Name) -> Tenant {
        Tenant::empty(id, name, &self.state.read().shared)
    }

    pub fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        let state = self.state.read();
        state.tenant(*state.names.get(name)?)
    }

    pub fn by_id(&self, id: TenantId) -> Option<Arc<Tenant>> {
        self.state.read().tenant(id)
    }

    /// Holds the shared sources, targets and modules.
    pub fn operator(&self) -> Arc<Tenant> {
        Arc::clone(&self.state.read().operator)
    }

    /// In order of name.
    pub fn tenants(&self, after: Option<&str>, limit: usize) -> Vec<Arc<Tenant>> {
        let state = self.state.read();
        let ids = state.names.range::<str, _>((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        ids.filter_map(|(_, id)| state.tenant(*id)).take(limit).collect()
    }

    /// Every tenant, and the operator.
    pub fn everyone(&self) -> Vec<Arc<Tenant>> {
        self.state.read().tenants.values().map(|channel| Arc::clone(&channel.borrow())).collect()
    }

    /// Those of [`Self::everyone`] that have an alert, a source that is polled, or a connected store. Periodic tasks use
    /// this, so that idle tenants cost them nothing.
    pub fn with_background_work(&self) -> Vec<Arc<Tenant>> {
        let state = self.state.read();
        state.with_background_work.iter().filter_map(|id| state.tenant(*id)).collect()
    }

    pub fn has_alerts(&self) -> bool {
        self.with_background_work().iter().any(|tenant| !tenant.alerts.is_empty())
    }

    /// The tenants that have a listener on this node.
    pub fn listened_to(&self) -> Vec<Arc<Tenant>> {
        let state = self.state.read();
        let all = state.tenants.values().map(watch::Sender::borrow);
        all.filter(|tenant| tenant.listeners() > 0).map(|tenant| Arc::clone(&tenant)).collect()
    }

    /// Follows a tenant's snapshots. The channel closes when the tenant is deleted.
    pub fn watch(&self, id: TenantId) -> Option<watch::Receiver<Arc<Tenant>>> {
        self.state.read().tenants.get(&id).map(watch::Sender::subscribe)
    }

    /// The tenant with all that this node knew to be stored when it had this snapshot, or `None` if it is deleted.
    pub async fn caught_up(&self, tenant: Arc<Tenant>) -> Result<Option<Arc<Tenant>>, StorageError> {
        const TIMEOUT: Duration = Duration::from_secs(30);
        if !tenant.is_behind() {
            return Ok(Some(tenant));
        }
        let Some(mut snapshots) = self.watch(tenant.id) else { return Ok(None) };
        let loaded = snapshots.wait_for(|now| !now.is_behind() || now.lag.loaded >= tenant.lag.noticed);
        let loaded = Box::pin(tokio::time::timeout(TIMEOUT, loaded)).await;
        let late = |_| StorageError::Transient("this node is still loading the tenant's rules".to_owned());
        Ok(loaded.map_err(late)?.ok().map(|now| Arc::clone(&now)))
    }

    pub fn credential(&self, token_hash: Digest) -> Option<(Arc<Tenant>, Credential)> {
        let state = self.state.read();
        let (id, credential) = state.credentials.get(&token_hash)?;
        Some((state.tenant(*id)?, credential.clone()))
    }

    pub fn holders(&self, access_key: &str) -> Vec<(Arc<Tenant>, Arc<Key>)> {
        let state = self.state.read();
        let holders = state.access_keys.get(access_key).into_iter().flatten();
        holders.filter_map(|(id, key)| Some((state.tenant(*id)?, Arc::clone(key)))).collect()
    }

    /// Whether events of this bucket can reach the tenant. Only claims say which buckets exist, so any name will do
    /// for a tenant with a source of its own, and on a server that shares none.
    pub fn has_bucket(&self, tenant: &Tenant, bucket: &str) -> bool {
        !tenant.sources.is_empty() || tenant.shared.sources.is_empty() || self.is_claimed(tenant, bucket)
    }

    pub fn is_claimed(&self, tenant: &Tenant, bucket: &str) -> bool {
        self.claims.read().sources_of(tenant.id, bucket).next().is_some()
    }

    /// Puts a snapshot in force, and returns it as it then is. The operator's reaches every tenant before this returns.
    pub fn publish(&self, mut tenant: Tenant) -> Arc<Tenant> {
        let mut state = self.state.write();
        if !tenant.is_operator() {
            tenant.rebase(&state.shared);
        }
        let tenant = Arc::new(tenant);
        let old = state.install(Arc::clone(&tenant));
        let dependants: Vec<_> =
            if tenant.is_operator() { state.names.values().copied().collect() } else { Vec::new() };
        // Freeing a snapshot can take a while, so it happens outside the lock.
        drop(state);
        drop(old);
        dependants.into_iter().for_each(|id| self.refresh(id));
        tenant
    }

    /// Publishes a tenant anew on the newest of the operator's snapshots, which also wakes whoever watches it.
    pub fn refresh(&self, id: TenantId) {
        let state = self.state.read();
        if let Some(channel) = state.tenants.get(&id) {
            channel.send_modify(|tenant| Arc::make_mut(tenant).rebase(&state.shared));
        }
    }

    pub fn remove(&self, tenant: &Tenant) {
        let mut state = self.state.write();
        state.revoke(tenant.id);
        state.names.remove(&tenant.name);
        state.with_background_work.remove(&tenant.id);
        state.tenants.remove(&tenant.id);
    }
}
