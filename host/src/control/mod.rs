//! Every write to the catalog, with its validation. A write is stored first and live when its call returns.
//!
//! These futures must run to their end: one that is dropped after its commit would leave the catalog behind the storage.

mod access;
mod alerts;
pub mod apply;
mod audit;
mod claims;
mod drafts;
mod edit;
mod egress;
mod error;
mod filter_secrets;
mod filters;
mod keys;
mod limits;
mod modules;
mod notifications;
mod precondition;
mod rules;
mod secrets;
mod sources;
mod targets;
mod tenants;

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use self::edit::Edit;
pub use self::{
    drafts::Drafts,
    error::ControlError,
    filters::pinned_versions,
    precondition::{Precondition, etag},
    targets::find_target,
    tenants::{DEFAULT_TENANT, Update},
};
pub use crate::catalog::SavedSecrets;
use crate::{
    api::{AuditRecord, Invalid, Name},
    budget::Scheduler,
    catalog::{Catalog, CatalogSync, Committed, Key, Keyring, Resource, SharedKeyring, Tenant, random},
    id::TenantId,
    pipeline::Pipeline,
    rule::Rule,
    sandbox::Sandbox,
    storage::{CatalogStore, Change, Cluster, Space},
};

pub type Result<T, E = ControlError> = std::result::Result<T, E>;

/// The actor of what the server does by itself.
const SERVER: &str = "server";
/// When something is done for every tenant, this many are done at once, so that they share a commit.
const AT_ONCE: usize = 128;

/// What [`Control`] works with.
pub struct ControlParts {
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub storage: Arc<dyn CatalogStore>,
    pub space: Arc<dyn Space>,
    pub cluster: Arc<dyn Cluster>,
    pub sandbox: Arc<Sandbox>,
    pub pipeline: Pipeline,
    pub keyring: SharedKeyring,
    pub region: Arc<str>,
}

#[derive(Clone)]
pub struct Control {
    catalog: Arc<Catalog>,
    sync: Arc<dyn CatalogSync>,
    storage: Arc<dyn CatalogStore>,
    space: Arc<dyn Space>,
    cluster: Arc<dyn Cluster>,
    sandbox: Arc<Sandbox>,
    pipeline: Pipeline,
    keyring: SharedKeyring,
    region: Arc<str>,
    /// Held while a tenant is made, which has no lock of its own yet.
    new_tenants: Arc<Mutex<()>>,
    /// Whom the audit log names.
    actor: Arc<str>,
    actor_name: Option<Name>,
    /// The key in whose name it writes, and that key's tenant.
    key: Option<(TenantId, Name)>,
}

/// The result of a write.
pub struct Saved<T> {
    pub created: bool,
    /// The entity tag that a GET would now give.
    pub etag: String,
    pub answer: T,
}

impl<T: Serialize> Saved<T> {
    /// `view` is what a GET would now answer.
    fn new(created: bool, view: T) -> Self {
        Self { created, etag: etag(&view), answer: view }
    }

    /// Adds the secrets that were made for this write, which no GET will show.
    fn map<U>(self, add_secrets: impl FnOnce(T) -> U) -> Saved<U> {
        Saved { created: self.created, etag: self.etag, answer: add_secrets(self.answer) }
    }
}

impl Control {
    pub fn new(parts: ControlParts) -> Self {
        let ControlParts { catalog, sync, storage, space, cluster, sandbox, pipeline, keyring, region } = parts;
        Self {
            catalog,
            sync,
            storage,
            space,
            key: None,
            cluster,
            sandbox,
            pipeline,
            keyring,
            region,
            new_tenants: Arc::default(),
            actor: SERVER.into(),
            actor_name: None,
        }
    }

    /// A copy that names `actor` in the audit log.
    #[must_use]
    pub fn by(&self, actor: &str) -> Self {
        Self { actor: actor.into(), key: None, actor_name: None, ..self.clone() }
    }

    /// A copy that writes in the name of a key. It writes nothing once that key has stopped working.
    #[must_use]
    pub fn with_key(&self, tenant: TenantId, key: &Key) -> Self {
        Self {
            key: Some((tenant, key.id.clone())),
            actor_name: key.spec.name.clone(),
            ..self.by(&format!("key/{}", key.id))
        }
    }

    fn host_work(&self) -> &Scheduler {
        &self.sandbox.budgets.host_work
    }

    fn keyring(&self) -> Arc<Keyring> {
        Arc::clone(&self.keyring.read())
    }

    /// Audit records also go to the server's log, which no tenant can push them out of.
    async fn save(&self, tenant: TenantId, mut changes: Vec<Change>) -> Result<()> {
        let deleted_rules = changes.iter().filter_map(|change| match change {
            Change::Delete { kind: Rule::KIND, name } => Some(Change::ForgetRule(name.clone())),
            _ => None,
        });
        changes.extend(deleted_rules.collect::<Vec<_>>());
        let audit_records = changes.iter().filter_map(|change| {
            if let Change::Audit(audit_record) = change { Some(audit_record.clone()) } else { None }
        });
        let audit_records: Vec<_> = audit_records.collect();
        let name = self.catalog.by_id(tenant).map(|tenant| tenant.name.clone());
        self.storage.change(tenant, changes).await?;
        for AuditRecord { actor, actor_name, action, resource, detail } in audit_records {
            tracing::info!(tenant = name.as_deref(), actor, actor_name, action, resource, detail, "audit");
        }
        Ok(())
    }

    /// Stores `changes`, and puts their `effect` in force.
    async fn commit(&self, tenant: TenantId, changes: Vec<Change>, effect: Committed) -> Result<()> {
        self.save(tenant, changes).await?;
        Ok(self.sync.publish(effect).await?)
    }
}

pub fn find<'a, R: Resource>(tenant: &'a Tenant, name: &str) -> Result<&'a Arc<R>> {
    let by_name = R::by_name(tenant);
    by_name.get(name).ok_or_else(|| match tenant.broken.get(R::KIND, name) {
        Some(broken) => ControlError::broken(broken),
        None => ControlError::NotFound(Invalid::unknown(R::KIND, name, by_name.keys()).message),
    })
}

/// The body of a PUT without what only a GET shows, so that an answer can be sent back as it is.
fn settings(body: Value, name: &Name, read_only: &[String]) -> Result<Map<String, Value>, Invalid> {
    let Value::Object(mut fields) = body else { return Err(Invalid::whole("expected a JSON object")) };
    if fields.shift_remove("name").is_some_and(|given| given != **name) {
        return Err(Invalid::new(
            "name",
            format!("differs from the name being saved, `{name}`; leave it out to make a copy"),
        ));
    }
    fields.retain(|field, _| !read_only.contains(field));
    Ok(fields)
}

/// An id above 0 that needs no counter, and so no coordination.
fn random_id() -> i64 {
    (i64::from_le_bytes(random()) & i64::MAX).max(1)
}
