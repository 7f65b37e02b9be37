//! One write to a tenant: its lock, the checks that all resources share, and the commit.

use std::{sync::Arc, time::Duration};

use tokio::sync::OwnedMutexGuard;

use super::{Control, ControlError, Precondition, Result, Saved, find};
use crate::{
    api::{Name, RuleSpec},
    catalog::{Committed, Resource, Tenant},
    id::TenantId,
    storage::{Change, ClusterLock},
};

/// The newest snapshot of a tenant, with the right to replace it.
pub struct Edit<'a> {
    control: &'a Control,
    pub tenant: Arc<Tenant>,
    /// In the order in which they are given back.
    _locks: (ClusterLock, OwnedMutexGuard<()>),
}

impl Control {
    pub(super) async fn edit(&self, tenant: &Tenant) -> Result<Edit<'_>> {
        let lock = Arc::clone(&tenant.quotas.write).lock_owned().await;
        let locks = (self.exclude_other_nodes(tenant.id).await?, lock);
        Ok(Edit { control: self, tenant: self.newest(tenant)?, _locks: locks })
    }

    /// Afterwards the catalog has all that they wrote before.
    pub(super) async fn exclude_other_nodes(&self, tenant: TenantId) -> Result<ClusterLock> {
        let lock = self.cluster.lock(tenant).await?;
        self.sync.catch_up(Duration::ZERO).await?;
        Ok(lock)
    }

    fn newest(&self, tenant: &Tenant) -> Result<Arc<Tenant>> {
        self.catalog.by_id(tenant.id).ok_or_else(|| ControlError::no_tenant(&tenant.name))
    }

    /// Commits the `changes` that follow `tenant`, and returns the new snapshot.
    pub(super) async fn advance(&self, tenant: &Tenant, changes: Vec<Change>) -> Result<Arc<Tenant>> {
        // Built before the commit, so that nothing is stored that a restart could not load. With many rules it takes long.
        let next = tokio::task::block_in_place(|| tenant.after(&changes, &self.keyring()))?;
        self.commit(tenant.id, changes, Committed::Tenant(Box::new(next))).await?;
        self.newest(tenant)
    }
}

impl Edit<'_> {
    /// The resource that a PUT would replace, if the precondition and the tenant's limit let it go ahead.
    pub fn before_put<R: Resource>(&self, name: &Name, precondition: &Precondition) -> Result<Option<Arc<R>>> {
        let by_name = R::by_name(&self.tenant);
        let limit = R::limit(&self.tenant);
        let existing = by_name.get(name).cloned();
        precondition.check(|| existing.as_ref().map(|resource| resource.view(&self.control.region)))?;
        let is_new = existing.is_none() && self.tenant.broken.get(R::KIND, name).is_none();
        if is_new && by_name.len() as u64 >= limit {
            return Err(ControlError::Conflict(format!("the limit `{}s` is {limit}; delete one first", R::KIND)));
        }
        Ok(existing)
    }

    /// Commits `changes`, which leave a resource `name` in place.
    pub async fn put<R: Resource>(self, name: &Name, changes: Vec<Change>) -> Result<Saved<R::View>> {
        let created = !R::by_name(&self.tenant).contains_key(name);
        let tenant = self.commit(changes).await?;
        Ok(Saved::new(created, find::<R>(&tenant, name)?.view(&self.control.region)))
    }

    /// The tenants that can use the resource `name`, and what they call it.
    pub fn dependants(&self, name: &Name) -> (Vec<Arc<Tenant>>, Name) {
        let tenants = match self.tenant.is_operator() {
            true => self.control.catalog.tenants(None, usize::MAX),
            false => vec![Arc::clone(&self.tenant)],
        };
        (tenants, self.tenant.known_as(name))
    }

    /// Deletes a resource unless a rule `uses` it, along with what `leftovers` names. That gets `None` for a broken one.
    pub async fn delete<R: Resource>(
        self,
        name: &Name,
        precondition: &Precondition,
        uses: impl Fn(&RuleSpec, &Name) -> bool,
        leftovers: impl FnOnce(&Tenant, Option<&R>) -> Vec<Change>,
    ) -> Result<()> {
        let resource = match self.tenant.broken.get(R::KIND, name) {
            Some(_) => None,
            None => Some(&**find::<R>(&self.tenant, name)?),
        };
        precondition.check(|| resource.map(|resource| resource.view(&self.control.region)))?;
        let (tenants, reference) = self.dependants(name);
        let users: Vec<_> = tenants
            .iter()
            .flat_map(|tenant| tenant.rules.values().map(move |rule| (tenant, rule)))
            .filter(|(_, rule)| uses(rule.spec(), &reference))
            .map(|(tenant, rule)| match self.tenant.is_operator() {
                true => format!("`{}` of `{}`", rule.name(), tenant.name),
                false => format!("`{}`", rule.name()),
            })
            .take(10)
            .collect();
        if !users.is_empty() {
            let users = users.join(", ");
            let message = format!("the {} `{name}` is used by the rule {users}; change or delete that first", R::KIND);
            return Err(ControlError::Conflict(message));
        }
        let mut changes = leftovers(&self.tenant, resource);
        changes.push(Change::Delete { kind: R::KIND, name: name.to_string() });
        self.commit(changes).await.map(drop)
    }

    /// No changes cost no commit. Unless they say for themselves what was done, each document gets an audit entry.
    pub async fn commit(&self, mut changes: Vec<Change>) -> Result<Arc<Tenant>> {
        let Self { control, tenant, .. } = self;
        if changes.is_empty() {
            return Ok(Arc::clone(tenant));
        }
        if !changes.iter().any(|change| matches!(change, Change::Audit(_))) {
            let audit_records = changes.iter().filter_map(|change| match change {
                Change::Put(document) => {
                    Some(control.audit_record("put", format!("{}/{}", document.kind, document.name)))
                }
                Change::Delete { kind, name } => Some(control.audit_record("delete", format!("{kind}/{name}"))),
                _ => None,
            });
            changes.extend(audit_records.collect::<Vec<_>>());
        }
        control.advance(tenant, changes).await
    }
}
