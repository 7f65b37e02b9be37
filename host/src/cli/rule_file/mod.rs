//! A file of targets, modules and rules, as `export` writes it and as `apply` and `dry-run` read it.

mod all_errors;
pub mod references;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use strum::VariantArray;

use self::references::Resolver;
use super::{
    document::{Document, Format, SCHEMA_FIELD},
    files,
    problems::Problems,
};
use crate::{
    api::{Invalid, Name, Section, from_json},
    control::apply::takes_saved_secret,
    input::variables,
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
    /// WebAssembly, or a script.
    Bytes(Vec<u8>),
    /// Names by its `sha256` what the server has.
    Kept(Value),
}

#[derive(Default)]
pub struct RuleFile {
    pub targets: Map<String, Value>,
    pub modules: BTreeMap<String, Module>,
    pub rules: Map<String, Value>,
    /// What is wrong with it as far as can be told without a tenant. [`Self::submit`] reports these and the rest.
    faults: Vec<Invalid>,
    documents: Vec<Document>,
}

impl Module {
    /// As the API takes it.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Bytes(bytes) => STANDARD.encode(bytes).into(),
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
    /// Reads a file, or all rule files of a directory as one.
    pub fn read(path: &Path, format: Option<Format>, purpose: Use) -> Result<Self> {
        let mut whole = Self::default();
        let mut unusable = Problems::default();
        let mut seen = HashSet::new();
        for document in Document::read_all(path, format, false)? {
            match document.and_then(|document| Self::of(document, purpose)) {
                Ok(part) => {
                    let twice = part.fields().filter(|field| !seen.insert(field.clone()));
                    whole.faults.extend(twice.map(|field| Invalid::new(field, "an earlier file has this too")));
                    whole.extend(part);
                }
                Err(error) => unusable.add(error),
            }
        }
        unusable.into_result().map(|()| whole)
    }

    fn of(document: Document, purpose: Use) -> Result<Self> {
        let mut sections = document.value.as_object().cloned().unwrap_or_default();
        sections.shift_remove(SCHEMA_FIELD);
        let mut faults = Vec::new();
        let read = || {
            // Pruning by a file that was cut to nothing would delete everything.
            ensure!(!sections.is_empty(), "it has none of `targets`, `modules` and `rules`");
            sections.retain(|name, section| {
                from_json::<Sections>(json!({name: section})).map_err(|fault| faults.push(fault)).is_ok()
            });
            Self::new(from_json(sections.into())?, dir_of(&document.path), purpose)
        };
        let mut file = read().with_context(|| format!("cannot use {}", document.path.display()))?;
        file.faults.extend(faults);
        file.documents.push(document);
        Ok(file)
    }

    /// Names each of its targets, modules and rules.
    fn fields(&self) -> impl Iterator<Item = String> {
        let targets = self.targets.keys().map(|name| format!("targets.{name}"));
        let modules = self.modules.keys().map(|name| format!("modules.{name}"));
        targets.chain(modules).chain(self.rules.keys().map(|name| format!("rules.{name}")))
    }

    /// For a use in which nothing else looks for all errors.
    pub fn ensure_sound(&mut self) -> Result<()> {
        Problems::locate(&self.documents, std::mem::take(&mut self.faults)).into_result()
    }

    /// The settings with their references replaced. If they have a fault, it is noted and they are left empty.
    fn resolved(&mut self, section: &str, name: &str, settings: Value, resolver: &mut Resolver<'_>) -> Value {
        let field = format!("{section}.{}", printable(name, 80));
        let resolved = match Name::reference(name) {
            Err(error) => Err(error.under(&field)),
            Ok(_) if !settings.is_object() => Err(Invalid::new(&field, "must be an object of settings")),
            Ok(_) => resolver.resolve(settings, &field, false),
        };
        resolved.map_err(|fault| self.faults.push(fault)).ok().flatten().unwrap_or_else(|| json!({}))
    }

    pub fn new(sections: Sections, dir: &Path, purpose: Use) -> Result<Self> {
        let variable = variables::from_environment;
        let mut file = Self::default();
        let mut resolver = Resolver::new(dir, &variable);
        for (name, mut target) in Section(sections.targets).entries("targets")? {
            if purpose == Use::Testing && target.is_object() && !is_reachable(&target, Resolver::new(dir, &variable)) {
                disconnect(&mut target);
            }
            let target = file.resolved("targets", &name, target, &mut resolver);
            file.targets.insert(name, target);
        }
        for (name, mut rule) in Section(sections.rules).entries("rules")? {
            // A filter's secret decides its bytes, and only `apply` takes the saved one.
            let filters = rule.get_mut("filters").and_then(Value::as_array_mut).into_iter().flatten();
            for filter in filters.filter(|filter| purpose == Use::Testing && takes_saved_secret(filter)) {
                filter.pointer_mut("/params/secret").into_iter().for_each(references::require);
            }
            let rule = file.resolved("rules", &name, rule, &mut resolver);
            file.rules.insert(name, rule);
        }
        let missing = Vec::from_iter(resolver.missing).join(", ");
        ensure!(missing.is_empty(), "these environment variables are not set, or empty: {missing}");
        for (name, module) in sections.modules.unwrap_or_default() {
            let field = format!("modules.{}", printable(&name, 80));
            let module = match module {
                Value::String(path) => {
                    files::read(&beside(dir, &path)).map(Module::Bytes).map_err(|error| format!("{error:#}"))
                }
                kept if kept["sha256"].is_string() => Ok(Module::Kept(kept)),
                _ => Err("must be the path of a .wasm or .js file, or an object with `sha256`".to_owned()),
            };
            let module = module.map_err(|message| file.faults.push(Invalid::new(field, message)));
            file.modules.insert(name, module.unwrap_or(Module::Bytes(Vec::new())));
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
        self.faults.extend(other.faults);
        self.documents.extend(other.documents);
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
    if let Ok(kind) = KindName::deserialize(&target["kind"])
        && kind.profile().has_url()
    {
        target["url"] = kind.profile().stand_in_url.into();
    }
}
