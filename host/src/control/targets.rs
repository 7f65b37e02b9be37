//! Saving and deleting targets. The target's server is not contacted, and may be down.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;

use super::{Control, Precondition, Result, Saved, find, settings};
use crate::{
    catalog::{Resource, SavedTarget, Tenant},
    model::{Invalid, Name},
    net::{DialError, Egress},
    rule::Rule,
    store::Change,
    target::{Target, carry_over_secrets},
};

const MAX_SETTINGS_BYTES: usize = 64 << 10;
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

impl Control {
    pub async fn put_target(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved> {
        let edit = self.edit(tenant).await?;
        let existing = edit.before_put::<SavedTarget>(name, precondition)?;
        let target = parse(&edit.tenant, name, body)?;
        check_egress(&edit.tenant.egress(), &target).await?;
        if existing.as_ref().is_some_and(|saved| saved.target.is_like(&target)) {
            return edit.put::<SavedTarget>(name, Vec::new()).await;
        }
        let paused = existing.is_some_and(|saved| saved.paused);
        let change = SavedTarget { target: Arc::new(target), saved_at: Timestamp::now(), paused }
            .seal(&edit.tenant, &self.keyring);
        edit.put::<SavedTarget>(name, vec![change]).await
    }

    /// A paused target still collects its backlog. Resuming also ends any wait for a retry. Returns the new snapshot.
    pub async fn pause_target(&self, tenant: &Tenant, name: &Name, paused: bool) -> Result<Arc<Tenant>> {
        let edit = self.edit(tenant).await?;
        let SavedTarget { target, saved_at, .. } = &**find::<SavedTarget>(&edit.tenant, name)?;
        let saved = SavedTarget { target: Arc::clone(target), saved_at: *saved_at, paused };
        edit.commit(vec![saved.seal(&edit.tenant, &self.keyring)]).await
    }

    /// What is left of its backlog becomes dead letters.
    pub async fn delete_target(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let uses = |rule: &Rule| rule.spec().target == *name;
        self.edit(tenant)
            .await?
            .delete::<SavedTarget>(name, precondition, uses, |_, _| vec![Change::ForgetLane(name.clone())])
            .await
    }
}

/// The target that `body` describes, with the secrets that it leaves out taken from the saved one.
pub(super) fn parse(tenant: &Tenant, name: &Name, body: Value) -> Result<Target, Invalid> {
    if body.to_string().len() > MAX_SETTINGS_BYTES {
        return Err(Invalid::whole(format!("a target's settings take at most {MAX_SETTINGS_BYTES} bytes")));
    }
    let mut given = settings(body, name, SavedTarget::SHOWN_ONLY)?;
    if let Some(saved) = tenant.target(name) {
        carry_over_secrets(&mut given, saved)?;
    }
    Target::parse(&tenant.name, name.clone(), given)
}

/// Only a courtesy, since every connection is checked again. A name that does not resolve yet is let through.
async fn check_egress(egress: &Egress, target: &Target) -> Result<(), Invalid> {
    target.check_trust(egress)?;
    if *egress != Egress::Anywhere
        && let Ok(Err(refused @ DialError::Refused { .. })) =
            tokio::time::timeout(LOOKUP_TIMEOUT, egress.resolve(target.endpoint())).await
    {
        return Err(Invalid::new("url", refused.to_string()));
    }
    Ok(())
}
