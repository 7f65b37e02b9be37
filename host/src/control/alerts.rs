//! Saving and deleting alerts.

use serde_json::Value;

use super::{Control, Precondition, Result, Saved, find_target, settings};
use crate::{
    api::{AlertSpec, AlertView, Invalid, MAX_AFTER_SECONDS, Name, from_json},
    catalog::{Alert, Resource, Tenant},
};

impl Control {
    pub async fn put_alert(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<AlertView>> {
        let spec: AlertSpec = from_json(settings(body, name, &[])?.into())?;
        if spec.when.is_empty() {
            return Err(Invalid::new("when", "must name at least one condition").into());
        }
        if spec.after_seconds > MAX_AFTER_SECONDS {
            return Err(Invalid::new("after_seconds", format!("must be at most {MAX_AFTER_SECONDS}")).into());
        }
        let edit = self.edit(tenant).await?;
        find_target(&edit.tenant, &spec.target).map_err(|error| Invalid::new("target", error.to_string()))?;
        let is_unchanged = edit.before_put::<Alert>(name, precondition)?.is_some_and(|saved| saved.spec == spec);
        let changes =
            if is_unchanged { Vec::new() } else { vec![Alert::put(name, &Alert { name: name.clone(), spec })] };
        edit.put::<Alert>(name, changes).await
    }

    /// If the alert is firing, no notice is sent that it is resolved.
    pub async fn delete_alert(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        self.edit(tenant).await?.delete::<Alert>(name, precondition, |_, _| false, |_, _| Vec::new()).await
    }
}
