//! The kinds of resource that a tenant has: how each is stored, and how it is shown.

use std::{collections::BTreeMap, error::Error, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Keyring, Tenant, keyring::MissingKey, random};
use crate::{
    model::{Digest, KeySpec, Name, merged},
    rule::{Revision, Rule},
    store::{Change, Document},
};

pub type Shelf<R> = BTreeMap<Name, Arc<R>>;

pub trait Resource: Send + Sync + Sized + 'static {
    /// The document's kind in the store, and the resource's word in messages.
    const KIND: &'static str;
    /// The fields that [`Self::view`] adds to what a PUT takes. A PUT ignores them.
    const SHOWN_ONLY: &'static [&'static str] = &[];

    fn shelf(tenant: &Tenant) -> &Shelf<Self>;

    /// How many of these the tenant may have.
    fn limit(tenant: &Tenant) -> u64;

    /// What a GET answers. It holds no secret.
    fn view(&self, region: &str) -> Value;

    /// The change that stores `body` as the resource `name`.
    fn put(name: &Name, body: &impl Serialize) -> Change {
        Change::Put(Document { kind: Self::KIND.to_owned(), name: name.to_string(), body: json!(body).to_string() })
    }
}

/// A bearer token as it is kept. Tokens are long and random, so a plain hash is enough.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token {
    pub sha256: Digest,
    pub created_at: Timestamp,
}

impl Token {
    /// The prefix tells people and secret scanners what the token is for.
    pub fn generate(prefix: &str) -> (String, Self) {
        let text = format!("{prefix}_{}", URL_SAFE_NO_PAD.encode(random::<32>()));
        let token = Self::of(&text);
        (text, token)
    }

    pub fn of(text: &str) -> Self {
        Self { sha256: Digest::of(text.as_bytes()), created_at: Timestamp::now() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub id: Name,
    pub spec: KeySpec,
    pub token: Token,
    pub access_key: String,
    /// Encrypted, not hashed: checking an S3 signature takes the secret itself.
    pub sealed_secret_key: String,
}

impl Key {
    pub(super) fn open(tenant: &Tenant, body: &str, keyring: &Keyring) -> Result<Self, Box<dyn Error>> {
        let key: Self = serde_json::from_str(body)?;
        match keyring.open_or_explain(&tenant.place_of::<Self>(&key.id), &key.sealed_secret_key) {
            // Its bearer token works without the secret key. A start notices the lack when it encrypts secrets anew.
            Err(cause) if !cause.is::<MissingKey>() => Err(cause),
            _ => Ok(key),
        }
    }

    pub fn has_expired(&self) -> bool {
        self.spec.expires_at.is_some_and(|at| at <= Timestamp::now())
    }
}

impl Resource for Key {
    const KIND: &'static str = "key";

    fn shelf(tenant: &Tenant) -> &Shelf<Self> {
        &tenant.keys
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.keys
    }

    fn view(&self, _: &str) -> Value {
        let rest = json!({"access_key": self.access_key, "created_at": self.token.created_at});
        merged([json!({"id": self.id}), json!(self.spec), rest]).into()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedModule {
    pub name: Name,
    /// Newest first.
    pub versions: Vec<ModuleVersion>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModuleVersion {
    pub version: u32,
    pub sha256: Digest,
    pub size: u64,
    pub created_at: Timestamp,
}

impl Resource for SavedModule {
    const KIND: &'static str = "module";

    fn shelf(tenant: &Tenant) -> &Shelf<Self> {
        &tenant.modules
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.modules
    }

    fn view(&self, _: &str) -> Value {
        merged([json!({"name": self.name}), json!(self.versions.first())]).into()
    }
}

impl Resource for Rule {
    const KIND: &'static str = "rule";
    const SHOWN_ONLY: &'static [&'static str] = &["revision", "saved_at", "s3", "warnings"];

    fn shelf(tenant: &Tenant) -> &Shelf<Self> {
        &tenant.rules
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.rules
    }

    fn view(&self, _: &str) -> Value {
        self.revision.view()
    }
}

impl Revision {
    pub fn view(&self) -> Value {
        merged([
            json!({"name": self.rule, "revision": self.number}),
            json!(self.spec),
            json!({"saved_at": self.saved_at}),
            json!(self.s3.as_ref().map(|mark| json!({"s3": {"id": mark.id}}))),
            json!(Some(self.spec.warnings()).filter(|all| !all.is_empty()).map(|all| json!({"warnings": all}))),
        ])
        .into()
    }
}
