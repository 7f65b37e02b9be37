//! A source as it is stored.

use std::{
    error::Error,
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ByName, KeyId, Keyring, Queue, Resource, Store, Tenant, Token};
use crate::{
    api::{Invalid, Name, QueueSettings, SourceSpec, SourceView, from_json_beside, schema},
    digest::Digest,
    storage::Change,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub name: Name,
    pub spec: SourceSpec,
    /// Newest first. There are two during a rotation.
    pub tokens: Vec<Token>,
    /// The hashes of its latest tokens that work no more. They tell which store has not been switched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revoked: Vec<Digest>,
    /// Only the kind `sqs` has one.
    #[serde(skip)]
    pub queue: Option<Arc<Queue>>,
    /// All of the queue's settings, encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    sealed_queue: Option<String>,
    /// Makes a change of secrets alone show in the `ETag`.
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_at: Option<Timestamp>,
    #[serde(skip)]
    pub store: Option<Arc<Store>>,
    /// All of the store's settings, encrypted.
    #[serde(skip_serializing_if = "Option::is_none")]
    sealed_store: Option<String>,
}

impl Source {
    /// The source that `fields` describe. It has the tokens of the `saved` one, and the secrets that they leave out.
    pub fn parse(
        name: &Name,
        mut fields: serde_json::Map<String, Value>,
        saved: Option<&Self>,
        strict_secrets: bool,
    ) -> Result<Self, Invalid> {
        static QUEUE_FIELDS: LazyLock<Vec<String>> = LazyLock::new(schema::field_names::<QueueSettings>);
        let of_queue = QUEUE_FIELDS.iter().filter_map(|field| fields.shift_remove_entry(field));
        let of_queue: serde_json::Map<_, _> = of_queue.collect();
        let of_store = fields.shift_remove("store").filter(|store| !store.is_null());
        let spec: SourceSpec = from_json_beside(fields.into(), &[&QUEUE_FIELDS[..], &["store".to_owned()]].concat())?;
        spec.check()?;
        let saved_store = saved.and_then(|saved| saved.store.as_deref());
        let store = of_store.map(|given| Store::parse(given, spec.kind, saved_store, strict_secrets)).transpose();
        let store = store.map_err(|error| error.under("store"))?.map(Arc::new);
        let saved_queue = saved.and_then(|saved| saved.queue.as_deref());
        let queue = match of_queue.keys().next() {
            _ if spec.kind.polls() => Some(Queue::parse(of_queue, saved_queue, strict_secrets)?),
            Some(field) => return Err(Invalid::new(field, "is only for the kind `sqs`")),
            None => None,
        };
        let is_same = queue.as_ref().map(|queue| &queue.settings) == saved_queue.map(|queue| &queue.settings);
        let saved_at = queue
            .as_ref()
            .map(|_| saved.filter(|_| is_same).and_then(|saved| saved.saved_at).unwrap_or_else(Timestamp::now));
        let tokens = saved.map(|saved| saved.tokens.clone()).unwrap_or_default();
        let revoked = saved.map(|saved| saved.revoked.clone()).unwrap_or_default();
        Ok(Self {
            name: name.clone(),
            spec,
            tokens,
            revoked,
            queue: queue.map(Arc::new),
            sealed_queue: None,
            saved_at,
            store,
            sealed_store: None,
        })
    }

    /// Whether it has the same settings and tokens.
    pub fn is_like(&self, other: &Self) -> bool {
        let hashes = |source: &Self| source.tokens.iter().map(|token| token.sha256).collect::<Vec<_>>();
        let times = |source: &Self| [source.saved_at, source.store.as_ref().map(|store| store.saved.saved_at)];
        (&self.spec, times(self), hashes(self)) == (&other.spec, times(other), hashes(other))
    }

    /// The change that stores it.
    pub fn seal(&self, tenant: &Tenant, keyring: &Keyring) -> Change {
        let seal = |json: Value| keyring.seal(&tenant.place_of::<Self>(&self.name), json.to_string().as_bytes());
        let sealed_queue = self.queue.as_ref().map(|queue| seal(json!(queue.given())));
        let sealed_store = self.store.as_ref().map(|store| seal(json!(store.saved)));
        Self::put(&self.name, &Self { sealed_queue, sealed_store, ..self.clone() })
    }

    pub(super) fn open(tenant: &Tenant, body: &str, keyring: &Keyring) -> Result<Self, Box<dyn Error>> {
        let mut source: Self = serde_json::from_str(body)?;
        if let Some(sealed) = &source.sealed_queue {
            let settings = keyring.open_json(&tenant.place_of::<Self>(&source.name), sealed)?;
            source.queue = Some(Arc::new(Queue::new(settings)?));
        }
        if let Some(sealed) = &source.sealed_store {
            let saved = keyring.open_json(&tenant.place_of::<Self>(&source.name), sealed)?;
            source.store = Some(Arc::new(Store::new(serde_json::from_value(Value::Object(saved))?)?));
        }
        Ok(source)
    }

    pub fn sealed_by(&self) -> Option<KeyId> {
        KeyId::of_sealed(self.sealed_queue.as_ref().or(self.sealed_store.as_ref())?)
    }
}

impl Resource for Source {
    const KIND: &'static str = "source";

    type View = SourceView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.sources
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.sources
    }

    fn view(&self, _: &str) -> SourceView {
        SourceView {
            name: self.name.clone(),
            spec: self.spec.clone(),
            queue: self.queue.as_ref().map(|queue| queue.view(self.saved_at)),
            store: self.store.as_ref().map(|store| store.view()),
            tokens_created_at: self.tokens.iter().map(|token| token.created_at).collect(),
        }
    }
}
