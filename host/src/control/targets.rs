//! Saving and deleting targets. The target's server is not contacted, and may be down.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use futures_util::future::try_join_all;
use serde_json::Value;

use super::{
    AT_ONCE, Control, ControlError, Edit, Precondition, Result, Saved, edit::Charges, egress::check_egress, find,
    settings,
};
use crate::{
    api::{Invalid, Name, Sharing, TargetView, from_json, schema},
    catalog::{EVERY_TENANT, Resource, SavedTarget, Tenant},
    net::Egress,
    storage::Change,
    targets::{Common, Target, carry_over_secrets, patched},
};

const MAX_SETTINGS_BYTES: usize = 64 << 10;

/// `tenants` is a setting of a shared target, and an error for any other.
static READ_ONLY: LazyLock<Vec<String>> = LazyLock::new(|| {
    let sharing = schema::field_names::<Sharing>();
    schema::read_only_fields::<TargetView, Common>().into_iter().filter(|field| !sharing.contains(field)).collect()
});

impl Control {
    pub async fn put_target(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<TargetView>> {
        self.save_target(self.edit(tenant).await?, name, body, precondition).await
    }

    /// Changes only what a JSON merge patch names, down to a single header.
    pub async fn patch_target(
        &self,
        tenant: &Tenant,
        name: &Name,
        patch: Value,
        precondition: &Precondition,
    ) -> Result<Saved<TargetView>> {
        let edit = self.edit(tenant).await?;
        let saved = find::<SavedTarget>(&edit.tenant, name)?;
        let mut patch = settings(patch, name, &READ_ONLY)?;
        let tenants = patch.shift_remove("tenants").or_else(|| Some(serde_json::json!(saved.tenants.as_ref()?)));
        let mut body = patched(&saved.target, patch, edit.tenant.shared.policy.strict_secrets)?;
        body.extend(tenants.map(|tenants| ("tenants".to_owned(), tenants)));
        self.save_target(edit, name, body.into(), precondition).await
    }

    async fn save_target(
        &self,
        edit: Edit<'_>,
        name: &Name,
        mut body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<TargetView>> {
        let tenants = edit.tenant.is_operator().then(|| take_tenants(&mut body)).transpose()?;
        let existing = edit.before_put::<SavedTarget>(name, precondition)?;
        let saved = Arc::clone(&edit.tenant);
        let owned_name = name.clone();
        let target = self.host_work().run(edit.tenant.id, move || parse(&saved, &owned_name, body)).await?;
        check_beside_others(&edit.tenant, &target)?;
        match &tenants {
            Some(tenants) => check_grants(&target, tenants)?,
            None => check_allowed(&edit.tenant.egress(), &target).await?,
        }
        if existing.as_ref().is_some_and(|saved| saved.target.is_like(&target) && saved.tenants == tenants) {
            return edit.put::<SavedTarget>(name, Vec::new()).await;
        }
        let paused = existing.as_ref().is_some_and(|saved| saved.paused);
        let saved = SavedTarget { paused, tenants, ..SavedTarget::new(target) };
        let change = saved.seal(&edit.tenant, &self.keyring());
        let answer = edit.put::<SavedTarget>(name, vec![change]).await?;
        if saved.tenants.is_some() {
            self.audit_grants(&name.shared(), existing.as_deref(), &saved).await?;
        }
        Ok(answer)
    }

    /// A grant to every tenant is not written into thousands of logs, only into those of the tenants that use the target.
    async fn audit_grants(&self, name: &Name, old: Option<&SavedTarget>, new: &SavedTarget) -> Result<()> {
        let mut tenants = self.catalog.tenants(None, usize::MAX);
        tenants.retain(|tenant| {
            let has_changed = old.is_some_and(|old| old.is_granted_to(&tenant.name)) != new.is_granted_to(&tenant.name);
            let is_named =
                old.into_iter().chain([new]).flat_map(|saved| &saved.tenants).any(|all| all.contains(&*tenant.name));
            has_changed && (is_named || tenant.rules.values().any(|rule| rule.spec().target == *name))
        });
        let audit = async |tenant: Arc<Tenant>| {
            let action = if new.is_granted_to(&tenant.name) { "give" } else { "take" };
            self.audit_for(tenant.id, action, format!("target/{name}")).await
        };
        for some in tenants.chunks(AT_ONCE) {
            try_join_all(some.iter().cloned().map(audit)).await?;
        }
        Ok(())
    }

    /// A paused target still collects its backlog. Resuming also ends any wait for a retry. Returns the new snapshot.
    pub async fn pause_target(&self, tenant: &Tenant, name: &Name, paused: bool) -> Result<Arc<Tenant>> {
        let edit = self.edit_with(tenant, Charges::RateOnly).await?;
        find_target(&edit.tenant, name)?;
        let change = match edit.tenant.targets.get(name) {
            Some(own) => SavedTarget { paused, ..SavedTarget::clone(own) }.seal(&edit.tenant, &self.keyring()),
            None => Tenant::pause_grant(name, paused),
        };
        edit.commit(vec![change, self.audit_record(if paused { "pause" } else { "resume" }, format!("target/{name}"))])
            .await
    }

    /// What is left of its backlog becomes dead letters.
    pub async fn delete_target(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let leftovers = |_: &Tenant, _: Option<&SavedTarget>| vec![Change::ForgetLane(name.clone())];
        let edit = self.edit(tenant).await?;
        if let Some(alert) = edit.tenant.alert_through(name) {
            let message = format!("the target `{name}` is used by the alert `{alert}`; change or delete that first");
            return Err(ControlError::Conflict(message));
        }
        edit.delete(name, precondition, |rule, name| rule.target == *name, leftovers).await
    }

    /// Ends a deleted tenant's grants of shared targets, so that a new tenant of that name inherits none.
    pub(super) async fn revoke_grants(&self, operator: &Edit<'_>, tenant: &Name) -> Result<()> {
        let revoked = operator.tenant.targets.values().filter_map(|saved| {
            let mut saved = SavedTarget::clone(saved);
            saved.tenants.as_mut()?.remove(&**tenant).then(|| saved.seal(&operator.tenant, &self.keyring()))
        });
        operator.commit(revoked.collect()).await.map(drop)
    }
}

/// One of the tenant's own targets, or a shared one that it may use.
pub fn find_target<'a>(tenant: &'a Tenant, name: &str) -> Result<&'a Arc<Target>> {
    tenant.target(name).ok_or_else(|| {
        if let Some(broken) = tenant.broken.get(SavedTarget::KIND, name) {
            return ControlError::broken(broken);
        }
        // Only a tenant that has used a shared target may learn that it exists.
        if tenant.is_target_broken(name) && tenant.rules.values().any(|rule| *rule.spec().target == *name) {
            return ControlError::Conflict(format!("the target `{name}` is broken; the operator must save it again"));
        }
        ControlError::NotFound(match tenant.grants.get(name).map(|grant| grant.target()) {
            Some(Err(cause)) => format!("the target `{name}` cannot hold this tenant's name: {cause}"),
            _ => Invalid::unknown("target", name, tenant.targets.keys().chain(tenant.grants.keys())).message,
        })
    })
}

fn take_tenants(body: &mut Value) -> Result<BTreeSet<String>, Invalid> {
    let given = body.as_object_mut().and_then(|fields| fields.shift_remove_entry("tenants"));
    let Sharing { tenants } = from_json(Value::from_iter(given))?;
    Ok(tenants.0.into_iter().collect())
}

fn check_grants(target: &Target, tenants: &BTreeSet<String>) -> Result<(), Invalid> {
    for tenant in tenants.iter().filter(|tenant| *tenant != EVERY_TENANT) {
        let tenant: Name = tenant.parse().map_err(|error: Invalid| error.under("tenants"))?;
        Target::parse_shared(&tenant, target.name.shared(), target.given().clone())?;
    }
    if tenants.len() > 1 || tenants.contains(EVERY_TENANT) { target.check_separates_tenants() } else { Ok(()) }
}

pub(super) fn check_beside_others(tenant: &Tenant, target: &Target) -> Result<()> {
    let others = || tenant.targets.values().map(|saved| &*saved.target).filter(|other| other.name != target.name);
    let arn = target.arn("");
    if let Some(twin) = others().find(|other| other.arn("") == arn) {
        return Err(ControlError::Conflict(format!("the target `{}` has the same ARN; change `arn_id`", twin.name)));
    }
    let total: u64 = others().chain([target]).map(|target| target.pace().concurrency as u64).sum();
    if total > tenant.limits.connections {
        let limit = tenant.limits.connections;
        let message = format!("the targets' `concurrency` adds up to {total}, and the limit `connections` is {limit}");
        return Err(ControlError::Conflict(message));
    }
    Ok(())
}

/// The target that `body` describes, with the secrets that it leaves out taken from the saved one.
pub(super) fn parse(tenant: &Tenant, name: &Name, body: Value) -> Result<Target, Invalid> {
    if body.to_string().len() > MAX_SETTINGS_BYTES {
        return Err(Invalid::whole(format!("a target's settings take at most {MAX_SETTINGS_BYTES} bytes")));
    }
    let mut given = settings(body, name, &READ_ONLY)?;
    if let Some(saved) = tenant.target(name) {
        carry_over_secrets(&mut given, saved, tenant.shared.policy.strict_secrets)?;
    }
    Target::parse(&tenant.name, name.clone(), given)
}

pub(super) async fn check_allowed(egress: &Egress, target: &Target) -> Result<(), Invalid> {
    target.check_trust(egress)?;
    try_join_all(target.endpoints().into_iter().map(|(field, endpoint)| check_egress(egress, endpoint, field)))
        .await
        .map(drop)
}
