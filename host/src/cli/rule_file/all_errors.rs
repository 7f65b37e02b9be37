//! Finds all errors of a rule file with a check that stops at the first.
//!
//! After each error, what it names is taken out or replaced, and the rest is checked again. So the file's checks are
//! exactly those of saving it.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::RuleFile;
use crate::{
    api::Invalid,
    cli::{client::Refusal, problems::Problems},
    control::ControlError,
    targets::KindName,
};

const MAX_ERRORS: usize = 100;
const STAND_IN: &str = "stand-in-while-checking";

impl RuleFile {
    /// Gives the file to `send`. If that finds an error, it is called again with `true`, and must then only check.
    pub async fn submit<T>(mut self, mut send: impl AsyncFnMut(&Self, bool) -> Result<T>) -> Result<T> {
        let mut found = std::mem::take(&mut self.faults);
        for fault in &found {
            self.work_around(&fault.field);
        }
        while found.len() < MAX_ERRORS {
            let error = match send(&self, !found.is_empty()).await {
                Ok(answer) if found.is_empty() => return Ok(answer),
                Ok(_) => break,
                Err(error) => error,
            };
            let Some(invalid) = as_invalid(&error) else {
                if found.is_empty() {
                    return Err(error);
                }
                break;
            };
            let can_go_on = self.work_around(&invalid.field);
            // A field that was taken out is then missing.
            if found.iter().all(|known| known.field != invalid.field) && !invalid.field.contains(STAND_IN) {
                found.push(invalid);
            }
            if !can_go_on {
                break;
            }
        }
        Err(Problems::locate(&self.documents, found).into())
    }

    /// Says whether it has changed anything.
    fn work_around(&mut self, field: &str) -> bool {
        if let Some((name, _)) = entry_in(field, "modules", self.modules.keys()) {
            self.modules.remove(&name);
            let filters = self.rules.values_mut().filter_map(|rule| rule.get_mut("filters")?.as_array_mut()).flatten();
            let uses_it = |module: &str| module == name || module.split('@').next() == Some(&name);
            filters
                .filter(|filter| filter["module"].as_str().is_some_and(uses_it))
                .for_each(|it| *it = harmless_filter());
        } else if let Some((name, rest)) = entry_in(field, "targets", self.targets.keys()) {
            if !remove_field(&mut self.targets[&name], &rest) {
                self.targets.shift_remove(&name);
                if name != STAND_IN {
                    add_stand_in(&mut self.targets);
                    self.rules
                        .values_mut()
                        .filter(|rule| rule["target"] == name)
                        .for_each(|rule| rule["target"] = STAND_IN.into());
                }
                return name != STAND_IN;
            }
        } else if let Some((name, rest)) = entry_in(field, "rules", self.rules.keys()) {
            if !work_around_in_rule(&mut self.rules[&name], &rest, &mut self.targets) {
                self.rules.shift_remove(&name);
            }
        } else {
            return false;
        }
        true
    }
}

fn as_invalid(error: &anyhow::Error) -> Option<Invalid> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ControlError::Invalid(invalid)), _) => Some(invalid.clone()),
        (_, Some(Refusal { status: 422, field, detail, .. })) if !field.is_empty() => {
            Some(Invalid::new(field, detail.strip_prefix(&format!("{field}: ")).unwrap_or(detail)))
        }
        _ => None,
    }
}

/// The name in `section` that `field` lies in, and the rest of the field. A name may have dots.
fn entry_in<'a>(field: &str, section: &str, names: impl Iterator<Item = &'a String>) -> Option<(String, String)> {
    let path = field.strip_prefix(section)?.strip_prefix('.')?;
    let entry = |name: &String| {
        let rest = path.strip_prefix(name)?;
        Some((name.clone(), rest.strip_prefix('.').or(rest.is_empty().then_some(""))?.to_owned()))
    };
    names.filter_map(entry).max_by_key(|(name, _)| name.len())
}

fn remove_field(settings: &mut Value, path: &str) -> bool {
    let field = path.split(['.', '[']).next().unwrap_or_default();
    settings.as_object_mut().is_some_and(|fields| fields.shift_remove(field).is_some())
}

fn work_around_in_rule(rule: &mut Value, path: &str, targets: &mut Map<String, Value>) -> bool {
    let filter = path.strip_prefix("filters[").and_then(|rest| rest.split(']').next()?.parse::<usize>().ok());
    let (place, stand_in) = match (path, filter) {
        ("bucket", _) => (&mut rule["bucket"], json!("*")),
        ("target", _) => {
            add_stand_in(targets);
            (&mut rule["target"], json!(STAND_IN))
        }
        // The other filters keep their indexes.
        (_, Some(index)) if rule["filters"].get(index).is_some() => (&mut rule["filters"][index], harmless_filter()),
        _ => return remove_field(rule, path),
    };
    std::mem::replace(place, stand_in) != *place
}

fn add_stand_in(targets: &mut Map<String, Value>) {
    let kind = KindName::Webhook;
    targets.insert(STAND_IN.to_owned(), json!({"kind": kind, "url": kind.profile().stand_in_url}));
}

fn harmless_filter() -> Value {
    json!({"module": "builtin:sample", "params": {"fraction": 1}})
}
