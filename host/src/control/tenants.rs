//! Making, changing and deleting tenants.

use futures_util::future::try_join_all;
use serde_json::Value;

use super::{AT_ONCE, Control, ControlError, Precondition, Result, Saved, filters::pin_apart, random_id, settings};
use crate::{
    catalog::Tenant,
    model::{Invalid, Name, TenantId, TenantSpec, from_json},
    pipeline::DraftModules,
    rule::{Code, Pinned},
    store::Change,
};

/// The operator's own tenant, made at the first start.
pub const DEFAULT_TENANT: &str = "default";
const MAX_FILTERS: usize = 16;

impl Control {
    pub async fn put_tenant(&self, name: &Name, body: Value, precondition: &Precondition) -> Result<Saved> {
        let spec: TenantSpec = from_json(settings(body, name, &["limits_in_force"])?.into())?;
        let making = self.new_tenants.lock().await;
        let (created, tenant) = match self.catalog.tenant(name) {
            Some(existing) => {
                drop(making);
                let edit = self.edit(&existing).await?;
                precondition.check(|| Some(edit.tenant.view()))?;
                (false, edit.commit(self.settle_tenant(&edit.tenant, spec).await?).await?)
            }
            None => {
                precondition.check(|| None)?;
                let blank = self.catalog.blank(TenantId(random_id()), name.clone());
                let changes = self.settle_tenant(&blank, spec).await?;
                let first = blank.after(&changes, &self.keyring())?;
                self.store(first.id, changes).await?;
                (true, self.catalog.publish(first))
            }
        };
        Ok(Saved { created, view: tenant.view(), shown_once: Vec::new() })
    }

    /// The changes that give a tenant these settings, once its filters have taken their params under its new limits.
    async fn settle_tenant(&self, tenant: &Tenant, mut spec: TenantSpec) -> Result<Vec<Change>> {
        let mut next = tenant.clone();
        next.limits = spec.limits.over(&tenant.commons.default_limits).map_err(|error| error.under("limits"))?;
        if spec.filters.len() > MAX_FILTERS {
            return Err(Invalid::new("filters", format!("takes at most {MAX_FILTERS}")).into());
        }
        let screen = pin_apart(&next, &mut spec.filters)?;
        if let Some(index) = screen.iter().position(|filter| matches!(filter.code, Code::Module(_))) {
            let message = "must be `builtin:` or `shared:`, since a tenant's own modules are under its control";
            return Err(Invalid::new(format!("filters[{index}].module"), message).into());
        }
        self.configure(&next, screen.iter().map(Pinned::step).collect(), &DraftModules::new()).await?;
        let name = &tenant.name;
        Ok(vec![
            Change::PutTenant(name.clone(), Box::new(next.limits)),
            Tenant::put(name, spec, screen),
            self.deed("put", format!("tenant/{name}")),
        ])
    }

    /// Takes its keys, resources, claims, grants, backlog, journal and dead letters with it. Its usage and audit log stay.
    pub async fn delete_tenant(&self, tenant: &Tenant, precondition: &Precondition) -> Result<()> {
        if *tenant.name == *DEFAULT_TENANT {
            return Err(ControlError::Conflict(format!(
                "the tenant `{DEFAULT_TENANT}` is the operator's own, and stays"
            )));
        }
        let edit = self.edit(tenant).await?;
        precondition.check(|| Some(edit.tenant.view()))?;
        // Whoever holds both locks takes the tenant's first.
        let operator = self.edit(&self.catalog.operator()).await?;
        let claims: Vec<_> = self.catalog.claims.read().owned_by(tenant.id).cloned().collect();
        self.release(&operator, &claims).await?;
        self.revoke_grants(&operator, &tenant.name).await?;
        self.store(tenant.id, vec![self.deed("delete", format!("tenant/{}", tenant.name)), Change::DeleteTenant])
            .await?;
        self.catalog.remove(tenant);
        Ok(())
    }

    /// At each start: the store learns of changed default limits, and the default tenant is made if it is missing.
    pub async fn prepare(&self) -> Result<()> {
        for tenants in self.catalog.everyone().chunks(AT_ONCE) {
            let bounds = |tenant: &Tenant| vec![Change::PutTenant(tenant.name.clone(), Box::new(tenant.limits))];
            try_join_all(tenants.iter().map(|tenant| self.pipeline.store.change(tenant.id, bounds(tenant)))).await?;
        }
        if self.catalog.tenant(DEFAULT_TENANT).is_none() {
            let trusted = serde_json::json!({"trusted": true});
            self.put_tenant(&DEFAULT_TENANT.parse()?, trusted, &Precondition::default()).await?;
        }
        Ok(())
    }
}
