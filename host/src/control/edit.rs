//! One change of a tenant's resources: its lock, the checks that all resources share, and the commit.

use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::{Control, ControlError, Precondition, Result, Saved, access::Turn, find};
use crate::{
    api::{Name, RuleSpec},
    catalog::{Committed, Resource, Tenant},
    id::TenantId,
    storage::{Change, ClusterLock, StorageError},
};

/// A snapshot with the tenant's newest resources, and the right to change them.
pub struct Edit<'a> {
    control: &'a Control,
    pub tenant: Arc<Tenant>,
    charges: Charges,
    /// The locks are released in this order.
    _locks: (ClusterLock, OwnedMutexGuard<()>),
}

/// Which of the tenant's limits a change is held to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Charges {
    All,
    /// For what a tenant must be able to do above its limits on space, such as resuming a target.
    RateOnly,
    /// For what the tenant has not asked for.
    None,
}

impl Control {
    pub(super) async fn edit(&self, tenant: &Tenant) -> Result<Edit<'_>> {
        tenant.check_writes()?;
        self.edit_with(tenant, Charges::All).await
    }

    pub(super) async fn edit_with(&self, tenant: &Tenant, charges: Charges) -> Result<Edit<'_>> {
        let lock = Arc::clone(&tenant.quotas.edit).lock_owned().await;
        // No tenant has a negative id, so this names a lock of its own.
        let locks = (self.exclude_other_nodes(TenantId(i64::MIN + tenant.id.0)).await?, lock);
        Ok(Edit { control: self, tenant: self.caught_up(tenant).await?, charges, _locks: locks })
    }

    /// Stores a document that the server makes for the operator only once, such as a key. `make` runs under the
    /// operator's lock, and returns `None` if another call or node has made the document meanwhile.
    pub(super) async fn store_once_for_operator(&self, make: impl FnOnce(&Tenant) -> Option<Change>) -> Result<()> {
        let edit = self.edit_with(&self.catalog.operator(), Charges::None).await?;
        let Some(change) = make(&edit.tenant) else { return Ok(()) };
        let (next, changes) = self.preview(&edit.tenant, vec![change]).await?;
        edit.store(next, changes).await
    }

    /// Returns the snapshot that would follow from `changes`, together with `changes`. It runs before a commit, so that
    /// nothing is stored that a restart could not load.
    pub(super) async fn preview(&self, tenant: &Arc<Tenant>, changes: Vec<Change>) -> Result<(Tenant, Vec<Change>)> {
        let saved = Arc::clone(tenant);
        let keyring = self.keyring();
        self.host_work().run(tenant.id, move || Ok((saved.after(&changes, &keyring)?, changes))).await
    }

    /// The resource that a DELETE would remove, if the precondition lets it go ahead. `None` stands for a broken one.
    pub(super) fn before_delete<'a, R: Resource>(
        &self,
        tenant: &'a Tenant,
        name: &Name,
        precondition: &Precondition,
    ) -> Result<Option<&'a R>> {
        let resource = match tenant.broken.get(R::KIND, name) {
            Some(_) => None,
            None => Some(&**find::<R>(tenant, name)?),
        };
        precondition.check(|| resource.map(|resource| resource.view_in(tenant, &self.region)))?;
        Ok(resource)
    }

    async fn caught_up(&self, tenant: &Tenant) -> Result<Arc<Tenant>> {
        let newest = self.catalog.caught_up(self.newest(tenant)?).await?;
        newest.ok_or_else(|| ControlError::no_tenant(&tenant.name))
    }
}

impl Edit<'_> {
    /// The resource that a PUT would replace, if the precondition and the tenant's limit let it go ahead.
    pub fn before_put<R: Resource>(&self, name: &Name, precondition: &Precondition) -> Result<Option<Arc<R>>> {
        let by_name = R::by_name(&self.tenant);
        let limit = R::limit(&self.tenant);
        let existing = by_name.get(name).cloned();
        precondition
            .check(|| existing.as_ref().map(|resource| resource.view_in(&self.tenant, &self.control.region)))?;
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
        Ok(Saved::new(created, find::<R>(&tenant, name)?.view_in(&tenant, &self.control.region)))
    }

    /// The tenants that can use the resource `name`, and what they call it.
    pub async fn dependants(&self, name: &Name) -> Result<(Vec<Arc<Tenant>>, Name)> {
        let catalog = &self.control.catalog;
        let known =
            if self.tenant.is_operator() { catalog.tenants(None, usize::MAX) } else { vec![Arc::clone(&self.tenant)] };
        let mut tenants = Vec::new();
        for tenant in known {
            tenants.extend(catalog.caught_up(tenant).await?);
        }
        Ok((tenants, self.tenant.known_as(name)))
    }

    /// Deletes a resource unless a rule `uses` it. `leftovers` gives further changes for the same commit, and gets
    /// `None` if the resource is broken.
    pub async fn delete<R: Resource>(
        self,
        name: &Name,
        precondition: &Precondition,
        uses: impl Fn(&RuleSpec, &Name) -> bool,
        leftovers: impl FnOnce(&Tenant, Option<&R>) -> Vec<Change>,
    ) -> Result<()> {
        let resource = self.control.before_delete::<R>(&self.tenant, name, precondition)?;
        let (tenants, reference) = self.dependants(name).await?;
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
        changes.push(R::delete(name));
        self.commit(changes).await.map(drop)
    }

    /// Checks, audits and commits `changes`, and returns the new snapshot. An empty list makes no commit.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<Arc<Tenant>> {
        let Self { control, tenant, .. } = self;
        if changes.is_empty() {
            return Ok(Arc::clone(tenant));
        }
        let (next, changes) = self.check(changes).await?;
        if self.charges != Charges::None {
            tenant.count_writes(changes.iter().filter_map(Change::document_kind).count().max(1))?;
        }
        let auditor = Control::clone(control);
        let before = Arc::clone(tenant);
        let audit = move || {
            let changes = auditor.audited(&before, &next, changes);
            (next, changes)
        };
        let (next, changes) = control.host_work().run(tenant.id, audit).await;
        self.store(next, changes).await?;
        control.caught_up(tenant).await
    }

    async fn check(&self, changes: Vec<Change>) -> Result<(Tenant, Vec<Change>)> {
        let (next, changes) = self.control.preview(&self.tenant, changes).await?;
        if self.charges == Charges::All {
            self.control.check_space(&self.tenant, &next, &changes).await?;
        }
        Ok((next, changes))
    }

    /// Commits `changes` as they are, and puts `next` in force.
    pub async fn store(&self, mut next: Tenant, changes: Vec<Change>) -> Result<()> {
        let Self { control, tenant, .. } = self;
        let changes = control.space.stage(tenant.id, changes).await?;
        let turn = self.turn().await?;
        next.adopt_access(&turn.tenant);
        control.commit(tenant.id, changes, Committed::Tenant(Box::new(next))).await
    }

    /// Takes the right to commit. It fails if this edit's lock has lapsed, and another node has changed the tenant
    /// since.
    pub async fn turn(&self) -> Result<Turn> {
        let turn = self.control.turn(&self.tenant).await?;
        if turn.tenant.is_behind() || !turn.tenant.has_resources_of(&self.tenant) {
            let cause = "another node has changed the tenant meanwhile; send this again";
            return Err(StorageError::Transient(cause.to_owned()).into());
        }
        Ok(turn)
    }
}
