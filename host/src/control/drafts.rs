//! Lays a dry run's drafts over a tenant. They pass the checks that saving would, and nothing is stored.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{
    Control, Result, SavedSecrets, find,
    limits::CostSoFar,
    rules::{self, Reading},
    targets,
};
use crate::{
    api::{Invalid, Name, Section},
    catalog::{SavedTarget, Tenant},
    digest::Digest,
    pipeline::DraftModules,
    rule::{Code, Rule},
    sandbox::HostFault,
};

#[derive(Default)]
pub struct Drafts {
    /// `null` in place of a rule leaves the saved one out.
    pub rules: Option<Section>,
    pub targets: Option<Section>,
    /// Base64.
    pub modules: BTreeMap<Name, String>,
    /// Leaves the saved rules out.
    pub isolated: bool,
}

impl Drafts {
    pub fn is_empty(&self) -> bool {
        let none = |drafts: &Option<Section>| drafts.as_ref().is_none_or(Section::is_empty);
        none(&self.rules) && none(&self.targets) && self.modules.is_empty()
    }
}

impl Control {
    /// The tenant as it would be with the drafts saved.
    pub async fn overlay(
        &self,
        saved: &Arc<Tenant>,
        drafts: Drafts,
        secrets: SavedSecrets,
    ) -> Result<(Tenant, DraftModules)> {
        let changes_rules = drafts.isolated || !drafts.is_empty();
        let draft_rules = named("rules", drafts.rules, saved.limits.rules)?;
        let with_key = self.with_filter_key(saved, draft_rules.iter().map(|(_, body)| body)).await?;
        let saved = with_key.as_ref().unwrap_or(saved);
        let mut tenant = Tenant::clone(saved);
        if drafts.isolated {
            tenant.rules.clear();
        }
        let mut modules = DraftModules::new();
        let mut digests = BTreeMap::new();
        check_count("modules", drafts.modules.len(), tenant.limits.modules)?;
        for (name, base64) in drafts.modules {
            let module =
                self.draft_module(saved, base64).await.map_err(|error| error.under(format_args!("modules.{name}")))?;
            digests.insert(name, module.digest());
            modules.insert(module.digest(), module);
        }
        let known = saved.clone();
        let parse = move |_: &_, (name, body): (Name, Value)| {
            let target =
                targets::parse(&known, &name, body).map_err(|error| error.under(format_args!("targets.{name}")))?;
            Ok::<_, Invalid>((name, Arc::new(SavedTarget::new(target))))
        };
        let given = named("targets", drafts.targets, tenant.limits.targets)?;
        for target in self.host_work().map(tenant.id, given, parse).await.map_err(HostFault::from)? {
            tenant.targets.extend([target?]);
        }
        let (gone, given): (Vec<_>, Vec<_>) = draft_rules.into_iter().partition(|(_, body)| body.is_null());
        for (name, _) in gone {
            find::<Rule>(saved, &name).map_err(|error| Invalid::new(format!("rules.{name}"), error.to_string()))?;
            tenant.rules.remove(&name);
        }
        let host_work = self.host_work();
        let digests = Arc::new(digests);
        if !digests.is_empty() {
            let rules = tenant.rules.values().cloned().collect();
            let digests = Arc::clone(&digests);
            for moved in host_work
                .map(tenant.id, rules, move |_, rule: Arc<Rule>| on_drafts(&rule, &digests, secrets))
                .await
                .map_err(HostFault::from)?
            {
                tenant.rules.extend(moved?.map(|rule| (rule.name().clone(), Arc::new(rule))));
            }
        }
        let known = tenant.clone();
        let mut cost = CostSoFar::of(saved);
        let before = Arc::clone(saved);
        let parse = move |_: &_, (name, body): (Name, Value)| {
            cost.add(0)?;
            let rule =
                rules::parse(&known, &name, body, Reading::Drafting { saved: &before, modules: &digests, secrets })
                    .map_err(|error| error.under(format_args!("rules.{name}")))?;
            cost.add(rule.match_cost).map(|()| rule)
        };
        let parsed = host_work.map(tenant.id, given, parse).await.map_err(HostFault::from)?;
        for mut rule in parsed.into_iter().collect::<Result<Vec<_>>>()? {
            let ready = self.set_up(&tenant, rule.revision.steps().collect(), &modules, true).await;
            let only_jaq = ready.map_err(|error| error.under(format_args!("rules.{}", rule.name())))?.only_jaq;
            if !only_jaq.is_empty() {
                only_jaq.into_iter().for_each(|index| rule.revision.code[index] = Code::jq_on_jaq());
                rule = Rule::new(rule.revision)?;
            }
            tenant.rules.insert(rule.name().clone(), Arc::new(rule));
        }
        CostSoFar::of(saved).add(tenant.rules.values().map(|rule| rule.match_cost).sum())?;
        if changes_rules {
            tenant = host_work
                .run(saved.id, move || {
                    tenant.reindex();
                    tenant
                })
                .await;
        }
        Ok((tenant, modules))
    }

    async fn draft_module(&self, tenant: &Tenant, base64: String) -> Result<crate::sandbox::Module> {
        let decode = move || decode_module(&base64).map(|wasm| (Digest::of(&wasm), wasm));
        let (digest, wasm) = self.host_work().run(tenant.id, decode).await?;
        // Trying the same draft again and again costs no upload.
        if !self.is_compiled(tenant, digest).await {
            tenant.count_upload()?;
        }
        self.admit(tenant, &wasm, digest).await
    }
}

pub(super) fn decode_module(base64: &str) -> Result<Vec<u8>, Invalid> {
    // `base64` wraps its lines.
    let joined: Vec<u8> = base64.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    STANDARD.decode(joined).map_err(|error| Invalid::whole(format!("must be the module's bytes in base64: {error}")))
}

/// A saved rule with drafts in place of the modules of the same name, if it uses any of them.
fn on_drafts(rule: &Rule, drafts: &BTreeMap<Name, Digest>, secrets: SavedSecrets) -> Result<Option<Rule>, Invalid> {
    let draft_of = |module: &str| drafts.get_key_value(module.split_once('@')?.0);
    if rule.spec().filters.iter().all(|filter| draft_of(&filter.module).is_none()) {
        return Ok(None);
    }
    let mut revision = rule.revision.clone();
    for (filter, code) in revision.spec.filters.iter_mut().zip(&mut revision.code) {
        if let Some((name, digest)) = draft_of(&filter.module) {
            filter.module = format!("{name}@draft");
            *code = Code::Module(*digest);
        }
    }
    // A draft could print its own secrets, and whatever the filters before it have made of theirs.
    if secrets == SavedSecrets::Hidden {
        revision.secrets.clear();
    }
    Rule::new(revision).map(Some)
}

/// The entries of a section, whose count must be within `limit`.
pub(super) fn named(field: &str, section: Option<Section>, limit: u64) -> Result<Vec<(Name, Value)>, Invalid> {
    let pairs = section.map(|section| section.entries(field)).transpose()?.unwrap_or_default();
    check_count(field, pairs.values().filter(|body| !body.is_null()).count(), limit)?;
    pairs
        .into_iter()
        .map(|(name, body)| Ok((name.parse::<Name>().map_err(|error| error.under(field))?, body)))
        .collect()
}

fn check_count(field: &str, count: usize, limit: u64) -> Result<(), Invalid> {
    if count as u64 > limit {
        return Err(Invalid::new(field, format!("there are {count}, and the limit `{field}` is {limit}")));
    }
    Ok(())
}
