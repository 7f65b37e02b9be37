//! A source as it is stored.

use std::{
    error::Error,
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ByName, KeyId, Keyring, Queue, Resource, Tenant, Token};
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
        let spec: SourceSpec = from_json_beside(fields.into(), &QUEUE_FIELDS)?;
        spec.check()?;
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
        Ok(Self { name: name.clone(), spec, tokens, revoked, queue: queue.map(Arc::new), sealed_queue: None, saved_at })
    }

    /// Whether it has the same settings and tokens.
    pub fn is_like(&self, other: &Self) -> bool {
        let hashes = |source: &Self| source.tokens.iter().map(|token| token.sha256).collect::<Vec<_>>();
        (&self.spec, self.saved_at, hashes(self)) == (&other.spec, other.saved_at, hashes(other))
    }

    /// The change that stores it.
    pub fn seal(&self, tenant: &Tenant, keyring: &Keyring) -> Change {
        let seal = |queue: &Arc<Queue>| {
            keyring.seal(&tenant.place_of::<Self>(&self.name), json!(queue.given()).to_string().as_bytes())
        };
        Self::put(&self.name, &Self { sealed_queue: self.queue.as_ref().map(seal), ..self.clone() })
    }

    pub(super) fn open(tenant: &Tenant, body: &str, keyring: &Keyring) -> Result<Self, Box<dyn Error>> {
        let mut source: Self = serde_json::from_str(body)?;
        if let Some(sealed) = &source.sealed_queue {
            let settings = keyring.open_json(&tenant.place_of::<Self>(&source.name), sealed)?;
            source.queue = Some(Arc::new(Queue::new(settings)?));
        }
        Ok(source)
    }

    pub fn sealed_by(&self) -> Option<KeyId> {
        KeyId::of_sealed(self.sealed_queue.as_ref()?)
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
            tokens_created_at: self.tokens.iter().map(|token| token.created_at).collect(),
        }
    }
}
