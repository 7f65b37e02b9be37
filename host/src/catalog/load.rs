//! Reads the whole catalog from the storage.

use std::sync::Arc;

use super::{Broken, Catalog, Keyring, LoadError, Policy, Tenant};
use crate::{
    api::Name,
    id::TenantId,
    storage::{CatalogStore, Change, StorageError},
};

impl Catalog {
    /// All that is stored. What cannot be loaded is marked as broken, but a secret key that is missing is an error.
    pub async fn read(
        storage: &dyn CatalogStore,
        policy: Arc<Policy>,
        keyring: &Keyring,
    ) -> Result<Result<Self, LoadError>, StorageError> {
        let catalog = Self::survey(storage, policy, keyring).await?;
        Ok(catalog.everyone().iter().try_for_each(|tenant| tenant.check_keys()).map(|()| catalog))
    }

    /// Like [`Self::read`], but a document whose secret key is missing is only marked too.
    pub async fn survey(
        storage: &dyn CatalogStore,
        policy: Arc<Policy>,
        keyring: &Keyring,
    ) -> Result<Self, StorageError> {
        let mut catalog = Self::new(policy);
        let mut broken_tenants = Vec::new();
        // A page at a time, since the allocator would keep the room that all documents at once had taken.
        let mut page = storage.documents(None).await?;
        while let Some(&(last, _)) = page.last() {
            let mut documents = page.into_iter().peekable();
            // The operator has the lowest id, so it comes before all who need it.
            while let Some(&(id, _)) = documents.peek() {
                let own = std::iter::from_fn(|| documents.next_if(|(owner, _)| *owner == id));
                let changes: Vec<_> = own.map(|(_, document)| Change::Put(document)).collect();
                if id == TenantId::OPERATOR {
                    let operator = catalog.operator().after_stored(&changes, keyring);
                    catalog.claims.get_mut().apply(&operator.name, &changes);
                    catalog.state.get_mut().install(Arc::new(operator));
                } else if Tenant::has_sound_settings(&changes) {
                    let tenant = catalog.load(id, &changes, keyring);
                    catalog.state.get_mut().install(Arc::new(tenant));
                } else {
                    broken_tenants.push((id, changes));
                }
            }
            page = storage.documents(Some(last)).await?;
        }
        // These come last, so that a damaged name cannot take the place of a sound tenant's.
        for (id, changes) in broken_tenants {
            let tenant = catalog.load(id, &changes, keyring);
            catalog.state.get_mut().install(Arc::new(tenant));
        }
        Ok(catalog)
    }

    /// The first snapshot of a stored tenant. If its name is lost or taken, it gets one that is made from its id.
    pub(super) fn load(&self, id: TenantId, changes: &[Change], keyring: &Keyring) -> Tenant {
        // In a cluster, a sound tenant's name may still be that of a deleted one which this node has yet to remove.
        let is_its_own = |name: &Name| self.tenant(name).is_none() || Tenant::has_sound_settings(changes);
        let name = Tenant::stored_name(changes).filter(is_its_own);
        let name = name.unwrap_or_else(|| format!("broken-{}", id.0).parse().expect("it is a valid name"));
        self.blank(id, name).load(changes, keyring)
    }

    /// What is broken of this tenant. The operator also has the claims.
    pub fn broken_of(&self, tenant: &Tenant) -> Vec<Broken> {
        let mut broken: Vec<_> = tenant.broken.iter().cloned().collect();
        if tenant.is_operator() {
            broken.extend(self.claims.read().broken.iter().cloned());
        }
        broken
    }

    /// All that is broken, each with its owner.
    pub fn all_broken(&self) -> Vec<(Arc<Tenant>, Broken)> {
        let mut all = Vec::new();
        for tenant in self.everyone() {
            all.extend(self.broken_of(&tenant).into_iter().map(|broken| (Arc::clone(&tenant), broken)));
        }
        all.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        all
    }
}
