//! Encrypts the secrets of filters.
//!
//! They are stored in revisions, which never change and may outlive their rule. So they are encrypted with one inner
//! key, and a new secret key encrypts only that anew. The operator has it from the first such secret on.

use std::error::Error;

use super::{KeyId, Keyring, Tenant, to_json};
use crate::{
    api::SecretValues,
    storage::{Change, Document},
};

pub const KIND: &str = "filter_key";
const NAME: &str = "secrets";

pub struct FilterKey {
    text: String,
    keyring: Keyring,
    pub sealed_by: Option<KeyId>,
}

#[derive(Debug, thiserror::Error)]
#[error("its secrets cannot be decrypted, since they or the server's key for them are damaged; give them again")]
pub struct Unreadable;

/// What a caller may do with the secrets that are saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SavedSecrets {
    /// The caller may use them, since it could change the rules that use them anyway.
    Usable,
    /// The caller's drafts run without them, and no answer shows one or confirms a guess.
    Hidden,
}

impl FilterKey {
    /// The change that stores a new one.
    pub fn generate(keyring: &Keyring) -> Change {
        put(&Keyring::generate(), keyring)
    }

    pub fn seal(&self, keyring: &Keyring) -> Change {
        put(&self.text, keyring)
    }

    pub(super) fn open(body: &str, keyring: &Keyring) -> Result<Self, Box<dyn Error>> {
        let sealed: String = serde_json::from_str(body)?;
        let text = String::from_utf8(keyring.open_or_explain(KIND, &sealed)?)?;
        Ok(Self { keyring: Keyring::parse(&text)?, text, sealed_by: KeyId::of_sealed(&sealed) })
    }
}

fn put(text: &str, keyring: &Keyring) -> Change {
    let body = to_json(&keyring.seal(KIND, text.as_bytes()));
    Change::Put(Document { kind: KIND.to_owned(), name: NAME.to_owned(), body })
}

impl Tenant {
    pub fn seal_secrets(&self, secrets: &SecretValues) -> Result<String, Unreadable> {
        let key = self.shared.filter_key.as_ref().ok_or(Unreadable)?;
        Ok(key.keyring.seal(&self.id.0.to_string(), to_json(secrets).as_bytes()))
    }

    pub fn open_secrets(&self, sealed: &str) -> Result<SecretValues, Unreadable> {
        let key = self.shared.filter_key.as_ref().ok_or(Unreadable)?;
        key.keyring.open_json(&self.id.0.to_string(), sealed).map_err(|_| Unreadable)
    }
}
