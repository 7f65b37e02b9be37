//! `config.json`, its `notify` block, or the kinds inside that block.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::{
    api::suggest,
    cli::import::{
        found::{Found, Given},
        kinds::{Kind, TargetId},
    },
    printable::printable,
};

/// MinIO reads the names in this file in any case.
fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// The members of an object. `null` has none.
fn members<'a>(value: &'a Value, what: &str) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>> {
    ensure!(value.is_object() || value.is_null(), "{what} must be an object");
    Ok(value.as_object().into_iter().flatten())
}

pub fn read(document: &Value, found: &mut Found) -> Result<()> {
    let has = |test: fn(&str) -> bool| document.as_object().is_some_and(|object| object.keys().any(|key| test(key)));
    let notify = match field(document, "notify") {
        Some(notify) => notify,
        None if has(|key| Kind::named(key).is_some()) => document,
        None if has(|key| key == "status" || key.starts_with("notify_")) => {
            bail!("it has no `notify` block; give what `mc admin config export ALIAS` prints without --json")
        }
        None => bail!("it has no `notify` block"),
    };
    found.add_region(field(document, "region").and_then(Value::as_str).unwrap_or_default());
    for (name, targets) in members(notify, "`notify`")? {
        let what = format!("notify.{}", printable(name, 80));
        let Some(kind) = Kind::named(name) else {
            found.leave_out(
                what,
                format!("MinIO has no such kind of target{}", suggest(name, Kind::all().map(Kind::name))),
            );
            continue;
        };
        for (id, settings) in members(targets, &format!("`{what}`"))? {
            let what = format!("`{what}.{}`", printable(id, 80));
            ensure!(settings.is_object(), r#"{what} must be a target, as in "{}": {{"1": {{…}}}}"#, kind.name());
            let mut given = Given::default();
            flatten(kind, "", settings, &mut given).context(what)?;
            found.add_target(TargetId { kind, id: id.clone() }, given)?;
        }
    }
    Ok(())
}

/// Gives each value the text that it has in a variable.
fn flatten(kind: Kind, path: &str, value: &Value, given: &mut Given) -> Result<()> {
    let text = match value {
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            return fields
                .iter()
                .try_for_each(|(name, value)| flatten(kind, &format!("{path}{dot}{name}"), value, given));
        }
        Value::Null => String::new(),
        Value::Bool(on) => if *on { "on" } else { "off" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let is_single = kind.key(path).is_some_and(|key| key != "brokers");
            ensure!(!is_single, "`{}` takes one value, not a list", printable(path, 80));
            let texts = items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned));
            texts.collect::<Vec<_>>().join(",")
        }
    };
    given.set(kind, path, &text)
}
