//! The changes that take one snapshot of a tenant to what is wanted. Nothing here waits.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{Wanted, export};
use crate::{
    api::{Invalid, Name, RuleSpec},
    catalog::{Keyring, Resource, SavedModule, SavedTarget, Tenant},
    control::{
        ControlError, Result, SavedSecrets,
        filters::{pinned_versions, uses_module},
        limits::CostSoFar,
        modules::trim,
        rules::{self, Reading},
        targets,
    },
    digest::Digest,
    rule::{Code, Rule},
    storage::{BlobKey, Change},
    targets::Target,
};

pub struct Plan {
    pub changes: Vec<Change>,
    /// The planned snapshot. A resource that does not change has the same `Arc` as in the saved snapshot.
    pub next: Tenant,
    /// The targets and the rules that are new or changed.
    pub targets: Vec<Arc<Target>>,
    pub rules: Vec<Arc<Rule>>,
}

impl Plan {
    pub fn new(saved: &Tenant, wanted: &Wanted, only_jaq: &BTreeSet<(Name, usize)>, keyring: &Keyring) -> Result<Self> {
        let mut plan = Self { changes: Vec::new(), next: saved.clone(), targets: Vec::new(), rules: Vec::new() };
        let mut pins = BTreeMap::new();
        for (name, module) in &wanted.modules.0 {
            let module = module.resolve(saved, name, &mut pins)?;
            if saved.modules.get(name).is_none_or(|old| old.versions.len() != module.versions.len()) {
                plan.next.modules.insert(name.clone(), Arc::new(module));
            }
        }
        for (name, body) in &wanted.targets {
            let mut body = body.clone();
            if let Some(old) = saved.targets.get(name).filter(|_| wanted.secrets == SavedSecrets::Hidden) {
                old.target.forget_guesses(&mut body);
            }
            plan.put_target(name, body, keyring).map_err(|error| error.under(format_args!("targets.{name}")))?;
        }
        let mut cost = CostSoFar::of(saved);
        let reading = if wanted.secrets == SavedSecrets::Usable { Reading::Saving } else { Reading::Checking };
        for (name, body) in &wanted.rules {
            plan.put_rule(name, repinned(body, &pins), reading, only_jaq)
                .map_err(|error| error.under(format_args!("rules.{name}")))?;
            cost.add(plan.next.rules.get(name).map_or(0, |rule| rule.match_cost))?;
        }
        if wanted.prune {
            plan.prune(wanted)?;
        }
        plan.store_modules(saved, wanted);
        plan.check_room::<SavedModule>(saved)?;
        plan.check_room::<SavedTarget>(saved)?;
        plan.check_room::<Rule>(saved)?;
        for target in &plan.targets {
            targets::check_beside_others(&plan.next, target)
                .map_err(|error| ControlError::Conflict(format!("targets.{}: {error}", target.name)))?;
        }
        Ok(plan)
    }

    fn put_target(&mut self, name: &Name, body: Value, keyring: &Keyring) -> Result<(), Invalid> {
        let target = targets::parse(&self.next, name, body)?;
        let old = self.next.targets.get(name);
        if old.is_none_or(|old| !old.target.is_like(&target)) {
            let new = SavedTarget { paused: old.is_some_and(|old| old.paused), ..SavedTarget::new(target) };
            self.changes.push(new.seal(&self.next, keyring));
            self.targets.push(Arc::clone(&new.target));
            self.next.targets.insert(name.clone(), Arc::new(new));
        }
        Ok(())
    }

    fn put_rule(
        &mut self,
        name: &Name,
        mut body: Value,
        reading: Reading<'_>,
        only_jaq: &BTreeSet<(Name, usize)>,
    ) -> Result<(), Invalid> {
        let old = self.next.rules.get(name);
        old.into_iter().for_each(|old| carry_over_secrets(&mut body, old.spec()));
        // An unchanged rule stays even if it could not be saved now, as when its shared target is no longer granted.
        let given = RuleSpec::parse(body.clone());
        if old.is_some_and(|old| given.is_ok_and(|given| given == export::unpinned(&self.next, old.spec()))) {
            return Ok(());
        }
        let mut rule = rules::parse(&self.next, name, body, reading)?;
        for index in (0..rule.revision.code.len()).filter(|index| only_jaq.contains(&(name.clone(), *index))) {
            rule.revision.code[index] = Code::jq_on_jaq();
            rule = Rule::new(rule.revision)?;
        }
        let changes = rules::replace(old.map(|old| &old.revision), rule.revision.clone());
        if !changes.is_empty() {
            rule.revision.number += old.map_or(0, |old| old.revision.number);
            let rule = Arc::new(rule);
            self.changes.extend(changes);
            self.rules.push(Arc::clone(&rule));
            self.next.rules.insert(name.clone(), rule);
        }
        Ok(())
    }

    fn prune(&mut self, wanted: &Wanted) -> Result<()> {
        let Self { changes, next, .. } = self;
        let [rules, targets] =
            [&wanted.rules, &wanted.targets].map(|all| all.iter().map(|(name, _)| name).collect::<BTreeSet<_>>());
        for (_, rule) in next.rules.extract_if(.., |name, _| !rules.contains(name)) {
            changes.extend(rules::delete(&rule.revision));
        }
        let check_unused = |kind: &str, name: &Name, uses: &dyn Fn(&RuleSpec) -> bool| {
            let Some(user) = next.rules.values().find(|rule| uses(rule.spec())) else { return Ok(()) };
            Err(still_used(kind, name, format_args!("the rule `{}`", user.name())))
        };
        let check_target = |name: &Name| {
            if let Some(alert) = next.alerts.values().find(|alert| *alert.spec.target == *name) {
                return Err(still_used(SavedTarget::KIND, name, format_args!("the alert `{}`", alert.name)));
            }
            check_unused(SavedTarget::KIND, name, &|rule| rule.target == *name)
        };
        for (name, _) in next.targets.extract_if(.., |name, _| !targets.contains(name)) {
            check_target(&name)?;
            changes.extend([Change::ForgetLane(name.clone()), SavedTarget::delete(&name)]);
        }
        for (name, _) in next.modules.extract_if(.., |name, _| !wanted.modules.0.contains_key(name)) {
            check_unused(SavedModule::KIND, &name, &|rule| uses_module(&rule.filters, &name))?;
            changes.push(SavedModule::delete(&name));
        }
        for name in unwanted_broken::<Rule>(next) {
            changes.push(Rule::delete(&name));
        }
        for name in unwanted_broken::<SavedTarget>(next) {
            check_target(&name)?;
            changes.extend([Change::ForgetLane(name.clone()), SavedTarget::delete(&name)]);
        }
        for name in unwanted_broken::<SavedModule>(next) {
            check_unused(SavedModule::KIND, &name, &|rule| uses_module(&rule.filters, &name))?;
            changes.push(SavedModule::delete(&name));
        }
        Ok(())
    }

    /// It must run after the rules are planned, since they decide which versions are kept.
    fn store_modules(&mut self, saved: &Tenant, wanted: &Wanted) {
        let Self { changes, next, .. } = self;
        for (name, module) in &mut next.modules {
            if saved.modules.get(name).is_none_or(|old| !Arc::ptr_eq(old, module)) {
                let pinned = next.rules.values().flat_map(|rule| pinned_versions(&rule.spec().filters, name));
                trim(&mut Arc::make_mut(module).versions, &pinned.collect());
                changes.push(SavedModule::put(name, module));
            }
        }
        let [before, after] = [saved, next].map(|tenant| -> HashSet<Digest> {
            tenant.modules.values().flat_map(|module| &module.versions).map(|version| version.sha256).collect()
        });
        changes.extend(before.difference(&after).map(|unused| Change::RetireBlob(BlobKey::Module(*unused))));
        let new = wanted.modules.new_to(saved).filter(|(code, _)| after.contains(&code.sha256));
        changes.extend(new.map(|(code, wasm)| Change::PutBlob(BlobKey::Module(code.sha256), wasm.clone())));
    }

    /// A tenant that is over a lowered limit may keep what it has.
    fn check_room<R: Resource>(&self, saved: &Tenant) -> Result<()> {
        let count = R::by_name(&self.next).len();
        let limit = R::limit(saved);
        let kind = R::KIND;
        if count as u64 > limit && R::by_name(&self.next).keys().any(|name| !R::by_name(saved).contains_key(name)) {
            let message = format!("there would be {count} {kind}s, and the limit `{kind}s` is {limit}");
            return Err(ControlError::Conflict(message));
        }
        Ok(())
    }
}

/// The broken resources that the planned snapshot does not replace.
pub fn unwanted_broken<R: Resource>(next: &Tenant) -> impl Iterator<Item = Name> {
    let names = next.broken.of_kind(R::KIND).filter_map(|broken| broken.name.parse().ok());
    names.filter(|name: &Name| !R::by_name(next).contains_key(name))
}

/// Whether this filter cannot do without its `secret`, so that leaving it out can only mean the saved one.
pub fn takes_saved_secret(filter: &Value) -> bool {
    let hashed = &filter["params"]["hash"];
    filter["module"] == "builtin:redact" && !hashed.is_null() && hashed.as_array().is_none_or(|all| !all.is_empty())
}

fn carry_over_secrets(body: &mut Value, saved: &RuleSpec) {
    let filters = body.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
    for (filter, saved) in filters.zip(&saved.filters) {
        if takes_saved_secret(filter)
            && filter["module"] == saved.module
            && filter["params"].get("secret").is_none()
            && let Some(secret) = saved.params.to_value().get("secret")
        {
            filter["params"]["secret"] = secret.clone();
        }
    }
}

/// A rule with the versions that its file names replaced by those that have the same bytes here.
fn repinned(body: &Value, pins: &BTreeMap<String, String>) -> Value {
    let mut body = body.clone();
    let filters = body.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
    for module in filters.filter_map(|filter| filter.get_mut("module")) {
        if let Some(here) = module.as_str().and_then(|label| pins.get(label)) {
            *module = here.clone().into();
        }
    }
    body
}

fn still_used(kind: &str, name: &Name, user: std::fmt::Arguments<'_>) -> ControlError {
    ControlError::Conflict(format!(
        "the {kind} `{name}` would be pruned, but {user} uses it; add it to `{kind}s`, or do not prune"
    ))
}
