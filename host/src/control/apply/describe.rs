//! What applying does, for people to review. It shows no secret.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Map, Value, json};

use super::{Wanted, export, plan::unwanted_broken};
use crate::{
    api::{ApplyReport, ModuleVersion, Name, PlannedAction, PlannedChange, PlannedKind, SecretPath, fields_of},
    catalog::{Resource, SavedModule, SavedTarget, Tenant},
    inspect::diff,
    rule::Rule,
};

/// A resource as a diff compares it.
#[derive(Default)]
struct Comparable {
    settings: Map<String, Value>,
    /// Each secret with its path.
    secrets: Vec<(String, Value)>,
}

/// A kind of resource that `apply` saves.
trait Described: Resource {
    const PLANNED_KIND: PlannedKind;

    fn comparable(&self) -> Comparable;
}

pub(super) fn report(saved: &Tenant, next: &Tenant, wanted: &Wanted, applied: bool) -> ApplyReport {
    let mut changes = changes_of::<SavedTarget>(saved, next);
    changes.extend(changes_of::<SavedModule>(saved, next));
    changes.extend(changes_of::<Rule>(saved, next));
    if wanted.prune {
        changes.extend(pruned_broken::<SavedTarget>(next));
        changes.extend(pruned_broken::<SavedModule>(next));
        changes.extend(pruned_broken::<Rule>(next));
    }
    let given = wanted.targets.len() + wanted.modules.0.len() + wanted.rules.len();
    let unchanged = given - changes.iter().filter(|change| change.action != PlannedAction::Delete).count();
    let warnings = next.warnings_of(wanted.rules.iter().map(|(name, _)| &**name));
    ApplyReport { applied, changes, unchanged, warnings }
}

fn changes_of<R: Described>(saved: &Tenant, next: &Tenant) -> Vec<PlannedChange> {
    let saved = R::by_name(saved);
    let next = R::by_name(next);
    let change = |name: &Name| {
        let action = match (saved.get(name), next.get(name)) {
            (Some(old), Some(new)) if Arc::ptr_eq(old, new) => return None,
            (Some(_), Some(_)) => PlannedAction::Update,
            (None, _) => PlannedAction::Create,
            (_, None) => PlannedAction::Delete,
        };
        let [old, new] =
            [saved, next].map(|all| all.get(name).map(|resource| resource.comparable()).unwrap_or_default());
        let diff = diff::unified(&lines(&old, &old), &lines(&new, &old));
        Some(PlannedChange { action, kind: R::PLANNED_KIND, name: name.clone(), diff })
    };
    saved.keys().chain(next.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

fn pruned_broken<R: Described>(next: &Tenant) -> impl Iterator<Item = PlannedChange> {
    let delete =
        |name| PlannedChange { action: PlannedAction::Delete, kind: R::PLANNED_KIND, name, diff: String::new() };
    unwanted_broken::<R>(next).map(delete)
}

impl Described for SavedTarget {
    const PLANNED_KIND: PlannedKind = PlannedKind::Target;

    fn comparable(&self) -> Comparable {
        let mut exported = export::target(&self.target);
        let with_value = |path: SecretPath| Some((path.to_string(), path.get(self.target.given())?.clone()));
        let secrets = exported.secrets.drain(..).filter_map(with_value).collect();
        let mut settings = fields_of(&exported);
        settings.insert("url_display".to_owned(), self.target.origin().into());
        Comparable { settings, secrets }
    }
}

impl Described for SavedModule {
    const PLANNED_KIND: PlannedKind = PlannedKind::Module;

    fn comparable(&self) -> Comparable {
        let ModuleVersion { version, sha256, size, .. } = self.newest();
        let settings = fields_of(&json!({"version": version, "sha256": sha256, "size": size}));
        Comparable { settings, secrets: Vec::new() }
    }
}

impl Described for Rule {
    const PLANNED_KIND: PlannedKind = PlannedKind::Rule;

    /// A param called `secret`, as `builtin:redact` has one, can be read back. It should still stay out of a CI log.
    fn comparable(&self) -> Comparable {
        let mut settings = export::rule(self.spec());
        let filters = settings.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
        let secrets = filters.enumerate().filter_map(|(index, filter)| {
            let secret = filter.get_mut("params")?.as_object_mut()?.shift_remove("secret")?;
            Some((format!("filters[{index}].params.secret"), secret))
        });
        let sealed =
            self.revision.secrets.iter().map(|(index, sealed)| (format!("filters[{index}].secrets.*"), json!(sealed)));
        let secrets = secrets.chain(sealed).collect();
        Comparable { settings, secrets }
    }
}

/// A line for each setting, in an order that does not depend on the file's.
fn lines(resource: &Comparable, old: &Comparable) -> String {
    let mut text = String::new();
    let mut settings = Value::from(resource.settings.clone());
    settings.sort_all_objects();
    for (field, value) in settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        flatten(field, value, &mut text);
    }
    for secret @ (path, _) in &resource.secrets {
        text += &format!("{path}: ({})\n", if old.secrets.contains(secret) { "secret" } else { "new secret" });
    }
    text
}

fn flatten(path: &str, value: &Value, text: &mut String) {
    // Below a longer path the value stays on one line, since repeating that path would make the diff too large.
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
