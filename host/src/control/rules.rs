//! Saving a rule: check what it names, pin its modules, run their set-up, and make a revision.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::{Control, Precondition, Result, Saved, find, random_id, settings};
use crate::{
    catalog::{Resource, Tenant},
    model::{Digest, Invalid, Name},
    pipeline::DraftModules,
    rule::{Code, FilterSpec, Revision, RevisionId, Rule, RuleSpec},
    sandbox::builtin,
    store::{BlobKey, Change},
};

const KEPT_REVISIONS: usize = 20;

impl Control {
    pub async fn put_rule(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved> {
        let edit = self.edit(tenant).await?;
        let existing = edit.before_put::<Rule>(name, precondition)?;
        let rule = parse(&edit.tenant, name, body, &BTreeMap::new())?;
        self.configure(&edit.tenant, &rule, &DraftModules::new()).await?;

        let mut revision = rule.revision;
        let mut changes = Vec::new();
        if let Some(Rule { revision: previous, .. }) = existing.as_deref() {
            if (&previous.spec, &previous.code) == (&revision.spec, &revision.code) {
                return edit.put::<Rule>(name, changes).await;
            }
            revision.number = previous.number + 1;
            revision.earlier = all_ids(previous).collect();
            changes.extend(revision.earlier.drain((KEPT_REVISIONS - 1).min(revision.earlier.len())..).map(retire));
        }
        changes.push(Change::PutBlob(BlobKey::Revision(revision.id), serde_json::json!(revision).to_string().into()));
        changes.push(Rule::put(name, &revision));
        edit.put::<Rule>(name, changes).await
    }

    /// What it has already matched is still delivered, through its filters.
    pub async fn delete_rule(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let revisions = |_: &Tenant, rule: &Rule| all_ids(&rule.revision).map(retire).collect();
        self.edit(tenant).await?.delete(name, precondition, |_| false, revisions).await
    }

    /// Newest first.
    pub async fn revisions(&self, tenant: &Tenant, name: &str) -> Result<Vec<Revision>> {
        let mut revisions = Vec::new();
        for id in all_ids(&find::<Rule>(tenant, name)?.revision) {
            revisions.push(self.pipeline.revision(tenant.id, id).await?);
        }
        Ok(revisions)
    }

    /// Runs each filter's set-up, where it can refuse its params.
    pub(super) async fn configure(&self, tenant: &Tenant, rule: &Rule, drafts: &DraftModules) -> Result<()> {
        let chain = self.pipeline.chain(tenant, &rule.revision, drafts).await?;
        for (index, (module, filter)) in chain.filters.into_iter().enumerate() {
            if let Err(fault) = self.pipeline.sandbox.configure(tenant.id, filter).await? {
                let field = if fault.is_fail() { "params" } else { "module" };
                return Err(
                    Invalid::new(format!("filters[{index}].{field}"), format!("filter `{module}`: {fault}")).into()
                );
            }
        }
        Ok(())
    }
}

fn all_ids(revision: &Revision) -> impl Iterator<Item = RevisionId> {
    std::iter::once(revision.id).chain(revision.earlier.iter().copied())
}

fn retire(id: RevisionId) -> Change {
    Change::RetireBlob(BlobKey::Revision(id))
}

/// The versions of the module `name` that the rule is pinned to.
pub(super) fn pinned_versions(rule: &Rule, name: &Name) -> impl Iterator<Item = u32> {
    rule.spec()
        .filters
        .iter()
        .filter_map(move |filter| filter.module.strip_prefix(&**name)?.strip_prefix('@')?.parse().ok())
}

/// The first revision of the rule that `body` describes. `drafts` are modules that stand before the saved ones.
pub(super) fn parse(
    tenant: &Tenant,
    name: &Name,
    body: Value,
    drafts: &BTreeMap<Name, Digest>,
) -> Result<Rule, Invalid> {
    let mut spec = RuleSpec::parse(settings(body, name, Rule::SHOWN_ONLY)?.into())?;
    if !tenant.targets.contains_key(&spec.target) {
        return Err(Invalid::unknown("target", &spec.target, tenant.targets.keys()).under("target"));
    }
    if let Some((index, source)) =
        spec.source.iter().enumerate().find(|(_, source)| !tenant.sources.contains_key(source.as_str()))
    {
        return Err(Invalid::unknown("source", source, tenant.sources.keys()).under(format_args!("source[{index}]")));
    }
    let (count, limit) = (spec.filters.len(), tenant.limits.filters_per_rule);
    if count as u64 > limit {
        return Err(Invalid::new("filters", format!("there are {count}, and the limit `filters_per_rule` is {limit}")));
    }
    let pins = spec.filters.iter_mut().enumerate();
    let code = pins.map(|(index, filter)| {
        pin(tenant, filter, drafts).map_err(|error| error.under(format_args!("filters[{index}]")))
    });
    let code = code.collect::<Result<_, _>>()?;
    let (id, rule) = (RevisionId(random_id()), name.clone());
    Rule::new(Revision { id, rule, number: 1, saved_at: Timestamp::now(), spec, code, earlier: Vec::new() })
}

/// Finds the filter's code, and writes the version into its `module`.
fn pin(tenant: &Tenant, filter: &mut FilterSpec, drafts: &BTreeMap<Name, Digest>) -> Result<Code, Invalid> {
    tenant.limits.check_params_size(filter.params.to_string().len()).map_err(|error| error.under("params"))?;
    if builtin::references().any(|known| known == filter.module) {
        return Ok(Code::Builtin(filter.module[builtin::PREFIX.len()..].parse()?));
    }
    if let Some(digest) = drafts.get(filter.module.as_str()) {
        filter.module.push_str("@draft");
        return Ok(Code::Module(*digest));
    }
    let (name, wanted) =
        filter.module.split_once('@').map_or((&*filter.module, None), |(name, version)| (name, Some(version)));
    let module = tenant.modules.get(name).ok_or_else(|| {
        let own = tenant.modules.keys().chain(drafts.keys()).map(ToString::to_string);
        Invalid::unknown("module", name, own.chain(builtin::references())).under("module")
    })?;
    let version =
        module.versions.iter().find(|version| wanted.is_none_or(|wanted| wanted == version.version.to_string()));
    let version = version.ok_or_else(|| {
        let kept = module.versions.iter().map(|version| format!("{name}@{}", version.version));
        Invalid::unknown("version", &filter.module, kept).under("module")
    })?;
    filter.module = format!("{name}@{}", version.version);
    Ok(Code::Module(version.sha256))
}
