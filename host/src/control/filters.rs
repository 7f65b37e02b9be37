//! Finds the code of each filter that a rule, a listener or the operator names, and runs the filter's set-up.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Control, ControlError, Result};
use crate::{
    api::{FilterSpec, Invalid, Name, SHARED},
    catalog::{Resource, SavedModule, Tenant},
    digest::Digest,
    pipeline::DraftModules,
    rule::{Code, Pinned, Step},
    sandbox::{Filter, builtin},
};

/// Filters whose set-up has accepted their params.
pub(super) struct Ready {
    pub filters: Vec<(Arc<str>, Filter)>,
    /// The indexes of the jq programs that only jaq compiles, and that run on it.
    pub only_jaq: Vec<usize>,
}

impl Control {
    /// Runs each filter's set-up, where it can refuse its params.
    pub(super) async fn configure(
        &self,
        tenant: &Tenant,
        steps: Vec<Step<'_>>,
        drafts: &DraftModules,
    ) -> Result<Ready> {
        self.set_up(tenant, steps, drafts, false).await
    }

    /// Like [`Self::configure`]. `keep` is for filters that are about to run.
    pub(super) async fn set_up(
        &self,
        tenant: &Tenant,
        steps: Vec<Step<'_>>,
        drafts: &DraftModules,
        keep: bool,
    ) -> Result<Ready> {
        let mut filters = self.pipeline.load(tenant, steps.clone(), drafts).await?;
        let mut only_jaq = Vec::new();
        for (index, ((module, filter), step)) in filters.iter_mut().zip(steps).enumerate() {
            let Err(fault) = self.sandbox.set_up(tenant.id, filter.clone(), keep).await? else { continue };
            if *step.code == Code::Jq
                && let Some((_, on_jaq)) =
                    self.pipeline.load(tenant, vec![Step { code: &Code::jq_on_jaq(), ..step }], drafts).await?.pop()
                && self.sandbox.set_up(tenant.id, on_jaq.clone(), keep).await?.is_ok()
            {
                *filter = on_jaq;
                only_jaq.push(index);
                continue;
            }
            let field = if fault.is_fail() { "params" } else { "module" };
            return Err(Invalid::new(format!("filters[{index}].{field}"), format!("filter `{module}`: {fault}")).into());
        }
        Ok(Ready { filters, only_jaq })
    }

    /// Pins and sets up the filters of a listener.
    pub async fn try_filters(&self, tenant: &Tenant, mut filters: Vec<FilterSpec>) -> Result<Vec<(Arc<str>, Filter)>> {
        let pinned = pin_without_rule(tenant, &mut filters)?;
        Ok(self.configure(tenant, pinned.iter().map(Pinned::step).collect(), &DraftModules::new()).await?.filters)
    }
}

/// Pins the filters of a listener or of the operator, which may have no secrets.
pub(super) fn pin_without_rule(tenant: &Tenant, filters: &mut [FilterSpec]) -> Result<Vec<Pinned>, Invalid> {
    if let Some(index) = filters.iter().position(|filter| filter.secrets.is_some()) {
        return Err(Invalid::new(format!("filters[{index}].secrets"), "only a rule's filters can have secrets"));
    }
    let code = pin_all(tenant, filters, &BTreeMap::new())?;
    Ok(filters.iter().cloned().zip(code).map(|(spec, code)| Pinned { spec, code }).collect())
}

/// Finds each filter's code, and writes the version into its `module`. `drafts` stand before the saved modules.
pub(super) fn pin_all(
    tenant: &Tenant,
    filters: &mut [FilterSpec],
    drafts: &BTreeMap<Name, Digest>,
) -> Result<Vec<Code>, Invalid> {
    let each = filters.iter_mut().enumerate();
    each.map(|(index, filter)| {
        pin(tenant, filter, drafts).map_err(|error| error.under(format_args!("filters[{index}]")))
    })
    .collect()
}

fn pin(tenant: &Tenant, filter: &mut FilterSpec, drafts: &BTreeMap<Name, Digest>) -> Result<Code, Invalid> {
    tenant.limits.check_params_size(filter.params.text().len()).map_err(|error| error.under("params"))?;
    if filter.module.strip_prefix(builtin::PREFIX) == Some(builtin::JQ) {
        return Ok(Code::Jq);
    }
    if builtin::references().any(|known| known == filter.module) {
        return Ok(Code::Builtin(filter.module[builtin::PREFIX.len()..].parse()?));
    }
    if let Some(digest) = drafts.get(filter.module.as_str()) {
        filter.module.push_str("@draft");
        return Ok(Code::Module(*digest));
    }
    let (name, wanted) =
        filter.module.split_once('@').map_or((&*filter.module, None), |(name, version)| (name, Some(version)));
    if let Some(broken) = tenant.broken.get(SavedModule::KIND, name).filter(|_| !tenant.modules.contains_key(name)) {
        return Err(Invalid::new("module", ControlError::broken(broken).to_string()));
    }
    let module = tenant.modules.get(name).or_else(|| tenant.shared.modules.get(name)).ok_or_else(|| {
        let known = tenant.modules.keys().chain(drafts.keys()).chain(tenant.shared.modules.keys());
        Invalid::unknown("module", name, known.map(ToString::to_string).chain(builtin::references())).under("module")
    })?;
    let version =
        module.versions.iter().find(|version| wanted.is_none_or(|wanted| wanted == version.version.to_string()));
    let version = version.ok_or_else(|| {
        let kept = module.versions.iter().map(|version| format!("{name}@{}", version.version));
        Invalid::unknown("version", &filter.module, kept).under("module")
    })?;
    let code = if name.starts_with(SHARED) { Code::Shared(version.sha256) } else { Code::Module(version.sha256) };
    filter.module = format!("{name}@{}", version.version);
    Ok(code)
}

/// The versions of the module `name` that these filters are pinned to.
pub fn pinned_versions(filters: &[FilterSpec], name: &Name) -> impl Iterator<Item = u32> {
    filters.iter().filter_map(move |filter| filter.module.strip_prefix(&**name)?.strip_prefix('@')?.parse().ok())
}

pub(super) fn uses_module(filters: &[FilterSpec], name: &Name) -> bool {
    pinned_versions(filters, name).next().is_some()
}

/// The text of the program, if the filter is `builtin:jq`.
fn program_of(step: Step<'_>) -> Option<Value> {
    (*step.code == Code::Jq || step.code.is_jq_on_jaq())
        .then(|| step.params.to_value().get_mut("program").map(Value::take))?
}

/// The programs among these `builtin:jq` filters that run on jaq. They stay on it until they are changed.
pub(super) fn programs_on_jaq<'a>(steps: impl Iterator<Item = Step<'a>>) -> Vec<Value> {
    steps.filter(|step| step.code.is_jq_on_jaq()).filter_map(program_of).collect()
}

/// Moves a `builtin:jq` filter to jaq if its program is one of `programs`.
pub(super) fn keep_on_jaq(spec: &FilterSpec, code: &mut Code, programs: &[Value]) {
    let step = Step { module: &spec.module, code, params: &spec.params, secrets: None };
    if !programs.is_empty() && program_of(step).is_some_and(|program| programs.contains(&program)) {
        *code = Code::jq_on_jaq();
    }
}

/// For each of `filters`, the index of the one among `saved` that it takes the place of. That has the same module, in
/// any version. Filters with the same params pair up first, and the others in their order.
pub(super) fn counterparts(filters: &[FilterSpec], saved: &[FilterSpec]) -> Vec<Option<usize>> {
    let name = |filter: &FilterSpec| filter.module.split('@').next().map(str::to_owned);
    let mut found = vec![None; filters.len()];
    for needs_same_params in [true, false] {
        for (index, filter) in filters.iter().enumerate() {
            let fits = |old: &usize| {
                !found.contains(&Some(*old))
                    && name(&saved[*old]) == name(filter)
                    && (!needs_same_params || saved[*old].params == filter.params)
            };
            found[index] = found[index].or_else(|| (0..saved.len()).find(fits));
        }
    }
    found
}
