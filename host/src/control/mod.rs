//! Every write to the catalog, with its validation. A write is stored first and live when its call returns.
//!
//! These futures must run to their end: one that is dropped after its commit would leave the catalog behind the store.

mod credentials;
mod drafts;
mod error;
mod modules;
mod precondition;
mod rules;
mod targets;
mod tenants;

use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub use self::{
    drafts::Drafts,
    error::ControlError,
    precondition::{Precondition, etag},
    tenants::DEFAULT_TENANT,
};
use crate::{
    catalog::{Catalog, Keyring, Resource, Tenant, random},
    model::{Invalid, Name},
    pipeline::Pipeline,
    rule::Rule,
    store::Change,
};

pub type Result<T, E = ControlError> = std::result::Result<T, E>;

pub struct Control {
    catalog: Arc<Catalog>,
    pipeline: Pipeline,
    keyring: Keyring,
    region: String,
    /// Held while a tenant is made, which has no lock of its own yet.
    new_tenants: Mutex<()>,
}

/// The result of a write.
pub struct Saved {
    pub created: bool,
    /// What a GET would now answer.
    pub view: Value,
    /// Secrets that were made for it and can never be read again.
    pub shown_once: Vec<(&'static str, String)>,
}

/// The newest snapshot of a tenant, with the right to replace it.
struct Edit<'a> {
    control: &'a Control,
    tenant: Arc<Tenant>,
    _lock: OwnedMutexGuard<()>,
}

impl Control {
    pub fn new(catalog: Arc<Catalog>, pipeline: Pipeline, keyring: Keyring, region: String) -> Self {
        Self { catalog, pipeline, keyring, region, new_tenants: Mutex::default() }
    }

    async fn edit(&self, tenant: &Tenant) -> Result<Edit<'_>> {
        let lock = Arc::clone(&tenant.gates.write).lock_owned().await;
        let newest = self.catalog.by_id(tenant.id).ok_or_else(|| ControlError::no_tenant(&tenant.name))?;
        Ok(Edit { control: self, tenant: newest, _lock: lock })
    }

    async fn store_and_publish(&self, next: Tenant, changes: Vec<Change>) -> Result<Arc<Tenant>> {
        self.pipeline.store.change(next.id, changes).await?;
        let next = Arc::new(next);
        self.catalog.publish(Arc::clone(&next));
        Ok(next)
    }
}

impl Edit<'_> {
    /// The resource that a PUT would replace, if the precondition and the tenant's limit let it go ahead.
    fn before_put<R: Resource>(&self, name: &Name, precondition: &Precondition) -> Result<Option<Arc<R>>> {
        let (shelf, limit) = (R::shelf(&self.tenant), R::limit(&self.tenant));
        let existing = shelf.get(name).cloned();
        precondition.check(|| existing.as_ref().map(|resource| resource.view(&self.control.region)))?;
        if existing.is_none() && shelf.len() as u64 >= limit {
            return Err(ControlError::Conflict(format!("the limit `{}s` is {limit}; delete one first", R::KIND)));
        }
        Ok(existing)
    }

    /// Commits `changes`, which leave a resource `name` in place. No changes cost no commit.
    async fn put<R: Resource>(self, name: &Name, changes: Vec<Change>) -> Result<Saved> {
        let created = !R::shelf(&self.tenant).contains_key(name);
        let tenant = if changes.is_empty() { Arc::clone(&self.tenant) } else { self.commit(changes).await? };
        Ok(Saved { created, view: find::<R>(&tenant, name)?.view(&self.control.region), shown_once: Vec::new() })
    }

    /// Deletes a resource unless a rule `uses` it, along with what `leftovers` names.
    async fn delete<R: Resource>(
        self,
        name: &Name,
        precondition: &Precondition,
        uses: impl Fn(&Rule) -> bool,
        leftovers: impl FnOnce(&Tenant, &R) -> Vec<Change>,
    ) -> Result<()> {
        let resource = find::<R>(&self.tenant, name)?;
        precondition.check(|| Some(resource.view(&self.control.region)))?;
        let users: Vec<_> = self
            .tenant
            .rules
            .values()
            .filter(|rule| uses(rule))
            .map(|rule| format!("`{}`", rule.name()))
            .take(10)
            .collect();
        if !users.is_empty() {
            let message = format!(
                "the {} `{name}` is used by the rule {}; change or delete that first",
                R::KIND,
                users.join(", ")
            );
            return Err(ControlError::Conflict(message));
        }
        let mut changes = leftovers(&self.tenant, resource);
        changes.push(Change::Delete { kind: R::KIND, name: name.clone() });
        self.commit(changes).await.map(drop)
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<Arc<Tenant>> {
        // Built before the commit, so that nothing is stored that a restart could not load.
        let next = self.tenant.after(&changes, &self.control.keyring)?;
        self.control.store_and_publish(next, changes).await
    }
}

pub fn find<'a, R: Resource>(tenant: &'a Tenant, name: &str) -> Result<&'a Arc<R>> {
    let shelf = R::shelf(tenant);
    shelf.get(name).ok_or_else(|| ControlError::NotFound(Invalid::unknown(R::KIND, name, shelf.keys()).message))
}

/// The body of a PUT without what only a GET shows, so that an answer can be sent back as it is.
fn settings(body: Value, name: &Name, shown_only: &[&str]) -> Result<Map<String, Value>, Invalid> {
    let Value::Object(mut fields) = body else { return Err(Invalid::whole("expected a JSON object")) };
    if fields.shift_remove("name").is_some_and(|given| given != **name) {
        return Err(Invalid::new(
            "name",
            format!("differs from the name being saved, `{name}`; leave it out to make a copy"),
        ));
    }
    fields.retain(|field, _| !shown_only.contains(&field.as_str()));
    Ok(fields)
}

/// An id that needs no counter, and so no coordination.
fn random_id() -> i64 {
    i64::from_le_bytes(random()) & i64::MAX
}
