//! Making, changing and deleting tenants.

use serde_json::Value;

use super::{Control, ControlError, Precondition, Result, Saved, random_id, settings};
use crate::{
    catalog::Tenant,
    model::{Invalid, Name, TenantId, TenantSpec, from_json},
    store::Change,
};

/// The operator's own tenant, made at the first start.
pub const DEFAULT_TENANT: &str = "default";

impl Control {
    pub async fn put_tenant(&self, name: &Name, body: Value, precondition: &Precondition) -> Result<Saved> {
        let spec: TenantSpec = from_json(settings(body, name, &["limits_in_force"])?.into())?;
        let limits = spec.limits.resolve().map_err(|error| error.under("limits"))?;
        if !spec.filters.is_empty() {
            return Err(Invalid::new("filters", "must be empty: filters can be set only on rules").into());
        }
        let changes = vec![Change::PutTenant(Box::new(limits)), Tenant::put(name, &spec)];

        let making = self.new_tenants.lock().await;
        let (created, tenant) = match self.catalog.tenant(name) {
            Some(existing) => {
                drop(making);
                let edit = self.edit(&existing).await?;
                precondition.check(|| Some(edit.tenant.view()))?;
                (false, edit.commit(changes).await?)
            }
            None => {
                precondition.check(|| None)?;
                let first = Tenant::load(TenantId(random_id()), &changes, &self.keyring)?;
                (true, self.store_and_publish(first, changes).await?)
            }
        };
        Ok(Saved { created, view: tenant.view(), shown_once: Vec::new() })
    }

    /// Takes its keys, resources, backlog, journal and dead letters with it.
    pub async fn delete_tenant(&self, tenant: &Tenant, precondition: &Precondition) -> Result<()> {
        if *tenant.name == *DEFAULT_TENANT {
            return Err(ControlError::Conflict(format!(
                "the tenant `{DEFAULT_TENANT}` is the operator's own, and stays"
            )));
        }
        let edit = self.edit(tenant).await?;
        precondition.check(|| Some(edit.tenant.view()))?;
        self.pipeline.store.change(tenant.id, vec![Change::DeleteTenant]).await?;
        self.catalog.remove(tenant);
        Ok(())
    }

    pub async fn ensure_default_tenant(&self) -> Result<()> {
        if self.catalog.tenant(DEFAULT_TENANT).is_none() {
            let trusted = serde_json::json!({"trusted": true});
            self.put_tenant(&DEFAULT_TENANT.parse()?, trusted, &Precondition::default()).await?;
        }
        Ok(())
    }
}
