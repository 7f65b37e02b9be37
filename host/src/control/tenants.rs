//! Making, changing and deleting tenants.

use std::sync::{Arc, LazyLock};

use futures_util::future::try_join_all;
use serde_json::Value;

use super::{
    AT_ONCE, Control, ControlError, Precondition, Result, Saved,
    filters::{keep_on_jaq, pin_without_rule, programs_on_jaq},
    random_id, settings,
};
use crate::{
    api::{Invalid, Name, SavedTenant, TenantSpec, from_json, schema},
    catalog::{Broken, Committed, Tenant},
    event::Event,
    id::TenantId,
    pipeline::{DraftModules, Withheld},
    rule::{Code, Pinned},
    storage::Change,
};

/// The operator's own tenant, made at the first start.
pub const DEFAULT_TENANT: &str = "default";
/// Stands for a tenant that is being made, which has no lock of its own yet.
const NEW_TENANT: TenantId = TenantId(-1);
const MAX_FILTERS: usize = 16;

static READ_ONLY: LazyLock<Vec<String>> = LazyLock::new(schema::read_only_fields::<SavedTenant, TenantSpec>);

const SAMPLE_RECORD: &str = r#"{"eventVersion":"2.0","eventSource":"minio:s3","awsRegion":"",
    "eventTime":"2030-01-01T09:00:00.000Z","eventName":"s3:ObjectCreated:Put","userIdentity":{"principalId":"user"},
    "requestParameters":{"principalId":"user","region":"","sourceIPAddress":"192.0.2.1"},"responseElements":{},
    "s3":{"s3SchemaVersion":"1.0","configurationId":"Config",
        "bucket":{"name":"photos","ownerIdentity":{"principalId":"user"},"arn":"arn:aws:s3:::photos"},
        "object":{"key":"cat.jpg","size":1024,"eTag":"0","contentType":"image/jpeg","userMetadata":{},"sequencer":"1"}},
    "source":{"host":"192.0.2.1","port":"","userAgent":"sample"}}"#;

/// The body of a request that saves a tenant.
pub enum Update {
    Replace(Value),
    /// A JSON merge patch.
    Patch(Value),
}

impl Update {
    fn apply(self, tenant: &Tenant) -> Result<TenantSpec> {
        let fields = |body| settings(body, &tenant.name, &READ_ONLY).map(Value::Object);
        Ok(from_json(match (self, tenant.broken_settings()) {
            (Self::Replace(body), _) => fields(body)?,
            // A patch over the defaults would drop the operator's filters without a word.
            (Self::Patch(_), Some(broken)) => return Err(ControlError::broken(broken)),
            (Self::Patch(patch), None) => {
                let mut merged = serde_json::json!(tenant.spec);
                json_patch::merge(&mut merged, &fields(patch)?);
                merged
            }
        })?)
    }
}

impl Control {
    pub async fn put_tenant(
        &self,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<SavedTenant>> {
        self.save_tenant(name, Update::Replace(body), precondition, false).await
    }

    /// With `check` it stores nothing.
    pub async fn save_tenant(
        &self,
        name: &Name,
        update: Update,
        precondition: &Precondition,
        check: bool,
    ) -> Result<Saved<SavedTenant>> {
        let here = self.new_tenants.lock().await;
        let is_new = self.catalog.tenant(name).is_none();
        let making = (if is_new { Some(self.exclude_other_nodes(NEW_TENANT).await?) } else { None }, here);
        match self.catalog.tenant(name) {
            Some(existing) => {
                drop(making);
                let turn = self.turn(&existing).await?;
                let spec = update.apply(&turn.tenant)?;
                precondition.check(|| Some(turn.tenant.view()))?;
                self.set_settings(&turn.tenant, spec, check).await
            }
            None if matches!(update, Update::Patch(_)) => Err(ControlError::no_tenant(name)),
            None => {
                let blank = self.catalog.blank(TenantId(random_id()), name.clone());
                let spec = update.apply(&blank)?;
                precondition.check_absent()?;
                self.check_caller()?;
                Ok(Saved { created: !check, ..self.set_settings(&blank, spec, check).await? })
            }
        }
    }

    async fn set_settings(&self, tenant: &Tenant, spec: TenantSpec, check: bool) -> Result<Saved<SavedTenant>> {
        let changes = self.tenant_changes(tenant, spec).await?;
        let mut next = tenant.after(&changes, &self.keyring())?;
        let view = next.view();
        let removed = next.spec.lacks_of(&tenant.spec);
        let mut warnings = Vec::new();
        if next.spec.filters != tenant.spec.filters {
            // The trial runs in the operator's share, as the filters' set-up does.
            next.id = TenantId::OPERATOR;
            warnings.extend(self.try_operator_filters(&next).await?);
        }
        if !check {
            self.change_access(tenant, changes).await?;
        }
        Ok(Saved::new(false, view).map(|tenant| SavedTenant { tenant, removed, warnings }))
    }

    /// Returns a warning if the operator's filters fail on an ordinary event.
    async fn try_operator_filters(&self, tenant: &Tenant) -> Result<Option<String>> {
        let event = Event::from_record(SAMPLE_RECORD)?;
        Ok(match self.pipeline.apply_operator_filters(tenant, vec![event]).await?.pop() {
            Some(Err(Withheld::Failed(fault))) => Some(format!(
                "the filters fail on a sample event, and each event that they fail on becomes a dead letter: {fault}"
            )),
            _ => None,
        })
    }

    /// The changes that give a tenant these settings, once its filters have taken their params under its new limits.
    async fn tenant_changes(&self, tenant: &Tenant, mut spec: TenantSpec) -> Result<Vec<Change>> {
        let mut next = tenant.clone();
        next.limits =
            spec.limits_in_force(&tenant.shared.policy.default_limits).map_err(|error| error.under("limits"))?;
        if spec.filters.len() > MAX_FILTERS {
            return Err(Invalid::new("filters", format!("takes at most {MAX_FILTERS}")).into());
        }
        let mut operator_filters = pin_without_rule(&next, &mut spec.filters)?;
        let on_jaq = programs_on_jaq(tenant.operator_filters.iter().map(Pinned::step));
        operator_filters.iter_mut().for_each(|Pinned { spec, code }| keep_on_jaq(spec, code, &on_jaq));
        if let Some(index) = operator_filters.iter().position(|filter| matches!(filter.code, Code::Module(_))) {
            let message = "must be `builtin:` or `shared:`, since a tenant's own modules are under its control";
            return Err(Invalid::new(format!("filters[{index}].module"), message).into());
        }
        if spec.filters != tenant.spec.filters || next.limits != tenant.limits {
            // The set-up runs in the operator's share, where it does not wait behind the tenant's own filters.
            next.id = TenantId::OPERATOR;
            let ready = self
                .configure(&next, operator_filters.iter().map(Pinned::step).collect(), &DraftModules::new())
                .await?;
            ready.only_jaq.into_iter().for_each(|index| operator_filters[index].code = Code::jq_on_jaq());
        }
        let name = &tenant.name;
        let mut changes =
            vec![Change::PutTenant(name.clone(), Box::new(next.limits)), Tenant::put(name, spec, operator_filters)];
        changes.extend(tenant.misnamed_settings().map(Broken::delete));
        Ok(changes)
    }

    /// Takes its keys, resources, claims, grants, backlog, journal and dead letters with it. Its usage and audit log stay.
    pub async fn delete_tenant(&self, tenant: &Tenant, precondition: &Precondition) -> Result<()> {
        if *tenant.name == *DEFAULT_TENANT {
            return Err(ControlError::Conflict(format!(
                "the tenant `{DEFAULT_TENANT}` is the operator's own, and stays"
            )));
        }
        let turn = self.turn(tenant).await?;
        precondition.check(|| Some(turn.tenant.view()))?;
        // Whoever holds both locks takes the tenant's first.
        let operator = self.edit(&self.catalog.operator()).await?;
        let claims: Vec<_> = self.catalog.claims.read().owned_by(tenant.id).cloned().collect();
        self.release(&operator, &claims).await?;
        self.revoke_grants(&operator, &tenant.name).await?;
        let changes = vec![self.audit_record("delete", format!("tenant/{}", tenant.name)), Change::DeleteTenant];
        self.commit(tenant.id, changes, Committed::Deleted(Arc::clone(&turn.tenant))).await
    }

    /// At each start: the storage learns of changed default limits, and the default tenant and the key for delivery ids
    /// are made if they are missing.
    pub async fn prepare(&self) -> Result<()> {
        let limits = Vec::from_iter(self.catalog.everyone().iter().map(|tenant| (tenant.id, tenant.limits)));
        let outdated = self.cluster.bounded_otherwise(&limits).await?;
        let tenants = Vec::from_iter(outdated.into_iter().filter_map(|id| self.catalog.by_id(id)));
        for some in tenants.chunks(AT_ONCE) {
            try_join_all(some.iter().map(|tenant| self.put_bounds(tenant))).await?;
        }
        if self.catalog.operator().put_id_key().is_some() {
            self.store_once_for_operator(Tenant::put_id_key).await?;
        }
        if self.catalog.tenant(DEFAULT_TENANT).is_none() {
            let trusted = serde_json::json!({"trusted": true});
            self.put_tenant(&DEFAULT_TENANT.parse()?, trusted, &Precondition::default()).await?;
        }
        Ok(())
    }

    async fn put_bounds(&self, tenant: &Tenant) -> Result<()> {
        let turn = match self.turn(tenant).await {
            // Another node has deleted it.
            Err(ControlError::NotFound(_)) => return Ok(()),
            turn => turn?,
        };
        // Its limits are unknown, and the defaults might trim its journal and dead letters.
        if turn.tenant.broken_settings().is_some() {
            return Ok(());
        }
        let bounds = Change::PutTenant(tenant.name.clone(), Box::new(turn.tenant.limits));
        Ok(self.storage.change(tenant.id, vec![bounds]).await?)
    }
}
