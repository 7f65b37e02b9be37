//! A tenant's rules, targets and modules in the form that `apply` takes, without defaults and without secrets.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::{
    api::{ExportedTarget, JsonText, KeptModule, RuleSet, RuleSpec, TargetView, fields_of},
    catalog::{Resource, SavedModule, SavedTarget, Tenant},
    control::{ControlError, Result, filters::pinned_versions},
    rule::Rule,
    targets::Target,
};

/// Fails if something would be left out, since the file that this replaces may hold its only sound copy.
pub fn export(tenant: &Tenant) -> Result<RuleSet> {
    let kinds = [SavedTarget::KIND, SavedModule::KIND, Rule::KIND];
    if let Some(broken) = kinds.into_iter().flat_map(|kind| tenant.broken.of_kind(kind)).next() {
        return Err(ControlError::broken(broken));
    }
    let targets = tenant.targets.iter().map(|(name, saved)| (name.clone(), target(&saved.target)));
    let rules = tenant
        .rules
        .iter()
        .map(|(name, saved)| (name.clone(), JsonText::from(&Value::from(rule(&unpinned(tenant, saved.spec()))))));
    let mut modules = IndexMap::new();
    for (name, module) in &tenant.modules {
        let pinned: Vec<_> =
            tenant.rules.values().flat_map(|rule| pinned_versions(&rule.spec().filters, name)).collect();
        for (age, kept) in module.versions.iter().enumerate() {
            if age == 0 || pinned.contains(&kept.version) {
                let label = if age == 0 { name.to_string() } else { format!("{name}@{}", kept.version) };
                modules.insert(label, KeptModule { sha256: kept.sha256, version: Some(kept.version) });
            }
        }
    }
    Ok(RuleSet { targets: targets.collect(), modules, rules: rules.collect() })
}

/// The spec without the version of each filter that runs the newest version of one of the tenant's own modules. When
/// the file is applied, such a filter follows the module in the file.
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

pub(super) fn rule(spec: &RuleSpec) -> Map<String, Value> {
    let plain = RuleSpec::parse(json!({"bucket": "*", "target": "none"})).map(|plain| json!(plain)).unwrap_or_default();
    let mut rule = fields_of(spec);
    rule.retain(|field, value| ["bucket", "target"].contains(&&**field) || plain[field] != *value);
    for filter in rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten() {
        filter.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != json!({})));
    }
    rule
}

pub(super) fn target(target: &Target) -> ExportedTarget {
    let TargetView { secrets, header_names, .. } = target.view("");
    let secrets = secrets.unwrap_or_default();
    let mut settings = target.given().clone();
    for path in &secrets {
        path.remove(&mut settings);
    }
    settings.retain(|_, value| !value.is_null() && *value != json!([]));
    ExportedTarget { settings, secrets, header_names: header_names.unwrap_or_default() }
}
