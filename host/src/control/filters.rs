//! From the filters that someone names to code that has taken its params.

use std::{collections::BTreeMap, sync::Arc};

use super::{Control, ControlError, Result};
use crate::{
    api::{FilterSpec, Invalid, Name, SHARED},
    catalog::{Resource, SavedModule, Tenant},
    digest::Digest,
    pipeline::DraftModules,
    rule::{Code, Pinned, Step},
    sandbox::{Filter, builtin},
};

impl Control {
    /// Runs each filter's set-up, where it can refuse its params.
    pub(super) async fn configure(
        &self,
        tenant: &Tenant,
        steps: Vec<Step<'_>>,
        drafts: &DraftModules,
    ) -> Result<Vec<(Arc<str>, Filter)>> {
        self.set_up(tenant, steps, drafts, false).await
    }

    /// The same. `keep` is for filters that are about to run.
    pub(super) async fn set_up(
        &self,
        tenant: &Tenant,
        steps: Vec<Step<'_>>,
        drafts: &DraftModules,
        keep: bool,
    ) -> Result<Vec<(Arc<str>, Filter)>> {
        let filters = self.pipeline.load(tenant, steps, drafts).await?;
        for (index, (module, filter)) in filters.iter().enumerate() {
            if let Err(fault) = self.sandbox.set_up(tenant.id, filter.clone(), keep).await? {
                let field = if fault.is_fail() { "params" } else { "module" };
                return Err(
                    Invalid::new(format!("filters[{index}].{field}"), format!("filter `{module}`: {fault}")).into()
                );
            }
        }
        Ok(filters)
    }

    /// The filters of a listener.
    pub async fn try_filters(&self, tenant: &Tenant, mut filters: Vec<FilterSpec>) -> Result<Vec<(Arc<str>, Filter)>> {
        let pinned = pin_apart(tenant, &mut filters)?;
        self.configure(tenant, pinned.iter().map(Pinned::step).collect(), &DraftModules::new()).await
    }
}

/// For filters that belong to no rule.
pub(super) fn pin_apart(tenant: &Tenant, filters: &mut [FilterSpec]) -> Result<Vec<Pinned>, Invalid> {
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
pub(super) fn pinned_versions(filters: &[FilterSpec], name: &Name) -> impl Iterator<Item = u32> {
    filters.iter().filter_map(move |filter| filter.module.strip_prefix(&**name)?.strip_prefix('@')?.parse().ok())
}
