//! A file of targets, modules and rules, as `export` writes it and as `apply` and `dry-run` read it.

pub mod references;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use strum::VariantArray;

use self::references::Resolver;
use super::{
    document::{self, Format},
    fields,
};
use crate::{
    api::{Section, from_json},
    control::apply::takes_saved_secret,
    printable::printable,
    targets::KindName,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Saving,
    /// Nothing is sent, so a target needs none of its secrets.
    Testing,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sections {
    pub targets: Value,
    pub modules: Option<BTreeMap<String, Value>>,
    pub rules: Value,
}

pub enum Module {
    Wasm(Vec<u8>),
    /// Names by its `sha256` what the server has.
    Kept(Value),
}

#[derive(Default)]
pub struct RuleFile {
    pub targets: Map<String, Value>,
    pub modules: BTreeMap<String, Module>,
    pub rules: Map<String, Value>,
}

impl Module {
    /// As the API takes it.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Wasm(wasm) => STANDARD.encode(wasm).into(),
            Self::Kept(kept) => kept.clone(),
        }
    }
}

/// A file that another one names. Windows' separators work too.
pub fn beside(dir: &Path, file: &str) -> PathBuf {
    dir.join(file.replace('\\', "/"))
}

pub fn dir_of(file: &Path) -> &Path {
    file.parent().filter(|dir| *dir != Path::new("")).unwrap_or(Path::new("."))
}

impl RuleFile {
    pub fn read(path: &Path, format: Option<Format>, purpose: Use) -> Result<Self> {
        let document = document::read(path, format)?;
        let read = || {
            // Pruning by a file that was cut to nothing would delete everything.
            let is_empty = document.as_object().is_none_or(Map::is_empty);
            ensure!(!is_empty, "it has none of `targets`, `modules` and `rules`");
            Self::new(from_json(document)?, dir_of(path), purpose)
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn new(sections: Sections, dir: &Path, purpose: Use) -> Result<Self> {
        let variable = |name: &str| std::env::var(name).ok();
        let mut file = Self::default();
        let mut resolver = Resolver::new(dir, &variable);
        for (name, mut target) in by_name("targets", sections.targets)? {
            if purpose == Use::Testing && !is_reachable(&target, Resolver::new(dir, &variable)) {
                disconnect(&mut target);
            }
            let target = resolver.resolve(target, &format!("targets.{name}"), false)?;
            file.targets.insert(name, target.unwrap_or_else(|| json!({})));
        }
        for (name, mut rule) in by_name("rules", sections.rules)? {
            // A filter's secret decides its bytes, and only `apply` takes the saved one.
            let filters = rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
            for filter in filters.filter(|filter| purpose == Use::Testing && takes_saved_secret(filter)) {
                filter.pointer_mut("/params/secret").into_iter().for_each(references::require);
            }
            let rule = resolver.resolve(rule, &format!("rules.{name}"), false)?;
            file.rules.insert(name, rule.unwrap_or_else(|| json!({})));
        }
        let missing = Vec::from_iter(resolver.missing).join(", ");
        ensure!(missing.is_empty(), "these environment variables are not set, or empty: {missing}");
        for (name, module) in sections.modules.unwrap_or_default() {
            let field = format!("modules.{}", printable(&name, 80));
            let module = match module {
                Value::String(path) => Module::Wasm(fields::read(&beside(dir, &path)).context(field)?),
                kept if kept["sha256"].is_string() => Module::Kept(kept),
                _ => bail!("{field}: must be the path of a .wasm file, or an object with `sha256`"),
            };
            file.modules.insert(name, module);
        }
        Ok(file)
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.modules.is_empty() && self.rules.is_empty()
    }

    /// Lays `other` over it.
    pub fn extend(&mut self, other: Self) {
        self.targets.extend(other.targets);
        self.modules.extend(other.modules);
        self.rules.extend(other.rules);
    }
}

fn by_name(section: &str, given: Value) -> Result<Map<String, Value>> {
    let all = Section(given).entries(section)?;
    match all.iter().find(|(_, settings)| !settings.is_object()) {
        Some((name, _)) => bail!("{section}.{}: must be an object of settings", printable(name, 80)),
        None => Ok(all),
    }
}

/// The settings of any kind that only say how a target is reached.
fn connection_fields() -> impl Iterator<Item = &'static str> {
    KindName::VARIANTS.iter().flat_map(|kind| kind.profile().connection_fields())
}

fn is_reachable(target: &Value, mut resolver: Resolver<'_>) -> bool {
    let server_fields = KindName::VARIANTS.iter().flat_map(|kind| kind.profile().server_fields);
    let names_a_server =
        server_fields.chain(&["url"]).any(|field| target[field].is_string() || target[field].is_array());
    connection_fields().all(|field| resolver.resolve(target[field].clone(), field, false).is_ok())
        && resolver.missing.is_empty()
        && resolver.skipped.is_empty()
        && names_a_server
}

fn disconnect(target: &mut Value) {
    connection_fields().for_each(|field| target[field] = Value::Null);
    // A wrong kind is reported when the target is saved.
    if let Ok(kind) = KindName::deserialize(&target["kind"]) {
        target["url"] = kind.profile().stand_in_url.into();
    }
}
