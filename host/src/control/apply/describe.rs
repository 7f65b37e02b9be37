//! What applying does, for people to review. It shows no secret.

use std::{collections::BTreeSet, sync::Arc};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Wanted, export, plan::unwanted_broken};
use crate::{
    catalog::{Resource, SavedModule, SavedTarget, Tenant},
    inspect::diff,
    model::Name,
    rule::Rule,
};

#[derive(Serialize)]
pub struct Applied {
    applied: bool,
    changes: Vec<Entry>,
    unchanged: usize,
    warnings: Vec<Warning>,
}

#[derive(Serialize)]
struct Entry {
    action: &'static str,
    kind: &'static str,
    name: Name,
    diff: String,
}

#[derive(Serialize)]
struct Warning {
    rule: Name,
    warning: Value,
}

/// A resource's settings, and apart from them its secrets with their paths.
type Outline = (Value, Vec<(String, Value)>);

impl Applied {
    pub(super) fn new(saved: &Tenant, next: &Tenant, wanted: &Wanted, applied: bool) -> Self {
        let mut changes = entries(saved, next, outline_target);
        changes.extend(entries(saved, next, outline_module));
        changes.extend(entries(saved, next, outline_rule));
        if wanted.prune {
            changes.extend(pruned_broken::<SavedTarget>(next));
            changes.extend(pruned_broken::<SavedModule>(next));
            changes.extend(pruned_broken::<Rule>(next));
        }
        let given = wanted.targets.len() + wanted.modules.0.len() + wanted.rules.len();
        let unchanged = given - changes.iter().filter(|entry| entry.action != "delete").count();
        let mut warnings = Vec::new();
        for rule in wanted.rules.iter().filter_map(|(name, _)| next.rules.get(name)) {
            let Value::Array(all) = rule.view("")["warnings"].take() else { continue };
            warnings.extend(all.into_iter().map(|warning| Warning { rule: rule.name().clone(), warning }));
        }
        Self { applied, changes, unchanged, warnings }
    }
}

fn entries<R: Resource>(saved: &Tenant, next: &Tenant, outline: fn(&R) -> Outline) -> Vec<Entry> {
    let (saved, next) = (R::shelf(saved), R::shelf(next));
    let entry = |name: &Name| {
        let (old, new) = (saved.get(name), next.get(name));
        let action = match (old, new) {
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) => return None,
            (Some(_), Some(_)) => "update",
            (None, _) => "create",
            (_, None) => "delete",
        };
        let [old, new] = [old, new].map(|resource| resource.map(|resource| outline(resource)).unwrap_or_default());
        let diff = diff::unified(&lines(&old, &old), &lines(&new, &old));
        Some(Entry { action, kind: R::KIND, name: name.clone(), diff })
    };
    saved.keys().chain(next.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(entry).collect()
}

fn pruned_broken<R: Resource>(next: &Tenant) -> impl Iterator<Item = Entry> {
    unwanted_broken::<R>(next).map(|name| Entry { action: "delete", kind: R::KIND, name, diff: String::new() })
}

fn outline_target(saved: &SavedTarget) -> Outline {
    let (mut settings, given) = (export::target(&saved.target), json!(saved.target.given()));
    let paths = settings["secrets"].take();
    let secret = |path: &str| Some((path.to_owned(), given.pointer(&format!("/{}", path.replace('.', "/")))?.clone()));
    settings["url_display"] = saved.target.endpoint().origin().into();
    (settings, paths.as_array().into_iter().flatten().filter_map(|path| secret(path.as_str()?)).collect())
}

fn outline_module(module: &SavedModule) -> Outline {
    let newest = module.versions.first();
    (json!(newest.map(|it| json!({"version": it.version, "sha256": it.sha256, "size": it.size}))), Vec::new())
}

/// A param called `secret`, as `builtin:redact` has one, can be read back. It should still stay out of a CI log.
fn outline_rule(rule: &Rule) -> Outline {
    let mut settings = export::rule(rule.spec());
    let secrets = (0..rule.spec().filters.len()).filter_map(|index| {
        let secret = settings.pointer_mut(&format!("/filters/{index}/params"))?.as_object_mut()?.shift_remove("secret");
        Some((format!("filters[{index}].params.secret"), secret?))
    });
    let secrets = secrets.collect();
    (settings, secrets)
}

/// A line for each setting, in an order that does not depend on the file's.
fn lines((settings, secrets): &Outline, (_, old_secrets): &Outline) -> String {
    let (mut text, mut settings) = (String::new(), settings.clone());
    settings.sort_all_objects();
    for (field, value) in settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        flatten(field, value, &mut text);
    }
    for secret in secrets {
        text += &format!("{}: ({})\n", secret.0, if old_secrets.contains(secret) { "secret" } else { "new secret" });
    }
    text
}

fn flatten(path: &str, value: &Value, text: &mut String) {
    // Beyond it, repeating the path on every line would cost more than it tells.
    let short = path.len() < 100;
    match value {
        Value::Object(fields) if short && !fields.is_empty() => {
            fields.iter().for_each(|(field, value)| flatten(&format!("{path}.{field}"), value, text));
        }
        Value::Array(items) if short && items.iter().any(Value::is_object) => {
            items.iter().enumerate().for_each(|(index, item)| flatten(&format!("{path}[{index}]"), item, text));
        }
        Value::String(long) if long.contains('\n') => *text += &format!("{path}:\n  {}\n", long.replace('\n', "\n  ")),
        _ => *text += &format!("{path}: {value}\n"),
    }
}
