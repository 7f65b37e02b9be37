//! The kinds of resource that a tenant has: how each is stored, and how it is shown.

use std::{collections::BTreeMap, error::Error, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Keyring, Tenant, keyring::MissingKey, random};
use crate::{
    api::{KeySpec, KeyView, ModuleVersion, ModuleView, Name, RuleView, S3Entry},
    digest::Digest,
    rule::{Code, Revision, Rule},
    storage::{Change, Document},
};

pub type ByName<R> = BTreeMap<Name, Arc<R>>;

pub trait Resource: Send + Sync + Sized + 'static {
    /// The document's kind in the storage, and the resource's word in messages.
    const KIND: &'static str;

    /// What a GET answers. It holds no secret.
    type View: Serialize + JsonSchema + Send;

    fn by_name(tenant: &Tenant) -> &ByName<Self>;

    /// How many of these the tenant may have.
    fn limit(tenant: &Tenant) -> u64;

    fn view(&self, region: &str) -> Self::View;

    /// The same, with what follows from the tenant's other resources.
    fn view_in(&self, _: &Tenant, region: &str) -> Self::View {
        self.view(region)
    }

    /// The change that stores `body` as the resource `name`.
    fn put(name: &Name, body: &impl Serialize) -> Change {
        Change::Put(Document { kind: Self::KIND.to_owned(), name: name.to_string(), body: to_json(body) })
    }

    /// The change that deletes the resource `name`.
    fn delete(name: &Name) -> Change {
        Change::Delete { kind: Self::KIND, name: name.to_string() }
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
    pub created_by: Option<String>,
    pub created_by_name: Option<String>,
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

    type View = KeyView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.keys
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.keys
    }

    fn view(&self, _: &str) -> KeyView {
        KeyView {
            id: self.id.clone(),
            spec: self.spec.clone(),
            access_key: self.access_key.clone(),
            created_at: self.token.created_at,
            created_by: self.created_by.clone(),
            created_by_name: self.created_by_name.clone(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedModule {
    pub name: Name,
    /// Newest first. There is at least one.
    pub versions: Vec<ModuleVersion>,
}

impl SavedModule {
    pub(super) fn open(body: &str) -> Result<Self, Box<dyn Error>> {
        let module: Self = serde_json::from_str(body)?;
        if module.versions.is_empty() { Err("it has no version".into()) } else { Ok(module) }
    }

    pub fn newest(&self) -> &ModuleVersion {
        &self.versions[0]
    }
}

impl Resource for SavedModule {
    const KIND: &'static str = "module";

    type View = ModuleView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.modules
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.modules
    }

    fn view(&self, _: &str) -> ModuleView {
        ModuleView { name: (&self.name).into(), newest: self.newest().clone() }
    }
}

impl Resource for Rule {
    const KIND: &'static str = "rule";

    type View = RuleView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.rules
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.rules
    }

    fn view(&self, _: &str) -> RuleView {
        self.revision.view()
    }

    fn view_in(&self, tenant: &Tenant, _: &str) -> RuleView {
        RuleView { warnings: tenant.warnings_about(&self.revision), ..self.revision.view() }
    }
}

impl Revision {
    pub fn view(&self) -> RuleView {
        RuleView {
            name: self.rule.clone(),
            revision: self.number,
            spec: self.spec.clone(),
            saved_at: self.saved_at,
            s3: self.s3.as_ref().map(|mark| S3Entry { id: mark.id.clone() }),
            on_jaq: self.on_jaq().collect(),
            module_sha256: self.code.iter().map(Code::digest).collect(),
            warnings: self.warnings(),
        }
    }
}

/// It goes straight to text, since a tree of a rule's params could be many times as large.
pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the catalog's types always serialise")
}
