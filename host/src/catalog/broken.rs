//! Stored documents that cannot be loaded. Each is marked as broken and left out, so that everything else goes on.

use std::{collections::BTreeMap, error::Error};

use serde_json::Value;

use super::{Claim, KeyId, keyring::MissingKey, tenant::KINDS};
use crate::{
    api::Name,
    printable::printable,
    storage::{Change, Document},
};

const MAX_CAUSE_BYTES: usize = 500;
const MAX_NAME_BYTES: usize = 400;

#[derive(Debug, thiserror::Error)]
#[error("cannot load the {kind} `{name}` of the tenant `{tenant}`: {cause}")]
pub struct LoadError {
    tenant: Name,
    kind: String,
    name: String,
    cause: String,
}

impl LoadError {
    pub(super) fn new(tenant: &Name, kind: &str, name: &str, cause: impl ToString) -> Self {
        Self {
            tenant: tenant.clone(),
            kind: printable(kind, MAX_NAME_BYTES),
            name: printable(name, MAX_NAME_BYTES),
            cause: cause.to_string(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Broken {
    pub kind: String,
    pub name: String,
    pub cause: String,
    /// The document may be sound: the keyring lacks the key of its secrets. That is a mistake in the settings, so a
    /// server refuses to work with it.
    pub lacks_key: bool,
    /// The key that encrypts its secrets. The next start still needs that key, since the secrets of a broken document
    /// are not encrypted anew.
    pub sealed_by: Option<KeyId>,
}

impl Broken {
    pub(super) fn new(document: &Document, cause: &(dyn Error + 'static)) -> Self {
        let Document { kind, name, body } = document;
        let fields: Value = serde_json::from_str(body).unwrap_or_default();
        let sealed = ["settings", "sealed_queue", "sealed_store"].into_iter().find_map(|field| fields[field].as_str());
        Self {
            kind: kind.clone(),
            name: name.clone(),
            // The storage gives an empty body for a document whose checksum fails.
            cause: match body.is_empty() {
                true => "its stored settings are damaged or missing".to_owned(),
                false => printable(&cause.to_string(), MAX_CAUSE_BYTES),
            },
            lacks_key: cause.is::<MissingKey>(),
            sealed_by: sealed.and_then(KeyId::of_sealed),
        }
    }

    pub fn error(&self, tenant: &Name) -> LoadError {
        LoadError::new(tenant, &self.kind, &self.name, &self.cause)
    }

    pub(super) fn log(&self, tenant: &Name) {
        if !self.lacks_key {
            tracing::error!(error = %self.error(tenant), "marked as broken; save it again or delete it");
        }
    }

    /// Whether no route can save or delete it, as when the damage is in its kind or name.
    pub fn is_out_of_reach(&self) -> bool {
        if self.kind == Claim::KIND {
            return !Claim::is_resource(&self.name);
        }
        !KINDS.contains(&self.kind.as_str()) || self.name.parse::<Name>().is_err()
    }

    /// The change that deletes the document.
    pub fn delete(&self) -> Change {
        let known = KINDS.into_iter().find(|known| *known == self.kind);
        // Only a repair deletes a document of an unknown kind, and its process ends right after.
        let kind = known.unwrap_or_else(|| self.kind.clone().leak());
        Change::Delete { kind, name: self.name.clone() }
    }
}

/// The broken documents of one owner, in order of kind and name.
#[derive(Clone, Default)]
pub struct BrokenSet(BTreeMap<String, BTreeMap<String, Broken>>);

impl BrokenSet {
    pub fn get(&self, kind: &str, name: &str) -> Option<&Broken> {
        self.0.get(kind)?.get(name)
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Broken> + use<'_> {
        self.0.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Broken> {
        self.0.values().flat_map(BTreeMap::values)
    }

    pub(super) fn insert(&mut self, broken: Broken) {
        self.0.entry(broken.kind.clone()).or_default().insert(broken.name.clone(), broken);
    }

    pub(super) fn copy_kind(&mut self, kind: &str, from: &Self) {
        self.0.remove(kind);
        from.of_kind(kind).for_each(|broken| self.insert(broken.clone()));
    }

    pub(super) fn remove(&mut self, kind: &str, name: &str) {
        if let Some(of_kind) = self.0.get_mut(kind) {
            of_kind.remove(name);
        }
    }
}
