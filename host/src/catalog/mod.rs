//! The tenants and their resources in memory, as immutable snapshots. The hot path reads nothing else.
//!
//! A snapshot is only ever built from stored documents, so what is live is what a restart would load.

mod gates;
mod keyring;
mod resources;
mod tenant;

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
    sync::Arc,
};

use parking_lot::RwLock;
use tokio::sync::watch;

pub use self::{
    gates::RateLimited,
    keyring::{Keyring, random},
    resources::{Key, ModuleVersion, Resource, SavedModule, SavedTarget, Shelf, Source, Token},
    tenant::{LoadError, Tenant},
};
use crate::{
    model::{Digest, Name, TenantId},
    store::{Change, Document},
};

/// What a token opens.
#[derive(Clone)]
pub enum Credential {
    Key(Arc<Key>),
    Source(Arc<Source>),
}

#[derive(Default)]
pub struct Catalog(RwLock<State>);

#[derive(Default)]
struct State {
    tenants: HashMap<TenantId, watch::Sender<Arc<Tenant>>>,
    names: BTreeMap<Name, TenantId>,
    /// By the token's hash.
    credentials: HashMap<Digest, (TenantId, Credential)>,
}

impl State {
    fn tenant(&self, id: TenantId) -> Option<Arc<Tenant>> {
        Some(Arc::clone(&self.tenants.get(&id)?.borrow()))
    }

    fn revoke(&mut self, id: TenantId) {
        for (hash, _) in self.tenant(id).iter().flat_map(|tenant| tenant.credentials()) {
            self.credentials.remove(&hash);
        }
    }
}

impl Catalog {
    /// `documents` must be ordered by tenant.
    pub fn load(documents: Vec<(TenantId, Document)>, keyring: &Keyring) -> Result<Self, LoadError> {
        let catalog = Self::default();
        let mut documents = documents.into_iter().peekable();
        while let Some(&(id, _)) = documents.peek() {
            let own = std::iter::from_fn(|| documents.next_if(|(owner, _)| *owner == id));
            let changes: Vec<_> = own.map(|(_, document)| Change::Put(document)).collect();
            catalog.publish(Arc::new(Tenant::load(id, &changes, keyring)?));
        }
        Ok(catalog)
    }

    pub fn tenant(&self, name: &str) -> Option<Arc<Tenant>> {
        let state = self.0.read();
        state.tenant(*state.names.get(name)?)
    }

    pub fn by_id(&self, id: TenantId) -> Option<Arc<Tenant>> {
        self.0.read().tenant(id)
    }

    /// In order of name.
    pub fn tenants(&self, after: Option<&str>, limit: usize) -> Vec<Arc<Tenant>> {
        let state = self.0.read();
        let ids = state.names.range::<str, _>((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        ids.filter_map(|(_, id)| state.tenant(*id)).take(limit).collect()
    }

    /// Follows a tenant's snapshots. The channel closes when the tenant is deleted.
    pub fn watch(&self, id: TenantId) -> Option<watch::Receiver<Arc<Tenant>>> {
        self.0.read().tenants.get(&id).map(watch::Sender::subscribe)
    }

    pub fn credential(&self, token_hash: Digest) -> Option<(Arc<Tenant>, Credential)> {
        let state = self.0.read();
        let (id, credential) = state.credentials.get(&token_hash)?;
        Some((state.tenant(*id)?, credential.clone()))
    }

    /// Puts a snapshot in force.
    pub fn publish(&self, tenant: Arc<Tenant>) {
        let mut state = self.0.write();
        state.revoke(tenant.id);
        state.credentials.extend(tenant.credentials().map(|(hash, credential)| (hash, (tenant.id, credential))));
        state.names.insert(tenant.name.clone(), tenant.id);
        let channel = state.tenants.entry(tenant.id).or_insert_with(|| watch::Sender::new(Arc::clone(&tenant)));
        let old = channel.send_replace(tenant);
        // Freeing a snapshot can take a while, so it happens outside the lock.
        drop(state);
        drop(old);
    }

    pub fn remove(&self, tenant: &Tenant) {
        let mut state = self.0.write();
        state.revoke(tenant.id);
        state.names.remove(&tenant.name);
        state.tenants.remove(&tenant.id);
    }
}
