//! The entries of the audit log, and what they say about a change.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Map, Value, json};

use super::{Control, Result};
use crate::{
    api::{AuditRecord, FilterSpec, RuleSpec, TenantSpec},
    catalog::{Alert, Key, Resource, SavedModule, SavedTarget, Source, Tenant},
    id::TenantId,
    printable::printable,
    rule::Rule,
    storage::Change,
};

const VALUE_BYTES: usize = 120;
const DETAIL_BYTES: usize = 600;

impl Control {
    pub(super) fn audit_record(&self, action: &str, resource: String) -> Change {
        self.detailed_record(action, resource, None)
    }

    fn detailed_record(&self, action: &str, resource: String, detail: Option<String>) -> Change {
        Change::Audit(AuditRecord {
            actor: self.actor.to_string(),
            actor_name: self.actor_name.as_ref().map(ToString::to_string),
            action: action.to_owned(),
            resource,
            detail: detail.map(|detail| printable(&detail, DETAIL_BYTES)),
        })
    }

    /// Writes to the audit log what is about to be done outside the catalog.
    pub async fn audit(&self, tenant: &Tenant, action: &str, resource: String, detail: Option<String>) -> Result<()> {
        tenant.count_writes(1)?;
        // With the lock, this write holds no connection while a large change commits, and cannot come after its key's
        // revocation.
        let _turn = tenant.quotas.write.lock().await;
        self.sync.catch_up(Duration::ZERO).await?;
        self.check_caller()?;
        self.save(tenant.id, vec![self.detailed_record(action, resource, detail)]).await
    }

    /// Tells a tenant what the operator has given it or taken away. The caller must not hold the operator's lock.
    pub(super) async fn audit_for(&self, tenant: TenantId, action: &str, resource: String) -> Result<()> {
        let Some(tenant) = self.catalog.by_id(tenant) else { return Ok(()) };
        let _turn = tenant.quotas.write.lock().await;
        self.save(tenant.id, vec![self.audit_record(action, resource)]).await
    }

    /// Unless the changes say for themselves what was done, each document gets an entry.
    pub(super) fn audited(&self, before: &Tenant, after: &Tenant, mut changes: Vec<Change>) -> Vec<Change> {
        if !changes.iter().any(|change| matches!(change, Change::Audit(_))) {
            let records = changes.iter().filter_map(|change| {
                let (action, kind, name) = match change {
                    Change::Put(document) => ("put", document.kind.as_str(), &document.name),
                    Change::Delete { kind, name } => ("delete", *kind, name),
                    _ => return None,
                };
                Some(self.detailed_record(action, format!("{kind}/{name}"), detail(kind, name, before, after)))
            });
            changes.extend(records.collect::<Vec<_>>());
        }
        changes
    }
}

/// Says what has changed in a document. It quotes only what a GET shows to the tenant, and of the rest says only that
/// it differs.
fn detail(kind: &str, name: &str, before: &Tenant, after: &Tenant) -> Option<String> {
    let changed = match kind {
        "tenant" => of_tenant(&before.spec, &after.spec),
        Key::KIND => {
            let spec = &after.keys.get(name).or(before.keys.get(name))?.spec;
            let name = spec.name.iter().map(|name| format!("name {name}"));
            name.chain([format!("role {}", spec.role)])
                .chain(spec.expires_at.map(|at| format!("expires at {at}")))
                .collect()
        }
        SavedModule::KIND => vec![format!("version {}", after.modules.get(name)?.newest().version)],
        Rule::KIND => of_resource(name, before, after, |old: &Rule, new| of_rule(old.spec(), new.spec()))?,
        SavedTarget::KIND => of_resource(name, before, after, of_target)?,
        Source::KIND => of_resource(name, before, after, of_source)?,
        Alert::KIND => of_resource(name, before, after, of_views::<Alert>)?,
        _ => return None,
    };
    (!changed.is_empty()).then(|| changed.join("; "))
}

fn of_resource<R: Resource>(
    name: &str,
    before: &Tenant,
    after: &Tenant,
    compare: impl Fn(&R, &R) -> Vec<String>,
) -> Option<Vec<String>> {
    let new = R::by_name(after).get(name)?;
    Some(R::by_name(before).get(name).map_or_else(|| vec!["created".to_owned()], |old| compare(old, new)))
}

fn of_views<R: Resource>(old: &R, new: &R) -> Vec<String> {
    differences("", &json!(old.view("")), &json!(new.view("")))
}

fn of_tenant(old: &TenantSpec, new: &TenantSpec) -> Vec<String> {
    let [old_rest, new_rest] = [old, new].map(|spec| json!(TenantSpec { filters: Vec::new(), ..spec.clone() }));
    let mut changed = differences("", &old_rest, &new_rest);
    changed.extend(of_filters(&old.filters, &new.filters));
    changed
}

fn of_rule(old: &RuleSpec, new: &RuleSpec) -> Vec<String> {
    let [old_rest, new_rest] = [old, new].map(|spec| json!(RuleSpec { filters: Vec::new(), ..spec.clone() }));
    let mut changed = differences("", &old_rest, &new_rest);
    changed.extend(of_filters(&old.filters, &new.filters));
    changed
}

/// Params may hold a secret, so they are only compared.
fn of_filters(old: &[FilterSpec], new: &[FilterSpec]) -> Vec<String> {
    let modules =
        |filters: &[FilterSpec]| json!({"filters": Vec::from_iter(filters.iter().map(|filter| &filter.module))});
    let changed = differences("", &modules(old), &modules(new));
    if !changed.is_empty() {
        return changed;
    }
    let edited = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
    edited.map(|(index, _)| format!("filters[{index}] changed")).collect()
}

fn of_target(old: &SavedTarget, new: &SavedTarget) -> Vec<String> {
    let mut changed = of_views(old, new);
    changed.extend(new.target.secrets_unlike(&old.target).map(|path| format!("{path} changed")));
    changed
}

fn of_source(old: &Source, new: &Source) -> Vec<String> {
    let mut changed = of_views(old, new);
    if changed.is_empty() && !old.is_like(new) {
        changed.push("a secret changed".to_owned());
    }
    changed
}

/// One text for each field whose value differs, such as `limits.rules: unset → 50`.
fn differences(path: &str, old: &Value, new: &Value) -> Vec<String> {
    if old == new || path == "saved_at" || path == "store.saved_at" {
        return Vec::new();
    }
    if !old.is_object() && !new.is_object() {
        return vec![format!("{path}: {} → {}", shown(old), shown(new))];
    }
    let fields = BTreeSet::from_iter([old, new].into_iter().filter_map(Value::as_object).flat_map(Map::keys));
    let dot = if path.is_empty() { "" } else { "." };
    let of_field = |field: &String| match (old.get(field), new.get(field)) {
        // A limit that is `null` is lifted, and one that is left out has its default.
        (None, Some(Value::Null)) => vec![format!("{path}{dot}{field}: unset → none")],
        (Some(Value::Null), None) => vec![format!("{path}{dot}{field}: none → unset")],
        _ => differences(&format!("{path}{dot}{field}"), &old[field], &new[field]),
    };
    fields.into_iter().flat_map(of_field).collect()
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "unset".to_owned(),
        Value::String(text) => printable(text, VALUE_BYTES),
        other => printable(&other.to_string(), VALUE_BYTES),
    }
}
