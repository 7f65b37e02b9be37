//! Every write to the catalog, with its validation. A write is stored first and live when its call returns.
//!
//! These futures must run to their end: one that is dropped after its commit would leave the catalog behind the store.

pub mod apply;
mod claims;
mod drafts;
mod edit;
mod error;
mod filters;
mod keys;
mod modules;
mod notifications;
mod precondition;
mod reach;
mod rules;
mod secrets;
mod sources;
mod targets;
mod tenants;

use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use self::edit::Edit;
pub use self::{
    drafts::Drafts,
    error::ControlError,
    precondition::{Precondition, etag},
    targets::find_target,
    tenants::DEFAULT_TENANT,
};
use crate::{
    catalog::{Catalog, Follower, Keyring, Resource, Tenant, random},
    model::{Invalid, Name, TenantId},
    pipeline::Pipeline,
    store::{Change, Deed},
};

pub type Result<T, E = ControlError> = std::result::Result<T, E>;

/// The actor of what the server does by itself.
const SERVER: &str = "server";
/// When something is done for every tenant, so many share a commit.
const AT_ONCE: usize = 128;

#[derive(Clone)]
pub struct Control {
    catalog: Arc<Catalog>,
    pipeline: Pipeline,
    keyring: Arc<RwLock<Arc<Keyring>>>,
    pub follower: Arc<Follower>,
    region: Arc<str>,
    /// Held while a tenant is made, which has no lock of its own yet.
    new_tenants: Arc<Mutex<()>>,
    /// Whom the audit log names.
    actor: Arc<str>,
}

/// The result of a write.
pub struct Saved {
    pub created: bool,
    /// What a GET would now answer.
    pub view: Value,
    /// Secrets that were made for it and can never be read again.
    pub shown_once: Vec<(&'static str, String)>,
}

impl Control {
    pub fn new(catalog: Arc<Catalog>, pipeline: Pipeline, keyring: Keyring, region: &str) -> Self {
        let keyring = Arc::new(RwLock::new(Arc::new(keyring)));
        let follower = Arc::new(Follower::new(Arc::clone(&catalog), Arc::clone(&pipeline.store), Arc::clone(&keyring)));
        Self {
            catalog,
            pipeline,
            keyring,
            follower,
            region: region.into(),
            new_tenants: Arc::default(),
            actor: SERVER.into(),
        }
    }

    /// The same, with `actor` in the audit log.
    #[must_use]
    pub fn by(&self, actor: &str) -> Self {
        Self { actor: actor.into(), ..self.clone() }
    }

    fn keyring(&self) -> Arc<Keyring> {
        Arc::clone(&self.keyring.read())
    }

    fn deed(&self, action: &str, resource: String) -> Change {
        Change::Audit(Deed { actor: self.actor.to_string(), action: action.to_owned(), resource })
    }

    /// Writes to the audit log what is about to be done outside the catalog.
    pub async fn announce(&self, tenant: TenantId, action: &str, resource: String) -> Result<()> {
        self.store(tenant, vec![self.deed(action, resource)]).await
    }

    /// Deeds also go to the server's log, which no tenant can push them out of.
    async fn store(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()> {
        let deeds = changes
            .iter()
            .filter_map(|change| if let Change::Audit(deed) = change { Some(deed.clone()) } else { None });
        let (deeds, name): (Vec<_>, _) =
            (deeds.collect(), self.catalog.by_id(tenant).map(|tenant| tenant.name.clone()));
        self.pipeline.store.change(tenant, changes).await?;
        for Deed { actor, action, resource } in deeds {
            tracing::info!(tenant = name.as_deref(), actor, action, resource, "audit");
        }
        Ok(())
    }

    /// Stores `changes`, and says whether the caller must put them in force. In a cluster that has happened already, as
    /// it does on the other nodes.
    async fn enact(&self, tenant: TenantId, changes: Vec<Change>) -> Result<bool> {
        self.store(tenant, changes).await?;
        self.follower.catch_up().await?;
        Ok(!self.follower.is_active())
    }
}

pub fn find<'a, R: Resource>(tenant: &'a Tenant, name: &str) -> Result<&'a Arc<R>> {
    let shelf = R::shelf(tenant);
    shelf.get(name).ok_or_else(|| match tenant.broken.get(R::KIND, name) {
        Some(broken) => ControlError::broken(broken),
        None => ControlError::NotFound(Invalid::unknown(R::KIND, name, shelf.keys()).message),
    })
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

/// An id above 0 that needs no counter, and so no coordination.
fn random_id() -> i64 {
    (i64::from_le_bytes(random()) & i64::MAX).max(1)
}
