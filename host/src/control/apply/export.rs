//! A tenant's rules, targets and modules in the form that `apply` takes, without defaults and without secrets.

use serde_json::{Map, Value, json};

use crate::{
    catalog::{Resource, SavedModule, SavedTarget, Tenant},
    control::{ControlError, Result, filters::pinned_versions},
    rule::{Rule, RuleSpec},
    target::Target,
};

/// Fails if something would be left out, since the file that this replaces may hold its only sound copy.
pub fn export(tenant: &Tenant) -> Result<Value> {
    let kinds = [SavedTarget::KIND, SavedModule::KIND, Rule::KIND];
    if let Some(broken) = kinds.into_iter().flat_map(|kind| tenant.broken.of_kind(kind)).next() {
        return Err(ControlError::broken(broken));
    }
    let targets = tenant.targets.iter().map(|(name, saved)| (name.to_string(), target(&saved.target)));
    let rules = tenant.rules.iter().map(|(name, saved)| (name.to_string(), rule(&unpinned(tenant, saved.spec()))));
    let mut modules = Map::new();
    for (name, module) in &tenant.modules {
        let pinned: Vec<_> =
            tenant.rules.values().flat_map(|rule| pinned_versions(&rule.spec().filters, name)).collect();
        for (age, kept) in module.versions.iter().enumerate() {
            if age == 0 || pinned.contains(&kept.version) {
                let label = if age == 0 { name.to_string() } else { format!("{name}@{}", kept.version) };
                modules.insert(label, json!({"sha256": kept.sha256, "version": kept.version}));
            }
        }
    }
    Ok(json!({"targets": Map::from_iter(targets), "modules": modules, "rules": Map::from_iter(rules)}))
}

/// Without the version where that is the newest of the tenant's own module, so that the rule follows the file.
pub(super) fn unpinned(tenant: &Tenant, spec: &RuleSpec) -> RuleSpec {
    let mut spec = spec.clone();
    for filter in &mut spec.filters {
        if let Some((name, version)) = filter.module.split_once('@')
            && let Some(newest) = tenant.modules.get(name).and_then(|module| module.versions.first())
            && version.parse() == Ok(newest.version)
        {
            filter.module.truncate(name.len());
        }
    }
    spec
}

pub(super) fn rule(spec: &RuleSpec) -> Value {
    let plain = RuleSpec::parse(json!({"bucket": "*", "target": "none"})).map(|plain| json!(plain)).unwrap_or_default();
    let mut rule = json!(spec);
    if let Some(fields) = rule.as_object_mut() {
        fields.retain(|field, value| ["bucket", "target"].contains(&&**field) || plain[field] != *value);
    }
    for filter in rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten() {
        filter.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != json!({})));
    }
    rule
}

/// The settings as they were given. As in a GET, `secrets` and `header_names` stand for the secrets.
pub(super) fn target(target: &Target) -> Value {
    let (mut view, mut given) = (target.view(""), target.given().clone());
    for path in view["secrets"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        match path.split_once('.') {
            Some((parent, field)) => given[parent].as_object_mut().and_then(|parent| parent.shift_remove(field)),
            None => given.shift_remove(path),
        };
    }
    given.insert("secrets".to_owned(), view["secrets"].take());
    given.insert("header_names".to_owned(), view["header_names"].take());
    given.retain(|_, value| !value.is_null() && *value != json!([]));
    given.into()
}
